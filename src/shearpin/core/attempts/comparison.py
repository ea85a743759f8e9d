"""This module compares the candidates of one turn with each other.

A candidate is one attempt (a call of an agent), or a merge of several. A check's distance is how much is still wrong.
"""

from collections.abc import Sequence

from shearpin.core.events import Measured
from shearpin.core.progress import VerdictChange, compare_verdicts, find_newly_failing_tests
from shearpin.core.state import RunState, Step
from shearpin.core.verdict import CheckResult, Verdict


def rank_attempts(state: RunState, attempts: Sequence[Step]) -> list[Step]:
    """Put judged attempts that broke no rule in order, the best first.

    `sorted` cannot be used, because verdicts have no total order. Instead the attempts are taken one by one,
    and each is inserted before the first already ranked attempt that it beats.
    """
    ranked: list[Step] = []
    for attempt in attempts:
        beaten = (index for index, other in enumerate(ranked) if _beats(state, attempt, other))
        ranked.insert(next(beaten, len(ranked)), attempt)
    return ranked


def _beats(state: RunState, step: Step, other: Step) -> bool:
    assert step.verdict and other.verdict
    change = compare_verdicts(other.verdict, step.verdict)
    if change in (VerdictChange.BETTER, VerdictChange.WORSE):
        return change is VerdictChange.BETTER
    return _make_tie_break_key(state, step) < _make_tie_break_key(state, other)


def _make_tie_break_key(state: RunState, step: Step) -> tuple[float, bool, int, int, int]:
    """Prefer the larger gain, then new work, then fewer warnings, then more finished tasks, and then the smaller diff."""
    assert step.candidate and step.end and step.verdict
    done_count = 0
    if step.end.tasks and step.verdict.passed:
        done_count = step.end.tasks.done_count - step.end.tasks.open_count
    gain = compute_gain(state, step.candidate.measured)
    return (
        -gain,
        step.repeats is not None,
        len(step.verdict.findings),
        -done_count,
        step.candidate.changed_lines,
    )


def compute_gain(state: RunState, measured: Measured | None) -> float:
    """Return a number that grows with a candidate's gain.

    The numbers of one turn's candidates can be compared, because all are measured against the same step.
    """
    if measured is None or measured.comparison is None or state.spec.measure is None:
        return 0
    figures = measured.comparison
    if figures.gain is not None:
        return figures.gain
    if state.spec.measure.better == "lower":
        return figures.old - figures.new
    return figures.new - figures.old


def is_merge_better(before: Verdict, parts: Sequence[Verdict], merged: Verdict, is_split: bool) -> bool:
    """Return True if a merge is better than the first of the candidates that went into it.

    `parts` are the verdicts of those candidates, and `before` is the verdict that the turn started from.
    All the verdicts must be complete. A merge of more than two parts must also gain as much as all its
    parts together. Otherwise one part might be undoing another.
    """
    change = compare_verdicts(parts[0], merged)
    if len(parts) == 2:
        # A check that does not count its failures cannot get better short of passing. It can only fail in a
        # different way. That is taken for progress only if the parts worked on separate shares of the
        # failures.
        return change is VerdictChange.BETTER or (is_split and change is VerdictChange.DIFFERENT)
    return change is VerdictChange.BETTER and all(
        _has_every_gain(old, [part.checks[number] for part in parts], merged.checks[number])
        for number, old in enumerate(before.checks)
    )


def _has_every_gain(old: CheckResult, parts: Sequence[CheckResult], merged: CheckResult) -> bool:
    """Return True if the merge lowers a check's distance by at least the sum of its parts' gains."""
    # An idle check is a `changed` check that does not apply yet, because nothing has changed.
    if old.idle:
        return True
    distances = [part.distance for part in parts if part.distance is not None]
    if old.distance is None or merged.distance is None or len(distances) < len(parts):
        return False
    gains = sum(old.distance - distance for distance in distances)
    return round(old.distance - merged.distance - gains, 2) >= 0


def find_clashes(before: Verdict, parts: Sequence[Verdict], merged: Verdict) -> list[str]:
    """Name the tests and checks that pass with one part, and fail in the merge although no part broke them."""
    clashes: list[str] = []
    for number, result in enumerate(merged.checks):
        own_results = [part.checks[number] for part in parts]
        tests: set[str] = set()
        for own in own_results:
            tests |= find_newly_failing_tests(own, result)
        for own in own_results:
            tests -= find_newly_failing_tests(before.checks[number], own)
        clashes += sorted(tests)
        has_broken_build = result.broken and not any(own.broken for own in own_results)
        if not tests and not result.passed and (has_broken_build or all(own.passed for own in own_results)):
            clashes.append(f"`{result.command}`")
    return clashes
