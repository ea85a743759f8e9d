"""This module advises a person about a run: whether more budget would help, and which commands to type next."""

import math
import shlex
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from shearpin.core.advice import describe_unused
from shearpin.core.decisions.next_turn import find_next_backoff
from shearpin.core.durations import format_duration
from shearpin.core.goal.descriptions import describe_unproved_work
from shearpin.core.resume_flags import PLACEHOLDER, format_request_command, list_budget_flags
from shearpin.core.run_descriptions import describe_phase
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_count
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs
from shearpin.views import phrases
from shearpin.views.consent import list_consent_commands

_MAX_HOST_FLAGS = 15
_PACE_STEPS = 6
"""How many of the latest steps are used to estimate the pace of progress."""


class Outlook(NamedTuple):
    """Advice on whether and how to continue a run.

    `sentence` is shown to the person. The other fields build a `resume` command that follows that advice.
    """

    sentence: str
    purpose: str = "go on"
    flag: str = ""
    more_turns: int = 0
    wait: float = 0
    """The seconds until a quota comes back."""


def list_remarks(state: RunState, run: Run) -> list[str]:
    """Return the sentences that are shown right after the outcome."""
    if run.outcome == "running":
        _, sentence = describe_phase(state)
        return [sentence]
    if run.review != "pending":
        # The run can no longer be resumed, so there is nothing to advise.
        return describe_unused(state.steers)
    remarks = describe_unproved_work(state)
    if outlook := _find_outlook(state, run):
        remarks.append(outlook.sentence)
    if run.unjudged_turn:
        remarks.append(
            f"Turn {run.unjudged_turn} was interrupted. Its work is saved, and `resume` judges it first."
        )
    return remarks + describe_unused(state.steers)


def _find_outlook(state: RunState, run: Run) -> Outlook | None:
    if sentence := _describe_plan_stage(state, run) or _describe_consent(run) or _describe_ending(state, run):
        return Outlook(sentence)
    if run.outcome == "exhausted":
        backoff = find_next_backoff(state.spec.budget, state)
        if backoff and backoff.is_reset_time and backoff.until > time.time():
            reset = phrases.format_local_time(backoff.until)
            sentence = f"The quota comes back on {reset}. Resume then, or now with time to wait."
            return Outlook(sentence, "wait for the quota, and go on", wait=backoff.until - time.time())
        if run.cause == "quota":
            return None
    if state.question or not state.turns:
        return None
    if run.outcome == "escalated" and run.cause != "agent-finished":
        return _advise_after_escalation(state)
    if run.outcome == "exhausted":
        return _estimate_more_budget(state, run)
    return None


def _describe_consent(run: Run) -> str | None:
    if run.pending_consent and run.outcome in ("escalated", "exhausted"):
        return (
            f"{run.pending_consent.name.capitalize()} changed tests or checks, as listed below. "
            "If the goal needs that, consent to it; no agent is called."
        )
    if run.cause == "consented" and not (run.exam and run.exam.failing_test):
        return "No agent was called. Resume the run, and the agent goes on with what you allowed."
    return None


def _describe_ending(state: RunState, run: Run) -> str | None:
    if run.exam and run.exam.failing_test and run.outcome in ("escalated", "exhausted"):
        if state.start.origin.batch:
            return (
                "The work is kept. If the exam's failing test is wrong, review and merge the branch as it is."
            )
        advice = "Read the exam's failing test below: drop it if it is wrong, and resume if it is right."
        return f"The work is kept. {advice}" if state.best else advice
    if state.spec.measure and (outlook := _describe_search_outlook(state, run)):
        return outlook
    if run.cause in ("nothing-to-do", "exam-not-failing", "agent-finished"):
        return _explain_why_no_check_proves_goal(state, run)
    if run.cause == "exam-breaks-check":
        return (
            "The work and its tests are on the branch. Ask for that check to be mended, or mend it yourself."
        )
    if run.cause == "host-refused":
        return "No agent was called. If the goal is to do without the network, resume with no --network."
    if run.cause == "failure-changed":
        return "The goal's own checks pass. Accept the work if that other check is no worse."
    if run.cause == "limit-unenforceable":
        return (
            "Turns and time still bound a run without it. A command can report its spend in $SHEARPIN_USAGE."
        )
    return None


def _describe_search_outlook(state: RunState, run: Run) -> str | None:
    if run.cause == "nothing-to-do":
        return "No agent was called. Set a harder --target, or --target none to search until the budget is spent."
    if run.cause == "gain-unconfirmed":
        return "The work is kept, but do not count on its gain. Read the change before you accept it."
    if run.outcome == "exhausted" and run.cause != "quota" and state.best:
        return f"More budget may help: the last turn to be kept was turn {state.best} of {len(state.turns)}."
    return None


