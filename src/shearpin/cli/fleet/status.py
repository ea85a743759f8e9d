import asyncio
from typing import TYPE_CHECKING

import click

from shearpin.cli.fleet.server import with_server
from shearpin.cli.plain_output import as_json, print_json, say
from shearpin.core.text import one_line
from shearpin.fleet import tables

if TYPE_CHECKING:
    from shearpin.fleet.connection import ServerFlags
    from shearpin.fleet.status.history import BatchStatus


@click.command("status")
@click.argument("batch", required=False)
@with_server
@as_json
def command(batch: str | None, server: "ServerFlags", as_json: bool) -> None:
    """Show each repository of BATCH, which is an id or a unique prefix.

    Without it: the batches under way, the last ten that ended, and each standing loop's latest tick.
    """
    from shearpin.fleet.connection import connected
    from shearpin.fleet.status import follow

    async def work() -> "list[BatchStatus]":
        async with connected(server) as client:
            return await follow.status(client, batch)

    sheets = asyncio.run(work())
    if as_json:
        print_json([run.model_dump() for sheet in sheets for run in sheet.runs])
    else:
        # The newest last, where the eye is.
        shown = "\n\n".join(map(_shown, reversed(sheets)))
        say(shown or "No batches; start one with `shearpin fleet submit -f FILE --repo URL`.")


def _shown(sheet: "BatchStatus") -> str:
    terms, limit = sheet.batch.terms, sheet.batch.max_total_cost
    title = click.style(one_line(terms.batch), bold=True) + f"  {one_line(terms.spec.goal, 80)}"
    sums = [tables.tally(sheet.runs), limit and f"the limit is ${limit:,.2f}", sheet.about]
    return "\n".join(
        [
            title,
            tables.runs_table(sheet.runs),
            "; ".join(map(str, filter(None, sums))),
            *tables.notes(sheet.runs),
        ]
    )
