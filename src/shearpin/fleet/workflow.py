"""The workflow: it starts an activity for each repository, as `core.batch` allows.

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
    next_start,
    score,
    tripped,
)
from shearpin.fleet.batch_summary import RunProgress
from shearpin.fleet.protocol import Assignment

MOST_ATTEMPTS = 20
"""So that a run which kills its worker does not go round the fleet for ever."""
_RETRY = RetryPolicy(maximum_interval=timedelta(seconds=5), maximum_attempts=MOST_ATTEMPTS)


@workflow.defn(name=names.BATCH)
class BatchWorkflow:
    @workflow.run
    async def run(self, batch: dict[str, Any]) -> None:
        await _Dispatcher(Batch.model_validate(batch)).work()


@workflow.defn(name=names.TICK)
class TickWorkflow:
    @workflow.run
    async def run(self, batch: dict[str, Any]) -> None:
        await _Dispatcher(Batch.model_validate(batch)).work()


class _Dispatcher:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._scores: list[RunScore] = []
        self._under_way: dict[BatchMember, RunBudgetShare] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._halted = False

    async def work(self) -> None:
        # That signal is for those who read the history.
        workflow.set_signal_handler(names.LAST_HEARD, lambda _: None)
        try:
            for member in self._batch.members:
                while (step := next_start(self._batch, member, self._scores, self._under_way)) is None:
                    await self._an_end()
                if isinstance(step, BatchHalt) or self._halted:
                    self._halt(step if isinstance(step, BatchHalt) else None)
                    break
                self._under_way[member] = step
                self._tasks.append(asyncio.create_task(self._run(member, step)))
            await workflow.wait_condition(lambda: not self._under_way)
        except asyncio.CancelledError:
            for task in self._tasks:
                task.cancel()
            # Each worker still reports how far its run got.
            await asyncio.gather(*self._tasks, return_exceptions=True)
            raise

    async def _an_end(self) -> None:
        ended = len(self._scores)
        await workflow.wait_condition(lambda: len(self._scores) > ended)

    async def _run(self, member: BatchMember, start: RunBudgetShare) -> None:
        terms = self._batch.terms
        try:
            result = await workflow.execute_activity(
                names.RUN,
                Assignment(terms=terms, member=member, max_cost=start.max_cost).model_dump(),
                activity_id=member.run,
                summary=member.repo,
                task_queue=names.runs_queue(workflow.info().task_queue),
                # The run's own `max_time` bounds it, and the heartbeat bounds its worker.
                start_to_close_timeout=timedelta(days=365),
                heartbeat_timeout=timedelta(seconds=terms.takeover),
                retry_policy=_RETRY,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
            run = RunProgress.model_validate(result).run
        except (ActivityError, ValueError):
            run = None
        self._scores.append(score(member, start, run))
        del self._under_way[member]
        self._halt(tripped(self._batch, self._scores))

    def _halt(self, halt: BatchHalt | None) -> None:
        """The memo tells `status`, and the workers that take a run which was queued already."""
        if halt and not self._halted:
            self._halted = True
            workflow.upsert_memo({names.HALT: halt.model_dump()})
