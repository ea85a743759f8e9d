"""The `reject` command."""

import click

from shearpin.cli.plain_output import json_option, print_json, run_argument
from shearpin.loop import run_folder
from shearpin.loop.review import decisions
from shearpin.system.process import live_runs
from shearpin.views import advice


@click.command("reject")
@run_argument
@json_option
def command(run: str | None, as_json: bool) -> None:
    """Turn down a run's work. Your files and its branch stay as they are."""
    live_runs.refuse_inside_run("reject")
    folder = run_folder.pick_run(run)
    decisions.reject(folder)
    state, summary = folder.load_status()
    message = f"Rejected {summary.run}."
    if summary.branch:
        message += f" `git branch -D {summary.branch}` deletes its branch."
    if next_step := advice.describe_next_after_review(state):
        message += f"\n{next_step}"
    click.echo(message, err=as_json)
    if as_json:
        print_json(summary.model_dump())
