import sys

import click

from shearpin.cli.html_page import page_of, save
from shearpin.cli.plain_output import as_json, print_json, run_argument
from shearpin.core.errors import UsageError
from shearpin.guard import folder as guard_folders
from shearpin.guard.folder import GuardFolder
from shearpin.guard.post_mortem import post_mortem
from shearpin.loop import run_folder
from shearpin.loop.run_folder import RunFolder
from shearpin.system import home
from shearpin.views import post_mortem as views
from shearpin.views.lines import console, line
from shearpin.views.walkthrough import walkthrough

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


@click.command("report")
@run_argument
@click.option(
    "--diff", is_flag=True, help="Print the change from the baseline to the best snapshot, as a patch."
)
@click.option("--withheld", is_flag=True, help="Print the whole of each message that a guard withheld.")
@click.option(
    "--html",
    metavar="FILE",
    help="Write it all, with charts and diffs, as one page that needs no network. "
    "It replaces only an earlier page. `-` is standard output.",
)
@as_json
def command(run: str | None, diff: bool, withheld: bool, html: str | None, as_json: bool) -> None:
    """Show what happened in a run or under a guard, and what to do next.

    Without RUN: this repository's latest run or, if there is none, the latest guard.
    """
    prints = diff or withheld or as_json
    if html == "-" and prints:
        raise UsageError("--html - takes standard output, so it cannot go with --json, --diff or --withheld")
    guard = _guard(run, withheld)
    if guard and diff:
        raise UsageError(f"--diff is for a run, and {guard.id} is a guard")
    if withheld and not guard:
        raise UsageError("--withheld is for a guard; `shearpin status` lists them")
    folder = guard or run_folder.pick(run)
    if html is not None:
        save(page_of(folder), html)
        if not prints:
            return
    if isinstance(folder, GuardFolder):
        _post_mortem(folder, withheld, as_json)
    else:
        _walkthrough(folder, diff, as_json)


def _walkthrough(folder: RunFolder, diff: bool, as_json: bool) -> None:
    state, summary = folder.look()
    ends = state.start.base.tree, state.snapshot(state.best).tree
    if as_json:
        patch = {"diff": folder.store.diff(*ends, "--patch").decode(errors="replace")} if diff else {}
        print_json(summary.model_dump() | patch)
    elif not diff:
        console().print(*walkthrough(state, summary, folder.store, folder.verdicts), sep="\n")
    elif sys.stdout.isatty():
        text = folder.store.diff(*ends, "--patch", "-M").decode(errors="replace")
        rows = text.replace("\r", "").split("\n")[:-1]
        console().print(*(line((row, _DIFF_STYLES.get(row[:1], ""))) for row in rows), sep="\n")
    else:
        # Byte for byte, so that `git apply` takes it.
        sys.stdout.buffer.write(folder.store.diff(*ends, "--patch", "--binary", "-M"))


def _guard(prefix: str | None, wanted: bool) -> GuardFolder | None:
    if prefix is not None:
        return GuardFolder(name) if home.kind_of(name := home.find_run(prefix)) == "guard" else None
    repo = home.enclosing_repository()
    if repo and not wanted and run_folder.listing(repo)[0]:
        return None
    return next((GuardFolder(guard.run) for guard in guard_folders.listing(repo)[0]), None)


def _post_mortem(folder: GuardFolder, withheld: bool, as_json: bool) -> None:
    guard, found = folder.look(), post_mortem(folder.log())
    if as_json:
        print_json(guard.model_dump() | found.model_dump())
    else:
        console().print(*(views.withheld(found) if withheld else views.as_text(guard, found)), sep="\n")
