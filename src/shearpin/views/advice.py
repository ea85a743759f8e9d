"""This module advises a person about a run: whether more budget would help, and which commands to type next."""

import math

from shearpin.core.decisions.agents import find_unenforceable_limits, format_no_limit_flags
from shearpin.core.decisions.budget import get_cost_against_limit
from shearpin.core.decisions.next_turn import find_next_backoff
from shearpin.core.durations import format_duration
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_count
from shearpin.views import phrases

_PACE_STEPS = 6
"""How many of the latest steps are used to estimate the pace of progress."""


def list_remarks(state: RunState, run: Run) -> list[str]:
    """Return the sentences that are shown right after the outcome."""
    remarks = []
    if outlook := _describe_plan_stage(state, run) or _describe_outlook(state, run):
        remarks.append(outlook)
    if run.unjudged_turn and run.outcome != "running":
        remarks.append(f"Turn {run.unjudged_turn} was cut. Its work is saved, and `resume` judges it first.")
    return remarks


def _describe_outlook(state: RunState, run: Run) -> str | None:
    if run.exam and run.exam.failing_test and run.outcome in ("escalated", "exhausted"):
        if state.start.origin.batch:
            return (
                "The work is kept. If the exam's failing test is wrong, review and merge the branch as it is."
            )
        return "The work is kept. Read the exam's failing test below: drop it if it is wrong, and resume if it is right."
    if run.cause == "nothing-to-do" and run.exam:
        return "No turn was taken. Give --done a check that fails until the goal is met, such as a new test."
    if run.outcome == "passed" and run.cause == "nothing-to-do":
        return (
            "No agent was called. Give --done a check that fails until the goal is met, such as a new test."
        )
    if run.outcome == "exhausted":
        backoff = find_next_backoff(state.spec.budget, state)
        if backoff and backoff.is_reset_time:
            reset = phrases.format_local_time(backoff.until)
            return f"The quota comes back on {reset}. Resume then, or now with time to wait."
    if run.cause == "failure-changed":
        return "The goal's own checks pass. Accept the work if that other check is no worse."
    if run.cause == "limit-unenforceable":
        return (
            "Turns and time still bound a run without it. A command can report its spend in $SHEARPIN_USAGE."
        )
    if state.question or not state.turns:
        return None
    if run.outcome == "escalated":
        return _advise_after_escalation(state)
    if run.outcome == "exhausted":
        return _estimate_more_budget(state, run)
    return None


def _advise_after_escalation(state: RunState) -> str:
    last_end = state.turns[-1].end
    if last_end and last_end.ending == "timed out":
        return (
            "More turns are unlikely to help, but longer ones may: the last timed out. Raise --turn-timeout."
        )
    return "More budget is unlikely to help. Give the agent a hint, sharpen the goal, or try another agent."


def _estimate_more_budget(state: RunState, run: Run) -> str:
    """Say whether more budget would help, from how fast the distance fell in the latest turns."""
    latest_turns = state.turns[-2:]
    if not any(step.progress for step in latest_turns):
        turns = "turn" if len(latest_turns) == 1 else f"{len(latest_turns)} turns"
        return f"More budget is unlikely to help: the last {turns} brought no progress."
    if state.spec.is_planning:
        # Estimate no pace for a plan, whose distance adds up unlike things, such as a missing file and a missing test.
        return "The plan is not finished. Read what is still failing below before you give it more budget."

    # Measure the pace from the earliest of the latest steps that was the best in its time.
    steps = state.steps[-_PACE_STEPS:]
    first = steps[-1]
    for step in steps:
        if step.result == "kept" and step.verdict and not step.worse:
            first = step
            break
    first_distance = first.verdict.distance if first.verdict else None
    gained = (first_distance or 0) - (run.distance or 0)
    if run.distance is None or gained <= 0:
        return "More budget may help: the failures were still changing, though the distance was not falling."
    needed = math.ceil(run.distance / gained * (steps[-1].number - first.number))
    return f"More budget is likely to help: at the recent pace, about {format_count(needed, 'more turn')} would do."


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
    if run.exam and run.exam.status in ("passed", "failed"):
        commands.append((f"shearpin report {run.run} --exam", "read the exam"))
    if batch := state.start.origin.batch:
        commands.append((f"shearpin fleet status {batch}", "see its repository, and the rest of its batch"))
        return commands
    if run.review != "pending":
        return commands
    if run.exam and run.exam.failing_test:
        commands.append((f"shearpin consent {run.run}", "drop that test, if it is wrong"))
    if run.outcome != "passed" and run.cause != "failure-changed":
        purpose = "go on"
        if run.outcome == "error" and run.cause != "limit-unenforceable":
            purpose = "go on, once the cause is fixed"
        commands.append((" ".join(["shearpin resume", run.run, *_list_resume_flags(state, run)]), purpose))
    if has_work:
        purpose = "apply it to your files"
        if state.start.origin.stage == "plan":
            purpose = "take the plan, for the next `run` to build"
        commands.append((f"shearpin accept {run.run}", purpose))
        if run.exam and run.exam.status == "passed":
            commands.append((f"shearpin accept {run.run} --with-exam", "take the exam's tests too"))
        commands.append((f"shearpin reject {run.run}", "turn it down"))
    return commands


def suggest_page_command(run: Run) -> tuple[str, str]:
    """Suggest saving the page outside the checkout, where the next run will not take it for uncommitted work."""
    return f"shearpin report {run.run} --html ~/shearpin.html", "see every turn, as a page"


def _list_resume_flags(state: RunState, run: Run) -> list[str]:
    """Return the flags that let a run go on. A limit that was reached becomes twice what was spent."""
    budget, usage = state.spec.budget, state.usage
    flags = []
    if run.outcome == "escalated" and run.cause != "consented":
        flags.append('--answer "…"')
    unenforceable = find_unenforceable_limits(budget, state)
    if unenforceable:
        flags.append(format_no_limit_flags(unenforceable))
    if state.turns_used >= budget.max_turns:
        flags.append(f"--max-turns {state.turns_used * 2}")
    if state.elapsed >= budget.max_time:
        flags.append(f"--max-time {format_duration(math.ceil(state.elapsed * 2))}")
    tokens = usage.tokens or 0
    if budget.max_tokens and tokens >= budget.max_tokens and "max_tokens" not in unenforceable:
        flags.append(f"--max-tokens {tokens * 2}")
    is_cost_limit_reached = (get_cost_against_limit(budget, state) or 0) >= budget.max_cost
    if usage.cost and is_cost_limit_reached and "max_cost" not in unenforceable:
        doubled_cents = math.ceil(usage.cost * 200)
        flags.append(f"--max-cost {doubled_cents / 100:g}")
    return flags
