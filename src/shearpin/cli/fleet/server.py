"""This module holds the flags that choose a Temporal server and task queue."""

import functools
from collections.abc import Callable
from typing import Any

import click

from shearpin.system import extras

queue_option = click.option(
    "--task-queue",
    "queue",
    default="shearpin",
    metavar="NAME",
    help="A separate queue, for workers with other tools or secrets. [default: shearpin]",
)


def with_server(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the server's flags to a command, and pass them to it as `server`.

    The fleet package is imported only when the command runs, so that `--help` needs no `fleet` extra.
    """

    @click.option("--address", metavar="HOST:PORT", help="The Temporal server. [default: localhost:7233]")
    @click.option("--namespace", metavar="NAME", help="The Temporal namespace. [default: default]")
    @click.option(
        "--profile", metavar="NAME", help="A profile in Temporal's own settings, for TLS and API keys."
    )
    @functools.wraps(command)
    def wrapper(address: str | None, namespace: str | None, profile: str | None, **arguments: Any) -> Any:
        for module in ("temporalio", "cryptography"):
            extras.require(module, "fleet", "`shearpin fleet`")
        from shearpin.fleet.connection import ServerFlags

        return command(server=ServerFlags(address, namespace, profile), **arguments)

    return wrapper
