"""This module gathers all that a report warns of, and traces each of the judge's warnings to its lines and turns."""

from dataclasses import dataclass

from shearpin.core import exam_descriptions, run_descriptions
from shearpin.core.findings import Finding
from shearpin.core.state import RunState, Step
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views.citations import Citation, CitationFinder
from shearpin.views.line_history import LineHistory, find_reference_tree, get_own_tree, list_ancestors

_MAX_TRACED_LINES = 200


@dataclass(frozen=True)
class TracedWarning:
    finding: Finding
    citation: Citation | None
    steps: list[int]
    """The numbers of the steps that brought it. The baseline is step 0."""


def is_refused(step: Step) -> bool:
    """Return True if the turn was reverted for breaking a boundary."""
    return bool(step.number and step.result == "reverted" and step.verdict and step.verdict.violations)


def count_refusals(state: RunState) -> int:
    return sum(map(is_refused, state.turns))


def list_notices(state: RunState) -> list[str]:
    return [*state.notices, *exam_descriptions.describe_dropped_tests(state)]


def count_warnings(state: RunState) -> int:
    """Count the judge's and the audit's warnings, the notices and the waived rules."""
    findings = [*run_descriptions.collect_warnings(state), *state.start.audit_warnings]
    return len(findings) + len(list_notices(state)) + len(state.spec.waive)


def trace_warnings(state: RunState, store: SnapshotStore, finder: CitationFinder) -> list[TracedWarning]:
    history = LineHistory(state, store)
    traced = []
    for finding in run_descriptions.collect_warnings(state):
        step = _find_judged_step(state, finding)
        citation = finder.cite((find_reference_tree(state, step), get_own_tree(state, step)), finding)
        turns = []
        if citation and finding.rule != "flaky-test":
            turns = _find_turns_of_lines(history, step, citation)
        traced.append(TracedWarning(finding, citation, turns or [_find_first_step(state, step, finding)]))
    return traced


def _find_judged_step(state: RunState, finding: Finding) -> int:
    """Return the step whose files the warning is about. That is the best, unless the warning is an earlier one."""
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
    """Return the step since which every verdict on the way to this step has had the warning, at whatever line."""
    identity = finding.rule, finding.path, finding.message
    for step in list_ancestors(state, number)[1:]:
        findings = step.verdict.findings if step.verdict else ()
        if identity not in {(each.rule, each.path, each.message) for each in findings}:
            break
        number = step.number
    return number
