"""Read the statuses for `fleet status`, and follow a submission until its runs have ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from temporalio.client import Client
from temporalio.service import RPCError

from shearpin.fleet import addresses, lookup, schedules
from shearpin.fleet.batch_summary import RepoRun
from shearpin.fleet.connection import OUTAGE_CODES
from shearpin.fleet.status import history, latest_runs
from shearpin.fleet.status.history import BatchStatus
from shearpin.fleet.submit import Submission

MAX_ENDED_BATCHES = 10
"""Without a batch's name, `fleet status` shows at most this many ended batches."""
_LONGEST_OUTAGE_SECONDS = 300.0
_POLL_SECONDS = 0.25


async def read_statuses(client: Client, prefix: str | None) -> list[BatchStatus]:
    """Return the status of the batch or standing loop whose name starts with `prefix`, or of all if it is
    None.

    A batch's name is the id of its Temporal `workflow`. Temporal lists a batch once for each execution of
    that workflow. A standing loop is a Temporal schedule.
    """
    batches, loops = await asyncio.gather(lookup.list_batches(client), lookup.list_schedules(client))
    if prefix is not None:
        name = lookup.resolve_prefix(prefix, [*(batch.workflow for batch in batches), *loops])
        batches = [batch for batch in batches if batch.workflow == name]
        loops = [loop for loop in loops if loop == name]
    else:
        live = {batch.workflow for batch in batches if batch.live}
        ended = list(dict.fromkeys(batch.workflow for batch in batches if batch.workflow not in live))
        batches = [
            batch
            for batch in batches
            if batch.workflow in live or batch.workflow in ended[:MAX_ENDED_BATCHES]
        ]
    statuses = latest_runs.merge_by_batch(await history.read_batches(client, batches))
    return [*statuses, *[await schedules.read_schedule(client, name) for name in loops]]


async def read_runs(client: Client, submission: Submission, repos: list[str]) -> list[RepoRun]:
    """Return a run for each repository, in the order that the repositories were named."""
    if submission.executions:
        statuses = await history.read_batches(client, submission.executions)
    else:
        # A submission with no executions of a batch is a standing loop.
        statuses = [await schedules.read_schedule(client, submission.name)]
    runs_by_address = latest_runs.find_latest_runs(statuses)
    return [
        runs_by_address[address]
        for address in map(addresses.normalise_address, repos)
        if address in runs_by_address
    ]


async def follow(
    fetch_runs: Callable[[], Awaitable[list[RepoRun]]], show: Callable[[list[RepoRun] | None], None]
) -> list[RepoRun]:
    """Show the runs until all have ended. `show` gets None while the server is down, since the runs outlive an outage."""
    last_answer = time.monotonic()
    while True:
        began = time.monotonic()
        try:
            runs = await fetch_runs()
            show(runs)
        except RPCError as error:
            if error.status not in OUTAGE_CODES or time.monotonic() - last_answer > _LONGEST_OUTAGE_SECONDS:
                raise
            show(None)
            await asyncio.sleep(_POLL_SECONDS)
            continue
        if all(run.is_over for run in runs):
            return runs
        last_answer = time.monotonic()
        # Pause for four times as long as the read took, up to ten seconds, so that a long history does not
        # tie up the server.
        await asyncio.sleep(min(max(_POLL_SECONDS, 4 * (last_answer - began)), 10))
