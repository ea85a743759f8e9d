"""`fleet stop`: cancelling batches and pausing schedules."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from shearpin.core.causes import BY_FLEET_STOP
from shearpin.fleet import lookup, names
from shearpin.fleet.connection import PATIENCE
from shearpin.fleet.lookup import Execution

_BRIEFLY = timedelta(seconds=1)
_CONFIRMING = 3.0


async def stop(client: Client, prefix: str | None) -> dict[str, bool]:
    """Each batch or standing loop that was stopped, and whether all its workers have said that it has."""
    batches, loops = await asyncio.gather(
        lookup.batches(client, live=prefix is None), lookup.schedules(client)
    )
    known = [*(each.workflow for each in batches), *loops]
    wanted = None if prefix is None else lookup.pick(prefix, known)
    work = {
        **{e.workflow: _cancel(client, e) for e in batches if e.live and wanted in (None, e.workflow)},
        **{name: _pause(client, name) for name in loops if wanted in (None, name)},
    }
    answers = zip(work, await asyncio.gather(*work.values()), strict=True)
    return {name: confirmed for name, confirmed in answers if confirmed is not None}


async def _pause(client: Client, name: str) -> bool | None:
    handle = client.get_schedule_handle(name)
    was_paused = (await handle.describe(rpc_timeout=PATIENCE)).schedule.state.paused
    await handle.pause(note=BY_FLEET_STOP.reason, rpc_timeout=PATIENCE)
    # Asked after the pause, so that no tick starts unseen.
    ticks = lookup.ticks(await handle.describe(rpc_timeout=PATIENCE))
    answers = [await _cancel(client, tick) for tick in ticks[:1]]
    return None if was_paused and answers in ([], [None]) else False not in answers


async def _cancel(client: Client, execution: Execution) -> bool | None:
    """None if it had ended already."""
    handle = client.get_workflow_handle(execution.workflow, run_id=execution.run)

    async def if_live() -> WorkflowExecutionDescription | None:
        try:
            found = await handle.describe(rpc_timeout=PATIENCE)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None
        return found if found.status == WorkflowExecutionStatus.RUNNING else None

    if not (found := await if_live()):
        return None
    decode = client.data_converter.payload_converter.from_payloads
    pending = (each for each in found.raw_description.pending_activities if each.heartbeat_details.payloads)
    heard = {each.activity_id: decode(each.heartbeat_details.payloads)[0] for each in pending}
    # Nothing may keep the stop from being asked for.
    with suppress(RPCError):
        await handle.signal(names.LAST_HEARD, heard, rpc_timeout=_BRIEFLY)
    await handle.cancel(rpc_timeout=PATIENCE)
    deadline = time.monotonic() + _CONFIRMING
    while (found := await if_live()) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return not found
