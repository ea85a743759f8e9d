"""Running the checks again in a fresh checkout: before a pass, and before a turn is blamed for a failing test."""

from collections.abc import Sequence

from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.verdict import CheckResult
from shearpin.judging import flakes
from shearpin.judging.checks import Ran
from shearpin.judging.records import Records
from shearpin.judging.runs import CheckRunner


def confirm(
    runner: CheckRunner,
    records: Records,
    snapshot: Snapshot,
    runs: Sequence[Ran],
    baseline: Sequence[CheckResult],
) -> tuple[list[Ran], list[Finding]]:
    """The results that stand after the fresh run, and warnings about the tests that gave two answers."""
    fresh = runner.run_fresh(snapshot)
    doubtful = list(map(_fails_only_when_fresh, runs, fresh, baseline))
    # A download in `setup` may fail once, too.
    is_unusable = any(
        again.result.unusable and not first.result.unusable for first, again in zip(runs, fresh, strict=True)
    )
    if any(doubtful) or is_unusable:
        # Such a test is flaky, or needs something that an earlier run left. A second fresh run tells which.
        runs = [fresh[number] if doubtful[number] else ran for number, ran in enumerate(runs)]
        fresh = runner.run_fresh(snapshot)
    confirmed, warnings = [], []
    for first, second, at_baseline in zip(runs, fresh, baseline, strict=True):
        ran, flaky = flakes.reconcile(first, second, at_baseline)
        confirmed.append(ran)
        warnings += flaky
        records.add_flaky(
            flakes.varying_failures(first.result, second.result) & flakes.failure_names(at_baseline)
        )
    return confirmed, warnings


def _fails_only_when_fresh(first: Ran, fresh: Ran, baseline: CheckResult) -> bool:
    """Whether something fails in the fresh checkout that failed neither in the first run nor on the baseline."""
    known = flakes.failure_names(first.result) | flakes.failure_names(baseline)
    return not fresh.result.broken and bool(flakes.failure_names(fresh.result) - known)
