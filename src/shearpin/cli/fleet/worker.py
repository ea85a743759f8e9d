"""The `fleet worker` command."""

import asyncio
import os
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from shearpin.cli.fleet.server import queue_option, with_server
from shearpin.cli.plain_output import print_text
from shearpin.core.errors import StoppedError
from shearpin.system.process import live_runs

if TYPE_CHECKING:
    from shearpin.fleet.connection import ServerFlags


_EXIT_CODE_FOR_CTRL_C = 130


@click.command("worker")
@click.option(
    "--concurrency", type=click.IntRange(1, 1000), default=2, metavar="N", help="Runs at once. [default: 2]"
)
@queue_option
@with_server
def command(concurrency: int, queue: str, server: "ServerFlags") -> None:
    """Take runs until stopped: clone each repository, run the loop, and push its branch. It never merges.

    The agents, their keys and git's credentials are this machine's. Other workers go on with the runs of one
    that leaves or dies. Whoever may submit to the server can run any command here.
    """
    from shearpin.fleet.worker import WorkerSettings, serve

    live_runs.refuse_inside_run("fleet worker")
    signal_number = asyncio.new_event_loop().run_until_complete(
        serve(server, WorkerSettings(queue, concurrency, _log))
    )
    # Exit at once, because with the server down the SDK's threads would keep the process from ending.
    os._exit(_EXIT_CODE_FOR_CTRL_C if signal_number == signal.SIGINT else StoppedError.exit_code)


def _log(text: str) -> None:
    with suppress(OSError):
        print_text(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}", err=True)
