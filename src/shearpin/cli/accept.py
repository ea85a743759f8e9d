"""The `accept` command."""

import re

import click

from shearpin.cli import standing
from shearpin.cli.plain_output import json_option, print_json, print_text, run_argument
from shearpin.core.errors import UsageError
from shearpin.core.goal import status as goal_status
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_count, format_list, one_line
from shearpin.loop import run_folder
from shearpin.loop.plan import stages as plan_stages
from shearpin.loop.review import decisions
from shearpin.system.process import live_runs
from shearpin.views import advice


def _describe_shortfall(state: RunState, run: Run) -> str:
    """For a run that did not pass, say what its checks do and do not prove about the work being accepted."""
    best, adopted = state.steps[state.best].verdict, state.adoption_of_best
    if run.exam and run.exam.failing:
        return f"Its checks pass, but the exam has {format_count(run.exam.failing, 'failing test')}."
    is_broken_by_exam = adopted and adopted.broken_check
    if best is None or not best.passed or is_broken_by_exam:
        return f"Its checks do not all pass: the run was {run.outcome}, and this is its best snapshot."
    if not goal_status.has_checkable_goal(state):
        return "Its checks hold, but none of them proves its goal."
    if goal_status.is_request_open(state):
        return "Its checks pass. This is the result from before you asked for changes."
    return f"Its checks pass, but the run was {run.outcome} before its end."


@click.command("accept")
@run_argument
@click.option("--no-apply", is_flag=True, help="Record the decision, and leave your files alone.")
@click.option("--with-exam", is_flag=True, help="Add the exam's tests to the branch, and take them too.")
@click.option("--commit", is_flag=True, help="Commit the change, with your hooks and signing.")
@click.option(
    "-m", "--message", metavar="TEXT", help="With --commit, the message. [default: the agent's summaries]"
)
@click.option(
    "--at", metavar="COMMIT", help="Refuse unless the run's result is still this commit, which you have read."
)
@json_option
def command(
    run: str | None,
    no_apply: bool,
    with_exam: bool,
    commit: bool,
    message: str | None,
    at: str | None,
    as_json: bool,
) -> None:
    """Accept a run's work, and apply it on top of your files as they are now.

    Without --commit, the change is left uncommitted. On a conflict or an error, nothing is changed. RUN
    may also be a standing loop, after a `run --once` that found nothing to do.
    """
    live_runs.refuse_inside_run("accept")
    if commit and no_apply:
        raise UsageError("--commit puts the change in your files, so leave out --no-apply")
    if message is not None and not (commit and message.strip()):
        raise UsageError('-m gives the message of a commit, as in --commit -m "Add a CSV export"')
    if at is not None and not re.fullmatch("[0-9a-f]{7,64}", at):
        raise UsageError(
            "--at takes seven or more digits of a commit's hash, as `shearpin report` shows them"
        )
    was_standing_loop = at is None and standing.accept_loop(run, as_json)
    if was_standing_loop:
        return
    folder = run_folder.pick_run(run)
    acceptance = decisions.accept(
        folder, apply=not no_apply, with_exam=with_exam, with_commit=commit, message=message, at=at
    )
    paths = acceptance.paths
    state, summary = folder.load_status()
    lines = [f"Accepted {summary.run} at {summary.best[:7]}."]
    if summary.outcome != "passed":
        lines.append(_describe_shortfall(state, summary))
    if summary.unjudged_turn:
        lines.append(f"Turn {summary.unjudged_turn} was interrupted before it was judged, and is left out.")
    if paths:
        listed_paths = one_line(format_list(paths, max_shown=8), limit=600)
        lines.append(
            f"Changed {format_count(len(paths), 'file')} in {one_line(summary.repo)}: {listed_paths}"
        )
    elif summary.branch and not commit:
        lines.append(f"Your files were not changed. The work is on the branch {summary.branch}.")
    if acceptance.commit:
        lines.append(f"Committed the change as {acceptance.commit[:7]}.")
    planning_run = state.start.origin.plan
    if paths and planning_run and plan_stages.is_only_on_its_branch(planning_run):
        lines.append(
            f"Its plan and tests are not in your files; `shearpin accept {planning_run}` puts them there."
        )
    print_text(
        "\n".join(filter(None, [*lines, *acceptance.remarks, advice.describe_next_after_review(state)])),
        err=as_json,
    )
    if as_json:
        print_json(summary.model_dump())
