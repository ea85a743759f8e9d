"""This module holds the slower parts of `status`, which read journals and logs."""

import time
from collections.abc import Iterable, Iterator

from shearpin.cli import standing
from shearpin.cli.plain_output import print_json, print_warnings
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.fold import fold, replay
from shearpin.guard import folder as guard_folders
from shearpin.guard.summary import GuardSummary
from shearpin.loop import run_folder
from shearpin.loop.run_folder import RunFolder
from shearpin.standing import view as standing_views
from shearpin.system import home, journal
from shearpin.system.process import live_runs
from shearpin.system.status_cache import StatusRow
from shearpin.views import guard as guard_views
from shearpin.views.lines import make_console
from shearpin.views.overview import format_overview
from shearpin.views.progress import ProgressDisplay

_POLL_SECONDS = 0.2


def show_one(prefix: str | None, follow: bool, as_json: bool) -> None:
    """Show the run, standing loop or guard that `prefix` names, or else the latest run."""
    name = home.find_run(prefix) if prefix else ""
    kind = home.classify_id(name)
    if kind != "run" and follow:
        raise UsageError(f"--follow is for a run, and {name} is a {kind}")
    if kind == "loop":
        standing.show_loop(name, as_json)
    elif kind == "guard":
        _show_guard(name, as_json)
    else:
        _show_run(run_folder.pick_run(prefix), follow, as_json)


def _show_guard(name: str, as_json: bool) -> None:
    guard = guard_folders.GuardFolder(name).load_status()
    if as_json:
        print_json(guard.model_dump())
    else:
        make_console().print(*guard_views.format_overview(guard), sep="\n")


def _show_run(folder: RunFolder, follow: bool, as_json: bool) -> None:
    console = make_console(stderr=as_json)
    if follow:
        with ProgressDisplay(console) as progress:
            _follow_journal(folder, progress)
        console.print()
    state, summary = folder.load_status()
    if as_json:
        print_json(summary.model_dump())
    else:
        console.print(*format_overview(state, summary), sep="\n")


def print_json_list(repo: str | None, with_loops: bool) -> None:
    """Print the runs, then the loops and guards. Scripts rely on the newest run coming first."""
    folders, problems = run_folder.list_runs(repo)
    entries = []
    for folder in folders:
        try:
            _, summary = folder.load_status()
            entries.append(summary.model_dump())
        except MachineError as error:
            problems.append(str(error))
    print_warnings(problems)
    if with_loops:
        entries += [loop.model_dump() for loop in standing.list_loops(repo)]
    entries += [guard.model_dump() for guard in _list_guards(repo)]
    print_json(entries)


def read_rows(run_ids: Iterable[str], repo: str | None) -> Iterator[StatusRow]:
    """Yield the table row of each of these runs, from its journal."""
    for folder in map(RunFolder, run_ids):
        try:
            start = journal.read_start(folder.journal)
            if start and repo in (None, start.repo):
                yield folder.make_status_row()
        except MachineError as error:
            print_warnings([error])


def format_loop_and_guard_tables(repo: str | None) -> Iterator[str]:
    if loops := standing.list_loops(repo):
        yield standing_views.format_loop_table(loops, with_repo=repo is None)
    if guards := _list_guards(repo):
        yield guard_views.format_guard_table(guards)


def _list_guards(repo: str | None) -> list[GuardSummary]:
    guards, problems = guard_folders.list_guards(repo)
    print_warnings(problems)
    return guards


def _follow_journal(folder: RunFolder, progress: ProgressDisplay) -> None:
    """Show each event of a run's journal, old and new, until the run ends."""
    state = None
    follower = journal.JournalFollower(folder.journal)
    while True:
        # Check this before reading the journal, so that the last events of a run are never missed.
        running = live_runs.is_running(folder.id)
        for event in follower.read_new_events():
            state = fold(state, event) if state else replay([event])
            progress(event, state)
        if not running:
            return
        time.sleep(_POLL_SECONDS)
