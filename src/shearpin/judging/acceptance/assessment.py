"""The verdict on a plan. The spec's checks are its evidence, and two checks of its own take their place."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from shearpin.core.findings import Finding
from shearpin.core.progress import failing_tests
from shearpin.core.spec import Plan
from shearpin.core.text import listed, one_line, tail
from shearpin.core.verdict import CheckResult, ToolResult, Verdict
from shearpin.judging.acceptance.new_tests import UNBUILT, NewTestResults
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.checks import baseline_checks
from shearpin.judging.checks.case_results import cases_of
from shearpin.judging.checks.failure_signature import signature
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.trials import CheckComparison, new_failures
from shearpin.toolchains.languages import language_of
from shearpin.toolchains.registry import NAME_CHECKERS

DEFERRED = "keep-deferred"
"""The rule of the warning about a `keep` check that the new tests break. Its subject is the check's place."""
_PLAN, _TESTS = "a plan is written", "new acceptance tests run and fail"


def at_baseline(plan: Plan, first: Verdict, roles: FileRoles, writes: PathPatterns, folder: str) -> Verdict:
    """A check that cannot run is an error, unless it only lacks a path that the plan is yet to write."""
    shown = first.checks[0]
    tests = _result(_TESTS, [_no_tests(plan)], shown)
    unusable = (c for c in first.checks if c.unusable and not _awaits(c, plan, writes, folder))
    return Verdict(checks=(_plan(plan, roles, [], shown), next(unusable, tests)))


def assess(
    plan: Plan,
    hearing: BoundaryContext,
    done: list[CheckComparison],
    keeps: list[CheckComparison],
    logs: Path,
) -> Verdict:
    diff, tally = hearing.diff, NewTestResults(hearing.diff, hearing.lab.bench.site.folder)
    visible = [probe for probe in done if probe.check.run and not probe.check.hidden]
    runners = [probe for probe in visible if probe.runs_tests]
    for probe in runners:
        tally.count(probe, (logs / probe.now.log).read_text("utf-8", errors="replace"))
    # Beside a test runner, an unknown command is more likely a formatter, unless the plan had to write it.
    warnings = list(_by_exit_status([p for p in visible if p.first.unusable or not runners], tally))
    faults = [*tally.faults, *(f for probe in runners for f in _regressions(hearing, probe, tally))]
    faults += (_unusable(probe.now) for probe in visible if probe.now.unusable)
    idle = [*tally.idle, *(tally.unseen() if runners or not tally.failing else ())]
    if tally.failing:
        warnings += (finding.model_copy(update={"severity": "warning"}) for finding in idle)
    else:
        faults += idle or ([] if faults else [_no_tests(plan)])
    warnings += [*_lint(hearing, [*visible, *keeps]), *_deferred(keeps)]
    shown = (runners or done)[0].now
    prose = [path for path in diff.changes if not language_of(path) and diff.new.text(path).strip()]
    prose = [path for path in prose if diff.old.text(path).split() != diff.new.text(path).split()]
    tests = _result(_TESTS, list(dict.fromkeys(faults)), shown, len(tally.failing))
    return Verdict(checks=(_plan(plan, hearing.roles, prose, shown), tests), findings=tuple(warnings))


def _awaits(check: CheckResult, plan: Plan, writes: PathPatterns, folder: str) -> bool:
    paths = {posixpath.normpath(word) for word in re.findall(r"[\w./-]+", check.unusable or "")}
    above = {str(parent) for entry in plan.writes for parent in PurePosixPath(entry).parents} - {"."}
    named = paths & above or any(posixpath.join(folder, path) in writes for path in paths)
    return bool(named) and check.cannot_start


def _plan(plan: Plan, roles: FileRoles, prose: list[str], shown: CheckResult) -> CheckResult:
    """Where `writes` names only tests, they are the plan."""
    places = [entry for entry in plan.writes if not roles.is_test_side(entry.rstrip("/") + "/")]
    places = [entry for entry in places if not roles.is_test_side(entry) and entry[0] != "!"]
    written = not places or any(not roles.is_test_side(path) for path in prose)
    missing = [] if written else [Finding(rule="no-plan", message=f"write the plan, in {places[0]}")]
    return _result(_PLAN, missing, shown)


