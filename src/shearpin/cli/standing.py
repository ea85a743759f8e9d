"""Standing loops in `status` and `accept`."""

import time

import click

from shearpin.cli.plain_output import print_json, warn
from shearpin.core.errors import MachineError, UsageError
from shearpin.loop import run_folder
from shearpin.standing import approval, run_history
from shearpin.standing import view as views
from shearpin.standing.state import LoopState
from shearpin.standing.store import LoopStore
from shearpin.standing.summary import StandingRun, summarise_loop
from shearpin.system import home, journal
from shearpin.system.process import live_runs
from shearpin.views.lines import console


def listed(repo: str | None) -> list[StandingRun]:
    """The loops of one repository or of all, the last to tick first."""
    loops = []
    for book, memory in _known(repo):
        try:
            loops.append(_summary(book, memory))
        except MachineError as error:
            warn([error])
    return sorted(loops, key=lambda loop: loop.started, reverse=True)


def show(name: str, as_json: bool) -> None:
    if (memory := (book := LoopStore(name)).read()) is None:
        raise UsageError(f"{name} has not ticked yet")
    loop = _summary(book, memory)
    if as_json:
        print_json(loop.model_dump())
    else:
        console().print(*views.overview(loop), sep="\n")


def accept(prefix: str | None, as_json: bool) -> bool:
    """Accept a loop's tick by hand, if that is what is named or, with no name, the latest thing done here."""
    name = _latest_trial() if prefix is None else home.find_run(prefix)
    if name is None or home.kind_of(name) != "loop":
        return False
    memory = approval.accept(book := LoopStore(name))
    click.echo(
        f"Accepted {name}. It may run unattended until its spec or its rule files change.", err=as_json
    )
    if as_json:
        print_json(_summary(book, memory).model_dump())
    return True


def _latest_trial() -> str | None:
    if (repo := home.enclosing_repository()) is None:
        return None
    untried = ((book, memory) for book, memory in _known(repo) if memory.trial)
    trials = [(memory.last.at, book.id) for book, memory in untried if memory.last]
    starts = (journal.read_start(folder.journal) for folder in run_folder.listing(repo)[0][:1])
    return max([*trials, *((start.at, start.run) for start in starts if start)])[1] if trials else None


def _known(repo: str | None) -> list[tuple[LoopStore, LoopState]]:
    found = []
    for book in map(LoopStore, home.run_ids("loop")):
        try:
            if (memory := book.read()) and repo in (None, memory.repo):
                found.append((book, memory))
        except MachineError as error:
            warn([error])
    return found


def _summary(book: LoopStore, memory: LoopState) -> StandingRun:
    return summarise_loop(
        book.id, run_history.caught_up(memory), time.time(), alive=live_runs.is_running(book.id)
    )
