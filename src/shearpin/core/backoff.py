"""How long an agent must be left alone, after what it last said of its quota or its server."""

from dataclasses import dataclass

from shearpin.core.events import RecordedQuota
from shearpin.core.spec import Budget
from shearpin.core.state import AgentStatus

RETRIES = 6
"""After this many overloads in a row, an agent that has never answered is unusable. One that has is in an outage."""
_LONGEST_OUTAGE_PAUSE = 300.0
_LONGEST_GUESS = 1800.0


@dataclass(frozen=True)
class Backoff:
    until: float
    """Seconds since the epoch."""
    why: str
    stated: bool = False
    """The agent named the time. Otherwise it is only when to ask again."""
    brief: bool = False
    """The server has only just begun to fail, so no other agent stands in yet."""


def off_limits(budget: Budget, quota: RecordedQuota | None) -> str | None:
    """Why the user does not want this quota drawn on. It also cuts a turn while it runs."""
    if quota is None:
        return None
    if budget.reserve and quota.used is not None and round(quota.used + budget.reserve, 6) >= 1:
        return f"{quota.used:.0%} of the quota is used, and reserve keeps {budget.reserve:.0%}"
    if quota.overage and not budget.allow_overage:
        return "the quota is spent, and paid overage needs allow_overage"
    return None


def rest_after(budget: Budget, report: AgentStatus) -> Backoff | None:
    setback, quota = report.setback, report.quota
    if setback and setback.kind == "quota":
        reset = setback.resets_at or (quota.resets_at if quota else None)
        return _until_reset(report, reset, f"usage limit: {setback.message}")
    if quota and (why := off_limits(budget, quota)):
        return _until_reset(report, quota.resets_at, why)
    if setback and setback.kind == "overload":
        pause = min(2 * _growth(report), _LONGEST_OUTAGE_PAUSE)
        why = f"the server is failing: {setback.message}"
        return Backoff(report.at + pause, why, brief=report.strikes <= RETRIES)
    return None


def _growth(report: AgentStatus) -> int:
    """Pauses double with each setback in a row."""
    return 1 << min(max(report.strikes, 1) - 1, 20)


def _until_reset(report: AgentStatus, reset: float | None, why: str) -> Backoff:
    growth = _growth(report)
    if reset is None:
        return Backoff(report.at + min(60 * growth, _LONGEST_GUESS), why)
    # A reset that keeps proving wrong, as when two clocks differ, must not make a tight loop.
    return Backoff(max(reset + 1, report.at + min(2 * growth, _LONGEST_GUESS)), why, stated=reset > report.at)
