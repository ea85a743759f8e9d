"""What a guard's log shows: the rates, the timeline and the likely cause. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence

from shearpin.core.record import Record
from shearpin.core.summary import timestamp
from shearpin.core.text import counted
from shearpin.guard.events import GuardEvent
from shearpin.guard.windows import MINUTE

_INCIDENT = 15 * MINUTE
"""The cause is looked for this far before the last sign of trouble."""
_TROUBLE = ("breaker", "cut", "refused", "restart", "stop", "withheld", "edit withheld")
_ROUTINE = ("sent", "failed", "replied")


class MinuteRate(Record):
    """One channel in one minute."""

    minute: str
    place: str
    sent: int
    withheld: int


class TimelineEntry(Record):
    at: str
    kind: str
    place: str
    why: str
    excerpt: str
    times: int = 1
    """The same thing, one after another."""


class WithheldMessage(Record):
    at: str
    place: str
    why: str
    text: str


class PostMortem(Record):
    cause: str | None
    rates: list[MinuteRate]
    timeline: list[TimelineEntry]
    withheld: list[WithheldMessage]


def post_mortem(log: Iterable[GuardEvent]) -> PostMortem:
    sent, kept_back = Counter[tuple[float, str]](), Counter[tuple[float, str]]()
    notable: list[GuardEvent] = []
    for news in log:
        key = news.at // MINUTE * MINUTE, news.place
        if news.kind in ("sent", "failed"):
            sent[key] += 1 if news.kind == "sent" else -1
        elif news.kind == "withheld":
            kept_back[key] += 1
        if news.kind not in _ROUTINE:
            notable.append(news)
    return PostMortem(
        cause=likely_cause(notable),
        rates=[
            MinuteRate(
                minute=timestamp(key[0]), place=key[1], sent=max(sent[key], 0), withheld=kept_back[key]
            )
            for key in sorted(sent | kept_back)
        ],
        timeline=_timeline(notable),
        withheld=[
            WithheldMessage(at=timestamp(news.at), place=news.place, why=news.why, text=news.text)
            for news in notable
            if news.kind.endswith("withheld")
        ],
    )


def likely_cause(log: Sequence[GuardEvent]) -> str | None:
    trouble = [news for news in log if news.kind in _TROUBLE]
    recent = [news for news in trouble if trouble[-1].at - news.at <= _INCIDENT]
    causes = {news.cause: news for news in recent}
    withheld = [news for news in recent if news.kind == "withheld"]
    flooded = any(news.kind == "breaker" for news in recent) or "flood" in causes
    aftermath = " The bot then tried to post it, part after part." if flooded else ""
    if cut := causes.get("degenerate"):
        return f"A model's reply degenerated: {cut.why}.{aftermath}"
    if cut := causes.get("cycle"):
        return f"The model was going round in circles: {cut.why}."
    if cut := causes.get("cap"):
        return f"A model's reply did not end: {cut.why}.{aftermath} If it was sound, raise model.max_output_tokens."
    if "broadcast" in causes:
        return (
            "The bot wrote to many channels in which nobody had written to it. "
            "If it was meant to, raise chat.total_per_minute."
        )
    if "flood" not in causes and flooded and withheld and all(news.excused for news in withheld):
        return "A sound reply took more messages than chat.per_minute allows. Raise that, or ask for shorter replies."
    if repeats := sum(news.cause == "duplicate" for news in withheld):
        return f"The bot said the same thing again ({counted(repeats, 'duplicate')}), as from a retry loop."
    if flooded:
        return "The bot posted in a loop of its own, or from a backlog, or it asked a model that the guard does not see."
    if hung := causes.get("ping") or next((news for news in recent if news.kind == "restart"), None):
        return f"The bot hung, or watch.ping is not its address: {hung.why}."
    if any(news.kind == "edit withheld" for news in recent):
        return "The bot edited its messages faster than chat.edits_per_minute allows."
    return None


def _timeline(log: Iterable[GuardEvent]) -> list[TimelineEntry]:
    moments: list[TimelineEntry] = []
    for news in log:
        last = moments[-1] if moments else None
        if last and (last.kind, news.kind, last.why) == ("stop", "ended", news.why):
            continue
        if last and (last.kind, last.place, last.why) == (news.kind, news.place, news.why):
            moments[-1] = last.model_copy(update={"times": last.times + 1})
        else:
            excerpt = news.text[:1000]
            moments.append(
                TimelineEntry(
                    at=timestamp(news.at), kind=news.kind, place=news.place, why=news.why, excerpt=excerpt
                )
            )
    return moments
