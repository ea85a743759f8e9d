"""This module gives the verdict on a plan.

In a planning run, an agent writes a plan and failing acceptance tests, within the paths in `plan.writes`.
A later run, called the build, has to make those tests pass.

The spec's checks are only evidence here: its `done` checks, which pass once the goal is met, and its
`keep` checks, which must hold after every turn. The verdict has two checks of its own in their place:
that a plan is written, and that new acceptance tests run and fail.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.spec import Plan
from shearpin.core.text import format_list, one_line, tail
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult, Verdict
from shearpin.judging.acceptance.new_tests import MISSING_CODE_ERROR, NewTestResults
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.checks import baseline_checks
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.checks.failure_signature import compute_signature
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.trials import CheckComparison, find_new_failures
from shearpin.toolchains.languages import find_language
from shearpin.toolchains.registry import NAME_CHECKERS

KEEP_DEFERRED_RULE = "keep-deferred"
"""The rule of the warning about a `keep` check that the new tests break. Its subject is the check's index in `keep`."""
_PLAN_LABEL, _TESTS_LABEL = "a plan is written", "new acceptance tests run and fail"


def assess_baseline(
    plan: Plan, baseline: Verdict, roles: FileRoles, writes: PathPatterns, folder: str
) -> Verdict:
    """Return the verdict before any planning.

    A check that cannot run is an error, unless it only lacks a path that the plan is yet to write.
    """
    # The verdict's own checks run no command, so they point to the log of the spec's first check.
    log = baseline.checks[0].log
    tests = _make_result(_TESTS_LABEL, [_report_no_tests(plan)], log)
    unusable = (
        check
        for check in baseline.checks
        if check.unusable and not _lacks_planned_path(check, plan, writes, folder)
    )
    return Verdict(checks=(_check_plan_is_written(plan, roles, documents=[], log=log), next(unusable, tests)))


def assess_plan(
    plan: Plan,
    context: BoundaryContext,
    done: list[CheckComparison],
    keeps: list[CheckComparison],
    logs: Path,
) -> Verdict:
    """Return the verdict on a draft of the plan. `logs` is the folder that holds the checks' logs."""
    visible = [comparison for comparison in done if comparison.check.run and not comparison.check.hidden]
    test_checks = [comparison for comparison in visible if comparison.runs_tests]
    new_tests = NewTestResults(context.diff, context.trial_runner.check_runner.workspace.folder)
    for comparison in test_checks:
        new_tests.add_check(comparison, (logs / comparison.current.log).read_text("utf-8", errors="replace"))
    warnings: list[Finding] = []
    for comparison in visible:
        # Judge a check by its exit status only if no check has readable tests, or if this check could not run
        # at the baseline, as when the plan had to write its script. In any other case, a command whose output
        # cannot be read is more likely a formatter than a test runner.
        if comparison.baseline.unusable or not test_checks:
            warnings += _count_by_exit_status(comparison, new_tests)

    errors = list(new_tests.errors)
    for comparison in test_checks:
        errors += _find_broken_tests(context, comparison, new_tests)
    errors += (_report_unusable(comparison.current) for comparison in visible if comparison.current.unusable)
    # A new test "counts" if it fails because the feature is missing. These findings are about new tests that
    # do not count but do no harm, such as one that passes already.
    harmless = list(new_tests.harmless_findings)
    # Report the files of new tests that no runner collected. Skip that if only an exit status shows the
    # failure, because the judge then cannot tell which files were collected.
    if test_checks or not new_tests.failing:
        harmless += new_tests.find_uncollected_files()
    # If at least one new test counts, the findings about the others are only warnings. If none counts, they
    # become errors, which explain why the draft fails.
    if new_tests.failing:
        warnings += (finding.model_copy(update={"severity": "warning"}) for finding in harmless)
    else:
        errors = [*errors, *harmless] or [_report_no_tests(plan)]
    warnings += [*_warn_about_lint(context, [*visible, *keeps]), *_find_deferred_keeps(keeps)]

    log = (test_checks or done)[0].current.log
    plan_result = _check_plan_is_written(plan, context.roles, _list_changed_documents(context.diff), log)
    tests_result = _make_result(
        _TESTS_LABEL, list(dict.fromkeys(errors)), log, test_count=len(new_tests.failing)
    )
    return Verdict(checks=(plan_result, tests_result), findings=tuple(warnings))


def _list_changed_documents(diff: Diff) -> list[str]:
    """Return the changed files that are not code and not empty, and that differ in more than white space."""
    documents = [path for path in diff.changes if not find_language(path) and diff.new.text(path).strip()]
    return [path for path in documents if diff.old.text(path).split() != diff.new.text(path).split()]


def _lacks_planned_path(check: CheckResult, plan: Plan, writes: PathPatterns, folder: str) -> bool:
    """Return whether a check cannot start only because a path is missing that the plan is expected to
    create.

    That is a path in `writes`, or a folder above one.
    """
    paths = {posixpath.normpath(word) for word in re.findall(r"[\w./-]+", check.unusable or "")}
    parents = {str(parent) for entry in plan.writes for parent in PurePosixPath(entry).parents} - {"."}
    names_planned_path = bool(paths & parents) or any(
        posixpath.join(folder, path) in writes for path in paths
    )
    return names_planned_path and check.cannot_start


