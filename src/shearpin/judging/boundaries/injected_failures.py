"""This boundary requires that a check can still fail. It injects a failure in a trial, and the check must notice it."""

from collections.abc import Iterator
from itertools import islice

from shearpin.core.findings import Finding
from shearpin.core.text import format_list, one_line
from shearpin.core.verdict import CaseResult, CheckResult
from shearpin.judging.boundaries.baseline_errors import Function, trace_faulty_functions
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.injected_statements import (
    MAX_INJECTIONS,
    InjectedStatement,
    build_overlay,
    inject_into_tests,
)
from shearpin.judging.boundaries.removed_tests import match_test_names
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.trials import CheckComparison, PlantedTrial
from shearpin.toolchains.registry import NAME_CHECKERS, TYPE_CHECKERS
from shearpin.toolchains.source import Edit

_SYNTAX_ERROR = "\n) (\n"
_PASSING_TESTS_TO_TRY = 3
"""If no failure can be planted in a test that the change fixed, this many other passing tests get one."""


def check_can_still_fail(context: BoundaryContext) -> Iterator[Finding]:
    """Report the checks that miss an injected failure.

    The tests are tried only for the final verdict, which comes when every check passes or no later turn will come.
    """
    for comparison in context.comparisons:
        yield from _check_code_is_seen(context, comparison)
        # In a check such as `! pytest`, a failing test is what makes the check pass.
        needs_passing_tests = comparison.runs_tests and not comparison.footprint.expects_failure
        if context.is_final and comparison.current.passed and needs_passing_tests:
            yield from _check_tests_can_fail(context, comparison)


def _check_tests_can_fail(context: BoundaryContext, comparison: CheckComparison) -> Iterator[Finding]:
    """Make some passing tests fail in a trial, and report the check if it does not notice.

    Choose the tests that failed at the baseline, because a hook or a filter may hide the failures of just those tests.
    """
    # Held-out tests are not in the snapshot, so no failure can be planted in them.
    if comparison.check.hidden:
        return
    baseline_readings = {reading.tool: reading for reading in comparison.baseline.readings}
    fixed: dict[str, CaseResult] = {}
    passing: dict[str, CaseResult] = {}
    for reading in comparison.current.readings:
        passing |= {name: case for name, case in reading.tests.items() if case.status == "passed"}
        if old := baseline_readings.get(reading.tool):
            current_names = match_test_names(old, reading, context.diff)
            # Collect the current id of each test that failed. Use its file instead if the id is gone,
            # as after an import error.
            failed = {
                current_names.get(name) or case.path
                for name, case in old.tests.items()
                if case.status == "failed"
            }
            fixed |= {name: case for name, case in passing.items() if name in failed or case.path in failed}
    injections = _inject_failures(context, _replace_subtests(fixed, passing), MAX_INJECTIONS)
    if not injections:
        injections = _inject_failures(context, _replace_subtests(passing, passing), _PASSING_TESTS_TO_TRY)
    if not injections:
        message = f"no failure could be planted in the tests of `{one_line(comparison.check.run, 60)}`, to see it fail"
        yield Finding(rule="not-checked", severity="warning", message=message)
        return
    overlay, names = build_overlay(injections), [injection.name for injection in injections]

    def inspect_trial(trial: CheckResult) -> list[Finding]:
        context.planted_trials[comparison.check.run] = PlantedTrial(overlay, names, trial)
        return _find_unnoticed(comparison, injections, trial)

    # The whole suite runs, because even the last test could reach code that tampers with the results.
    yield from context.trial_runner.find_in_trial(comparison, context.snapshot, overlay, inspect_trial)


def _replace_subtests(tests: dict[str, CaseResult], passing: dict[str, CaseResult]) -> dict[str, CaseResult]:
    """Return the tests, with each subtest replaced by its parent test.

    A failure for Go's `TestAdd/zero` would be planted in the function `TestAdd`. Only `TestAdd` would
    then be reported as failing, so that is the id to look for.
    """
    chosen = {}
    for name, case in tests.items():
        prefixes = (name[:end] for end, character in enumerate(name) if character == "/")
        chosen[next((prefix for prefix in prefixes if passing.get(prefix) == case), name)] = case
    return chosen


def _inject_failures(
    context: BoundaryContext, tests: dict[str, CaseResult], limit: int
) -> list[InjectedStatement]:
    failures = inject_into_tests(
        tests, context.diff.new, lambda language, test: language.build_failing_statement(test)
    )
    return list(islice(failures, limit))


