"""The `fleet status` command."""

import asyncio
from typing import TYPE_CHECKING

import click

from shearpin.cli.fleet.server import with_server
from shearpin.cli.plain_output import json_option, print_json, print_text
from shearpin.core.text import one_line
from shearpin.fleet import tables

if TYPE_CHECKING:
    from shearpin.fleet.connection import ServerFlags
    from shearpin.fleet.status.history import BatchStatus


@click.command("status")
@click.argument("batch", required=False)
@with_server
@json_option
def command(batch: str | None, server: "ServerFlags", as_json: bool) -> None:
    """Show each repository of BATCH, which is an id or a unique prefix.

    Without BATCH, show the batches under way, the last ten that ended, and each standing loop's latest tick.
    """
    from shearpin.fleet.connection import connect
    from shearpin.fleet.status import follow

    async def fetch_batches() -> "list[BatchStatus]":
        async with connect(server) as client:
            return await follow.read_statuses(client, batch)

    batches = asyncio.run(fetch_batches())
    if as_json:
        print_json([run.model_dump() for status in batches for run in status.runs])
    else:
        # The newest batch is printed last, so that it is still on the screen.
        text = "\n\n".join(map(_format_batch, reversed(batches)))
        print_text(text or "No batches; start one with `shearpin fleet submit -f FILE --repo URL`.")


def _format_batch(status: "BatchStatus") -> str:
    settings = status.batch.terms
    batch_id, goal = settings.batch, settings.spec.goal
    title = click.style(one_line(batch_id), bold=True) + f"  {one_line(goal, limit=80)}"
    totals = [tables.describe_totals(status.runs)]
    if limit := status.batch.max_total_cost:
        totals.append(f"the limit is ${limit:,.2f}")
    if status.schedule_state:
        totals.append(status.schedule_state)
    lines = [
        title,
        tables.format_runs_table(status.runs),
        "; ".join(filter(None, totals)),
        *tables.list_notices(status.runs),
    ]
    return "\n".join(lines)
