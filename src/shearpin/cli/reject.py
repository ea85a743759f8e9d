import click

from shearpin.cli.printing import as_json, print_json, run_argument
from shearpin.loop import review, runs
from shearpin.system import stopping
from shearpin.views import advice


@click.command("reject")
@run_argument
@as_json
def command(run: str | None, as_json: bool) -> None:
    """Turn down a run's work. Your files and its branch stay as they are."""
    stopping.refuse_inside_run("reject")
    folder = runs.pick(run)
    review.reject(folder)
    state, summary = folder.look()
    branch = f" `git branch -D {summary.branch}` deletes its branch." if summary.branch else ""
    said = [f"Rejected {summary.run}.{branch}", advice.after_review(state)]
    click.echo("\n".join(filter(None, said)), err=as_json)
    if as_json:
        print_json(summary.model_dump())
