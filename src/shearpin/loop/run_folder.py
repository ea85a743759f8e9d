"""The runs in the state folder: where their files are, finding them, and how each stands."""

import secrets
import time
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.causes import BY_STOP
from shearpin.core.errors import MachineError, NewerFormatError, UsageError
from shearpin.core.run_descriptions import cost
from shearpin.core.state import RunState, replay
from shearpin.core.summary import Run, summarise
from shearpin.core.text import figure, one_line
from shearpin.system import folders, home, journal, status_cache
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.process import live_runs
from shearpin.system.status_cache import StatusRow

_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"


def new_id() -> str:
    return time.strftime("%m%d-%H%M-") + "".join(secrets.choice(_ALPHABET) for _ in range(4))


@dataclass(frozen=True)
class RunFolder:
    id: str

    @classmethod
    def create(cls, name: str | None = None) -> "RunFolder":
        folders.private(Path(home.home()))
        folder = cls(name or new_id())
        try:
            folder.path.mkdir(mode=0o700, parents=True)
        except FileExistsError:
            if name:
                raise
            return cls.create()
        return folder

    @property
    def path(self) -> Path:
        return Path(home.run_folder(self.id))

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

    def turn_file(self, turn: int, name: str) -> Path:
        return self.path / "turns" / f"{turn:03}-{name}"

    def state(self) -> RunState:
        if not self.journal.exists() or not (events := journal.read(self.journal)):
            raise UsageError(f"run {self.id} has not started")
        return replay(events)

    def look(self) -> tuple[RunState, Run]:
        """The run as it stands, whether or not its supervisor lived to record an end."""
        # Asked first: a run that ends in between then shows its end, and not a crash.
        running = live_runs.is_running(self.id)
        state = self.state()
        if state.end:
            return state, summarise(state, state.end.outcome, state.end.cause, state.end.reason)
        if live_runs.was_stopped(self.id):
            stop = state.stop or BY_STOP
            return state, summarise(state, "stopped", stop.cause, stop.reason)
        if running:
            doing = f"turn {len(state.turns)}" if state.turns else "baseline"
            return state, summarise(state, "running", None, doing)
        return state, summarise(state, "interrupted", "supervisor-died", "its supervisor died")

    def brief(self) -> StatusRow:
        """Its row in a list, which is kept for next time if the run has ended."""
        size = status_cache.journal_size(self.id)
        state, run = self.look()
        ends = (
            "?" if distance is None else figure(distance)
            for distance in (run.baseline_distance, run.distance)
        )
        turns = len(run.turns) + (run.unjudged_turn is not None)
        spent = "?" if run.usage.cost is None else cost(run.usage)
        cells = [
            run.run,
            run.outcome,
            run.review,
            str(turns),
            " → ".join(ends),
            spent,
            one_line(run.goal, 50),
        ]
        brief = StatusRow(state.start.at, run.repo, cells)
        if state.end:
            status_cache.write(self.id, size, brief)
        return brief


def listing(repo: str | None) -> tuple[list[RunFolder], list[str]]:
    """The runs of one repository or of all, newest first, and what is wrong with any that cannot be read."""
    found, problems = [], []
    for folder in map(RunFolder, home.run_ids()):
        try:
            at, started_in = _read_time_and_repo(folder)
        except MachineError as error:
            problems.append(str(error))
            continue
        if started_in and repo in (None, started_in):
            found.append((at, folder))
    return [folder for _, folder in sorted(found, key=lambda pair: -pair[0])], problems


def _read_time_and_repo(folder: RunFolder) -> tuple[float, str | None]:
    try:
        start = status_cache.read(folder.id) or journal.read_start(folder.journal)
    except NewerFormatError:
        # The run keeps its place in the list. Otherwise `accept` would take an older run for the latest.
        found = journal.read_time_and_repo(folder.journal)
        if found is None:
            raise
        return found
    if start is None:
        return 0, None
    return start.at, start.repo


def pick(prefix: str | None) -> RunFolder:
    """The run that an id or prefix names or, without one, this repository's latest."""
    if prefix is not None:
        if (kind := home.kind_of(name := home.find_run(prefix))) != "run":
            raise UsageError(f"{name} is a {kind}, not a run; `shearpin status {name}` shows it")
        return RunFolder(name)
    repo = home.enclosing_repository()
    if repo is None:
        raise UsageError("this is not a git repository, so name a run; `shearpin status` lists them all")
    folders, problems = listing(repo)
    if not folders:
        start = 'start one with `shearpin run "GOAL" --done "COMMAND"`'
        raise UsageError("\n".join([f"this repository has no runs; {start}", *problems]))
    return folders[0]
