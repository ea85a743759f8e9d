"""Cancel batches and pause schedules, for `fleet stop`."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from shearpin.core.causes import BY_FLEET_STOP
from shearpin.fleet import lookup, names
from shearpin.fleet.connection import RPC_TIMEOUT
from shearpin.fleet.lookup import Execution

_SIGNAL_TIMEOUT = timedelta(seconds=1)
_CONFIRMATION_SECONDS = 3.0


async def stop(client: Client, prefix: str | None) -> dict[str, bool]:
    """Stop the batch or loop that `prefix` names, or else all of them.

    Return the name of each that was stopped, and whether all of its workers have confirmed the stop.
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
    answers = zip(stops, await asyncio.gather(*stops.values()), strict=True)
    return {name: confirmed for name, confirmed in answers if confirmed is not None}


async def _pause_schedule(client: Client, name: str) -> bool | None:
    """Pause a schedule and cancel its tick. Return whether the workers confirmed, or None if it was stopped already."""
    handle = client.get_schedule_handle(name)
    was_paused = (await handle.describe(rpc_timeout=RPC_TIMEOUT)).schedule.state.paused
    await handle.pause(note=BY_FLEET_STOP.reason, rpc_timeout=RPC_TIMEOUT)
    # The ticks are listed after the pause, so that none starts unseen.
    ticks = lookup.list_ticks(await handle.describe(rpc_timeout=RPC_TIMEOUT))
    if ticks:
        confirmed = await _cancel_batch(client, ticks[0])
        if confirmed is not None:
            return confirmed
    return None if was_paused else True


async def _cancel_batch(client: Client, execution: Execution) -> bool | None:
    """Cancel a batch. Return whether its workers confirmed in time, or None if it had ended already."""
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

    if not (description := await describe_if_running()):
        return None
    decode = client.data_converter.payload_converter.from_payloads
    pending = (
        activity
        for activity in description.raw_description.pending_activities
        if activity.heartbeat_details.payloads
    )
    heartbeats = {
        activity.activity_id: decode(activity.heartbeat_details.payloads)[0] for activity in pending
    }
    # A failed signal must not keep the batch from being cancelled.
    with suppress(RPCError):
        await handle.signal(names.LAST_HEARD, heartbeats, rpc_timeout=_SIGNAL_TIMEOUT)
    await handle.cancel(rpc_timeout=RPC_TIMEOUT)
    deadline = time.monotonic() + _CONFIRMATION_SECONDS
    while await describe_if_running():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(0.1)
    return True
