"""This module scans a checkout to find what differs from the checkout's index."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from shearpin.system.files import is_folder, walk
from shearpin.system.git import ignore_rules
from shearpin.system.git.runner import Git
from shearpin.system.git.snapshot_store import SnapshotStore, select_ignored
from shearpin.system.workspace.copy_plan import holds_packages
from shearpin.system.workspace.folder_watch import FolderWatch, can_watch
from shearpin.system.workspace.venvs import is_venv

_SCANS_PER_REFRESH = 10
_MIN_INDEX_BYTES_TO_WATCH = 80_000
"""An index of this size has about a thousand files. A watch saves nothing in a smaller checkout."""
_MAX_PATHS_TO_NAME = 100
"""git compares each file with each path that it is given, so for more paths a full scan is quicker."""
_RULE_FILES = (".gitignore", ".gitattributes")


@dataclass(frozen=True)
class Scan:
    edited: list[str]
    """The tracked paths that differ from the index."""
    new: list[str]
    """The untracked files that count as a change."""


class Scanner:
    def __init__(self, store: SnapshotStore, git: Git) -> None:
        self._store, self._git, self._root = store, git, git.cwd
        # Let only one scan in `_SCANS_PER_REFRESH` refresh the index. After an edit, the refresh takes a
        # fifth of the time of `git status`. Its only benefit is that later scans need not read a file whose
        # time changed but whose content did not.
        git_without_refresh = git.with_env(GIT_OPTIONAL_LOCKS="0")
        self._git_runners = cycle([git, *[git_without_refresh] * (_SCANS_PER_REFRESH - 1)])
        self._git_for_paths = git_without_refresh.with_env(GIT_LITERAL_PATHSPECS="1")
        self._watch: FolderWatch | None = None
        self._differing_paths: set[str] | None = None
        """The paths that differed from the index at the last scan, or None if that scan failed."""
        self._exclusions = b""
        """The store's ignore rules at the last scan."""

    def start_watch(self, tree: str, index: Path, untracked: list[str]) -> None:
        """Let later scans look only at the paths that are touched. Call this right after `tree` is checked out."""
        self.stop_watch()
        if index.stat().st_size < _MIN_INDEX_BYTES_TO_WATCH or not can_watch(self._root):
            return
        self._watch_folders_of(tree)
        self._differing_paths, self._exclusions = set(untracked), self._store.read_exclusions()

    def stop_watch(self) -> None:
        if self._watch:
            self._watch.close()
        self._watch = None

    def scan(self) -> Scan:
        entries = self._list_differences()
        new = [path for code, path in entries if code == "?" and not path.endswith("/")]
        for code, path in entries:
            if code == "?" and path.endswith("/"):
                new += self._list_nested_repository(path)
        venvs_and_build_caches = ignore_rules.find_marked_folders(new)
        new = [
            path
            for path in new
            if not path.startswith(venvs_and_build_caches) and not ignore_rules.is_cache(path)
        ]
        ignored = self._store.select_ignored_at_baseline(new)
        return Scan(
            [path for code, path in entries if code != "?"],
            [path for path in new if path not in ignored],
        )

    def list_outputs(self) -> set[str]:
        """Return the git-ignored files, such as build outputs.

        Packages and caches are left out, because their own tools keep them up to date.
        """
        # Unlike `git status`, this command reads no tracked file.
        options = ("-z", "--others", "--ignored", "--directory", "--exclude-standard")
        ignored_paths = (entry.rstrip("/") for entry in self._git.read_fields("ls-files", *options))
        pending = [path for path in ignored_paths if not ignore_rules.is_cache(path)]
        outputs = set()
        while pending:
            path = pending.pop()
            full = self._root / path
            if ignore_rules.is_cache(full.name) or holds_packages(full) or is_venv(full.parent):
                continue
            if not is_folder(full):
                # Skip a path that is too long for the system, for which `lexists` is False.
                if os.path.lexists(full):
                    outputs.add(path)
            elif not os.path.exists(full / "CACHEDIR.TAG"):
                with suppress(OSError):
                    pending += (f"{path}/{name}" for name in os.listdir(full))
        return outputs

    def _list_differences(self) -> list[tuple[str, str]]:
        """Return git's letter and the path of each difference. The letter of an untracked path is "?"."""
        exclusions = self._store.read_exclusions()
        paths = self._choose_paths() if exclusions == self._exclusions else None
        status = ("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=all")
        if paths is None:
            entries = next(self._git_runners).read_fields(*status)
        elif paths:
            entries = self._git_for_paths.read_fields(*status, "--", *paths)
        else:
            entries = []
        # An entry is "XY PATH". Y is a space for a file that matches the index.
        differences = [(entry[1], entry[3:]) for entry in entries if entry[1] != " "]
        self._differing_paths, self._exclusions = {path for _, path in differences}, exclusions
        return differences

    def _choose_paths(self) -> set[str] | None:
        """Return the only paths that can differ from the index, or None if every file must be looked at."""
        if self._watch is None:
            return None
        # The watch reports each path only once, so if this scan fails, the next must be a full one.
        differing, self._differing_paths = self._differing_paths, None
        touched = self._watch.take_touched_paths()
        if touched is None or len(self._watch.unwatched) > _MAX_PATHS_TO_NAME:
            # The watch has lost events or the folders have changed, so start a new watch and scan everything.
            self.stop_watch()
            self._watch_folders_of(self._git.text("write-tree"))
            return None
        if differing is None:
            return None
        paths = differing | touched | self._watch.unwatched
        if len(paths) > _MAX_PATHS_TO_NAME or any(path.endswith(_RULE_FILES) for path in paths):
            return None
        return paths

    def _watch_folders_of(self, tree: str) -> None:
        # An entry is "MODE TYPE HASH<tab>PATH". A submodule's type is "commit".
        entries = (
            entry.partition("\t") for entry in self._git.read_fields("ls-tree", "-r", "-d", "-z", tree)
        )
        # Creating the watch can fail, as when the user has reached the system's limit on watches. Each scan
        # is then a full one.
        with suppress(OSError):
            self._watch = FolderWatch(self._root, {path for header, _, path in entries if " tree " in header})
        if self._watch and len(self._watch.unwatched) > _MAX_PATHS_TO_NAME:
            self.stop_watch()

    def _list_nested_repository(self, folder: str) -> list[str]:
        """List the files of a nested repository. git does not look inside it, but they are the agent's work too."""
        paths: list[str] = []
        with suppress(PermissionError):
            for inner in walk(self._root / folder, leave_out=(".git", "node_modules", ".venv")):
                if os.path.lexists(inner) and not is_folder(inner):
                    paths.append(str(inner.relative_to(self._root)))
        return sorted(set(paths) - select_ignored(self._git, paths))


class EarlyScan:
    """This class runs a scan in the background. If a job runs afterwards, the result is stale and is dropped."""

    def __init__(self, scanner: Scanner, count_jobs: Callable[[], int]) -> None:
        self._count_jobs, self._jobs_before = count_jobs, count_jobs()
        pool = ThreadPoolExecutor(1)
        self._future = pool.submit(scanner.scan)
        pool.shutdown(wait=False)

    def await_result(self) -> Scan | None:
        """Wait for the scan and return it. Return None if a job has run since the scan began.

        Also return None if the scan failed. The next scan then raises the same error.
        """
        if self._future.exception() or self._count_jobs() != self._jobs_before:
            return None
        return self._future.result()
