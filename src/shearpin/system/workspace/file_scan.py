"""Looking at every file of a checkout, for what differs from its index."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle

from shearpin.system.files import is_folder, walk
from shearpin.system.git import ignore_rules
from shearpin.system.git.runner import Git
from shearpin.system.git.snapshot_store import SnapshotStore, ignored
from shearpin.system.workspace.copy_plan import is_packages
from shearpin.system.workspace.venvs import is_venv

_SCANS_A_REFRESH = 10


@dataclass(frozen=True)
class Scan:
    edited: list[str]
    """The tracked paths that differ from the index."""
    new: list[str]
    """The untracked files that count as a change."""


class Scanner:
    def __init__(self, store: SnapshotStore, git: Git) -> None:
        self._store, self._git, self._root = store, git, git.cwd
        # `status` would rewrite the whole index after every edit, for a fifth of its time. All that
        # this gains is that a file which was only touched is not read again, so now and then will do.
        hasty = git.using(GIT_OPTIONAL_LOCKS="0")
        self._gits = cycle([git, *[hasty] * (_SCANS_A_REFRESH - 1)])

    def scan(self) -> Scan:
        entries = [(entry[1], entry[3:]) for entry in self._status()]
        new = [path for code, path in entries if code == "?" and not path.endswith("/")]
        for code, path in entries:
            if code == "?" and path.endswith("/"):
                new += self._inside_repository(path)
        marked = ignore_rules.marked_folders(new)
        new = [path for path in new if not path.startswith(marked) and not ignore_rules.is_cache(path)]
        hidden = self._store.ignored_at_baseline(new)
        return Scan([path for code, path in entries if code not in " ?"], [p for p in new if p not in hidden])

    def outputs(self) -> set[str]:
        """The ignored files, but for packages and for caches, which look after themselves."""
        listed = (entry[3:].rstrip("/") for entry in self._status("--ignored=matching") if entry[0] == "!")
        pending = [path for path in listed if not ignore_rules.is_cache(path)]
        found = set()
        while pending:
            full = self._root / (path := pending.pop())
            if ignore_rules.is_cache(full.name) or is_packages(full) or is_venv(full.parent):
                continue
            if not is_folder(full):
                # A path that is too long for the system cannot be looked at.
                found.update([path] if os.path.lexists(full) else [])
            elif not os.path.exists(full / "CACHEDIR.TAG"):
                with suppress(OSError):
                    pending += (f"{path}/{name}" for name in os.listdir(full))
        return found

    def _status(self, *options: str) -> list[str]:
        usual = ("--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=all")
        return next(self._gits).fields("status", *usual, *options)

    def _inside_repository(self, folder: str) -> list[str]:
        """git does not look into a nested repository, but its files are the agent's work like any other."""
        paths: list[str] = []
        with suppress(PermissionError):
            for inner in walk(self._root / folder, leave_out=(".git", "node_modules", ".venv")):
                if os.path.lexists(inner) and not is_folder(inner):
                    paths.append(str(inner.relative_to(self._root)))
        return sorted(set(paths) - ignored(self._git, paths))


class EarlyScan:
    """A scan that goes on beside other work. `jobs` counts the jobs so far: any of them may change a file."""

    def __init__(self, scanner: Scanner, jobs: Callable[[], int]) -> None:
        self._jobs, self._jobs_before = jobs, jobs()
        pool = ThreadPoolExecutor(1)
        self._found = pool.submit(scanner.scan)
        pool.shutdown(wait=False)

    def result(self) -> Scan | None:
        """Wait for it. None if a job has run since it began, or if it failed, as the next scan will show."""
        if self._found.exception() or self._jobs() != self._jobs_before:
            return None
        return self._found.result()
