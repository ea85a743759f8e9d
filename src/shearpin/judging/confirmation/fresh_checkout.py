"""This module runs the checks again in a fresh checkout.

The judge does that before it declares a pass, and before it blames a turn for a failing test.
"""

from collections.abc import Collection, Sequence

from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.verdict import CheckResult
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.checks.snapshot_runner import SnapshotRunner
from shearpin.judging.confirmation import flaky_tests
from shearpin.judging.verdict_store import VerdictStore


def confirm_in_fresh_checkout(
    runner: SnapshotRunner,
    verdict_store: VerdictStore,
    snapshot: Snapshot,
    runs: Sequence[CheckRun],
    baseline: Sequence[CheckResult],
    suspects: Collection[str] = (),
) -> tuple[list[CheckRun], list[Finding]]:
    """Return the results to believe after the fresh run, and a warning for each flaky test.

    `runs` holds each check's first result on the snapshot, from the checkout that earlier turns were
    judged in. `suspects` are tests that have failed in some other run of the snapshot.
    """
    fresh = runner.run_fresh(snapshot, runs, baseline)
    warnings: list[Finding] = []

    def merge(first: CheckRun, second: CheckRun, at_baseline: CheckResult) -> CheckRun:
        run, flaky = flaky_tests.merge_runs(first, second, at_baseline)
        warnings.extend(flaky)
        varying = flaky_tests.find_varying_failures(first.result, second.result)
        verdict_store.add_flaky(varying & flaky_tests.list_failure_names(at_baseline))
        return run

    results, try_again = [], False
    for first, second, at_baseline in zip(runs, fresh, baseline, strict=True):
        if second.result.unusable and not first.result.unusable:
            # The fresh run gave no answer, perhaps because a download in `setup` failed. Keep the
            # first result, and try again.
            results.append(first)
            try_again = True
        elif _fails_only_when_fresh(first, second, at_baseline, suspects):
            # The test is either flaky, or needs a file that an earlier run left. Run fresh a
            # second time to find out which.
            results.append(second)
            try_again = True
        else:
            results.append(merge(first, second, at_baseline))
    if try_again:
        results = list(map(merge, results, runner.run_fresh(snapshot, runs, baseline), baseline))
    return results, list(dict.fromkeys(warnings))


def _fails_only_when_fresh(
    first: CheckRun, fresh: CheckRun, baseline: CheckResult, suspects: Collection[str]
) -> bool:
    """Return whether something fails in the fresh checkout that failed neither in an earlier run nor on the baseline."""
    known = {
        *flaky_tests.list_failure_names(first.result),
        *flaky_tests.list_failure_names(baseline),
        *suspects,
    }
    return not fresh.result.broken and bool(flaky_tests.list_failure_names(fresh.result) - known)
