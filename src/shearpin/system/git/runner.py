"""The only module that starts git. It never runs a hook, a signer, a file monitor or a pager."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.text import one_line

OLDEST = (2, 32)
_QUIET = ("core.hooksPath=/dev/null", "core.fsmonitor=", "commit.gpgSign=false", "gc.auto=0")
# These say where git and its settings are. The rest, such as GIT_DIR in a hook, would redirect us.
_HARMLESS = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


class GitError(MachineError):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_user(cls, root: Path) -> "Git":
        # Without optional locks, `status` does not rewrite the user's index.
        return cls(root, {"GIT_OPTIONAL_LOCKS": "0"})

    @classmethod
    def private(cls, git_dir: Path, work_tree: Path | None = None, index: Path | None = None) -> "Git":
        """A git directory of our own, so that nothing in the work tree's `.git` is read or run."""
        env = {"GIT_DIR": str(git_dir), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"GIT_WORK_TREE": str(work_tree)} if work_tree else {}
        env |= {"GIT_INDEX_FILE": str(index)} if index else {}
        return cls(work_tree or git_dir, env)

    def using(self, **env: str) -> "Git":
        return Git(self.cwd, {**self.env, **env})

    def __call__(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _HARMLESS}
        settings = [word for setting in _QUIET for word in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", *settings, *args],
                cwd=self.cwd,
                env={**env, "LC_ALL": "C", **self.env},
                input=stdin,
                capture_output=True,
                # Ctrl-C must not reach it: a snapshot that has begun is finished.
                start_new_session=True,
            )
        except FileNotFoundError as error:
            missing = "git is not installed" if error.filename == "git" else f"{self.cwd} is gone"
            raise MachineError(missing) from None
        if done.returncode not in ok:
            command = next(str(arg) for arg in args if re.fullmatch(r"[a-z][a-z-]+", str(arg)))
            raise GitError(f"git {command} failed: {one_line(done.stderr.decode(errors='replace'), 500)}")
        return done.stdout

    def text(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    def fields(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self(*args, stdin=stdin, ok=ok)).split("\0")[:-1]

    def stage(self, paths: Iterable[str]) -> None:
        """Make the index agree with the work tree on these paths, whether they exist or not."""
        gone: list[str] = []
        there: list[str] = []
        for path in paths:
            (there if _is_file(self.cwd, path) else gone).append(path)
        if gone:
            self("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
        if there:
            self("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(there))


class IndexListing:
    """The entries of an index. There may be a million, so they are searched and not parsed."""

    def __init__(self, git: Git) -> None:
        # A pattern that begins with a fixed character is far quicker than one that may begin anywhere.
        self._text = "\0" + git.text("ls-files", "-z", "--stage", "-v")

    def paths(self, mode: str) -> list[str]:
        return re.findall(rf"\0. {mode} [^\t]*\t([^\0]*)", self._text)

    def unwatched(self) -> list[tuple[str, str]]:
        """The tag and the path of each file that is marked assume-unchanged or skip-worktree."""
        return re.findall(r"\0([a-zS]) (?!160000)[^\t]*\t([^\0]*)", self._text)


def joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def checked_version() -> tuple[int, ...]:
    found = tuple(map(int, re.findall(r"\d+", Git(Path("/")).text("version"))[:3]))
    if found < OLDEST:
        have, need = (".".join(map(str, version)) for version in (found, OLDEST))
        raise MachineError(f"git {have} is too old; Shearpin needs {need} or later")
    return found


def _is_file(root: Path, path: str) -> bool:
    """Whether git can store what is there: a file or a link, and not one beyond a link."""
    full = os.path.join(root, path)
    if not (os.path.islink(full) or os.path.isfile(full)):
        return False
    while path := os.path.dirname(path):
        if os.path.islink(os.path.join(root, path)):
            return False
    return True
