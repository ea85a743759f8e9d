"""Which batches and schedules there are. `fleet stop` imports this, so it loads no records."""

from dataclasses import dataclass

from temporalio.client import (
    Client,
    ScheduleActionExecutionStartWorkflow,
    ScheduleDescription,
    WorkflowExecutionStatus,
)

from shearpin.core.errors import UsageError
from shearpin.fleet import names
from shearpin.fleet.connection import PATIENCE


@dataclass(frozen=True)
class Execution:
    workflow: str
    run: str
    live: bool


async def batches(client: Client, *, live: bool = False) -> list[Execution]:
    """Newest first, for as long as the namespace retains them."""
    query = f"WorkflowType = '{names.BATCH}'" + (" AND ExecutionStatus = 'Running'" if live else "")
    found = [each async for each in client.list_workflows(query, rpc_timeout=PATIENCE)]
    found.sort(key=lambda each: each.start_time, reverse=True)
    return [Execution(e.id, e.run_id, e.status == WorkflowExecutionStatus.RUNNING) for e in found]


async def schedules(client: Client) -> list[str]:
    listed = await client.list_schedules(rpc_timeout=PATIENCE)
    return sorted([each.id async for each in listed if names.SERIES in await each.memo()])


def ticks(schedule: ScheduleDescription) -> list[Execution]:
    """The latest few, newest first."""
    actions = (recent.action for recent in reversed(schedule.info.recent_actions))
    return [
        Execution(action.workflow_id, action.first_execution_run_id, action in schedule.info.running_actions)
        for action in actions
        if isinstance(action, ScheduleActionExecutionStartWorkflow)
    ]


def pick(prefix: str, known: list[str]) -> str:
    found = sorted({name for name in known if prefix and name.startswith((prefix, f"batch-{prefix}"))})
    if prefix in found:
        return prefix
    if not found:
        raise UsageError(f"there is no batch {prefix!r}; `shearpin fleet status` lists them")
    if len(found) > 1:
        raise UsageError(f"{prefix!r} could be any of {len(found)} batches, such as {' or '.join(found[:2])}")
    return found[0]
