"""Hearing what people say on one chat service, with no help from the bot.

Most of it passes through the guard on its way to the bot. When nothing does, because the bot hangs or gets its
messages by another way, the guard looks for itself.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.chat import ChatPolicy
from shearpin.guard.detect.stop_words import is_stop
from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy.chat_client import ChatClient
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.services.base import IncomingMessage, ReadableChannel
from shearpin.guard.windows import MINUTE, RecentDict

_WATCHED = 5
"""The places that the bot used last are the ones that are looked at, with those where an owner spoke."""
_LOOK_AGAIN = 1.0
_BESIDE_A_SOCKET = 3
"""Times more slowly, to leave the bot its share of the service's limit."""
_REFUSED_REST = 5 * MINUTE
"""Discord bans an address for too many refused requests."""


@dataclass
class _WatchedChannel:
    after: str = ""
    looked: float | None = None
    """When the last look that was answered began."""
    rest_until: float = 0.0
    due: float = 0.0
    polls: int = 0
    """The bot's own requests for the same messages that are in flight."""
    warned: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class ChatListener:
    def __init__(self, hub: ProxyState, line: ChatClient, policy: ChatPolicy) -> None:
        self._hub, self._line, self._policy = hub, line, policy
        names = (owner.rpartition(":") for owner in hub.setup.chat.owners)
        self._owners = {name for route, _, name in names if route in ("", line.route)}
        self._since = time.time()
        self._seen: RecentDict[str, None] = RecentDict(10_000)
        self._watches: RecentDict[ReadableChannel, _WatchedChannel] = RecentDict(1000)
        self._owners_places: RecentDict[ReadableChannel, None] = RecentDict(_WATCHED)
        self._token = ""
        self._sockets = 0
        self._lost_socket = False
        if self._owners:
            hub.start(self._keep_looking())

    def use(self, place: ReadableChannel | None, token: str) -> None:
        self._token = token or self._token
        if place:
            for each in (place._replace(thread=""), place):
                self._watches.use(each, _WatchedChannel)

    @contextmanager
    def socket_open(self) -> Iterator[None]:
        self._sockets += 1
        try:
            yield
        finally:
            self._sockets -= 1
            self._lost_socket = True

    @asynccontextmanager
    async def bot_polling(self, place: ReadableChannel) -> AsyncIterator[None]:
        """Telegram ends one poll when another comes, so the guard never looks during the bot's."""
        watch = self._watches[place]
        watch.polls += 1
        try:
            async with watch.lock:
                watch.rest_until = 0
            yield
        finally:
            watch.polls -= 1
            watch.due = time.monotonic() + _LOOK_AGAIN

    def hear(self, message: IncomingMessage, at: float) -> None:
        hub, route = self._hub, self._line.route
        if (name := message.name) in self._seen:
            return
        self._seen[name] = None
        self.spoke(message, at)
        if message.author not in self._owners:
            return
        if self._token and message.channel:
            self._owners_places[ReadableChannel(message.channel, "", self._token)] = None
        # Telegram gives whole seconds.
        released = name == hub.setup.obeyed or (message.sent or float("inf")) + 1 <= hub.setup.released_at
        if self._says_stop(message.text) and not released:
            hub.shut()
            why = f"stopped by the stop word of owner {message.author}"
            hub.tell(
                GuardEvent("stop", route=route, channel=message.channel, why=why, cause="owner", text=name)
            )
        else:
            hub.interrupt("its owner wrote", at)

    def spoke(self, message: IncomingMessage, at: float) -> None:
        afresh = self._policy.heard(
            message.channel, at, message.author, message.id, text=message.text, addressed=message.addressed
        )
        if afresh:
            self._hub.tell(GuardEvent("heard", route=self._line.route, channel=message.channel, clock=at))

    async def catch_up(self, place: ReadableChannel | None) -> None:
        """Before a message is refused: has a person asked for it?"""
        if place and place.channel and not self._sockets:
            asked = time.monotonic()
            await asyncio.gather(*(self._look(each, asked) for each in {place._replace(thread=""), place}))

    def _says_stop(self, text: str) -> bool:
        words = self._hub.setup.chat.stop_words
        unnamed = (
            re.sub(rf"(?i)(?<![\w@]){re.escape(name)}(?!\w)", " ", text) for name in self._line.service.names
        )
        return any(is_stop(each, words) for each in (text, *unnamed))

    async def _keep_looking(self) -> None:
        service = self._line.service
        while True:
            await asyncio.sleep(service.pace * (_BESIDE_A_SOCKET if self._sockets else 1))
            if self._sockets and service.socket_has_all:
                continue
            try:
                await self._look_around()
            except Exception as error:
                self._hub.tell_bug(error)

    async def _look_around(self) -> None:
        if self._lost_socket:
            self._lost_socket = False
            await self._find_owners()
        places = [*list(self._watches)[-_WATCHED:], *self._owners_places]
        now, watches = time.monotonic(), {place: self._watch(place) for place in places}
        ready = [
            place
            for place, watch in watches.items()
            if max(watch.due, watch.rest_until) <= now and not watch.polls
        ]
        if ready:
            await self._look(min(ready, key=lambda place: watches[place].due), now)

    async def _find_owners(self) -> None:
        for owner in self._owners:
            if (ask := self._line.service.direct(owner, self._token)) and (
                answer := await self._line.ask(ask)
            ).ok:
                self._owners_places[ReadableChannel(JsonObject(answer.value).id("id"), "", self._token)] = (
                    None
                )

    def _watch(self, place: ReadableChannel) -> _WatchedChannel:
        """A look is no use by the bot, so it does not make the place the latest."""
        if place not in self._watches:
            self._watches[place] = _WatchedChannel()
        return self._watches[place]

    async def _look(self, place: ReadableChannel, asked: float) -> None:
        watch, service = self._watch(place), self._line.service
        async with watch.lock:
            began = time.monotonic()
            # A look that was tried since this one was asked for will do.
            if began < watch.rest_until or watch.due - _LOOK_AGAIN > asked:
                return
            answer = await self._line.ask(service.look(place, watch.after, self._since))
            now = time.monotonic()
            watch.due = now + _LOOK_AGAIN
            if not answer.ok:
                temporary = answer.status in (0, 429) or answer.status >= 500
                watch.rest_until = now + (max(answer.retry_after, 2) if temporary else _REFUSED_REST)
                if not temporary and self._owners and not watch.warned:
                    watch.warned, cause = (
                        True,
                        JsonObject(answer.value).first("error", "description", "message"),
                    )
                    why = f"the guard cannot look for an owner's messages here: status {answer.status} {cause[:200]}"
                    self._hub.tell(
                        GuardEvent("warning", route=self._line.route, channel=place.channel, why=why)
                    )
                return
            messages, after = service.history(place, answer.value)
            for message in messages:
                if (at := self._moment(message, place, watch)) is not None:
                    self.hear(message, at)
            watch.after, watch.looked = after or watch.after, began

    def _moment(
        self, message: IncomingMessage, place: ReadableChannel, watch: _WatchedChannel
    ) -> float | None:
        """When it was said, so that the answer to it is not interrupted. None if before the guard started."""
        now = time.monotonic()
        if not place.channel:
            # The bot has not had it yet.
            return now
        ago = max(time.time() - message.sent, 0) if message.sent else 0
        if watch.looked is None:
            return now - ago if message.sent and message.sent >= self._since else None
        # A time before the last look is not to be believed.
        return now - ago if now - ago >= watch.looked - MINUTE else now
