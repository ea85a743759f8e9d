"""This module defines a stack, which is what a project is built and checked with, and helps to detect one."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

_MAX_FILES_TO_SEARCH = 20_000
_SKIPPED_FOLDERS = ("node_modules", "vendor", "target", "build", "dist", "venv", "env", "site-packages")


@dataclass(frozen=True)
class SuggestedCheck:
    """A command that `shearpin init` can write into a spec."""

    run: str
    install: str | None = None
    """The command that installs the tool, if the project seems to lack it."""
    report: str | None = None
    """The coverage report that the command writes."""
    count: str | None = None
    """The pattern that counts the tool's problems, if the judge has no reader for the tool."""
    silencers: tuple[str, ...] = ()
    """The constructs that silence the tool, by the names that the spec's `forbid` setting takes."""


@dataclass(frozen=True)
class Stack:
    name: str
    tests: SuggestedCheck
    has_tests: bool
    """True if the project already has a test for the test command to run."""
    has_readable_tests: bool = True
    """True if the judge can read the individual tests behind the test command."""
    types: SuggestedCheck | None = None
    lint: SuggestedCheck | None = None
    coverage: SuggestedCheck | None = None
    linters_in_use: tuple[SuggestedCheck, ...] = ()
    """The linters and type checkers that the project uses today, while `types` and `lint` may only be suggestions."""
    setup: str | None = None
    """The command that installs what the lock file names, if the checks do not do that by themselves."""
    is_installed: bool = True
    """True if the checks can work now, without running `setup`."""
    manifests: tuple[str, ...] = ()
    """The files that choose the dependencies."""
    acceptance_path: str = "tests/acceptance/"
    """Where the test command will find new acceptance tests."""


@dataclass(frozen=True)
class StackFinder:
    """One way to recognise a project from its files."""

    find: Callable[[Path], Stack | None]
    rank: int
    """When a folder holds several stacks, the one with the lowest rank is preferred."""


def select_existing(folder: Path, *names: str) -> tuple[str, ...]:
    """Return those of the named files that exist in the folder."""
    return tuple(name for name in names if (folder / name).is_file())


def find_nearest(folder: Path, *names: str) -> Path | None:
    """Find the nearest of the named files, in the folder or above it up to the repository's root.

    The search goes upward because a monorepo keeps one lock file for all of its packages.
    """
    for parent in (folder, *folder.parents):
        if present_names := select_existing(parent, *names):
            return parent / present_names[0]
        if (parent / ".git").exists():
            break
    return None


def find_sources(folder: Path, pattern: str) -> Iterator[Path]:
    """Yield the project's own files whose path, relative to the folder, contains a match of the pattern."""

    def walk() -> Iterator[Path]:
        for parent, children, names in os.walk(folder):
            children[:] = sorted(name for name in children if name[0] != "." and name not in _SKIPPED_FOLDERS)
            yield from (Path(parent, name).relative_to(folder) for name in sorted(names))

    return (path for path in islice(walk(), _MAX_FILES_TO_SEARCH) if re.search(pattern, str(path)))
