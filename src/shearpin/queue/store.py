"""This module stores a queue: the document, and the claims on its rows.

A claim is Shearpin's own record that a process has taken a row, and of how the row's run went. The
document and the claims are changed together, under a lock, so that several loops can share one document.
"""

import json
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.errors import MachineError, NewerFormatError, UsageError
from shearpin.loop.run_folder import RunFolder
from shearpin.queue import rows, safe_edit
from shearpin.queue.claims import Claim, ReconciledQueue, reconcile
from shearpin.queue.row_runs import end_claim
from shearpin.system import folders, home, versioned_records
from shearpin.system.files import write_durably
from shearpin.system.process import process_tree

_SAVE_SECONDS = 2.0
"""An editor's save may leave the document missing or empty for this long."""


class QueueStore:
    def __init__(self, path: Path, name: str, print_line: Callable[[str], None]) -> None:
        self.path, self.name, self._print_line = path, name, print_line
        self._folder = Path(home.locate_state_folder(), "queues", digest(bytes(path.resolve()), length=16))
        self._printed_remarks: set[str] = set()
        self.recovered_states: list[str] = []
        """The new State of each row that a dead process had left running."""

    def is_due(self) -> bool:
        """Return True if a row is open, or if the document must be corrected to agree with the claims."""
        table = rows.parse_queue(safe_edit.read(self.path), self.name)
        queue = reconcile(table, self._load_claims())
        return bool(queue.open_rows) or queue.text != table.text

    def claim_next_row(self) -> Claim | None:
        """Claim the first open row that no loop has claimed. The row's cells do not change until its run starts."""
        owner, claim_id = process_tree.identify(os.getpid()), secrets.token_hex(8)
        assert owner

        def add_claim(queue: ReconciledQueue) -> list[Claim]:
            if not queue.open_rows:
                return queue.claims
            row = queue.open_rows[0]
            # `wordings` gains each later rewording of the row. `replaced` is the Result cell as it is now.
            return [
                *queue.claims,
                Claim(id=claim_id, wordings=(row.wording,), owner=owner, replaced=row.result),
            ]

        return next((claim for claim in self._update(add_claim) if claim.id == claim_id), None)

    def update_claim(self, claim: Claim, change: Callable[[Claim], Claim]) -> Claim:
        """Change a claim and its row. The claim is saved even if the document cannot be written now."""

        def apply_change(claims: list[Claim]) -> list[Claim]:
            return [change(stored) if stored.id == claim.id else stored for stored in claims]

        try:
            claims = self._update(lambda queue: apply_change(queue.claims))
        except (UsageError, MachineError, OSError):
            self._update_claims_only(apply_change)
            raise
        return next((stored for stored in claims if stored.id == claim.id), change(claim))

    def release_claim(self, claim: Claim) -> None:
        """Give up a claim. If its State is still `running`, treat it as if this process had died.

        Only the claims are saved here. The row in the document is corrected at the next update.
        """
        self._update_claims_only(
            lambda claims: _end_abandoned_claims(claims, lambda stored: stored.id == claim.id)
        )

    def _update(self, change_claims: Callable[[ReconciledQueue], list[Claim]]) -> list[Claim]:
        """Change the claims and the document. If the document is missing or has no table, retry for a moment."""
        deadline = time.monotonic() + _SAVE_SECONDS
        while True:
            try:
                return self._try_to_update(change_claims)
            except UsageError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _try_to_update(self, change_claims: Callable[[ReconciledQueue], list[Claim]]) -> list[Claim]:
        # If a person saves the document meanwhile, `change_text` is called again. Only the last call counts.
        # Each entry is the parsed table, the queue before the change, and the claims after the change.
        attempts: list[tuple[rows.QueueTable, ReconciledQueue, list[Claim]]] = []

        def change_text(text: str) -> str:
            table = rows.parse_queue(text, self.name)
            before = reconcile(table, claims)
            new_claims = change_claims(before)
            attempts.append((table, before, new_claims))
            if before.text != text:
                table = rows.parse_queue(before.text, self.name)
            after = reconcile(table, new_claims)
            # Save the claims before the document, because the cells can be written again from the claims.
            self._save_claims(after.claims)
            return after.text

        with folders.lock(self._folder, wait=True):
            claims = self._load_claims()
            safe_edit.edit(self.path, change_text, self._folder / "before-the-last-write")
        table, before, new_claims = attempts[-1]
        self._report(table, before)
        return new_claims

    def _report(self, table: rows.QueueTable, queue: ReconciledQueue) -> None:
        """Print, once each, the warnings about the document and the corrections that were made to its rows."""
        remarks = list(table.remarks)
        for row, state in queue.state_changes:
            if state == rows.RUNNING:
                continue
            remarks.append(self._explain_state_change(row, state))
            if row.state == rows.RUNNING:
                self.recovered_states.append(state)
        for remark in remarks:
            if remark not in self._printed_remarks:
                self._printed_remarks.add(remark)
                self._print_line(remark)

    def _explain_state_change(self, row: rows.QueueRow, state: str) -> str:
        if row.state == rows.RUNNING:
            return f"{self.name}:{row.line.number}: this row was left running, and is now `{state}`"
        how = "reword it"
        if "result" in row.columns:
            how = "set its State to todo and leave its Result"
        return f"{self.name}:{row.line.number}: this row has had its run, so it is `{state}` again; for another, {how}"

    def _update_claims_only(self, change: Callable[[list[Claim]], list[Claim]]) -> None:
        with folders.lock(self._folder, wait=True):
            self._save_claims(change(self._load_claims()))

    def _load_claims(self) -> list[Claim]:
        path = self._folder / "claims.json"
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            return []
        with versioned_records.explain_errors(
            path, f"{path}, the record of {self.name}, is damaged; remove it"
        ):
            claims = [Claim.model_validate(entry, extra="forbid") for entry in json.loads(data)]
        return _end_abandoned_claims(
            claims, lambda claim: not process_tree.is_alive(process_tree.Process(*claim.owner))
        )

    def _save_claims(self, claims: list[Claim]) -> None:
        data = json.dumps([claim.model_dump() for claim in claims]).encode()
        write_durably(self._folder / "claims.json", data)


def _end_abandoned_claims(claims: list[Claim], is_abandoned: Callable[[Claim], bool]) -> list[Claim]:
    """End each abandoned claim with the outcome in its run's journal.

    An abandoned claim whose run never started is dropped, so its row is open again.
    """
    updated_claims = []
    for claim in claims:
        if claim.state != rows.RUNNING or not is_abandoned(claim):
            updated_claims.append(claim)
        elif claim.run:
            updated_claims.append(_end_from_journal(claim, RunFolder(claim.run)))
    return updated_claims


def _end_from_journal(claim: Claim, folder: RunFolder) -> Claim:
    try:
        _, run = folder.load_status()
    except NewerFormatError:
        raise
    except (UsageError, MachineError):
        return claim.mark_ended(
            passed=False, message=f"Run {claim.run} was cut short, and its record is gone."
        )
    if run.outcome == "running":
        return claim
    return end_claim(claim, run)
