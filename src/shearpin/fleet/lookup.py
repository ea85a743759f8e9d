"""List the batches and schedules in Temporal.

`fleet stop` must start fast, so this module imports no pydantic models, which are slow to load.
"""

from dataclasses import dataclass

from temporalio.client import (
    Client,
    ScheduleActionExecutionStartWorkflow,
    ScheduleDescription,
    WorkflowExecutionStatus,
)

from shearpin.core.errors import UsageError
from shearpin.fleet import names
from shearpin.fleet.connection import RPC_TIMEOUT


@dataclass(frozen=True)
class Execution:
    """One execution of a batch's workflow, by Temporal's workflow id and run id."""

    workflow: str
    run: str
    live: bool


async def list_batches(client: Client, *, live: bool = False) -> list[Execution]:
    """Return the batches that the namespace still retains, newest first. With `live`, return only running ones."""
    query = f"WorkflowType = '{names.BATCH}'"
    if live:
        query += " AND ExecutionStatus = 'Running'"
    batches = [batch async for batch in client.list_workflows(query, rpc_timeout=RPC_TIMEOUT)]
    batches.sort(key=lambda batch: batch.start_time, reverse=True)
    return [
        Execution(batch.id, batch.run_id, batch.status == WorkflowExecutionStatus.RUNNING)
        for batch in batches
    ]


async def list_schedules(client: Client) -> list[str]:
    schedules = await client.list_schedules(rpc_timeout=RPC_TIMEOUT)
    return sorted(
        [schedule.id async for schedule in schedules if names.SCHEDULE_MEMO_KEY in await schedule.memo()]
    )


def list_ticks(schedule: ScheduleDescription) -> list[Execution]:
    """Return a schedule's latest few ticks, newest first."""
    actions = (recent.action for recent in reversed(schedule.info.recent_actions))
    return [
        Execution(action.workflow_id, action.first_execution_run_id, action in schedule.info.running_actions)
        for action in actions
        if isinstance(action, ScheduleActionExecutionStartWorkflow)
    ]


def resolve_prefix(prefix: str, batch_names: list[str]) -> str:
    """Return the one batch that a prefix names."""
    matches = sorted(
        {name for name in batch_names if prefix and name.startswith((prefix, f"batch-{prefix}"))}
    )
    if prefix in matches:
        return prefix
    if not matches:
        raise UsageError(f"there is no batch {prefix!r}; `shearpin fleet status` lists them")
    if len(matches) > 1:
        raise UsageError(
            f"{prefix!r} could be any of {len(matches)} batches, such as {' or '.join(matches[:2])}"
        )
    return matches[0]
