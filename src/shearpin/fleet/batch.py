"""Decide which of a batch's runs may start, and with what budget.

A circuit breaker keeps a bad spec from spending money everywhere. A batch starts with a few runs, and
allows more at once as they pass. If most runs fail, the breaker "opens", and no more runs start.

Temporal replays these decisions, so this module does no I/O.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import model_validator

from shearpin.core import old_causes
from shearpin.core.causes import Cause
from shearpin.core.events import Outcome
from shearpin.core.record import Record
from shearpin.core.spec import Spec
from shearpin.core.summary import Run
from shearpin.core.text import format_count

FIRST_WAVE = 5
"""This many runs start before any has ended."""
BREAKER_WINDOW = 20
"""The breaker looks at this many of the latest runs that took a turn."""
_COST_DECIMALS = 9
"""Costs are rounded to this many decimals, so that a floating-point error leaves no sliver of budget."""


class BatchMember(Record):
    """One repository of a batch."""

    repo: str
    run: str
    """The id that the run will have, unless the repository's record names another.

    The record is a hidden ref on the repository's remote, from which any worker can resume the run.
    """
    spent: float = 0
    """What the run spent in earlier batches."""


class BatchSettings(Record):
    """The settings that all of a batch's runs share. Temporal's history keeps them, so they hold no secret."""

    batch: str
    series: str
    """An id that all batches of one spec share. It names the ref that holds the run's record in each repository."""
    spec: Spec
    takeover: float
    """Seconds of silence after which a worker loses its runs."""
    retry: bool = False
    """True if the batch goes on with earlier runs of the spec that did not pass."""
    answer: str | None = None
    """A person's answer to the agent's question, for the runs that are resumed."""
    acceptance: str | None = None
    """For a standing loop, a random token that stands for a person's approval of its spec.

    The token changes when the loop is submitted with a changed spec, or with `--retry`.
    """


class Batch(Record):
    terms: BatchSettings
    """The batch's settings. Temporal's history stores them under this name."""
    members: tuple[BatchMember, ...]
    at: float
    """The time at which the batch was submitted, in seconds since the epoch."""
    parallel: int
    """The most runs that may be under way at once."""
    breaker: bool = True
    max_total_cost: float | None = None
    spent: float = 0
    """What all the named repositories spent before this batch."""


class BatchHalt(Record):
    """Why a batch starts no more runs, and the outcome to report for the runs that never started."""

    outcome: Outcome
    cause: Cause
    reason: str

    # An older release stored no `cause`, so one is derived from the `reason` when such a record is loaded.
    _infer_missing_cause = model_validator(mode="before")(old_causes.add_cause)


@dataclass(frozen=True)
class RunBudgetShare:
    max_cost: float | None
    """The limit on the run's total cost, or None if the batch has no budget."""

    def remaining_for(self, member: BatchMember) -> float:
        """Return what the member's run may still spend."""
        return max((self.max_cost or 0) - member.spent, 0)


@dataclass(frozen=True)
class RunScore:
    """What one finished run means for its batch."""

    cost: float
    passed: bool = False
    agent_worked: bool = False
    """True if the agent took a turn and no one stopped the run."""
    broke_boundary: bool = False
    is_cost_unknown: bool = False

    @property
    def is_bad(self) -> bool:
        """True if the run counts towards opening the breaker."""
        return self.agent_worked and (self.broke_boundary or not self.passed)


def score_run(member: BatchMember, share: RunBudgetShare, run: Run | None) -> RunScore:
    """Score a finished run. `run` is None when no worker could tell how it went.

    An unknown cost is not taken for zero: the run is charged all that it might have spent.
    """
    max_cost = share.remaining_for(member)
    if run is None:
        return RunScore(max_cost, is_cost_unknown=True)
    took_a_turn = bool(run.turns or run.unjudged_turn)
    cost = 0.0
    if run.usage.cost is not None:
        cost = max(run.usage.cost - member.spent, 0)
    elif took_a_turn:
        cost = max_cost
    return RunScore(
        cost=cost,
        passed=run.outcome == "passed",
        agent_worked=took_a_turn and run.outcome != "stopped",
        broke_boundary=any(
            turn.broke_boundary or any(each.broke_boundary for each in turn.attempts) for turn in run.turns
        ),
        is_cost_unknown=took_a_turn and run.usage.cost is None,
    )


def find_run_cost_limit(spec: Spec) -> float:
    """Return the most that one run may cost: its own budget or, if that is lower, a standing loop's daily one."""
    daily = spec.repeat.max_cost_per_day if spec.repeat else None
    return min(spec.budget.max_cost, daily or spec.budget.max_cost)


def check_breaker(batch: Batch, scores: Sequence[RunScore]) -> BatchHalt | None:
    """Return a halt if too many of the latest runs were bad.

    Count only the runs in which an agent worked, because a repository that cannot be reached or checked costs nothing.
    """
    recent = [score for score in scores if score.agent_worked][-BREAKER_WINDOW:]
    bad = sum(score.is_bad for score in recent)
    # Open the breaker if more than half were bad. Count at least `FIRST_WAVE` runs, so that one early failure
    # does not open it.
    if not batch.breaker or 2 * bad <= max(len(recent), FIRST_WAVE):
        return None
    reason = f"the breaker opened, since {bad} of the last {len(recent)} runs failed or broke a boundary"
    return BatchHalt(outcome="escalated", cause="breaker", reason=reason)


def decide_next_start(
    batch: Batch,
    member: BatchMember,
    scores: Sequence[RunScore],
    under_way: Mapping[BatchMember, RunBudgetShare],
) -> RunBudgetShare | BatchHalt | None:
    """Return the next repository's share of the budget, or a halt. Return None if another run must end first."""
    if halt := check_breaker(batch, scores):
        return halt
    if len(under_way) >= _count_slots(batch, scores):
        return None
    if batch.max_total_cost is None:
        return RunBudgetShare(max_cost=None)
    spent = round(batch.spent + sum(score.cost for score in scores), _COST_DECIMALS)
    # A run under way reserves all that it may spend, so that many runs at once cannot overshoot the budget.
    reserved = sum(share.remaining_for(other) for other, share in under_way.items())
    limit = find_run_cost_limit(batch.terms.spec)
    free = round(batch.max_total_cost - spent - reserved, _COST_DECIMALS)
    if under_way and free < RunBudgetShare(limit).remaining_for(member):
        return None
    if free <= 0 and not under_way:
        reason = f"max_total_cost reached: ${spent:,.2f} of ${batch.max_total_cost:,.2f}"
        if unknown_costs := sum(score.is_cost_unknown for score in scores):
            reason += f", counting {format_count(unknown_costs, 'run')} of unknown cost in full"
        return BatchHalt(outcome="exhausted", cause="max-total-cost", reason=reason)
    return RunBudgetShare(min(limit, round(member.spent + max(free, 0), _COST_DECIMALS)))


def _count_slots(batch: Batch, scores: Sequence[RunScore]) -> int:
    """Return how many runs may be under way at once. Each good run adds a slot, and each bad run takes one."""
    if not batch.breaker:
        return batch.parallel
    slots = FIRST_WAVE
    for score in scores:
        if score.is_bad:
            slots -= 1
        elif score.passed:
            slots += 1
    return max(1, min(batch.parallel, slots))
