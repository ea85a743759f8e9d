"""This module learns what people write on one chat service, with no help from the bot.

Most messages pass through the guard on their way to the bot, but the guard misses them if the bot hangs
or gets its messages in another way. So the guard also polls the service itself, with the bot's token. It
polls regularly if there are owners, the people who may stop the bot by writing a stop word. It also polls
before it refuses a message that a person may have asked for.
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
from shearpin.guard.proxy.chat_client import ChatClient, ChatResponse
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.services.base import IncomingMessage, ReadableChannel
from shearpin.guard.windows import MINUTE, RecentDict

_CHANNELS_POLLED = 5
"""The guard polls this many of the bot's latest channels, plus this many channels in which an owner wrote."""
_POLL_AGAIN_AFTER = 1.0
"""The seconds between the end of one poll of a channel and the next regular poll of it."""
_NO_RESPONSE, _TOO_MANY_REQUESTS = 0, 429
_SLOWDOWN_WITH_SOCKET = 3
"""Polling is this many times slower while a socket is open, to leave the bot its share of the rate limit."""
_WAIT_AFTER_REFUSAL = 5 * MINUTE
"""This wait is long because Discord bans an address that makes too many refused requests."""


@dataclass
class _WatchedChannel:
    after: str = ""
    """The position from which the next poll reads."""
    last_poll: float | None = None
    """The time at which the last successful poll began."""
    backoff_until: float = 0.0
    next_poll_at: float = 0.0
    bot_polls: int = 0
    """The number of the bot's own requests for the same messages that are in flight."""
    warned: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class ChatListener:
    def __init__(self, state: ProxyState, client: ChatClient, policy: ChatPolicy) -> None:
        self._state, self._client, self._policy = state, client, policy
        # An owner is written as `ID`, or as `ROUTE:ID` for one service only.
        owners = (owner.rpartition(":") for owner in state.setup.chat.owners)
        self._owners = {user_id for route, _, user_id in owners if route in ("", client.route)}
        self._started_at = time.time()
        self._seen: RecentDict[str, None] = RecentDict(10_000)
        self._watches: RecentDict[ReadableChannel, _WatchedChannel] = RecentDict(1000)
        self._owner_channels: RecentDict[ReadableChannel, None] = RecentDict(_CHANNELS_POLLED)
        self._token = ""
        self._open_sockets = 0
        self._lost_socket = False
        if self._owners:
            state.start_task(self._keep_polling())

    def note_bot_request(self, channel: ReadableChannel | None, token: str) -> None:
        """Remember the token and the channel of a bot's request, so that the guard can poll with them."""
        self._token = token or self._token
        if channel:
            # Watch the channel itself as well as the thread.
            for each in (channel._replace(thread=""), channel):
                self._watches.get_or_create(each, _WatchedChannel)

    @contextmanager
    def track_socket(self) -> Iterator[None]:
        self._open_sockets += 1
        try:
            yield
        finally:
            self._open_sockets -= 1
            self._lost_socket = True

    @asynccontextmanager
    async def pause_for_bot_poll(self, channel: ReadableChannel) -> AsyncIterator[None]:
        """Keep the guard from polling while the bot does, because Telegram ends one poll when another arrives."""
        watch = self._watches[channel]
        watch.bot_polls += 1
        try:
            # Taking the lock waits for any poll of the guard's that is in flight.
            async with watch.lock:
                watch.backoff_until = 0
            yield
        finally:
            watch.bot_polls -= 1
            watch.next_poll_at = time.monotonic() + _POLL_AGAIN_AFTER

    def handle_message(self, message: IncomingMessage, at: float) -> None:
        """Act on a person's message, once. An owner's message stops the bot or interrupts its replies.

        `at` is when the message was written, on the steady clock.
        """
        state = self._state
        fingerprint = message.fingerprint
        if fingerprint in self._seen:
            return
        self._seen[fingerprint] = None
        self.note_message(message, at)
        if message.author not in self._owners:
            return
        if self._token and message.channel:
            self._owner_channels[ReadableChannel(message.channel, "", self._token)] = None
        # Do not obey a stop word twice, or one from before `shearpin release` let this guard start again. Add one
        # second to the message's time, because Telegram rounds times down to whole seconds.
        sent_before_release = (message.sent or float("inf")) + 1 <= state.setup.released_at
        was_obeyed_before = fingerprint == state.setup.obeyed
        is_outdated = was_obeyed_before or sent_before_release
        if self._says_stop(message.text) and not is_outdated:
            state.stop_traffic()
            why = f"stopped by the stop word of owner {message.author}"
            route, channel = self._client.route, message.channel
            state.report(
                GuardEvent("stop", route=route, channel=channel, why=why, cause="owner", text=fingerprint)
            )
        else:
            state.interrupt("its owner wrote", at)

    def note_message(self, message: IncomingMessage, at: float) -> None:
        """Tell the policy that a person wrote, which may reset its count of the bot's messages in the channel.

        If it does, tell the watchdog.
        """
        count_was_reset = self._policy.heard(
            message.channel, at, message.author, message.id, text=message.text, addressed=message.addressed
        )
        if count_was_reset:
            self._state.report(
                GuardEvent("heard", route=self._client.route, channel=message.channel, clock=at)
            )

    async def catch_up(self, channel: ReadableChannel | None) -> None:
        """Poll a channel now. This is done before a message is refused, in case a person has asked for it."""
        if channel and channel.id and not self._open_sockets:
            requested_at = time.monotonic()
            await asyncio.gather(
                *(self._poll(each, requested_at) for each in {channel._replace(thread=""), channel})
            )

    def _says_stop(self, text: str) -> bool:
        words = self._state.setup.chat.stop_words
        without_bot_name = (
            re.sub(rf"(?i)(?<![\w@]){re.escape(name)}(?!\w)", " ", text)
            for name in self._client.service.bot_names
        )
        return any(is_stop(each, words) for each in (text, *without_bot_name))

    async def _keep_polling(self) -> None:
        service = self._client.service
        while True:
            interval = service.poll_interval
            if self._open_sockets:
                interval *= _SLOWDOWN_WITH_SOCKET
            await asyncio.sleep(interval)
            if self._open_sockets and service.socket_carries_everything:
                continue
            try:
                await self._poll_next_channel()
            except Exception as error:
                self._state.report_bug(error)

    async def _poll_next_channel(self) -> None:
        if self._lost_socket:
            # Owners' direct messages came over the socket, so from now on they must be polled for.
            self._lost_socket = False
            await self._find_owner_channels()
        channels = [*list(self._watches)[-_CHANNELS_POLLED:], *self._owner_channels]
        now, watches = time.monotonic(), {channel: self._get_watch(channel) for channel in channels}
        ready = [
            channel
            for channel, watch in watches.items()
            if max(watch.next_poll_at, watch.backoff_until) <= now and not watch.bot_polls
        ]
        if ready:
            await self._poll(min(ready, key=lambda channel: watches[channel].next_poll_at), now)

    async def _find_owner_channels(self) -> None:
        """Add the bot's private channel with each owner to the channels that are polled."""
        for owner in self._owners:
            request = self._client.service.make_private_channel_request(owner, self._token)
            if not request:
                continue
            response = await self._client.send(request)
            if response.ok:
                channel = JsonObject(response.value).id("id")
                self._owner_channels[ReadableChannel(channel, "", self._token)] = None

    def _get_watch(self, channel: ReadableChannel) -> _WatchedChannel:
        """Return a channel's polling state, without moving a known channel to the end of `_watches`.

        That order shows which channels the bot used last, and the guard's own polls must not change it.
        """
        if channel not in self._watches:
            self._watches[channel] = _WatchedChannel()
        return self._watches[channel]

    async def _poll(self, channel: ReadableChannel, requested_at: float) -> None:
        watch, service = self._get_watch(channel), self._client.service
        async with watch.lock:
            began = time.monotonic()
            # Skip this poll during a back-off, or if another poll has finished since this one was requested.
            if began < watch.backoff_until or watch.next_poll_at - _POLL_AGAIN_AFTER > requested_at:
                return
            response = await self._client.send(
                service.make_history_request(channel, watch.after, self._started_at)
            )
            now = time.monotonic()
            watch.next_poll_at = now + _POLL_AGAIN_AFTER
            if not response.ok:
                self._back_off(channel, watch, response, now)
                return
            messages, after = service.read_history(channel, response.value)
            for message in messages:
                at = self._estimate_time(message, channel, watch)
                if at is not None:
                    self.handle_message(message, at)
            watch.after = after or watch.after
            watch.last_poll = began

    def _back_off(
        self, channel: ReadableChannel, watch: _WatchedChannel, response: ChatResponse, now: float
    ) -> None:
        """Delay the next poll after a failed one. Warn once if the failure is permanent."""
        if response.status in (_NO_RESPONSE, _TOO_MANY_REQUESTS) or response.status >= 500:
            watch.backoff_until = now + max(response.retry_after, 2)
            return
        watch.backoff_until = now + _WAIT_AFTER_REFUSAL
        if self._owners and not watch.warned:
            watch.warned = True
            cause = JsonObject(response.value).first_text("error", "description", "message")
            why = (
                f"the guard cannot look for an owner's messages here: status {response.status} {cause[:200]}"
            )
            self._state.report(GuardEvent("warning", route=self._client.route, channel=channel.id, why=why))

    def _estimate_time(
        self, message: IncomingMessage, channel: ReadableChannel, watch: _WatchedChannel
    ) -> float | None:
        """Return when a polled message was written, on the steady clock, or None if that was before the guard started.

        The time matters because an owner's message must not interrupt the answer to that same message.
        """
        now = time.monotonic()
        if not channel.id:
            # A channel with no id is Telegram's queue of updates. The message is still in that queue, so the
            # bot has not seen it, and cannot be answering it yet.
            return now
        written_at = now
        if message.sent:
            written_at -= max(time.time() - message.sent, 0)
        if watch.last_poll is None:
            if message.sent and message.sent >= self._started_at:
                return written_at
            return None
        if written_at >= watch.last_poll - MINUTE:
            return written_at
        # The last poll would have found a message this old, so the service's clock must be wrong. Use the
        # current time instead.
        return now
