"""This module is the Temporal activity, which is one worker's attempt at one run.

The run itself goes on in a job, which is a separate process. The job works only while it holds a lease.
Each heartbeat that the server confirms renews the lease, and the lease is shorter than the silence after
which the server gives the run to another worker.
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
from shearpin.fleet.batch_summary import NOT_STARTED, RunProgress, mark_ended, shorten_run
from shearpin.fleet.connection import RPC_TIMEOUT
from shearpin.fleet.protocol import Assignment, JobMessage, JobStart, WorkerMessage, encode_line
from shearpin.fleet.stop_watcher import StopWatcher
from shearpin.system.process import live_runs

_POLL_SECONDS = 0.25
"""The time between two messages to the job, and between two tries of a heartbeat that failed."""
# Each pair gives the number of times that the repository's remote may fail, and the seconds between two
# tries. A run whose turns were paid for is worth more tries.
_RETRIES_BEFORE_FIRST_TURN = (3, 1)
_RETRIES_AFTER_FIRST_TURN = (8, 15)
_MAX_LINE_BYTES = 8_000_000
_MAX_RUN_BYTES_IN_HEARTBEAT = 4000


class RunAttempt:
    def __init__(
        self, assignment: Assignment, worker: str, print_line: Callable[[str], None], stops: StopWatcher
    ) -> None:
        info = activity.info()
        self._assignment = assignment
        self._print_line = print_line
        self._info = info
        earlier_progress = RunProgress()
        if info.heartbeat_details:
            earlier_progress = RunProgress.model_validate(info.heartbeat_details[0])
        self._progress = earlier_progress.model_copy(update={"worker": worker})
        self._handle = activity.client().get_async_activity_handle(task_token=info.task_token)
        self._stop_asked = stops.watch(info.workflow_id or "", info.workflow_run_id or "")
        self._lease_end = 0.0
        self._next_heartbeat = 0.0
        self._stop: StopRequest | None = None
        self._is_abandoning = False
        """True once this worker must give the run up, without stopping it, so that another worker can go on."""

    async def run(self) -> dict[str, Any]:
        """Return the run's final progress, or raise `ApplicationError` so that Temporal makes another attempt."""
        if live_runs.is_latched():
            raise ApplicationError("`shearpin stop --all` is in force on the worker that was given this run")
        if self._progress.run is None and (halt := await self._find_halt()):
            self._progress = RunProgress()
            return self._make_result(halt.outcome, halt.cause, NOT_STARTED + halt.reason)
        # This secret encrypts the run's record, the hidden ref on the remote from which any worker can resume.
        record_secret = await secret.load_namespace_secret(activity.client())
        await self._send_heartbeat()
        run_before = self._progress.run
        self._print_status("resuming" if run_before else "starting")
        message = await self._run_job(record_secret)
        if message.retry_reason is not None:
            if _count_turns(self._progress.run) > _count_turns(run_before):
                # This attempt got a turn judged, so restart the count of the remote's failures.
                self._progress = self._progress.model_copy(update={"strikes": 0})
            return self._retry_or_give_up(message.retry_reason, message.remote_failed)
        assert message.run
        self._progress = self._progress.model_copy(update={"run": shorten_run(message.run)})
        self._print_status(f"{message.run.outcome}: {message.run.reason}")
        return self._progress.model_dump()

    def _retry_or_give_up(self, reason: str, remote_failed: bool) -> dict[str, Any]:
        """Raise so that Temporal makes another attempt. Return a final result if the run is stopped or given up.

        `strikes` counts the attempts since the last judged turn in which the repository's remote failed.
        """
        if remote_failed:
            self._progress = self._progress.model_copy(update={"strikes": self._progress.strikes + 1})
        self._print_status(reason)
        max_failures, pause = _RETRIES_BEFORE_FIRST_TURN
        if _count_turns(self._progress.run):
            max_failures, pause = _RETRIES_AFTER_FIRST_TURN
        if self._stop:
            return self._make_result("stopped", self._stop.cause, self._stop.reason)
        if self._progress.strikes >= max_failures:
            return self._make_result("error", "gave-up", reason)
        activity.heartbeat(self._progress.model_dump())
        raise ApplicationError(reason, next_retry_delay=timedelta(seconds=pause if remote_failed else 1))

    async def _find_halt(self) -> BatchHalt | None:
        """Return why the run must not start, if its batch halted or was stopped while the run was queued."""
        assert self._info.workflow_id
        batch = activity.client().get_workflow_handle(
            self._info.workflow_id, run_id=self._info.workflow_run_id
        )
        description = await batch.describe(rpc_timeout=RPC_TIMEOUT)
        if description.raw_description.workflow_extended_info.cancel_requested:
            return BatchHalt(outcome="stopped", cause=BY_FLEET_STOP.cause, reason=BY_FLEET_STOP.reason)
        halt = await description.memo_value(names.HALT, None)
        if not halt:
            return None
        return BatchHalt.model_validate(halt)

    async def _run_job(self, record_secret: str) -> JobMessage:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "shearpin.fleet.job"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            # Remove Temporal's credentials, because with them an agent could give work to every worker.
            env={name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")},
            start_new_session=True,
            limit=_MAX_LINE_BYTES,
        )
        assert process.stdin
        execution, last_known_run = self._info.workflow_run_id or "", self._progress.run
        job = JobStart(
            assignment=self._assignment,
            execution=execution,
            last_known_run=last_known_run,
            lease_end=self._lease_end,
            secret=record_secret,
        )
        process.stdin.write(encode_line(job))
        listening = asyncio.create_task(self._read_messages(process))
        renewing = asyncio.create_task(self._keep_lease_renewed(process))
        while not listening.done():
            try:
                await asyncio.wait([listening])
            except asyncio.CancelledError:
                self._handle_cancellation(process.stdin)
        renewing.cancel()
        process.stdin.close()
        return listening.result()

    async def _read_messages(self, process: asyncio.subprocess.Process) -> JobMessage:
        """Track the job's progress until it exits, and return its final message."""
        assert process.stdout
        final_message = None
        async for data in process.stdout:
            with suppress(ValueError):
                message = JobMessage.model_validate(json.loads(data))
                if message.retry_reason is not None or (message.run and message.run.outcome != "running"):
                    final_message = message
                else:
                    self._progress = self._progress.model_copy(update={"run": message.run})
        status = await process.wait()
        # A job that exits with an error counts toward giving up, like a failure of the remote. A job that a
        # signal killed has a negative status, and does not count.
        return final_message or JobMessage(
            retry_reason=f"its process ended with status {status}", remote_failed=status > 0
        )

    async def _keep_lease_renewed(self, process: asyncio.subprocess.Process) -> None:
        while (pipe := process.stdin) and not pipe.is_closing():
            await asyncio.sleep(_POLL_SECONDS)
            # The watch gives True when a person stops the batch, and False if the batch has ended in another way.
            if self._stop_asked.done() and self._stop_asked.result():
                self._stop = self._stop or BY_FLEET_STOP
                # Tell the job at once, because the heartbeat below may wait for the server.
                self._send_to_job(pipe)
            if time.monotonic() >= self._next_heartbeat:
                await self._send_heartbeat()
            self._send_to_job(pipe)
            if self._stop or self._is_abandoning:
                # Wake the job in case it is suspended, so that it reads the message.
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGCONT)

    async def _send_heartbeat(self) -> None:
        """Send a heartbeat, and renew the lease if the server confirms it.

        The heartbeat is sent twice. `activity.heartbeat` keeps the SDK's own watchdog satisfied, but does
        not say whether the heartbeat arrived. The direct call to the server does say so.
        """
        began, details = time.monotonic(), self._shorten_progress().model_dump()
        lease = self._assignment.lease
        activity.heartbeat(details)
        try:
            await self._handle.heartbeat(details, rpc_timeout=timedelta(seconds=lease / 3))
        except AsyncActivityCancelledError as error:
            self._note_cancellation(error.details)
        except RPCError as error:
            # NOT_FOUND means that the server has given up on this attempt. After other errors, try again soon.
            self._is_abandoning = self._is_abandoning or error.status == RPCStatusCode.NOT_FOUND
            return
        self._lease_end = began + lease
        self._next_heartbeat = began + self._assignment.heartbeat_interval

    def _handle_cancellation(self, pipe: asyncio.StreamWriter) -> None:
        if live_runs.is_latched():
            self._stop = self._stop or BY_LATCH
        self._note_cancellation(activity.cancellation_details())
        self._send_to_job(pipe)

    def _note_cancellation(self, details: activity.ActivityCancellationDetails | None) -> None:
        """Stop the run if a person cancelled its batch. After any other cancellation, leave the run to another worker."""
        if details and details.cancel_requested:
            self._stop = self._stop or BY_FLEET_STOP
        elif not self._stop:
            self._is_abandoning = True

    def _send_to_job(self, pipe: asyncio.StreamWriter) -> None:
        """Send the job its lease and any stop. To abandon the run, close the pipe instead, which makes the job exit."""
        if self._is_abandoning:
            pipe.close()
        elif not pipe.is_closing():
            pipe.write(encode_line(WorkerMessage(lease_end=self._lease_end, stop=self._stop)))

    def _shorten_progress(self) -> RunProgress:
        run = self._progress.run
        return self._progress.model_copy(
            update={"run": run and shorten_run(run, _MAX_RUN_BYTES_IN_HEARTBEAT)}
        )

    def _make_result(self, outcome: Outcome, cause: Cause, reason: str) -> dict[str, Any]:
        settings, member = self._assignment.terms, self._assignment.member
        run = mark_ended(self._progress.run, settings, member, time.time(), outcome, cause, reason)
        return self._progress.model_copy(update={"run": shorten_run(run)}).model_dump()

    def _print_status(self, status: str) -> None:
        self._print_line(f"{one_line(self._assignment.member.repo)}: {one_line(status, 400)}")


def _count_turns(run: Run | None) -> int:
    return run.judged_turns if run else 0
