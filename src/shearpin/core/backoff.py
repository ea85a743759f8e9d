"""This module works out how long to wait after an agent reports a spent quota or a failing server."""

from dataclasses import dataclass

from shearpin.core.events import RecordedQuota
from shearpin.core.spec import Budget
from shearpin.core.state import AgentStatus

MAX_RETRIES = 6
"""The number of server overloads in a row that count as a brief failure.

Beyond it, an agent whose model has never answered is treated as unusable. For any other agent the run
assumes an outage, and falls back on the next agent or keeps waiting.
"""
_MAX_OUTAGE_PAUSE_SECONDS = 300.0
"""The longest pause for a failing server."""
_MAX_GUESSED_PAUSE_SECONDS = 1800.0
"""The longest pause for a quota, unless the agent has said when the quota resets."""


@dataclass(frozen=True)
class Backoff:
    """A time during which an agent gets no turn."""

    until: float
    """The end of the wait, in seconds since the epoch."""
    why: str
    is_reset_time: bool = False
    """True if the agent gave `until` as its reset time. Otherwise `until` is only a time to try again."""
    is_brief: bool = False
    """True if the server has only just begun to fail, so that no other agent takes over yet."""


def find_reason_to_spare_quota(budget: Budget, quota: RecordedQuota | None) -> str | None:
    """Return why the budget forbids using more of this quota, or None. Such a reason also ends a running turn.

    `quota.used` and `budget.reserve` are fractions of the quota.
    """
    if quota is None:
        return None
    if budget.reserve and quota.used is not None and round(quota.used + budget.reserve, 6) >= 1:
        return f"{quota.used:.0%} of the quota is used, and reserve keeps {budget.reserve:.0%}"
    if quota.overage and not budget.allow_overage:
        return "the quota is spent, and paid overage needs allow_overage"
    return None


def compute_backoff(budget: Budget, status: AgentStatus) -> Backoff | None:
    """Return the wait that the agent's latest turn calls for, if any.

    A pause counts from that turn's end, `status.at`, so the wait may already be over.
    """
    setback, quota = status.setback, status.quota
    if setback and setback.kind == "quota":
        reset = setback.resets_at or None
        if quota and not reset:
            reset = quota.resets_at
        return _back_off_until_reset(status, reset, f"usage limit: {setback.message}")
    if quota and (why := find_reason_to_spare_quota(budget, quota)):
        return _back_off_until_reset(status, quota.resets_at, why)
    if setback and setback.kind == "overload":
        pause = min(2 * _compute_multiplier(status), _MAX_OUTAGE_PAUSE_SECONDS)
        why = f"the server is failing: {setback.message}"
        return Backoff(status.at + pause, why, is_brief=status.setbacks_in_a_row <= MAX_RETRIES)
    return None


def _compute_multiplier(status: AgentStatus) -> int:
    """Return 1, 2, 4 and so on, because a pause doubles with each such failure in a row."""
    doublings = max(status.setbacks_in_a_row - 1, 0)
    return 1 << min(doublings, 20)


def _back_off_until_reset(status: AgentStatus, reset: float | None, why: str) -> Backoff:
    """Wait until the quota resets. If the reset time is unknown, guess a pause that starts at one minute."""
    multiplier = _compute_multiplier(status)
    if reset is None:
        return Backoff(status.at + min(60 * multiplier, _MAX_GUESSED_PAUSE_SECONDS), why)
    # Always pause a little, to prevent a tight loop when the reset time is in the past, as when two clocks differ.
    earliest = status.at + min(2 * multiplier, _MAX_GUESSED_PAUSE_SECONDS)
    return Backoff(max(reset + 1, earliest), why, is_reset_time=reset > status.at)
