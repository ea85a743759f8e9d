"""This module carries out `shearpin accept` and `shearpin reject`, a person's decision on a run."""

import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.events import ExamCommitted, Reviewed
from shearpin.core.state import RunState
from shearpin.loop.exam.delivery import commit_exam
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.accept import commit_steps
from shearpin.loop.review.accept.apply import (
    Acceptance,
    apply_change,
    explain_failure,
    finish_or_undo_interrupted,
    make_scratch_folder,
)
from shearpin.loop.review.branch import deliver, has_work, open_repository
from shearpin.loop.run_folder import RunFolder
from shearpin.system import folders, home
from shearpin.system.git.repository import Repository


def accept(
    folder: RunFolder,
    *,
    apply: bool,
    with_exam: bool = False,
    with_commit: bool = False,
    message: str | None = None,
    at: str | None = None,
) -> Acceptance:
    """Record the acceptance and, with `apply`, merge the run's change into the user's files.

    `with_exam` first adds the exam's hidden tests to that change. `with_commit` then commits the change,
    with `message`, if given, in place of the agent's summaries. `at` is the hash, or a prefix of the
    hash, of the commit that the person has reviewed. If the run's result is now another commit, nothing
    is accepted.
    """
    with RunRecorder(folder) as recorder, _lock_reviews(folder):
        state, earlier = recorder.state, recorder.state.review
        _refuse_other_commit(state, at)
        if earlier and earlier.applied and with_commit and not with_exam:
            return commit_steps.commit_applied_change(recorder, message)
        if earlier and earlier.review == "accepted" and (earlier.applied or not apply):
            raise UsageError(f"run {folder.id} was already accepted by {earlier.by}")
        if not has_work(state):
            raise UsageError(f"run {folder.id} kept no change, so there is nothing to accept")
        if with_exam:
            commit_exam(recorder)
        elif apply and state.exam.committed and not earlier:
            # An earlier `--with-exam` ended in a conflict, and the person now wants the work without the exam.
            recorder.record(ExamCommitted(snapshot=None))
        # Bring the run's branch up to date with its result.
        deliver(recorder)
        person, best = identify_user(open_repository(state)), recorder.state.result_snapshot
        review = Reviewed(review="accepted", by=person, commit=best.commit, applied=apply)
        if not apply:
            recorder.record(review)
            return Acceptance()
        return _apply_and_commit(recorder, review, with_commit, message)


def reject(folder: RunFolder) -> None:
    with RunRecorder(folder) as recorder, _lock_reviews(folder):
        state = recorder.state
        if state.review:
            raise UsageError(f"run {folder.id} was already {state.review.review} by {state.review.by}")
        best = state.snapshot(state.best).commit
        recorder.record(Reviewed(review="rejected", by=identify_user(open_repository(state)), commit=best))


def _refuse_other_commit(state: RunState, at: str | None) -> None:
    run, result = state.start.run, state.result_snapshot.commit
    if at is not None and not result.startswith(at):
        raise UsageError(
            f"nothing was changed, because the result of run {run} is {result[:7]}, and not {at[:7]}. "
            f"Read it again: `shearpin report {run} --diff`"
        )


def _apply_and_commit(
    recorder: RunRecorder, review: Reviewed, with_commit: bool, message: str | None
) -> Acceptance:
    with ExitStack() as stack:
        with explain_failure(recorder):
            scratch = stack.enter_context(make_scratch_folder(recorder.folder))
            # Prepare the commit first, so that no file is changed if there can be no commit.
            prepared = None
            if with_commit:
                prepared = commit_steps.begin(recorder, scratch)
            acceptance = apply_change(recorder, review, scratch)
        # Ignore a full disk here, because the acceptance itself is already recorded.
        with suppress(OSError):
            for remark in acceptance.remarks:
                recorder.notice(remark)
        if prepared is None:
            return acceptance
        return commit_steps.finish(recorder, prepared, scratch, acceptance, message)


@contextmanager
def _lock_reviews(folder: RunFolder) -> Iterator[None]:
    """Hold the lock that lets only one `accept` or `reject` work at a time, so that two merges cannot collide.

    Before the block starts, finish or undo any `accept` in this repository that a power cut interrupted.
    """
    with folders.lock(Path(home.locate_state_folder(), "accept"), wait=True):
        finish_or_undo_interrupted(folder)
        yield


def identify_user(repo: Repository) -> str:
    if person := repo.find_author():
        return "{} <{}>".format(*person)
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"
