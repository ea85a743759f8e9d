"""The `consent` command."""

import sys

import click

from shearpin.cli.plain_output import json_option, print_json, run_argument
from shearpin.cli.run_output import show_run
from shearpin.core.errors import UsageError
from shearpin.core.events import ExamTestDropped
from shearpin.core.exam_result import ShownTest
from shearpin.core.text import one_line
from shearpin.loop import lifecycle, run_folder
from shearpin.loop.review.branch import open_repository
from shearpin.loop.review.decisions import identify_user
from shearpin.system.process import live_runs
from shearpin.views.exam import format_shown_test
from shearpin.views.lines import format_line, make_console


@click.command("consent")
@run_argument
@click.option("--yes", is_flag=True, help="Give your consent without being asked.")
@json_option
def command(run: str | None, yes: bool, as_json: bool) -> int:
    """Show the exam's test that holds a run up and, if you agree that it is wrong, drop it.

    The run's work is then judged again. No agent is called.
    """
    live_runs.refuse_inside_run("consent")
    folder = run_folder.pick_run(run)
    state, summary = folder.load_status()
    if summary.outcome == "running":
        raise UsageError(f"run {folder.id} is still going; wait for it, or `shearpin stop {folder.id}` first")
    result = state.best_exam_result
    if result is None or result.shown is None:
        raise UsageError(
            f"run {folder.id} has nothing to consent to: no test of an exam is failing. "
            f"`shearpin report {folder.id}` shows how it stands"
        )
    # `shown` is one of the failing tests. If its file does not load, `id_to_drop` names the whole file.
    test, console = result.shown, make_console(stderr=as_json)
    console.print(*format_shown_test(test), format_line(), sep="\n")
    if not yes and not _ask_at_terminal(test):
        console.print(format_line(f"Nothing was changed. To drop it: shearpin consent {folder.id} --yes"))
        if as_json:
            print_json(summary.model_dump())
        return 0
    consent = ExamTestDropped(test=test.id_to_drop, by=identify_user(open_repository(state)))
    return show_run(
        lambda observer: lifecycle.judge_after_consent(folder, lambda _: consent, [observer]), as_json
    )


def _ask_at_terminal(test: ShownTest) -> bool:
    if not sys.stdin.isatty():
        return False
    return click.confirm(f"Drop {one_line(test.id_to_drop)} from the exam?", default=False, err=True)
