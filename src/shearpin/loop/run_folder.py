"""This module finds runs in Shearpin's state folder, names the files of each run, and reads its status."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from shearpin.core.causes import BY_STOP
from shearpin.core.errors import MachineError, NewerFormatError, UsageError
from shearpin.core.fold import replay
from shearpin.core.state import RunState
from shearpin.core.summary import Run, summarise
from shearpin.loop.status_row import build_status_row
from shearpin.loop.steer_requests import add_waiting_steers
from shearpin.system import folders, home, inbox, journal, status_cache
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.process import live_runs
from shearpin.system.status_cache import StatusRow

NOTES_LIMIT = 64_000
_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
"""The characters of a run's id. Those that are easily confused (i, l, o, 0 and 1) are left out."""


def make_run_id() -> str:
    """Return an id such as `0314-0926-k7mq`: the month and day, the time, and four random characters."""
    return time.strftime("%m%d-%H%M-") + "".join(secrets.choice(_ALPHABET) for _ in range(4))


def read_notes_file(path: Path) -> str:
    return decode(read_untrusted(path, NOTES_LIMIT) or b"")


@dataclass(frozen=True)
class RunFolder:
    """The folder in which one run keeps its journal, snapshots, verdicts, prompts and logs."""

    id: str

    @classmethod
    def create(cls, name: str | None = None) -> "RunFolder":
        folders.make_private(Path(home.locate_state_folder()))
        folder = cls(name or make_run_id())
        try:
            folder.path.mkdir(mode=0o700, parents=True)
        except FileExistsError:
            if name:
                raise
            return cls.create()
        return folder

    @property
    def path(self) -> Path:
        return Path(home.locate_run_folder(self.id))

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def store(self) -> SnapshotStore:
        return SnapshotStore(self.path / "store.git")

    @property
    def verdicts(self) -> Path:
        return self.path / "verdicts"

    @property
    def notes(self) -> Path:
        return self.path / "notes.md"

    @property
    def exam(self) -> Path:
        return self.path / "exam.json"

    def get_examiner_file(self, name: str) -> Path:
        return self.path / "turns" / f"examiner-{name}"

    def get_turn_file(self, turn: int, name: str, attempt: int | None = None) -> Path:
        if attempt is not None:
            name = f"attempt-{attempt}-{name}"
        return self.path / "turns" / f"{turn:03}-{name}"

    def read_notes(self) -> str:
        return read_notes_file(self.notes)

    def locate_notes(self, turn: int, attempt: int | None) -> Path:
        """Return where the agent's notes are saved.

        Each attempt has a file of its own. Its notes become the run's notes only if that attempt is
        chosen.
        """
        if attempt is None:
            return self.notes
        return self.get_turn_file(turn, "notes.md", attempt)

    def locate_starting_notes(self, turn: int) -> Path:
        """Return the copy of the notes that a turn's attempts started from."""
        return self.get_turn_file(turn, "notes.md")

    def load_state(self) -> RunState:
        """Replay the journal, and return the run's state."""
        if not self.journal.exists() or not (events := journal.read(self.journal)):
            raise UsageError(f"run {self.id} has not started")
        return replay(events)

    def load_status(self, load_state: Callable[[], RunState] | None = None) -> tuple[RunState, Run]:
        """Return the run's state and summary, whether or not its supervisor lived to record an end.

        The supervisor is the Shearpin process that drives the run. If `load_state` is given, it is called
        in place of `self.load_state`.
        """
        # Ask this before reading the journal. A run that ends in between then shows its end, and not a crash.
        is_running = live_runs.is_running(self.id)
        # Read the inbox first too, so that advice is not missed while it moves from there to the journal.
        requests = inbox.list_requests(self.id)
        state = add_waiting_steers((load_state or self.load_state)(), requests)
        if state.end:
            return state, summarise(state, state.end.outcome, state.end.cause, state.end.reason)
        if live_runs.was_stopped(self.id):
            stop = state.stop or BY_STOP
            return state, summarise(state, "stopped", stop.cause, stop.reason)
        if not is_running:
            return state, summarise(state, "interrupted", "supervisor-died", "its supervisor died")
        examiner_was_called = bool(state.exam.calls)
        phase = "exam" if examiner_was_called else "baseline"
        if state.turns:
            phase = f"turn {len(state.turns)}"
        # The journal's clock moves only with an event, so add the time since the last one.
        state = replace(state, elapsed=state.elapsed + max(time.time() - state.now, 0))
        return state, summarise(state, "running", None, phase)

    def make_status_row(self) -> StatusRow:
        """Build the run's row in the `status` table, and cache the row if the run has ended."""
        journal_size = status_cache.measure_journal(self.id)
        state, run = self.load_status()
        row = build_status_row(state, run)
        if state.end:
            status_cache.write(self.id, journal_size, row)
        return row


def list_runs(repo: str | None) -> tuple[list[RunFolder], list[str]]:
    """Return the runs of one repository or of all, newest first, and an error for each run that is unreadable."""
    start_times, problems = {}, []
    for folder in map(RunFolder, home.list_ids()):
        try:
            started_at, run_repo = _read_time_and_repo(folder)
        except MachineError as error:
            problems.append(str(error))
            continue
        if run_repo and repo in (None, run_repo):
            start_times[folder] = started_at
    return sorted(start_times, key=lambda folder: start_times[folder], reverse=True), problems


def _read_time_and_repo(folder: RunFolder) -> tuple[float, str | None]:
    try:
        start = status_cache.read(folder.id) or journal.read_start(folder.journal)
    except NewerFormatError:
        # Keep a newer release's run in the list, because `accept` would otherwise take an older run for the latest.
        time_and_repo = journal.read_time_and_repo(folder.journal)
        if time_and_repo is None:
            raise
        return time_and_repo
    if start is None:
        return 0, None
    return start.at, start.repo


def pick_run(prefix: str | None) -> RunFolder:
    """Return the run with this id or prefix. Without a prefix, return this repository's latest run."""
    if prefix is not None:
        name = home.find_run(prefix)
        kind = home.classify_id(name)
        if kind != "run":
            raise UsageError(f"{name} is a {kind}, not a run; `shearpin status {name}` shows it")
        return RunFolder(name)
    repo = home.find_enclosing_repository()
    if repo is None:
        raise UsageError("this is not a git repository, so name a run; `shearpin status` lists them all")
    folders, problems = list_runs(repo)
    if not folders:
        advice = 'start one with `shearpin run "GOAL" --done "COMMAND"`'
        raise UsageError("\n".join([f"this repository has no runs; {advice}", *problems]))
    return folders[0]
