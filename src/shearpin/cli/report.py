import os
import sys
from pathlib import Path

import click

from shearpin.cli.printing import as_json, print_json, run_argument
from shearpin.core.errors import UsageError
from shearpin.guard import folder as guard_folders
from shearpin.guard.folder import GuardFolder
from shearpin.guard.postmortem import post_mortem
from shearpin.loop import runs
from shearpin.loop.runs import RunFolder
from shearpin.system import home
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted
from shearpin.system.keys import Keys
from shearpin.views import guard as guard_views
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
    help="Write it all, with charts and diffs, as one page that needs no network. `-` is standard output.",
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
    folder = guard or runs.pick(run)
    if html is not None:
        _save(_page(folder), html)
    if html is not None and not prints:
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


def _guard(prefix: str | None, wanted: bool) -> GuardFolder | None:
    if prefix is not None:
        return GuardFolder(name) if home.kind_of(name := home.find_run(prefix)) == "guard" else None
    repo = home.enclosing_repository()
    if repo and not wanted and runs.listing(repo)[0]:
        return None
    return next((GuardFolder(guard.run) for guard in guard_folders.listing(repo)[0]), None)


def _post_mortem(folder: GuardFolder, withheld: bool, as_json: bool) -> None:
    guard, found = folder.look(), post_mortem(folder.log())
    if as_json:
        print_json(guard.model_dump() | found.model_dump())
    else:
        console().print(
            *(guard_views.withheld(found) if withheld else guard_views.post_mortem(guard, found)), sep="\n"
        )


def _page(folder: RunFolder | GuardFolder) -> bytes:
    # Only a page pays for jinja2 and the lexers.
    from shearpin.loop.notifying import secrets
    from shearpin.loop.turns import NOTES_LIMIT
    from shearpin.views.html.guard import guard_page
    from shearpin.views.html.run import run_page

    if isinstance(folder, GuardFolder):
        guard = folder.look()
        return guard_page(guard, list(folder.log()), Keys(os.environ, Path(guard.repo or ".")).redact)
    state, run = folder.look()
    keys = Keys(os.environ, Path(run.repo, state.start.folder), secrets(state.spec))
    notes = decode(read_untrusted(folder.notes, NOTES_LIMIT) or b"", fallback="utf-8")
    return run_page(state, run, folder.store, folder.verdicts, notes, keys.redact)


def _save(page: bytes, name: str) -> None:
    if name == "-":
        sys.stdout.buffer.write(page)
        return
    path = os.path.expanduser(name)
    try:
        with open(path, "wb") as file:
            file.write(page)
    except OSError as error:
        raise UsageError(f"the page cannot be written to {name!r}: {error.strerror}") from None
    console(stderr=True).print(line(f"Wrote {Path(path).absolute().as_uri()}"))
