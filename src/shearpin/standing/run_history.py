"""Bringing a loop's memory up to date with its runs' journals, which have the spend and a person's decisions."""

import time
from contextlib import suppress

from shearpin.core.causes import BUDGET_KEYS
from shearpin.core.durations import DAY
from shearpin.core.errors import NewerFormatError, ShearpinError, UsageError
from shearpin.core.spec import Budget
from shearpin.core.state import RunState, replay
from shearpin.loop.review.branch import has_work
from shearpin.loop.run_folder import RunFolder
from shearpin.standing import daily_budget
from shearpin.standing.state import LoopState, Rules, TrackedRun
from shearpin.standing.store import LoopStore
from shearpin.system import journal
from shearpin.system.files import remove
from shearpin.system.process import live_runs

KEPT_RUNS = 100
AWAY = -1
"""In place of the size of a journal that is on another machine. What is known of its run then stands."""
_KEPT_RULES = 10
_KEPT_PATHS = 20
_TWO_DAYS = 2 * DAY
_LONGEST_PAUSE = 8 * DAY
"""A standing loop ticks at least weekly."""


def caught_up(memory: LoopState) -> LoopState:
    runs = []
    for run in memory.runs:
        path = RunFolder(run.run).journal
        try:
            if run.read != AWAY and (size := path.stat().st_size) != run.read:
                events = journal.read(path)
                state = replay(events)
                facts = _facts(run, state) | {"read": size, "charges": tuple(daily_budget.charges(events))}
                run = run.model_copy(update=facts)
                if state.review and state.review.review == "accepted":
                    memory = accepting(memory, run.rules)
        except NewerFormatError:
            # The run's spend and review are unknown, so the loop must not go on as if it had none.
            raise
        except (FileNotFoundError, ShearpinError):
            # No one can review a run whose journal is gone or damaged. What it spent stays spent.
            run = run.model_copy(update={"lapsed": True})
        runs.append(run)
    return memory.model_copy(update={"runs": tuple(runs)})


def accepting(memory: LoopState, rules: Rules) -> LoopState:
    earlier = (each for each in memory.accepted if each != rules)
    return memory.model_copy(update={"accepted": (*earlier, rules)[-_KEPT_RULES:]})


def pruned(memory: LoopState, now: float) -> LoopState:
    """Deletes the records of old runs that no one is waiting for. Their branches stay."""
    old = {
        run.run
        for run in memory.runs[:-KEPT_RUNS]
        if not run.awaits
        and not live_runs.is_running(run.run)
        and all(charge.at < now - _TWO_DAYS for charge in run.charges)
    }
    for name in old:
        with suppress(OSError):
            remove(RunFolder(name).path)
    return memory.model_copy(update={"runs": tuple(run for run in memory.runs if run.run not in old)})


def sync_loop_state(state: RunState) -> None:
    """Before a run's record goes, its loop must have what it spent, and whether it was accepted."""
    if (name := state.start.origin.loop) is None or not (book := LoopStore(name)).file.exists():
        return
    size = RunFolder(state.start.run).journal.stat().st_size
    if (memory := book.read()) and any(
        run.run == state.start.run and run.read != size for run in memory.runs
    ):
        with book.locked():
            book.write(caught_up(book.read() or memory))


def still_stands(name: str, idle: float) -> bool:
    """A loop is needed while its record holds the day's spend, runs, or an acceptance for cron's next tick."""
    if (memory := LoopStore(name).read()) is None:
        return False
    today = memory.today(time.time())
    has_runs = any(RunFolder(run.run).journal.exists() for run in memory.runs)
    awaits_cron = memory.phase == "idle" and memory.accepted and idle < _LONGEST_PAUSE
    return bool(today.turns or today.cost or has_runs or awaits_cron)


def running(memory: LoopState) -> str | None:
    return next((run.run for run in memory.runs if live_runs.is_running(run.run)), None)


def within_day(state: RunState, budget: Budget) -> Budget:
    """The totals for resuming a run. Those of a standing loop's run are held to what its day has left."""
    loop = state.start.origin.loop
    if loop is None or (memory := LoopStore(loop).read()) is None:
        return budget
    memory = caught_up(memory)
    if other := running(memory):
        raise UsageError(f"run {other} of the same standing loop is under way; resume when it has ended")
    rest, cost = daily_budget.left(memory.repeat, budget, memory.today(time.time())), state.usage.cost
    priced = cost is not None and all(step.usage.cost is not None for step in state.turns if not step.free)
    totals = daily_budget.capped(budget, rest, priced=priced, turns=state.turns_used, cost=cost or 0)
    # A turn that was paid for is judged even when the day is spent.
    if rest.spent and not (state.steps[-1].result is None and totals.max_turns and totals.max_cost):
        raise UsageError(f"the day's budget of {loop} is spent ({rest.spent}); resume tomorrow")
    return totals


def _facts(run: TrackedRun, state: RunState) -> dict[str, object]:
    outcome = state.end.outcome if state.end else None
    spent_key = BUDGET_KEYS.get(state.end.cause) if state.end else None
    # A run that only the day's budget or a quota cut short has not had its try.
    ran_out = spent_key is not None and spent_key not in run.lowered
    applied = state.steps[state.best].files if state.review and state.review.applied else ()
    return {
        "needs_person": not state.review and (has_work(state) or ran_out or outcome == "escalated"),
        "errored": outcome == "error",
        "applied": tuple(sorted(applied)[:_KEPT_PATHS]),
    }
