"""The part of `status` that reads journals and records."""

import time
from collections.abc import Iterable, Iterator

from shearpin.cli import standing
from shearpin.cli.plain_output import print_json, warn
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.state import fold, replay
from shearpin.guard import folder as guard_folders
from shearpin.guard.summary import GuardSummary
from shearpin.loop import run_folder
from shearpin.loop.run_folder import RunFolder
from shearpin.standing import view as standing_views
from shearpin.system import home, journal
from shearpin.system.process import live_runs
from shearpin.system.status_cache import StatusRow
from shearpin.views import guard as guard_views
from shearpin.views.lines import console
from shearpin.views.progress import ProgressDisplay
from shearpin.views.walkthrough import overview


def show(run: str | None, follow: bool, as_json: bool) -> None:
    name, out = home.find_run(run) if run else "", console(stderr=as_json)
    if (kind := home.kind_of(name)) != "run" and follow:
        raise UsageError(f"--follow is for a run, and {name} is a {kind}")
    if kind == "loop":
        return standing.show(name, as_json)
    if kind == "guard":
        guard = guard_folders.GuardFolder(name).look()
        return (
            print_json(guard.model_dump()) if as_json else out.print(*guard_views.overview(guard), sep="\n")
        )
    folder = run_folder.pick(run)
    if follow:
        with ProgressDisplay(out) as progress:
            _follow(folder, progress)
        out.print()
    state, summary = folder.look()
    return print_json(summary.model_dump()) if as_json else out.print(*overview(state, summary), sep="\n")


def list_json(repo: str | None, with_loops: bool) -> None:
    """Runs first, so that the newest run is the first of the list."""
    folders, problems = run_folder.listing(repo)
    found = []
    for folder in folders:
        try:
            found.append(folder.look()[1])
        except MachineError as error:
            problems.append(str(error))
    warn(problems)
    print_json(
        [
            each.model_dump()
            for each in (*found, *(standing.listed(repo) if with_loops else ()), *_guards(repo))
        ]
    )


def briefs(names: Iterable[str], repo: str | None) -> Iterator[StatusRow]:
    for folder in map(RunFolder, names):
        try:
            if (start := journal.read_start(folder.journal)) and repo in (None, start.repo):
                yield folder.brief()
        except MachineError as error:
            warn([error])


def other_tables(repo: str | None) -> Iterator[str]:
    if loops := standing.listed(repo):
        yield standing_views.listing(loops, with_repo=repo is None)
    if guards := _guards(repo):
        yield guard_views.listing(guards)


def _guards(repo: str | None) -> list[GuardSummary]:
    guards, problems = guard_folders.listing(repo)
    warn(problems)
    return guards


def _follow(folder: RunFolder, progress: ProgressDisplay) -> None:
    state, seen, size, running = None, 0, 0, True
    while running:
        running = live_runs.is_running(folder.id)
        if size != (size := folder.journal.stat().st_size):
            for event in journal.read(folder.journal)[seen:]:
                state, seen = fold(state, event) if state else replay([event]), seen + 1
                progress(event, state)
        time.sleep(0.2 if running else 0)
