"""A run may go through several batches. It is shown once, as the newest has it. All sheets come newest first."""

from collections.abc import Sequence
from dataclasses import replace

from shearpin.fleet.addresses import identity
from shearpin.fleet.batch_summary import NOT_STARTED, RepoRun
from shearpin.fleet.status.history import BatchStatus


def latest(sheets: Sequence[BatchStatus]) -> dict[str, RepoRun]:
    """By the identity of each repository. `sheets` are of one spec."""
    known: dict[str, RepoRun] = {}
    for run in (run for sheet in reversed(sheets) for run in sheet.runs):
        earlier = known.get(place := identity(run.repo))
        known[place] = _continued(earlier, run) if earlier and earlier.base and not run.base else run
    return known


def by_batch(sheets: Sequence[BatchStatus]) -> list[BatchStatus]:
    """One sheet to a name, since a retry of the same list has the same."""
    series: dict[str, list[BatchStatus]] = {}
    named: dict[str, BatchStatus] = {}
    for sheet in sheets:
        series.setdefault(sheet.batch.terms.series, []).append(sheet)
        named.setdefault(sheet.batch.terms.batch, replace(sheet, runs=[]))
    for run in (run for each in series.values() for run in latest(each).values()):
        named[run.batch].runs.append(run)
    return [sheet for sheet in named.values() if sheet.runs]


def _continued(earlier: RepoRun, retry: RepoRun) -> RepoRun:
    """A retry that has not reached the repository hides none of the work that is there."""
    facts = {
        "batch": retry.batch,
        "worker": retry.worker,
        "phase": "finished" if retry.phase == "skipped" else retry.phase,
        "outcome": retry.outcome,
        "cause": retry.cause,
        "reason": retry.reason.replace(NOT_STARTED, "not resumed: ", 1),
    }
    return earlier.model_copy(update=facts)
