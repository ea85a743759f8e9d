"""The queue document and the claims on its rows, which change together and for one loop at a time."""

import json
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path

from shearpin.core import queue_rows
from shearpin.core.digests import digest
from shearpin.core.errors import MachineError, NewerFormatError, UsageError
from shearpin.core.queue_claims import Claim, Reconciled, reconcile
from shearpin.loop.queue.rows import ended
from shearpin.loop.runs import RunFolder
from shearpin.system import document, folders, home, processes, versioned
from shearpin.system.files import write_durably

_SAVING = 2.0
"""Seconds for which a save may leave the document missing or empty."""


class Board:
    def __init__(self, path: Path, name: str, tell: Callable[[str], None]) -> None:
        self.path, self.name, self._tell = path, name, tell
        self._folder = Path(home.home(), "queues", digest(bytes(path.resolve()), 16))
        self._told: set[str] = set()
        self.recovered: list[str] = []
        """The State given to each row that was found left running."""

    def is_due(self) -> bool:
        sheet = queue_rows.read(document.read(self.path), self.name)
        now = reconcile(sheet, self._claims())
        return bool(now.due) or now.text != sheet.text

    def take(self) -> Claim | None:
        """The first open row that no loop has. Its cells stay as they are until its run starts."""
        me, taken = processes.identify(os.getpid()), secrets.token_hex(8)
        assert me

        def add(now: Reconciled) -> list[Claim]:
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

    def _update(self, step: Callable[[Reconciled], list[Claim]]) -> list[Claim]:
        deadline = time.monotonic() + _SAVING
        while True:
            try:
                return self._try(step)
            except UsageError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _try(self, step: Callable[[Reconciled], list[Claim]]) -> list[Claim]:
        # A save that comes in between has the change made again. The last one counts.
        attempts: list[tuple[queue_rows.Sheet, Reconciled, list[Claim]]] = []

        def change(text: str) -> str:
            before = reconcile(sheet := queue_rows.read(text, self.name), claims)
            attempts.append((sheet, before, stepped := step(before)))
            mended = sheet if before.text == text else queue_rows.read(before.text, self.name)
            after = reconcile(mended, stepped)
            # The claims first, since the cells can be written again from them.
            self._save(after.claims)
            return after.text

        with folders.lock(self._folder, wait=True):
            claims = self._claims()
            document.edit(self.path, change, self._folder / "before-the-last-write")
        sheet, found, stepped = attempts[-1]
        ends = [(row, state) for row, state in found.changed if state != queue_rows.RUNNING]
        self.recovered += [state for row, state in ends if row.state == queue_rows.RUNNING]
        for remark in (*sheet.remarks, *(self._remark(*end) for end in ends)):
            if remark not in self._told:
                self._told.add(remark)
                self._tell(remark)
        return stepped

    def _remark(self, row: queue_rows.Row, state: str) -> str:
        if row.state == queue_rows.RUNNING:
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
        with versioned.explain_errors(path, f"{path}, the record of {self.name}, is damaged; remove it"):
            claims = [Claim.model_validate(each, extra="forbid") for each in json.loads(data)]
        return _settled(claims, lambda claim: not processes.is_alive(processes.Process(*claim.owner)))

    def _save(self, claims: list[Claim]) -> None:
        write_durably(self._folder / "claims.json", json.dumps([c.model_dump() for c in claims]).encode())


def _settled(claims: list[Claim], abandoned: Callable[[Claim], bool]) -> list[Claim]:
    """An abandoned row gets the word of its run's journal. If it had no run yet, it is free again."""
    settled = []
    for claim in claims:
        if claim.state != queue_rows.RUNNING or not abandoned(claim):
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
