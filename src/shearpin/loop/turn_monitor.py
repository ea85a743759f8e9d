"""Turning what a transcript says of a turn into facts for the journal."""

import time
from collections.abc import Callable

from shearpin.agents.protocol import Transcript
from shearpin.core.backoff import off_limits
from shearpin.core.decide import overspent
from shearpin.core.durations import DAY
from shearpin.core.events import RecordedQuota, RecordedSetback, Spent
from shearpin.core.text import one_line
from shearpin.loop.recorder import RunRecorder

_CLOCK = 10.0
"""Seconds between records of the time, so that a crash loses little of it."""
_FARTHEST = 366 * DAY


def watcher(ledger: RunRecorder, transcript: Transcript) -> Callable[[], bool]:
    """Called while the agent works; true when the turn must be cut."""
    shown, recorded = "", time.monotonic()

    def watch() -> bool:
        nonlocal shown, recorded
        if due := time.monotonic() - recorded > _CLOCK:
            recorded = time.monotonic()
        record_spend(ledger, transcript, always=due)
        if transcript.activity != shown:
            ledger.show(shown := transcript.activity)
        budget = ledger.state.spec.budget
        unwanted = off_limits(budget, allowance(transcript))
        spent = unwanted or overspent(budget, ledger.state)
        return bool(transcript.fatal or is_refused(transcript) or spent or runaway(transcript))

    return watch


def runaway(transcript: Transcript) -> str | None:
    """A caller's own transcript need not say."""
    why = getattr(transcript, "runaway", None)
    return why if isinstance(why, str) else None


def record_spend(ledger: RunRecorder, transcript: Transcript, always: bool = False) -> None:
    step = ledger.state.steps[-1]
    usage = transcript.usage()
    if usage.cost is None:
        # What was known to have been spent stays spent.
        usage = usage.model_copy(update={"cost": step.usage.cost, "estimated": step.usage.estimated})
    if transcript.quota and transcript.quota.overage and ledger.state.spec.budget.allow_overage:
        # Credits are money, so the default limit on cost binds them.
        usage = usage.model_copy(update={"subscription": False})
    if usage != step.usage or always:
        ledger.record(Spent(turn=step.number, usage=usage))


def is_refused(transcript: Transcript) -> bool:
    return transcript.setback is not None and transcript.setback.kind != "denied"


def hindrance(ledger: RunRecorder, transcript: Transcript) -> RecordedSetback | None:
    if (setback := transcript.setback) is None:
        return None
    message = one_line(ledger.keys.redact(setback.message), 400)
    return RecordedSetback(kind=setback.kind, message=message, resets_at=_credible(setback.resets_at))


def allowance(transcript: Transcript) -> RecordedQuota | None:
    if (quota := transcript.quota) is None:
        return None
    return RecordedQuota(used=quota.used, resets_at=_credible(quota.resets_at), overage=quota.overage)


def _credible(moment: float | None) -> float | None:
    """One in milliseconds, or not a number, is as good as none."""
    return moment if moment is not None and 0 < moment < time.time() + _FARTHEST else None
