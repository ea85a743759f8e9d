"""Cancel batches and pause schedules, for `fleet stop`.

In Temporal, a batch is a workflow that runs one spec over many repositories, and each of its runs is an
activity. A standing loop is a schedule that starts a batch at each tick.
"""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta
from enum import Enum, auto

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from shearpin.core.causes import BY_FLEET_STOP
from shearpin.fleet import lookup, names
from shearpin.fleet.connection import RPC_TIMEOUT
from shearpin.fleet.lookup import Execution

_SIGNAL_TIMEOUT = timedelta(seconds=1)
_CONFIRMATION_SECONDS = 3.0


class _CancelResult(Enum):
    ALREADY_STOPPED = auto()
    CONFIRMED = auto()
    UNCONFIRMED = auto()
    """The stop was requested, but some worker did not confirm it in time."""


async def stop(client: Client, prefix: str | None) -> dict[str, bool]:
    """Stop the batch or loop that `prefix` names. If `prefix` is None, stop all of them.

    In the result, a key is the name of a batch or loop that was stopped. Its value is True if all of the
    workers have confirmed the stop.
    """
    batches, loops = await asyncio.gather(
        lookup.list_batches(client, live=prefix is None), lookup.list_schedules(client)
    )
    if prefix is not None:
        wanted = lookup.resolve_prefix(prefix, [*(batch.workflow for batch in batches), *loops])
        batches = [batch for batch in batches if batch.workflow == wanted]
        loops = [name for name in loops if name == wanted]
    stops = {batch.workflow: _cancel_batch(client, batch) for batch in batches if batch.live}
    stops |= {name: _pause_schedule(client, name) for name in loops}
    results = zip(stops, await asyncio.gather(*stops.values()), strict=True)
    return {
        name: result is _CancelResult.CONFIRMED
        for name, result in results
        if result is not _CancelResult.ALREADY_STOPPED
    }


async def _pause_schedule(client: Client, name: str) -> _CancelResult:
    """Pause a schedule, and cancel the tick that it is running."""
    handle = client.get_schedule_handle(name)
    was_paused = (await handle.describe(rpc_timeout=RPC_TIMEOUT)).schedule.state.paused
    await handle.pause(note=BY_FLEET_STOP.reason, rpc_timeout=RPC_TIMEOUT)
    # The ticks are listed after the pause, so that no tick can start and be missed.
    ticks = lookup.list_ticks(await handle.describe(rpc_timeout=RPC_TIMEOUT))
    if ticks:
        newest_tick = ticks[0]
        result = await _cancel_batch(client, newest_tick)
        if result is not _CancelResult.ALREADY_STOPPED:
            return result
    if was_paused:
        return _CancelResult.ALREADY_STOPPED
    return _CancelResult.CONFIRMED


async def _cancel_batch(client: Client, execution: Execution) -> _CancelResult:
    """Cancel a batch, and wait briefly for its workers to confirm."""
    handle = client.get_workflow_handle(execution.workflow, run_id=execution.run)

    async def describe_if_running() -> WorkflowExecutionDescription | None:
        try:
            description = await handle.describe(rpc_timeout=RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None
        if description.status != WorkflowExecutionStatus.RUNNING:
            return None
        return description

    description = await describe_if_running()
    if not description:
        return _CancelResult.ALREADY_STOPPED
    # Save the heartbeats for `fleet status` first, because Temporal drops those of a cancelled run that has
    # no worker. Ignore a failure, because the batch must be cancelled in any case.
    with suppress(RPCError):
        heartbeats = _read_heartbeats(client, description)
        await handle.signal(names.SAVE_HEARTBEATS, heartbeats, rpc_timeout=_SIGNAL_TIMEOUT)
    await handle.cancel(rpc_timeout=RPC_TIMEOUT)
    deadline = time.monotonic() + _CONFIRMATION_SECONDS
    while await describe_if_running():
        if time.monotonic() >= deadline:
            return _CancelResult.UNCONFIRMED
        await asyncio.sleep(0.1)
    return _CancelResult.CONFIRMED


def _read_heartbeats(client: Client, batch: WorkflowExecutionDescription) -> dict[str, object]:
    """Return the last heartbeat of each run that is under way, by the id of the run's activity."""
    decode = client.data_converter.payload_converter.from_payloads
    return {
        activity.activity_id: decode(activity.heartbeat_details.payloads)[0]
        for activity in batch.raw_description.pending_activities
        if activity.heartbeat_details.payloads
    }
