"""A worker: it keeps the batches' books, and takes their runs whenever `stop --all` is not in force."""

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
from shearpin.core.text import counted, one_line
from shearpin.fleet import names, worker_disk
from shearpin.fleet.attempt import RunAttempt
from shearpin.fleet.connection import PATIENCE, ServerFlags, connected
from shearpin.fleet.protocol import Assignment
from shearpin.fleet.stop_watcher import StopWatcher
from shearpin.fleet.workflow import BatchWorkflow, TickWorkflow
from shearpin.loop.stop_signals import stop_signals
from shearpin.system.git.runner import checked_version
from shearpin.system.process import live_runs

_POLL = 0.2
_PARTING = 10.0
"""Seconds for its runs to be handed back. With the server down, that would take for ever."""


@dataclass(frozen=True)
class WorkerSettings:
    queue: str
    concurrency: int
    tell: Callable[[str], None]

    @property
    def name(self) -> str:
        return f"{os.getpid()}@{socket.gethostname()}"


async def serve(server: ServerFlags, post: WorkerSettings) -> int:
    """Until a signal, which it returns."""
    checked_version()
    worker_disk.tidy()
    # Each handed-over run would be logged as a failure, with a traceback.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    async with connected(server, wait=10) as client:
        request = DescribeNamespaceRequest(namespace=client.namespace)
        await client.workflow_service.describe_namespace(request, timeout=PATIENCE)
        signalled: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        for number in stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, _note, signalled, number)
        where = f"{client.service_client.config.target_host}, namespace {client.namespace}"
        post.tell(f"Worker {post.name} takes {counted(post.concurrency, 'run')} at a time from {where}.")
        duties = [
            asyncio.create_task(_until(_bookkeeper(client, post), signalled.done)),
            asyncio.create_task(_take_runs(client, post, signalled.done)),
        ]
        awaited: list[asyncio.Future[Any]] = [signalled, *duties]
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        failure = next((duty.exception() for duty in duties if duty.done()), None)
        _note(signalled, 0)
        post.tell("Leaving. Other workers go on with its runs.")
        await asyncio.wait(duties, timeout=_PARTING)
    if failure:
        raise MachineError(f"the worker cannot go on: {one_line(str(failure.__cause__ or failure), 400)}")
    return signalled.result()


def _note(signalled: asyncio.Future[int], number: int) -> None:
    with suppress(asyncio.InvalidStateError):
        signalled.set_result(number)


def _bookkeeper(client: Client, post: WorkerSettings) -> Worker:
    return Worker(
        client,
        task_queue=post.queue,
        identity=post.name,
        workflows=[BatchWorkflow, TickWorkflow],
        # All that it decides is in `core`, which can do no I/O.
        workflow_runner=UnsandboxedWorkflowRunner(),
        # A stop waits this long if the worker that had the batch in its cache is dead.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    )


async def _take_runs(client: Client, post: WorkerSettings, leaving: Callable[[], bool]) -> None:
    stops = StopWatcher(client)

    @activity.defn(name=names.RUN)
    async def run(assignment: dict[str, Any]) -> dict[str, Any]:
        return await RunAttempt(Assignment.model_validate(assignment), post.name, post.tell, stops).make()

    while not leaving():
        if live_runs.is_latched():
            post.tell(
                "`shearpin stop --all` is in force, so this worker takes no run until `shearpin release`."
            )
            while live_runs.is_latched() and not leaving():
                await asyncio.sleep(_POLL)
            continue
        runner = Worker(
            client,
            task_queue=names.runs_queue(post.queue),
            identity=post.name,
            activities=[run],
            max_concurrent_activities=post.concurrency,
        )
        await _until(runner, lambda: leaving() or live_runs.is_latched())


async def _until(worker: Worker, over: Callable[[], bool]) -> None:
    running = asyncio.create_task(worker.run())
    while not running.done() and not over():
        await asyncio.wait([running], timeout=_POLL)
    if not running.done():
        await worker.shutdown()
    await running
