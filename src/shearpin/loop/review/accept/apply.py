"""This module takes the steps of `accept` that merge a run's change into the user's files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import Reviewed
from shearpin.core.state import RunState
from shearpin.core.text import format_list, one_line
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.accept import merge, new_files, replacement
from shearpin.loop.review.branch import open_repository
from shearpin.loop.run_folder import RunFolder
from shearpin.system import home
from shearpin.system.files import remove
from shearpin.system.git.repository import Repository


@dataclass(frozen=True)
class Acceptance:
    """What accepting a run did to the user's files."""

    paths: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What the user should know about the result."""
    commit: str | None = None
    """The commit that `--commit` made."""


def apply_change(recorder: RunRecorder, review: Reviewed, scratch: Path) -> Acceptance:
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
            f"What your git filter strips from {_join_names(files.without_stripped_content)} could not be carried "
            f"over to the run's version. Copies of your earlier files are in {backup_folder}."
        )
    if unjudged:
        remarks.append(
            f"Your files have changed since the run started ({_join_names(sorted(unjudged))}), so the merged "
            f"result has not been judged. To judge it: `shearpin judge --run {folder.id}`"
        )
    return Acceptance([change.path for change in files.changes], remarks)


def finish_or_undo_interrupted(folder: RunFolder) -> None:
    """Finish or undo any `accept` in this run's repository that a power cut interrupted."""
    for run in map(RunFolder, home.list_ids()):
        if (
            _get_replacement_file(run).exists()
            and run.load_state().start.repo == folder.load_state().start.repo
        ):
            replacement.finish_or_undo(_get_replacement_file(run), partial(_is_applied, run))


def _join_names(paths: list[str]) -> str:
    return one_line(format_list(paths), 300)


def _list_loop_files(state: RunState, repo: Repository) -> list[str]:
    """Return the files of the spec, the goal and the queue. Uncommitted changes to them are never part of a baseline."""
    paths = list(filter(None, (state.spec.source, state.start.goal_file)))
    if state.spec.queue:
        paths.append(os.path.join(state.start.folder, os.path.expanduser(state.spec.queue.file)))
    return [name for path in paths for name in repo.list_tracked_names(path)]


def _get_replacement_file(folder: RunFolder) -> Path:
    """Return the file that lists the files an `accept` is replacing, so that a later call can finish or undo that."""
    return folder.path / "replacement.json"


def _is_applied(folder: RunFolder) -> bool:
    review = folder.load_state().review
    return review is not None and review.applied


@contextmanager
def make_scratch_folder(folder: RunFolder) -> Iterator[Path]:
    scratch = folder.path / "accepting"
    remove(scratch)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        with suppress(OSError):
            remove(scratch)


@contextmanager
def explain_failure(recorder: RunRecorder) -> Iterator[None]:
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
