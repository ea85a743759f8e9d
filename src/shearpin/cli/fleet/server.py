"""The flags that say which server is meant."""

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
    help="For workers that differ, as in their tools or keys. [default: shearpin]",
)


def with_server(command: Callable[..., Any]) -> Callable[..., Any]:
    """Hands the command a `server`. It imports the fleet only after this, so that its help needs no extra."""

    @click.option("--address", metavar="HOST:PORT", help="Temporal's. [default: localhost:7233]")
    @click.option("--namespace", metavar="NAME", help="[default: default]")
    @click.option(
        "--profile", metavar="NAME", help="In Temporal's own settings, which also hold TLS and API keys."
    )
    @functools.wraps(command)
    def wrapper(address: str | None, namespace: str | None, profile: str | None, **given: Any) -> Any:
        for module in ("temporalio", "cryptography"):
            extras.require(module, "fleet", "`shearpin fleet`")
        from shearpin.fleet.connection import ServerFlags

        return command(server=ServerFlags(address, namespace, profile), **given)

    return wrapper
