"""This module defines what a standing loop saves from one tick to the next."""

from typing import Literal

from shearpin.core.causes import Cause
from shearpin.core.events import Outcome
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.repeat_spec import Repeat
from shearpin.standing.daily_budget import DailySpend, TurnCharge, find_midnight, sum_spend

Rules = dict[str, tuple[str, ...]]
"""The digests of the spec and its rule files, by name. A file has two if the checkout and the commit differ.

The rule files are those that instruct the agent or the judge. A person must accept all of these before
the loop runs unattended.
"""
SETTINGS = ""
"""The name in `Rules` for the spec as it is run, with its flags."""
ABSENT = "absent"
"""The digest in `Rules` of a file that does not exist."""
Phase = Literal["idle", "waiting", "ticking", "stopped", "halted", "ended"]
"""A loop is `idle` between calls of `--once`, `halted` while it needs approval, and `ended` once the spec's
`until` command has passed.
"""
TickKind = Literal["green", "red", "queue", "until", "error", "halt", "stop"]
"""What a tick found. `green` and `red` mean that the checks pass or fail. A `queue` tick reads rows and runs no checks."""


class TickFailure(Record):
    """A fingerprint of what was wrong at a red tick, by which a later tick recognises the same failure."""

    commit: str
    marks: tuple[str, ...]
    """A digest of each failing test or diagnostic. For a check that names none, it is a digest of the output."""
    outlines: tuple[str, ...]
    """The same digests as `marks`, except that numbers are first removed from a check's output."""

    def is_within(self, earlier: "TickFailure") -> bool:
        """Return True if nothing is wrong now that was not wrong in the earlier failure."""
        if set(self.marks) <= set(earlier.marks):
            return True
        # On the same commit, a different number in the output is not a different failure.
        return self.commit == earlier.commit and set(self.outlines) <= set(earlier.outlines)


class TrackedRun(Record):
    """The loop's own record of one of its runs. It outlives the run's folder, so `clean` frees no budget."""

    run: str
    at: float
    rules: Rules
    failure: TickFailure | None = None
    lowered: tuple[str, ...] = ()
    """The keys of the run's budget that were lowered to fit the daily budget."""
    read: int = 0
    """The size of the run's journal when the fields below were read from it."""
    charges: tuple[TurnCharge, ...] = ()
    """The spend of each turn, and of each call of the examiner."""
    needs_person: bool = False
    """True if the run has work to review, or gave up."""
    errored: bool = False
    """True if the run's outcome is `error`."""
    applied: tuple[str, ...] = ()
    """Some of the files that `accept` changed in the user's checkout."""
    lapsed: bool = False
    """True if the run needs no review any more, because its failure has since been fixed or its record is gone."""

    @property
    def awaits_review(self) -> bool:
        return self.needs_person and not self.lapsed


class Tick(Record):
    """The result of one tick."""

    at: float = 0
    found: TickKind
    """The kind of result. `found` and `said` cannot be renamed, because saved state files use them."""
    said: str
    """The tick's message for the user."""
    outcome: Outcome = "passed"
    """The outcome of the tick's last run. If it started none, this is the outcome whose exit code fits the tick."""
    distance: float | None = None
    runs: tuple[str, ...] = ()
    stop_cause: Cause | None = omitted_by_default(None)
    """What stopped the tick, if it found `stop`."""


class LoopState(Record):
    repo: str
    source: str | None
    """The path of the spec's file, if it has one."""
    goal: str
    repeat: Repeat
    commit: str
    """The commit that was last judged or, before the first tick, HEAD."""
    phase: Phase = "idle"
    why: str = ""
    """The reason why the loop stopped, halted or ended."""
    stop_cause: Cause | None = omitted_by_default(None)
    """The code for `why`, in the phase `stopped`."""
    ticks: int = 0
    last: Tick | None = None
    busy_until: float | None = None
    """The time at which the last tick ended or, if it never ended, began."""
    next: float | None = None
    """The time of the next tick, while the loop waits for it."""
    reds: int = 0
    """The number of red ticks in a row."""
    errors: int = 0
    """The number of ticks in a row that ended in an error."""
    told: str = "green"
    """The condition that the last notification was about: `green`, `red`, `error`, `halt`, `until`, or
    `spent` for a daily budget that is used up.
    """
    undelivered: tuple[float, ...] = ()
    """The times of the last two notifications that reached no one. A successful notification clears them."""
    rules: Rules = {}
    """The rules as the last tick found them."""
    trial: Rules | None = None
    """The rules of the last tick by hand, if they await acceptance and that tick left no run to accept.

    This has nothing to do with the judge's trials.
    """
    accepted: tuple[Rules, ...] = ()
    """The sets of rules that a person has accepted, the latest last."""
    runs: tuple[TrackedRun, ...] = ()

    def sum_daily_spend(self, now: float) -> DailySpend:
        charges = [charge for run in self.runs for charge in run.charges]
        return sum_spend(charges, find_midnight(self.repeat, now))

    @property
    def agent_reports_cost(self) -> bool:
        """True if the agent reported a cost the last time that it ran with these settings."""
        for run in reversed(self.runs):
            if run.charges and run.rules[SETTINGS] == self.rules.get(SETTINGS):
                return any(charge.usage.cost is not None for charge in run.charges)
        return False

    @property
    def are_rules_accepted(self) -> bool:
        return self.find_unaccepted_changes(self.rules) is None

    def find_unaccepted_changes(self, rules: Rules) -> list[str] | None:
        """Return None if a person has accepted these rules.

        Otherwise return the names that differ from the rules that were accepted last. The list is empty if no rules
        were ever accepted.
        """
        changes: list[str] = []
        for accepted in self.accepted:
            changes = _list_changed_rules(rules, accepted)
            if not changes:
                return None
        return changes


def _list_changed_rules(rules: Rules, accepted: Rules) -> list[str]:
    """Return the names that have a digest that was not accepted.

    A file that was accepted while uncommitted has two digests. Committing it leaves one of them, which is no change.
    """
    names = sorted({*rules, *accepted})
    return [name for name in names if not set(rules.get(name, [ABSENT])) <= set(accepted.get(name, [ABSENT]))]
