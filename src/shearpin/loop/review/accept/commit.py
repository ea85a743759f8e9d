"""This module runs git for `accept --commit`: one commit on the user's HEAD, with the run's change and nothing else.

The commit is made from a copy of the user's index, as `git commit --only` does it. So what they have staged stays
staged, and a failed hook leaves their index as it was. The run's commits must already be in the user's repository.
"""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.text import format_list, one_line
from shearpin.loop.review.accept import merge
from shearpin.system.git.repository import Repository
from shearpin.system.git.runner import Git, commit_as_user, encode_paths
from shearpin.system.git.snapshot_store import ChangedFile, TreeEntry, diff_trees

# While one of these files is in the git directory, `git commit` would conclude the operation that it names.
_UNFINISHED_OPERATIONS = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
# This matches the files from which hook managers read what to run, such as `.husky/pre-commit`.
_HOOK_SETTINGS = re.compile(
    r"(^|/)(\.husky/|\.pre-commit-config\.|\.?lefthook|\.overcommit\.|\.?lint-?staged)"
)

Entries = Mapping[str, TreeEntry | None]
"""What an index is to hold at some paths. None stands for no file."""


class CannotCommit(UsageError):
    """The run's change cannot become a commit of its own."""


@dataclass(frozen=True)
class PreparedCommit:
    parent: str
    tree: str
    index: Path
    """The copy of the user's index, which holds `tree`."""


def prepare(repo: Repository, scratch: Path, changes: Sequence[ChangedFile]) -> PreparedCommit:
    """Work out the commit, or raise `CannotCommit`. None of the user's files, refs or index is changed."""
    _refuse_unfinished_operation(repo)
    _refuse_changed_hooks(repo, changes)
    parent, index = repo.head(), scratch / "commit.index"
    if (users_index := _locate_git_file(repo, "index")).exists():
        # `copy2` keeps the index's modification time. git compares that time with each entry's to decide
        # whether it must read the file again.
        shutil.copy2(users_index, index)
    git = repo.git.with_env(GIT_INDEX_FILE=str(index))
    # Try the change on what the user has staged, only to find conflicts. The commit is made from HEAD's files.
    _, conflicts = _merge_into_index(git, scratch, changes)
    git("read-tree", "--reset", parent)
    entries, conflicts_with_head = _merge_into_index(git, scratch, changes)
    if conflicts_with_head:
        raise CannotCommit(
            f"the run's change to {_join(conflicts_with_head)} does not apply to your last commit"
        )
    if conflicts:
        raise CannotCommit(f"the run's change conflicts with what you have staged in {_join(conflicts)}")
    _write_entries(git, entries, len(parent))
    tree = git.text("write-tree")
    # git drops a file from an index to make way for a folder of that name, and the reverse.
    if dropped := [change.path for change in diff_trees(git, parent, tree) if change.path not in entries]:
        raise CannotCommit(f"{_join(dropped)} in your last commit is in the way of the run's files")
    return PreparedCommit(parent, tree, index)


def list_uncommitted_changes(repo: Repository, scratch: Path, paths: list[str]) -> list[ChangedFile]:
    """Return how the user's files at these paths differ from their last commit."""
    git = repo.git.with_env(GIT_INDEX_FILE=str(scratch / "files.index"))
    git("read-tree", "HEAD")
    git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=encode_paths(paths))
    return diff_trees(git, repo.head(), git.text("write-tree"))


def is_empty(repo: Repository, prepared: PreparedCommit) -> bool:
    """Return True if the user's last commit has all of the run's change already."""
    return not diff_trees(repo.git, prepared.parent, prepared.tree)


