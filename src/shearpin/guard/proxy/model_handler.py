"""This module handles a request to a model. It limits the request's output tokens, and watches the reply.

That limit is called the cap.
"""

import asyncio
import itertools
import json
import re
import time
from collections.abc import Iterator

import aiohttp
from aiohttp import web

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.detect.tool_cycles import find_cycle, keep_latest_calls
from shearpin.guard.events import GuardEvent
from shearpin.guard.model_apis import reply_stream
from shearpin.guard.model_apis.base import Conversation, ModelApi
from shearpin.guard.model_apis.frames import JsonArray
from shearpin.guard.model_apis.reply_stream import ReplyStream
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy.upstream import (
    IncomingRequest,
    UpstreamClient,
    copy_decoded_headers,
    copy_response,
    make_json_response,
    read_limited,
)
from shearpin.guard.reply import Cut, CutCount, ReplyPolicy
from shearpin.guard.windows import RecentDict

# This finds the name of a token limit, such as `max_completion_tokens`, in a server's error.
_ABOUT_THE_LIMIT = re.compile(rb"max_?(completion|output)?_?tokens", re.IGNORECASE)
# The guard usually adds "room" to the cap: extra tokens for the model's thinking. These older models, such as
# `gpt-4o`, get none. Their own limits are below the cap plus that room, so they would refuse the request.
_CANNOT_THINK = re.compile(r"(^|/)((chat)?gpt-[34]|claude-3-(5|haiku|opus)|gemini-(1|2\.0))")
_KEEP_ALIVE_AFTER = 5.0
"""If the guard holds back events, such as an unfinished tool call, it sends the client a keep-alive after
this many seconds of silence.
"""
_EXCERPT_CHARACTERS = 400
_MAX_STORED_CONVERSATIONS = 64


class ModelHandler:
    def __init__(self, state: ProxyState, upstream: UpstreamClient) -> None:
        self._state, self._upstream, self._limits = state, upstream, state.setup.model
        self._cuts = CutCount(self._limits)
        self._thinking_models: RecentDict[str, None] = RecentDict(100)
        """The models that have been seen to think, whatever their names and their requests say."""
        self._stored: RecentDict[str, Conversation] = RecentDict(_MAX_STORED_CONVERSATIONS)
        """The conversations that a server keeps, by the id of their latest reply."""
        self._reply_numbers = itertools.count(1)

    async def handle(self, incoming: IncomingRequest, api_class: type[ModelApi]) -> web.StreamResponse:
        state, limits, now = self._state, self._limits, time.monotonic()
        api = api_class(JsonObject.parse(incoming.body), incoming.path, len(incoming.body))
        if not api.request:
            return make_json_response(
                400, api.make_error("Shearpin's guard cannot cap a request that is not a JSON object")
            )
        conversation, cut = self._check_history(api)
        if why := self._cuts.refusal(conversation.name, now):
            state.report(GuardEvent("refused", route=incoming.route, why=why))
            return make_json_response(
                400, api.make_error(f"Shearpin's guard refuses this request: {why}. Do not retry it.")
            )
        # Gemini names the model in the path, as in `/models/NAME:generateContent`.
        model = api.request.text("model") or incoming.path.rpartition(":")[0]
        thinking = self._choose_thinking_room(api, model)
        guard_set_the_limit = api.cap(limits.max_output_tokens + thinking)
        stream = ReplyStream(api, ReplyPolicy(limits, thinking, api.choices), guard_set_the_limit)
        capped_body = json.dumps(api.request.raw).encode() if guard_set_the_limit else None
        room_is_guessed = thinking > 0 and api.read_thinking_budget(limits.thinking_tokens) is None
        retries = self._make_retries(incoming, api_class, room_is_guessed)
        exchange = _ModelExchange(incoming, stream, capped_body, retries)
        number = next(self._reply_numbers)
        # The reply matcher follows the reply's text, to recognise it later in the chat messages that the bot posts.
        state.reply_matcher.begin(number, stream.utf8_text, api.question)
        api.forget_history()
        state.replies[exchange.interrupt] = now
        try:
            if cut:
                return await exchange.end(cut)
            return await exchange.run(self._upstream, state.setup.upstreams[incoming.route])
        finally:
            del state.replies[exchange.interrupt]
            if stream.used_thinking:
                self._thinking_models[model] = None
            if api.stored_reply:
                reply_id, calls = api.stored_reply
                self._stored[reply_id] = conversation._replace(unanswered=calls)
            self._record_reply(incoming.route, number, conversation.name, stream)

    def _choose_thinking_room(self, api: ModelApi, model: str) -> int:
        """Return the tokens to add to the cap for thinking.

        Current models think unless they are told not to, and their thinking counts
        against the request's limit.
        """
        usual = self._limits.thinking_tokens
        if asked := api.read_thinking_budget(usual):
            return asked
        may_think = asked is None and not _CANNOT_THINK.search(model)
        if may_think or model in self._thinking_models:
            return usual
        return 0

    def _make_retries(
        self, incoming: IncomingRequest, api_class: type[ModelApi], room_is_guessed: bool
    ) -> Iterator[bytes]:
        """Yield the request body to retry with if the server refuses the first token limit as too high.

        The retry has no room for thinking. It is made only if `room_is_guessed`, which means that the
        guard added that room although the request did not ask for thinking.
        """
        if room_is_guessed:
            api = api_class(JsonObject.parse(incoming.body), incoming.path, len(incoming.body))
            api.cap(self._limits.max_output_tokens)
            yield json.dumps(api.request.raw).encode()

    def _check_history(self, api: ModelApi) -> tuple[Conversation, Cut | None]:
        """Return the conversation, and a cut if its tool calls are in a cycle.

        The returned conversation has only the calls that must be remembered for a later request. This
        method is separate from `handle` so that the memory of the other calls is freed while the reply
        streams.
        """
        previous_reply_id = api.continues
        conversation = api.read_conversation(self._stored.get(previous_reply_id))
        kept = keep_latest_calls(conversation.calls, self._limits) if api.server_keeps_history else []
        return conversation._replace(calls=kept), find_cycle(conversation.calls, self._limits)

    def _record_reply(self, route: str, number: int, conversation: str, stream: ReplyStream) -> None:
        now, cut = time.monotonic(), stream.cut
        ran_away = cut is not None and cut.kind != "interrupt"
        self._state.reply_matcher.end(number, now, ran_away=ran_away)
        event = GuardEvent("replied", route=route, tokens=stream.policy.tokens, clock=now, reply=number)
        if cut:
            text = stream.utf8_text.decode(errors="replace")
            if len(text) >= 2 * _EXCERPT_CHARACTERS:
                text = f"{text[:_EXCERPT_CHARACTERS]} […] {text[-_EXCERPT_CHARACTERS:]}"
            event = event._replace(kind="cut", why=cut.why, cause=cut.kind, text=text)
            # Add the notice to the text that the reply matcher follows, because the bot will post the notice
            # as the reply's last part.
            stream.utf8_text += cut.notice.encode(errors="replace")
        if ran_away:
            self._cuts.add(conversation, now)
        self._state.report(event)


