"""The `steer` command."""

import os
from pathlib import Path

import click

from shearpin.cli.plain_output import json_option, print_json, print_text, run_argument
from shearpin.core.advice import STEERING_LIMIT, list_unused
from shearpin.core.decisions.budget import end_if_out_of_budget
from shearpin.core.errors import UsageError
from shearpin.core.resume_flags import format_request_command
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import strip_controls
from shearpin.loop import change_requests, run_folder
from shearpin.loop.review.branch import open_repository
from shearpin.loop.review.decisions import identify_user
from shearpin.loop.review.notifications import list_secret_urls
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.steer_requests import send_steer
from shearpin.system import home, journal
from shearpin.system.process import live_runs
from shearpin.system.redactor import Redactor


@click.command("steer")
@run_argument
@click.option("-m", "--message", metavar="TEXT", required=True, help="Your advice.")
@json_option
def command(run: str | None, message: str, as_json: bool) -> None:
    """Give a live run advice, which joins its next prompt and all later ones.

    The turn under way goes on. Advice changes no check, boundary or budget. RUN may be a standing loop, for the run
    that it has under way.
    """
    live_runs.refuse_inside_run("steer")
    change_requests.validate_request(message)
    text = strip_controls(message).strip()
    change_requests.validate_request(text)
    folder = _pick_run(run)
    state, summary = folder.load_status()
    if summary.outcome != "running":
        raise UsageError(_explain_not_running(state, summary))
    if len(text) + sum(len(steer.text) for steer in list_unused(state.steers)) > STEERING_LIMIT:
        raise UsageError(
            f"one turn takes {STEERING_LIMIT:,} characters of new advice; shorten it, or send it in the next turn"
        )
    redactor = Redactor(os.environ, Path(summary.repo, state.start.folder), list_secret_urls(state.spec))
    send_steer(folder.id, redactor.redact(text), identify_user(open_repository(state)))
    # Read the status again, because the run may have ended while the advice was being sent.
    state, summary = folder.load_status()
    print_text(_describe_whether_advice_is_used(state, summary), err=as_json)
    if as_json:
        print_json(summary.model_dump())


def _pick_run(prefix: str | None) -> RunFolder:
    name = home.find_run(prefix) if prefix else ""
    if home.classify_id(name) != "loop":
        return run_folder.pick_run(prefix)
    for folder in _list_running():
        if (start := journal.read_start(folder.journal)) and start.origin.loop == name:
            return folder
    raise UsageError(f"{name} has no run under way, so there is nothing to steer")


def _list_running(repo: str | None = None) -> list[RunFolder]:
    names = [live.run for live in live_runs.list_live_runs() if repo in (None, live.repo)]
    folders = [RunFolder(name) for name in names if live_runs.is_running(name)]
    return [folder for folder in folders if folder.journal.exists()]


def _explain_not_running(state: RunState, run: Run) -> str:
    problem = f"run {run.run} is not running ({run.outcome}), so your advice was not sent"
    if run.review == "pending":
        problem += f". `{format_request_command(state, 'TEXT')}` continues it with your words"
    if others := [folder.id for folder in _list_running(run.repo) if folder.id != run.run]:
        problem += f". For the run that is live here: `shearpin steer {others[-1]} -m TEXT`"
    return problem


def _describe_whether_advice_is_used(state: RunState, run: Run) -> str:
    """Say whether the advice will be used, as far as that is known now."""
    saved = "It is saved, and the agent gets it if you resume the run."
    if run.outcome != "running" and list_unused(state.steers):
        return f"Run {run.run} ended before your advice was used. {saved}"
    if state.is_judging_only:
        return f"Run {run.run} is only judging a consent, so it will end before your advice is used. {saved}"
    if end := end_if_out_of_budget(state.spec.budget, state):
        return f"Run {run.run} has no turn left ({end.reason}), so it will end before your advice is used. {saved}"
    return (
        f"Sent to {run.run}, for its next prompt and all later ones. "
        "If the run ends before another turn, its report says so."
    )
