"""The `resume` command."""

from collections.abc import Sequence

import click

from shearpin.cli import options
from shearpin.cli.detach import detach_option
from shearpin.cli.plain_output import json_option, run_argument
from shearpin.cli.run_output import show_run
from shearpin.loop import change_requests, lifecycle, run_folder
from shearpin.loop.recorder import Observer
from shearpin.loop.run_folder import RunFolder
from shearpin.specfile.load import override_budget
from shearpin.standing.run_history import cap_to_daily_budget
from shearpin.system.process import live_runs


@click.command("resume")
@run_argument
@click.option("--answer", metavar="TEXT", help="Your answer to the agent's question, or a hint for it.")
@click.option("-m", "--message", metavar="TEXT", help="Ask for changes, also of a run that has passed.")
@click.option(
    "--network", "hosts", metavar="HOST", multiple=True, help="Add a host to `network`. Repeatable."
)
@options.spec_options(options.BUDGET)
@detach_option
@json_option
def command(
    run: str | None,
    answer: str | None,
    message: str | None,
    hosts: tuple[str, ...],
    detach: bool,
    as_json: bool,
    **arguments: object,
) -> int:
    """Continue a run that crashed or ended short, or ask for changes to its work.

    Budget flags set new totals, which count what the run has spent so far.
    """
    if answer is not None:
        change_requests.validate_message("--answer", answer)
    if message is not None:
        live_runs.refuse_inside_run("resume -m")
        change_requests.validate_request(message)
    if hosts:
        live_runs.refuse_inside_run("resume --network")
    folder = run_folder.pick_run(run)
    flags = options.collect_flags(arguments)

    def resume_run(observers: Sequence[Observer]) -> RunFolder:
        return lifecycle.resume(
            folder,
            lambda budget: override_budget(budget, flags),
            answer,
            observers,
            cap_to_daily_budget=cap_to_daily_budget,
            request=message,
            hosts=hosts,
        )

    return show_run(resume_run, as_json, detach)
