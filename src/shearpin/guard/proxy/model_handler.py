"""A request to a model: capped on its way out, and watched on its way back."""

import asyncio
import itertools
import json
import re
import time
from collections.abc import Iterator

import aiohttp
from aiohttp import web

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.detect.tool_cycles import cycle, latest
from shearpin.guard.events import GuardEvent
from shearpin.guard.model_apis import reply_stream
from shearpin.guard.model_apis.base import Conversation, ModelApi
from shearpin.guard.model_apis.frames import JsonArray
from shearpin.guard.model_apis.reply_stream import ReplyStream
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy.upstream import (
    IncomingRequest,
    UpstreamClient,
    answered,
    json_answer,
    read,
    rewritten,
)
from shearpin.guard.reply import Cut, CutCount, ReplyPolicy
from shearpin.guard.windows import RecentDict

_ABOUT_THE_LIMIT = re.compile(rb"max_?(completion|output)?_?tokens", re.IGNORECASE)
# Their own limits are below the cap with thinking added, so they would refuse each first request.
_CANNOT_THINK = re.compile(r"(^|/)((chat)?gpt-[34]|claude-3-(5|haiku|opus)|gemini-(1|2\.0))")
_SILENCE = 5.0
"""Seconds after which a client is told that held events are still to come."""
_EXCERPT = 400
_MOST_STORED = 64


class ModelHandler:
    def __init__(self, hub: ProxyState, upstream: UpstreamClient) -> None:
        self._hub, self._upstream, self._limits = hub, upstream, hub.setup.model
        self._cuts = CutCount(self._limits)
        self._thinkers: RecentDict[str, None] = RecentDict(100)
        """The models that have been seen to think, whatever their names and their requests say."""
        self._stored: RecentDict[str, Conversation] = RecentDict(_MOST_STORED)
        """The conversations that a server keeps, by the id of their latest reply."""
        self._numbers = itertools.count(1)

    async def handle(self, incoming: IncomingRequest, kind: type[ModelApi]) -> web.StreamResponse:
        hub, limits, now = self._hub, self._limits, time.monotonic()
        wire = kind(JsonObject.parse(incoming.body), incoming.path, len(incoming.body))
        if not wire.request:
            return json_answer(
                400, wire.error("Shearpin's guard cannot cap a request that is not a JSON object")
            )
        conversation, cut = self._history(wire)
        if why := self._cuts.refusal(conversation.name, now):
            hub.tell(GuardEvent("refused", route=incoming.route, why=why))
            return json_answer(
                400, wire.error(f"Shearpin's guard refuses this request: {why}. Do not retry it.")
            )
        model = wire.request.text("model") or incoming.path.rpartition(":")[0]
        thinking = self._room_for_thinking(wire, model)
        imposed = wire.cap(limits.max_output_tokens + thinking)
        passage = ReplyStream(wire, ReplyPolicy(limits, thinking, wire.choices), imposed)
        capped = json.dumps(wire.request.raw).encode() if imposed else None
        room_is_guessed = thinking > 0 and wire.thinking(limits.thinking_tokens) is None
        retries = self._retries(incoming, kind, room_is_guessed)
        exchange = _ModelExchange(incoming, passage, capped, retries)
        hub.echoes.begin(number := next(self._numbers), passage.said, wire.question)
        wire.forget_history()
        hub.replies[exchange.interrupt] = now
        try:
            if cut:
                return await exchange.end(cut)
            return await exchange.run(self._upstream, hub.setup.upstreams[incoming.route])
        finally:
            del hub.replies[exchange.interrupt]
            if passage.thought:
                self._thinkers[model] = None
            if wire.stored_reply:
                name, calls = wire.stored_reply
                self._stored[name] = conversation._replace(unanswered=calls)
            self._account(incoming.route, number, conversation.name, passage)

    def _room_for_thinking(self, wire: ModelApi, model: str) -> int:
        """Current models think unless they are told not to, and that counts against the request's limit."""
        usual = self._limits.thinking_tokens
        if asked := wire.thinking(usual):
            return asked
        may_think = asked is None and not _CANNOT_THINK.search(model)
        return usual if may_think or model in self._thinkers else 0

    def _retries(
        self, incoming: IncomingRequest, kind: type[ModelApi], room_is_guessed: bool
    ) -> Iterator[bytes]:
        """The request with no room for thinking, for a server that refuses a limit as high as the first."""
        if room_is_guessed:
            wire = kind(JsonObject.parse(incoming.body), incoming.path, len(incoming.body))
            wire.cap(self._limits.max_output_tokens)
            yield json.dumps(wire.request.raw).encode()

    def _history(self, wire: ModelApi) -> tuple[Conversation, Cut | None]:
        """Apart from `handle`, so that few of the calls are held while the reply streams."""
        conversation = wire.conversation(self._stored.get(wire.continues))
        kept = latest(conversation.calls, self._limits) if wire.server_keeps_history else []
        return conversation._replace(calls=kept), cycle(conversation.calls, self._limits)

    def _account(self, route: str, number: int, conversation: str, passage: ReplyStream) -> None:
        now, cut = time.monotonic(), passage.cut
        honest = cut is None or cut.kind == "interrupt"
        self._hub.echoes.end(number, now, honest=honest)
        news = GuardEvent("replied", route=route, tokens=passage.policy.tokens, clock=now, reply=number)
        if cut:
            text = passage.said.decode(errors="replace")
            text = text if len(text) < 2 * _EXCERPT else f"{text[:_EXCERPT]} […] {text[-_EXCERPT:]}"
            news = news._replace(kind="cut", why=cut.why, cause=cut.kind, text=text)
            # The bot posts the notice as the reply's last part.
            passage.said += cut.notice.encode(errors="replace")
        if not honest:
            self._cuts.add(conversation, now)
        self._hub.tell(news)


