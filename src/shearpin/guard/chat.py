"""Which messages a bot may post. Pure: the caller gives the time, in seconds on any steady clock."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from shearpin.core.guard_spec import ChatLimits
from shearpin.guard.duplicates import near_duplicate
from shearpin.guard.windows import MINUTE, Recent, Window

__all__ = ["ChatLimits", "ChatPolicy", "Ruling"]

PATIENCE = 5 * MINUTE
"""How long a person's message is owed an answer. A busy bot answers in turn, and can be that late."""
_MOST_OWED = 100
_COMPARED = 10
_LONGEST_COMPARED = 8000
"""Characters. A longer message is a duplicate only if it is the same: comparing it would hold up the proxy."""


class _Post(NamedTuple):
    at: float
    text: str
    to: str


@dataclass(frozen=True)
class Ruling:
    allowed: bool
    why: str = ""
    notice: str | None = None
    """To be posted in the message's place. Given once, when the breaker opens."""
    duplicate: bool = False
    answers: bool = False
    """It is over the limit, but a person is waiting for it, so it is no sign of a flood."""
    was_owed: bool = False


@dataclass
class _Channel:
    sent: Window = field(default_factory=Window)
    edits: Window = field(default_factory=Window)
    owed: Window = field(default_factory=lambda: Window(PATIENCE, _MOST_OWED))
    unasked: Window = field(default_factory=lambda: Window(PATIENCE, _MOST_OWED))
    """The messages that answered nobody, as far as was known."""
    parts: Recent[int, int] = field(default_factory=lambda: Recent(_MOST_OWED))
    """For each model reply that answers a person, how many messages it has taken."""
    posts: deque[_Post] = field(default_factory=lambda: deque(maxlen=_COMPARED))
    open_until: float = float("-inf")
    used: float = 0.0


class ChatPolicy:
    """The rate limit, its breaker and the duplicate filter. It refuses, and never queues."""

    def __init__(self, limits: ChatLimits | None = None) -> None:
        self._limits = limits or ChatLimits()
        self._channels: dict[str, _Channel] = {}

    def heard(self, channel: str, at: float) -> bool:
        """A person spoke. True if that started the count afresh, which it does until the breaker opens.

        It may be told late, so the messages that went since `at` still count, and the first was the answer.
        """
        state = self._channel(channel, at)
        state.unasked.forget(at)
        if not state.unasked.take(at):
            state.owed.add(at)
        if at < state.open_until:
            return False
        state.sent.forget(at)
        return True

    def attempt(
        self, channel: str, text: str, now: float, *, to: str = "", reply: int = 0, count: int = 1
    ) -> Ruling:
        """Rule on a message, and count it if it may go.

        Messages are duplicates only if `to`, which says whom or what they answer, is the same. `reply`
        numbers the model reply that the text is a part of, where that is known. `count` is for
        one request that posts several messages.
        """
        state, limit = self._channel(channel, now), self._limits.per_minute
        goes_on = 0 < state.parts.get(reply, 0) < limit
        owed = reply not in state.parts and state.owed.take(now)
        if reply and (owed or goes_on):
            state.parts[reply] = state.parts.get(reply, 0) + 1
        wanted, full = (owed or goes_on) and count <= limit, state.sent.count(now) + count > limit
        if now < state.open_until:
            # In a busy channel the breaker would otherwise never close.
            state.open_until = state.open_until if wanted else now + MINUTE
            return Ruling(False, "the breaker is open", answers=wanted)
        if not wanted and self._repeats(state, text, to, now):
            return Ruling(False, "it repeats a message of the last minute", duplicate=True)
        if full and not wanted:
            state.open_until = now + MINUTE
            why = f"more than {limit} a minute"
            notice = (
                f"[Shearpin] This bot tried to post {why} here, so its messages are withheld until it has been "
                "quiet for a minute. Its owner can read them with `shearpin report`."
            )
            return Ruling(False, why, notice)
        for _ in range(count):
            state.sent.add(now)
        if not wanted:
            state.unasked.add(now)
        state.posts.append(_Post(now, text, to))
        return Ruling(True, answers=full, was_owed=owed)

    def needs_a_person(self, channel: str, text: str, now: float, *, to: str = "") -> bool:
        """Whether the message would be refused unless a person has spoken unheard. Changes nothing."""
        state = self._channel(channel, now)
        if now < state.open_until or state.owed.count(now):
            return False
        return state.sent.count(now) >= self._limits.per_minute or self._repeats(state, text, to, now)

    def failed(self, channel: str, at: float, ruling: Ruling) -> None:
        """The service did not take the message that was allowed `at` that time, so a retry is no repeat."""
        state = self._channel(channel, at)
        state.sent.remove(at)
        state.unasked.remove(at)
        state.posts = deque((post for post in state.posts if post.at != at), _COMPARED)
        if ruling.was_owed:
            state.owed.add(at)

    def edit(self, channel: str, now: float) -> Ruling:
        edits, limit = self._channel(channel, now).edits, self._limits.edits_per_minute
        if edits.count(now) >= limit:
            return Ruling(False, f"more than {limit} edits a minute")
        edits.add(now)
        return Ruling(True)

    def rename(self, old: str, new: str) -> None:
        """Two names turned out to be one channel."""
        if moved := self._channels.pop(old, None):
            state = self._channel(new, moved.used)
            state.sent.merge(moved.sent)
            state.posts.extend(moved.posts)
            state.open_until = max(state.open_until, moved.open_until)

    def _repeats(self, state: _Channel, text: str, to: str, now: float) -> bool:
        recent = (post for post in state.posts if now - post.at < MINUTE and post.to == to)
        return self._limits.drop_duplicates and any(
            post.text == text or (len(text) <= _LONGEST_COMPARED and near_duplicate(post.text, text))
            for post in recent
        )

    def _channel(self, name: str, now: float) -> _Channel:
        # Kept in order of use, so that the idle ones are found first.
        state = self._channels[name] = self._channels.pop(name) if name in self._channels else _Channel()
        state.used = max(state.used, now)
        while now - self._channels[oldest := next(iter(self._channels))].used > PATIENCE:
            del self._channels[oldest]
        return state
