"""This module tracks the rows of a queue while people edit the document, and works out what belongs in each row.

People add, move, reword and delete rows while a run goes on, and an editor that saves an old buffer turns a row
back to `todo`. So a row cannot be identified by its position, and the document cannot be the only record.

Instead, the loop saves a claim for each row that it takes. A claim holds the row's text, its run, and the State
and Result that the row should show. Whenever the loop reads the document, `reconcile` finds each claim's row
again and writes whatever is missing there.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shearpin.core.record import Record
from shearpin.queue.markdown_table import escape_cell
from shearpin.queue.rows import (
    AWAITING,
    CLOSED_STATES,
    NEEDS_HUMAN,
    RUNNING,
    TODO,
    QueueRow,
    QueueTable,
    RowText,
)

MAX_CLAIMS_WITHOUT_ROW = 1000
"""A claim is kept after its row is deleted, because a change of branch or an undo may bring the row back."""
_MAX_RESULT_BYTES = 500
_ORPHANED = "It was left running, and this machine has no record of that."
"""The Result of a row that says `running` and has no claim."""


class Claim(Record):
    id: str
    wordings: tuple[RowText, ...]
    """The row's text as the run was given it, followed by each way in which people have reworded it since."""
    owner: tuple[int, str]
    """The pid and the start time of the process that took the row."""
    replaced: str
    """The text of the Result cell when the row was taken."""
    run: str | None = None
    """The id of the row's run, or None if no run has started."""
    state: str = RUNNING
    result: str = ""
    """The text for the Result cell. It is empty until the run starts."""

    def mark_started(self, run: str) -> "Claim":
        return self.model_copy(update={"run": run, "result": _name_run(run)})

    def mark_ended(self, passed: bool, message: str) -> "Claim":
        result = escape_cell(message, _MAX_RESULT_BYTES)
        original, latest = self.wordings[0], self.wordings[-1]
        if latest.check != original.check:
            result += " The Check was edited since it began."
            # Do not count the run as passed, because it proves nothing about a check that it was not given.
            passed = False
        elif latest != original:
            result += " The Problem was edited since it began."
        state = AWAITING if passed else NEEDS_HUMAN
        return self.model_copy(update={"state": state, "result": result})


@dataclass(frozen=True)
class ReconciledQueue:
    text: str
    """The document, with every claim's State and Result written in."""
    claims: list[Claim]
    """The claims that are still needed."""
    open_rows: list[QueueRow]
    """The rows that are `todo` and have no claim."""
    state_changes: list[tuple[QueueRow, str]]
    """Each row that was written, as it was before, with its new State."""


def reconcile(table: QueueTable, claims: Sequence[Claim]) -> ReconciledQueue:
    """Bring a document and its claims into agreement."""
    rows_by_claim = _match_rows(table.rows, claims)
    rowless_ids = [claim.id for claim in claims if claim.id not in rows_by_claim]
    recent_rowless_ids = set(rowless_ids[-MAX_CLAIMS_WITHOUT_ROW:])
    edits, kept_claims, claimed_lines = [], [], set()
    for claim in claims:
        row = rows_by_claim.get(claim.id)
        if row is None:
            # The row is gone. Keep its claim in case the row comes back.
            if claim.state == RUNNING or (claim.run and claim.id in recent_rowless_ids):
                kept_claims.append(claim)
        elif not _is_released_by_person(row, claim):
            claimed_lines.add(row.line.number)
            if claim.result and row.state in (TODO, RUNNING):
                edits.append((row, claim.state, _merge_result(row, claim)))
            if claim.run or claim.state == RUNNING:
                wordings = tuple(dict.fromkeys((*claim.wordings, row.wording)))
                kept_claims.append(claim.model_copy(update={"wordings": wordings}))

    open_rows = []
    for row in table.rows:
        if row.line.number in claimed_lines:
            continue
        if row.state == RUNNING:
            edits.append((row, NEEDS_HUMAN, f"{_ORPHANED} {row.result}".strip()))
        elif row.state == TODO:
            open_rows.append(row)
    state_changes = [(row, state) for row, state, _ in edits]
    return ReconciledQueue(table.render_with(edits), kept_claims, open_rows, state_changes)