def _explain_why_no_check_proves_goal(state: RunState, run: Run) -> str | None:
    if run.cause == "exam-not-failing":
        return "No test shows that the goal is missed. Say more exactly what should happen, or go on as a refactor."
    if run.outcome != "passed":
        return None
    if run.exam:
        return "No turn was taken. Give --done a check that fails until the goal is met, such as a new test."
    return "No agent was called. Have tests written from the goal with `--exam on`, or give --done a check that fails."


def _advise_after_escalation(state: RunState) -> Outlook:
    last_end = state.turns[-1].end
    if last_end and last_end.failure_status and not last_end.changes:
        return Outlook(
            "The agent crashed in its last turn. Mend the cause, which its last words may show, and then resume.",
            "go on, once the cause is fixed",
        )
    if last_end and last_end.ending == "timed out":
        return Outlook(
            "More turns are unlikely to help, but longer ones may: the last timed out. Raise --turn-timeout.",
            "go on, with longer turns",
            f"--turn-timeout {format_duration(state.spec.budget.turn_timeout * 2)}",
        )
    return Outlook(
        "More budget is unlikely to help. Give the agent a hint, sharpen the goal, or try another agent.",
        "go on, with your hint",
        f'--answer "{PLACEHOLDER}"',
    )


def _estimate_more_budget(state: RunState, run: Run) -> Outlook:
    """Say whether more budget would help, from how fast the distance fell in the latest turns."""
    latest_turns = state.turns[-2:]
    if not any(step.progress for step in latest_turns):
        turns = "turn" if len(latest_turns) == 1 else f"{len(latest_turns)} turns"
        return Outlook(
            f"More budget is unlikely to help: the last {turns} brought no progress.", "go on anyway"
        )
    if state.spec.is_planning:
        # Estimate no pace for a plan, whose distance adds up unlike things, such as a missing file and a missing test.
        return Outlook(
            "The plan is not finished. Read what is still failing below before you give it more budget."
        )

    # Measure the pace over the last few steps. Start from the first of them that was the best so far when it
    # was kept.
    steps = state.steps[-_PACE_STEPS:]
    first = steps[-1]
    for step in steps:
        if step.result == "kept" and step.verdict and not step.worse:
            first = step
            break
    first_distance = first.verdict.distance if first.verdict else None
    gained = (first_distance or 0) - (run.distance or 0)
    if run.distance is None or gained <= 0:
        return Outlook(
            "More budget may help: the failures were still changing, though the distance was not falling."
        )
    needed = math.ceil(run.distance / gained * (steps[-1].number - first.number))
    turns = format_count(needed, "more turn")
    return Outlook(
        f"More budget is likely to help: at the recent pace, about {turns} would do.", more_turns=needed
    )


def _describe_plan_stage(state: RunState, run: Run) -> str | None:
    """Say where a plan or its build stands. Return None for any other run.

    A spec with a plan takes two runs. The first writes the plan and its tests, and the second builds what
    they describe.
    """
    stage = state.start.origin.stage
    best = state.steps[state.best].verdict
    if stage == "build" and run.cause == "nothing-to-do":
        return "No agent was called: the plan is built, unless its tests were taken out. A new goal gets a new plan."
    if stage != "plan" or run.outcome != "passed" or run.review != "pending" or not best:
        return None
    # A reading's `ran` is its number of tests, or None for a tool that runs none.
    test_count = sum(reading.ran or 0 for check in best.checks for reading in check.readings)
    return (
        f"The plan and {format_count(test_count, 'failing acceptance test')} await you; nothing is built yet. "
        "Accept them, and then give the same `shearpin run` command again to build."
    )


def describe_next_after_review(state: RunState) -> str | None:
    """Say what follows from a person's decision on a plan, on its build or on a queue's row."""
    origin, review = state.start.origin, state.review
    assert review
    accepted = review.review == "accepted"
    if origin.row and state.spec.queue:
        return f"Its row in {state.spec.queue.file} is yours to set to {'done' if accepted else 'rejected'}."
    if origin.stage is None or (origin.stage == "build" and accepted):
        return None
    if not accepted:
        return f"The same `shearpin run` command now {origin.stage}s afresh."
    if not review.applied:  # The plan was accepted, but not merged into the user's files.
        return "The same `shearpin run` command now builds it, on top of that branch."
    advice = "Edit the plan and the tests if you like."
    if state.spec.review.pull_request:
        advice += " Commit and push them first, or the build gets no pull request."
    return f"{advice} The same `shearpin run` command then builds it."


