"""This module says what a person can do with a run or a standing loop now.

It only decides which forms the page shows. The command behind a form may still refuse.
"""

from dataclasses import dataclass, field

from shearpin.core.consent.offers import Offer, list_offers
from shearpin.core.resume_flags import list_budget_flags
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_list
from shearpin.loop.review.branch import has_work
from shearpin.standing.store import LoopStore
from shearpin.system.process import live_runs
from shearpin.web.followed_run import stamp_file


@dataclass(frozen=True)
class Choices:
    is_running: bool = False
    is_open: bool = False
    """True if the run has ended, and can still be continued or rejected."""
    can_resume: bool = False
    commit: str | None = None
    """The commit of the run's result, if there is one to accept."""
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


def can_accept_loop(name: str) -> bool:
    """Return True if a person can now accept a standing loop itself.

    That is so after a single tick with `run --once`, if the tick left no run to accept instead.
    """
    state = LoopStore(name).read()
    return state is not None and state.trial is not None and not live_runs.is_running(name)


def read_loop_revision(name: str) -> str:
    return str(stamp_file(LoopStore(name).file))


def explain_unconfined(with_leftovers: bool = False) -> str:
    """Return why the page now refuses to accept a result or to record a consent, or "" if it allows both.

    It refuses while a job runs without a sandbox, because such a job could act as the user on the page.
    `with_leftovers` also looks for processes that an ended run has left behind.
    """
    names = live_runs.list_unconfined(with_leftovers)
    if not names:
        return ""
    return (
        f"A job with no sandbox is live ({format_list(names)}), and could act as you here. "
        "Until it ends, this page takes no accept and no consent."
    )
