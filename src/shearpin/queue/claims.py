"""Which row of a queue is which, and what belongs in it.

People add, move, reword and delete rows while a run goes on, and an editor that saves an old buffer turns a
row back to `todo`. So a row is never known by its place, and the loop keeps a claim on each row that it took.
Whenever it looks at the document, it finds each claim's row again and writes what is missing there.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shearpin.core.record import Record
from shearpin.queue.markdown_table import inert
from shearpin.queue.rows import AWAITING, CLOSED, NEEDS_HUMAN, RUNNING, TODO, QueueRow, QueueTable, RowText

MOST_ROWLESS = 1000
"""Claims are kept when their rows go, since a row may come back with a branch or an undo."""
_RESULT_LIMIT = 500
_ORPHANED = "It was left running, and this machine has no record of that."


class Claim(Record):
    id: str
    wordings: tuple[RowText, ...]
    """The first is what the run was given. The others are how people have put it since."""
    owner: tuple[int, str]
    """The process that took the row."""
    replaced: str
    """What the Result cell held then."""
    run: str | None = None
    state: str = RUNNING
    result: str = ""
    """Empty until there is something to write."""

    def started(self, run: str) -> "Claim":
        return self.model_copy(update={"run": run, "result": _naming(run)})

    def ended(self, passed: bool, words: str) -> "Claim":
        """A run says nothing of a check that it was not given."""
        given, latest = self.wordings[0], self.wordings[-1]
        edited = "Check" if latest.check != given.check else "Problem" if latest != given else None
        result = inert(words, _RESULT_LIMIT) + (f" The {edited} was edited since it began." if edited else "")
        state = AWAITING if passed and edited != "Check" else NEEDS_HUMAN
        return self.model_copy(update={"state": state, "result": result})


@dataclass(frozen=True)
class ReconciledQueue:
    text: str
    claims: list[Claim]
    """Those that are still needed."""
    due: list[QueueRow]
    changed: list[tuple[QueueRow, str]]
    """Each row as it was, with the State that it has now."""


def reconcile(sheet: QueueTable, claims: Sequence[Claim]) -> ReconciledQueue:
    placed = _place(sheet.rows, claims)
    changes, kept, held = [], [], set()
    rowless = {claim.id for claim in [c for c in claims if c.id not in placed][-MOST_ROWLESS:]}
    for claim in claims:
        row, over = placed.get(claim.id), claim.state != RUNNING
        if row is None:
            kept += [claim] if not over or (claim.run and claim.id in rowless) else []
            continue
        # An old buffer cannot hold both `todo` and this run's Result, so a person is asking for another try.
        if over and (row.state in CLOSED or (row.state == TODO and _names(row, claim))):
            continue
        held.add(row.line.number)
        if claim.result and row.state in (TODO, RUNNING):
            changes.append((row, claim.state, _result(row, claim)))
        if claim.run or not over:
            wordings = tuple(dict.fromkeys((*claim.wordings, row.wording)))
            kept.append(claim.model_copy(update={"wordings": wordings}))
    free = [row for row in sheet.rows if row.line.number not in held]
    changes += [(r, NEEDS_HUMAN, f"{_ORPHANED} {r.result}".strip()) for r in free if r.state == RUNNING]
    due = [row for row in free if row.state == TODO]
    return ReconciledQueue(sheet.written(changes), kept, due, [(row, state) for row, state, _ in changes])


def _place(rows: Sequence[QueueRow], claims: Sequence[Claim]) -> dict[str, QueueRow]:
    """Each claim's row, by the surest signs first."""
    alike: dict[RowText | str | None, list[QueueRow]] = defaultdict(list)
    for row in rows:
        alike[row.wording].append(row)
        for word in _words(row.result):
            alike[word].append(row)
    placed: dict[str, QueueRow] = {}
    taken: set[int] = set()

    def place(claim: Claim, candidates: Sequence[QueueRow]) -> None:
        if claim.id not in placed and (
            row := next((r for r in candidates if r.line.number not in taken), None)
        ):
            placed[claim.id] = row
            taken.add(row.line.number)

    def worded(claim: Claim, *states: str) -> list[QueueRow]:
        return [row for each in claim.wordings for row in alike[each] if not states or row.state in states]

    signs: tuple[Callable[[Claim], list[QueueRow]], ...] = (
        lambda claim: [row for row in alike[claim.run] if row.wording in claim.wordings],
        # An open row with other words and this Result is a copy that was made into a new row.
        lambda claim: [row for row in alike[claim.run] if row.state != TODO],
        lambda claim: worded(claim, claim.state) if claim.run else [],
        lambda claim: worded(claim, RUNNING) if claim.run else [],
        lambda claim: worded(claim, TODO),
        worded,
    )
    for candidates in signs:
        for claim in claims:
            place(claim, candidates(claim))
    # With no Result column, nothing but its State tells a row that was reworded.
    lost = [claim for claim in claims if claim.id not in placed and claim.run and claim.state == RUNNING]
    running = [row for row in rows if row.state == RUNNING and row.line.number not in taken]
    if len(lost) == len(running) == 1:
        place(lost[0], running)
    return placed


def _words(result: str) -> set[str]:
    return set(re.findall(r"[\w-]+", result))


def _names(row: QueueRow, claim: Claim) -> bool:
    return claim.run in _words(row.result)


def _naming(run: str | None) -> str:
    return f"Run {run}"


def _result(row: QueueRow, claim: Claim) -> str:
    """What a person has written in the cell in the meantime stays."""
    if claim.result in row.result:
        return row.result
    theirs = "" if row.result == claim.replaced else row.result.replace(_naming(claim.run), "").strip()
    return f"{claim.result} {theirs}".strip()
