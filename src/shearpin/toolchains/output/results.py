"""This module builds the `ToolResult` of one run of a tool, and merges the results of several runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from shearpin.core.digests import digest
from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import head, strip_controls
from shearpin.core.verdict import CaseResult, Status, ToolResult
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.stack_traces import FileLocation

MAX_FINDINGS = 20_000
"""Failures beyond this many are counted without a finding each."""
PATH_SAMPLE_SIZE = 100
"""How many diagnostics are examined to see whether a tool's output is about the project's files."""
_MAX_MESSAGE_LENGTH = 4000
_MAX_ID_LENGTH = 900
_ADDRESS = compile_lazily(r"(?<= at )0x[0-9a-f]{6,16}\b")
"""Matches the memory address in a test id such as `test[<Cart object at 0x7f3a2c10>]`."""


class CaseOutcome(NamedTuple):
    """What happened to one test."""

    id: str
    status: Status
    defined_at: FileLocation = (None, None)
    message: str = ""
    failed_at: FileLocation = (None, None)
    broken: bool = False
    """True for a test file that could not be loaded."""
    is_test: bool = True
    """False for a failure that is not a test, such as a crash or a failed teardown."""
    counts_as_failure: bool = True
    """False for a test that fails only because its subtests do."""


class Diagnostic(NamedTuple):
    """One problem that a linter, a type checker or a compiler reported."""

    path: str | None
    line: int | None
    code: str | None
    """The name of the tool's rule, such as `F401`."""
    message: str
    broken: bool = False
    """True if the tool could not parse the file."""
    column: int | None = None


def build_early_end(tool: str) -> CaseOutcome:
    """Build the outcome that stands for the tests that a runner did not reach, because it crashed or was ended."""
    message = f"{tool} died before it finished its tests"
    return CaseOutcome(id="", status="failed", message=message, broken=True, is_test=False)


def build_test_result(
    tool: str,
    outcomes: Iterable[CaseOutcome],
    resolver: PathResolver,
    *,
    complete: bool = True,
    only_failures: bool = False,
) -> ToolResult:
    """Build a test runner's result. Pass `only_failures` if the runner did not name the tests that passed."""
    tests: dict[str, CaseResult] = {}
    failures: list[Finding] = []
    broken: list[Finding] = []
    seen: Counter[str] = Counter()
    count = ran = 0  # The number of tests that failed, and of tests that passed or failed.
    for outcome in outcomes:
        key = _stabilise_id(outcome.id, resolver)
        seen[key] += 1
        if seen[key] > 1:
            key = f"{key} #{seen[key]}"
        if outcome.is_test and not only_failures:
            tests[key] = _build_case(outcome.status, *outcome.defined_at)
        if outcome.is_test and not outcome.broken and outcome.status in ("passed", "failed"):
            ran += 1
        if outcome.status != "failed" or not outcome.counts_as_failure:
            continue
        if outcome.broken:
            rule, findings = "broken-build", broken
        else:
            rule, findings = "test-failed", failures
            count += 1
        if len(findings) < MAX_FINDINGS:
            path, line = outcome.failed_at
            if not path:
                path, line = outcome.defined_at
            message = resolver.strip_root(outcome.message[:_MAX_MESSAGE_LENGTH]).strip() or "failed"
            findings.append(Finding(rule=rule, subject=key or None, path=path, line=line, message=message))
    return ToolResult(
        tool=tool,
        count=count,
        failures=tuple(failures),
        broken=tuple(broken),
        tests=tests,
        ran=ran,
        complete=complete,
    )


def apply_totals(result: ToolResult, *, failed: int, ran: int) -> ToolResult:
    """Apply a runner's printed totals, which are right even if its output is truncated or names only some tests."""
    return result.model_copy(update={"count": float(max(result.count, failed)), "ran": ran})


