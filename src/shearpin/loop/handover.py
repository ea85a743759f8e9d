"""Handing a run's work to a person: its branch, and their decision on it."""

import getpass
import os
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import Delivered, Reviewed
from shearpin.core.state import State
from shearpin.loop.ledger import Ledger
from shearpin.loop.runs import RunFolder
from shearpin.system import delivery
from shearpin.system.repository import Repository


def repository(state: State) -> Repository:
    root = Path(state.start.repo)
    if not (root / ".git").exists():
        raise MachineError(f"the repository of run {state.start.run} is no longer at {root}")
    return Repository(root)


def has_work(state: State) -> bool:
    return state.snapshot(state.best).tree != state.start.base.tree


def deliver(ledger: Ledger) -> None:
    """Put the best snapshot on the run's branch, if there is anything in it."""
    state, earlier = ledger.state, ledger.state.delivery
    commit = state.snapshot(state.best).commit
    if (has_work(state) or earlier) and not (earlier and earlier.commit == commit):
        name = earlier.branch if earlier else f"shearpin/{state.start.run}"
        branch = delivery.publish(
            ledger.folder.store, repository(state), name, commit, earlier.commit if earlier else None
        )
        ledger.record(Delivered(branch=branch, commit=commit))


def accept(folder: RunFolder, *, apply: bool) -> list[str]:
    """Record the acceptance, and return the paths that were changed in the user's checkout."""
    with Ledger(folder) as ledger:
        state, earlier = ledger.state, ledger.state.review
        if earlier and earlier.review == "accepted" and (earlier.applied or not apply):
            raise UsageError(f"run {folder.id} was already accepted by {earlier.by}")
        if not has_work(state):
            raise UsageError(f"run {folder.id} kept no change, so there is nothing to accept")
        deliver(ledger)
        repo, best = repository(state), state.snapshot(state.best)
        try:
            paths = delivery.apply(folder.store, repo, state.start.base.tree, best.tree) if apply else []
        except UsageError as error:
            assert ledger.state.delivery
            branch = ledger.state.delivery.branch
            advice = (
                f"Commit your work and `git merge {branch}`, then `shearpin accept {folder.id} --no-apply`"
            )
            raise UsageError(f"{error}. {advice}") from None
        ledger.record(Reviewed(review="accepted", by=_person(repo), commit=best.commit, applied=apply))
    return paths


def reject(folder: RunFolder) -> None:
    with Ledger(folder) as ledger:
        state = ledger.state
        if state.review:
            raise UsageError(f"run {folder.id} was already {state.review.review} by {state.review.by}")
        best = state.snapshot(state.best).commit
        ledger.record(Reviewed(review="rejected", by=_person(repository(state)), commit=best))


def _person(repo: Repository) -> str:
    if person := repo.person():
        return "{} <{}>".format(*person)
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"
