"""This module renders a run as a page."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from shearpin.core import run_descriptions
from shearpin.core.attempts.descriptions import name_work
from shearpin.core.check_comparison import compare_checks
from shearpin.core.consent.given import describe_consents
from shearpin.core.durations import format_duration
from shearpin.core.exam import descriptions as exam_descriptions
from shearpin.core.findings import Finding
from shearpin.core.goal.tasks import parse_task
from shearpin.core.measuring.descriptions import describe_figure
from shearpin.core.measuring.units import format_figure, format_share
from shearpin.core.state import RunState, Step
from shearpin.core.summary import Run
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views import advice
from shearpin.views.consent import describe_place
from shearpin.views.failures import Breakage, count_unlisted_failures, list_breakages
from shearpin.views.file_groups import FileGroups
from shearpin.views.full_failures import restore_failures
from shearpin.views.html.diffs import DiffRenderer, Excerpt, PageDiff, divide_fairly
from shearpin.views.html.escape import Redact
from shearpin.views.html.figure_chart import chart_figure
from shearpin.views.html.page import render
from shearpin.views.html.patches import PatchFile
from shearpin.views.html.turn_chart import build_turn_chart
from shearpin.views.html.warning_links import link_warnings
from shearpin.views.line_history import find_reference_tree, get_own_tree, get_own_trees
from shearpin.views.tally import count_warnings, is_refused, list_notices
from shearpin.views.warnings import trace_warnings

_MAX_REFUSAL_EXCERPTS = 1_000
"""How many broken boundaries, over all turns, are shown with their lines."""
_FENCE = re.compile(r"\s*```[^`]*")
_HEADING = re.compile(r"#{1,6} +(.*)")


class CitedFinding(NamedTuple):
    finding: Finding
    excerpt: Excerpt


class AgentNote(NamedTuple):
    kind: str
    """`done`, `open`, `heading`, `text`, or `source` for a line of a fenced block."""
    text: str
    nested: bool = False


@dataclass(frozen=True)
class TurnSection:
    step: Step
    result: str
    diff: PageDiff
    refusals: list[CitedFinding]
    """The broken boundaries for which the turn was reverted."""
    breakages: list[Breakage]
    """The new failures that the turn caused, if it made the checks worse."""
    attempts: Sequence["TurnSection"] = ()


def render_run_page(
    state: RunState, run: Run, store: SnapshotStore, logs: Path, notes: str, redact: Redact
) -> bytes:
    return render("run.html", redact, **gather_run_values(state, run, store, logs, notes, redact))


def gather_run_values(
    state: RunState,
    run: Run,
    store: SnapshotStore,
    logs: Path,
    notes: str,
    redact: Redact,
    with_turn_diffs: bool = True,
) -> dict[str, object]:
    """Return what `run.html` needs. The live page leaves out the turns' diffs, and fetches each when it is opened."""
    state, groups = restore_failures(state, store, logs), FileGroups(state)
    diffs = DiffRenderer(store, redact, groups.rank)
    running = run.outcome == "running"
    # All the diffs of a page share one limit on size, and earlier calls get first use of it. So render the
    # whole change first, then the findings, and last the turns.
    baseline_and_best = state.start.base.tree, state.snapshot(state.best).tree
    change, warnings = link_warnings(trace_warnings(state, store, diffs.finder), diffs, baseline_and_best)
    new_tests = None
    if adopted := state.exam.adopted:
        (new_tests,) = diffs.render_diffs([(get_own_tree(state, adopted.turn), adopted.snapshot.tree)])

    turns = _build_turn_sections(state, diffs, running, with_turn_diffs)
    chart = build_turn_chart(state, running)
    basis_of_pass = None
    if exam_descriptions.has_passing_work(state):
        basis_of_pass = exam_descriptions.describe_basis_of_pass(state)
    return {
        "state": state,
        "run": run,
        "remarks": advice.list_remarks(state, run),
        "commands": advice.list_next_commands(state, run, has_work=bool(change.files)),
        "elapsed": format_duration(state.elapsed),
        "results": Counter(turn.result for turn in turns),
        "chart": chart_figure(chart, state) if chart and state.spec.measure else chart,
        "figure_lines": describe_figure(state),
        "format_figure": format_figure,
        "format_share": format_share,
        "checks": compare_checks(state),
        "count_unlisted_failures": count_unlisted_failures,
        "warnings": warnings,
        "warning_count": count_warnings(state),
        "notices": list_notices(state),
        "file_index": _build_file_index(change, groups),
        "basis_of_pass": basis_of_pass,
        "exam_status": exam_descriptions.describe_exam(state),
        "consents": describe_consents(state),
        "describe_place": describe_place,
        "notes": _parse_notes(redact(notes)),
        "turns": turns,
        "refused": [each for turn in turns for each in (turn, *turn.attempts) if each.refusals],
        "name_work": name_work,
        "change": change,
        "new_tests": new_tests,
        "store": str(store.path),
        "logs": str(logs),
    }


