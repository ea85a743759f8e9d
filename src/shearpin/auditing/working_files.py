"""The user's files as they are now. They are only read."""

import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from shearpin.system.git.runner import Git, GitError
from shearpin.system.user_files import text_of


def find_repository_root(folder: Path) -> Path | None:
    """Found without git, so that the audit of a plain run starts no process."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


class WorkingFiles:
    def __init__(self, cwd: Path) -> None:
        """Those of the repository around `cwd` or, with none, of that folder."""
        self.root = find_repository_root(cwd) or cwd.resolve()

    @cached_property
    def blobs(self) -> Collection[str]:
        """All that git holds or would add."""
        listed = self.run_git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return dict.fromkeys(path for path in listed if "node_modules/" not in path)

    def __contains__(self, path: str) -> bool:
        return not path.startswith(("/", "../")) and os.path.isfile(self.root / path)

    def text(self, path: str) -> str:
        return text_of(self.root / path)

    def normalize_path(self, path: str | Path) -> str:
        """A file's path from the root or, for one outside, its absolute path."""
        relative = os.path.relpath(self.root / path, self.root)
        return os.path.normpath(self.root / path) if relative.startswith("../") else relative

    def run_git(self, *args: str, stdin: bytes = b"") -> list[str]:
        """The fields of a git command's answer. With no repository or no commit, there are none."""
        # check-ignore refuses this setting, and no other command may take a name for a pattern.
        literal = () if args[0] == "check-ignore" else ("--literal-pathspecs",)
        try:
            return Git.of_user(self.root).fields(*literal, *args, stdin=stdin, ok=(0, 1))
        except GitError:
            return []
