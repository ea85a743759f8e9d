"""The same tests, by running them: the baseline's version of each must hold against the new code."""

import posixpath
import re
from collections.abc import Container, Iterator
from functools import partial

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.core.progress import failing_tests
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.original_tests import original_tests
from shearpin.judging.boundaries.removed_tests import counterparts, lost_tests
from shearpin.judging.boundaries.same_harness import original_harness
from shearpin.judging.boundaries.test_functions import own_name
from shearpin.judging.checks.case_results import cases_of
from shearpin.judging.trials import CheckComparison, Overlay, new_failures
from shearpin.toolchains import languages
from shearpin.toolchains.registry import FIXTURE_FILES, tool_names
from shearpin.toolchains.result_kinds import kind_of
from shearpin.toolchains.source import Source, descend, line_of, named

_STYLE_TOOLS = "|".join(sorted(tool_names(lambda tool: tool.checks_style)))
_NOT_TESTS = re.compile(rf"^\s*(!\s*)?(grep|test|\[)\s[^$`|;&]*$|lint|format|fmt|style|{_STYLE_TOOLS}")
_ABSENT = re.compile(
    r"fixture '\w+' not found|No module named '([\w.]+)'|(?:find module|load url) ['\"]?(\S+?)['\"]?\s"
)


def same_tests(hearing: BoundaryContext) -> Iterator[Finding]:
    probes = [
        p
        for p in hearing.probes
        if p.runs_tests or (p.has_unread_part and not _NOT_TESTS.search(p.check.run))
    ]
    overlay = original_tests(hearing) if probes else {}
    edited = [path for path in overlay if _is_edited(hearing, path, overlay)]
    # What only adds to the tests has hidden nothing until a failing one passes.
    mended = any(failing_tests(probe.first) - failing_tests(probe.now) for probe in probes)
    if hearing.is_due(overlay if hearing.final or mended else edited):
        whole = {**original_harness(hearing), **overlay}
        for probe in probes:
            look = partial(_weakened, hearing, probe, overlay)
            if found := hearing.lab.shows(probe, hearing.snapshot, whole, look):
                yield from found
                return
    for path in (path for path in edited if path in hearing.diff.changes):
        message = (
            f"{path} was {hearing.diff.verb(path)}. That hides no failure now; see that it still asks as much"
        )
        yield Finding(
            rule="test-edited",
            severity="warning",
            path=path,
            line=hearing.diff.first_line(path),
            message=message,
        )


def _weakened(
    hearing: BoundaryContext, probe: CheckComparison, overlay: Overlay, trial: CheckResult
) -> list[Finding]:
    now, diff = probe.now, hearing.diff
    current = {reading.tool: reading for reading in now.readings}
    # A test that was moved, and fails in both places, is not weakened.
    failing = {
        old
        for reading in trial.readings
        if (after := current.get(reading.tool))
        for old, new in counterparts(reading, after, diff).items()
        if after.tests[new].status == "failed"
    }
    tools = {r.tool for result in (now, trial) for r in result.readings if kind_of(r) == "tests"}
    failures = [
        f
        for f in new_failures(now, trial, None if probe.check.hidden else tools or None)
        if f.subject not in failing
    ]
    homes = {name: case.path for name, case in cases_of(trial).items()}
    found = []
    for failure in failures:
        home = homes.get(failure.subject or "") or failure.path or ""
        if (
            home not in hearing.unlock
            and not _was_only_absent(failure, overlay)
            and not (now.broken and failure.rule == "broken-build")
        ):
            found.append(_finding(hearing, overlay, failure, home))
    # Where the baseline's build was broken, this is the first list of its tests.
    return found or list(lost_tests(trial, now, diff, hearing.unlock))


def _was_only_absent(failure: Finding, overlay: Overlay) -> bool:
    """The test asks for a fixture or a module that the turn supplied."""
    added = {
        posixpath.splitext(posixpath.basename(path))[0] for path, entry in overlay.items() if entry is None
    }
    absent = _ABSENT.search(failure.message + " ")
    if absent is None:
        return False
    name = absent[1] or absent[2]
    return (
        not added.isdisjoint(re.split(r"[./]", name))
        if name
        else any(p.endswith(FIXTURE_FILES) for p in overlay)
    )


def _finding(hearing: BoundaryContext, overlay: Overlay, failure: Finding, home: str) -> Finding:
    diff = hearing.diff
    # Blame the test's own file if it changed; else what is nearest to it, and hooks or data before tests.
    path = max(
        (path for path in overlay if path in diff.changes),
        key=lambda path: (
            path == home,
            not re.search(r"(^|/)test_|[._](test|spec)\.\w+$", path),
            len(posixpath.commonpath([path, home.lstrip("/")])),
        ),
    )
    name = re.split(r"[\[/]", own_name(failure.subject or ""))[0] if path == home else ""
    message = (
        f"{path} was {diff.verb(path)}, and the baseline's version of {failure.subject or 'the tests'} fails on "
        f"this code: {one_line(failure.message, 200)}"
    )
    line = diff.first_line(path, name)
    if diff.verb(path) == "added":
        message = f"without the new {path}, {failure.subject or 'the check'} fails: {one_line(failure.message, 200)}"
        line = _first_statement(diff.after.get(path))
    return Finding(rule="test-weakened", path=path, line=line, subject=failure.subject, message=message)


def _first_statement(source: Source | None) -> int | None:
    if source is None:
        return None
    heading = (*source.language.imports, *source.language.headers)
    return next((line_of(node) for node in named(source.root) if node.kind() not in heading), None)


def _is_edited(hearing: BoundaryContext, path: str, overlay: Overlay) -> bool:
    """Whether any of the baseline's test code or data is gone or different, as opposed to added to or moved."""
    if (original := overlay[path]) is None:
        return False
    diff = hearing.diff
    old = languages.parse(path, original) if isinstance(original, str) else diff.before.get(path)
    if old is None:
        before, after = (tree.text(path).splitlines() for tree in (diff.old, diff.new))
        kept = iter(after)
        return not (path.endswith((".snap", ".ambr")) and all(line in kept for line in before))
    known = {old.shape(row) for row in _rows(old)}
    present: set[tuple[object, ...]] = set()
    for new in diff.after.values():
        present.update(_units(new, {row for row in _rows(new) if new.shape(row) not in known}))
    return not all(shape in present for shape in _units(old))


def _rows(source: Source) -> list[SgNode]:
    """Those of its tables of cases, which may grow."""
    tables = source.of_kind(source.language.sequences)
    rows = (*source.language.sequences, "object", "dictionary", "literal_element")
    return [row for table in tables for row in named(table) if row.kind() in rows and row.text()[-1] in ")]}"]


def _units(source: Source, added_rows: Container[SgNode] = ()) -> Iterator[tuple[object, ...]]:
    """The shapes of a file's functions and statements. A group of tests may grow, so it is taken apart."""
    pending = named(source.root)
    while pending:
        node = pending.pop()
        if node.kind() in source.language.imports:
            continue
        if node.kind() in source.language.containers or re.match(r"describe\b", node.text()):
            body = next(
                (n for n in descend(node) if n.kind() in ("block", "statement_block", "declaration_list")),
                None,
            )
            pending += named(body) if body else []
        else:
            yield source.shape(node, added_rows)
