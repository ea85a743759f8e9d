"""This module derives a cause from the reason, for records that were stored before causes existed.

The file is frozen. The texts are those that old releases wrote, so do not update them to match today's messages.
"""

import re

from shearpin.core.causes import Cause, StopCause

_STOPS: dict[str, StopCause] = {
    "stopped by `shearpin stop`": "stop",
    "stopped by `shearpin stop --all`": "stop-all",
    "stopped by `shearpin fleet stop`": "fleet-stop",
    "stopped by Ctrl-C": "ctrl-c",
    "stopped by SIGTERM": "signal",
    "stopped by SIGHUP": "signal",
    "its keeper was told to stop": "keeper",
}
# Each entry is an outcome, a pattern for the start of the reason, and the cause that the two imply.
_ENDINGS: tuple[tuple[str, str, Cause], ...] = (
    ("passed", "all checks pass", "checks-pass"),
    ("passed", "nothing was done", "nothing-to-do"),
    ("passed", "green ", "green"),
    ("passed", "red ", "red"),
    ("exhausted", "max_turns", "max-turns"),
    ("exhausted", "max_time", "max-time"),
    ("exhausted", "max_cost", "max-cost"),
    ("exhausted", "max_tokens", "max-tokens"),
    ("exhausted", "max_total_cost", "max-total-cost"),
    ("exhausted", r".*\. It (resets past max_time|gives no reset)", "quota"),
    ("escalated", "the agent has a question", "question"),
    ("escalated", "flapping", "flapping"),
    ("escalated", "no progress", "no-progress"),
    ("escalated", "nothing was done", "nothing-to-do"),
    ("escalated", "the breaker opened", "breaker"),
    ("error", "max_", "limit-unenforceable"),
    ("error", "the check `", "check-unusable"),
    ("error", "the server failed", "server-failing"),
    ("error", "the agent was denied a permission", "permission-denied"),
    ("error", "the branch could not be written|its branch was not pushed", "delivery-failed"),
)


def find_stop_cause(reason: str) -> StopCause:
    return _STOPS.get(reason, "unknown")


def find_cause(outcome: str, reason: str) -> Cause | None:
    if outcome == "running":
        return None
    reason = reason.removeprefix("not started: ")
    if outcome == "stopped":
        return find_stop_cause(reason)
    for known_outcome, pattern, cause in _ENDINGS:
        if outcome == known_outcome and re.match(pattern, reason, re.DOTALL):
            return cause
    return "unknown"


def add_cause(stored: object) -> object:
    """Add the cause to a stored ending or stop request that lacks one.

    A stop request stores no outcome, so treat a missing outcome as "stopped".
    """
    if not isinstance(stored, dict) or "cause" in stored:
        return stored
    return stored | {"cause": find_cause(str(stored.get("outcome", "stopped")), str(stored.get("reason")))}
