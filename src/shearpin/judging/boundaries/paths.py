"""Boundaries that go by a file's path or size alone."""

from collections.abc import Iterator, Mapping

from shearpin.core.findings import Finding
from shearpin.judging.diff import Diff
from shearpin.judging.patterns import Patterns
from shearpin.system.checkout import TURN_LIMIT
from shearpin.system.repository import FILE_LIMIT

_MOST = 20


def forbidden_paths(
    diff: Diff, protect: Patterns, only: Patterns, spec_file: str | None
) -> Iterator[Finding]:
    found = []
    for path in diff.changes:
        if path == spec_file:
            found.append((path, "spec-changed", "the loop's own spec may not change"))
        elif path in protect:
            found.append((path, "protected-path", "it is protected"))
        elif only and path not in only:
            found.append((path, "outside-only", "it is not among the paths that may change"))
    for path, rule, why in found[:_MOST]:
        message = f"{path} was {diff.verb(path)}, and {why}"
        yield Finding(rule=rule, path=path, line=diff.first_line(path), message=message)


def oversized_files(sizes: Mapping[str, int]) -> Iterator[Finding]:
    limits = (
        f"a file may have {FILE_LIMIT // 10**6} MB, and a turn's new files {TURN_LIMIT // 10**6} MB in all"
    )
    for path in sorted(sizes, key=lambda path: -sizes[path])[:_MOST]:
        yield Finding(
            rule="file-too-large", path=path, message=f"{path} has {sizes[path] / 1e6:.1f} MB; {limits}"
        )
