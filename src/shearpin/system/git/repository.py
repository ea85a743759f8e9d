"""The user's repository. It is only read here; `delivery` makes the one change that a run may make."""

import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.system.files import is_folder, walk
from shearpin.system.git import ignore_rules
from shearpin.system.git.runner import Git, GitError, IndexListing, checked_version

FILE_LIMIT = 20_000_000
"""Bytes. A larger untracked file is data, not work."""


@dataclass(frozen=True)
class WorkingTreeStatus:
    """How the user's files differ from their HEAD. Paths are relative to the root."""

    changed: list[str]
    removed: list[str]
    ignored: list[str]
    apart: list[str]
    """Untracked and not ignored, yet no part of the baseline: environments, repositories, large files."""
    submodules: list[str]
    links: list[str]
    empty: list[str]
    """Folders with no file in them, which git cannot hold."""


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        checked_version()
        try:
            return cls(Path(Git.of_user(folder).text("rev-parse", "--show-toplevel")))
        except GitError as error:
            if "not a git repository" in str(error) or "work tree" in str(error):
                advice = "go to your project, or start one with `git init` and a first commit"
                raise UsageError(f"{folder} is not in a git repository; {advice}") from None
            raise

    @cached_property
    def git(self) -> Git:
        return Git.of_user(self.root)

    def subfolder(self, folder: Path) -> str:
        """A folder's path from the root, which is empty for the root itself."""
        return Git.of_user(folder).text("rev-parse", "--show-prefix").removesuffix("/")

    def names(self, path: str | Path) -> list[str]:
        """What git calls a file and, if it is a link, the file that it leads to. Those outside are left out."""
        full = self.root / path
        places = dict.fromkeys((Path(os.path.realpath(full.parent), full.name), Path(os.path.realpath(full))))
        return [str(place.relative_to(self.root)) for place in places if place.is_relative_to(self.root)]

    def head(self) -> str:
        if commit := self.resolve("HEAD"):
            return commit
        raise UsageError("this repository has no commits; make one with `git add -A && git commit -m Start`")

    def resolve(self, ref: str) -> str | None:
        arguments = ("--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return self.git.text("rev-parse", *arguments, ok=(0, 1)) or None

    def present(self, objects: list[str]) -> set[str]:
        """Those of these full hashes that it has."""
        found = self.git.text("cat-file", "--batch-check=%(objectname)", stdin="\n".join(objects).encode())
        return set(found.splitlines()) & set(objects)

    @cached_property
    def settings(self) -> dict[str, str]:
        entries = (entry.partition("\n") for entry in self.git.fields("config", "--list", "-z"))
        return {key: value if assigned else "true" for key, assigned, value in entries}

    @cached_property
    def git_dir(self) -> Path:
        return Path(self.git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def person(self) -> tuple[str, str] | None:
        name, email = self.settings.get("user.name"), self.settings.get("user.email")
        return (name, email) if name and email else None

    def rules(self, kind: str) -> bytes:
        """The `ignore` or `attributes` rules that hold here but live outside the tree."""
        key, local = ("excludesfile", "exclude") if kind == "ignore" else ("attributesfile", "attributes")
        default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", kind)
        personal = self.root / os.path.expanduser(self.settings.get(f"core.{key}", default))
        files = (path for path in (personal, self.git_dir / "info" / local) if path.is_file())
        built_in = (*ignore_rules.CACHES, *ignore_rules.ENVIRONMENT) if kind == "ignore" else ()
        return b"\n".join([*map(str.encode, built_in), *(path.read_bytes() for path in files), b""])

    def survey(self) -> WorkingTreeStatus:
        partial = any(key.endswith(".promisor") for key in self.settings)
        if partial and self.settings.get("core.sparsecheckout") == "true":
            raise UsageError(
                "this is a sparse checkout of a partial clone, so some of the baseline's files are not on this "
                "machine; fetch them with `git sparse-checkout disable`"
            )
        with tempfile.NamedTemporaryFile() as rules:
            rules.write(self.rules("ignore"))
            rules.flush()
            options = ("--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames")
            status = self.git.fields(
                "-c", f"core.excludesFile={rules.name}", "status", *options, "--ignore-submodules=all"
            )
        entries = [(entry[:2], entry[3:]) for entry in status]
        untracked = [path for code, path in entries if code == "??" and not ignore_rules.is_cache(path)]
        marked = ignore_rules.marked_folders(untracked)
        untracked = [path for path in untracked if not path.startswith(marked)]
        apart = {path for path in untracked if path.endswith("/") or size(self.root / path) > FILE_LIMIT}
        index = IndexListing(self.git)
        # `status` passes over files marked assume-unchanged or skip-worktree, but they are the user's too.
        unwatched = [
            path for tag, path in index.unwatched() if tag not in "sS" or os.path.lexists(self.root / path)
        ]
        changed = [path for code, path in entries if code not in ("??", "!!", "D ")]
        return WorkingTreeStatus(
            changed=[*changed, *unwatched, *(path for path in untracked if path not in apart)],
            removed=[path for code, path in entries if code == "D "],
            ignored=[
                path.rstrip("/") for code, path in entries if code == "!!" and not path.startswith(marked)
            ],
            apart=[path.rstrip("/") for path in (*sorted(apart), *marked)],
            empty=empty_folders(self.git),
            submodules=index.paths("160000"),
            links=index.paths("120000") + [path for path in untracked if os.path.islink(self.root / path)],
        )


def empty_folders(git: Git) -> list[str]:
    listed = git.fields("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    folders = (path for path in listed if path.endswith("/"))
    return [path.rstrip("/") for path in folders if _holds_only_folders(git.cwd / path)]


def _holds_only_folders(path: Path) -> bool:
    try:
        return all(map(is_folder, walk(path)))
    except PermissionError:
        return False


def size(path: Path) -> int:
    try:
        return os.lstat(path).st_size
    except OSError:
        return 0