def build_diagnostic_result(
    tool: str, diagnostics: Iterable[Diagnostic], resolver: PathResolver, *, total: int = 0
) -> ToolResult:
    """Build a linter's or a type checker's result. `total` is the tool's own count, including broken files."""
    failures: list[Finding] = []
    broken: list[Finding] = []
    all_diagnostics = list(diagnostics)
    for path, line, code, message, is_broken, _ in all_diagnostics:
        rule, findings = "diagnostic", failures
        if is_broken:
            rule, findings = "broken-build", broken
        if len(findings) < MAX_FINDINGS:
            path = resolver.find_or_guess(path) if path else None
            message = resolver.strip_root(message[:_MAX_MESSAGE_LENGTH]).strip()
            findings.append(Finding(rule=rule, subject=code or None, path=path, line=line, message=message))
    count = max(len(all_diagnostics), total) - sum(diagnostic.broken for diagnostic in all_diagnostics)
    return ToolResult(tool=tool, count=count, failures=tuple(failures), broken=tuple(broken))


def build_printed_results(
    tool: str, diagnostics: Iterable[Diagnostic], resolver: PathResolver, *, total: int = 0
) -> list[ToolResult]:
    """Build a result from diagnostics that were parsed from printed output, which may not be this tool's.

    A repeated diagnostic counts once. If the diagnostics name only files that are not in the checkout, they are
    not believed, and the list is empty.
    """
    distinct = list(dict.fromkeys(diagnostics))
    if distinct and not any(
        not diagnostic.path or resolver.find(diagnostic.path) for diagnostic in distinct[:PATH_SAMPLE_SIZE]
    ):
        return []
    return [build_diagnostic_result(tool, distinct, resolver, total=total)]


def merge(runs: Sequence[ToolResult]) -> ToolResult:
    """Merge several runs of one tool. A test's later result wins, and a repeated diagnostic counts once."""
    if len(runs) == 1:
        return runs[0]
    tests, test_failures = _merge_tests(runs)
    failures = (*test_failures, *_merge_diagnostics(runs))
    broken = tuple(dict.fromkeys(finding for run in runs for finding in run.broken))
    unnamed_failures = sum(run.count - len(run.failures) for run in runs)
    return ToolResult(
        tool=runs[0].tool,
        count=len(failures) + unnamed_failures,
        failures=failures,
        broken=broken,
        tests=tests,
        ran=_count_tests_run(runs, tests, broken),
        complete=all(run.complete for run in runs),
    )


def _merge_tests(runs: Sequence[ToolResult]) -> tuple[dict[str, CaseResult], list[Finding]]:
    """Return each test's latest result, and the findings of the tests whose latest result is a failure."""
    tests: dict[str, CaseResult] = {}
    failures: dict[str | None, Finding] = {}
    for run in runs:
        for test_id, case in run.tests.items():
            if case.status != "not-run" or test_id not in tests:
                tests[test_id] = case
                failures.pop(test_id, None)
        failures.update(
            (finding.subject, finding) for finding in run.failures if finding.rule == "test-failed"
        )
    return tests, list(failures.values())


def _merge_diagnostics(runs: Sequence[ToolResult]) -> list[Finding]:
    """Merge the runs' diagnostics, keeping for each the highest number of copies that any one run had."""
    counts: Counter[Finding] = Counter()
    for run in runs:
        run_counts = Counter(finding for finding in run.failures if finding.rule != "test-failed")
        for finding, times in run_counts.items():
            counts[finding] = max(counts[finding], times)
    return list(counts.elements())


def _count_tests_run(
    runs: Sequence[ToolResult], tests: dict[str, CaseResult], broken: Sequence[Finding]
) -> int | None:
    if all(run.ran is None for run in runs):
        return None
    unloaded = {finding.subject for finding in broken}
    named = sum(case.status in ("passed", "failed") and key not in unloaded for key, case in tests.items())
    return named + sum(run.ran or 0 for run in runs if not run.tests)


@lru_cache(maxsize=1024)
def _build_case(status: Status, path: str | None, line: int | None) -> CaseResult:
    """Build a test's record. A parametrised test's cases share one, which saves time and memory in a large suite."""
    return CaseResult(status=status, path=path, line=line)


def _stabilise_id(name: str, resolver: PathResolver) -> str:
    """Make a test id the same in every checkout and process, and short enough that a finding does not truncate it."""
    # This is a fast path for an ordinary id.
    if len(name) < _MAX_ID_LENGTH and name.isascii() and name.isprintable() and "0x" not in name:
        return resolver.strip_root(name)
    name = _ADDRESS.sub("0x", strip_controls(resolver.strip_root(name)))
    short = head(name, _MAX_ID_LENGTH)
    if short == name:
        return name
    return short + digest(name, length=12)
