"""This module reads the agent's transcript during a turn. It records the spend, and decides when to end the turn."""

import time
from collections.abc import Callable

from shearpin.agents.protocol import Transcript
from shearpin.core.backoff import find_reason_to_spare_quota
from shearpin.core.decisions.budget import find_overspend
from shearpin.core.durations import DAY
from shearpin.core.events import RecordedQuota, RecordedSetback
from shearpin.core.spec import Budget
from shearpin.core.text import one_line
from shearpin.core.usage import Usage
from shearpin.loop.call_recorder import CallRecorder
from shearpin.loop.recorder import RunRecorder

_RECORD_INTERVAL = 10.0
"""The spend is recorded at least this often, in seconds, so that a crash loses little of the elapsed time."""
_MAX_RESET_DELAY = 366 * DAY
"""A quota's reset time that lies further ahead than this is taken for a mistake."""


def make_monitor(recorder: RunRecorder, call: CallRecorder, transcript: Transcript) -> Callable[[], bool]:
    """Return a function to poll while the agent works. It returns True when the turn must be ended."""
    shown_activity, recorded_at, budget = "", time.monotonic(), recorder.state.spec.budget

    def should_end_turn() -> bool:
        nonlocal shown_activity, recorded_at
        is_record_due = time.monotonic() - recorded_at > _RECORD_INTERVAL
        if is_record_due:
            recorded_at = time.monotonic()
        record_spend(budget, call, transcript, always=is_record_due)
        if transcript.activity != shown_activity:
            shown_activity = transcript.activity
            call.show_activity(shown_activity)
        quota = call.share_quota(read_quota(transcript))
        if find_reason_to_spare_quota(budget, quota) or find_overspend(budget, recorder.state):
            return True
        return bool(transcript.fatal or is_set_back(transcript) or read_runaway_reason(transcript))

    return should_end_turn


def read_runaway_reason(transcript: Transcript) -> str | None:
    """Return the transcript's reason for saying that the agent is out of control, or None.

    The transcript of a custom agent may have no `runaway` attribute.
    """
    reason = getattr(transcript, "runaway", None)
    if isinstance(reason, str):
        return reason
    return None


def record_spend(budget: Budget, call: CallRecorder, transcript: Transcript, always: bool = False) -> None:
    """Record the call's spend if it has changed, or in any case with `always`."""
    usage = read_usage(budget, transcript, call.usage)
    if usage != call.usage or always:
        call.record_usage(usage)


def read_usage(budget: Budget, transcript: Transcript, recorded: Usage) -> Usage:
    """Return what a call of the agent has spent so far. `recorded` is the spend that was last recorded for
    it.
    """
    usage = transcript.usage()
    if usage.cost is None:
        # Keep the last known cost, so that money already spent still counts.
        usage = usage.model_copy(update={"cost": recorded.cost, "estimated": recorded.estimated})
    if transcript.quota and transcript.quota.overage and budget.allow_overage:
        # The quota is spent, and credits are paying ("overage"). Mark the usage as billed, so that it counts
        # against the default limit on cost.
        usage = usage.model_copy(update={"subscription": False})
    return usage


def is_set_back(transcript: Transcript) -> bool:
    """Return True if a quota or a failing server stopped the agent. A denied permission does not count."""
    return transcript.setback is not None and transcript.setback.kind != "denied"


def read_setback(recorder: RunRecorder, transcript: Transcript) -> RecordedSetback | None:
    if (setback := transcript.setback) is None:
        return None
    message = one_line(recorder.redactor.redact(setback.message), 400)
    return RecordedSetback(
        kind=setback.kind, message=message, resets_at=_drop_implausible_time(setback.resets_at)
    )


def read_quota(transcript: Transcript) -> RecordedQuota | None:
    if (quota := transcript.quota) is None:
        return None
    return RecordedQuota(
        used=quota.used, resets_at=_drop_implausible_time(quota.resets_at), overage=quota.overage
    )


def _drop_implausible_time(timestamp: float | None) -> float | None:
    """Return None for a time that cannot be right, such as NaN or a time in milliseconds."""
    if timestamp is not None and 0 < timestamp < time.time() + _MAX_RESET_DELAY:
        return timestamp
    return None
