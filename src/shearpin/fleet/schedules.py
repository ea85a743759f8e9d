"""A `[repeat]` spec as a Temporal schedule, each tick of which is a batch."""

import secrets
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleDescription,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
)
from temporalio.service import RPCError, RPCStatusCode

from shearpin.core.causes import BY_FLEET_STOP
from shearpin.core.errors import UsageError
from shearpin.core.repeat_spec import Repeat
from shearpin.core.summary import timestamp
from shearpin.core.text import one_line
from shearpin.fleet import lookup, names
from shearpin.fleet.batch import Batch
from shearpin.fleet.batch_summary import RunProgress
from shearpin.fleet.connection import PATIENCE
from shearpin.fleet.request import SubmitRequest, fresh_members, places
from shearpin.fleet.status import history
from shearpin.fleet.status.history import BatchStatus
from shearpin.fleet.submit import Submission, until_indexed
from shearpin.standing import approval
from shearpin.system import time_zone

_CATCH_UP = timedelta(days=1)


def accepted(request: SubmitRequest, cwd: Path) -> str:
    """The loop's id. Raises `UsageError` unless a person has accepted this very spec on this machine."""
    name = approval.accepted_loop(request.spec, cwd)
    return f"loop-{request.name}" if request.name else name


async def schedule(client: Client, request: SubmitRequest, name: str) -> Submission:
    """Submitting the same loop again replaces its spec and its list, and lifts a stop."""
    repeat = request.spec.repeat
    assert repeat
    repeat = repeat.model_copy(update={"timezone": repeat.timezone or time_zone.local()})
    request = replace(request, spec=request.spec.model_copy(update={"repeat": repeat}))
    standing = {
        other: _batch(client, await _describe(client, other)) for other in await lookup.schedules(client)
    }
    name = _twin(request, name, standing)
    batch = request.batch(name, name, fresh_members(request.repos))
    before = standing.get(name)
    same = before and before.terms.spec.model_dump() == batch.terms.spec.model_dump()
    acceptance = before.terms.acceptance if before and same and not request.retry else secrets.token_hex(8)
    batch = batch.model_copy(update={"terms": batch.terms.model_copy(update={"acceptance": acceptance})})
    wanted = Schedule(
        action=ScheduleActionStartWorkflow(names.TICK, batch.model_dump(), id=name, task_queue=request.queue),
        spec=_times(repeat),
        policy=SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=_CATCH_UP),
    )
    try:
        await _put(client, name, wanted, at_once=bool(repeat.every))
    except RPCError as error:
        if error.status != RPCStatusCode.INVALID_ARGUMENT:
            raise
        raise UsageError(
            f"repeat: Temporal cannot keep this schedule: {one_line(error.message, 300)}"
        ) from None

    async def is_listed() -> bool:
        return name in await lookup.schedules(client)

    await until_indexed(is_listed)
    return Submission(name, len(request.repos), [])


async def read(client: Client, name: str) -> BatchStatus:
    """Its latest tick or, before the first, its repositories."""
    found = await _describe(client, name)
    times = found.info.next_action_times
    about = f"the next tick is at {timestamp(times[0].timestamp())}" if times else "no tick is left"
    about = "stopped; submit it again to start it" if found.schedule.state.paused else about
    for sheet in await history.read_all(client, lookup.ticks(found)[:1]):
        return replace(sheet, about=about)
    batch = _batch(client, found)
    facts = {"phase": "queued", "outcome": "running", "reason": "waiting for a tick"}
    if found.schedule.state.paused:
        facts = {"phase": "skipped", "outcome": "stopped", **BY_FLEET_STOP._asdict()}
    return BatchStatus(
        batch, [history.row(batch, each, RunProgress(), **facts) for each in batch.members], about=about
    )


def cron_lines(cron: str) -> list[str]:
    """Cron takes a day that matches the date or the weekday. Temporal wants both, so it gets a line for each."""
    fields = cron.split()
    # Temporal reads a sixth field as the year, and has seconds only when there are seven.
    lead, (minute, hour, day, month, weekday), year = fields[:-5], fields[-5:], ["*"] * (len(fields) - 5)
    days = [(day, weekday)] if "*" in (day[0], weekday[0]) else [(day, "*"), ("*", weekday)]
    return [" ".join([*lead, minute, hour, date, month, name, *year]) for date, name in days]


def _times(repeat: Repeat) -> ScheduleSpec:
    if repeat.cron:
        return ScheduleSpec(cron_expressions=cron_lines(repeat.cron), time_zone_name=repeat.timezone)
    every = max(round(repeat.every or 0), 1)
    # Temporal counts from 1970, and the second tick is a whole interval after the first.
    offset = timedelta(seconds=int(time.time()) % every)
    return ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(seconds=every), offset)])


def _twin(request: SubmitRequest, name: str, standing: dict[str, Batch]) -> str:
    """The same spec from another checkout is the same loop, if it shares a repository."""
    wanted = set(places(request.repos))
    for other, batch in () if request.name or name in standing else standing.items():
        alike = replace(request, spec=batch.terms.spec).series == request.series
        if alike and not wanted.isdisjoint(places([member.repo for member in batch.members])):
            return other
    return name


async def _put(client: Client, name: str, wanted: Schedule, at_once: bool) -> None:
    try:
        memo = {names.SERIES: name}
        await client.create_schedule(
            name, wanted, trigger_immediately=at_once, memo=memo, rpc_timeout=PATIENCE
        )
    except ScheduleAlreadyRunningError:
        before = (await _describe(client, name)).schedule
        # Submitting twice must not move the next tick.
        if (
            [each.every for each in before.spec.intervals]
            == [each.every for each in wanted.spec.intervals]
            != []
        ):
            wanted = replace(wanted, spec=before.spec)
        await client.get_schedule_handle(name).update(lambda _: ScheduleUpdate(wanted), rpc_timeout=PATIENCE)


async def _describe(client: Client, name: str) -> ScheduleDescription:
    return await client.get_schedule_handle(name).describe(rpc_timeout=PATIENCE)


def _batch(client: Client, found: ScheduleDescription) -> Batch:
    payloads = found.raw_description.schedule.action.start_workflow.input.payloads
    return Batch.model_validate(client.data_converter.payload_converter.from_payloads(payloads)[0])
