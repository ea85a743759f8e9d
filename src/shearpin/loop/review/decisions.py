"""A person's decision on a run: accepting it into their files, or rejecting it."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import Reviewed
from shearpin.core.state import RunState
from shearpin.core.text import listed, one_line
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.accept import merge, new_files, replacement
from shearpin.loop.review.branch import deliver, has_work, repository
from shearpin.loop.run_folder import RunFolder
from shearpin.system import folders, home
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository


@dataclass(frozen=True)
class Acceptance:
    """What accepting a run did to the user's files."""

    paths: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What the user should know about the result."""


def accept(folder: RunFolder, *, apply: bool) -> Acceptance:
    """Record the acceptance and, with `apply`, merge the run's change into the user's files."""
    with RunRecorder(folder) as ledger, _one_review_at_a_time(folder):
        state, earlier = ledger.state, ledger.state.review
        if earlier and earlier.review == "accepted" and (earlier.applied or not apply):
            raise UsageError(f"run {folder.id} was already accepted by {earlier.by}")
        if not has_work(state):
            raise UsageError(f"run {folder.id} kept no change, so there is nothing to accept")
        deliver(ledger)
        person, best = _person(repository(state)), state.snapshot(state.best)
        review = Reviewed(review="accepted", by=person, commit=best.commit, applied=apply)
        if not apply:
            ledger.record(review)
            return Acceptance()
        with _failure_explained(ledger), _scratch_folder(folder) as scratch:
            acceptance = _apply(ledger, review, scratch)
        # The acceptance stands even if the disk has no room for these.
        with suppress(OSError):
            for remark in acceptance.remarks:
                ledger.notice(remark)
    return acceptance


def reject(folder: RunFolder) -> None:
    with RunRecorder(folder) as ledger, _one_review_at_a_time(folder):
        state = ledger.state
        if state.review:
            raise UsageError(f"run {folder.id} was already {state.review.review} by {state.review.by}")
        best = state.snapshot(state.best).commit
        ledger.record(Reviewed(review="rejected", by=_person(repository(state)), commit=best))


def _apply(ledger: RunRecorder, review: Reviewed, scratch: Path) -> Acceptance:
    folder, state = ledger.folder, ledger.state
    store, repo = folder.store, repository(state)
    base, best = state.start.base.tree, state.snapshot(state.best).tree
    runs_paths = [change.path for change in store.changes(base, best)]
    seen = replacement.stamps(repo.root, runs_paths)
    merged = merge.merge(store, repo, scratch, base, best)
    unjudged = merge.changed_since(store, repo, scratch, base, [*runs_paths, *_loop_files(state, repo)])
    unjudged += [change.path for change in store.changes(best, merged.merged)]
    files = new_files.write(store, repo.root, scratch, merged)
    copies = repo.git_dir / f"shearpin-before-{folder.id}"
    with replacement.settled(_plan_file(folder), lambda: _is_applied(folder)):
        replacement.replace(repo.root, files, seen, copies, _plan_file(folder))
        ledger.record(review)

    remarks = []
    if files.stripped_kept:
        remarks.append(
            f"What your git filter strips from {_names(files.stripped_kept)} was carried over, except from "
            f"any part that the run removed or rewrote. Your files as they were are in {copies}."
        )
    if files.stripped_left:
        remarks.append(
            f"What your git filter strips from {_names(files.stripped_left)} has no place in the run's "
            f"version. Your files as they were are in {copies}."
        )
    if unjudged:
        remarks.append(
            f"Your files have changed since the run started ({_names(sorted(unjudged))}), so the merged "
            f"result has not been judged. To judge it: `shearpin judge --run {folder.id}`"
        )
    return Acceptance([change.path for change in files.changes], remarks)


def _names(paths: list[str]) -> str:
    return one_line(listed(paths), 300)


def _loop_files(state: RunState, repo: Repository) -> list[str]:
    """The spec's file and the queue's, whose uncommitted state is never part of a baseline."""
    paths = [state.spec.source] if state.spec.source else []
    if state.spec.queue:
        paths.append(os.path.join(state.start.folder, os.path.expanduser(state.spec.queue.file)))
    return [name for path in paths for name in repo.names(path)]


def _plan_file(folder: RunFolder) -> Path:
    return folder.path / "replacement.json"


def _is_applied(folder: RunFolder) -> bool:
    review = folder.state().review
    return review is not None and review.applied


@contextmanager
def _one_review_at_a_time(folder: RunFolder) -> Iterator[None]:
    """Keep two runs from being merged into one file at once, and first clear up after a power cut."""
    with folders.lock(Path(home.home(), "accept"), wait=True):
        for run in map(RunFolder, home.run_ids()):
            if _plan_file(run).exists() and run.state().start.repo == folder.state().start.repo:
                replacement.settle(_plan_file(run), partial(_is_applied, run))
        yield


@contextmanager
def _scratch_folder(folder: RunFolder) -> Iterator[Path]:
    scratch = folder.path / "accepting"
    remove(scratch)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        with suppress(OSError):
            remove(scratch)


@contextmanager
def _failure_explained(ledger: RunRecorder) -> Iterator[None]:
    folder, delivered = ledger.folder, ledger.state.delivery
    assert delivered
    try:
        yield
    except merge.MergeConflict as error:
        raise UsageError(
            f"nothing was changed, because {error}. Commit your work and `git merge {delivered.branch}`, "
            f"then `shearpin accept {folder.id} --no-apply`"
        ) from None
    except (OSError, MachineError) as error:
        again = f"Once that is mended, run `shearpin accept {folder.id}` again"
        if _plan_file(folder).exists():
            raise MachineError(f"accept could not clear up after itself: {error}. {again}") from None
        raise MachineError(f"nothing was changed, because {error}. {again}") from None


def _person(repo: Repository) -> str:
    if person := repo.person():
        return "{} <{}>".format(*person)
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"
