"""When a standing loop ticks, and whether a red tick calls for a run. Time comes in as an argument."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime

from cronsim import CronSim

from shearpin.core.durations import DAY
from shearpin.core.repeat_spec import Repeat
from shearpin.core.spec import Budget
from shearpin.core.text import counted
from shearpin.standing.daily_budget import left, midnight
from shearpin.standing.state import LoopState, TickFailure

HOW_TO_REVIEW = "; accept, reject or resume it"
MOST_AWAITING = 10
MOST_ERRORS = 3


@dataclass(frozen=True)
class NoRunDue:
    """Why no run is due."""

    why: str
    exhausted: bool = False
    """Only tomorrow lifts it."""


def next_tick(repeat: Repeat, began: float | None, busy_until: float | None, now: float) -> float:
    """A time that is not after `now` means at once. However many ticks were missed, one is made up.

    `began` is when this process last began a tick. `busy_until` is when the loop's last tick ended: the
    times that passed during it are skipped.
    """
    if repeat.every:
        return now if began is None else min(began, now) + repeat.every
    # A clock that was set back must not repeat a tick. One that was days ahead must not silence the loop.
    return slot_after(repeat, now if busy_until is None or busy_until > now + DAY else busy_until)


def slot_after(repeat: Repeat, moment: float) -> float:
    """As in Debian's cron, a fixed time that a clock change skips or doubles comes exactly once."""
    assert repeat.cron
    slots = (slot.timestamp() for slot in CronSim(repeat.cron, datetime.fromtimestamp(moment, repeat.zone)))
    # In the second pass of a doubled hour, cronsim offers times from the first.
    return next(slot for slot in slots if slot > moment)


def hold(
    memory: LoopState, budget: Budget, failure: TickFailure, unlanded: Container[str], now: float
) -> NoRunDue | None:
    """What keeps a red tick, which `memory.reds` already counts, from starting a run.

    `unlanded` are the accepted runs whose work is in the user's checkout, and not yet in what was judged.
    """
    repeat = memory.repeat
    if memory.reds < repeat.confirm:
        return NoRunDue(f"{memory.reds} of the {repeat.confirm} red ticks in a row that confirm it")
    if repeat.act == "notify":
        return NoRunDue("this loop only notifies")
    alike = [run for run in reversed(memory.runs) if run.failure and failure.is_within(run.failure)]
    for run in alike:
        if run.awaits:
            return NoRunDue(f"run {run.run} awaits review for the same failure{HOW_TO_REVIEW}")
        if run.run in unlanded:
            step = f"get it into {repeat.ref}" if repeat.ref else "commit it"
            return NoRunDue(f"the work of run {run.run} was accepted; {step}")
    if sum(run.awaits for run in memory.runs) >= MOST_AWAITING:
        return NoRunDue(f"{counted(MOST_AWAITING, 'run')} await review; accept or reject some")
    if spent := left(repeat, budget, memory.today(now)).spent:
        return NoRunDue(spent, exhausted=True)
    again = [run for run in alike if run.at >= midnight(repeat, now) and run.rules == memory.rules]
    if sum(run.errored for run in again) >= MOST_ERRORS:
        return NoRunDue(f"{MOST_ERRORS} runs for this failure ended in an error today", exhausted=True)
    return None
