"""A batch is one spec over many repositories. This says which of its runs may start, and with what budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import model_validator

from shearpin.core import old_causes
from shearpin.core.causes import Cause
from shearpin.core.events import Outcome
from shearpin.core.record import Record
from shearpin.core.spec import Spec
from shearpin.core.summary import Run
from shearpin.core.text import counted

FIRST_WAVE = 5
"""Runs that start before any has ended."""
RECENT = 20
"""The breaker looks at this many of the latest runs that took a turn."""


class BatchMember(Record):
    repo: str
    run: str
    """The id that its run will have, unless the repository has one on record."""
    spent: float = 0
    """By that run in an earlier batch."""


class BatchSettings(Record):
    """What every worker needs to know. It is in Temporal's history, so it holds no key."""

    batch: str
    series: str
    """Names the record in each repository. Every batch of the same spec has the same."""
    spec: Spec
    takeover: float
    """Seconds of silence after which a worker loses its runs."""
    retry: bool = False
    answer: str | None = None
    acceptance: str | None = None
    """Of a standing loop. When it changes, a person has accepted the loop anew."""


class Batch(Record):
    terms: BatchSettings
    members: tuple[BatchMember, ...]
    at: float
    parallel: int
    breaker: bool = True
    max_total_cost: float | None = None
    spent: float = 0
    """Before this batch, by all the repositories that were named with it."""


class BatchHalt(Record):
    """Why no more runs start, and the outcome of those that never did."""

    outcome: Outcome
    cause: Cause
    reason: str

    _add_cause = model_validator(mode="before")(old_causes.add_cause)


@dataclass(frozen=True)
class RunBudgetShare:
    max_cost: float | None
    """For the run in all, if the batch has a budget."""

    def room(self, member: BatchMember) -> float:
        """What the run may still spend."""
        return max((self.max_cost or 0) - member.spent, 0)


@dataclass(frozen=True)
class RunScore:
    """What one finished run means for its batch."""

    cost: float
    passed: bool = False
    tried: bool = False
    """Its agent worked, and no one stopped it."""
    cheated: bool = False
    guessed: bool = False
    """Its cost is unknown."""

    @property
    def bad(self) -> bool:
        return self.tried and (self.cheated or not self.passed)


def score(member: BatchMember, start: RunBudgetShare, run: Run | None) -> RunScore:
    """`run` is None when no worker could tell how it went. Unknown is not free: it costs all that it might have."""
    most = start.room(member)
    if run is None:
        return RunScore(most, guessed=True)
    worked = bool(run.turns or run.unjudged_turn)
    cost = max(run.usage.cost - member.spent, 0) if run.usage.cost is not None else most * worked
    return RunScore(
        cost=cost,
        passed=run.outcome == "passed",
        tried=worked and run.outcome != "stopped",
        cheated=any(turn.broke_boundary for turn in run.turns),
        guessed=worked and run.usage.cost is None,
    )


def run_limit(spec: Spec) -> float:
    daily = spec.repeat.max_cost_per_day if spec.repeat else None
    return min(spec.budget.max_cost, daily or spec.budget.max_cost)


def tripped(batch: Batch, scores: Sequence[RunScore]) -> BatchHalt | None:
    """The breaker. A repository that cannot be reached or checked costs nothing, and so fails alone."""
    recent = [each for each in scores if each.tried][-RECENT:]
    bad = sum(each.bad for each in recent)
    if not batch.breaker or 2 * bad <= max(len(recent), FIRST_WAVE):
        return None
    why = f"the breaker opened, since {bad} of the last {len(recent)} runs failed or broke a boundary"
    return BatchHalt(outcome="escalated", cause="breaker", reason=why)


def next_start(
    batch: Batch,
    member: BatchMember,
    scores: Sequence[RunScore],
    under_way: Mapping[BatchMember, RunBudgetShare],
) -> RunBudgetShare | BatchHalt | None:
    """For the next repository in line. None means that another run must end first."""
    if halt := tripped(batch, scores):
        return halt
    if len(under_way) >= _width(batch, scores):
        return None
    if batch.max_total_cost is None:
        return RunBudgetShare(None)
    spent = round(batch.spent + sum(each.cost for each in scores), 9)
    # A run under way holds all that it may spend, so that many at once cannot overshoot.
    held = sum(start.room(other) for other, start in under_way.items())
    limit, free = run_limit(batch.terms.spec), round(batch.max_total_cost - spent - held, 9)
    if under_way and free < RunBudgetShare(limit).room(member):
        return None
    if free <= 0 and not under_way:
        why = f"max_total_cost reached: ${spent:,.2f} of ${batch.max_total_cost:,.2f}"
        if guessed := sum(each.guessed for each in scores):
            why += f", counting {counted(guessed, 'run')} of unknown cost in full"
        return BatchHalt(outcome="exhausted", cause="max-total-cost", reason=why)
    return RunBudgetShare(min(limit, round(member.spent + max(free, 0), 9)))


def _width(batch: Batch, scores: Sequence[RunScore]) -> int:
    """Each good run makes room for one more at once, and each bad one for one fewer."""
    if not batch.breaker:
        return batch.parallel
    earned = sum(-1 if each.bad else each.passed for each in scores)
    return max(1, min(batch.parallel, FIRST_WAVE + earned))
