"""This module reads the user's repository. `result_branch` makes the only change that a run may make to it."""

import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.system.files import is_folder, walk
from shearpin.system.git import ignore_rules
from shearpin.system.git.runner import (
    LINK_MODE,
    SUBMODULE_MODE,
    Git,
    GitError,
    IndexListing,
    check_git_version,
)

MAX_UNTRACKED_FILE_BYTES = 20_000_000
"""An untracked file with more bytes than this is treated as data, and is left out of snapshots."""

# These are codes of `git status --porcelain`.
_UNTRACKED = "??"
_IGNORED = "!!"
_STAGED_DELETION = "D "


@dataclass(frozen=True)
class WorkingTreeStatus:
    """How the user's files differ from their HEAD. Paths are relative to the root."""

    changed: list[str]
    removed: list[str]
    ignored: list[str]
    excluded: list[str]
    """Paths that are neither tracked nor ignored, but are left out of the baseline: environments, nested
    repositories and large files.
    """
    submodules: list[str]
    links: list[str]
    empty_folders: list[str]
    """Folders with no file in them, which git cannot hold."""


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def find_enclosing(cls, folder: Path) -> "Repository":
        """Return the repository that contains `folder`."""
        check_git_version()
        try:
            return cls(Path(Git.for_user_repository(folder).text("rev-parse", "--show-toplevel")))
        except GitError as error:
            if "not a git repository" in str(error) or "work tree" in str(error):
                advice = "go to your project, or start one with `git init` and a first commit"
                raise UsageError(f"{folder} is not in a git repository; {advice}") from None
            raise

    @cached_property
    def git(self) -> Git:
        return Git.for_user_repository(self.root)

    def locate_subfolder(self, folder: Path) -> str:
        """Return a folder's path from the root. The path is empty for the root itself."""
        return Git.for_user_repository(folder).text("rev-parse", "--show-prefix").removesuffix("/")

    def list_tracked_names(self, path: str | Path) -> list[str]:
        """Return a file's path from the root and, if the file is a link, the path of its target too.

        A path outside the repository is left out.
        """
        full = self.root / path
        real_paths = dict.fromkeys(
            (Path(os.path.realpath(full.parent), full.name), Path(os.path.realpath(full)))
        )
        return [
            str(real_path.relative_to(self.root))
            for real_path in real_paths
            if real_path.is_relative_to(self.root)
        ]

    def head(self) -> str:
        if commit := self.resolve("HEAD"):
            return commit
        raise UsageError("this repository has no commits; make one with `git add -A && git commit -m Start`")

    def resolve(self, ref: str) -> str | None:
        arguments = ("--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return self.git.text("rev-parse", *arguments, ok=(0, 1)) or None

    def select_present(self, objects: list[str]) -> set[str]:
        """Return the full hashes in `objects` whose objects are in the repository."""
        output = self.git.text("cat-file", "--batch-check=%(objectname)", stdin="\n".join(objects).encode())
        return set(output.splitlines()) & set(objects)

    @cached_property
    def settings(self) -> dict[str, str]:
        settings = {}
        for entry in self.git.read_fields("config", "--list", "-z"):
            key, has_value, value = entry.partition("\n")
            settings[key] = value if has_value else "true"
        return settings

    @cached_property
    def git_dir(self) -> Path:
        return Path(self.git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def find_author(self) -> tuple[str, str] | None:
        """Return the user's name and email address, or None unless git's settings have both."""
        name, email = self.settings.get("user.name"), self.settings.get("user.email")
        if name and email:
            return name, email
        return None

    def read_ignore_rules(self) -> bytes:
        """Return Shearpin's built-in ignore rules, then the user's rules that are kept outside the tree."""
        built_in = [rule.encode() for rule in (*ignore_rules.CACHES, *ignore_rules.ENVIRONMENT_PATHS)]
        return b"\n".join([*built_in, *self._read_rule_files("excludesfile", "ignore", "exclude"), b""])

    def read_attribute_rules(self) -> bytes:
        """Return the user's git attributes that are kept outside the tree."""
        return b"\n".join([*self._read_rule_files("attributesfile", "attributes", "attributes"), b""])

    def _read_rule_files(self, setting: str, personal_name: str, info_name: str) -> list[bytes]:
        """Read the user's two files of rules outside the tree.

        One is `~/.config/git/<personal_name>`, unless `core.<setting>` names another file.
        The other is `.git/info/<info_name>`.
        """
        default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", personal_name)
        personal = self.root / os.path.expanduser(self.settings.get(f"core.{setting}", default))
        return [path.read_bytes() for path in (personal, self.git_dir / "info" / info_name) if path.is_file()]

    def read_status(self) -> WorkingTreeStatus:
        """Find out how the user's files differ from HEAD."""
        self._refuse_missing_objects()
        entries = self._run_status()
        untracked = [path for path in _select_paths(entries, _UNTRACKED) if not ignore_rules.is_cache(path)]
        # These are virtual environments and build caches, each known by a marker file in it.
        marked_folders = ignore_rules.find_marked_folders(untracked)
        untracked = [path for path in untracked if not path.startswith(marked_folders)]
        excluded = {path for path in untracked if self._is_repository_or_large(path)}
        ignored = [path for path in _select_paths(entries, _IGNORED) if not path.startswith(marked_folders)]
        index = IndexListing(self.git)
        changed = [path for code, path in entries if code not in (_UNTRACKED, _IGNORED, _STAGED_DELETION)]
        changed += self._list_unwatched(index)
        changed += [path for path in untracked if path not in excluded]
        untracked_links = [path for path in untracked if os.path.islink(self.root / path)]
        return WorkingTreeStatus(
            changed=changed,
            removed=_select_paths(entries, _STAGED_DELETION),
            ignored=[path.rstrip("/") for path in ignored],
            excluded=[path.rstrip("/") for path in (*sorted(excluded), *marked_folders)],
            empty_folders=list_empty_folders(self.git),
            submodules=index.list_paths(SUBMODULE_MODE),
            links=index.list_paths(LINK_MODE) + untracked_links,
        )

    def _refuse_missing_objects(self) -> None:
        is_partial_clone = any(key.endswith(".promisor") for key in self.settings)
        if is_partial_clone and self.settings.get("core.sparsecheckout") == "true":
            raise UsageError(
                "this is a sparse checkout of a partial clone, so some of the baseline's files are not on this "
                "machine; fetch them with `git sparse-checkout disable`"
            )

    def _run_status(self) -> list[tuple[str, str]]:
        """Return the two-letter code and the path of each entry of `git status`."""
        with tempfile.NamedTemporaryFile() as rules:
            rules.write(self.read_ignore_rules())
            rules.flush()
            options = ("--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames")
            status = self.git.read_fields(
                "-c", f"core.excludesFile={rules.name}", "status", *options, "--ignore-submodules=all"
            )
        return [(entry[:2], entry[3:]) for entry in status]

    def _is_repository_or_large(self, untracked_path: str) -> bool:
        # `git status` lists a nested repository as one entry with a final slash.
        return (
            untracked_path.endswith("/")
            or measure_file(self.root / untracked_path) > MAX_UNTRACKED_FILE_BYTES
        )

    def _list_unwatched(self, index: IndexListing) -> list[str]:
        """List the files marked assume-unchanged or skip-worktree. `git status` hides the user's edits to them."""
        # Leave out a skip-worktree file (tag `S` or `s`) that is not on the disk. A sparse checkout has
        # omitted it, and the user has not deleted it.
        return [
            path
            for tag, path in index.list_assumed_unchanged()
            if tag not in "sS" or os.path.lexists(self.root / path)
        ]


def _select_paths(entries: list[tuple[str, str]], status_code: str) -> list[str]:
    return [path for code, path in entries if code == status_code]


def list_empty_folders(git: Git) -> list[str]:
    return select_empty_folders(git.cwd, list_untracked_entries(git))


def list_untracked_entries(git: Git) -> list[str]:
    """List what is neither tracked nor ignored. A folder with no tracked file is one entry, with a final slash."""
    return git.read_fields("ls-files", "-z", "--others", "--directory", "--exclude-standard")


def select_empty_folders(root: Path, untracked: list[str]) -> list[str]:
    folders = (path for path in untracked if path.endswith("/"))
    return [path.rstrip("/") for path in folders if _holds_only_folders(root / path)]


def _holds_only_folders(path: Path) -> bool:
    try:
        return all(map(is_folder, walk(path)))
    except PermissionError:
        return False


def measure_file(path: Path) -> int:
    """Return a file's size in bytes, or 0 if the file is gone or unreachable."""
    try:
        return os.lstat(path).st_size
    except OSError:
        return 0