def list_next_commands(state: RunState, run: Run, has_work: bool) -> list[tuple[str, str]]:
    """Return the commands that a person may type next, each with its purpose."""
    if run.outcome == "running":
        return [
            (f"shearpin status {run.run} --follow", "watch it"),
            (f"shearpin stop {run.run}", "kill it now"),
        ]
    commands = []
    if has_work:
        commands.append((f"shearpin report {run.run} --diff", "see the change"))
    if run.exam and run.exam.status in ("passed", "failed") and not state.exam.adopted:
        commands.append((f"shearpin report {run.run} --exam", "read the exam"))
    if batch := state.start.origin.batch:
        commands.append((f"shearpin fleet status {batch}", "see its repository, and the rest of its batch"))
        return commands
    if run.review != "pending":
        return commands
    continuations = list_consent_commands(state)
    if command := _suggest_continuation(state, run, has_work):
        continuations.append(command)
    if continuations and live_runs.is_latched():
        commands.append(("shearpin release", "lift `stop --all`, or nothing can go on"))
    commands += continuations
    if has_work:
        purpose = "apply it to your files"
        if state.start.origin.stage == "plan":
            purpose = "take the plan, for the next `run` to build"
        commands.append((f"shearpin accept {run.run}", purpose))
        if run.exam and run.exam.status == "passed" and not state.exam.adopted:
            commands.append((f"shearpin accept {run.run} --with-exam", "take the exam's tests too"))
        if _can_push(state) and not _has_current_draft(state):
            commands.append((f"shearpin pr {run.run}", "push it, as a draft pull request"))
        commands.append((f"shearpin reject {run.run}", "turn it down"))
    return commands


def _suggest_continuation(state: RunState, run: Run, has_work: bool) -> tuple[str, str] | None:
    """Return the command that continues the run, with its purpose."""
    if run.cause == "nothing-to-do" and not run.exam and not run.measure and state.start.command:
        command = shlex.join([*state.start.command, "--exam", "on"])
        if state.start.folder:
            # The checks run in the folder where the command is given.
            command = f"cd {shlex.quote(str(Path(state.start.repo, state.start.folder)))} && {command}"
        return command, "have tests written, and then build"
    if run.cause in ("agent-finished", "exam-breaks-check") or (run.outcome == "passed" and has_work):
        return format_request_command(state, f'"{PLACEHOLDER}"'), "ask for changes"
    if run.outcome == "passed" or run.cause == "failure-changed":
        return None
    return _suggest_resume(state, run)


def _suggest_resume(state: RunState, run: Run) -> tuple[str, str]:
    """Return the `resume` command that does what the outlook advises, with its purpose."""
    outlook = _find_outlook(state, run) or Outlook("")
    purpose, flag = outlook.purpose, outlook.flag
    if run.cause == "exam-not-failing":
        purpose = "build it anyway, with only you to judge the result"
    elif run.outcome == "error" and run.cause != "limit-unenforceable":
        purpose = "go on, once the cause is fixed"
        if host_flags := _list_host_flags(state):
            purpose, flag = "go on, with the refused hosts allowed", shlex.join(host_flags)
    elif run.outcome == "escalated" and state.question and run.cause != "consented":
        purpose, flag = "go on, with your answer", f'--answer "{PLACEHOLDER}"'
    budget_flags = list_budget_flags(state, outlook.more_turns, outlook.wait)
    repeat = state.spec.repeat
    if repeat and (repeat.max_cost_per_day or repeat.max_turns_per_day):
        purpose += ", once the day's budget allows"
    return " ".join(filter(None, ["shearpin resume", run.run, flag, *budget_flags])), purpose


def _list_host_flags(state: RunState) -> list[str]:
    """If refused hosts kept the run from taking its first turn, return the `--network` flags that allow
    them.
    """
    baseline = state.steps[0].verdict
    if state.turns or state.goes_on_without_blocked_hosts or baseline is None:
        return []
    hosts = dict.fromkeys(host for check in baseline.checks for host in check.refused_hosts)
    return [word for host in list(hosts)[:_MAX_HOST_FLAGS] for word in ("--network", host)]


def _can_push(state: RunState) -> bool:
    """Return False if `pr` would fail, as far as that is known without asking the remote."""
    start, root = state.start, Path(state.start.repo)
    if start.uncommitted or start.origin.stage == "plan" or not (root / ".git").exists():
        return False
    repo = Repository(root)
    target = remotes.find_push_target(repo)
    if target is None or not any(map(shutil.which, ("gh", "glab"))):
        return False
    if start.origin.plan or (state.spec.repeat and state.spec.repeat.ref):
        # The baseline may be a plan's commit, which is pushed too, or one that a standing loop fetched without a ref.
        return True
    tips = remotes.read_tracked_branches(repo, target.remote).values()
    return bool(repo.select_present([start.base.commit])) and not remotes.list_unpushed(
        repo, start.base.commit, tips
    )


def _has_current_draft(state: RunState) -> bool:
    delivery = state.delivery
    if delivery is None or delivery.draft is None:
        return False
    return delivery.push is None or delivery.push.commit == delivery.commit


def suggest_page_command(run: Run) -> tuple[str, str]:
    """Suggest saving the page outside the checkout, where the next run will not take it for uncommitted work."""
    return f"shearpin report {run.run} --html ~/shearpin.html", "see every turn, as a page"
