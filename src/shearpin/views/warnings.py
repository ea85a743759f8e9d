"""This module traces each of the judge's warnings to its lines and turns."""

from dataclasses import dataclass

from shearpin.core import run_descriptions
from shearpin.core.findings import Finding
from shearpin.core.state import RunState
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views.citations import Citation, CitationFinder
from shearpin.views.line_history import LineHistory, find_reference_tree, get_own_tree, list_ancestors

_MAX_TRACED_LINES = 200


@dataclass(frozen=True)
class TracedWarning:
    finding: Finding
    citation: Citation | None
    steps: list[int]
    """The numbers of the steps that caused the warning. The baseline is step 0."""


def trace_warnings(state: RunState, store: SnapshotStore, finder: CitationFinder) -> list[TracedWarning]:
    history = LineHistory(state, store)
    traced = []
    for finding in run_descriptions.collect_warnings(state):
        step = _find_judged_step(state, finding)
        citation = finder.cite((find_reference_tree(state, step), get_own_tree(state, step)), finding)
        turns = []
        if citation and finding.rule != "flaky-test":
            turns = _find_turns_of_lines(history, step, citation)
        steps = turns or [_find_first_step(state, step, finding)]
        if citation and citation.lines and finding.rule == "test-edited" and finding.line:
            # Point the warning at the first line of its excerpt. For a deleted test, the judge could not name
            # that line itself.
            finding = finding.model_copy(update={"line": citation.lines[0].number})
        traced.append(TracedWarning(finding, citation, steps))
    return traced


def _find_judged_step(state: RunState, finding: Finding) -> int:
    """Return the number of a step whose verdict contains the warning.

    The best step is preferred, and then the earliest.
    """
    for step in (state.steps[state.best], *state.steps):
        if step.verdict and finding in step.verdict.findings:
            return step.number
    # Only the verdict from before the exam was adopted has the warning.
    assert state.exam.adopted
    return state.exam.adopted.turn


def _find_turns_of_lines(history: LineHistory, step: int, citation: Citation) -> list[int]:
    turns = {
        history.find_turn(step, citation.file.path, max(line.new, 1), is_removal=line.kind == "removed")
        for line in citation.lines[:_MAX_TRACED_LINES]
        if line.changed
    }
    return sorted(filter(None, turns))


def _find_first_step(state: RunState, number: int, finding: Finding) -> int:
    """Return the step at which a warning first appeared.

    Walk back from step `number` through its ancestors, for as long as their verdicts contain the warning.
    Its line is ignored, because lines move.
    """
    identity = finding.rule, finding.path, finding.message
    for step in list_ancestors(state, number)[1:]:
        findings = step.verdict.findings if step.verdict else ()
        if identity not in {(each.rule, each.path, each.message) for each in findings}:
            break
        number = step.number
    return number
