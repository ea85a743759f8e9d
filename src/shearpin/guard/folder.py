"""A guard's folder in the state: its token, its summary and its log."""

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
from shearpin.guard.names import guard_id
from shearpin.guard.summary import GuardSummary
from shearpin.guard.windows import MINUTE
from shearpin.system import folders, home, versioned_records
from shearpin.system.files import read_untrusted, write_durably
from shearpin.system.process import live_runs

VERSION = 1
LOG_LIMIT = 20_000_000
"""Bytes in a log before it gives way to a new one. One older log is kept."""
_LAST_MINUTE_SIZE = 1_000_000
_OF_THE_MOMENT = ("traffic", "heard")


@dataclass(frozen=True)
class GuardFolder:
    id: str

    @property
    def path(self) -> Path:
        return Path(home.run_folder(self.id))

    @property
    def token_file(self) -> Path:
        return self.path / "token"

    def token(self) -> str:
        """The same at every start, so that a shortcut on a phone goes on working."""
        if chosen := os.environ.get("SHEARPIN_GUARD_TOKEN", "").strip():
            return chosen
        if not self.token_file.exists() or not self.token_file.read_text().strip():
            self.token_file.touch(0o600)
            self.token_file.write_text(secrets.token_hex(24) + "\n")
        return self.token_file.read_text().strip()

    def obey(self, message: str) -> None:
        with suppress(OSError):
            (self.path / "obeyed").write_text(message)

    def obeyed(self) -> str:
        """The name of the last message that stopped it."""
        return (read_untrusted(self.path / "obeyed", 1000) or b"").decode(errors="replace")

    def save(self, guard: GuardSummary) -> None:
        write_durably(self.path / "guard.json", versioned_records.dump(guard, "guard", VERSION))

    def look(self) -> GuardSummary:
        """As it stands, whether or not its watchdog lived to record an end."""
        running, path = live_runs.is_running(self.id), self.path / "guard.json"
        try:
            guard = versioned_records.load(GuardSummary, path.read_bytes(), "guard", VERSION, path)
        except FileNotFoundError:
            raise UsageError(f"{self.id} has not started") from None
        latch, changes = live_runs.find_own_stop(self.id), {}
        if guard.outcome == "running" and (latch or not running):
            changes = {
                "outcome": "stopped" if latch else "interrupted",
                "reason": latch.reason if latch else "its watchdog died",
            }
        return guard.model_copy(update={"latched": latch is not None, **changes})

    def append(self, news: GuardEvent) -> None:
        if news.kind in _OF_THE_MOMENT:
            return
        with open(self.path / "log.jsonl", "ab") as log:
            log.write(news._replace(clock=0, reply=0).line())
            if log.tell() > LOG_LIMIT:
                os.replace(log.name, self.path / "log.1.jsonl")

    def before_crash(self, now: float) -> list[GuardEvent]:
        """The last minute's messages, if its command crashed. A bot may die of a refusal, and start again."""
        recent: list[GuardEvent] = []
        with suppress(FileNotFoundError), open(self.path / "log.jsonl", "rb") as log:
            log.seek(max(os.fstat(log.fileno()).st_size - _LAST_MINUTE_SIZE, 0))
            for news in filter(None, map(GuardEvent.parse, log)):
                if news.kind == "ended" and news.cause in ("stopped", "finished"):
                    recent.clear()
                elif news.kind in ("sent", "withheld") and not news.cause and 0 <= now - news.at < MINUTE:
                    recent.append(news)
        return recent

    def log(self) -> Iterator[GuardEvent]:
        for name in ("log.1.jsonl", "log.jsonl"):
            with suppress(FileNotFoundError), open(self.path / name, "rb") as lines:
                yield from filter(None, map(GuardEvent.parse, lines))


@contextmanager
def claim(spec: GuardSpec, command: Sequence[str]) -> Iterator[GuardFolder]:
    """The same command gets the same folder, and so the same latch, at every start."""
    name = guard_id(spec, command)
    for copy in itertools.count(1):
        folder = GuardFolder(name if copy == 1 else f"{name}-{copy}")
        with folders.lock(folder.path, wait=False) as held:
            # Even if another holds it: one that has just been stopped may not have gone yet.
            live_runs.refuse_if_guard_latched(folder.id)
            if held:
                yield folder
                return
        if spec.name:
            raise UsageError(f"{name} is already running; `shearpin stop {name}` ends it")


def listing(repo: str | None) -> tuple[list[GuardSummary], list[str]]:
    """Those of a repository, and those that run or are latched anywhere; and what cannot be read."""
    found, problems = [], []
    for name in home.run_ids("guard"):
        try:
            guard = GuardFolder(name).look()
        except UsageError:
            continue
        except MachineError as error:
            problems.append(str(error))
            continue
        if repo in (None, guard.repo) or guard.outcome == "running" or guard.latched:
            found.append(guard)
    return sorted(found, key=lambda guard: guard.started, reverse=True), problems
