"""This module decides whether one verdict is better than another.

Comparing distances is not enough, because one failure can hide others. A syntax error hides every test, the
first command of `lint && test` hides the second, and a runner may stop at its first failure. So fixing a
problem can raise a count, and breaking the build can lower one.

The comparison therefore goes from coarse to fine. It takes the checks in the spec's order, and the first that
changed decides. Within a check it compares the severity, then the build failures and the counts of the tools
that ran both times, and then which tools ran at all.

In one tool's result, `ran` is the number of tests that ran, or None if the tool runs no tests, and `broken`
lists the build errors. A check's `signature` is a digest of its failure that ignores times and paths.
"""

from enum import StrEnum
from typing import NamedTuple

from shearpin.core.exam.result import ExamResult
from shearpin.core.goal import status as goal_status
from shearpin.core.state import RunState, Step
from shearpin.core.verdict import CheckResult, ToolResult, Verdict

_ToolPair = tuple[ToolResult, ToolResult]
"""The old and the new result of one tool."""


class VerdictChange(StrEnum):
    BETTER = "better"
    DIFFERENT = "different"
    """A broken build, or a check that counts nothing, now fails in another way.

    This is taken for progress, because such a check can give no better sign of it.
    """
    SAME = "same"
    WORSE = "worse"

    @property
    def is_progress(self) -> bool:
        return self in (VerdictChange.BETTER, VerdictChange.DIFFERENT)


class TurnAssessment(NamedTuple):
    """The meaning of a verdict for its run. See the `Judged` event for what each field means."""

    worse: bool = False
    closer: bool = False
    progress: bool = False
    repeats: int | None = None


def assess_turn(
    state: RunState, turn: int, verdict: Verdict, before: Verdict, best: Verdict
) -> TurnAssessment:
    """Compare a turn's verdict with the verdict that the turn started from, and with the best so far.

    The three verdicts must be complete. The state holds only abridged ones, which do not list the tests.
    """
    repeats = _find_recurrence(state, state.steps[turn], verdict.abridge())
    if verdict.violations:
        return TurnAssessment(repeats=repeats)
    against_best = compare_verdicts(best, verdict)
    if against_best is VerdictChange.SAME and verdict.passed:
        return TurnAssessment(progress=repeats is None and _does_unchecked_work(state, turn), repeats=repeats)
    if against_best is VerdictChange.SAME:
        # Count no progress for a turn that only equals the best, even if it improves on a held turn.
        return TurnAssessment(repeats=repeats)
    worse = against_best is VerdictChange.WORSE
    change = compare_verdicts(before, verdict)
    if change is VerdictChange.BETTER:
        return TurnAssessment(worse=worse, closer=True, progress=True)
    return TurnAssessment(worse=worse, progress=change.is_progress and repeats is None, repeats=repeats)


def _does_unchecked_work(state: RunState, turn: int) -> bool:
    """Return True if a turn advances work that no check measures: a refactor, a request, or the agent's open tasks."""
    if not goal_status.has_checkable_goal(state) or goal_status.is_request_open(state):
        return True

    def count_open_tasks(step: Step) -> int:
        if step.end and step.end.tasks:
            return step.end.tasks.open_count
        return 0

    # The count must reach a new low, so that an agent cannot go on for ever by adding tasks and ticking them.
    earlier_counts = [
        count_open_tasks(step)
        for step in goal_status.list_turns_since_request(state)
        if step.result == "kept" and step.verdict and step.verdict.passed
    ]
    return count_open_tasks(state.steps[turn]) < min(earlier_counts, default=0)


def _find_recurrence(state: RunState, step: Step, verdict: Verdict) -> int | None:
    """Find an earlier step whose state this turn came back to.

    That step had the same tree, or it failed in the same way and had the same content in one of the files that
    this turn wrote. Comparing file by file detects flapping even while some other file keeps changing.
    """
    # A turn that a person has consented to comes back to a refused state on purpose.
    if not step.end or step.retry_of is not None:
        return None
    for earlier in state.steps[: step.number]:
        if not earlier.verdict or earlier.result == "unchanged" or earlier.number == step.parent:
            continue
        if state.snapshot(earlier.number).tree == step.end.snapshot.tree:
            return earlier.number
        # A verdict that passes has no failure to come back to, so restoring a file is then ordinary work.
        if verdict.passed or _outline_failure(earlier.verdict) != _outline_failure(verdict):
            continue
        for path, (_, new_hash) in step.end.changes.items():
            if earlier.file_hashes.get(path, state.baseline_hashes[path]) == new_hash:
                return earlier.number
    return None