class _ModelExchange:
    """Forwards one request and relays its reply. It can be interrupted at any point.

    `capped` is the body to send in place of the bot's own, if the guard changed its token limit. The
    stream is `ended` once the reply's own end has been passed on, and `closed` once the guard has ended
    it early.
    """

    def __init__(
        self, incoming: IncomingRequest, stream: ReplyStream, capped: bytes | None, retries: Iterator[bytes]
    ) -> None:
        self._incoming, self._stream, self._capped = incoming, stream, capped
        self._retries = retries
        self._response: web.StreamResponse | None = None
        self._timeout: asyncio.Timeout | None = None
        self._interruption: Cut | None = None
        self._last_bytes = b""
        # Gemini streams a JSON array unless the request asks for server-sent events.
        if ":stream" in incoming.path and incoming.http.query.get("alt") != "sse":
            stream.framing = JsonArray()

    def interrupt(self, why: str) -> None:
        if self._timeout and not self._stream.ended and not self._interruption:
            self._interruption = Cut("interrupt", why)
            # Make the timeout in `run` expire now, which cancels the request to the upstream.
            self._timeout.reschedule(0)

    async def run(self, upstream: UpstreamClient, origin: str) -> web.StreamResponse:
        try:
            # This timeout has no deadline. It exists so that `interrupt` can end the block.
            async with asyncio.timeout(None) as self._timeout:
                whole = await self._forward(upstream, origin, self._capped)
        except TimeoutError:
            if not self._interruption:
                raise
            return await self.end(self._interruption)
        finally:
            self._timeout = None
        if whole is not None:
            return whole
        # The last bytes are written only after the upstream is closed, so that a client that is slow to read
        # cannot keep a model writing.
        return await self._write(self._last_bytes)

    async def end(self, cut: Cut) -> web.StreamResponse:
        stream = self._stream
        if self._response is None and not stream.api.streams:
            return web.Response(body=stream.replace_reply(cut), content_type="application/json")
        if stream.closed:
            return await self._write(self._last_bytes)
        return await self._write(stream.close(cut))

    async def _forward(
        self, upstream: UpstreamClient, origin: str, body: bytes | None
    ) -> web.Response | None:
        """Send the request upstream. Return the whole response, or None if it was streamed to the client."""
        stream = self._stream
        async with upstream.forward(self._incoming, origin, decode=True, body=body) as answer:
            as_array = isinstance(stream.framing, JsonArray)
            streams = stream.api.streams and (as_array or answer.content_type != "application/json")
            if answer.ok and (streams or answer.content_type == "text/event-stream"):
                await self._relay(answer)
                return None
            data = await read_limited(answer.content, reply_stream.SIZE_LIMIT)
        if body and answer.status in (400, 422) and _ABOUT_THE_LIMIT.search(data):
            # Either the cap is above the model's own limit, or this server does not know the key. Try a lower
            # cap, and then the bot's own request. The guard still cuts the reply itself.
            return await self._forward(upstream, origin, next(self._retries, None))
        if answer.ok:
            data = stream.filter_whole_reply(data)
        return copy_response(answer, data)

    async def _relay(self, answer: aiohttp.ClientResponse) -> None:
        stream, written = self._stream, time.monotonic()
        # Free the request's body, since no retry can follow and the reply may stream for minutes.
        self._incoming.body.clear()
        self._response = web.StreamResponse(status=answer.status, headers=copy_decoded_headers(answer))
        await self._response.prepare(self._incoming.http)
        async for data in answer.content.iter_any():
            passed = stream.feed(data)
            if stream.closed:
                self._last_bytes = passed
                return
            if passed or (stream.is_holding and time.monotonic() - written > _KEEP_ALIVE_AFTER):
                written = time.monotonic()
                await self._response.write(passed or stream.api.keep_alive)
        self._last_bytes = stream.finish()
        stream.ended = True

    async def _write(self, data: bytes) -> web.StreamResponse:
        if self._response is None:
            self._response = web.StreamResponse(headers={"Content-Type": self._stream.framing.content_type})
        await self._response.prepare(self._incoming.http)
        await self._response.write(data)
        return self._response
