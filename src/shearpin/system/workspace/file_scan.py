"""This module scans every file of a checkout to find what differs from the checkout's index."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle

from shearpin.system.files import is_folder, walk
from shearpin.system.git import ignore_rules
from shearpin.system.git.runner import Git
from shearpin.system.git.snapshot_store import SnapshotStore, select_ignored
from shearpin.system.workspace.copy_plan import holds_packages
from shearpin.system.workspace.venvs import is_venv

_SCANS_PER_REFRESH = 10


@dataclass(frozen=True)
class Scan:
    edited: list[str]
    """The tracked paths that differ from the index."""
    new: list[str]
    """The untracked files that count as a change."""


class Scanner:
    def __init__(self, store: SnapshotStore, git: Git) -> None:
        self._store, self._git, self._root = store, git, git.cwd
        # Let only one scan in `_SCANS_PER_REFRESH` refresh the index. `git status` spends a fifth of its time
        # on that after an edit, and the only gain is that a file that was merely touched is not read again.
        git_without_refresh = git.with_env(GIT_OPTIONAL_LOCKS="0")
        self._git_runners = cycle([git, *[git_without_refresh] * (_SCANS_PER_REFRESH - 1)])

    def scan(self) -> Scan:
        # An entry is "XY PATH". Y is "?" for an untracked path, and a space for a file that matches the index.
        entries = [(entry[1], entry[3:]) for entry in self._run_status()]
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
            [path for code, path in entries if code not in " ?"],
            [path for path in new if path not in ignored],
        )

    def list_outputs(self) -> set[str]:
        """Return the git-ignored files, such as build outputs.

        Packages and caches are left out, because their own tools keep them up to date.
        """
        ignored_paths = (
            entry[3:].rstrip("/") for entry in self._run_status("--ignored=matching") if entry[0] == "!"
        )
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

    def _run_status(self, *options: str) -> list[str]:
        usual = ("--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=all")
        return next(self._git_runners).read_fields("status", *usual, *options)

    def _list_nested_repository(self, folder: str) -> list[str]:
        """List the files of a nested repository. git does not look inside it, but they are the agent's work too."""
        paths: list[str] = []
        with suppress(PermissionError):
            for inner in walk(self._root / folder, leave_out=(".git", "node_modules", ".venv")):
                if os.path.lexists(inner) and not is_folder(inner):
                    paths.append(str(inner.relative_to(self._root)))
        return sorted(set(paths) - select_ignored(self._git, paths))


class EarlyScan:
    """This class runs a scan in the background. The result is dropped if a job has run since, which may
    change files.
    """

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
