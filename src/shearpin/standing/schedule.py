"""This module decides when a standing loop ticks, and whether a tick starts a run.

A tick is "red" if its checks fail. The module does no I/O, and takes the time as an argument.
"""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime

from cronsim import CronSim

from shearpin.core.durations import DAY
from shearpin.core.repeat_spec import Repeat
from shearpin.core.spec import Budget
from shearpin.core.text import format_count
from shearpin.standing.daily_budget import compute_budget_left, find_midnight
from shearpin.standing.state import LoopState, TickFailure

HOW_TO_REVIEW = "; accept, reject or resume it"
"""The end of the message about a run that awaits review. The fleet removes it, and gives its own advice."""
MAX_AWAITING_RUNS = 10
MAX_ERRORS_PER_DAY = 3


@dataclass(frozen=True)
class NoRunDue:
    """The reason why a red tick starts no run."""

    why: str
    exhausted: bool = False
    """True if no run can start until tomorrow."""


def compute_next_tick(repeat: Repeat, began: float | None, busy_until: float | None, now: float) -> float:
    """Return the time of the next tick. A time that is not after `now` means at once.

    However many ticks were missed, only one is made up. `began` is when this process last began a tick.
    `busy_until` is when the loop's last tick ended; the cron times that passed during that tick are skipped.
    """
    if repeat.every:
        if began is None:
            return now
        return min(began, now) + repeat.every
    # Count from the last tick, so that a clock that was set back does not repeat it. But if that tick is more than
    # a day ahead, the clock was wrong then, and must not silence the loop now.
    if busy_until is None or busy_until > now + DAY:
        return find_slot_after(repeat, now)
    return find_slot_after(repeat, busy_until)


def find_slot_after(repeat: Repeat, timestamp: float) -> float:
    """Return the first cron time after `timestamp`.

    As in Debian's cron, a fixed time that daylight saving skips or doubles comes exactly once.
    """
    assert repeat.cron
    slots = (
        slot.timestamp() for slot in CronSim(repeat.cron, datetime.fromtimestamp(timestamp, repeat.zone))
    )
    # Skip times in the past, which cronsim offers during the hour that repeats when daylight saving ends.
    return next(slot for slot in slots if slot > timestamp)


def find_reason_not_to_run(
    state: LoopState, budget: Budget, failure: TickFailure, unmerged_runs: Container[str], now: float
) -> NoRunDue | None:
    """Return what keeps a red tick from starting a run, if anything does. `state.reds` already counts this tick.

    `unmerged_runs` are the accepted runs whose work is in the user's checkout, but not yet in the judged commit.
    """
    repeat = state.repeat
    if state.reds < repeat.confirm:
        return NoRunDue(
            f"the loop acts after {repeat.confirm} failing ticks in a row, and this is number {state.reds}"
        )
    if repeat.act == "notify":
        return NoRunDue("this loop only notifies")
    # An earlier run is for the same failure if nothing is wrong now that was not wrong then.
    runs_for_failure = [run for run in reversed(state.runs) if run.failure and failure.is_within(run.failure)]
    for run in runs_for_failure:
        if run.awaits_review:
            return NoRunDue(f"run {run.run} awaits review for the same failure{HOW_TO_REVIEW}")
        if run.run in unmerged_runs:
            advice = "commit it"
            if repeat.ref:
                advice = f"get it into {repeat.ref}"
            return NoRunDue(f"the work of run {run.run} was accepted; {advice}")
    if sum(run.awaits_review for run in state.runs) >= MAX_AWAITING_RUNS:
        return NoRunDue(f"{format_count(MAX_AWAITING_RUNS, 'run')} await review; accept or reject some")
    if reason := compute_budget_left(repeat, budget, state.sum_daily_spend(now)).exhausted_reason:
        return NoRunDue(reason, exhausted=True)
    midnight = find_midnight(repeat, now)
    # `rules` has digests of the spec and of the files that instruct the agent or the judge. So an edit to any
    # of them starts the count of errors afresh.
    todays_runs = [run for run in runs_for_failure if run.at >= midnight and run.rules == state.rules]
    if sum(run.errored for run in todays_runs) >= MAX_ERRORS_PER_DAY:
        return NoRunDue(f"{MAX_ERRORS_PER_DAY} runs for this failure ended in an error today", exhausted=True)
    return None
