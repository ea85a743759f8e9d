"""This is the only module that starts git.

Git never runs a hook, a signer, a file monitor or a pager here, except in `commit_as_user`.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.text import one_line

MIN_VERSION = (2, 32)

# These are the modes that git records for each kind of entry.
FILE_MODE = "100644"
EXECUTABLE_MODE = "100755"
LINK_MODE = "120000"
SUBMODULE_MODE = "160000"
_FORCED_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=", "commit.gpgSign=false", "gc.auto=0")
# Of the `GIT_` variables, git inherits only these, which say where git and its settings are. Any other, such
# as the GIT_DIR that is set inside a hook, could point git at the wrong repository.
_INHERITED_VARIABLES = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


REDIRECTING_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)
"""The variables that point git at another repository than the one that it is started in."""
_STANDARD_ERROR = 2


class GitError(MachineError):
    pass


class Git:
    # `Git` is not a dataclass, because the hook must start fast and `dataclasses` is slow to import.
    def __init__(self, cwd: Path, env: Mapping[str, str] | None = None) -> None:
        self.cwd, self.env = cwd, env or {}

    @classmethod
    def for_user_repository(cls, root: Path) -> "Git":
        """Return a runner for a repository of the user's."""
        # Turn optional locks off, so that `git status` does not rewrite the user's index.
        return cls(root, {"GIT_OPTIONAL_LOCKS": "0"})

    @classmethod
    def for_private_directory(
        cls, git_dir: Path, work_tree: Path | None = None, index: Path | None = None
    ) -> "Git":
        """Return a runner for a git directory of Shearpin's. Nothing in the work tree's `.git` is read or run."""
        env = {"GIT_DIR": str(git_dir), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        if work_tree:
            env["GIT_WORK_TREE"] = str(work_tree)
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        return cls(work_tree or git_dir, env)

    def with_env(self, **env: str) -> "Git":
        return Git(self.cwd, {**self.env, **env})

    def __call__(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        """Run git and return its output. Raise `GitError` unless the exit status is in `ok`."""
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name in _INHERITED_VARIABLES
        }
        settings = [word for setting in _FORCED_SETTINGS for word in ("-c", setting)]
        try:
            process = subprocess.run(
                ["git", *settings, *args],
                cwd=self.cwd,
                env={**env, "LC_ALL": "C", **self.env},
                input=stdin,
                capture_output=True,
                # Use a new session so that Ctrl-C does not reach git, and a snapshot that
                # has begun is finished.
                start_new_session=True,
            )
        except FileNotFoundError as error:
            if error.filename == "git":
                raise MachineError("git is not installed") from None
            raise MachineError(f"{self.cwd} is gone") from None
        if process.returncode not in ok:
            # Name the subcommand, which is the first argument that is a plain word.
            command = next(str(arg) for arg in args if re.fullmatch(r"[a-z][a-z-]+", str(arg)))
            raise GitError(f"git {command} failed: {one_line(process.stderr.decode(errors='replace'), 500)}")
        return process.stdout

    def text(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        """Run git and return its output as text, without the final newline."""
        return os.fsdecode(self(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    def read_fields(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> list[str]:
        """Run a command that has the `-z` option, and split its output at the zero bytes."""
        return os.fsdecode(self(*args, stdin=stdin, ok=ok)).split("\0")[:-1]

    def stage(self, paths: Iterable[str]) -> None:
        """Make the index agree with the work tree on these paths, whether they exist or not."""
        missing: list[str] = []
        present: list[str] = []
        for path in paths:
            if _is_storable(self.cwd, path):
                present.append(path)
            else:
                missing.append(path)
        if missing:
            self("update-index", "--force-remove", "-z", "--stdin", stdin=encode_paths(missing))
        if present:
            self(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=encode_paths(present)
            )


class IndexListing:
    """This class lists an index. There may be a million entries, so they are searched rather than parsed."""

    def __init__(self, git: Git) -> None:
        # Each entry is "TAG MODE HASH STAGE<tab>PATH". Put a zero byte before the first entry too, so that
        # the patterns below can begin with that fixed character, which makes them far quicker.
        self._text = "\0" + git.text("ls-files", "-z", "--stage", "-v")

    def list_paths(self, mode: str) -> list[str]:
        return re.findall(rf"\0. {mode} [^\t]*\t([^\0]*)", self._text)

    def list_assumed_unchanged(self) -> list[tuple[str, str]]:
        """Return the tag and the path of each file that is marked assume-unchanged or skip-worktree."""
        # A lower-case tag means assume-unchanged, and `S` or `s` means skip-worktree. Submodules are left out.
        return re.findall(rf"\0([a-zS]) (?!{SUBMODULE_MODE})[^\t]*\t([^\0]*)", self._text)


def read_users_variables() -> dict[str, str]:
    """Return the variables for a command that acts for the user, in the repository that it is started in."""
    return {name: value for name, value in os.environ.items() if name not in REDIRECTING_VARIABLES}


def commit_as_user(root: Path, index: Path, message_file: Path) -> int:
    """Commit `index` with the user's own settings, hooks and signing, and return git's exit status.

    Git keeps the terminal, because a signer may ask for a passphrase. All of its output goes to standard error.
    """
    argv = ["git", "commit", "--quiet", "--cleanup=whitespace", f"--file={message_file}"]
    env = read_users_variables() | {"GIT_INDEX_FILE": str(index)}
    return subprocess.run(argv, cwd=root, env=env, stdout=_STANDARD_ERROR).returncode


def encode_paths(paths: Iterable[str]) -> bytes:
    """Encode paths as the input of a command that has the `-z` option."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def check_git_version() -> tuple[int, ...]:
    """Return git's version. Raise `MachineError` if it is too old."""
    version = tuple(map(int, re.findall(r"\d+", Git(Path("/")).text("version"))[:3]))
    if version < MIN_VERSION:
        installed, required = ".".join(map(str, version)), ".".join(map(str, MIN_VERSION))
        raise MachineError(f"git {installed} is too old; Shearpin needs {required} or later")
    return version


def _is_storable(root: Path, path: str) -> bool:
    """Return True if git can store the path: it is a file or a link, and none of its parents is a link."""
    full = os.path.join(root, path)
    if not (os.path.islink(full) or os.path.isfile(full)):
        return False
    while path := os.path.dirname(path):
        if os.path.islink(os.path.join(root, path)):
            return False
    return True
