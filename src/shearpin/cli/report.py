import sys

import click

from shearpin.cli import options
from shearpin.cli.output import print_json
from shearpin.loop import runs
from shearpin.views.lines import console, line
from shearpin.views.walkthrough import walkthrough

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


@click.command("report")
@options.run_argument
@click.option(
    "--diff", is_flag=True, help="Print the change from the baseline to the best snapshot, as a patch."
)
@options.as_json
def command(run: str | None, diff: bool, as_json: bool) -> None:
    """Show what happened in a run, and what to do next."""
    folder = runs.pick(run)
    state, summary = folder.look()
    ends = state.start.base.tree, state.snapshot(state.best).tree
    if as_json:
        patch = {"diff": folder.store.diff(*ends, "--patch").decode(errors="replace")} if diff else {}
        print_json(summary.model_dump() | patch)
    elif not diff:
        console().print(*walkthrough(state, summary, folder.store, folder.verdicts), sep="\n")
    elif sys.stdout.isatty():
        rows = (
            folder.store.diff(*ends, "--patch", "-M")
            .decode(errors="replace")
            .replace("\r", "")
            .split("\n")[:-1]
        )
        console().print(*(line((row, _DIFF_STYLES.get(row[:1], ""))) for row in rows), sep="\n")
    else:
        # Byte for byte, so that `git apply` takes it.
        sys.stdout.buffer.write(folder.store.diff(*ends, "--patch", "--binary", "-M"))
