"""Making a `ToolResult` of one run of a tool, and one `ToolResult` of several runs."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from shearpin.core.digests import digest
from shearpin.core.findings import Finding
from shearpin.core.text import head, plain
from shearpin.core.verdict import CaseResult, Status, ToolResult
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.stack_traces import Place

MOST_NAMED = 20_000
"""Failures beyond this many are counted without a finding each."""
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]{6,16}\b")


class Outcome(NamedTuple):
    id: str
    status: Status
    defined: Place = (None, None)
    message: str = ""
    failed_at: Place = (None, None)
    broken: bool = False
    """A file that could not be loaded."""
    listed: bool = True
    """False for a failure that is no test, such as a crash or a teardown."""
    counted: bool = True
    """False for a test that fails because its subtests do."""


class Diagnostic(NamedTuple):
    path: str | None
    line: int | None
    code: str | None
    message: str
    broken: bool = False
    column: int | None = None


def tested(
    tool: str, outcomes: Iterable[Outcome], tree: Tree, *, complete: bool = True, only_failures: bool = False
) -> ToolResult:
    tests: dict[str, CaseResult] = {}
    failures: list[Finding] = []
    broken: list[Finding] = []
    seen: Counter[str] = Counter()
    count = ran = 0
    for outcome in outcomes:
        key = _stable(outcome.id, tree)
        seen[key] += 1
        if seen[key] > 1:
            key = f"{key} #{seen[key]}"
        if outcome.listed and not only_failures:
            tests[key] = _case(outcome.status, *outcome.defined)
        ran += outcome.listed and not outcome.broken and outcome.status in ("passed", "failed")
        if outcome.status != "failed" or not outcome.counted:
            continue
        count += not outcome.broken
        rule, found = ("broken-build", broken) if outcome.broken else ("test-failed", failures)
        if len(found) < MOST_NAMED:
            path, line = outcome.failed_at if outcome.failed_at[0] else outcome.defined
            message = tree.portable(outcome.message[:4000]).strip() or "failed"
            found.append(Finding(rule=rule, subject=key or None, path=path, line=line, message=message))
    return ToolResult(
        tool=tool,
        count=count,
        failures=tuple(failures),
        broken=tuple(broken),
        tests=tests,
        ran=ran,
        complete=complete,
    )


def with_totals(reading: ToolResult, *, failed: int, ran: int) -> ToolResult:
    """The tool's own totals hold where its output was cut, or names only some tests."""
    return reading.model_copy(update={"count": float(max(reading.count, failed)), "ran": ran})


def diagnosed(tool: str, diagnostics: Iterable[Diagnostic], tree: Tree, *, total: int = 0) -> ToolResult:
    """`total` is the tool's own count, broken ones included."""
    failures: list[Finding] = []
    broken: list[Finding] = []
    every = list(diagnostics)
    for path, line, code, message, is_broken, _ in every:
        rule, found = ("broken-build", broken) if is_broken else ("diagnostic", failures)
        if len(found) < MOST_NAMED:
            path, message = tree.name(path) if path else None, tree.portable(message[:4000]).strip()
            found.append(Finding(rule=rule, subject=code or None, path=path, line=line, message=message))
    count = max(len(every), total) - sum(diagnostic.broken for diagnostic in every)
    return ToolResult(tool=tool, count=count, failures=tuple(failures), broken=tuple(broken))


def overheard(
    tool: str, diagnostics: Iterable[Diagnostic], tree: Tree, *, total: int = 0
) -> list[ToolResult]:
    """As `diagnosed`, for prose. A line counts once, and talk of files that are not here is not believed."""
    distinct = list(dict.fromkeys(diagnostics))
    if distinct and not any(not each.path or tree.find(each.path) for each in distinct[:100]):
        return []
    return [diagnosed(tool, distinct, tree, total=total)]


def merge(runs: Sequence[ToolResult]) -> ToolResult:
    """A later result of a test replaces an earlier one, and a diagnostic that is repeated counts once."""
    if len(runs) == 1:
        return runs[0]
    tests: dict[str, CaseResult] = {}
    by_test: dict[str | None, Finding] = {}
    diagnostics: Counter[Finding] = Counter()
    for run in runs:
        for key, case in run.tests.items():
            if case.status != "not-run" or key not in tests:
                tests[key] = case
                by_test.pop(key, None)
        by_test.update((found.subject, found) for found in run.failures if found.rule == "test-failed")
        for found, times in Counter(found for found in run.failures if found.rule != "test-failed").items():
            diagnostics[found] = max(diagnostics[found], times)
    failures = (*by_test.values(), *diagnostics.elements())
    broken = tuple(dict.fromkeys(found for run in runs for found in run.broken))
    unloaded = {found.subject for found in broken}
    ran = sum(case.status in ("passed", "failed") and key not in unloaded for key, case in tests.items())
    ran += sum(run.ran or 0 for run in runs if not run.tests)
    return ToolResult(
        tool=runs[0].tool,
        count=len(failures) + sum(run.count - len(run.failures) for run in runs),
        failures=failures,
        broken=broken,
        tests=tests,
        ran=None if all(run.ran is None for run in runs) else ran,
        complete=all(run.complete for run in runs),
    )


@lru_cache(maxsize=1024)
def _case(status: Status, path: str | None, line: int | None) -> CaseResult:
    """The parameter cases of one test share a record, which saves time and memory in a large suite."""
    return CaseResult(status=status, path=path, line=line)


def _stable(name: str, tree: Tree) -> str:
    """The same in every checkout and process, and short enough to be a finding's subject unchanged."""
    if len(name) < 900 and name.isascii() and name.isprintable() and "0x" not in name:
        return tree.portable(name)
    name = _ADDRESS.sub("0x", plain(tree.portable(name)))
    short = head(name, 900)
    return name if short == name else short + digest(name, 12)
