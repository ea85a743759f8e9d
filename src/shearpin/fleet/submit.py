"""`fleet submit`: starting a batch for the repositories that this spec has not been run in."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from shearpin.core.digests import digest
from shearpin.core.errors import UsageError
from shearpin.fleet import addresses, lookup, names
from shearpin.fleet.batch import BatchMember, RunBudgetShare, run_limit, score
from shearpin.fleet.batch_summary import RepoRun
from shearpin.fleet.connection import PATIENCE
from shearpin.fleet.lookup import Execution
from shearpin.fleet.request import SubmitRequest, fresh_members, places
from shearpin.fleet.status import history, latest_runs
from shearpin.fleet.status.history import BatchStatus

_INDEXING = 5.0
_WINDING_UP = 30.0


@dataclass(frozen=True)
class Submission:
    name: str
    started: int
    """The repositories that this submission starts, or schedules."""
    executions: list[Execution]
    """All that hold a run of the repositories that were named, newest first."""


async def submit(client: Client, request: SubmitRequest) -> Submission:
    prefix = f"batch-{request.series}-"
    sheets = await _earlier(client, request, prefix)
    known, earlier = latest_runs.latest(sheets), [sheet.execution for sheet in sheets if sheet.execution]
    named = {repo: known.get(addresses.identity(repo)) for repo in request.repos}
    due = [repo for repo, run in named.items() if run is None or (request.retry and _may_retry(run))]
    if not due:
        return Submission(earlier[0].workflow, 0, earlier)
    name = prefix + digest("\n".join(places(request.repos)), 6)
    members = [_continued(member, named[member.repo]) for member in fresh_members(due)]
    spent = _spent(request, [run for run in named.values() if run], sheets)
    batch = request.batch(name, request.series, members).model_copy(update={"spent": spent})
    await _vacate(client, name, sheets)
    try:
        handle = await client.start_workflow(
            names.BATCH, batch.model_dump(), id=name, task_queue=request.queue, rpc_timeout=PATIENCE
        )
    except WorkflowAlreadyStartedError as error:
        # The same command, given twice at once.
        return Submission(name, 0, [Execution(name, error.run_id or "", live=True), *earlier])
    started = Execution(name, handle.result_run_id or "", live=True)

    async def is_listed() -> bool:
        return any(each.run == started.run for each in await lookup.batches(client))

    await until_indexed(is_listed)
    return Submission(name, len(due), [started, *earlier])


async def _earlier(client: Client, request: SubmitRequest, prefix: str) -> list[BatchStatus]:
    """This spec's batches that have any of these repositories, newest first."""
    wanted, deadline = set(places(request.repos)), time.monotonic() + _WINDING_UP
    executions = [each for each in await lookup.batches(client) if each.workflow.startswith(prefix)]
    while True:
        found = await history.read_all(client, executions)
        sheets = [each for each in found if not wanted.isdisjoint(places([run.repo for run in each.runs]))]
        # A run that is stopping ends in a moment or, if its worker is dead, at the takeover.
        if not request.retry or not any(run.is_stopping for each in sheets for run in each.runs):
            return sheets
        if time.monotonic() > deadline:
            raise UsageError("an earlier batch of this spec is still stopping; retry when it has ended")
        await asyncio.sleep(0.5)


async def _vacate(client: Client, name: str, sheets: list[BatchStatus]) -> None:
    """A retry of the same list has the same name. With no worker alive, nothing would close the last one."""
    for sheet in sheets:
        if (last := sheet.execution) and last.live and last.workflow == name:
            if not all(run.is_over for run in sheet.runs):
                raise UsageError(f"{name} is still under way; retry when it has ended, or stop it first")
            # It may have closed since.
            with suppress(RPCError):
                await client.get_workflow_handle(name, run_id=last.run).terminate(rpc_timeout=PATIENCE)


async def until_indexed(is_listed: Callable[[], Awaitable[bool]]) -> None:
    """Temporal's lists lag, and a `stop` or a second `submit` that comes right after this one goes by them."""
    deadline = time.monotonic() + _INDEXING
    while not await is_listed() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)


async def has_workers(client: Client, queue: str) -> bool:
    """Whether one has asked for work in the last few minutes."""
    asked = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    return bool((await client.workflow_service.describe_task_queue(asked, timeout=PATIENCE)).pollers)


def _spent(request: SubmitRequest, runs: list[RepoRun], sheets: list[BatchStatus]) -> float:
    """What earlier batches charged for these runs."""
    if request.max_total_cost and (live := next((run for run in runs if not run.is_over), None)):
        raise UsageError(
            f"{live.batch} is still spending on some of these repositories, so they cannot share a budget with "
            "new ones; wait for it to end, or name only the new ones"
        )
    limits = {
        sheet.batch.terms.batch: min(
            run_limit(sheet.batch.terms.spec), sheet.batch.max_total_cost or math.inf
        )
        for sheet in reversed(sheets)
    }
    return sum(
        score(BatchMember(repo=run.repo, run=run.run), RunBudgetShare(limits[run.batch]), run).cost
        for run in runs
    )


def _may_retry(run: RepoRun) -> bool:
    return run.is_over and run.outcome != "passed"


def _continued(member: BatchMember, earlier: RepoRun | None) -> BatchMember:
    return (
        BatchMember(repo=member.repo, run=earlier.run, spent=earlier.usage.cost or 0) if earlier else member
    )
