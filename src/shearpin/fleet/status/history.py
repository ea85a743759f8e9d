"""Work out the status of a batch from Temporal's history alone, so that no worker need be alive.

A batch's members are its repositories, and its `terms` are its settings. Each member's run is one activity in Temporal.
The batch's breaker halts it once most of its latest runs have failed or broken a boundary.

A tick is one round of a standing loop, which is a spec that repeats.
"""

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
from shearpin.core.summary import RunStatus
from shearpin.core.text import one_line
from shearpin.fleet import names
from shearpin.fleet.batch import Batch, BatchHalt, BatchMember
from shearpin.fleet.batch_summary import NOT_STARTED, RepoRun, RunProgress, make_empty_run
from shearpin.fleet.connection import RPC_TIMEOUT
from shearpin.fleet.lookup import Execution
from shearpin.fleet.workflow import MAX_ATTEMPTS

_ACTIVITY_ENDS = [f"activity_task_{end}" for end in ("completed", "failed", "timed_out", "canceled")]
_STOPPED = BatchHalt(outcome="stopped", cause=BY_FLEET_STOP.cause, reason=BY_FLEET_STOP.reason)
_ENDED = BatchHalt(outcome="stopped", cause="batch-ended", reason="its batch was ended in Temporal")


@dataclass(frozen=True)
class BatchStatus:
    batch: Batch
    runs: list[RepoRun]
    execution: Execution | None = None
    schedule_state: str = ""
    """For a standing loop, a phrase that says when its next tick is, or that it is stopped."""


async def read_batch(client: Client, execution: Execution) -> BatchStatus:
    handle = client.get_workflow_handle(execution.workflow, run_id=execution.run)
    # The history is read after the description, so that a run which ends in between shows its end.
    description = await handle.describe(rpc_timeout=RPC_TIMEOUT)
    events = [event async for event in handle.fetch_history_events(rpc_timeout=RPC_TIMEOUT)]
    reader = _HistoryReader(
        client, events, description, await description.memo_value(names.HALT, default=None)
    )
    return BatchStatus(
        reader.batch, [reader.describe_run(member) for member in reader.batch.members], execution
    )


async def read_batches(client: Client, executions: Iterable[Execution]) -> list[BatchStatus]:
    """Return the status of each batch that the namespace still retains."""

    async def read_if_retained(execution: Execution) -> BatchStatus | None:
        try:
            return await read_batch(client, execution)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None

    statuses = await asyncio.gather(*map(read_if_retained, executions))
    return [status for status in statuses if status]


def make_repo_run(batch: Batch, member: BatchMember, progress: RunProgress, **fields: Any) -> RepoRun:
    """Return a member's run as far as it has got, with `fields` replaced."""
    run = progress.run or make_empty_run(
        batch.terms, member, batch.at, outcome="running", cause=None, reason=""
    )
    return RepoRun.model_validate(
        dict(run) | {"batch": batch.terms.batch, "worker": progress.worker} | fields
    )


