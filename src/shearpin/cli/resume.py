"""The `resume` command."""

import click

from shearpin.cli import options
from shearpin.cli.plain_output import json_option, run_argument
from shearpin.cli.run_output import show_run
from shearpin.loop import lifecycle, run_folder
from shearpin.loop.recorder import Observer
from shearpin.loop.run_folder import RunFolder
from shearpin.specfile.load import override_budget
from shearpin.standing.run_history import cap_to_daily_budget


@click.command("resume")
@run_argument
@click.option("--answer", metavar="TEXT", help="Your answer to the agent's question, or a hint for it.")
@options.spec_options(options.BUDGET)
@json_option
def command(run: str | None, answer: str | None, as_json: bool, **arguments: object) -> int:
    """Continue a run that crashed or ended short.

    Budget flags set new totals, which count what the run has spent so far.
    """
    folder = run_folder.pick_run(run)
    flags = options.collect_flags(arguments)

    def resume_run(observer: Observer) -> RunFolder:
        return lifecycle.resume(
            folder,
            lambda budget: override_budget(budget, flags),
            answer,
            [observer],
            cap_to_daily_budget=cap_to_daily_budget,
        )

    return show_run(resume_run, as_json)
