"""The document queue: a run for each open row of a Markdown table."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from shearpin.core.spec import Budget, Spec
from shearpin.loop.context import RunContext
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import Stop, stoppable
from shearpin.loop.workspace_setup import check_paths
from shearpin.queue.store import QueueStore
from shearpin.queue.worker import QueuePassResult, QueueWorker
from shearpin.system import folders
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs


def work(
    spec: Spec,
    context: RunContext,
    *,
    allowance: Callable[[], Budget | None] | None = None,
    loop: str | None = None,
    base: str | None = None,
) -> QueuePassResult:
    """Work through the open rows, and return when there are none.

    `context.tell` gets a line about each row. A standing `loop` calls this at each tick. Its `allowance` is asked
    before each row, and gives the budget for that row's run, or None to leave the rest for later.
    Each run starts from the commit `base`, or else from the user's files.
    """
    live_runs.refuse_if_latched()
    repo = Repository.around(context.cwd)
    check_paths(spec, repo, repo.subfolder(context.cwd))
    with _heeding(repo, loop) as stop:
        worker = QueueWorker(spec, context, repo, _board(spec, context.cwd, context.tell), stop, loop, base)
        return worker.work(allowance or (lambda: spec.budget))


def is_due(spec: Spec, cwd: Path) -> bool:
    """Whether a row waits for the loop, which its own writes never bring about."""
    return _board(spec, cwd, lambda _: None).is_due()


def _board(spec: Spec, cwd: Path, tell: Callable[[str], None]) -> QueueStore:
    assert spec.queue
    return QueueStore(cwd / os.path.expanduser(spec.queue.file), spec.queue.file, tell)


@contextmanager
def _heeding(repo: Repository, loop: str | None) -> Iterator[Stop]:
    """So that `stop` finds the queue between two runs. A standing loop is on record already."""
    name = loop or f"loop-queue-{secrets.token_hex(2)}"
    with stoppable([name]) as stop, ExitStack() as stack:
        if loop is None:
            # `stop` leaves its mark in the folder.
            stack.callback(remove, folders.private(RunFolder(name).path))
            stack.enter_context(live_runs.on_record(name, str(repo.root)))
        yield stop
