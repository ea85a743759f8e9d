"""What a standing loop remembers from one tick to the next."""

from typing import Literal

from shearpin.core.causes import Cause
from shearpin.core.events import Outcome
from shearpin.core.record import Record, omitted_by_default
from shearpin.core.repeat_spec import Repeat
from shearpin.standing.daily_budget import DailySpend, TurnCharge, midnight, spend

Rules = dict[str, tuple[str, ...]]
"""Digests of the spec and its rule files, by name. A file has two when the checkout and the commit differ."""
SETTINGS = ""
"""The name in `Rules` of the spec as it is run, flags included."""
ABSENT = "absent"
Phase = Literal["idle", "waiting", "ticking", "stopped", "halted", "ended"]
"""`idle` is between calls of `--once`. `ended` is by `until`."""
Found = Literal["green", "red", "queue", "until", "error", "halt", "stop"]
"""`queue` is a look at a queue's rows, in place of the checks."""


class TickFailure(Record):
    commit: str
    marks: tuple[str, ...]
    """A digest of each failing test or diagnostic or, where a check names none, of its output."""
    outlines: tuple[str, ...]
    """The same, blind to the numbers in an output."""

    def is_within(self, earlier: "TickFailure") -> bool:
        """Nothing is wrong that was not then. On the same code, another figure is not another failure."""
        same_code = self.commit == earlier.commit
        return set(self.marks) <= set(earlier.marks) or (
            same_code and set(self.outlines) <= set(earlier.outlines)
        )


class TrackedRun(Record):
    """One of the loop's runs. It outlives the run's own record, so `clean` gives no budget back."""

    run: str
    at: float
    rules: Rules
    failure: TickFailure | None = None
    lowered: tuple[str, ...] = ()
    """The keys of its budget that the day's had lowered."""
    read: int = 0
    """The size of the journal that the rest was read from."""
    charges: tuple[TurnCharge, ...] = ()
    needs_person: bool = False
    """It has work to review, or gave up."""
    errored: bool = False
    applied: tuple[str, ...] = ()
    """Some of the files that accepting it changed in the user's checkout."""
    lapsed: bool = False
    """Its failure has since been mended in the code, or its record is gone."""

    @property
    def awaits(self) -> bool:
        return self.needs_person and not self.lapsed


class Tick(Record):
    at: float = 0
    found: Found
    said: str
    outcome: Outcome = "passed"
    """That of its last run or, with none, what a script should make of it."""
    distance: float | None = None
    runs: tuple[str, ...] = ()
    stop_cause: Cause | None = omitted_by_default(None)
    """What stopped the tick, if it found `stop`."""


class LoopState(Record):
    repo: str
    source: str | None
    goal: str
    repeat: Repeat
    commit: str
    """The last that was judged or, before any, HEAD."""
    phase: Phase = "idle"
    why: str = ""
    """What stopped, halted or ended it."""
    stop_cause: Cause | None = omitted_by_default(None)
    """The code for `why`, in the phase `stopped`."""
    ticks: int = 0
    last: Tick | None = None
    busy_until: float | None = None
    """When the last tick ended or, if it never did, began."""
    next: float | None = None
    reds: int = 0
    errors: int = 0
    told: str = "green"
    """The state that a person last had a notice of."""
    undelivered: tuple[float, ...] = ()
    """The times of the last two notices since then that reached no one."""
    rules: Rules = {}
    """As the last tick found them."""
    trial: Rules | None = None
    """Those of the last tick by hand, if they await acceptance and it left no run to accept."""
    accepted: tuple[Rules, ...] = ()
    runs: tuple[TrackedRun, ...] = ()

    def today(self, now: float) -> DailySpend:
        return spend((charge for run in self.runs for charge in run.charges), midnight(self.repeat, now))

    @property
    def priced(self) -> bool:
        """The agent reported a cost the last time that it ran under these settings."""
        alike = [run for run in self.runs if run.charges and run.rules[SETTINGS] == self.rules.get(SETTINGS)]
        return bool(alike) and any(charge.usage.cost is not None for charge in alike[-1].charges)

    def unaccepted(self, rules: Rules) -> list[str] | None:
        """None if a person accepted these rules. Otherwise what differs from the last that they did, if any."""
        differences = [_changed(rules, accepted) for accepted in self.accepted]
        return None if [] in differences else differences[-1] if differences else []


def _changed(now: Rules, accepted: Rules) -> list[str]:
    """Committing a file that was accepted while uncommitted leaves one of its two digests, and is no change."""
    names = sorted({*now, *accepted})
    return [name for name in names if not set(now.get(name, [ABSENT])) <= set(accepted.get(name, [ABSENT]))]
