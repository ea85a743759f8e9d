"""This module takes the steps of `accept --commit`, and says what to do if one fails. `commit.py` runs git for them.

`begin` comes before the user's files are changed, and `finish` comes after.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.accept import commit, merge
from shearpin.loop.review.accept.apply import Acceptance, make_scratch_folder
from shearpin.loop.review.branch import open_repository
from shearpin.loop.review.commit_messages import render_result_message
from shearpin.loop.run_folder import RunFolder
from shearpin.system.git import result_branch
from shearpin.system.git.snapshot_store import ChangedFile, diff_trees


def begin(recorder: RunRecorder, scratch: Path) -> commit.PreparedCommit:
    """Work out the commit before any file is changed, or raise if there can be none."""
    prepared = _prepare(recorder, scratch, _list_runs_changes(recorder))
    _get_clean_marker(recorder.folder).unlink(missing_ok=True)
    if not _list_users_changes(recorder, scratch):
        _get_clean_marker(recorder.folder).touch()
    return prepared


def finish(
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


def commit_applied_change(recorder: RunRecorder, message: str | None) -> Acceptance:
    """Commit a change that an earlier `accept` put in the user's files, as when its own commit failed in a git hook."""
    state, folder = recorder.state, recorder.folder
    with make_scratch_folder(folder) as scratch:
        # The change is still in the user's files if merging it again changes nothing.
        is_intact = False
        with suppress(merge.MergeConflict):
            trees = (state.start.base.tree, state.result_snapshot.tree)
            merged = merge.merge(folder.store, open_repository(state), scratch, *trees)
            is_intact = merged.current == merged.merged
        changes = _list_runs_changes(recorder) if is_intact else []
        if _get_clean_marker(folder).exists():
            # The files contained none of the user's own work when the first commit was tried. So any edit
            # since then is taken as a fix for the hook's complaint, and is committed too.
            changes = _list_users_changes(recorder, scratch) or changes
        if not changes:
            raise UsageError(
                f"run {folder.id} was already accepted, and its change has been edited or undone in your files "
                "since. Commit what you want of them with `git add` and `git commit`"
            )
        return finish(recorder, _prepare(recorder, scratch, changes), scratch, Acceptance(), message)


def _prepare(recorder: RunRecorder, scratch: Path, changes: list[ChangedFile]) -> commit.PreparedCommit:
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


def _get_clean_marker(folder: RunFolder) -> Path:
    """Return the path of a marker which says that the user had no uncommitted work in the files that the run changed.

    The marker exists only while a commit is unfinished.
    """
    return folder.path / "files-were-clean"


def _list_users_changes(recorder: RunRecorder, scratch: Path) -> list[ChangedFile]:
    """Return what is uncommitted in those of the user's files that the run changed."""
    paths = [change.path for change in _list_runs_changes(recorder)]
    return commit.list_uncommitted_changes(open_repository(recorder.state), scratch, paths)


def _list_runs_changes(recorder: RunRecorder) -> list[ChangedFile]:
    state = recorder.state
    return recorder.folder.store.list_changes(state.start.base.tree, state.result_snapshot.tree)
