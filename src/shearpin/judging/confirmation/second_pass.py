"""This module makes sure that every test passes twice, after the checks have passed in a fresh checkout.

One pass may be luck. The judge has already run a trial in which it injected ("planted") failures into a
few tests, to see that the check can still fail. That trial ran most tests a second time, so only the
other tests are repeated.
"""

from collections.abc import Iterator, Sequence

from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.checks.snapshot_runner import SnapshotRunner
from shearpin.judging.confirmation import flaky_tests
from shearpin.judging.focus.selection import Focus, split_test_ids
from shearpin.judging.trials import CheckComparison, PlantedTrial
from shearpin.toolchains.result_kinds import classify_result


class SecondPass:
    def __init__(self, context: BoundaryContext) -> None:
        self._context = context
        self._trials = _list_usable_trials(context)
        self.suspects = {name for pair in self._trials for name in _list_unexpected_failures(*pair)}
        """The tests that failed in a trial although no failure was injected into them.

        Each is either flaky, or depends on a test that was made to fail.
        """

    def repeat(self, runner: SnapshotRunner, first_runs: list[CheckRun]) -> list[CheckRun] | None:
        """Run the tests that have passed only once. Return None if all is well.

        Otherwise, return the runs to compare with one more run in a fresh checkout.
        """
        if self.suspects:
            return first_runs
        if not self._trials:
            runs = runner.run(self._context.snapshot)
            first_results, results = [run.result for run in first_runs], [run.result for run in runs]
            return None if flaky_tests.all_still_pass(first_results, results) else runs
        passed_once: set[str] = set()
        for comparison, trial in self._trials:
            passed_first = collect_cases(comparison.current, "passed")
            passed_once |= passed_first.keys() - collect_cases(trial.result, "passed").keys()
        runs = runner.run(self._context.snapshot, focus=Focus(split_test_ids(passed_once), "with-earlier"))
        passed_again = {name for run in runs for name in collect_cases(run.result, "passed")}
        if passed_once <= passed_again and all(run.result.passed for run in runs):
            return None
        # A check that names no failing test may have failed only because some tests were left out.
        pairs = zip(first_runs, runs, strict=True)
        return [run if find_failing_tests(run.result) else first for first, run in pairs]

    def warn_about_suspects(self) -> Iterator[Finding]:
        """Repeat each trial that has suspects, and warn that a suspect is flaky if it passes this time."""
        context = self._context
        for comparison, trial in self._trials:
            if suspects := _list_unexpected_failures(comparison, trial):
                again = context.trial_runner.run(comparison, context.snapshot, trial.overlay)
                flaky = suspects & collect_cases(again, "passed").keys()
                yield from flaky_tests.warn_flaky(trial.result.failures, flaky)


def _list_usable_trials(context: BoundaryContext) -> Sequence[tuple[CheckComparison, PlantedTrial]]:
    """Return each check that runs tests, with its trial. The list is empty if some check must be repeated in
    full.
    """
    trials = []
    for comparison in context.comparisons:
        trial = context.planted_trials.get(comparison.check.run)
        if trial and comparison.allows_focus:
            trials.append((comparison, trial))
        elif {classify_result(reading) for reading in comparison.current.readings} != {"diagnostics"}:
            return []
    return trials


def _list_unexpected_failures(comparison: CheckComparison, trial: PlantedTrial) -> set[str]:
    passing = collect_cases(comparison.current, "passed")
    # A failure is planted in a function, so it fails every case that is defined in the same place.
    planted = [passing[name] for name in trial.planted_tests]
    return {
        name for name in find_failing_tests(trial.result) & passing.keys() if passing[name] not in planted
    }
