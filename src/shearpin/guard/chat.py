"""Which messages a bot may post. Pure: the caller gives the time, in seconds on any steady clock."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from shearpin.core.guard_spec import ChatLimits
from shearpin.guard.broadcast_limit import BroadcastLimit
from shearpin.guard.detect.duplicates import near_duplicate
from shearpin.guard.pending_answers import PATIENCE, AnswerMatch, PendingAnswers
from shearpin.guard.windows import MINUTE, RecentDict, TimeWindow

__all__ = ["About", "ChatLimits", "ChatPolicy", "Ruling"]

_COMPARED = 10
_LONGEST_COMPARED = 8000
"""Characters. A longer message is a duplicate only if it is the same: comparing it would hold up the proxy."""
_FAILURES = 30
"""A minute. Beyond these, a message that the service refused counts like any other."""
_EDITED_AT_ONCE = 3
_FRESH_STARTS = 4
"""Once a minute has held this many times the limit, only a message to the bot starts the count afresh."""
_NOTICE = (
    "[Shearpin] This bot tried to post {} here, so its messages are withheld until it has been "
    "quiet for a minute. Its owner can read them with `shearpin report`."
)


class About(NamedTuple):
    """What may be known of a message beyond its text."""

    to: str = ""
    """Whatever else sets it apart, such as its files. Messages are duplicates only if this is the same."""
    answers: str = ""
    """The id of the message that it replies to."""
    reply: int = 0
    """The number of the model reply that it is a part of."""
    ran_away: bool = False
    """That reply was cut, so it gets no more than the limit, whoever asked for it."""
    messages: int = 1
    """One request can post several."""
    question: str = ""
    """The letters of what the model was asked, for that reply."""
    solicited: bool = False
    """Its form shows that a person asked for it, whether or not the guard heard them."""


@dataclass(frozen=True)
class Ruling:
    allowed: bool
    why: str = ""
    notice: str | None = None
    """To be posted in the message's place. Given once, when the breaker opens."""
    duplicate: bool = False
    wanted: bool = False
    """It is over the limit, but a person is waiting for it, so it is no sign of a flood."""
    payment: AnswerMatch | None = None
    broadcast: bool = False
    """It is refused by the limit across all channels."""


class _SentMessage(NamedTuple):
    at: float
    text: str
    to: str


@dataclass
class _Channel:
    debts: PendingAnswers
    sent: TimeWindow = field(default_factory=TimeWindow)
    all_sent: TimeWindow = field(default_factory=TimeWindow)
    """Unlike `sent`, this is never started afresh."""
    failures: TimeWindow = field(default_factory=TimeWindow)
    edits: TimeWindow = field(default_factory=TimeWindow)
    edits_of: RecentDict[str, TimeWindow] = field(default_factory=lambda: RecentDict(_COMPARED))
    posts: deque[_SentMessage] = field(default_factory=lambda: deque(maxlen=_COMPARED))
    open_until: float = float("-inf")
    heard_at: float = float("-inf")
    used: float = 0.0


_UNKNOWN = About()


def _is_broadcast(state: _Channel, now: float, about: About) -> bool:
    return not about.solicited and now - state.heard_at >= PATIENCE


