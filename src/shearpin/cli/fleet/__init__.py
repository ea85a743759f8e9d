"""The `fleet` command, with one module for each of its subcommands."""

import click

from shearpin.cli.lazy_group import LazyGroup

COMMANDS = {
    "worker": "Take runs from the server, and push their branches.",
    "submit": "Start a run of one spec in each of many repositories.",
    "status": "Show each repository's outcome, distance and spend.",
    "stop": "End batches on every worker, and pause standing loops.",
}


@click.group("fleet", cls=LazyGroup, package=__name__, sections={"Commands": COMMANDS})
def command() -> None:
    """The same runs over many repositories and machines, on Temporal.

    \b
      temporal server start-dev
      shearpin fleet worker
      shearpin fleet submit -f loop.toml --repo URL --repo URL --wait
    """