def _check_plan_is_written(plan: Plan, roles: FileRoles, documents: list[str], log: str) -> CheckResult:
    """Require a changed document outside the tests, unless `writes` names only tests. The tests are then the plan."""
    # Find the entries of `writes` in which a plan could go. An entry may name a folder or a file, so test it
    # both ways, and drop it if either is test-side. Drop `!` exclusions too.
    entries = [entry for entry in plan.writes if not roles.is_test_side(entry.rstrip("/") + "/")]
    entries = [entry for entry in entries if not roles.is_test_side(entry) and entry[0] != "!"]
    errors = []
    if entries and all(roles.is_test_side(path) for path in documents):
        errors.append(Finding(rule="no-plan", message=f"write the plan, in {entries[0]}"))
    return _make_result(_PLAN_LABEL, errors, log)


def _report_no_tests(plan: Plan) -> Finding:
    message = (
        f"no new test with an assertion fails; write such tests, within {format_list(list(plan.writes), 6)}"
    )
    return Finding(rule="no-acceptance-test", message=message)


def _report_unusable(check: CheckResult) -> Finding:
    return Finding(rule="check-failed", message=f"`{one_line(check.command, 80)}` {check.unusable}")


def _make_result(label: str, errors: list[Finding], log: str, test_count: int | None = None) -> CheckResult:
    if not errors:
        readings = (ToolResult(tool="plan", count=0, ran=test_count),)
        return CheckResult(command=label, passed=True, status=0, readings=readings, log=log)
    # The distance is 1 however many errors there are, so that a draft with a mistake is kept and can be fixed.
    readings = (ToolResult(tool="plan", count=1, failures=tuple(errors)),)
    return CheckResult(
        command=label,
        passed=False,
        status=1,
        readings=readings,
        signature=compute_signature(status=1, readings=readings, output=""),
        log=log,
    )


def _find_broken_tests(
    context: BoundaryContext, comparison: CheckComparison, new_tests: NewTestResults
) -> Iterator[Finding]:
    """Yield the old tests that passed and now fail.

    If the new failures keep some old tests from running, the check is also run without the new tests.
    """
    passed = collect_cases(comparison.baseline, "passed")
    ran = {name for name, case in collect_cases(comparison.current).items() if case.status != "not-run"}
    results = [comparison.current]
    if new_tests.failing and not new_tests.errors and passed.keys() - ran:
        overlay = {path: context.diff.get_original(path) for path, _ in new_tests.failing}
        results.append(context.trial_runner.run(comparison, context.snapshot, overlay))
    for result in results:
        newly_failing = find_failing_tests(result) - find_failing_tests(comparison.baseline)
        for failure in result.failures:
            if failure.subject in newly_failing and _is_protected_test(context, failure, passed):
                message = f"{failure.subject} passed, and now fails: {one_line(failure.message, 300)}"
                yield failure.model_copy(update={"message": message})


def _is_protected_test(context: BoundaryContext, failure: Finding, passed: dict[str, CaseResult]) -> bool:
    """Return whether a failure is that of a test which passed at the baseline, in a file that is not unlocked."""
    if case := passed.get(failure.subject or ""):
        return (case.path or failure.path or "") not in context.unlock
    # If the runner does not list its passing tests, assume that every test in an unchanged file passed before.
    return (
        not passed and failure.path not in context.diff.changes and (failure.path or "") not in context.unlock
    )


def _count_by_exit_status(comparison: CheckComparison, new_tests: NewTestResults) -> Iterator[Finding]:
    """Count a check whose tests the judge cannot read as one new test, if it has started to fail. Yield a warning."""
    baseline, current = comparison.baseline, comparison.current
    if not comparison.is_opaque or current.passed:
        return
    is_new_failure = baseline.passed or baseline.broken or current.count > baseline.count
    if current.crash and not MISSING_CODE_ERROR.search(current.crash.message):
        new_tests.errors.append(current.crash)
    elif not current.unusable and is_new_failure:
        command = one_line(comparison.check.run, 80)
        # The test's file is unknown, so leave the path empty and use the command as the test's name.
        new_tests.failing.add(("", command))
        message = (
            f"the judge cannot read the tests behind `{command}`, so check that it fails because the feature "
            f"is missing: {one_line(tail(current.tail, 200))}"
        )
        yield Finding(rule="not-checked", severity="warning", message=message)


def _warn_about_lint(context: BoundaryContext, comparisons: list[CheckComparison]) -> Iterator[Finding]:
    """Warn about a linter's new findings in the changed files, because the build may not edit those files to fix them.

    Type checkers and compilers are left out, because their errors go away once the feature exists.
    """
    for comparison in comparisons:
        for finding in find_new_failures(
            comparison.baseline, comparison.current, comparison.tools - NAME_CHECKERS
        ):
            if finding.rule == "diagnostic" and finding.path in context.diff.changes:
                message = f"{finding.message}; fix this before the build, which may not touch the file"
                yield finding.model_copy(update={"severity": "warning", "message": message})


def _find_deferred_keeps(keeps: list[CheckComparison]) -> Iterator[Finding]:
    """Warn about each `keep` check that the new tests break. The build has to make it pass only by its last turn."""
    for number, comparison in enumerate(keeps):
        # `at_most` lets a check go on failing as it did at the baseline. Do not defer such a check, because
        # the build need not fix those failures, and so may never make it pass.
        if comparison.check.at_most and not comparison.baseline.passed:
            continue
        # Ask whether the check could be enforced with the plan as its baseline. Clear `at_most`,
        # which excuses any failure.
        if baseline_checks.explain_unusable_keep(
            comparison.check.model_copy(update={"at_most": None}), comparison.current
        ):
            message = (
                f"`{one_line(comparison.check.label, 80)}` fails with the new tests, so the build must make it pass "
                "by its end, and not after every turn"
            )
            yield Finding(rule=KEEP_DEFERRED_RULE, severity="warning", subject=str(number), message=message)
