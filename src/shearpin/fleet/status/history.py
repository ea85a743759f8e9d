"""How batches stand, from what the server knows. No worker need be alive."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from temporalio.api.common.v1 import Payloads
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from shearpin.core.causes import BY_FLEET_STOP, Cause
from shearpin.core.summary import Standing
from shearpin.core.text import one_line
from shearpin.fleet import names
from shearpin.fleet.batch import Batch, BatchHalt, BatchMember
from shearpin.fleet.batch_summary import NOT_STARTED, RepoRun, RunProgress, blank
from shearpin.fleet.connection import PATIENCE
from shearpin.fleet.lookup import Execution
from shearpin.fleet.workflow import MOST_ATTEMPTS

_ACTIVITY_ENDS = [f"activity_task_{end}" for end in ("completed", "failed", "timed_out", "canceled")]
_STOPPED = BatchHalt(outcome="stopped", cause=BY_FLEET_STOP.cause, reason=BY_FLEET_STOP.reason)
_ENDED = BatchHalt(outcome="stopped", cause="batch-ended", reason="its batch was ended in Temporal")


@dataclass(frozen=True)
class BatchStatus:
    batch: Batch
    runs: list[RepoRun]
    execution: Execution | None = None
    about: str = ""
    """For a standing loop, how its schedule stands."""


async def read(client: Client, execution: Execution) -> BatchStatus:
    handle = client.get_workflow_handle(execution.workflow, run_id=execution.run)
    # In this order, a run that ends in between shows its end.
    found = await handle.describe(rpc_timeout=PATIENCE)
    events = [event async for event in handle.fetch_history_events(rpc_timeout=PATIENCE)]
    reader = _HistoryReader(client, events, found, await found.memo_value(names.HALT, None))
    return BatchStatus(reader.batch, [reader.run(member) for member in reader.batch.members], execution)


async def read_all(client: Client, executions: Iterable[Execution]) -> list[BatchStatus]:
    """Less any that the namespace no longer retains."""

    async def retained(execution: Execution) -> list[BatchStatus]:
        try:
            return [await read(client, execution)]
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return []

    return [sheet for found in await asyncio.gather(*map(retained, executions)) for sheet in found]


def row(batch: Batch, member: BatchMember, progress: RunProgress, **facts: Any) -> RepoRun:
    run = progress.run or blank(batch.terms, member, batch.at, "running", None, "")
    return RepoRun.model_validate(dict(run) | {"batch": batch.terms.batch, "worker": progress.worker} | facts)


class _HistoryReader:
    def __init__(
        self, client: Client, events: list[HistoryEvent], found: WorkflowExecutionDescription, halt: object
    ) -> None:
        self._client = client
        self.batch = Batch.model_validate(
            self._decoded(events[0].workflow_execution_started_event_attributes.input)
        )
        self._pending = {each.activity_id: each for each in found.raw_description.pending_activities}
        self._stopping = found.raw_description.workflow_extended_info.cancel_requested
        self._live = found.status == WorkflowExecutionStatus.RUNNING
        self._ended = _STOPPED if self._stopping else None if self._live else _ENDED
        self._halt = BatchHalt.model_validate(halt) if halt else self._ended
        ids = {event.event_id: event.activity_task_scheduled_event_attributes.activity_id for event in events}
        self._ends: dict[str, Any] = {}
        self._heard: dict[str, Any] = {}
        for event in events:
            kind = event.WhichOneof("attributes") or ""
            if (signal := event.workflow_execution_signaled_event_attributes).signal_name == names.LAST_HEARD:
                self._heard |= self._decoded(signal.input)
            elif kind.removesuffix("_event_attributes") in _ACTIVITY_ENDS:
                self._ends[ids[getattr(event, kind).scheduled_event_id]] = getattr(event, kind)

    def run(self, member: BatchMember) -> RepoRun:
        if end := self._ends.get(member.run):
            if hasattr(end, "result"):
                progress = self._progress(end.result)
                return row(self.batch, member, progress, phase="finished" if progress.worker else "skipped")
            if hasattr(end, "failure"):
                return self._failed(member, end.failure)
        elif pending := self._pending.get(member.run):
            return self._under_way(member, pending)
        progress = self._last_heard(member)
        return self._idle(member, progress, _STOPPED if progress.run else self._halt or (end and _STOPPED))

    def _under_way(self, member: BatchMember, pending: PendingActivityInfo) -> RepoRun:
        progress = self._progress(pending.heartbeat_details)
        if pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED or not self._live:
            # A run that has begun goes on after the breaker has opened.
            return self._idle(member, progress, self._ended if progress.run else self._halt)
        facts = {"cause": None, "reason": progress.run.reason if progress.run else "cloning"}
        if self._stopping:
            facts = {"cause": BY_FLEET_STOP.cause, "reason": "stopping"}
        return row(self.batch, member, progress, phase="working", outcome="running", **facts)

    def _idle(self, member: BatchMember, progress: RunProgress, halt: BatchHalt | None) -> RepoRun:
        outcome: Standing
        cause: Cause | None = None
        if halt:
            phase, outcome = "finished" if progress.run else "skipped", halt.outcome
            reason = halt.reason if progress.run else NOT_STARTED + halt.reason
            cause = halt.cause
        elif progress.run:
            phase, outcome, reason = "queued", "interrupted", "it lost its worker, and waits for another"
            cause = "worker-lost"
        else:
            phase, outcome, reason = "queued", "running", "waiting to start"
        return row(
            self.batch,
            member,
            RunProgress(run=progress.run),
            phase=phase,
            outcome=outcome,
            cause=cause,
            reason=reason,
        )

    def _failed(self, member: BatchMember, failure: Failure) -> RepoRun:
        progress = self._progress(failure.timeout_failure_info.last_heartbeat_details)
        progress = progress if progress.run else self._last_heard(member)
        why = f"given up after {MOST_ATTEMPTS} attempts: {one_line(failure.message, 400)}"
        halt = _STOPPED if self._stopping else BatchHalt(outcome="error", cause="gave-up", reason=why)
        return row(self.batch, member, progress, phase="finished", **dict(halt))

    def _last_heard(self, member: BatchMember) -> RunProgress:
        return RunProgress.model_validate(self._heard.get(member.run, {}))

    def _progress(self, payloads: Payloads) -> RunProgress:
        return RunProgress.model_validate(self._decoded(payloads)) if payloads.payloads else RunProgress()

    def _decoded(self, payloads: Payloads) -> Any:
        return self._client.data_converter.payload_converter.from_payloads(payloads.payloads)[0]
