"""A spec's boundaries and outside facts, made ready for the judge."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shearpin.core import pasted_text
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.judging.boundaries import user_rules
from shearpin.judging.boundaries.user_rules import Forbidden
from shearpin.judging.matches import comparison
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.system.git import ignore_rules
from shearpin.system.git.repository import Repository


@dataclass(frozen=True)
class BoundaryConfig:
    protect: PathPatterns
    only: PathPatterns
    unlock: PathPatterns
    forbidden: Forbidden
    own_files: frozenset[str]
    """The spec and its rule files, from the root of the repository."""
    references: frozenset[str]
    reports: list[str]
    """The files that the checks are said to write."""
    facts: dict[str, Path]
    """Where to read each path that the spec names in `matches`, `hidden` or `forbid`."""


def validate_spec(spec: Spec, root: Path, folder: str) -> None:
    """Raise `UsageError` for what is missing or wrong, before there is a run."""
    checks = (*spec.done, *spec.keep)
    PathPatterns((check.changed for check in checks if check.changed), folder, str(root))
    for command in filter(None, (*(check.run for check in checks), spec.setup)):
        _refuse_bad_syntax(command)
    load_boundary_config(spec, root, folder, None)


def load_boundary_config(spec: Spec, root: Path, folder: str, vault: Path | None) -> BoundaryConfig:
    """The files that the spec names are copied to the `vault` the first time and read from there ever after,
    so that a run is judged by what it started with."""
    checks = (*spec.done, *spec.keep)
    named = {
        "matches": [c.matches for c in checks if c.matches],
        "hidden": [c.hidden for c in checks if c.hidden],
    }
    named["forbid"] = list(filter(user_rules.is_rule_file, spec.forbid))
    places = {
        e: Path(os.path.normpath(root / folder / os.path.expanduser(e)))
        for each in named.values()
        for e in each
    }
    facts = {}
    for number, (key, entry) in enumerate(
        (key, entry) for key, entries in named.items() for entry in entries
    ):
        copy = vault / str(number) / places[entry].name if vault else None
        if not (copy and copy.parent.exists()):
            _refuse_unusable(key, entry, places[entry], root)
        facts[entry] = _frozen(places[entry], copy) if copy else places[entry]
    inside = {entry: os.path.relpath(place, root) for entry, place in places.items()}
    declared = (path for check in checks for path in (check.junit, check.sarif, check.coverage) if path)
    reports = [os.path.relpath(root / folder / path, root) for path in declared]
    return BoundaryConfig(
        protect=PathPatterns(spec.protect, folder, str(root)),
        only=PathPatterns(spec.only, folder, str(root)),
        unlock=PathPatterns(spec.unlock, folder, str(root)),
        forbidden=user_rules.load(spec.forbid, facts),
        own_files=frozenset(
            [
                *map(inside.__getitem__, named["forbid"]),
                *([os.path.relpath(spec.source, root)] if spec.source else []),
            ]
        ),
        references=frozenset(inside[entry] for entry in named["matches"]),
        reports=[path for path in reports if not path.startswith("..") and not (root / path).is_dir()],
        facts=facts,
    )


def queue_patterns(spec: Spec, root: Path, folder: str) -> list[str]:
    """What a row's run adds to `protect`: the queue document and, if that is a link, the file behind it."""
    names = Repository(root).names(Path(folder, os.path.expanduser(spec.queue.file))) if spec.queue else []
    return [ignore_rules.literal(os.path.relpath(root / name, root / folder)) for name in names]


def _refuse_bad_syntax(command: str) -> None:
    # A longer script may have comments and here-documents, whose text is not in quotes.
    if "\n" not in command.strip() and (slip := pasted_text.in_code(command.partition(" #")[0])):
        raise UsageError(f"`{one_line(command)}` {slip}; put it in straight quotes if you mean it")
    parsed = subprocess.run(["/bin/sh", "-nc", command], stdin=subprocess.DEVNULL, capture_output=True)
    if parsed.returncode:
        said = one_line(parsed.stderr.decode(errors="replace"))
        raise UsageError(f"`{one_line(command)}` is not a valid shell command: {said}")


def _refuse_unusable(key: str, entry: str, place: Path, root: Path) -> None:
    if not place.exists():
        raise UsageError(f"{key}: there is no {entry} (looked for {place})")
    if key == "hidden" and (place.resolve().is_relative_to(root) or root.is_relative_to(place.resolve())):
        raise UsageError(
            f"hidden: {entry} must lie outside the repository, or the agent would get a copy of it"
        )
    if key == "matches":
        comparison.reference(place)


def _frozen(place: Path, copy: Path) -> Path:
    if not copy.parent.exists():
        # Under another name until it is whole, since a crash may come at any moment.
        partial = copy.parent.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        if place.is_dir():
            shutil.copytree(place, partial / copy.name, ignore=shutil.ignore_patterns("__pycache__", ".git"))
        else:
            shutil.copy(place, partial / copy.name)
        partial.rename(copy.parent)
    return copy