def make(repo: Repository, scratch: Path, prepared: PreparedCommit, message: str) -> str:
    """Commit with the user's hooks and signing, and return the commit's hash."""
    if repo.head() != prepared.parent:
        raise MachineError("another commit was made meanwhile")
    message_file = scratch / "message"
    message_file.write_bytes(message.encode(errors="replace"))
    repo.git.with_env(GIT_INDEX_FILE=str(prepared.index))("update-index", "-q", "--refresh", ok=(0, 1))
    status = commit_as_user(repo.root, prepared.index, message_file)
    if repo.head() == prepared.parent:
        raise MachineError(f"`git commit` failed with status {status}, as it says above")
    return repo.head()


def update_index(repo: Repository, scratch: Path, changes: Sequence[ChangedFile]) -> None:
    """Add a committed change to the user's own index, which would otherwise seem to undo the commit."""
    entries, _ = _merge_into_index(repo.git, scratch, changes)
    _write_entries(repo.git, entries, len(repo.head()))
    repo.git("update-index", "-q", "--refresh", ok=(0, 1))


def _merge_into_index(git: Git, scratch: Path, changes: Sequence[ChangedFile]) -> tuple[Entries, list[str]]:
    """Return the entries that add the changes to an index, and the paths at which the two conflict."""
    indexed = {}
    for line in git.read_fields("ls-files", "-z", "--stage"):
        header, _, path = line.partition("\t")
        mode, blob, _ = header.split()
        indexed[path] = (mode, blob)
    entries: dict[str, TreeEntry | None] = {}
    conflicts = []
    for change in changes:
        mode, blob = indexed.get(change.path, ("", ""))
        if (mode, blob) == (change.new_mode, change.new):
            continue
        users_change = ChangedFile(change.path, change.old, blob, change.old_mode, mode)
        if (mode, blob) == (change.old_mode, change.old):
            entries[change.path] = TreeEntry(change.new_mode, change.new) if change.new else None
        elif merged := merge.merge_file(git, scratch, users_change, change):
            entries[change.path] = TreeEntry(*merged.split())
        else:
            conflicts.append(change.path)
    return entries, conflicts


def _write_entries(git: Git, entries: Entries, hash_length: int) -> None:
    # Mode 0 removes a path. Removals come first, so that a file can replace a folder of the same name.
    lines = [f"0 {'0' * hash_length}\t{path}" for path, entry in entries.items() if not entry]
    lines += [f"{entry.mode} {entry.blob}\t{path}" for path, entry in entries.items() if entry]
    git("update-index", "-z", "--index-info", stdin=encode_paths(lines))


def _refuse_unfinished_operation(repo: Repository) -> None:
    for name, operation in _UNFINISHED_OPERATIONS.items():
        if _locate_git_file(repo, name).exists():
            raise CannotCommit(f"you are in the middle of a {operation}")
    if repo.git("ls-files", "--unmerged"):
        raise CannotCommit("you have conflicts that are not resolved")


def _refuse_changed_hooks(repo: Repository, changes: Sequence[ChangedFile]) -> None:
    """Raise if the commit would run hooks that the agent wrote, which no sandbox would confine."""
    # Ask for every value of the setting. The last value is not the user's: Shearpin adds it to its own git
    # commands, to turn hooks off.
    settings = repo.git.read_fields("config", "-z", "--path", "--get-all", "core.hooksPath")
    folders = {(repo.root / folder).resolve() for folder in settings} | {repo.git_dir / "hooks"}
    # A hook may be a link to a script in the project.
    scripts = {hook.resolve() for folder in folders if folder.is_dir() for hook in folder.iterdir()}
    paths = []
    for change in changes:
        file = repo.root / change.path
        if _HOOK_SETTINGS.search(change.path) or file.parent in folders or file in scripts:
            paths.append(change.path)
    if paths:
        raise CannotCommit(f"the run changed your hooks ({_join(paths)}), and a commit would run them")


def _locate_git_file(repo: Repository, name: str) -> Path:
    return Path(repo.git.text("rev-parse", "--path-format=absolute", "--git-path", name))


def _join(paths: list[str]) -> str:
    return one_line(format_list(paths), 300)
