"""A run as a page."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shearpin.core import run_descriptions
from shearpin.core.durations import show_duration
from shearpin.core.findings import Finding
from shearpin.core.state import RunState, Step
from shearpin.core.summary import Run
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.views import advice
from shearpin.views.checks import comparisons
from shearpin.views.html.diff_rows import DiffRow
from shearpin.views.html.diffs import DiffRenderer, PageDiff
from shearpin.views.html.escape import Redact
from shearpin.views.html.page import render
from shearpin.views.html.turn_chart import is_refused, result_of, turn_chart

_MOST_EXCERPTS = 10
"""For one turn, and for the warnings."""
_TASK = re.compile(r"( *)(?:[-*+]|\d+[.)]) +\[([ xX])\] +(.*)")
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


def run_page(
    state: RunState, run: Run, store: SnapshotStore, logs: Path, notes: str, redact: Redact
) -> bytes:
    diffs, running = DiffRenderer(store, redact), run.outcome == "running"
    (change,) = diffs.between([_ends(state, 0, state.best)])

    def cited(findings: list[Finding], turn: int) -> list[CitedFinding]:
        return [
            CitedFinding(finding, diffs.excerpt(_ends(state, 0, turn), finding) if n < _MOST_EXCERPTS else [])
            for n, finding in enumerate(findings)
        ]

    warnings = cited(run_descriptions.warnings(state), state.best)
    refusals = {
        s.number: cited(s.verdict.violations, s.number) for s in state.turns if s.verdict and is_refused(s)
    }
    by_turn = diffs.between([_ends(state, s.parent, s.number if s.end else s.parent) for s in state.turns])
    turns = [
        TurnSection(step, result_of(step, running), diff, refusals.get(step.number, []))
        for step, diff in zip(state.turns, by_turn, strict=True)
    ]
    return render(
        "run.html",
        redact,
        state=state,
        run=run,
        remarks=advice.remarks(state, run),
        commands=advice.next_commands(state, run, has_work=bool(change.files)),
        elapsed=show_duration(state.elapsed),
        results=Counter(turn.result for turn in turns),
        chart=turn_chart(state, running),
        checks=comparisons(state),
        warnings=warnings,
        notes=[_note(line) for line in redact(notes).splitlines() if line.strip()],
        turns=turns,
        change=change,
        store=str(store.path),
        logs=str(logs),
    )


def _ends(state: RunState, old: int, new: int) -> tuple[str, str]:
    return state.snapshot(old).tree, state.snapshot(new).tree


def _note(line: str) -> AgentNote:
    if task := _TASK.fullmatch(line.expandtabs(4)):
        return AgentNote("open" if task[2] == " " else "done", task[3], nested=bool(task[1]))
    return (
        AgentNote("heading", heading[1]) if (heading := _HEADING.fullmatch(line)) else AgentNote("text", line)
    )
