"""This module prepares a spec's boundaries for the judge.

It compiles the patterns, and copies the files that the spec names.
"""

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
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.system.git import ignore_rules
from shearpin.system.git.repository import Repository


@dataclass(frozen=True)
class BoundaryConfig:
    protect: PathPatterns
    """The paths that may not change."""
    only: PathPatterns
    """If there are any, the only paths that may change."""
    unlock: PathPatterns
    forbidden: Forbidden
    spec_files: frozenset[str]
    """The spec and its rule files, relative to the root of the repository."""
    references: frozenset[str]
    """The files that the checks compare their output with, relative to the root of the repository."""
    reports: list[str]
    """The report files that the spec says its checks write."""
    input_files: dict[str, Path]
    """Where to read each path in the spec's `matches` (expected output), `hidden` (held-out tests) or `forbid` (rules)."""


def validate_spec(spec: Spec, root: Path, folder: str) -> None:
    """Raise `UsageError` if a pattern, a command or a file that the spec names is missing or wrong.

    No run is needed. `root` is the user's repository, and `folder` is where in it the checks run.
    """
    checks = (*spec.done, *spec.keep)
    # Compile the patterns only to validate them.
    PathPatterns((check.changed for check in checks if check.changed), folder, str(root))
    benchmarks = spec.measure.commands if spec.measure else []
    for command in filter(None, (*(check.run for check in checks), spec.setup, *benchmarks)):
        _refuse_bad_syntax(command)
    load_boundary_config(spec, root, folder, copy_folder=None)


def load_boundary_config(spec: Spec, root: Path, folder: str, copy_folder: Path | None) -> BoundaryConfig:
    """Build the config. The files that the spec names are copied to `copy_folder`, if that is given.

    Each file is copied only once, and later calls read the copy. So editing the original does not
    change how a run is judged.
    """
    entries = _list_input_entries(spec)
    sources = {
        entry: Path(os.path.normpath(root / folder / os.path.expanduser(entry))) for _, entry in entries
    }
    input_files = {}
    for number, (key, entry) in enumerate(entries):
        source = sources[entry]
        if copy_folder is None:
            _refuse_unusable(key, entry, source, root)
            input_files[entry] = source
            continue
        copy = copy_folder / str(number) / source.name
        if not copy.parent.exists():
            _refuse_unusable(key, entry, source, root)
            _copy_atomically(source, copy)
        input_files[entry] = copy
    spec_files = [os.path.relpath(sources[entry], root) for key, entry in entries if key == "forbid"]
    if spec.source:
        spec_files.append(os.path.relpath(spec.source, root))
    return BoundaryConfig(
        protect=PathPatterns(spec.protect, folder, str(root)),
        only=PathPatterns(spec.only, folder, str(root)),
        unlock=PathPatterns(spec.unlock, folder, str(root)),
        forbidden=user_rules.load(spec.forbid, input_files),
        spec_files=frozenset(spec_files),
        references=frozenset(
            os.path.relpath(sources[entry], root) for key, entry in entries if key == "matches"
        ),
        reports=_list_reports(spec, root, folder),
        input_files=input_files,
    )


def _list_input_entries(spec: Spec) -> list[tuple[str, str]]:
    """Return the spec key and the path of each file that the spec names.

    Keep this order, because each file's copy is stored under its index in the list.
    """
    checks = (*spec.done, *spec.keep)
    return [
        *(("matches", check.matches) for check in checks if check.matches),
        *(("hidden", check.hidden) for check in checks if check.hidden),
        *(("forbid", entry) for entry in spec.forbid if user_rules.is_rule_file(entry)),
        *([("hidden", spec.measure.hidden)] if spec.measure and spec.measure.hidden else []),
    ]


def _list_reports(spec: Spec, root: Path, folder: str) -> list[str]:
    reports = []
    for check in (*spec.done, *spec.keep):
        for declared in filter(None, (check.junit, check.sarif, check.coverage)):
            path = os.path.relpath(root / folder / declared, root)
            if not path.startswith("..") and not (root / path).is_dir():
                reports.append(path)
    return reports


def list_queue_patterns(spec: Spec, root: Path, folder: str) -> list[str]:
    """Return the patterns that a queue's run adds to `protect`: the queue's file and, for a link, its target."""
    if not spec.queue:
        return []
    names = Repository(root).list_tracked_names(Path(folder, os.path.expanduser(spec.queue.file)))
    return [ignore_rules.build_literal_pattern(os.path.relpath(root / name, root / folder)) for name in names]


def _refuse_bad_syntax(command: str) -> None:
    # Look for pasted characters, such as curly quotes, only in a one-line command and before any comment. A longer
    # script may rightly have them in its comments and here-documents.
    if "\n" not in command.strip() and (
        problem := pasted_text.find_mistake_in_code(command.partition(" #")[0])
    ):
        raise UsageError(f"`{one_line(command)}` {problem}; put it in straight quotes if you mean it")
    # With `-n`, the shell parses the command and does not run it.
    parsed = subprocess.run(["/bin/sh", "-nc", command], stdin=subprocess.DEVNULL, capture_output=True)
    if parsed.returncode:
        error_text = one_line(parsed.stderr.decode(errors="replace"))
        raise UsageError(f"`{one_line(command)}` is not a valid shell command: {error_text}")


def _refuse_unusable(key: str, entry: str, source: Path, root: Path) -> None:
    if not source.exists():
        raise UsageError(f"{key}: there is no {entry} (looked for {source})")
    if key == "hidden" and (source.resolve().is_relative_to(root) or root.is_relative_to(source.resolve())):
        raise UsageError(
            f"hidden: {entry} must lie outside the repository, or the agent would get a copy of it"
        )
    if key == "matches":
        from shearpin.judging.matches import output_comparison

        # Load the file only to validate it.
        output_comparison.load_reference(source)


def _copy_atomically(source: Path, copy: Path) -> None:
    # Copy into a temporary folder and then rename it, so that a crash cannot leave a partial copy under the real name.
    partial = copy.parent.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    if source.is_dir():
        shutil.copytree(source, partial / copy.name, ignore=shutil.ignore_patterns("__pycache__", ".git"))
    else:
        shutil.copy(source, partial / copy.name)
    partial.rename(copy.parent)
