"""Run a `[repeat]` spec as a Temporal schedule. Each tick of the schedule is a batch."""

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
from shearpin.core.summary import format_timestamp
from shearpin.core.text import one_line
from shearpin.fleet import lookup, names
from shearpin.fleet.batch import Batch
from shearpin.fleet.batch_summary import RunProgress
from shearpin.fleet.connection import RPC_TIMEOUT
from shearpin.fleet.request import SubmitRequest, make_members, normalise_addresses
from shearpin.fleet.status import history
from shearpin.fleet.status.history import BatchStatus
from shearpin.fleet.submit import Submission, wait_until_listed
from shearpin.standing import approval
from shearpin.system import time_zone

_CATCH_UP = timedelta(days=1)
"""After an outage, Temporal still starts a tick that it missed by at most this long."""


def find_accepted_loop(request: SubmitRequest, cwd: Path) -> str:
    """Return the loop's id. Raise `UsageError` unless a person has accepted this very spec on this machine."""
    name = approval.find_accepted_loop(request.spec, cwd)
    if request.name:
        return f"loop-{request.name}"
    return name


async def submit_schedule(client: Client, request: SubmitRequest, name: str) -> Submission:
    """Create the loop's schedule. Submitting the same loop again replaces its spec and its list, and lifts a stop."""
    repeat = request.spec.repeat
    assert repeat
    repeat = repeat.model_copy(update={"timezone": repeat.timezone or time_zone.find_local_name()})
    request = replace(request, spec=request.spec.model_copy(update={"repeat": repeat}))
    existing = {
        other: _decode_batch(client, await _describe_schedule(client, other))
        for other in await lookup.list_schedules(client)
    }
    name = _choose_name(request, name, existing)
    batch = request.make_batch(name, series=name, members=make_members(request.repos))
    before = existing.get(name)
    # A batch's `terms` are its settings, and their `acceptance` is a random token that stands for a person's
    # approval of the loop. Keep the token if only the list of repositories has changed. A new token makes the
    # next tick approve the current versions of the files that instruct the agent or the judge.
    if before and not request.retry and before.terms.spec.model_dump() == batch.terms.spec.model_dump():
        acceptance = before.terms.acceptance
    else:
        acceptance = secrets.token_hex(8)
    batch = batch.model_copy(update={"terms": batch.terms.model_copy(update={"acceptance": acceptance})})
    wanted = Schedule(
        action=ScheduleActionStartWorkflow(names.TICK, batch.model_dump(), id=name, task_queue=request.queue),
        spec=_make_schedule_spec(repeat),
        policy=SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=_CATCH_UP),
    )
    try:
        await _create_or_update(client, name, wanted, at_once=bool(repeat.every))
    except RPCError as error:
        if error.status != RPCStatusCode.INVALID_ARGUMENT:
            raise
        raise UsageError(
            f"repeat: Temporal cannot keep this schedule: {one_line(error.message, 300)}"
        ) from None

    async def is_listed() -> bool:
        return name in await lookup.list_schedules(client)

    await wait_until_listed(is_listed)
    return Submission(name, started=len(request.repos), executions=[])


async def read_schedule(client: Client, name: str) -> BatchStatus:
    """Return the status of the loop's latest tick. Before the first tick, its repositories are shown as waiting."""
    description = await _describe_schedule(client, name)
    schedule_state = _describe_state(description)
    latest_ticks = await history.read_batches(client, lookup.list_ticks(description)[:1])
    if latest_ticks:
        return replace(latest_ticks[0], schedule_state=schedule_state)
    batch = _decode_batch(client, description)
    fields = {"phase": "queued", "outcome": "running", "reason": "waiting for a tick"}
    if description.schedule.state.paused:
        fields = {"phase": "skipped", "outcome": "stopped", **BY_FLEET_STOP._asdict()}
    runs = [history.make_repo_run(batch, member, RunProgress(), **fields) for member in batch.members]
    return BatchStatus(batch, runs, schedule_state=schedule_state)


def _describe_state(description: ScheduleDescription) -> str:
    if description.schedule.state.paused:
        return "stopped; submit it again to start it"
    if not description.info.next_action_times:
        return "no tick is left"
    return f"the next tick is at {format_timestamp(description.info.next_action_times[0].timestamp())}"


def convert_cron(cron: str) -> list[str]:
    """Return the cron expressions that make Temporal tick when cron would.

    If both a date and a weekday are given, cron ticks when either matches, but Temporal only when both
    do. So return one expression for the date, and another for the weekday.
    """
    *seconds, minute, hour, day, month, weekday = cron.split()
    # If there are seconds, add a year too, because Temporal reads seconds only from an expression of seven fields.
    year = ["*"] * len(seconds)
    days = [(day, "*"), ("*", weekday)]
    if day.startswith("*") or weekday.startswith("*"):
        days = [(day, weekday)]
    return [" ".join([*seconds, minute, hour, date, month, day_of_week, *year]) for date, day_of_week in days]


def _make_schedule_spec(repeat: Repeat) -> ScheduleSpec:
    if repeat.cron:
        return ScheduleSpec(cron_expressions=convert_cron(repeat.cron), time_zone_name=repeat.timezone)
    every = max(round(repeat.every or 0), 1)
    # Temporal counts intervals from 1970. The offset puts the second tick a whole interval after the first.
    offset = timedelta(seconds=int(time.time()) % every)
    return ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(seconds=every), offset)])


def _choose_name(request: SubmitRequest, name: str, existing: dict[str, Batch]) -> str:
    """Return the schedule's name.

    A loop that is submitted from another checkout comes with another `name`. If an existing schedule has
    the same spec and at least one of the same repositories, it is the same loop, and its name is used.
    """
    if request.name or name in existing:
        return name
    wanted = set(normalise_addresses(request.repos))
    for other_name, batch in existing.items():
        # `series` is a digest of the spec without its budget.
        is_same_spec = replace(request, spec=batch.terms.spec).series == request.series
        repos = normalise_addresses([member.repo for member in batch.members])
        if is_same_spec and not wanted.isdisjoint(repos):
            return other_name
    return name


async def _create_or_update(client: Client, name: str, wanted: Schedule, at_once: bool) -> None:
    try:
        memo = {names.SCHEDULE_MEMO_KEY: name}
        await client.create_schedule(
            name, wanted, trigger_immediately=at_once, memo=memo, rpc_timeout=RPC_TIMEOUT
        )
    except ScheduleAlreadyRunningError:
        before = (await _describe_schedule(client, name)).schedule
        # Keep the old timing if the interval is unchanged, so that submitting again does not move the next tick.
        old_intervals = [interval.every for interval in before.spec.intervals]
        new_intervals = [interval.every for interval in wanted.spec.intervals]
        if new_intervals and new_intervals == old_intervals:
            wanted = replace(wanted, spec=before.spec)
        await client.get_schedule_handle(name).update(
            lambda _: ScheduleUpdate(wanted), rpc_timeout=RPC_TIMEOUT
        )


async def _describe_schedule(client: Client, name: str) -> ScheduleDescription:
    return await client.get_schedule_handle(name).describe(rpc_timeout=RPC_TIMEOUT)


def _decode_batch(client: Client, description: ScheduleDescription) -> Batch:
    payloads = description.raw_description.schedule.action.start_workflow.input.payloads
    return Batch.model_validate(client.data_converter.payload_converter.from_payloads(payloads)[0])