def _outline_failure(verdict: Verdict) -> tuple[list[str], set[tuple[str, str | None]]]:
    """Return a value that is equal for two verdicts if their checks fail alike and they break the same boundaries."""
    signatures = [check.signature for check in verdict.checks]
    if verdict.exam and verdict.exam.shown:
        signatures.append(verdict.exam.shown.id)
    return signatures, {(finding.rule, finding.path) for finding in verdict.violations}


def compare_verdicts(old: Verdict, new: Verdict) -> VerdictChange:
    """Compare two verdicts. The first check that changed decides, unless the build was broken or fixed."""
    changes = []
    for old_check, new_check in zip(old.checks, new.checks, strict=True):
        change = _compare_check(old_check, new_check)
        if change is VerdictChange.WORSE and new_check.broken and not old.broken:
            return VerdictChange.WORSE
        changes.append(change)
    if old.broken and not new.broken:
        return VerdictChange.BETTER
    for change in changes:
        if change in (VerdictChange.BETTER, VerdictChange.WORSE):
            return change
    if VerdictChange.DIFFERENT in changes:
        return VerdictChange.DIFFERENT
    if old.exam and new.exam:
        return _compare_exams(old.exam, new.exam)
    return VerdictChange.SAME


def _compare_exams(old: ExamResult, new: ExamResult) -> VerdictChange:
    if old.is_broken != new.is_broken:
        return _compare_numbers(old.is_broken, new.is_broken)
    if old.failing == new.failing and old.shown and new.shown:
        # The builder is shown the same test for as long as that test fails. So a different test means that a
        # turn has fixed the earlier one. A file that does not load reports only the first name that is
        # missing, so a different error message is progress too.
        lacks_something_else = new.shown.does_not_load and old.shown.message != new.shown.message
        if old.shown.id != new.shown.id or lacks_something_else:
            return VerdictChange.DIFFERENT
    return _compare_numbers(old.failing, new.failing)


def find_newly_failing_tests(old: CheckResult, new: CheckResult) -> set[str]:
    """Return the ids of the tests that fail now and passed before."""
    new_failures = find_failing_tests(new) - find_failing_tests(old)
    # If the old result does not name its passing tests, assume that every new failure passed before. That is
    # the case when the results were parsed from text output, which names only the failures.
    passes_are_unnamed = any(reading.ran and not reading.tests for reading in old.readings)
    if passes_are_unnamed or old.passed:
        return new_failures
    passed_before = set()
    for reading in old.readings:
        passed_before |= _select_tests(reading, "passed")
    return new_failures & passed_before


def find_failing_tests(check: CheckResult) -> set[str]:
    """Return the ids of the tests that fail in this check."""
    names = set()
    for reading in check.readings:
        for finding in reading.failures:
            if finding.rule == "test-failed" and finding.subject:
                names.add(finding.subject)
    return names


def _compare_numbers(old: float, new: float) -> VerdictChange:
    """Compare two numbers, of which the lower is the better."""
    if new == old:
        return VerdictChange.SAME
    if new < old:
        return VerdictChange.BETTER
    return VerdictChange.WORSE


def _rank_severity(check: CheckResult) -> int:
    """Rank how badly a check fails, from 0 (it passes) to 3 (it cannot run at all)."""
    if check.passed:
        return 0
    if check.unusable:
        return 3
    if check.crash:
        return 2
    return 1


def _compare_check(old: CheckResult, new: CheckResult) -> VerdictChange:
    # An idle check passes only because it does not apply yet, like `changed` before any file has changed.
    if old.idle or new.idle:
        return VerdictChange.SAME
    if _rank_severity(old) != _rank_severity(new) or new.passed or new.unusable:
        return _compare_numbers(_rank_severity(old), _rank_severity(new))

    old_tools = {reading.tool: reading for reading in old.readings}
    new_tools = {reading.tool: reading for reading in new.readings}
    # In `lint && test`, a tool appears when the one before it is fixed, and disappears when that one breaks.
    # So only the tools that ran both times can be compared by their counts.
    pairs = [(old_tools[tool], new_tools[tool]) for tool in old_tools if tool in new_tools]
    if not old.broken and not new.broken and (change := _compare_count_at_zero(pairs)):
        return change
    change = _compare_tools(pairs)
    if change is not VerdictChange.SAME:
        return change
    if old_tools.keys() != new_tools.keys():
        lost = [reading for tool, reading in old_tools.items() if tool not in new_tools]
        gained = [reading for tool, reading in new_tools.items() if tool not in old_tools]
        return _compare_which_tools_ran(old, new, lost, gained)
    if _fails_in_another_way(old, new, pairs):
        return VerdictChange.DIFFERENT
    return VerdictChange.SAME


