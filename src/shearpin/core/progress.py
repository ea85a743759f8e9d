"""Whether one verdict is better than another."""

from enum import StrEnum
from typing import NamedTuple

from shearpin.core.state import RunState, Step
from shearpin.core.verdict import CheckResult, ToolResult, Verdict


class VerdictChange(StrEnum):
    BETTER = "better"
    DIFFERENT = "different"
    """A broken build, or a check with no count, fails in another way, which is all the progress that it can show."""
    SAME = "same"
    WORSE = "worse"

    @property
    def is_progress(self) -> bool:
        return self in (VerdictChange.BETTER, VerdictChange.DIFFERENT)


class TurnAssessment(NamedTuple):
    """What a verdict means for its run. `Judged` records these fields, and describes them."""

    worse: bool = False
    closer: bool = False
    progress: bool = False
    repeats: int | None = None


def assess(state: RunState, turn: int, verdict: Verdict, before: Verdict, best: Verdict) -> TurnAssessment:
    """Weigh a turn's verdict against the one that the turn started from, and against the best so far.

    The three verdicts must be whole. The state holds only abridged ones, which do not list the tests.
    """
    repeats = _find_recurrence(state, state.steps[turn], verdict.abridged())
    if verdict.violations:
        return TurnAssessment(repeats=repeats)
    against_best = compare(best, verdict)
    worse = against_best is VerdictChange.WORSE
    # Within `slack`, coming back to where the best already was is no progress.
    change = VerdictChange.SAME if against_best is VerdictChange.SAME else compare(before, verdict)
    if change is VerdictChange.BETTER:
        return TurnAssessment(worse=worse, closer=True, progress=True)
    return TurnAssessment(worse=worse, progress=change.is_progress and repeats is None, repeats=repeats)


def _find_recurrence(state: RunState, step: Step, verdict: Verdict) -> int | None:
    """Find the earlier step that had this same tree or, failing alike, one of the files that this turn wrote.

    Going file by file sees a flap even while some other file keeps changing.
    """
    if not step.end:
        return None
    for earlier in state.steps[: step.number]:
        if not earlier.verdict or earlier.result == "unchanged" or earlier.number == step.parent:
            continue
        if state.snapshot(earlier.number).tree == step.end.snapshot.tree:
            return earlier.number
        if _outline_failure(earlier.verdict) == _outline_failure(verdict) and any(
            earlier.files.get(path, state.originals[path]) == new
            for path, (_, new) in step.end.changes.items()
        ):
            return earlier.number
    return None


def _outline_failure(verdict: Verdict) -> tuple[list[str], set[tuple[str, str | None]]]:
    return [check.signature for check in verdict.checks], {(f.rule, f.path) for f in verdict.violations}


def compare(old: Verdict, new: Verdict) -> VerdictChange:
    """The first check that moved decides, except that breaking any check's build is worse than all."""
    pairs = list(zip(old.checks, new.checks, strict=True))
    changes = [_compare_check(*pair) for pair in pairs]
    if not old.broken and any(
        c is VerdictChange.WORSE and n.broken for c, (_, n) in zip(changes, pairs, strict=True)
    ):
        return VerdictChange.WORSE
    if old.broken and not new.broken:
        return VerdictChange.BETTER
    moved = (change for change in changes if change in (VerdictChange.BETTER, VerdictChange.WORSE))
    return next(moved, VerdictChange.DIFFERENT if VerdictChange.DIFFERENT in changes else VerdictChange.SAME)


def newly_failing(old: CheckResult, new: CheckResult) -> set[str]:
    """The tests that fail now and did not before."""
    passed = {name for r in old.readings for name, case in r.tests.items() if case.status == "passed"}
    # A reader of prose knows only the failing tests by name, so any new name may have passed before.
    nameless = any(reading.ran and not reading.tests for reading in old.readings)
    fresh = failing_tests(new) - failing_tests(old)
    return fresh if nameless or old.passed else fresh & passed


def failing_tests(check: CheckResult) -> set[str]:
    return {f.subject for r in check.readings for f in r.failures if f.rule == "test-failed" and f.subject}


def _lower_is_better(old: float, new: float) -> VerdictChange:
    return VerdictChange.SAME if old == new else VerdictChange.BETTER if new < old else VerdictChange.WORSE


def _severity(check: CheckResult) -> int:
    return 0 if check.passed else 3 if check.unusable else 2 if check.crash else 1