class _ModelExchange:
    def __init__(
        self, incoming: IncomingRequest, passage: ReplyStream, capped: bytes | None, retries: Iterator[bytes]
    ) -> None:
        self._incoming, self._passage, self._capped = incoming, passage, capped
        self._retries = retries
        self._response: web.StreamResponse | None = None
        self._waiting: asyncio.Timeout | None = None
        self._interruption: Cut | None = None
        self._last = b""
        if ":stream" in incoming.path and incoming.http.query.get("alt") != "sse":
            passage.framing = JsonArray()

    def interrupt(self, why: str) -> None:
        if self._waiting and not self._passage.ended and not self._interruption:
            self._interruption = Cut("interrupt", why)
            self._waiting.reschedule(0)

    async def run(self, upstream: UpstreamClient, origin: str) -> web.StreamResponse:
        try:
            async with asyncio.timeout(None) as self._waiting:
                whole = await self._ask(upstream, origin, self._capped)
        except TimeoutError:
            if not self._interruption:
                raise
            return await self.end(self._interruption)
        finally:
            self._waiting = None
        # Only now, with the upstream closed: a client that is slow to read must not keep a model writing.
        return whole if whole is not None else await self._write(self._last)

    async def end(self, cut: Cut) -> web.StreamResponse:
        passage = self._passage
        if self._response is None and not passage.wire.streams:
            return web.Response(body=passage.instead(cut), content_type="application/json")
        return await self._write(self._last if passage.closed else passage.close(cut))

    async def _ask(self, upstream: UpstreamClient, origin: str, body: bytes | None) -> web.Response | None:
        """The whole response, or None when it was streamed."""
        passage = self._passage
        async with upstream.forward(self._incoming, origin, decode=True, body=body) as answer:
            as_array = isinstance(passage.framing, JsonArray)
            streams = passage.wire.streams and (as_array or answer.content_type != "application/json")
            if answer.ok and (streams or answer.content_type == "text/event-stream"):
                await self._relay(answer)
                return None
            data = await read(answer.content, reply_stream.SIZE_LIMIT)
        if body and answer.status in (400, 422) and _ABOUT_THE_LIMIT.search(data):
            # The cap is above the model's own, or this server has no such key. The reply is cut all the same.
            return await self._ask(upstream, origin, next(self._retries, None))
        return answered(answer, passage.whole(data) if answer.ok else data)

    async def _relay(self, answer: aiohttp.ClientResponse) -> None:
        passage, written = self._passage, time.monotonic()
        self._incoming.body.clear()
        self._response = web.StreamResponse(status=answer.status, headers=rewritten(answer))
        await self._response.prepare(self._incoming.http)
        async for data in answer.content.iter_any():
            passed = passage.feed(data)
            if passage.closed:
                self._last = passed
                return
            if passed or (passage.holding and time.monotonic() - written > _SILENCE):
                written = time.monotonic()
                await self._response.write(passed or passage.wire.idle)
        self._last = passage.finish()
        passage.ended = True

    async def _write(self, data: bytes) -> web.StreamResponse:
        if self._response is None:
            self._response = web.StreamResponse(headers={"Content-Type": self._passage.framing.content_type})
        await self._response.prepare(self._incoming.http)
        await self._response.write(data)
        return self._response
