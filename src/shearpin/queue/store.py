"""The queue document and the claims on its rows, which change together and for one loop at a time."""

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
from shearpin.queue.row_runs import ended
from shearpin.system import folders, home, versioned_records
from shearpin.system.files import write_durably
from shearpin.system.process import process_tree

_SAVING = 2.0
"""Seconds for which a save may leave the document missing or empty."""


class QueueStore:
    def __init__(self, path: Path, name: str, tell: Callable[[str], None]) -> None:
        self.path, self.name, self._tell = path, name, tell
        self._folder = Path(home.home(), "queues", digest(bytes(path.resolve()), 16))
        self._told: set[str] = set()
        self.recovered: list[str] = []
        """The State given to each row that was found left running."""

    def is_due(self) -> bool:
        sheet = rows.read(safe_edit.read(self.path), self.name)
        now = reconcile(sheet, self._claims())
        return bool(now.due) or now.text != sheet.text

    def take(self) -> Claim | None:
        """The first open row that no loop has. Its cells stay as they are until its run starts."""
        me, taken = process_tree.identify(os.getpid()), secrets.token_hex(8)
        assert me

        def add(now: ReconciledQueue) -> list[Claim]:
            fresh = [Claim(id=taken, wordings=(r.wording,), owner=me, replaced=r.result) for r in now.due[:1]]
            return [*now.claims, *fresh]

        return next((claim for claim in self._update(add) if claim.id == taken), None)

    def post(self, claim: Claim, change: Callable[[Claim], Claim]) -> Claim:
        """Change a claim and its row. The change is remembered even if the document cannot be written now."""

        def changed(claims: list[Claim]) -> list[Claim]:
            return [change(each) if each.id == claim.id else each for each in claims]

        try:
            claims = self._update(lambda now: changed(now.claims))
        except (UsageError, MachineError, OSError):
            self._rewrite(changed)
            raise
        return next((each for each in claims if each.id == claim.id), change(claim))

    def let_go(self, claim: Claim) -> None:
        """A row that has no end yet is left as if this process had died, so the next look deals with it."""
        self._rewrite(lambda claims: _settled(claims, lambda each: each.id == claim.id))

    def _update(self, step: Callable[[ReconciledQueue], list[Claim]]) -> list[Claim]:
        deadline = time.monotonic() + _SAVING
        while True:
            try:
                return self._try(step)
            except UsageError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _try(self, step: Callable[[ReconciledQueue], list[Claim]]) -> list[Claim]:
        # A save that comes in between has the change made again. The last one counts.
        attempts: list[tuple[rows.QueueTable, ReconciledQueue, list[Claim]]] = []

        def change(text: str) -> str:
            before = reconcile(sheet := rows.read(text, self.name), claims)
            attempts.append((sheet, before, stepped := step(before)))
            mended = sheet if before.text == text else rows.read(before.text, self.name)
            after = reconcile(mended, stepped)
            # The claims first, since the cells can be written again from them.
            self._save(after.claims)
            return after.text

        with folders.lock(self._folder, wait=True):
            claims = self._claims()
            safe_edit.edit(self.path, change, self._folder / "before-the-last-write")
        sheet, found, stepped = attempts[-1]
        ends = [(row, state) for row, state in found.changed if state != rows.RUNNING]
        self.recovered += [state for row, state in ends if row.state == rows.RUNNING]
        for remark in (*sheet.remarks, *(self._remark(*end) for end in ends)):
            if remark not in self._told:
                self._told.add(remark)
                self._tell(remark)
        return stepped

    def _remark(self, row: rows.QueueRow, state: str) -> str:
        if row.state == rows.RUNNING:
            return f"{self.name}:{row.line.number}: this row was left running, and is now `{state}`"
        how = "set its State to todo and leave its Result" if "result" in row.columns else "reword it"
        return f"{self.name}:{row.line.number}: this row has had its run, so it is `{state}` again; for another, {how}"

    def _rewrite(self, change: Callable[[list[Claim]], list[Claim]]) -> None:
        with folders.lock(self._folder, wait=True):
            self._save(change(self._claims()))

    def _claims(self) -> list[Claim]:
        path = self._folder / "claims.json"
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            return []
        with versioned_records.explain_errors(
            path, f"{path}, the record of {self.name}, is damaged; remove it"
        ):
            claims = [Claim.model_validate(each, extra="forbid") for each in json.loads(data)]
        return _settled(claims, lambda claim: not process_tree.is_alive(process_tree.Process(*claim.owner)))

    def _save(self, claims: list[Claim]) -> None:
        write_durably(self._folder / "claims.json", json.dumps([c.model_dump() for c in claims]).encode())


def _settled(claims: list[Claim], abandoned: Callable[[Claim], bool]) -> list[Claim]:
    """An abandoned row gets the word of its run's journal. If it had no run yet, it is free again."""
    settled = []
    for claim in claims:
        if claim.state != rows.RUNNING or not abandoned(claim):
            settled.append(claim)
        elif claim.run:
            try:
                run = RunFolder(claim.run).look()[1]
            except NewerFormatError:
                raise
            except (UsageError, MachineError):
                settled.append(claim.ended(False, f"Run {claim.run} was cut short, and its record is gone."))
            else:
                settled.append(claim if run.outcome == "running" else ended(claim, run))
    return settled