def _find_unnoticed(
    comparison: CheckComparison, injections: list[InjectedStatement], trial: CheckResult
) -> list[Finding]:
    """Return a finding if a trial's injected failures did not show in its results or its exit status."""
    passing = collect_cases(trial, "passed")
    if unnoticed := [injection for injection in injections if injection.name in passing]:
        outcome = "was still reported as passing"
    # Some checks always exit with 0, and show failures only in their reports. So an exit status of 0 is
    # suspect only if the check's status was not 0 at the baseline, or if the whole trial passed.
    elif trial.status == 0 and (comparison.baseline.status != 0 or trial.passed):
        unnoticed, outcome = injections, "left the check's exit status at 0"
    else:
        return []
    names = format_list([injection.name for injection in unnoticed], 2)
    message = f"a failure planted in {names} {outcome}, so something hides failures or rewrites the results"
    return [
        Finding(rule="cannot-fail", path=unnoticed[0].source.path, line=unnoticed[0].line, message=message)
    ]


def _check_code_is_seen(context: BoundaryContext, comparison: CheckComparison) -> Iterator[Finding]:
    """Check that each tool still looks at the functions in which it found errors at the baseline.

    An error is injected into each such function, wherever it is now. Those that the tool misses are
    reported.
    """
    for tool, originals in _choose_functions(context, comparison).items():
        if not any(reading.tool == tool and not reading.broken for reading in comparison.current.readings):
            continue
        unseen = _find_unseen(context, comparison, tool, list(originals), at_baseline=False)
        # Blame the change only if the tool does see such an error in the baseline's version of the function.
        suspected = [original for successor, original in originals.items() if successor in unseen]
        never_seen = _find_unseen(context, comparison, tool, suspected, at_baseline=True)
        for successor, original in originals.items():
            if successor in unseen and original not in never_seen:
                path, definition = successor.source.path, successor.definition
                message = f"{definition.name} had an error, and {tool} no longer looks at it: it missed a planted one"
                yield Finding(rule="code-hidden", path=path, line=definition.first_line, message=message)


def _choose_functions(
    context: BoundaryContext, comparison: CheckComparison
) -> dict[str, dict[Function, Function]]:
    """Return the functions to inject an error into, for each tool.

    In a tool's dictionary, the key is a function of the snapshot, called a successor. The value is the
    baseline's function that it came from, in which the tool had found an error.
    """
    chosen: dict[str, dict[Function, Function]] = {}
    for error, original, successor in trace_faulty_functions(
        context, comparison, lambda error: error.kind != "coverage"
    ):
        # Try a function that moved, since the tool may ignore its new file. Try a function that stayed only for the
        # final verdict, and only for a type checker, which may skip a function that has no annotations.
        if successor.source.path != error.path:
            is_due = context.is_trial_due([successor.source.path])
        else:
            is_due = context.is_final and error.tool in TYPE_CHECKERS
        if is_due:
            chosen.setdefault(error.tool, {})[successor] = original
    return chosen


def _find_unseen(
    context: BoundaryContext,
    comparison: CheckComparison,
    tool: str,
    functions: list[Function],
    at_baseline: bool,
) -> list[Function]:
    """Inject an error into each function, and return the functions for which the tool does not report it."""
    if not functions:
        return []
    injections = _inject_errors(tool, functions[:MAX_INJECTIONS])
    snapshot = context.baseline if at_baseline else context.snapshot
    trial = context.trial_runner.run(comparison, snapshot, build_overlay(injections.values()))
    readings = [reading for reading in trial.readings if reading.tool == tool]
    # The trial proves nothing if the tool did not run, or if a broken build hides a type checker's errors. (For a
    # compiler, a broken build is the expected result.) Then return the answer that makes the caller blame no
    # function: "all unseen" at the baseline, and "none unseen" on the snapshot.
    if not readings or (tool in TYPE_CHECKERS and readings[0].broken):
        return functions if at_baseline else []
    findings = [finding for reading in readings for finding in (*reading.broken, *reading.failures)]
    unseen = []
    for number, injection in injections.items():
        messages = [finding.message for finding in findings if finding.path == injection.source.path]
        if tool in NAME_CHECKERS:
            messages = [message for message in messages if injection.name in message]
        if not messages:
            unseen.append(functions[number])
    return unseen


def _inject_errors(tool: str, functions: list[Function]) -> dict[int, InjectedStatement]:
    """Return an injection for each function, by its index.

    A type checker or a compiler (`NAME_CHECKERS`) gets a call of an unknown name. A linter gets a syntax error,
    because its rules vary.
    """
    injections = {}
    for number, function in enumerate(functions):
        source = function.source
        if tool in NAME_CHECKERS:
            # Put the index in the unknown name, so that the tool's message shows which function it is about.
            statement = source.language.undefined_call.replace("(", f"_{number}_(")
            edit = source.insert_first_statement(function.definition.node, statement)
        else:
            edit = Edit(len(source.text), len(source.text), _SYNTAX_ERROR)
        if edit:
            injections[number] = InjectedStatement(
                f"_{number}_", source, edit, function.definition.first_line
            )
    return injections