class _HistoryReader:
    def __init__(
        self,
        client: Client,
        events: list[HistoryEvent],
        description: WorkflowExecutionDescription,
        halt: object,
    ) -> None:
        self._client = client
        self.batch = Batch.model_validate(
            self._decode(events[0].workflow_execution_started_event_attributes.input)
        )
        self._pending = {
            activity.activity_id: activity for activity in description.raw_description.pending_activities
        }
        self._is_stopping = description.raw_description.workflow_extended_info.cancel_requested
        self._is_live = description.status == WorkflowExecutionStatus.RUNNING
        self._batch_end: BatchHalt | None = None
        if self._is_stopping:
            self._batch_end = _STOPPED
        elif not self._is_live:
            self._batch_end = _ENDED
        # `_batch_end` is why all of the runs end. `_halt` is why no new run starts, which may be the breaker.
        self._halt = BatchHalt.model_validate(halt) if halt else self._batch_end
        # An activity's end names only the event that scheduled it, so map each event's id to its activity's id.
        ids = {event.event_id: event.activity_task_scheduled_event_attributes.activity_id for event in events}
        self._activity_ends: dict[str, Any] = {}
        self._saved_heartbeats: dict[str, Any] = {}
        for event in events:
            kind = event.WhichOneof("attributes") or ""
            signal = event.workflow_execution_signaled_event_attributes
            if signal.signal_name == names.SAVE_HEARTBEATS:
                self._saved_heartbeats |= self._decode(signal.input)
            elif kind.removesuffix("_event_attributes") in _ACTIVITY_ENDS:
                self._activity_ends[ids[getattr(event, kind).scheduled_event_id]] = getattr(event, kind)

    def describe_run(self, member: BatchMember) -> RepoRun:
        end = self._activity_ends.get(member.run)
        if end and hasattr(end, "result"):
            progress = self._decode_progress(end.result)
            # The result names no worker if the batch halted before the run began.
            return make_repo_run(
                self.batch, member, progress, phase="finished" if progress.worker else "skipped"
            )
        if end and hasattr(end, "failure"):
            return self._describe_failed_run(member, end.failure)
        if not end and member.run in self._pending:
            return self._describe_pending_run(member, self._pending[member.run])
        # The activity was cancelled, or was never started.
        progress = self._read_saved_heartbeat(member)
        if progress.run or (end and not self._halt):
            return self._describe_idle_run(member, progress, _STOPPED)
        return self._describe_idle_run(member, progress, self._halt)

    def _describe_pending_run(self, member: BatchMember, pending: PendingActivityInfo) -> RepoRun:
        progress = self._decode_progress(pending.heartbeat_details)
        if pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED or not self._is_live:
            # No worker has the run now. The breaker's halt applies only if the run has not begun, because the
            # breaker lets a begun run go on.
            return self._describe_idle_run(member, progress, self._batch_end if progress.run else self._halt)
        fields = {"cause": None, "reason": progress.run.reason if progress.run else "cloning"}
        if self._is_stopping:
            fields = {"cause": BY_FLEET_STOP.cause, "reason": "stopping"}
        return make_repo_run(self.batch, member, progress, phase="working", outcome="running", **fields)

    def _describe_idle_run(
        self, member: BatchMember, progress: RunProgress, halt: BatchHalt | None
    ) -> RepoRun:
        """Describe a run that no worker has now. It is over if there is a halt, and otherwise it is queued."""
        outcome: RunStatus
        cause: Cause | None = None
        if halt and progress.run:
            phase, outcome, reason = "finished", halt.outcome, halt.reason
            cause = halt.cause
        elif halt:
            phase, outcome, reason = "skipped", halt.outcome, NOT_STARTED + halt.reason
            cause = halt.cause
        elif progress.run:
            phase, outcome, reason = "queued", "interrupted", "it lost its worker, and waits for another"
            cause = "worker-lost"
        else:
            phase, outcome, reason = "queued", "running", "waiting to start"
        return make_repo_run(
            self.batch,
            member,
            RunProgress(run=progress.run),
            phase=phase,
            outcome=outcome,
            cause=cause,
            reason=reason,
        )

    def _describe_failed_run(self, member: BatchMember, failure: Failure) -> RepoRun:
        progress = self._decode_progress(failure.timeout_failure_info.last_heartbeat_details)
        if not progress.run:
            progress = self._read_saved_heartbeat(member)
        halt = _STOPPED
        if not self._is_stopping:
            reason = f"given up after {MAX_ATTEMPTS} attempts: {one_line(failure.message, 400)}"
            halt = BatchHalt(outcome="error", cause="gave-up", reason=reason)
        return make_repo_run(self.batch, member, progress, phase="finished", **dict(halt))

    def _read_saved_heartbeat(self, member: BatchMember) -> RunProgress:
        return RunProgress.model_validate(self._saved_heartbeats.get(member.run, {}))

    def _decode_progress(self, payloads: Payloads) -> RunProgress:
        if not payloads.payloads:
            return RunProgress()
        return RunProgress.model_validate(self._decode(payloads))

    def _decode(self, payloads: Payloads) -> Any:
        return self._client.data_converter.payload_converter.from_payloads(payloads.payloads)[0]
