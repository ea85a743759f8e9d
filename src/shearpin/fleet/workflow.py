"""The Temporal workflow of a batch. It starts an activity for each repository, as `fleet.batch` allows.

Temporal replays it from its history, so a change to what it starts, or when, needs `workflow.patched`.
"""

import asyncio
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from shearpin.fleet import names
from shearpin.fleet.batch import (
    Batch,
    BatchHalt,
    BatchMember,
    RunBudgetShare,
    RunScore,
    check_breaker,
    decide_next_start,
    score_run,
)
from shearpin.fleet.batch_summary import RunProgress
from shearpin.fleet.protocol import Assignment

MAX_ATTEMPTS = 20
"""This limit keeps a run that kills its worker from going round the fleet for ever."""
_RETRY = RetryPolicy(maximum_interval=timedelta(seconds=5), maximum_attempts=MAX_ATTEMPTS)


@workflow.defn(name=names.BATCH)
class BatchWorkflow:
    @workflow.run
    async def run(self, batch: dict[str, Any]) -> None:
        await _Dispatcher(Batch.model_validate(batch)).dispatch_all()


@workflow.defn(name=names.TICK)
class TickWorkflow:
    """A batch that a schedule started. It differs from `BatchWorkflow` only in its workflow type."""

    @workflow.run
    async def run(self, batch: dict[str, Any]) -> None:
        await _Dispatcher(Batch.model_validate(batch)).dispatch_all()


class _Dispatcher:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._scores: list[RunScore] = []
        self._under_way: dict[BatchMember, RunBudgetShare] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._halted = False

    async def dispatch_all(self) -> None:
        # Give the signal a handler that does nothing, because `fleet status` reads the signal from the history.
        workflow.set_signal_handler(names.SAVE_HEARTBEATS, lambda _: None)
        try:
            for member in self._batch.members:
                while (
                    decision := decide_next_start(self._batch, member, self._scores, self._under_way)
                ) is None:
                    await self._wait_for_a_run_to_end()
                if isinstance(decision, BatchHalt):
                    self._record_halt(decision)
                    break
                if self._halted:
                    break
                self._under_way[member] = decision
                self._tasks.append(asyncio.create_task(self._run_member(member, decision)))
            await workflow.wait_condition(lambda: not self._under_way)
        except asyncio.CancelledError:
            for task in self._tasks:
                task.cancel()
            # Wait for the cancelled activities, so that each worker can report how far its run got.
            await asyncio.gather(*self._tasks, return_exceptions=True)
            raise

    async def _wait_for_a_run_to_end(self) -> None:
        ended = len(self._scores)
        await workflow.wait_condition(lambda: len(self._scores) > ended)

    async def _run_member(self, member: BatchMember, share: RunBudgetShare) -> None:
        settings = self._batch.terms
        try:
            result = await workflow.execute_activity(
                names.RUN,
                Assignment(terms=settings, member=member, max_cost=share.max_cost).model_dump(),
                activity_id=member.run,
                summary=member.repo,
                task_queue=names.name_runs_queue(workflow.info().task_queue),
                # Set no real limit here. The run has its own `max_time`, and the heartbeat detects a dead worker.
                start_to_close_timeout=timedelta(days=365),
                heartbeat_timeout=timedelta(seconds=settings.takeover),
                retry_policy=_RETRY,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
            run = RunProgress.model_validate(result).run
        except (ActivityError, ValueError):
            run = None
        self._scores.append(score_run(member, share, run))
        del self._under_way[member]
        self._record_halt(check_breaker(self._batch, self._scores))

    def _record_halt(self, halt: BatchHalt | None) -> None:
        """Put the first halt in the workflow's memo, for `fleet status` and for a worker that takes a queued run."""
        if halt and not self._halted:
            self._halted = True
            workflow.upsert_memo({names.HALT: halt.model_dump()})
