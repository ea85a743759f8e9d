"""This module reads the user's files as they are now, for the audit. It never changes them."""

import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from shearpin.system.git.runner import Git, GitError
from shearpin.system.user_files import read_text_or_empty
from shearpin.system.workspace.copy_plan import holds_packages


def find_repository_root(folder: Path) -> Path | None:
    """Find the root without running git, so that the audit of a plain run starts no process."""
    folder = folder.resolve()
    return next((parent for parent in (folder, *folder.parents) if os.path.lexists(parent / ".git")), None)


class WorkingFiles:
    def __init__(self, cwd: Path) -> None:
        """Open the files of the repository around `cwd` or, if there is no repository, those of that folder."""
        self.root = find_repository_root(cwd) or cwd.resolve()

    @cached_property
    def blobs(self) -> Collection[str]:
        """The paths of all the files that git tracks or would add. The `ProjectFiles` protocol asks for this name."""
        listed = self.run_git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return dict.fromkeys(path for path in listed if "node_modules/" not in path)

    def __contains__(self, path: str) -> bool:
        """Return True for one of the project's files. An installed tool, such as `.venv/bin/python`, is not one."""
        if path.startswith(("/", "../")) or not os.path.isfile(self.root / path):
            return False
        folders = (self.root / folder for folder in Path(path).parents[:-1])
        if any(map(holds_packages, folders)):
            # A project may commit its own scripts in a folder such as `vendor`.
            return bool(self.run_git("ls-files", "-z", "--", path))
        return True

    def text(self, path: str) -> str:
        return read_text_or_empty(self.root / path)

    def normalise_path(self, path: str | Path) -> str:
        """Return a file's path relative to the root or, for a file outside the root, its absolute path."""
        relative = os.path.relpath(self.root / path, self.root)
        if relative.startswith("../"):
            return os.path.normpath(self.root / path)
        return relative

    def run_git(self, *args: str, stdin: bytes = b"") -> list[str]:
        """Return the fields of a git command's output, or [] if git fails, as it does with no commit."""
        # Stop git from reading a file's name as a pattern. check-ignore is the exception,
        # because it refuses this option.
        if args[0] != "check-ignore":
            args = ("--literal-pathspecs", *args)
        try:
            # Accept exit status 1 too, with which check-ignore says that no path is ignored.
            return Git.for_user_repository(self.root).read_fields(*args, stdin=stdin, ok=(0, 1))
        except GitError:
            return []
