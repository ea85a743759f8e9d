import asyncio
from typing import TYPE_CHECKING

import click

from shearpin.cli.fleet.server import with_server
from shearpin.cli.plain_output import as_json, print_json

if TYPE_CHECKING:
    from shearpin.fleet.connection import ServerFlags

_UNCONFIRMED = "no more of it starts, and a worker that does not hear ends its agents when its lease runs out"


@click.command("stop")
@click.argument("batch", required=False)
@with_server
@as_json
def command(batch: str | None, server: "ServerFlags", as_json: bool) -> None:
    """End BATCH on every worker, or pause a standing loop and end its tick. Without BATCH, all of them.

    Each run keeps its work, and `fleet submit --retry` goes on with it. If the server is down, use
    `shearpin stop --all` on each worker.
    """
    from shearpin.fleet import stop
    from shearpin.fleet.connection import connected

    async def work() -> dict[str, bool]:
        async with connected(server) as client:
            return await stop.stop(client, batch)

    stopped = asyncio.run(work())
    for name, confirmed in stopped.items():
        click.echo(f"Stopped {name}." if confirmed else f"Stopping {name}: {_UNCONFIRMED}.", err=as_json)
    if not stopped:
        click.echo(f"{batch} is not running." if batch else "Nothing is running on the fleet.", err=as_json)
    if as_json:
        print_json({"stopped": list(stopped), "unconfirmed": [name for name in stopped if not stopped[name]]})