def _compare_count_at_zero(pairs: list[_ToolPair]) -> VerdictChange | None:
    """If the number from a check's `count` pattern has just reached zero or just left it, compare by that alone.

    At zero the distance switches to the number of failing tests. That can look like a rise, although
    those tests were failing before too.
    """
    for old, new in pairs:
        if old.tool == "count" and (old.count == 0) != (new.count == 0):
            return _compare_numbers(old.count, new.count)
    return None


def _compare_which_tools_ran(
    old: CheckResult, new: CheckResult, lost: list[ToolResult], gained: list[ToolResult]
) -> VerdictChange:
    """Compare by the tools that ran only before (`lost`) or only now (`gained`).

    A check that gets further is better, as when `lint && test` now reaches the tests.
    """
    if lost and gained:
        ran_tests_before = any(reading.ran for reading in lost)
        runs_tests_now = any(reading.ran for reading in gained)
        if runs_tests_now and not ran_tests_before:
            return VerdictChange.BETTER
        if ran_tests_before and not runs_tests_now:
            return VerdictChange.WORSE
        return _compare_numbers(_rank_distance(old), _rank_distance(new))
    if lost:
        if old.broken and not new.broken:
            return VerdictChange.BETTER
        return VerdictChange.WORSE
    if new.broken and not old.broken:
        return VerdictChange.WORSE
    return VerdictChange.BETTER


def _rank_distance(check: CheckResult) -> float:
    """Return the check's distance, which is infinite for a broken build."""
    if check.distance is None:
        return float("inf")
    return check.distance


def _fails_in_another_way(old: CheckResult, new: CheckResult, pairs: list[_ToolPair]) -> bool:
    # Look for a build error that has gone, even if their number is the same. A module shows only its first
    # failure to load, so fixing one error may reveal the next.
    for old_tool, new_tool in pairs:
        if _list_build_errors(old_tool) - _list_build_errors(new_tool):
            return True
    has_count = any(reading.count or reading.broken for reading in new.readings)
    return not has_count and old.signature != new.signature


def _compare_tools(pairs: list[_ToolPair]) -> VerdictChange:
    """Compare the tools that ran both times: by build errors, then by counts, then by coverage."""
    errors_before = sum(len(old.broken) for old, _ in pairs)
    errors_after = sum(len(new.broken) for _, new in pairs)
    if 0 < errors_before < errors_after and all(_reached_next_phase(old, new) for old, new in pairs):
        # More build errors are not worse if all of the old ones are fixed, because the old ones hid the new.
        return VerdictChange.SAME
    if errors_before != errors_after:
        return _compare_numbers(errors_before, errors_after)
    change = _compare_counts([(old, new) for old, new in pairs if old.tool != "coverage"])
    if change is not VerdictChange.SAME:
        return change
    # Compare coverage last and separately. Its count is in percentage points, which cannot be added to a
    # number of tests, and it falls when a test fails.
    return _compare_counts([(old, new) for old, new in pairs if old.tool == "coverage"])


def _compare_counts(pairs: list[_ToolPair]) -> VerdictChange:
    """Compare the total counts, allowing for failures that are hidden now and for those that were hidden before."""
    before = sum(old.count for old, _ in pairs)
    after = sum(new.count for _, new in pairs)
    after += sum(_count_unreached_failures(old, new) for old, new in pairs)
    revealed = sum(_count_revealed_failures(old, new) for old, new in pairs)
    if after - revealed < before:
        return VerdictChange.BETTER
    if after > before:
        return VerdictChange.WORSE
    return VerdictChange.SAME


def _reached_next_phase(old: ToolResult, new: ToolResult) -> bool:
    """Return True if a compiler got past all of its old errors, and now reports code that it had not reached."""
    has_old_errors = bool(_list_build_errors(old) & _list_build_errors(new))
    return not has_old_errors and (new.ran or 0) >= (old.ran or 0)


def _list_build_errors(reading: ToolResult) -> set[tuple[str | None, str]]:
    return {(finding.path, finding.message) for finding in reading.broken}


def _select_tests(reading: ToolResult, status: str) -> set[str]:
    return {name for name, case in reading.tests.items() if case.status == status}


def _was_not_run(reading: ToolResult, test: str) -> bool:
    return test not in reading.tests or reading.tests[test].status == "not-run"


def _count_unreached_failures(old: ToolResult, new: ToolResult) -> int:
    """Count the tests that failed before and that the runner no longer reaches. They are not fixed."""
    if new.complete:
        return 0
    return sum(_was_not_run(new, test) for test in _select_tests(old, "failed"))


def _count_revealed_failures(old: ToolResult, new: ToolResult) -> int:
    """Count the failing tests that had been kept from running by a failure that is now fixed."""
    failed_before = _select_tests(old, "failed")
    if not any(test not in new.tests or new.tests[test].status == "passed" for test in failed_before):
        return 0
    return sum(_was_not_run(old, test) for test in _select_tests(new, "failed"))