class ChatPolicy:
    """The rate limit, its breaker and the duplicate filter. It refuses, and never queues."""

    def __init__(self, limits: ChatLimits | None = None, broadcasts: BroadcastLimit | None = None) -> None:
        self._limits = limits or ChatLimits()
        self._broadcasts = broadcasts or BroadcastLimit(self._limits.total)
        self._channels: dict[str, _Channel] = {}

    def heard(
        self,
        channel: str,
        at: float,
        person: str = "",
        message: str = "",
        *,
        text: str = "",
        addressed: bool = True,
    ) -> bool:
        """A person spoke, to the bot if `addressed`. True if that started the count afresh."""
        state = self._channel(channel, at)
        state.heard_at = max(state.heard_at, at)
        state.debts.add(at, person, message, text, addressed=addressed)
        is_busy = state.all_sent.count(at) >= _FRESH_STARTS * self._limits.per_minute
        if at < state.open_until or (is_busy and not addressed):
            return False
        # It may be told late, and what went since then still counts.
        state.sent.forget(at)
        return True

    def attempt(self, channel: str, text: str, now: float, about: About = _UNKNOWN) -> Ruling:
        """Rule on a message, and count it if it may go."""
        state, ruling = self._channel(channel, now), self.weigh(channel, text, now, about)
        if ruling.allowed or ruling.payment:
            state.debts.pay(ruling.payment, now, about.reply)
        if ruling.allowed:
            self._count(state, now, about)
            state.posts.append(_SentMessage(now, text, about.to))
        elif ruling.broadcast:
            self._broadcasts.open_breaker(now)
        elif ruling.notice or not (ruling.duplicate or ruling.wanted):
            # A wanted one does not keep it open, or in a busy channel the breaker would never close.
            state.open_until = now + MINUTE
        return ruling

    def weigh(self, channel: str, text: str, now: float, about: About = _UNKNOWN) -> Ruling:
        """The ruling that `attempt` would give. Nothing is counted."""
        state = self._channel(channel, now)
        ruling = self._weigh_in_channel(state, text, now, about)
        if (
            ruling.allowed
            and _is_broadcast(state, now, about)
            and self._broadcasts.refuses(now, about.messages)
        ):
            why = (
                f"more than {self._broadcasts.per_minute} a minute, in all the channels where no person has "
                "written lately (chat.total_per_minute)"
            )
            return Ruling(False, why, broadcast=True)
        return ruling

    def _weigh_in_channel(self, state: _Channel, text: str, now: float, about: About) -> Ruling:
        limit = self._limits.per_minute
        is_open, full = now < state.open_until, state.sent.count(now) + about.messages > limit
        repeats = not is_open and self._repeats(state, text, about.to, now)
        payment = state.debts.find(now, about.answers, about.reply, about.question, repeats=repeats)
        wanted = payment is not None and not about.ran_away and about.messages <= limit
        if is_open:
            return Ruling(False, "the breaker is open", wanted=wanted, payment=payment)
        why = f"more than {limit} a minute"
        if payment and payment.guessed and wanted and full and not state.debts.guesses:
            # It may yet be an honest answer, so the watchdog does not count it.
            return Ruling(False, why, _NOTICE.format(why), wanted=True, payment=payment)
        if wanted or not (repeats or full):
            return Ruling(True, wanted=full, payment=payment)
        if repeats:
            return Ruling(False, "it repeats a message of the last minute", duplicate=True)
        return Ruling(False, why, _NOTICE.format(why))

    def _count(self, state: _Channel, now: float, about: About) -> None:
        for _ in range(about.messages):
            state.sent.add(now)
            state.all_sent.add(now)
            if _is_broadcast(state, now, about):
                self._broadcasts.sent.add(now)

    def failed(
        self, channel: str, at: float, ruling: Ruling, *, for_sure: bool = True, messages: int = 1
    ) -> bool:
        """The message that was allowed `at` that time did not arrive, so a retry is no repeat.

        True if it no longer counts either. One that may have arrived still does.
        """
        state = self._channel(channel, at)
        state.posts = deque((post for post in state.posts if post.at != at), _COMPARED)
        state.failures.add(at)
        if forgiven := for_sure and state.failures.count(at) <= _FAILURES:
            for _ in range(messages):
                for window in (state.sent, state.all_sent, self._broadcasts.sent):
                    window.remove(at)
            state.debts.unpay(ruling.payment, at)
        return forgiven

    def edit(self, channel: str, now: float, message: str = "") -> Ruling:
        state, limit = self._channel(channel, now), self._limits.edits_per_minute
        own = state.edits_of.use(message, TimeWindow)
        if own.count(now) >= limit:
            return Ruling(False, f"more than {limit} edits a minute")
        if state.edits.count(now) >= limit * _EDITED_AT_ONCE:
            return Ruling(False, f"more than {limit * _EDITED_AT_ONCE} edits a minute in the channel")
        own.add(now)
        state.edits.add(now)
        return Ruling(True)

    def recall(self, channel: str, at: float, *, sent: bool) -> None:
        """Before this policy was made, a message was sent or met the breaker."""
        state = self._channel(channel, at)
        if sent:
            self._count(state, at, _UNKNOWN)
        else:
            state.open_until = at + MINUTE

    def rename(self, old: str, new: str) -> None:
        """Two names turned out to be one channel."""
        if moved := self._channels.pop(old, None):
            state = self._channel(new, moved.used)
            state.sent.merge(moved.sent)
            state.all_sent.merge(moved.all_sent)
            state.posts.extend(moved.posts)
            state.open_until = max(state.open_until, moved.open_until)

    def _repeats(self, state: _Channel, text: str, to: str, now: float) -> bool:
        recent = (post.text for post in state.posts if now - post.at < MINUTE and post.to == to)
        return self._limits.drop_duplicates and any(
            said == text or (len(text) <= _LONGEST_COMPARED and near_duplicate(said, text)) for said in recent
        )

    def _channel(self, name: str, now: float) -> _Channel:
        # Kept in order of use, so that the idle ones are found first.
        state = (
            self._channels.pop(name)
            if name in self._channels
            else _Channel(PendingAnswers(self._limits.per_minute))
        )
        self._channels[name], state.used = state, max(state.used, now)
        while now - self._channels[oldest := next(iter(self._channels))].used > PATIENCE:
            del self._channels[oldest]
        return state
