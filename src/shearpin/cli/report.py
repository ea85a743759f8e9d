"""The `report` command."""

import glob
import sys
from tempfile import NamedTemporaryFile

import click

from shearpin.cli.html_page import render_page, save_page
from shearpin.cli.plain_output import json_option, print_json, run_argument
from shearpin.core.errors import UsageError
from shearpin.core.state import RunState
from shearpin.guard import folder as guard_folders
from shearpin.guard.folder import GuardFolder
from shearpin.guard.post_mortem import build_post_mortem
from shearpin.loop import run_folder
from shearpin.loop.exam.delivery import render_exam_patch
from shearpin.loop.run_folder import RunFolder
from shearpin.system import home
from shearpin.system.process import live_runs
from shearpin.views import post_mortem as views
from shearpin.views.lines import format_line, make_console
from shearpin.views.walkthrough import format_walkthrough

# The style for each first character of a patch's line. `d` is for the line `diff --git …`.
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


@click.command("report")
@run_argument
@click.option(
    "--diff", is_flag=True, help="Print the change from the baseline to the best snapshot, as a patch."
)
@click.option("--exam", is_flag=True, help="Print the exam's tests, as a patch.")
@click.option("--withheld", is_flag=True, help="Print the whole of each message that a guard withheld.")
@click.option(
    "--html",
    metavar="FILE",
    help="Write it all, with charts and diffs, as one page that needs no network. "
    "It replaces only an earlier page. `-` is standard output.",
)
# The demo passes --gone, because it deletes its guard afterwards. The report then suggests no commands for
# that guard, since they would not work.
@click.option("--gone", "is_gone", is_flag=True, hidden=True)
@json_option
def command(
    run: str | None, diff: bool, exam: bool, withheld: bool, html: str | None, is_gone: bool, as_json: bool
) -> None:
    """Show what happened in a run or under a guard, and what to do next.

    Without RUN: this repository's latest run or, if there is none, the latest guard.
    """
    if exam:
        if diff or withheld or html or as_json:
            raise UsageError("--exam prints only the exam, so it cannot go with another flag")
        _print_exam(run_folder.pick_run(run))
        return
    uses_stdout = diff or withheld or as_json
    if html == "-" and uses_stdout:
        raise UsageError("--html - takes standard output, so it cannot go with --json, --diff or --withheld")
    guard = _find_guard(run, withheld)
    if guard and diff:
        raise UsageError(f"--diff is for a run, and {guard.id} is a guard")
    if withheld and not guard:
        raise UsageError("--withheld is for a guard; `shearpin status` lists them")
    folder = guard or run_folder.pick_run(run)
    if html is not None:
        save_page(render_page(folder, is_gone), html)
        if not uses_stdout:
            return
    if isinstance(folder, GuardFolder):
        _print_post_mortem(folder, withheld, is_gone, as_json)
    else:
        _print_run(folder, diff, as_json)


def _print_exam(folder: RunFolder) -> None:
    live_runs.refuse_inside_run("report --exam")
    patch = render_exam_patch(folder, folder.load_state())
    if sys.stdout.isatty():
        _print_in_colour(patch)
    else:
        sys.stdout.buffer.write(patch.encode())


def _print_in_colour(patch: str) -> None:
    rows = patch.replace("\r", "").split("\n")[:-1]
    coloured = [format_line((row, _DIFF_STYLES.get(row[:1], ""))) for row in rows]
    make_console().print(*coloured, sep="\n")


def _print_run(folder: RunFolder, diff: bool, as_json: bool) -> None:
    state, summary = folder.load_status()
    if as_json:
        report = summary.model_dump()
        if diff:
            report["diff"] = _make_patch(folder, state).decode(errors="replace")
        print_json(report)
    elif not diff:
        make_console().print(*format_walkthrough(state, summary, folder.store, folder.verdicts), sep="\n")
    elif sys.stdout.isatty():
        _print_in_colour(_make_patch(folder, state, "-M").decode(errors="replace"))
    else:
        # The patch is written byte for byte, so that `git apply` takes it.
        sys.stdout.buffer.write(_make_patch(folder, state, "--binary", "-M"))


def _make_patch(folder: RunFolder, state: RunState, *options: str) -> bytes:
    """Return the run's change. The exam's tests come first in it, because they say what was built."""
    first_paths = state.exam.adopted.tests if state.exam.adopted else ()
    with NamedTemporaryFile("w", encoding="utf-8") as order:
        order.writelines(f"{glob.escape(path)}\n" for path in first_paths)
        order.flush()
        trees = state.start.base.tree, state.result_snapshot.tree
        return folder.store.diff(*trees, "--patch", f"-O{order.name}", *options)


def _find_guard(prefix: str | None, prefer_guard: bool) -> GuardFolder | None:
    """Return the guard to report on, or None if the report is about a run."""
    if prefix is not None:
        name = home.find_run(prefix)
        return GuardFolder(name) if home.classify_id(name) == "guard" else None
    repo = home.find_enclosing_repository()
    if repo and not prefer_guard:
        runs, _ = run_folder.list_runs(repo)
        if runs:
            return None
    guards, _ = guard_folders.list_guards(repo)
    return GuardFolder(guards[0].run) if guards else None


def _print_post_mortem(folder: GuardFolder, withheld: bool, is_gone: bool, as_json: bool) -> None:
    guard, log = folder.load_status(), list(folder.read_log())
    if as_json:
        print_json(guard.model_dump() | build_post_mortem(log).model_dump())
    elif withheld:
        make_console().print(*views.format_withheld_messages(build_post_mortem(log)), sep="\n")
    else:
        make_console().print(*views.format_post_mortem(guard, log, is_gone), sep="\n")
