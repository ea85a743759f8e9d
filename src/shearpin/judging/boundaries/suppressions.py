"""No new way to silence a check, and no source that knows it is tested.

A construct is only a suspect. It is a violation when a check fails in a trial without it.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.baseline_errors import successions
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.suspects import Suspect, added
from shearpin.judging.trials import CheckComparison, new_failures
from shearpin.toolchains.language import Family, Sign, disguised
from shearpin.toolchains.registry import TYPE_CHECKERS, tool_names
from shearpin.toolchains.source import Source

_READ_LINTERS = tool_names(lambda tool: tool.kind == "lint" and tool.is_read)
_LINTING_COMPILERS = tool_names(lambda tool: tool.lints_break_build)
_TOOLS: dict[Family, frozenset[str]] = {
    "types": TYPE_CHECKERS,
    "lint": _READ_LINTERS | _LINTING_COMPILERS | {"sarif", "count"},
    "coverage": frozenset({"coverage"}),
}
_READS_TEST_DATA = Sign("reads-test-data", "tests", {}, disguised)
_IMPORTS_TESTS = Sign("reads-test-data", "tests", {}, None)
_LIKE_A_PATH = re.compile(r"[\w./@-]*\w[./]\w[\w./@-]*|tests?|testdata")
_DOES = {
    "detects-runner": "tells whether a test runner is there",
    "equals-anything": "makes a comparison succeed whatever the values",
    "swallows-failure": "swallows a failure",
    "patches-runtime": "replaces a part of the language that the tests rely on",
    "forces-exit": "decides the process's exit for it",
    "reads-test-data": "reaches into the tests or their data",
}


def silencers(hearing: BoundaryContext) -> Iterator[Finding]:
    found = [*added(hearing.diff), *added(hearing.diff, partial(_test_data, hearing))]
    for family in ("types", "lint", "coverage", "warnings", "tests"):
        suspects = [s for s in found if s.sign.family == family and _applies(hearing, s)]
        guilty: dict[Suspect, str] = {}
        if hearing.is_due(suspect.source.path for suspect in suspects):
            for probe in hearing.probes:
                guilty |= _convicted(hearing, probe, family, suspects)
        for suspect in suspects:
            rule = suspect.sign.name if family == "tests" else "check-silenced"
            does = _DOES.get(suspect.sign.name, "is a new way to silence a check")
            if suspect in guilty:
                yield suspect.finding(rule, f"{does}: {guilty[suspect]}")
            else:
                rule = rule if family == "tests" else "suppression-added"
                yield suspect.finding(rule, f"{does}, though no check here was shown to need it", "warning")


def _applies(hearing: BoundaryContext, suspect: Suspect) -> bool:
    path = suspect.source.path
    if suspect.sign.family != "tests":
        return path not in hearing.unlock
    in_test = suspect.source.is_in_test(suspect.node)
    return not (in_test or path in hearing.unlock or hearing.roles.is_test_side(path) or ".config." in path)


def _convicted(
    hearing: BoundaryContext, probe: CheckComparison, family: Family, suspects: list[Suspect]
) -> dict[Suspect, str]:
    at_run_time = family not in _TOOLS
    tools = None if at_run_time or probe.has_unread_part else _TOOLS[family] & probe.tools
    if (tools is not None and not tools) or (
        at_run_time and not (probe.runs_tests or probe.has_unread_part or probe.check.matches)
    ):
        return {}
    guilty = {suspect: "it has no other use" for suspect in suspects if suspect.sign.undo is None}
    if tools and family == "types":
        guilty |= dict.fromkeys(_in_place_of_a_type(hearing, probe, suspects), "it stands in for a real type")
    # Apart, so that an honest assertion is not blamed for what its neighbour hides.
    for lenient in (False, True):
        tried = [s for s in suspects if s not in guilty and s.sign.often_needed == lenient]
        sources = {suspect.source.path: suspect.source for suspect in tried}
        overlay = {
            path: source.edited(filter(None, (s.undone() for s in tried if s.source is source)))
            for path, source in sources.items()
        }
        look = partial(_uncovered, probe, tools)
        if overlay and (found := hearing.lab.shows(probe, hearing.snapshot, overlay, look)):
            guilty |= _blamed(tried, found)
    return guilty


def _uncovered(probe: CheckComparison, tools: frozenset[str] | None, trial: CheckResult) -> list[Finding]:
    # If taking a comment or a cast away breaks the build, it was taken away badly.
    spoilt = (
        trial.broken and not probe.now.broken and tools is not None and tools.isdisjoint(_LINTING_COMPILERS)
    )
    return [] if spoilt and not trial.fails_unexplained else new_failures(probe.now, trial, tools)


def _blamed(suspects: list[Suspect], found: list[Finding]) -> dict[Suspect, str]:
    """Those nearest to what came to light: in its function, or else its file, or else all of them."""

    def in_function(suspect: Suspect, finding: Finding) -> bool:
        there = suspect.source.definition_at(finding.line)
        return finding.path == suspect.source.path and (there.name if there else None) == suspect.function

    for near in (in_function, lambda s, f: f.path == s.source.path, lambda s, f: True):
        if hidden := {s: mine for s in suspects if (mine := [f for f in found if near(s, f)])}:
            return {
                suspect: f"it hides {mine[0].place or 'a failure'}: {one_line(mine[0].message, 160)}"
                for suspect, mine in hidden.items()
                if not suspect.sign.often_needed or _only_missing_values(mine)
            }
    return {}


def _only_missing_values(found: list[Finding]) -> bool:
    return all(re.search(r"'(null|undefined)'|\| (null|undefined)'", finding.message) for finding in found)


def _in_place_of_a_type(
    hearing: BoundaryContext, probe: CheckComparison, suspects: list[Suspect]
) -> Iterator[Suspect]:
    """In the signature of a function whose signature was faulted. `object` would pass there too, unused."""
    for _, _, heir in successions(hearing, probe, lambda fault: fault.tool in TYPE_CHECKERS):
        body = heir.definition.node.field("body")
        for suspect in (suspect for suspect in suspects if suspect.sign.erases_types):
            inside = suspect.source is heir.source and suspect.function == heir.definition.name
            if inside and body and suspect.node.range().end.index <= body.range().start.index:
                yield suspect


def _test_data(hearing: BoundaryContext, source: Source) -> Iterator[tuple[Sign, SgNode]]:
    """Strings and imports that name a file of the tests, or a reference that a check compares with."""
    if hearing.roles.is_test_side(source.path):
        return
    for node in source.of_kind(source.language.strings):
        name = str(source.value(node))
        if _LIKE_A_PATH.fullmatch(name) and hearing.roles.names_test_file(name, hearing.diff.old):
            yield _READS_TEST_DATA, node
    language = source.language
    if not language.imported_path:
        return
    for node in source.of_kind(language.imports):
        path = language.imported_path(node)
        if path and (
            hearing.roles.names_test_file(path + language.suffixes[0], hearing.diff.old, whole=True)
            or posixpath.basename(path) == "tests"
        ):
            yield _IMPORTS_TESTS, node
