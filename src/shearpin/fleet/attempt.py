"""The activity: one worker's attempt at one run, which goes on in a process of its own.

That process works only while it holds a lease. The lease is renewed by each heartbeat that the server
confirms, and is shorter than the silence after which the server gives the run to another worker.
"""

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from shearpin.core.causes import BY_FLEET_STOP, BY_LATCH, Cause, StopRequest
from shearpin.core.events import Outcome
from shearpin.core.summary import Run
from shearpin.core.text import one_line
from shearpin.fleet import names, secret
from shearpin.fleet.batch import BatchHalt
from shearpin.fleet.batch_summary import NOT_STARTED, RunProgress, abridged, ended
from shearpin.fleet.connection import PATIENCE
from shearpin.fleet.protocol import Assignment, JobMessage, JobStart, WorkerMessage, line
from shearpin.fleet.stop_watcher import StopWatcher
from shearpin.system.process import live_runs

_POLL = 0.25
"""Seconds between two messages to the run's process, and between tries of a heartbeat that failed."""
_FRESH, _INVESTED = (3, 1), (8, 15)
"""How often a remote may fail, and the seconds between tries: before any turn was paid for, and after."""
_LONGEST_LINE = 8_000_000


class RunAttempt:
    def __init__(
        self, assignment: Assignment, worker: str, tell: Callable[[str], None], stops: StopWatcher
    ) -> None:
        info = activity.info()
        self._assignment, self._tell, self._info = assignment, tell, info
        earlier = (
            RunProgress.model_validate(info.heartbeat_details[0]) if info.heartbeat_details else RunProgress()
        )
        self._progress = earlier.model_copy(update={"worker": worker})
        self._handle = activity.client().get_async_activity_handle(task_token=info.task_token)
        self._stop_asked = stops.watch(info.workflow_id or "", info.workflow_run_id or "")
        self._until = 0.0
        self._next_beat = 0.0
        self._stop: StopRequest | None = None
        self._leaving = False

    async def make(self) -> dict[str, Any]:
        if live_runs.is_latched():
            raise ApplicationError("`shearpin stop --all` is in force on the worker that was given it")
        if self._progress.run is None and (halt := await self._halt()):
            self._progress = RunProgress()
            return self._ended(halt.outcome, halt.cause, NOT_STARTED + halt.reason)
        record_secret = await secret.of_namespace(activity.client())
        await self._beat()
        self._say("resuming" if (before := self._progress.run) else "starting")
        news = await self._work(record_secret)
        if news.again is None:
            assert news.run
            self._progress = self._progress.model_copy(update={"run": abridged(news.run)})
            self._say(f"{news.run.outcome}: {news.run.reason}")
            return self._progress.model_dump()
        advanced = _turns(self._progress.run) > _turns(before)
        strikes = (0 if advanced else self._progress.strikes) + news.strike
        self._progress = self._progress.model_copy(update={"strikes": strikes})
        self._say(news.again)
        most, pause = _INVESTED if _turns(self._progress.run) else _FRESH
        if self._stop:
            return self._ended("stopped", self._stop.cause, self._stop.reason)
        if strikes >= most:
            return self._ended("error", "gave-up", news.again)
        activity.heartbeat(self._progress.model_dump())
        raise ApplicationError(news.again, next_retry_delay=timedelta(seconds=pause if news.strike else 1))

    async def _halt(self) -> BatchHalt | None:
        """The breaker may have opened, or a stop have been asked for, while the run was in the queue."""
        assert self._info.workflow_id
        batch = activity.client().get_workflow_handle(
            self._info.workflow_id, run_id=self._info.workflow_run_id
        )
        found = await batch.describe(rpc_timeout=PATIENCE)
        if found.raw_description.workflow_extended_info.cancel_requested:
            return BatchHalt(outcome="stopped", cause=BY_FLEET_STOP.cause, reason=BY_FLEET_STOP.reason)
        halt = await found.memo_value(names.HALT, None)
        return BatchHalt.model_validate(halt) if halt else None

    async def _work(self, record_secret: str) -> JobMessage:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "shearpin.fleet.job"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            # With these, an agent could give work to every worker.
            env={name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")},
            start_new_session=True,
            limit=_LONGEST_LINE,
        )
        assert process.stdin
        execution, seen = self._info.workflow_run_id or "", self._progress.run
        job = JobStart(
            assignment=self._assignment,
            execution=execution,
            seen=seen,
            until=self._until,
            secret=record_secret,
        )
        process.stdin.write(line(job))
        listening = asyncio.create_task(self._listen(process))
        renewing = asyncio.create_task(self._renew(process))
        while not listening.done():
            try:
                await asyncio.wait([listening])
            except asyncio.CancelledError:
                self._cancelled(process.stdin)
        renewing.cancel()
        process.stdin.close()
        return listening.result()

    async def _listen(self, process: asyncio.subprocess.Process) -> JobMessage:
        assert process.stdout
        last = None
        async for data in process.stdout:
            with suppress(ValueError):
                news = JobMessage.model_validate(json.loads(data))
                if news.again is not None or (news.run and news.run.outcome != "running"):
                    last = news
                else:
                    self._progress = self._progress.model_copy(update={"run": news.run})
        status = await process.wait()
        return last or JobMessage(again=f"its process ended with status {status}", strike=status > 0)

    async def _renew(self, process: asyncio.subprocess.Process) -> None:
        while (pipe := process.stdin) and not pipe.is_closing():
            await asyncio.sleep(_POLL)
            if self._stop_asked.done() and self._stop_asked.result():
                self._stop = self._stop or BY_FLEET_STOP
                self._write(pipe)
            if time.monotonic() >= self._next_beat:
                await self._beat()
            self._write(pipe)
            if self._stop or self._leaving:
                # One that is suspended would not hear.
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGCONT)

    async def _beat(self) -> None:
        """The SDK's own heartbeat tells no one whether it arrived, but its watchdog needs it too."""
        began, details = time.monotonic(), self._brief().model_dump()
        lease = self._assignment.lease
        activity.heartbeat(details)
        try:
            await self._handle.heartbeat(details, rpc_timeout=timedelta(seconds=lease / 3))
        except AsyncActivityCancelledError as error:
            self._heed(error.details)
        except RPCError as error:
            self._leaving = self._leaving or error.status == RPCStatusCode.NOT_FOUND
            return
        self._until = began + lease
        self._next_beat = began + self._assignment.heartbeat_interval

    def _cancelled(self, pipe: asyncio.StreamWriter) -> None:
        if live_runs.is_latched():
            self._stop = self._stop or BY_LATCH
        self._heed(activity.cancellation_details())
        self._write(pipe)

    def _heed(self, details: activity.ActivityCancellationDetails | None) -> None:
        if details and details.cancel_requested:
            self._stop = self._stop or BY_FLEET_STOP
        elif not self._stop:
            self._leaving = True

    def _write(self, pipe: asyncio.StreamWriter) -> None:
        if self._leaving:
            pipe.close()
        elif not pipe.is_closing():
            pipe.write(line(WorkerMessage(until=self._until, stop=self._stop)))

    def _brief(self) -> RunProgress:
        run = self._progress.run
        return self._progress.model_copy(update={"run": run and abridged(run, 4000)})

    def _ended(self, outcome: Outcome, cause: Cause, reason: str) -> dict[str, Any]:
        terms, member = self._assignment.terms, self._assignment.member
        run = ended(self._progress.run, terms, member, time.time(), outcome, cause, reason)
        return self._progress.model_copy(update={"run": abridged(run)}).model_dump()

    def _say(self, what: str) -> None:
        self._tell(f"{one_line(self._assignment.member.repo)}: {one_line(what, 400)}")


def _turns(run: Run | None) -> int:
    return run.judged_turns if run else 0
