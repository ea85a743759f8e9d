"""Find the latest state of each run. A run that was retried appears in several batches, but is shown once.

Every list of statuses here is ordered newest first.
"""

from collections.abc import Sequence
from dataclasses import replace

from shearpin.fleet.addresses import normalise_address
from shearpin.fleet.batch_summary import NOT_STARTED, RepoRun
from shearpin.fleet.status.history import BatchStatus


def find_latest_runs(statuses: Sequence[BatchStatus]) -> dict[str, RepoRun]:
    """Return the latest run for each normalised address. The statuses must all be of one spec."""
    latest: dict[str, RepoRun] = {}
    for status in reversed(statuses):
        for run in status.runs:
            address = normalise_address(run.repo)
            earlier = latest.get(address)
            # `base` is empty until a run has reached its repository and recorded a baseline.
            if earlier and earlier.base and not run.base:
                latest[address] = _merge_retry(earlier, run)
            else:
                latest[address] = run
    return latest


def merge_by_batch(statuses: Sequence[BatchStatus]) -> list[BatchStatus]:
    """Return one status for each batch name. A retry of the same list has the name of the batch before it."""
    # A series is all the batches of one spec.
    by_series: dict[str, list[BatchStatus]] = {}
    by_name: dict[str, BatchStatus] = {}
    for status in statuses:
        by_series.setdefault(status.batch.terms.series, []).append(status)
        by_name.setdefault(status.batch.terms.batch, replace(status, runs=[]))
    for series in by_series.values():
        for run in find_latest_runs(series).values():
            by_name[run.batch].runs.append(run)
    return [status for status in by_name.values() if status.runs]


def _merge_retry(earlier: RepoRun, retry: RepoRun) -> RepoRun:
    """Show the earlier run's work with the retry's status, for a retry that has not yet reached the repository."""
    fields = {
        "batch": retry.batch,
        "worker": retry.worker,
        "phase": "finished" if retry.phase == "skipped" else retry.phase,
        "outcome": retry.outcome,
        "cause": retry.cause,
        "reason": retry.reason.replace(NOT_STARTED, "not resumed: ", 1),
    }
    return earlier.model_copy(update=fields)
