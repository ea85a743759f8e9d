"""This module renders a run as a page."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shearpin.core import exam_descriptions, run_descriptions
from shearpin.core.check_comparison import compare_checks
from shearpin.core.consent import describe_consents
from shearpin.core.durations import format_duration
from shearpin.core.findings import Finding
from shearpin.core.measuring.descriptions import describe_figure
from shearpin.core.measuring.units import format_figure, format_share
from shearpin.core.state import RunState, Step
from shearpin.core.summary import Run
from shearpin.core.tasks import parse_task
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views import advice
from shearpin.views.consent import describe_place
from shearpin.views.html.diff_rows import DiffRow
from shearpin.views.html.diffs import DiffRenderer, PageDiff, TreePair
from shearpin.views.html.escape import Redact
from shearpin.views.html.figure_chart import chart_figure
from shearpin.views.html.page import render
from shearpin.views.html.turn_chart import build_turn_chart, is_refused

_BASELINE_STEP = 0
"""A run's steps are its baseline and then its turns, each under the turn's number."""
_MAX_EXCERPTS = 10
"""How many findings of one turn, and how many warnings, are shown with their lines of source."""

_HEADING = re.compile(r"#{1,6} +(.*)")


class CitedFinding(NamedTuple):
    finding: Finding
    rows: list[DiffRow]


class AgentNote(NamedTuple):
    kind: str
    """`done`, `open`, `heading` or `text`."""
    text: str
    nested: bool = False


@dataclass(frozen=True)
class TurnSection:
    step: Step
    result: str
    diff: PageDiff
    refusals: list[CitedFinding]
    """The broken boundaries for which the turn was reverted."""


def render_run_page(
    state: RunState, run: Run, store: SnapshotStore, logs: Path, notes: str, redact: Redact
) -> bytes:
    diffs = DiffRenderer(store, redact)
    running = run.outcome == "running"
    # All the diffs of a page share one limit on size, and earlier calls get first use of it. So render the
    # whole change first, then the findings, and last the turns.
    baseline_and_best = _get_trees(state, _BASELINE_STEP, state.best)
    (change,) = diffs.render_diffs([baseline_and_best])
    new_tests = None
    if adopted := state.exam.adopted:
        (new_tests,) = diffs.render_diffs([(_get_own_tree(state, adopted.turn), adopted.snapshot.tree)])
    warnings = _cite(run_descriptions.collect_warnings(state), diffs, baseline_and_best)
    turns = _build_turn_sections(state, diffs, running)
    chart = build_turn_chart(state, running)
    basis_of_pass = None
    if exam_descriptions.has_passing_work(state):
        basis_of_pass = exam_descriptions.describe_basis_of_pass(state)
    return render(
        "run.html",
        redact,
        state=state,
        run=run,
        remarks=advice.list_remarks(state, run),
        commands=advice.list_next_commands(state, run, has_work=bool(change.files)),
        elapsed=format_duration(state.elapsed),
        results=Counter(turn.result for turn in turns),
        chart=chart_figure(chart, state) if chart and state.spec.measure else chart,
        figure_lines=describe_figure(state),
        format_figure=format_figure,
        format_share=format_share,
        checks=compare_checks(state),
        warnings=warnings,
        basis_of_pass=basis_of_pass,
        exam_status=exam_descriptions.describe_exam(state),
        consents=describe_consents(state),
        describe_place=describe_place,
        dropped_tests=exam_descriptions.describe_dropped_tests(state),
        notes=[_parse_note(line) for line in redact(notes).splitlines() if line.strip()],
        turns=turns,
        change=change,
        new_tests=new_tests,
        store=str(store.path),
        logs=str(logs),
    )


def _build_turn_sections(state: RunState, diffs: DiffRenderer, running: bool) -> list[TurnSection]:
    refusals = {}
    tree_pairs = []
    for step in state.turns:
        if step.verdict and is_refused(step):
            refusals[step.number] = _cite(
                step.verdict.violations, diffs, _get_trees(state, _BASELINE_STEP, step.number)
            )
        tree_pairs.append((state.snapshot(step.parent).tree, _get_own_tree(state, step.number)))
    return [
        TurnSection(
            step, run_descriptions.name_result(step, not running), diff, refusals.get(step.number, [])
        )
        for step, diff in zip(state.turns, diffs.render_diffs(tree_pairs), strict=True)
    ]


def _cite(findings: list[Finding], diffs: DiffRenderer, trees: TreePair) -> list[CitedFinding]:
    """Pair each finding with the lines of source that it is about. Only the first `_MAX_EXCERPTS` get any lines."""
    cited = [
        CitedFinding(finding, diffs.render_excerpt(trees, finding)) for finding in findings[:_MAX_EXCERPTS]
    ]
    return cited + [CitedFinding(finding, []) for finding in findings[_MAX_EXCERPTS:]]


def _get_trees(state: RunState, old_step: int, new_step: int) -> TreePair:
    return state.snapshot(old_step).tree, state.snapshot(new_step).tree


def _get_own_tree(state: RunState, turn: int) -> str:
    """Return the files as a turn left them, without an exam that was added later. An open turn has changed none."""
    step = state.steps[turn]
    if step.end is None:
        return state.snapshot(step.parent).tree
    return step.end.snapshot.tree


def _parse_note(line: str) -> AgentNote:
    if task := parse_task(line):
        return AgentNote("open" if task.is_open else "done", task.text, task.is_nested)
    if heading := _HEADING.fullmatch(line):
        return AgentNote("heading", heading[1])
    return AgentNote("text", line)
