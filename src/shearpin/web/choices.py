"""This module says what a person can do with a run now. The commands themselves have the last word."""

from dataclasses import dataclass, field

from shearpin.core.consent_offers import Offer, list_offers
from shearpin.core.resume_flags import list_budget_flags
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.loop.review.branch import has_work


@dataclass(frozen=True)
class Choices:
    is_running: bool = False
    is_open: bool = False
    """True if the run has ended, and can still be continued or rejected."""
    can_resume: bool = False
    commit: str | None = None
    """The result, if there is one to accept."""
    offers: list[Offer] = field(default_factory=list)
    budget_flags: str = ""
    """The flags that the run needs in order to take another turn."""


def list_choices(state: RunState, run: Run) -> Choices:
    if run.outcome == "running":
        return Choices(is_running=True)
    if run.review != "pending" or state.start.origin.batch:
        return Choices()
    return Choices(
        is_open=True,
        can_resume=run.outcome != "passed" and run.cause != "agent-finished",
        commit=run.best if has_work(state) else None,
        offers=list_offers(state),
        budget_flags=" ".join(list_budget_flags(state)),
    )
