"""Start a batch for the repositories in which a spec has not yet run, for `fleet submit`."""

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
from shearpin.fleet.batch import BatchMember, RunBudgetShare, find_run_cost_limit, score_run
from shearpin.fleet.batch_summary import RepoRun
from shearpin.fleet.connection import RPC_TIMEOUT
from shearpin.fleet.lookup import Execution
from shearpin.fleet.request import SubmitRequest, make_members, normalise_addresses
from shearpin.fleet.status import history, latest_runs
from shearpin.fleet.status.history import BatchStatus

_LISTING_SECONDS = 5.0
"""The longest wait for a new batch to appear in Temporal's lists."""
_STOPPING_SECONDS = 30.0
"""The longest wait, before a retry, for an earlier batch's runs to stop."""


@dataclass(frozen=True)
class Submission:
    name: str
    started: int
    """The number of repositories that this submission starts or schedules."""
    executions: list[Execution]
    """The batches that hold a run of any of the named repositories, newest first."""


async def submit(client: Client, request: SubmitRequest) -> Submission:
    # `series` is an id that all batches of one spec share.
    prefix = f"batch-{request.series}-"
    statuses = await _read_earlier_batches(client, request, prefix)
    runs_by_address = latest_runs.find_latest_runs(statuses)
    earlier = [status.execution for status in statuses if status.execution]
    earlier_runs = {repo: runs_by_address.get(addresses.normalise_address(repo)) for repo in request.repos}
    due = [repo for repo, run in earlier_runs.items() if run is None or (request.retry and _may_retry(run))]
    if not due:
        return Submission(earlier[0].workflow, started=0, executions=earlier)
    name = prefix + digest("\n".join(normalise_addresses(request.repos)), 6)
    members = [_continue_member(member, earlier_runs[member.repo]) for member in make_members(due)]
    spent = _sum_earlier_spend(request, [run for run in earlier_runs.values() if run], statuses)
    batch = request.make_batch(name, request.series, members).model_copy(update={"spent": spent})
    await _close_finished_batch(client, name, statuses)
    try:
        handle = await client.start_workflow(
            names.BATCH, batch.model_dump(), id=name, task_queue=request.queue, rpc_timeout=RPC_TIMEOUT
        )
    except WorkflowAlreadyStartedError as error:
        # The same command was given twice at once, and the other one started the batch.
        return Submission(
            name, started=0, executions=[Execution(name, error.run_id or "", live=True), *earlier]
        )
    started = Execution(name, handle.result_run_id or "", live=True)

    async def is_listed() -> bool:
        return any(
            batch_execution.run == started.run for batch_execution in await lookup.list_batches(client)
        )

    await wait_until_listed(is_listed)
    return Submission(name, len(due), [started, *earlier])


async def _read_earlier_batches(client: Client, request: SubmitRequest, prefix: str) -> list[BatchStatus]:
    """Return this spec's batches that have any of the requested repositories, newest first."""
    wanted, deadline = set(normalise_addresses(request.repos)), time.monotonic() + _STOPPING_SECONDS
    executions = [batch for batch in await lookup.list_batches(client) if batch.workflow.startswith(prefix)]
    while True:
        all_statuses = await history.read_batches(client, executions)
        statuses = [
            batch
            for batch in all_statuses
            if not wanted.isdisjoint(normalise_addresses([run.repo for run in batch.runs]))
        ]
        # Before a retry, wait for the runs that are stopping. Each ends soon or, if its worker is dead, when
        # that worker has been silent for the batch's `takeover` time.
        if not request.retry or not any(run.is_stopping for batch in statuses for run in batch.runs):
            return statuses
        if time.monotonic() > deadline:
            raise UsageError("an earlier batch of this spec is still stopping; retry when it has ended")
        await asyncio.sleep(0.5)


async def _close_finished_batch(client: Client, name: str, statuses: list[BatchStatus]) -> None:
    """Close an open workflow of this name whose runs are all over.

    A retry of the same list has the same name. With no worker alive, nothing else would close the earlier workflow.
    """
    for status in statuses:
        if (last := status.execution) and last.live and last.workflow == name:
            if not all(run.is_over for run in status.runs):
                raise UsageError(f"{name} is still under way; retry when it has ended, or stop it first")
            # Ignore a failure, because the workflow may have closed by itself since it was read.
            with suppress(RPCError):
                await client.get_workflow_handle(name, run_id=last.run).terminate(rpc_timeout=RPC_TIMEOUT)


async def wait_until_listed(is_listed: Callable[[], Awaitable[bool]]) -> None:
    """Wait until Temporal's lists show the submission.

    The lists lag behind, and a `stop` or `submit` that follows at once looks for the submission in them.
    """
    deadline = time.monotonic() + _LISTING_SECONDS
    while not await is_listed() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)


async def has_workers(client: Client, queue: str) -> bool:
    """Return whether a worker has asked for work in the last few minutes."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    return bool((await client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)).pollers)


def _sum_earlier_spend(request: SubmitRequest, runs: list[RepoRun], statuses: list[BatchStatus]) -> float:
    """Return what earlier batches charged for these runs."""
    if request.max_total_cost and (live := next((run for run in runs if not run.is_over), None)):
        raise UsageError(
            f"{live.batch} is still spending on some of these repositories, so they cannot share a budget with "
            "new ones; wait for it to end, or name only the new ones"
        )
    # Find each batch's limit for one run, because a run of unknown cost is charged that limit in full.
    # A batch's `terms` are its settings, and `terms.batch` is its name.
    limits = {
        status.batch.terms.batch: min(
            find_run_cost_limit(status.batch.terms.spec), status.batch.max_total_cost or math.inf
        )
        for status in reversed(statuses)
    }
    return sum(
        score_run(BatchMember(repo=run.repo, run=run.run), RunBudgetShare(limits[run.batch]), run).cost
        for run in runs
    )


def _may_retry(run: RepoRun) -> bool:
    return run.is_over and run.outcome != "passed"


def _continue_member(member: BatchMember, earlier: RepoRun | None) -> BatchMember:
    """Give a member the id and the spend of its repository's earlier run, if there is one."""
    if earlier is None:
        return member
    return BatchMember(repo=member.repo, run=earlier.run, spent=earlier.usage.cost or 0)
