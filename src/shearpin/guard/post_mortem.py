"""This module works out the message rates, the timeline and the likely cause from a guard's log."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from shearpin.core.record import Record
from shearpin.core.summary import format_timestamp
from shearpin.core.text import format_count
from shearpin.guard.events import GuardEvent
from shearpin.guard.flood_start import find_flood_start
from shearpin.guard.windows import MINUTE

_INCIDENT_SECONDS = 15 * MINUTE
"""The cause is looked for up to this many seconds before the last sign of trouble."""
_TROUBLE = ("breaker", "cut", "refused", "restart", "stop", "withheld", "edit withheld")
"""The kinds of event that are signs of trouble. "breaker" means that a channel went over its limit of messages."""
_ROUTINE = ("sent", "failed", "replied")


class MinuteRate(Record):
    """The messages that were sent and withheld in one channel in one minute."""

    minute: str
    place: str
    """The route and the channel, such as "discord 1234"."""
    sent: int
    withheld: int


class TimelineEntry(Record):
    at: str
    kind: str
    place: str
    why: str
    excerpt: str
    times: int = 1
    """The number of times that the same event happened in a row."""


class WithheldMessage(Record):
    at: str
    place: str
    why: str
    text: str


class PostMortem(Record):
    cause: str | None
    flood_began: str | None
    """The time of the first message of the latest flood."""
    rates: list[MinuteRate]
    timeline: list[TimelineEntry]
    withheld: list[WithheldMessage]


def build_post_mortem(log: Iterable[GuardEvent]) -> PostMortem:
    log = list(log)
    flood_start = find_flood_start(log)
    sent, withheld = Counter[tuple[float, str]](), Counter[tuple[float, str]]()
    notable: list[GuardEvent] = []
    for event in log:
        minute_start = event.at // MINUTE * MINUTE
        key = minute_start, event.place
        if event.kind == "sent":
            sent[key] += 1
        elif event.kind == "failed":
            # The service did not take a message that was logged as sent.
            sent[key] -= 1
        elif event.kind == "withheld":
            withheld[key] += 1
        if event.kind not in _ROUTINE:
            notable.append(event)
    return PostMortem(
        cause=find_likely_cause(notable),
        flood_began=format_timestamp(flood_start.at) if flood_start else None,
        rates=[
            MinuteRate(
                minute=format_timestamp(minute),
                place=place,
                sent=max(sent[minute, place], 0),
                withheld=withheld[minute, place],
            )
            for minute, place in sorted(sent | withheld)
        ],
        timeline=_build_timeline(notable),
        withheld=[
            WithheldMessage(at=format_timestamp(event.at), place=event.place, why=event.why, text=event.text)
            for event in notable
            if event.kind.endswith("withheld")
        ],
    )


def find_likely_cause(log: Sequence[GuardEvent]) -> str | None:
    """Return a sentence that explains the latest incident in the log, or None if there is no explanation."""
    trouble = [event for event in log if event.kind in _TROUBLE]
    recent = [event for event in trouble if trouble[-1].at - event.at <= _INCIDENT_SECONDS]
    by_cause = {event.cause: event for event in recent}
    flooded = any(event.kind == "breaker" for event in recent) or "flood" in by_cause
    return (
        _explain_cut(by_cause, flooded)
        or _explain_withheld_messages(recent, by_cause, flooded)
        or _explain_hang_or_edits(recent, by_cause)
    )


def _explain_cut(by_cause: Mapping[str, GuardEvent], flooded: bool) -> str | None:
    aftermath = " The bot then tried to post it, part after part." if flooded else ""
    if cut := by_cause.get("degenerate"):
        return f"A model's reply degenerated: {cut.why}.{aftermath}"
    if cut := by_cause.get("cycle"):
        return f"The model was going round in circles: {cut.why}."
    if cut := by_cause.get("cap"):
        return f"A model's reply did not end: {cut.why}.{aftermath} If it was sound, raise model.max_output_tokens."
    return None


def _explain_withheld_messages(
    recent: Sequence[GuardEvent], by_cause: Mapping[str, GuardEvent], flooded: bool
) -> str | None:
    withheld = [event for event in recent if event.kind == "withheld"]
    if "broadcast" in by_cause:
        return (
            "The bot wrote to many channels in which nobody had written to it. "
            "If it was meant to, raise chat.total_per_minute."
        )
    # A message is `excused` if the watchdog does not count it toward a flood.
    are_all_excused = bool(withheld) and all(event.excused for event in withheld)
    if "flood" not in by_cause and flooded and are_all_excused:
        return "A sound reply took more messages than chat.per_minute allows. Raise that, or ask for shorter replies."
    if repeats := sum(event.cause == "duplicate" for event in withheld):
        return (
            f"The bot said the same thing again ({format_count(repeats, 'duplicate')}), as from a retry loop."
        )
    if flooded:
        return "The bot posted in a loop of its own, or from a backlog, or it asked a model that the guard does not see."
    return None


def _explain_hang_or_edits(recent: Sequence[GuardEvent], by_cause: Mapping[str, GuardEvent]) -> str | None:
    hang = by_cause.get("ping") or next((event for event in recent if event.kind == "restart"), None)
    if hang:
        return f"The bot hung, or watch.ping is not its address: {hang.why}."
    if any(event.kind == "edit withheld" for event in recent):
        return "The bot edited its messages faster than chat.edits_per_minute allows."
    return None


def _build_timeline(log: Iterable[GuardEvent]) -> list[TimelineEntry]:
    entries: list[TimelineEntry] = []
    for event in log:
        last = entries[-1] if entries else None
        if last and (last.kind, event.kind, last.why) == ("stop", "ended", event.why):
            # Leave out an ending that only repeats the reason for the stop before it.
            continue
        if last and (last.kind, last.place, last.why) == (event.kind, event.place, event.why):
            entries[-1] = last.model_copy(update={"times": last.times + 1})
        else:
            excerpt = event.text[:1000]
            entries.append(
                TimelineEntry(
                    at=format_timestamp(event.at),
                    kind=event.kind,
                    place=event.place,
                    why=event.why,
                    excerpt=excerpt,
                )
            )
    return entries
