"""This module carries out `shearpin accept` and `shearpin reject`, a person's decision on a run."""

import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import ExamCommitted, Reviewed
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line
from shearpin.loop.exam.delivery import commit_exam
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.accept import commit, merge, new_files, replacement
from shearpin.loop.review.branch import deliver, has_work, open_repository
from shearpin.loop.review.commit_messages import render_result_message
from shearpin.loop.run_folder import RunFolder
from shearpin.system import folders, home
from shearpin.system.files import remove
from shearpin.system.git import result_branch
from shearpin.system.git.repository import Repository
from shearpin.system.git.snapshot_store import ChangedFile, diff_trees


@dataclass(frozen=True)
class Acceptance:
    """What accepting a run did to the user's files."""

    paths: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What the user should know about the result."""
    commit: str | None = None
    """The commit that `--commit` made."""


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

    `with_exam` first adds the exam's tests to that change, and `with_commit` then commits it, with `message` in place
    of the agent's summaries. `at` is the start of the commit that the person has read, which must still be the run's result.
    """
    with RunRecorder(folder) as recorder, _lock_reviews(folder):
        state, earlier = recorder.state, recorder.state.review
        _refuse_other_commit(state, at)
        if earlier and earlier.applied and with_commit and not with_exam:
            return _commit_applied_change(recorder, message)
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
        with _explain_failure(recorder):
            scratch = stack.enter_context(_make_scratch_folder(recorder.folder))
            # Prepare the commit first, so that no file is changed if there can be no commit.
            prepared = None
            if with_commit:
                prepared = _prepare_commit(recorder, scratch, _list_runs_changes(recorder))
                _get_clean_marker(recorder.folder).unlink(missing_ok=True)
                if not _list_users_changes(recorder, scratch):
                    _get_clean_marker(recorder.folder).touch()
            acceptance = _apply(recorder, review, scratch)
        # Ignore a full disk here, because the acceptance itself is already recorded.
        with suppress(OSError):
            for remark in acceptance.remarks:
                recorder.notice(remark)
        if prepared is None:
            return acceptance
        return _commit(recorder, prepared, scratch, acceptance, message)


def _commit_applied_change(recorder: RunRecorder, message: str | None) -> Acceptance:
    """Commit a change that an earlier `accept` put in the user's files, as one does whose hook fails."""
    state, folder = recorder.state, recorder.folder
    with _make_scratch_folder(folder) as scratch:
        is_intact = False
        with suppress(merge.MergeConflict):
            trees = (state.start.base.tree, state.result_snapshot.tree)
            merged = merge.merge(folder.store, open_repository(state), scratch, *trees)
            is_intact = merged.current == merged.merged
        changes = _list_runs_changes(recorder) if is_intact else []
        if _get_clean_marker(folder).exists():
            # Take the files as they are now, because a hook or the user has mended what the hook objected to.
            changes = _list_users_changes(recorder, scratch) or changes
        if not changes:
            raise UsageError(
                f"run {folder.id} was already accepted, and its change has been edited or undone in your files "
                "since. Commit what you want of them with `git add` and `git commit`"
            )
        return _commit(recorder, _prepare_commit(recorder, scratch, changes), scratch, Acceptance(), message)


def _get_clean_marker(folder: RunFolder) -> Path:
    """Return a file that exists while a commit is unfinished, if the run's files held no uncommitted work before it."""
    return folder.path / "files-were-clean"


def _list_users_changes(recorder: RunRecorder, scratch: Path) -> list[ChangedFile]:
    """Return what is uncommitted in those of the user's files that the run changed."""
    paths = [change.path for change in _list_runs_changes(recorder)]
    return commit.list_uncommitted_changes(open_repository(recorder.state), scratch, paths)


def _prepare_commit(
    recorder: RunRecorder, scratch: Path, changes: list[ChangedFile]
) -> commit.PreparedCommit:
    state, folder = recorder.state, recorder.folder
    repo = open_repository(state)
    # The user may have deleted the run's branch, and git may have removed its commits since.
    result_branch.copy_commit(folder.store, repo, state.result_snapshot.commit)
    try:
        return commit.prepare(repo, scratch, changes)
    except commit.CannotCommit as error:
        advice = f"`shearpin accept {folder.id}` applies the change without a commit"
        if state.review and state.review.applied:
            advice = "The change is in your files, for you to `git add` and `git commit`"
        raise UsageError(f"nothing was changed, because {error}. {advice}") from None


def _commit(
    recorder: RunRecorder,
    prepared: commit.PreparedCommit,
    scratch: Path,
    acceptance: Acceptance,
    message: str | None,
) -> Acceptance:
    """Commit the change that is in the user's files by now."""
    state, repo = recorder.state, open_repository(recorder.state)
    again = f"Once that is fixed, run `shearpin accept {state.start.run} --commit` again"
    if commit.is_empty(repo, prepared):
        # An earlier call may have been killed between its commit and its update of the index.
        commit.update_index(repo, scratch, _list_runs_changes(recorder))
        return replace(acceptance, remarks=[*acceptance.remarks, "Your last commit has the change already."])
    try:
        new_commit = commit.make(repo, scratch, prepared, message or render_result_message(state))
    except (OSError, MachineError) as error:
        raise MachineError(
            f"the run is accepted and its change is in your files, but it is not committed: {error}. {again}, "
            "or commit the files yourself"
        ) from None
    _get_clean_marker(recorder.folder).unlink(missing_ok=True)
    try:
        # Take the change from the commit itself, because a hook may have reformatted it.
        commit.update_index(repo, scratch, diff_trees(repo.git, prepared.parent, new_commit))
    except (OSError, MachineError) as error:
        raise MachineError(f"the change is committed, but your index lacks it: {error}. {again}") from None
    remarks = acceptance.remarks
    if state.start.uncommitted:
        remarks = [*remarks, "The uncommitted work that the run started from is no part of this commit."]
    return replace(acceptance, remarks=remarks, commit=new_commit)


