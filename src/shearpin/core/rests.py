"""How long an agent must be left alone, after what it last said of its quota or its server."""

from dataclasses import dataclass

from shearpin.core.events import Allowance
from shearpin.core.spec import Budget
from shearpin.core.state import Report

RETRIES = 6
"""After an overload. The pauses double from two seconds."""
_LONGEST_GUESS = 1800.0


@dataclass(frozen=True)
class Rest:
    until: float
    """Seconds since the epoch."""
    why: str
    stated: bool = False
    """The agent named the time. Otherwise it is only when to ask again."""
    brief: bool = False
    """For a failing server, not for a quota."""


def off_limits(budget: Budget, quota: Allowance | None) -> str | None:
    """Why the user does not want this quota drawn on. It also cuts a turn while it runs."""
    if quota is None:
        return None
    if budget.reserve and quota.used is not None and round(quota.used + budget.reserve, 6) >= 1:
        return f"{quota.used:.0%} of the quota is used, and reserve keeps {budget.reserve:.0%}"
    if quota.overage and not budget.allow_overage:
        return "the quota is spent, and paid overage needs allow_overage"
    return None


def rest_after(budget: Budget, report: Report) -> Rest | None:
    setback, quota = report.setback, report.quota
    if setback and setback.kind == "quota":
        reset = setback.resets_at or (quota.resets_at if quota else None)
        return _until_reset(report, reset, f"usage limit: {setback.message}")
    if quota and (why := off_limits(budget, quota)):
        return _until_reset(report, quota.resets_at, why)
    if setback and setback.kind == "overload":
        return Rest(
            report.at + 2 ** max(report.strikes, 1), f"the server is failing: {setback.message}", brief=True
        )
    return None


def _until_reset(report: Report, reset: float | None, why: str) -> Rest:
    growth = 2 ** min(max(report.strikes, 1) - 1, 20)
    if reset is None:
        return Rest(report.at + min(60 * growth, _LONGEST_GUESS), why)
    # A reset that keeps proving wrong, as when two clocks differ, must not make a tight loop.
    return Rest(max(reset + 1, report.at + min(2 * growth, _LONGEST_GUESS)), why, stated=reset > report.at)