def _is_released_by_person(row: QueueRow, claim: Claim) -> bool:
    """Return True if the claim's run is over, and a person has closed the row or asked for another try."""
    if claim.state == RUNNING:
        return False
    # A row whose State is `todo`, but whose Result names this run, is a request to retry. The loop never
    # writes that combination, so it cannot come from an editor's stale buffer: a person typed it.
    wants_retry = row.state == TODO and claim.run in _split_words(row.result)
    return wants_retry or row.state in CLOSED_STATES


def _match_rows(rows: Sequence[QueueRow], claims: Sequence[Claim]) -> dict[str, QueueRow]:
    """Return each claim's row, by the claim's id. The surest kind of match is tried first, for all claims."""
    rows_by_wording: dict[RowText, list[QueueRow]] = defaultdict(list)
    rows_by_result_word: dict[str | None, list[QueueRow]] = defaultdict(list)
    for row in rows:
        rows_by_wording[row.wording].append(row)
        for word in _split_words(row.result):
            rows_by_result_word[word].append(row)

    def match_run_and_wording(claim: Claim) -> list[QueueRow]:
        return [row for row in rows_by_result_word[claim.run] if row.wording in claim.wordings]

    def match_run(claim: Claim) -> list[QueueRow]:
        # Skip a `todo` row. If it names this run but has different wording, someone copied the claimed row to
        # write a new one.
        return [row for row in rows_by_result_word[claim.run] if row.state != TODO]

    def match_wording(claim: Claim) -> list[QueueRow]:
        return [row for wording in claim.wordings for row in rows_by_wording[wording]]

    def match_wording_and_state(claim: Claim) -> list[QueueRow]:
        return [row for row in match_wording(claim) if claim.run and row.state == claim.state]

    def match_running_wording(claim: Claim) -> list[QueueRow]:
        return [row for row in match_wording(claim) if claim.run and row.state == RUNNING]

    def match_open_wording(claim: Claim) -> list[QueueRow]:
        return [row for row in match_wording(claim) if row.state == TODO]

    matchers = (
        match_run_and_wording,
        match_run,
        match_wording_and_state,
        match_running_wording,
        match_open_wording,
        match_wording,
    )
    rows_by_claim = _assign_rows(claims, matchers)

    # As a last resort, pair the only unmatched running claim with the only unmatched running row. In a table
    # with no Result column, nothing else identifies a row that was reworded during its run.
    matched_lines = {row.line.number for row in rows_by_claim.values()}
    lost_claims = [
        claim for claim in claims if claim.id not in rows_by_claim and claim.run and claim.state == RUNNING
    ]
    running_rows = [row for row in rows if row.state == RUNNING and row.line.number not in matched_lines]
    if len(lost_claims) == len(running_rows) == 1:
        rows_by_claim[lost_claims[0].id] = running_rows[0]
    return rows_by_claim


def _assign_rows(
    claims: Sequence[Claim], matchers: Sequence[Callable[[Claim], list[QueueRow]]]
) -> dict[str, QueueRow]:
    """Return a row for each claim that can be matched, by the claim's id.

    The matchers are tried in order. A claim takes the first matching row that no other claim has taken.
    """
    rows_by_claim: dict[str, QueueRow] = {}
    matched_lines: set[int] = set()
    for matcher in matchers:
        for claim in claims:
            if claim.id in rows_by_claim:
                continue
            row = next((row for row in matcher(claim) if row.line.number not in matched_lines), None)
            if row:
                rows_by_claim[claim.id] = row
                matched_lines.add(row.line.number)
    return rows_by_claim


def _split_words(result: str) -> set[str]:
    return set(re.findall(r"[\w-]+", result))


def _name_run(run: str | None) -> str:
    return f"Run {run}"


def _merge_result(row: QueueRow, claim: Claim) -> str:
    """Return the text for the Result cell. Anything that a person has written there in the meantime is kept."""
    if claim.result in row.result:
        return row.result
    persons_text = ""
    if row.result != claim.replaced:
        persons_text = row.result.replace(_name_run(claim.run), "").strip()
    return f"{claim.result} {persons_text}".strip()