def _list_runs_changes(recorder: RunRecorder) -> list[ChangedFile]:
    state = recorder.state
    return recorder.folder.store.list_changes(state.start.base.tree, state.result_snapshot.tree)


def reject(folder: RunFolder) -> None:
    with RunRecorder(folder) as recorder, _lock_reviews(folder):
        state = recorder.state
        if state.review:
            raise UsageError(f"run {folder.id} was already {state.review.review} by {state.review.by}")
        best = state.snapshot(state.best).commit
        recorder.record(Reviewed(review="rejected", by=identify_user(open_repository(state)), commit=best))


def _apply(recorder: RunRecorder, review: Reviewed, scratch: Path) -> Acceptance:
    """Merge the run's change into the user's files and record `review`, as one step that is undone on failure."""
    folder, state = recorder.folder, recorder.state
    store, repo = folder.store, open_repository(state)
    base, best = state.start.base.tree, state.result_snapshot.tree
    changed_paths = [change.path for change in store.list_changes(base, best)]
    # Note each file's inode, size and time, so that `replace` notices a file that is saved during the merge.
    stamps = replacement.take_stamps(repo.root, changed_paths)
    merged = merge.merge(store, repo, scratch, base, best)
    # Collect the files that will differ from the snapshot that was judged, to warn the user about them.
    unjudged = merge.find_changes_since(
        store, repo, scratch, base, [*changed_paths, *_list_loop_files(state, repo)]
    )
    unjudged += [change.path for change in store.list_changes(best, merged.merged)]
    files = new_files.write(store, repo.root, scratch, merged)
    backup_folder = repo.git_dir / f"shearpin-before-{folder.id}"
    with replacement.finish_or_undo_afterwards(_get_replacement_file(folder), lambda: _is_applied(folder)):
        replacement.replace(repo.root, files, stamps, backup_folder, _get_replacement_file(folder))
        recorder.record(review)

    remarks = []
    if files.with_stripped_content:
        remarks.append(
            f"What your git filter strips from {_join_names(files.with_stripped_content)} was carried over, except from "
            f"any part that the run removed or rewrote. Your files as they were are in {backup_folder}."
        )
    if files.without_stripped_content:
        remarks.append(
            f"What your git filter strips from {_join_names(files.without_stripped_content)} has no place in the run's "
            f"version. Your files as they were are in {backup_folder}."
        )
    if unjudged:
        remarks.append(
            f"Your files have changed since the run started ({_join_names(sorted(unjudged))}), so the merged "
            f"result has not been judged. To judge it: `shearpin judge --run {folder.id}`"
        )
    return Acceptance([change.path for change in files.changes], remarks)


def _join_names(paths: list[str]) -> str:
    return one_line(format_list(paths), 300)


def _list_loop_files(state: RunState, repo: Repository) -> list[str]:
    """Return the files of the spec, the goal and the queue. Uncommitted changes to them are never part of a baseline."""
    paths = list(filter(None, (state.spec.source, state.start.goal_file)))
    if state.spec.queue:
        paths.append(os.path.join(state.start.folder, os.path.expanduser(state.spec.queue.file)))
    return [name for path in paths for name in repo.list_tracked_names(path)]


def _get_replacement_file(folder: RunFolder) -> Path:
    """Return the file that lists the files an `accept` is replacing, so that a later call can finish or undo
    that.
    """
    return folder.path / "replacement.json"


def _is_applied(folder: RunFolder) -> bool:
    review = folder.load_state().review
    return review is not None and review.applied


@contextmanager
def _lock_reviews(folder: RunFolder) -> Iterator[None]:
    """Hold the lock that lets only one `accept` or `reject` work at a time, so that two merges cannot
    collide.

    Before the block starts, finish or undo any `accept` in this repository that a power cut interrupted.
    """
    with folders.lock(Path(home.locate_state_folder(), "accept"), wait=True):
        for run in map(RunFolder, home.list_ids()):
            if (
                _get_replacement_file(run).exists()
                and run.load_state().start.repo == folder.load_state().start.repo
            ):
                replacement.finish_or_undo(_get_replacement_file(run), partial(_is_applied, run))
        yield


@contextmanager
def _make_scratch_folder(folder: RunFolder) -> Iterator[Path]:
    scratch = folder.path / "accepting"
    remove(scratch)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        with suppress(OSError):
            remove(scratch)


@contextmanager
def _explain_failure(recorder: RunRecorder) -> Iterator[None]:
    folder, delivery = recorder.folder, recorder.state.delivery
    assert delivery
    try:
        yield
    except merge.MergeConflict as error:
        raise UsageError(
            f"nothing was changed, because {error}. Commit your work and `git merge {delivery.branch}`, "
            f"then `shearpin accept {folder.id} --no-apply`"
        ) from None
    except (OSError, MachineError) as error:
        advice = f"Once that is fixed, run `shearpin accept {folder.id}` again"
        if _get_replacement_file(folder).exists():
            raise MachineError(f"accept could not clear up after itself: {error}. {advice}") from None
        raise MachineError(f"nothing was changed, because {error}. {advice}") from None


def identify_user(repo: Repository) -> str:
    if person := repo.find_author():
        return "{} <{}>".format(*person)
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"
