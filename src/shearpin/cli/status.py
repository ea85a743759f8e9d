import time

import click

from shearpin.cli import options, standing
from shearpin.cli.output import print_json
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.state import fold, replay
from shearpin.guard import folder as guard_folders
from shearpin.loop import runs
from shearpin.loop.runs import RunFolder
from shearpin.system import home, journal, stopping
from shearpin.views import guard as guard_views
from shearpin.views import standing as standing_views
from shearpin.views.lines import console
from shearpin.views.listing import listing
from shearpin.views.progress import Progress
from shearpin.views.walkthrough import overview


@click.command("status")
@options.run_argument
@click.option("--follow", is_flag=True, help="Watch the run until it ends.")
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every repository.")
@click.option("--loops", is_flag=True, help="With --json: put the standing loops in the list too.")
@options.as_json
def command(run: str | None, follow: bool, everywhere: bool, loops: bool, as_json: bool) -> None:
    """List this repository's runs, newest first, with its standing loops and the guards; or show RUN."""
    out = console(stderr=as_json)
    if stopping.is_latched():
        click.echo("`shearpin stop --all` is in force; `shearpin release` lifts it.", err=True)
    if run is None and not follow:
        _list(None if everywhere else home.enclosing_repository(), as_json, loops or not as_json)
        return
    name = home.find_run(run) if run else ""
    if home.kind_of(name) != "run":
        _show_other(name, follow, as_json)
        return
    folder = runs.pick(run)
    if follow:
        with Progress(out) as progress:
            _follow(folder, progress)
        out.print()
    state, summary = folder.look()
    if as_json:
        print_json(summary.model_dump())
    else:
        for text in overview(state, summary):
            out.print(text)


def _list(repo: str | None, as_json: bool, with_loops: bool) -> None:
    folders, problems = runs.listing(repo)
    found = []
    for folder in folders:
        try:
            found.append(folder.look()[1])
        except MachineError as error:
            problems.append(str(error))
    loops, (guards, damaged) = standing.listed(repo) if with_loops else [], guard_folders.listing(repo)
    for problem in (*problems, *damaged):
        click.echo(f"Warning: {problem}", err=True)
    if as_json:
        # Runs first, so that the newest run is the first of the list.
        print_json([each.model_dump() for each in (*found, *loops, *guards)])
        return
    tables = [
        listing(found, with_repo=repo is None) if found else None,
        standing_views.listing(loops, with_repo=repo is None) if loops else None,
        guard_views.listing(guards) if guards else None,
    ]
    for number, table in enumerate(filter(None, tables)):
        console().print(*[""] * bool(number), *table, sep="\n")
    if not any(tables):
        click.echo('No runs yet. Start one with: shearpin run "Fix the failing tests" --done "pytest -q"')


def _show_other(name: str, follow: bool, as_json: bool) -> None:
    if follow:
        raise UsageError(f"--follow is for a run, and {name} is a {home.kind_of(name)}")
    if home.kind_of(name) == "loop":
        standing.show(name, as_json)
    elif as_json:
        print_json(guard_folders.GuardFolder(name).look().model_dump())
    else:
        console().print(*guard_views.overview(guard_folders.GuardFolder(name).look()), sep="\n")


def _follow(folder: RunFolder, progress: Progress) -> None:
    state, seen, size, running = None, 0, 0, True
    while running:
        running = stopping.is_running(folder.id)
        if size != (size := folder.journal.stat().st_size):
            for event in journal.read(folder.journal)[seen:]:
                state, seen = fold(state, event) if state else replay([event]), seen + 1
                progress(event, state)
        time.sleep(0.2 if running else 0)
