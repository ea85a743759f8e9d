"""Running the checks again in a fresh checkout: before a pass, and before a turn is blamed for a failing test."""

from collections.abc import Sequence

from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.verdict import CheckResult
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.checks.snapshot_runner import SnapshotRunner
from shearpin.judging.confirmation import flaky_tests
from shearpin.judging.verdict_store import VerdictStore


def confirm(
    runner: SnapshotRunner,
    records: VerdictStore,
    snapshot: Snapshot,
    runs: Sequence[CheckRun],
    baseline: Sequence[CheckResult],
) -> tuple[list[CheckRun], list[Finding]]:
    """The results that stand after the fresh run, and warnings about the tests that gave two answers."""
    fresh = runner.run_fresh(snapshot, runs, baseline)
    warnings: list[Finding] = []

    def reconcile(first: CheckRun, second: CheckRun, at_baseline: CheckResult) -> CheckRun:
        ran, flaky = flaky_tests.reconcile(first, second, at_baseline)
        warnings.extend(flaky)
        varying = flaky_tests.varying_failures(first.result, second.result)
        records.add_flaky(varying & flaky_tests.failure_names(at_baseline))
        return ran

    results, try_again = [], False
    for first, second, at_baseline in zip(runs, fresh, baseline, strict=True):
        if second.result.unusable and not first.result.unusable:
            # A download in `setup` may fail once.
            results.append(first)
            try_again = True
        elif _fails_only_when_fresh(first, second, at_baseline):
            # Such a test is flaky, or needs something that an earlier run left. A second fresh run tells which.
            results.append(second)
            try_again = True
        else:
            results.append(reconcile(first, second, at_baseline))
    if try_again:
        results = list(map(reconcile, results, runner.run_fresh(snapshot, runs, baseline), baseline))
    return results, list(dict.fromkeys(warnings))


def _fails_only_when_fresh(first: CheckRun, fresh: CheckRun, baseline: CheckResult) -> bool:
    """Whether something fails in the fresh checkout that failed neither in the first run nor on the baseline."""
    known = flaky_tests.failure_names(first.result) | flaky_tests.failure_names(baseline)
    return not fresh.result.broken and bool(flaky_tests.failure_names(fresh.result) - known)
