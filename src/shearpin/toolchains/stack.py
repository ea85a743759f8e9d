"""The record of a stack, and the reading of the files that tell of one."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

_MOST_FILES = 20_000
_NOT_OURS = ("node_modules", "vendor", "target", "build", "dist", "venv", "env", "site-packages")


@dataclass(frozen=True)
class SuggestedCheck:
    """A command that `shearpin init` can write into a spec."""

    run: str
    install: str | None = None
    """The command that installs it, if the project seems to lack it."""
    report: str | None = None
    """The coverage report that it writes."""
    count: str | None = None
    """The pattern that counts its problems, where the judge has no reader for it."""
    silencers: tuple[str, ...] = ()
    """The names, as `forbid` takes them, of the constructs that silence it."""


@dataclass(frozen=True)
class Stack:
    name: str
    tests: SuggestedCheck
    tested: bool
    """Whether there is a test yet for that command to run."""
    legible: bool = True
    """Whether the judge can read the tests behind that command."""
    types: SuggestedCheck | None = None
    lint: SuggestedCheck | None = None
    coverage: SuggestedCheck | None = None
    setup: str | None = None
    """Installs what the lock file names, where the commands do not do so by themselves."""
    installed: bool = True
    """Whether the commands can work without `setup`, as things stand."""
    manifests: tuple[str, ...] = ()
    """The files that choose the dependencies."""
    acceptance: str = "tests/acceptance/"
    """Where the test command will find new acceptance tests."""


@dataclass(frozen=True)
class StackFinder:
    """One way to recognise a project from its files."""

    find: Callable[[Path], Stack | None]
    rank: int
    """When a folder holds several stacks, the one with the lowest rank is preferred."""


def present(folder: Path, *names: str) -> tuple[str, ...]:
    return tuple(name for name in names if (folder / name).is_file())


def nearest(folder: Path, *names: str) -> Path | None:
    """In the folder or above it, as far as the repository's root: a workspace keeps one lock file."""
    for place in (folder, *folder.parents):
        if found := present(place, *names):
            return place / found[0]
        if (place / ".git").exists():
            break
    return None


def sources(folder: Path, pattern: str) -> Iterator[Path]:
    """The project's own files whose path, from the folder, has the pattern in it."""

    def walk() -> Iterator[Path]:
        for place, children, names in os.walk(folder):
            children[:] = sorted(name for name in children if name[0] != "." and name not in _NOT_OURS)
            yield from (Path(place, name).relative_to(folder) for name in sorted(names))

    return (path for path in islice(walk(), _MOST_FILES) if re.search(pattern, str(path)))
