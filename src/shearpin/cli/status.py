import time

import click

from shearpin.cli import options
from shearpin.cli.output import print_json
from shearpin.core.errors import MachineError
from shearpin.core.state import fold, replay
from shearpin.loop import runs
from shearpin.loop.runs import RunFolder
from shearpin.system import home, journal, stopping
from shearpin.views.lines import console
from shearpin.views.listing import listing
from shearpin.views.progress import Progress
from shearpin.views.walkthrough import overview


@click.command("status")
@options.run_argument
@click.option("--follow", is_flag=True, help="Watch the run until it ends.")
@click.option("--all", "everywhere", is_flag=True, help="List the runs of every repository.")
@options.as_json
def command(run: str | None, follow: bool, everywhere: bool, as_json: bool) -> None:
    """List this repository's runs, newest first, or show RUN."""
    out = console(stderr=as_json)
    if stopping.is_latched():
        click.echo("`shearpin stop --all` is in force; `shearpin release` lifts it.", err=True)
    if run is None and not follow:
        _list(None if everywhere else home.enclosing_repository(), as_json)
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


def _list(repo: str | None, as_json: bool) -> None:
    folders, problems = runs.listing(repo)
    found = []
    for folder in folders:
        try:
            found.append(folder.look()[1])
        except MachineError as error:
            problems.append(str(error))
    for problem in problems:
        click.echo(f"Warning: {problem}", err=True)
    if as_json:
        print_json([run.model_dump() for run in found])
    elif found:
        console().print(*listing(found, with_repo=repo is None), sep="\n")
    else:
        click.echo('No runs yet. Start one with: shearpin run "Fix the failing tests" --done "pytest -q"')


def _follow(folder: RunFolder, progress: Progress) -> None:
    state, seen, size, running = None, 0, 0, True
    while running:
        running = stopping.is_running(folder.id)
        if size != (size := folder.journal.stat().st_size):
            for event in journal.read(folder.journal)[seen:]:
                state, seen = fold(state, event) if state else replay([event]), seen + 1
                progress(event, state)
        time.sleep(0.2 if running else 0)
