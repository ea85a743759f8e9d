"""This module hands a run's work to the user, as a branch in their repository."""

from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.events import Delivered
from shearpin.core.state import RunState
from shearpin.loop.recorder import RunRecorder
from shearpin.system.git import result_branch
from shearpin.system.git.repository import Repository


def open_repository(state: RunState) -> Repository:
    root = Path(state.start.repo)
    if not (root / ".git").exists():
        raise MachineError(f"the repository of run {state.start.run} is no longer at {root}")
    return Repository(root)


def has_work(state: RunState) -> bool:
    """Return True if the run's best snapshot differs from its baseline."""
    return state.snapshot(state.best).tree != state.start.base.tree


def deliver(recorder: RunRecorder) -> None:
    """Put the best snapshot on the run's branch, with the exam's tests if they were added to the result.

    A run that kept no change gets no branch.
    """
    state = recorder.state
    commit = state.result_snapshot.commit
    name, delivered_commit = f"shearpin/{state.start.run}", None
    if state.delivery:
        name, delivered_commit = state.delivery.branch, state.delivery.commit
    elif not has_work(state):
        return
    if commit != delivered_commit:
        branch = result_branch.publish(
            recorder.folder.store, open_repository(state), name, commit, delivered_commit
        )
        # Copy the earlier `Delivered` event, to keep its record of any push and any draft pull request.
        earlier = state.delivery or Delivered(branch=branch, commit=commit)
        recorder.record(earlier.model_copy(update={"branch": branch, "commit": commit}))