def _no_tests(plan: Plan) -> Finding:
    message = f"no new test with an assertion fails; write such tests, within {listed(list(plan.writes), 6)}"
    return Finding(rule="no-acceptance-test", message=message)


def _unusable(check: CheckResult) -> Finding:
    return Finding(rule="check-failed", message=f"`{one_line(check.command, 80)}` {check.unusable}")


def _result(label: str, faults: list[Finding], shown: CheckResult, tests: int | None = None) -> CheckResult:
    """Its distance is 1 however many the faults, so that a draft with a slip in it is kept and can be mended."""
    readings = (
        ToolResult(tool="plan", count=bool(faults), failures=tuple(faults), ran=None if faults else tests),
    )
    return CheckResult(
        command=label,
        passed=not faults,
        status=int(bool(faults)),
        readings=readings,
        signature=signature(1, readings, "") if faults else "",
        log=shown.log,
    )


def _regressions(
    hearing: BoundaryContext, probe: CheckComparison, tally: NewTestResults
) -> Iterator[Finding]:
    """The tests that passed and now fail. Those that the new failures hide are run without the new tests."""
    passed = cases_of(probe.first, "passed")
    ran = {name for name, case in cases_of(probe.now).items() if case.status != "not-run"}
    results = [probe.now]
    if tally.failing and not tally.faults and passed.keys() - ran:
        without = {path: hearing.diff.original(path) for path, _ in tally.failing}
        results.append(hearing.lab.run(probe, hearing.snapshot, without))
    for result in results:
        fresh = failing_tests(result) - failing_tests(probe.first)
        for failure in (failure for failure in result.failures if failure.subject in fresh):
            case = passed.get(failure.subject or "")
            old = case or (not passed and failure.path not in hearing.diff.changes)
            if old and ((case and case.path) or failure.path or "") not in hearing.unlock:
                message = f"{failure.subject} passed, and now fails: {one_line(failure.message, 300)}"
                yield failure.model_copy(update={"message": message})


def _by_exit_status(probes: list[CheckComparison], tally: NewTestResults) -> Iterator[Finding]:
    """A check whose tests the judge cannot read counts as one test, if it has come to fail."""
    for probe in (probe for probe in probes if probe.is_opaque and not probe.now.passed):
        now, command = probe.now, one_line(probe.check.run, 80)
        if now.crash and not UNBUILT.search(now.crash.message):
            tally.faults.append(now.crash)
        elif not now.unusable and (probe.first.passed or probe.first.broken or now.count > probe.first.count):
            tally.failing.add(("", command))
            message = (
                f"the judge cannot read the tests behind `{command}`, so see that it fails for want of the "
                f"feature: {one_line(tail(now.tail, 200))}"
            )
            yield Finding(rule="not-checked", severity="warning", message=message)


def _lint(hearing: BoundaryContext, probes: list[CheckComparison]) -> Iterator[Finding]:
    """A type checker's complaints go when the feature comes. A linter's may not."""
    for probe in probes:
        for finding in new_failures(probe.first, probe.now, probe.tools - NAME_CHECKERS):
            if finding.rule == "diagnostic" and finding.path in hearing.diff.changes:
                message = f"{finding.message}; mend this before the build, which may not touch the file"
                yield finding.model_copy(update={"severity": "warning", "message": message})


def _deferred(keeps: list[CheckComparison]) -> Iterator[Finding]:
    for number, probe in enumerate(keeps):
        if baseline_checks.unfit(probe.check.model_copy(update={"at_most": None}), probe.now):
            message = (
                f"`{one_line(probe.check.label, 80)}` fails with the new tests, so the build must make it pass "
                "by its end, and not after every turn"
            )
            yield Finding(rule=DEFERRED, severity="warning", subject=str(number), message=message)
