"""Handing a run's work to a person, as a branch."""

from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.events import Delivered
from shearpin.core.state import RunState
from shearpin.loop.recorder import RunRecorder
from shearpin.system.git import result_branch
from shearpin.system.git.repository import Repository


def repository(state: RunState) -> Repository:
    root = Path(state.start.repo)
    if not (root / ".git").exists():
        raise MachineError(f"the repository of run {state.start.run} is no longer at {root}")
    return Repository(root)


def has_work(state: RunState) -> bool:
    return state.snapshot(state.best).tree != state.start.base.tree


def deliver(ledger: RunRecorder) -> None:
    """Put the best snapshot on the run's branch, if there is anything in it."""
    state, earlier = ledger.state, ledger.state.delivery
    commit = state.snapshot(state.best).commit
    if (has_work(state) or earlier) and not (earlier and earlier.commit == commit):
        name = earlier.branch if earlier else f"shearpin/{state.start.run}"
        branch = result_branch.publish(
            ledger.folder.store, repository(state), name, commit, earlier.commit if earlier else None
        )
        ledger.record(Delivered(branch=branch, commit=commit))
