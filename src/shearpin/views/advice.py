"""What a person should do about a run: whether more budget would help, and the commands to type."""

import math

from shearpin.core.decide import bound_cost, lifting_flags, next_rest, unenforceable_limits
from shearpin.core.durations import show_duration
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import counted
from shearpin.views import phrases


def remarks(state: RunState, run: Run) -> list[str]:
    """What to say right after the outcome."""
    cut = run.unjudged_turn and run.outcome != "running"
    saved = f"Turn {run.unjudged_turn} was cut. Its work is saved, and `resume` judges it first."
    return list(filter(None, (_outlook(state, run), saved if cut else None)))


def _outlook(state: RunState, run: Run) -> str | None:
    if stage := _stage(state, run):
        return stage
    if run.outcome == "passed" and run.cause == "nothing-to-do":
        return (
            "No agent was called. Give --done a check that fails until the goal is met, such as a new test."
        )
    if run.outcome == "exhausted" and (rest := next_rest(state.spec.budget, state)) and rest.stated:
        return f"The quota comes back on {phrases.moment(rest.until)}. Resume then, or now with time to wait."
    if run.cause == "failure-changed":
        return "The goal's own checks pass. Accept the work if that other check is no worse."
    if run.cause == "limit-unenforceable":
        return (
            "Turns and time still bound a run without it. A command can report its spend in $SHEARPIN_USAGE."
        )
    if run.outcome not in ("exhausted", "escalated") or state.question or not state.turns:
        return None
    if state.turns[-1].end and state.turns[-1].end.ending == "timed out" and run.outcome == "escalated":
        return (
            "More turns are unlikely to help, but longer ones may: the last timed out. Raise --turn-timeout."
        )
    if run.outcome == "escalated":
        return (
            "More budget is unlikely to help. Give the agent a hint, sharpen the goal, or try another agent."
        )
    latest = state.turns[-2:]
    if not any(step.progress for step in latest):
        turns = "turn" if len(latest) == 1 else f"{len(latest)} turns"
        return f"More budget is unlikely to help: the last {turns} brought no progress."
    window = state.steps[-6:]
    first = next(
        (step for step in window if step.result == "kept" and step.verdict and not step.worse), window[-1]
    )
    gained = ((first.verdict and first.verdict.distance) or 0) - (run.distance or 0)
    if run.distance is None or gained <= 0:
        return "More budget may help: the failures were still changing, though the distance was not falling."
    needed = math.ceil(run.distance / gained * (window[-1].number - first.number))
    return (
        f"More budget is likely to help: at the recent pace, about {counted(needed, 'more turn')} would do."
    )


def _stage(state: RunState, run: Run) -> str | None:
    """Where a plan or its build stands."""
    origin, best = state.start.origin, state.steps[state.best].verdict
    if origin.stage == "build" and run.cause == "nothing-to-do":
        return "No agent was called: the plan is built, unless its tests were taken out. A new goal gets a new plan."
    if origin.stage != "plan" or run.outcome != "passed" or run.review != "pending" or not best:
        return None
    tests = counted(
        sum(r.ran or 0 for check in best.checks for r in check.readings), "failing acceptance test"
    )
    return (
        f"The plan and {tests} await you; nothing is built yet. "
        "Accept them, and then give the same `shearpin run` command again to build."
    )


def after_review(state: RunState) -> str | None:
    """What follows from a person's decision on a plan, on its build or on a queue's row."""
    origin, review = state.start.origin, state.review
    assert review
    accepted = review.review == "accepted"
    if origin.row and state.spec.queue:
        return f"Its row in {state.spec.queue.file} is yours to set to {'done' if accepted else 'rejected'}."
    if origin.stage is None or (origin.stage == "build" and accepted):
        return None
    if not accepted:
        return f"The same `shearpin run` command now {origin.stage}s afresh."
    if not review.applied:
        return "The same `shearpin run` command now builds it, on top of that branch."
    pushes = (
        " Commit and push them first, or the build gets no pull request."
        if state.spec.review.pull_request
        else ""
    )
    return f"Edit the plan and the tests if you like.{pushes} The same `shearpin run` command then builds it."


def next_commands(state: RunState, run: Run, has_work: bool) -> list[tuple[str, str]]:
    """Each with what it is for."""
    if run.outcome == "running":
        return [
            (f"shearpin status {run.run} --follow", "watch it"),
            (f"shearpin stop {run.run}", "kill it now"),
        ]
    commands = [(f"shearpin report {run.run} --diff", "see the change")] if has_work else []
    if batch := state.start.origin.batch:
        return [
            *commands,
            (f"shearpin fleet status {batch}", "see its repository, and the rest of its batch"),
        ]
    if run.review != "pending":
        return commands
    if run.outcome != "passed" and run.cause != "failure-changed":
        needs_mending = run.outcome == "error" and run.cause != "limit-unenforceable"
        purpose = "go on, once the cause is mended" if needs_mending else "go on"
        commands.append((f"shearpin resume {run.run}{_resume_flags(state, run)}", purpose))
    if has_work:
        planned = state.start.origin.stage == "plan"
        purpose = "take the plan, for the next `run` to build" if planned else "apply it to your files"
        commands.append((f"shearpin accept {run.run}", purpose))
        commands.append((f"shearpin reject {run.run}", "turn it down"))
    return commands


def page_command(run: Run) -> tuple[str, str]:
    """The page goes outside the checkout, where the next run would take it for uncommitted work."""
    return f"shearpin report {run.run} --html ~/shearpin.html", "see every turn, as a page"


def _resume_flags(state: RunState, run: Run) -> str:
    budget, usage = state.spec.budget, state.usage
    flags = [' --answer "…"'] if run.outcome == "escalated" else []
    if unenforceable := unenforceable_limits(budget, state):
        flags.append(f" {lifting_flags(unenforceable)}")
    if state.turns_used >= budget.max_turns:
        flags.append(f" --max-turns {state.turns_used * 2}")
    if state.elapsed >= budget.max_time:
        flags.append(f" --max-time {show_duration(math.ceil(state.elapsed * 2))}")
    tokens_spent = usage.tokens and budget.max_tokens and usage.tokens >= budget.max_tokens
    if usage.tokens and tokens_spent and "max_tokens" not in unenforceable:
        flags.append(f" --max-tokens {usage.tokens * 2}")
    if usage.cost and (bound_cost(budget, state) or 0) >= budget.max_cost and "max_cost" not in unenforceable:
        flags.append(f" --max-cost {math.ceil(usage.cost * 200) / 100:g}")
    return "".join(flags)
