"""This module decides which messages a bot may post.

Each channel has a limit of messages per minute. The first message over the limit opens the channel's
breaker, which refuses everything until the bot has been quiet for a minute. A message that repeats a
recent one is dropped. A message from a person resets the count, and entitles that person to an answer
even if the channel is over its limit (see `pending_answers.py`).

The module does no I/O. The caller passes the time, in seconds on any steady clock.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from shearpin.core.guard_spec import ChatLimits
from shearpin.guard.broadcast_limit import BroadcastLimit
from shearpin.guard.detect.duplicates import is_near_duplicate
from shearpin.guard.pending_answers import ANSWER_TIMEOUT, AnswerMatch, PendingAnswers
from shearpin.guard.windows import MINUTE, RecentDict, TimeWindow

__all__ = ["About", "ChatLimits", "ChatPolicy", "Ruling"]

_POSTS_COMPARED = 10
"""A new message is compared with this many earlier ones. Edits are also counted for this many messages."""
_LONGEST_COMPARED = 8000
"""A message with more characters is a duplicate only if it is identical. Comparing it would delay the proxy."""
_FORGIVEN_FAILURES = 30
"""Up to this many failed sends per minute do not count toward the rate limit."""
_EDITED_AT_ONCE = 3
"""The edit limit of a whole channel is this many times the limit for one message."""
_BUSY_FACTOR = 4
"""A channel is busy once the bot has sent this many times its limit there within a minute.

In a busy channel, a person's message resets the count only if it is addressed to the bot.
"""
_NOTICE = (
    "[Shearpin] This bot tried to post {} here, so its messages are withheld until it has been "
    "quiet for a minute. Its owner can read them with `shearpin report --withheld`."
)
"""The text that is posted when a breaker opens. `{}` stands for a rate, such as "more than 5 a minute"."""


class About(NamedTuple):
    """The details of a message other than its text. All of them are optional."""

    to: str = ""
    """A digest of everything but the text, such as the files and the message replied to.

    Two messages are duplicates only if this digest is the same for both.
    """
    answers: str = ""
    """The id of the message that this one replies to."""
    reply: int = 0
    """The number of the model reply that this message is part of, or 0 for none."""
    ran_away: bool = False
    """True if that model reply was cut. Its parts may then not exceed the limit, even if a person asked for it."""
    messages: int = 1
    """The number of messages, since one request can post several."""
    question: str = ""
    """The letters and digits of the question that the model was asked for that reply."""
    solicited: bool = False
    """True if the request itself shows that a person asked for it, as the answer to a slash command does."""


@dataclass(frozen=True)
class Ruling:
    """The decision on one message, with the reason if it is refused."""

    allowed: bool
    why: str = ""
    notice: str | None = None
    """Text to post in place of the message. It is given once, when the breaker opens."""
    duplicate: bool = False
    is_awaited: bool = False
    """True if the message is over the limit but a person is waiting for it, so it is no sign of a flood."""
    answer_match: AnswerMatch | None = None
    """The person's unanswered message that this one would answer, or None if it answers nobody."""
    broadcast: bool = False
    """True if the limit across all channels refused the message."""


class _SentMessage(NamedTuple):
    at: float
    text: str
    to: str


@dataclass
class _Channel:
    pending: PendingAnswers
    sent: TimeWindow = field(default_factory=TimeWindow)
    all_sent: TimeWindow = field(default_factory=TimeWindow)
    """Unlike `sent`, this count is never reset by a person's message."""
    failures: TimeWindow = field(default_factory=TimeWindow)
    edits: TimeWindow = field(default_factory=TimeWindow)
    edits_by_message: RecentDict[str, TimeWindow] = field(default_factory=lambda: RecentDict(_POSTS_COMPARED))
    posts: deque[_SentMessage] = field(default_factory=lambda: deque(maxlen=_POSTS_COMPARED))
    """The latest messages, against which a new one is compared for duplicates."""
    open_until: float = float("-inf")
    """The breaker is open, and refuses every message, until this time."""
    heard_at: float = float("-inf")
    """The time at which a person last wrote in the channel."""
    last_used: float = 0.0


