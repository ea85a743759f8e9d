"""This module has the two functions that the rest of Shearpin calls to work on a queue."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from shearpin.core.spec import Budget, Spec
from shearpin.loop.context import RunContext
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import StopFinder, listen_for_stop
from shearpin.loop.workspace_setup import check_paths
from shearpin.queue.store import QueueStore
from shearpin.queue.worker import QueuePassResult, QueueWorker
from shearpin.system import folders
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs


def work_through_queue(
    spec: Spec,
    context: RunContext,
    *,
    make_budget: Callable[[], Budget | None] | None = None,
    loop: str | None = None,
    base: str | None = None,
) -> QueuePassResult:
    """Do a run for each open row, and return when no row is open. Print a line about each row.

    A standing loop calls this at each tick, and passes its id as `loop`. `make_budget` is called before
    each row. It returns the budget for that row's run, or None to leave the remaining rows for later.
    Each run starts from the commit `base`, or else from the user's files.
    """
    live_runs.refuse_if_latched()
    repo = Repository.find_enclosing(context.cwd)
    check_paths(spec, repo, repo.locate_subfolder(context.cwd))
    with _listen_for_stop(repo, loop) as find_stop:
        worker = QueueWorker(
            spec, context, repo, _open_store(spec, context.cwd, context.print_line), find_stop, loop, base
        )
        return worker.run_pass(make_budget or (lambda: spec.budget))


def is_due(spec: Spec, cwd: Path) -> bool:
    """Return True if the document has an open row, or a cell to update. The loop's own writes never make it due."""
    return _open_store(spec, cwd, print_line=lambda _: None).is_due()


def _open_store(spec: Spec, cwd: Path, print_line: Callable[[str], None]) -> QueueStore:
    assert spec.queue
    return QueueStore(cwd / os.path.expanduser(spec.queue.file), spec.queue.file, print_line)


@contextmanager
def _listen_for_stop(repo: Repository, loop: str | None) -> Iterator[StopFinder]:
    """Register the queue, so that `shearpin stop` finds it between two runs. A standing loop is already registered."""
    # The prefix `loop-` makes `shearpin stop` treat the id as a standing loop's.
    name = loop or f"loop-queue-{secrets.token_hex(2)}"
    with listen_for_stop([name]) as find_stop, ExitStack() as stack:
        if loop is None:
            # Make a temporary folder for the queue, in which `shearpin stop` can write its request.
            stack.callback(remove, folders.make_private(RunFolder(name).path))
            stack.enter_context(live_runs.register(name, str(repo.root)))
        yield find_stop