def _compare_check(old: CheckResult, new: CheckResult) -> VerdictChange:
    if old.idle or new.idle:
        return VerdictChange.SAME
    if _severity(old) != _severity(new) or new.passed or new.unusable:
        return _lower_is_better(_severity(old), _severity(new))
    before, after = ({reading.tool: reading for reading in check.readings} for check in (old, new))
    counts = [side["count"].count for side in (before, after) if "count" in side]
    if len(counts) == 2 and counts.count(0) == 1 and not old.broken and not new.broken:
        # At zero the distance becomes the failing tests, which were there before too.
        return _lower_is_better(*counts)
    # In `lint && test`, a tool appears when the one before it is mended and goes when that one breaks.
    # So only the tools that ran both times can be compared.
    change = _compare_readings([(before[tool], after[tool]) for tool in before if tool in after])
    lost = [reading for tool, reading in before.items() if tool not in after]
    gained = [reading for tool, reading in after.items() if tool not in before]
    if change is not VerdictChange.SAME:
        return change
    if lost and gained:
        tested, tests = (any(reading.ran for reading in side) for side in (lost, gained))
        if tested != tests:
            return VerdictChange.BETTER if tests else VerdictChange.WORSE
        return _lower_is_better(_weight(old), _weight(new))
    if lost:
        return VerdictChange.BETTER if old.broken and not new.broken else VerdictChange.WORSE
    if gained:
        return VerdictChange.WORSE if new.broken and not old.broken else VerdictChange.BETTER
    if any(_got_past(before[tool], reading) for tool, reading in after.items()):
        return VerdictChange.DIFFERENT
    uncounted = not any(reading.count or reading.broken for reading in new.readings)
    return VerdictChange.DIFFERENT if uncounted and old.signature != new.signature else VerdictChange.SAME


def _weight(check: CheckResult) -> float:
    return float("inf") if check.distance is None else check.distance


def _compare_readings(pairs: list[tuple[ToolResult, ToolResult]]) -> VerdictChange:
    old_broken, new_broken = (sum(len(pair[side].broken) for pair in pairs) for side in (0, 1))
    if old_broken != new_broken:
        revealed = old_broken and new_broken > old_broken and all(_next_phase(*pair) for pair in pairs)
        return VerdictChange.SAME if revealed else _lower_is_better(old_broken, new_broken)
    # Coverage goes last: its points are not tests, and it falls when a test fails.
    for coverage in (False, True):
        chosen = [(old, new) for old, new in pairs if (old.tool == "coverage") == coverage]
        before, after = (sum(pair[side].count for pair in chosen) for side in (0, 1))
        after += sum(_unproven(old, new) for old, new in chosen)
        if after - sum(_revealed(old, new) for old, new in chosen) < before:
            return VerdictChange.BETTER
        if after > before:
            return VerdictChange.WORSE
    return VerdictChange.SAME


def _next_phase(old: ToolResult, new: ToolResult) -> bool:
    """A compiler got past all that stopped it, and now reports what it had not yet looked at."""
    return not _obstacles(old) & _obstacles(new) and (new.ran or 0) >= (old.ran or 0)


def _got_past(old: ToolResult, new: ToolResult) -> bool:
    """A module shows only its first failure to load, so mending that one may leave as many."""
    return bool(_obstacles(old) - _obstacles(new))


def _obstacles(reading: ToolResult) -> set[tuple[str | None, str]]:
    return {(finding.path, finding.message) for finding in reading.broken}


def _unproven(old: ToolResult, new: ToolResult) -> int:
    """How many failing tests the runner no longer gets to. They are not mended."""
    failed = (name for name, case in old.tests.items() if case.status == "failed")
    return (
        0
        if new.complete
        else sum(name not in new.tests or new.tests[name].status == "not-run" for name in failed)
    )


def _revealed(old: ToolResult, new: ToolResult) -> int:
    """How many failing tests an earlier failure had kept from running."""
    if not old.tests:
        return 0
    unseen = (name for name, case in new.tests.items() if case.status == "failed")
    hidden = sum(name not in old.tests or old.tests[name].status == "not-run" for name in unseen)
    mended = any(
        case.status == "failed" and (name not in new.tests or new.tests[name].status == "passed")
        for name, case in old.tests.items()
    )
    return hidden if mended else 0
