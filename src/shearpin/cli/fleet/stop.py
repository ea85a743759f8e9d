"""The `fleet stop` command."""

import asyncio
from typing import TYPE_CHECKING

import click

from shearpin.cli.fleet.server import with_server
from shearpin.cli.plain_output import json_option, print_json

if TYPE_CHECKING:
    from shearpin.fleet.connection import ServerFlags

_UNCONFIRMED = "no more of its runs will start, and a worker that is out of reach ends its agents when its lease runs out"


@click.command("stop")
@click.argument("batch", required=False)
@with_server
@json_option
def command(batch: str | None, server: "ServerFlags", as_json: bool) -> None:
    """End BATCH on every worker, or pause a standing loop and end its tick. Without BATCH, all of them.

    Each run keeps its work, and `fleet submit --retry` goes on with it. If the server is down, use
    `shearpin stop --all` on each worker.
    """
    from shearpin.fleet import stop
    from shearpin.fleet.connection import connect

    async def stop_batches() -> dict[str, bool]:
        async with connect(server) as client:
            return await stop.stop(client, batch)

    stopped = asyncio.run(stop_batches())
    for name, confirmed in stopped.items():
        if confirmed:
            click.echo(f"Stopped {name}.", err=as_json)
        else:
            click.echo(f"Stopping {name}: {_UNCONFIRMED}.", err=as_json)
    if not stopped and batch:
        click.echo(f"{batch} is not running.", err=as_json)
    elif not stopped:
        click.echo("Nothing is running on the fleet.", err=as_json)
    if as_json:
        print_json({"stopped": list(stopped), "unconfirmed": [name for name in stopped if not stopped[name]]})
