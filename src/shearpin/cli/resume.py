import click

from shearpin.cli import options
from shearpin.cli.plain_output import as_json, run_argument
from shearpin.cli.run_output import watch
from shearpin.loop import lifecycle, run_folder
from shearpin.specfile.load import with_budget
from shearpin.standing.run_history import within_day


@click.command("resume")
@run_argument
@click.option("--answer", metavar="TEXT", help="Your answer to the agent's question, or a hint for it.")
@options.spec_options(options.BUDGET)
@as_json
def command(run: str | None, answer: str | None, as_json: bool, **given: object) -> int:
    """Continue a run that crashed or ended short.

    Budget flags set new totals, which count what the run has spent so far.
    """
    folder, flags = run_folder.pick(run), options.flags(given)
    return watch(
        lambda observer: lifecycle.resume(
            folder, lambda old: with_budget(old, flags), answer, [observer], within_day=within_day
        ),
        as_json,
    )
