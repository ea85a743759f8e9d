"""A run as a page."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shearpin.core import run_descriptions
from shearpin.core.durations import show_duration
from shearpin.core.findings import Finding
from shearpin.core.state import State, Step
from shearpin.core.summary import Run
from shearpin.system.git.snapshot_store import Store
from shearpin.views import advice
from shearpin.views.checks import comparisons
from shearpin.views.html.diff_rows import Row
from shearpin.views.html.diffs import Diff, Diffs
from shearpin.views.html.escape import Redact
from shearpin.views.html.page import render
from shearpin.views.html.turn_chart import is_refused, result_of, turn_chart

_MOST_EXCERPTS = 10
"""For one turn, and for the warnings."""
_TASK = re.compile(r"( *)(?:[-*+]|\d+[.)]) +\[([ xX])\] +(.*)")
_HEADING = re.compile(r"#{1,6} +(.*)")


class Cited(NamedTuple):
    finding: Finding
    rows: list[Row]


class Note(NamedTuple):
    kind: str
    """`done`, `open`, `heading` or `text`."""
    text: str
    nested: bool = False


@dataclass(frozen=True)
class Turn:
    step: Step
    result: str
    diff: Diff
    refusals: list[Cited]


def run_page(state: State, run: Run, store: Store, logs: Path, notes: str, redact: Redact) -> bytes:
    diffs, running = Diffs(store, redact), run.outcome == "running"
    (change,) = diffs.between([_ends(state, 0, state.best)])

    def cited(findings: list[Finding], turn: int) -> list[Cited]:
        return [
            Cited(finding, diffs.excerpt(_ends(state, 0, turn), finding) if n < _MOST_EXCERPTS else [])
            for n, finding in enumerate(findings)
        ]

    warnings = cited(run_descriptions.warnings(state), state.best)
    refusals = {
        s.number: cited(s.verdict.violations, s.number) for s in state.turns if s.verdict and is_refused(s)
    }
    by_turn = diffs.between([_ends(state, s.parent, s.number if s.end else s.parent) for s in state.turns])
    turns = [
        Turn(step, result_of(step, running), diff, refusals.get(step.number, []))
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


def _ends(state: State, old: int, new: int) -> tuple[str, str]:
    return state.snapshot(old).tree, state.snapshot(new).tree


def _note(line: str) -> Note:
    if task := _TASK.fullmatch(line.expandtabs(4)):
        return Note("open" if task[2] == " " else "done", task[3], nested=bool(task[1]))
    return Note("heading", heading[1]) if (heading := _HEADING.fullmatch(line)) else Note("text", line)
