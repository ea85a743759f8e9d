"""The `pr` command."""

import click

from shearpin.cli.plain_output import json_option, print_json, print_text, run_argument
from shearpin.loop import run_folder
from shearpin.loop.review import pull_request
from shearpin.system.process import live_runs


@click.command("pr")
@run_argument
@json_option
def command(run: str | None, as_json: bool) -> None:
    """Push a run's branch, and open a draft pull request for it or update the one that it has.

    The run need not have passed. This needs `gh` or `glab`, logged in. It never forces a push, and keeps
    what people have written in the draft.
    """
    live_runs.refuse_inside_run("pr")
    folder = run_folder.pick_run(run)
    lines = [pull_request.send_on_request(folder)]
    _, summary = folder.load_status()
    if summary.outcome != "passed":
        lines.append(f"The run was {summary.outcome}, so the draft says that no machine has proved the goal.")
    print_text("\n".join(lines), err=as_json)
    if as_json:
        print_json(summary.model_dump())