_NO_DETAILS = About()


def _is_broadcast(state: _Channel, now: float, about: About) -> bool:
    """Return True for a message that nobody asked for, in a channel where no person has written lately."""
    return not about.solicited and now - state.heard_at >= ANSWER_TIMEOUT


class ChatPolicy:
    """The rate limit, its breaker and the duplicate filter. A message is allowed or refused, never queued."""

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
        """Record that a person wrote, to the bot if `addressed`. Return True if that reset the channel's count."""
        state = self._get_channel(channel, at)
        state.heard_at = max(state.heard_at, at)
        state.pending.add(at, person, message, text, addressed=addressed)
        is_busy = state.all_sent.count(at) >= _BUSY_FACTOR * self._limits.per_minute
        if at < state.open_until or (is_busy and not addressed):
            return False
        # Forget only the messages sent up to `at`. The guard may learn of the person's message late, and what
        # the bot has sent since then still counts.
        state.sent.forget(at)
        return True

    def attempt(self, channel: str, text: str, now: float, about: About = _NO_DETAILS) -> Ruling:
        """Decide whether a message may be sent, and update the counts and the breakers."""
        state = self._get_channel(channel, now)
        ruling = self.preview_attempt(channel, text, now, about)
        if ruling.allowed or ruling.answer_match:
            state.pending.record_answer(ruling.answer_match, now, about.reply)
        if ruling.allowed:
            self._count(state, now, about)
            state.posts.append(_SentMessage(now, text, about.to))
        elif ruling.broadcast:
            self._broadcasts.open_breaker(now)
        elif ruling.notice or not (ruling.duplicate or ruling.is_awaited):
            # Open the breaker, or keep it open for another minute. A wanted message does not extend the time,
            # or in a busy channel the breaker would never close.
            state.open_until = now + MINUTE
        return ruling

    def preview_attempt(self, channel: str, text: str, now: float, about: About = _NO_DETAILS) -> Ruling:
        """Return the ruling that `attempt` would give, without counting anything."""
        state = self._get_channel(channel, now)
        ruling = self._weigh_in_channel(state, text, now, about)
        if (
            ruling.allowed
            and _is_broadcast(state, now, about)
            and self._broadcasts.would_refuse(now, about.messages)
        ):
            why = (
                f"more than {self._broadcasts.per_minute} a minute, in all the channels where no person has "
                "written lately (chat.total_per_minute)"
            )
            return Ruling(allowed=False, why=why, broadcast=True)
        return ruling

    def _weigh_in_channel(self, state: _Channel, text: str, now: float, about: About) -> Ruling:
        """Rule on a message by its own channel's limits, ignoring the limit across all channels."""
        limit = self._limits.per_minute
        is_breaker_open = now < state.open_until
        is_over_limit = state.sent.count(now) + about.messages > limit
        is_duplicate = not is_breaker_open and self._is_duplicate(state, text, about.to, now)
        match = state.pending.find(now, about.answers, about.reply, about.question, repeats=is_duplicate)
        is_awaited = match is not None and not about.ran_away and about.messages <= limit
        if is_breaker_open:
            return Ruling(allowed=False, why="the breaker is open", is_awaited=is_awaited, answer_match=match)
        why = f"more than {limit} a minute"
        # A match is a "guess" if the person's message was not addressed to the bot, and nothing shows that
        # the bot's message answers it. Only a few guesses are allowed.
        is_out_of_guesses = match is not None and match.guessed and not state.pending.guesses
        if is_awaited and is_over_limit and is_out_of_guesses:
            # Refuse the message, but mark it as wanted so that the watchdog does not count it toward a flood.
            # It may still be an honest answer.
            return Ruling(
                allowed=False, why=why, notice=_NOTICE.format(why), is_awaited=True, answer_match=match
            )
        if is_awaited or not (is_duplicate or is_over_limit):
            return Ruling(allowed=True, is_awaited=is_over_limit, answer_match=match)
        if is_duplicate:
            return Ruling(allowed=False, why="it repeats a message of the last minute", duplicate=True)
        return Ruling(allowed=False, why=why, notice=_NOTICE.format(why))

    def _count(self, state: _Channel, now: float, about: About) -> None:
        for _ in range(about.messages):
            state.sent.add(now)
            state.all_sent.add(now)
            if _is_broadcast(state, now, about):
                self._broadcasts.sent.add(now)

    def failed(
        self, channel: str, at: float, ruling: Ruling, *, is_surely_lost: bool = True, messages: int = 1
    ) -> bool:
        """Record that the message allowed at the time `at` did not arrive, so that a retry is not a duplicate.

        Return True if the message also stops counting toward the limit. A message that may have arrived
        (`is_surely_lost` is False) still counts.
        """
        state = self._get_channel(channel, at)
        state.posts = deque((post for post in state.posts if post.at != at), _POSTS_COMPARED)
        state.failures.add(at)
        forgiven = is_surely_lost and state.failures.count(at) <= _FORGIVEN_FAILURES
        if forgiven:
            for _ in range(messages):
                for window in (state.sent, state.all_sent, self._broadcasts.sent):
                    window.remove(at)
            state.pending.undo_answer(ruling.answer_match, at)
        return forgiven

    def edit(self, channel: str, now: float, message: str = "") -> Ruling:
        """Rule on an edit of the message with this id, and count the edit if it is allowed."""
        state, limit = self._get_channel(channel, now), self._limits.edits_per_minute
        message_edits = state.edits_by_message.get_or_create(message, TimeWindow)
        if message_edits.count(now) >= limit:
            return Ruling(allowed=False, why=f"more than {limit} edits a minute")
        if state.edits.count(now) >= limit * _EDITED_AT_ONCE:
            return Ruling(
                allowed=False, why=f"more than {limit * _EDITED_AT_ONCE} edits a minute in the channel"
            )
        message_edits.add(now)
        state.edits.add(now)
        return Ruling(allowed=True)

    def recall(self, channel: str, at: float, *, sent: bool) -> None:
        """Count a message that the bot tried to post before a crash. If it was not `sent`, open the breaker
        again.
        """
        state = self._get_channel(channel, at)
        if sent:
            self._count(state, at, _NO_DETAILS)
        else:
            state.open_until = at + MINUTE

    def rename(self, old: str, new: str) -> None:
        """Merge the counts of `old` into `new`, because the two names turned out to be one channel."""
        if moved := self._channels.pop(old, None):
            state = self._get_channel(new, moved.last_used)
            state.sent.merge(moved.sent)
            state.all_sent.merge(moved.all_sent)
            state.posts.extend(moved.posts)
            state.open_until = max(state.open_until, moved.open_until)

    def _is_duplicate(self, state: _Channel, text: str, to: str, now: float) -> bool:
        recent = (post.text for post in state.posts if now - post.at < MINUTE and post.to == to)
        return self._limits.drop_duplicates and any(
            earlier == text or (len(text) <= _LONGEST_COMPARED and is_near_duplicate(earlier, text))
            for earlier in recent
        )

    def _get_channel(self, name: str, now: float) -> _Channel:
        """Return a channel's state, which is created if it is new, and forget the idle channels."""
        # The dictionary is kept in order of use, so that the idle channels come first.
        state = self._channels.pop(name, None) or _Channel(PendingAnswers(self._limits.per_minute))
        state.last_used = max(state.last_used, now)
        self._channels[name] = state
        while True:
            oldest = next(iter(self._channels))
            if now - self._channels[oldest].last_used > ANSWER_TIMEOUT:
                del self._channels[oldest]
            else:
                return state