def _build_turn_sections(
    state: RunState, diffs: DiffRenderer, running: bool, with_diffs: bool
) -> list[TurnSection]:
    attempts = [attempt for step in state.turns for attempt in step.list_attempts()]
    steps = [*state.turns, *attempts]
    wants = [len(step.verdict.violations) if step.verdict else 0 for step in steps]
    limits = divide_fairly(wants, _MAX_REFUSAL_EXCERPTS)
    refusals = [_cite_refusals(state, step, diffs, limit) for step, limit in zip(steps, limits, strict=True)]
    tree_pairs = [get_own_trees(state, step) for step in steps]
    step_diffs = (
        diffs.render_diffs(tree_pairs) if with_diffs else [PageDiff(trees, [], []) for trees in tree_pairs]
    )
    sections = [
        TurnSection(
            step, run_descriptions.name_result(step, not running), diff, cited, list_breakages(state, step)
        )
        for step, diff, cited in zip(steps, step_diffs, refusals, strict=True)
    ]
    sections_of_attempts: dict[int, list[TurnSection]] = {}
    for section in sections[len(state.turns) :]:
        sections_of_attempts.setdefault(section.step.number, []).append(section)
    return [
        replace(section, attempts=sections_of_attempts.get(section.step.number, ()))
        for section in sections[: len(state.turns)]
    ]


def _cite_refusals(state: RunState, step: Step, diffs: DiffRenderer, limit: int) -> list[CitedFinding]:
    """Return the boundaries that a turn was refused for. Only the first `limit` get an excerpt."""
    if not step.verdict or not is_refused(step):
        return []
    if step.attempt in state.steps[step.number].chosen:
        # A chosen attempt's findings are shown under its turn.
        return []
    reference = find_reference_tree(state, step.number)
    if step.attempt:
        reference = step.reference.tree if step.reference else find_reference_tree(state, step.parent)
    trees = reference, get_own_trees(state, step)[1]
    return [
        CitedFinding(
            finding, diffs.render_excerpt(diffs.finder.cite(trees, finding) if index < limit else None)
        )
        for index, finding in enumerate(step.verdict.violations)
    ]


def _build_file_index(change: PageDiff, groups: FileGroups) -> dict[str, list[tuple[int, PatchFile]]]:
    """Return the files of each group, with their numbers in the diff."""
    index: dict[str, list[tuple[int, PatchFile]]] = {}
    for number, file_diff in enumerate(change.shown, 1):
        index.setdefault(groups.classify(file_diff.file.path), []).append((number, file_diff.file))
    return index


def _parse_notes(text: str) -> list[AgentNote]:
    notes, is_in_fence = [], False
    for line in text.splitlines():
        if _FENCE.fullmatch(line):
            is_in_fence = not is_in_fence
        elif line.strip():
            notes.append(AgentNote("source", line) if is_in_fence else _parse_note(line))
    return notes


def _parse_note(line: str) -> AgentNote:
    if task := parse_task(line):
        return AgentNote("open" if task.is_open else "done", task.text, task.is_nested)
    if heading := _HEADING.fullmatch(line):
        return AgentNote("heading", heading[1])
    return AgentNote("text", line)
