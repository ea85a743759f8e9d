"""This module starts the keepers of a run, or of a command that only judges."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import StopFinder, keeper_lease, listen_for_stop
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import Keeper, make_marker


@contextmanager
def supervise(
    folder: RunFolder,
    repo: Repository,
    loop: str | None = None,
    *,
    sandboxed: bool = False,
    keeper_count: int = 1,
) -> Iterator[tuple[list[Keeper], StopFinder]]:
    """Start the keepers, register them so that `shearpin stop` finds them, and turn signals into a stop request.

    A keeper runs one job at a time, so each attempt of a turn needs its own. If `loop` names a standing loop,
    stopping that loop stops this work too.
    """
    names = [folder.id]
    if loop:
        names.append(loop)
    # If this process freezes, a keeper kills its agent after this long.
    lease_seconds = keeper_lease.get()
    run_marker = make_marker() if keeper_count > 1 else None
    with listen_for_stop(names) as find_stop, ExitStack() as registrations, ExitStack() as started:
        keepers = [
            started.enter_context(closing(Keeper(find_stop, lease_seconds, run_marker)))
            for _ in range(keeper_count)
        ]
        processes = [process for keeper in keepers for process in keeper.processes]
        for name in names:
            registrations.enter_context(
                live_runs.register(
                    name, str(repo.root), processes, keepers[0].run_marker, sandboxed=sandboxed
                )
            )
        yield keepers, find_stop
