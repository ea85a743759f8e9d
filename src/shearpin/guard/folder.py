"""Each guard has a folder inside the state folder, which holds its token, its summary and its log."""

import itertools
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.guard_spec import GuardSpec
from shearpin.guard.events import GuardEvent
from shearpin.guard.names import make_guard_id
from shearpin.guard.summary import GuardSummary
from shearpin.guard.windows import MINUTE
from shearpin.system import folders, home, versioned_records
from shearpin.system.files import read_untrusted, write_durably
from shearpin.system.process import live_runs

VERSION = 1
"""The version of the format of `guard.json`, which holds the summary."""
LOG_LIMIT = 20_000_000
"""A log with more bytes than this is replaced by a new one. One older log is kept."""
_LAST_MINUTE_SIZE = 1_000_000
"""This many bytes at the end of the log are searched for the last minute's messages."""
_NOT_LOGGED = ("traffic", "heard")


@dataclass(frozen=True)
class GuardFolder:
    id: str

    @property
    def path(self) -> Path:
        return Path(home.locate_run_folder(self.id))

    @property
    def token_file(self) -> Path:
        return self.path / "token"

    def load_token(self) -> str:
        """Return the control token. It is the same at every start, so that a shortcut on a phone keeps working."""
        if chosen := os.environ.get("SHEARPIN_GUARD_TOKEN", "").strip():
            return chosen
        if not self.token_file.exists() or not self.token_file.read_text().strip():
            self.token_file.touch(0o600)
            self.token_file.write_text(secrets.token_hex(24) + "\n")
        return self.token_file.read_text().strip()

    def save_stop_fingerprint(self, fingerprint: str) -> None:
        """Remember the chat message that stopped this guard, so that it cannot stop the guard again after a restart."""
        with suppress(OSError):
            (self.path / "obeyed").write_text(fingerprint)

    def load_stop_fingerprint(self) -> str:
        """Return the fingerprint of the last chat message that stopped this guard."""
        return (read_untrusted(self.path / "obeyed", 1000) or b"").decode(errors="replace")

    def save(self, guard: GuardSummary) -> None:
        write_durably(self.path / "guard.json", versioned_records.dump(guard, "guard", VERSION))

    def load_status(self) -> GuardSummary:
        """Return the guard's current summary, which is right even if its watchdog died before recording an end."""
        running = live_runs.is_running(self.id)
        path = self.path / "guard.json"
        try:
            guard = versioned_records.load(GuardSummary, path.read_bytes(), "guard", VERSION, path)
        except FileNotFoundError:
            raise UsageError(f"{self.id} has not started") from None
        latch = live_runs.read_stop_file(self.id)
        changes: dict[str, object] = {"latched": latch is not None}
        if guard.outcome == "running" and latch:
            changes |= {"outcome": "stopped", "reason": latch.reason}
        elif guard.outcome == "running" and not running:
            changes |= {"outcome": "interrupted", "reason": "its watchdog died"}
        return guard.model_copy(update=changes)

    def append(self, event: GuardEvent) -> None:
        if event.kind in _NOT_LOGGED:
            return
        with open(self.path / "log.jsonl", "ab") as log:
            # The monotonic time and the number of the model's reply mean nothing after a restart. Set them to
            # zero, which `to_line` leaves out.
            log.write(event._replace(clock=0, reply=0).to_line())
            if log.tell() > LOG_LIMIT:
                os.replace(log.name, self.path / "log.1.jsonl")

    def read_events_before_crash(self, now: float) -> list[GuardEvent]:
        """Return the last minute's messages, unless the command was stopped or finished after them.

        A bot may crash on a refusal and be started again, which must not reset its limits. Messages that
        were withheld as duplicates or broadcasts, which have a `cause`, are left out.
        """
        recent: list[GuardEvent] = []
        with suppress(FileNotFoundError), open(self.path / "log.jsonl", "rb") as log:
            log.seek(max(os.fstat(log.fileno()).st_size - _LAST_MINUTE_SIZE, 0))
            for event in filter(None, map(GuardEvent.parse, log)):
                if event.kind == "ended" and event.cause in ("stopped", "finished"):
                    recent.clear()
                elif event.kind in ("sent", "withheld") and not event.cause and 0 <= now - event.at < MINUTE:
                    recent.append(event)
        return recent

    def read_log(self) -> Iterator[GuardEvent]:
        for name in ("log.1.jsonl", "log.jsonl"):
            with suppress(FileNotFoundError), open(self.path / name, "rb") as lines:
                yield from filter(None, map(GuardEvent.parse, lines))


@contextmanager
def claim_folder(spec: GuardSpec, command: Sequence[str]) -> Iterator[GuardFolder]:
    """Lock and yield a guard's folder. The same command gets the same folder, and so the same latch, each time."""
    name = make_guard_id(spec, command)
    for copy in itertools.count(1):
        folder = GuardFolder(name if copy == 1 else f"{name}-{copy}")
        with folders.lock(folder.path, wait=False) as held:
            # Check the latch even if another guard holds the lock: a guard that has just been stopped may not
            # have exited yet.
            live_runs.refuse_if_guard_latched(folder.id)
            if held:
                yield folder
                return
        if spec.name:
            raise UsageError(f"{name} is already running; `shearpin stop {name}` ends it")


def list_guards(repo: str | None) -> tuple[list[GuardSummary], list[str]]:
    """Return the guards of a repository, newest first, and the errors from those that cannot be read.

    Guards that are running or latched are included wherever they were started.
    """
    guards, problems = [], []
    for name in home.list_ids("guard"):
        try:
            guard = GuardFolder(name).load_status()
        except UsageError:
            continue
        except MachineError as error:
            problems.append(str(error))
            continue
        if repo in (None, guard.repo) or guard.outcome == "running" or guard.latched:
            guards.append(guard)
    return sorted(guards, key=lambda guard: guard.started, reverse=True), problems
