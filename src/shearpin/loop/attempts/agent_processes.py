"""This module runs the agents of a turn's attempts at the same time.

Each agent runs under a keeper, a process that kills it unless a lease is renewed. The lease is renewed only
while the agent's output is being read, so each attempt has a thread. Those threads never write the journal,
and never wait for the main thread. They queue work for it, so that the recorder, the observers and git are
all used by one thread.
"""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from shearpin.core.attempts.budgets import Spending, divide_budget, has_overspent
from shearpin.core.attempts.descriptions import name_work
from shearpin.core.backoff import find_reason_to_spare_quota
from shearpin.core.decisions.budget import find_overspend
from shearpin.core.events import AttemptSpent, AttemptsStarted, Ending, RecordedQuota
from shearpin.core.fold import fold
from shearpin.core.usage import Usage
from shearpin.loop.agent_process import AgentExit, run_agent
from shearpin.loop.agent_turn import PreparedCall, finish_call
from shearpin.loop.recorder import RunRecorder

POLL_SECONDS = 0.1
"""The main thread wakes this often while it waits, because only that thread runs signal handlers."""


class _SharedByAttempts:
    def __init__(self, recorder: RunRecorder, start: AttemptsStarted) -> None:
        self.recorder = recorder
        self.for_main_thread: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.cancelled = threading.Event()
        self.quotas_to_spare: dict[int, RecordedQuota] = {}
        """For each agent, a report that its quota may not be used any further."""
        count = len(start.assignments)
        unspent = Spending(divide_budget(recorder.state, count), Usage(), has_ended=False)
        self.spendings = dict.fromkeys(range(1, count + 1), unspent)
        """Each attempt's latest spend. The journal may lag, while the main thread is busy with a snapshot or a push."""

    def is_over_budget(self, attempt: int) -> bool:
        """Return True if the run has spent its budget, or this attempt its part."""
        state, spendings = self.recorder.state, dict(self.spendings)
        for number, spending in spendings.items():
            if state.steps[-1].attempts[number - 1].usage != spending.usage:
                state = fold(state, AttemptSpent(attempt=number, usage=spending.usage))
        if find_overspend(state.spec.budget, state):
            return True
        return has_overspent(state.spec.budget, spendings[attempt], list(spendings.values()))


class _AttemptRecorder:
    """The `CallRecorder` of one attempt."""

    def __init__(self, shared: _SharedByAttempts, turn: int, attempt: int, agent: int) -> None:
        self._shared, self._attempt, self._agent = shared, attempt, agent
        self.name, self.usage = name_work(turn, attempt), Usage()

    def record_start(self) -> None:
        """Do nothing, because one event has started all of the attempts."""

    def record_usage(self, usage: Usage) -> None:
        self.usage = usage
        self._shared.spendings[self._attempt] = self._shared.spendings[self._attempt]._replace(usage=usage)
        event = AttemptSpent(attempt=self._attempt, usage=usage)
        self._shared.for_main_thread.put(partial(self._shared.recorder.record, event))

    def show_activity(self, activity: str) -> None:
        self._shared.for_main_thread.put(
            partial(self._shared.recorder.show_activity, activity, self._attempt)
        )

    def share_quota(self, own_report: RecordedQuota | None) -> RecordedQuota | None:
        """Return the quota report to obey. If one attempt must stop to spare an agent's quota, all of its
        attempts must.
        """
        if own_report and find_reason_to_spare_quota(self._shared.recorder.state.spec.budget, own_report):
            self._shared.quotas_to_spare[self._agent] = own_report
        return self._shared.quotas_to_spare.get(self._agent, own_report)

    def is_cancelled(self) -> bool:
        return self._shared.cancelled.is_set() or self._shared.is_over_budget(self._attempt)


def run_attempts(
    recorder: RunRecorder, calls: Sequence[PreparedCall], start: AttemptsStarted, timeout: float
) -> list[Ending]:
    """Run every attempt to its end, record each end as it comes, and return how they ended.

    After an error the other agents are killed. Their work stays in their workspaces, from which `resume` recovers it.
    """
    shared = _SharedByAttempts(recorder, start)
    endings: list[Ending] = []

    def finish(call: PreparedCall, future: Future[AgentExit]) -> None:
        endings.append(finish_call(recorder, call, future.result()))

    def on_exit(number: int, call: PreparedCall, future: Future[AgentExit]) -> None:
        shared.spendings[number] = shared.spendings[number]._replace(has_ended=True)
        shared.for_main_thread.put(partial(finish, call, future))

    recorder.record(recorder.redactor.redact_record(start))
    with ThreadPoolExecutor(len(calls), thread_name_prefix="attempt") as pool:
        try:
            for number, (call, assignment) in enumerate(zip(calls, start.assignments, strict=True), 1):
                own = _AttemptRecorder(shared, start.turn, number, assignment.agent)
                future = pool.submit(run_agent, recorder, call.agent, call.workspace, call.turn, timeout, own)
                future.add_done_callback(partial(on_exit, number, call))
            while len(endings) < len(calls):
                work = None
                with suppress(queue.Empty):
                    work = shared.for_main_thread.get(timeout=POLL_SECONDS)
                if work:
                    work()
        finally:
            shared.cancelled.set()
    return endings
