"""`fleet status`, and following a submission to its end."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from temporalio.client import Client
from temporalio.service import RPCError

from shearpin.fleet import addresses, lookup, schedules
from shearpin.fleet.batch_summary import RepoRun
from shearpin.fleet.connection import OUTAGES
from shearpin.fleet.status import history, latest_runs
from shearpin.fleet.status.history import BatchStatus
from shearpin.fleet.submit import Submission

RECENT = 10
"""Batches that have ended, in a status that names none."""
LONGEST_OUTAGE = 300.0
_POLL = 0.25


async def status(client: Client, prefix: str | None) -> list[BatchStatus]:
    batches, loops = await asyncio.gather(lookup.batches(client), lookup.schedules(client))
    if prefix is not None:
        name = lookup.pick(prefix, [*(each.workflow for each in batches), *loops])
        batches, loops = [each for each in batches if each.workflow == name], [name] * (name in loops)
    else:
        live = {each.workflow for each in batches if each.live}
        ended = list(dict.fromkeys(each.workflow for each in batches if each.workflow not in live))
        batches = [each for each in batches if each.workflow in live or each.workflow in ended[:RECENT]]
    sheets = latest_runs.by_batch(await history.read_all(client, batches))
    return [*sheets, *[await schedules.read(client, name) for name in loops]]


async def runs_of(client: Client, submission: Submission, repos: list[str]) -> list[RepoRun]:
    """One for each repository, in the order that they were named."""
    if submission.executions:
        sheets = await history.read_all(client, submission.executions)
    else:
        sheets = [await schedules.read(client, submission.name)]
    known = latest_runs.latest(sheets)
    return [known[place] for place in map(addresses.identity, repos) if place in known]


async def follow(
    look: Callable[[], Awaitable[list[RepoRun]]], show: Callable[[list[RepoRun] | None], None]
) -> list[RepoRun]:
    """Until every run has ended. `show` gets None while the server is down, which the runs outlive."""
    heard = time.monotonic()
    while True:
        began = time.monotonic()
        try:
            show(runs := await look())
        except RPCError as error:
            if error.status not in OUTAGES or time.monotonic() - heard > LONGEST_OUTAGE:
                raise
            show(None)
            await asyncio.sleep(_POLL)
            continue
        if all(run.is_over for run in runs):
            return runs
        heard = time.monotonic()
        # A long history takes a while to read, and the server has other work.
        await asyncio.sleep(min(max(_POLL, 4 * (heard - began)), 10))
