"""A worker runs the batches' workflows, and takes their runs whenever `stop --all` is not in force."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from shearpin.core.errors import MachineError
from shearpin.core.text import format_count, one_line
from shearpin.fleet import names, worker_disk
from shearpin.fleet.attempt import RunAttempt
from shearpin.fleet.connection import RPC_TIMEOUT, ServerFlags, connect
from shearpin.fleet.protocol import Assignment
from shearpin.fleet.stop_watcher import StopWatcher
from shearpin.fleet.workflow import BatchWorkflow, TickWorkflow
from shearpin.loop.stop_signals import list_stop_signals
from shearpin.system.git.runner import check_git_version
from shearpin.system.process import live_runs

_POLL_SECONDS = 0.2
_SERVER_START_SECONDS = 10
"""Connecting is retried for this long, in case the server is still starting."""
_SHUTDOWN_SECONDS = 10.0
"""The time that a worker waits for its runs to be handed back. With the server down, it would otherwise wait for ever."""


@dataclass(frozen=True)
class WorkerSettings:
    queue: str
    concurrency: int
    print_line: Callable[[str], None]

    @property
    def name(self) -> str:
        return f"{os.getpid()}@{socket.gethostname()}"


async def serve(server: ServerFlags, settings: WorkerSettings) -> int:
    """Work until a signal arrives, and return the signal's number."""
    check_git_version()
    worker_disk.remove_leftovers()
    # Silence the SDK, which would log each run that is handed to another worker as a failure, with a traceback.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    async with connect(server, wait=_SERVER_START_SECONDS) as client:
        # Ask for the namespace only to fail early, with a clear message, if it is missing or forbidden.
        request = DescribeNamespaceRequest(namespace=client.namespace)
        await client.workflow_service.describe_namespace(request, timeout=RPC_TIMEOUT)
        signalled: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        for number in list_stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, _set_signal_once, signalled, number)
        where = f"{client.service_client.config.target_host}, namespace {client.namespace}"
        settings.print_line(
            f"Worker {settings.name} takes {format_count(settings.concurrency, 'run')} at a time from {where}."
        )
        tasks = [
            asyncio.create_task(_run_until(_make_workflow_worker(client, settings), signalled.done)),
            asyncio.create_task(_take_runs(client, settings, signalled.done)),
        ]
        awaited: list[asyncio.Future[Any]] = [signalled, *tasks]
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        failure = next((task.exception() for task in tasks if task.done()), None)
        # If a task ended and no signal came, fake signal 0, so that the other task shuts down too.
        _set_signal_once(signalled, 0)
        settings.print_line("Leaving. Other workers go on with its runs.")
        await asyncio.wait(tasks, timeout=_SHUTDOWN_SECONDS)
    if failure:
        raise MachineError(f"the worker cannot go on: {one_line(str(failure.__cause__ or failure), 400)}")
    return signalled.result()


def _set_signal_once(signalled: asyncio.Future[int], number: int) -> None:
    with suppress(asyncio.InvalidStateError):
        signalled.set_result(number)


def _make_workflow_worker(client: Client, settings: WorkerSettings) -> Worker:
    return Worker(
        client,
        task_queue=settings.queue,
        identity=settings.name,
        workflows=[BatchWorkflow, TickWorkflow],
        # The SDK's sandbox is not needed, because the workflow's decisions are in `fleet.batch`, which does no I/O.
        workflow_runner=UnsandboxedWorkflowRunner(),
        # Keep this short, because a stop is delayed this long if the worker that had cached the batch is dead.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    )


async def _take_runs(client: Client, settings: WorkerSettings, is_leaving: Callable[[], bool]) -> None:
    stop_watcher = StopWatcher(client)

    @activity.defn(name=names.RUN)
    async def run(assignment: dict[str, Any]) -> dict[str, Any]:
        return await RunAttempt(
            Assignment.model_validate(assignment), settings.name, settings.print_line, stop_watcher
        ).run()

    while not is_leaving():
        if live_runs.is_latched():
            settings.print_line(
                "`shearpin stop --all` is in force, so this worker takes no run until `shearpin release`."
            )
            while live_runs.is_latched() and not is_leaving():
                await asyncio.sleep(_POLL_SECONDS)
            continue
        runner = Worker(
            client,
            task_queue=names.name_runs_queue(settings.queue),
            identity=settings.name,
            activities=[run],
            max_concurrent_activities=settings.concurrency,
        )
        await _run_until(runner, lambda: is_leaving() or live_runs.is_latched())


async def _run_until(worker: Worker, is_over: Callable[[], bool]) -> None:
    running = asyncio.create_task(worker.run())
    while not running.done() and not is_over():
        await asyncio.wait([running], timeout=_POLL_SECONDS)
    if not running.done():
        await worker.shutdown()
    await running
