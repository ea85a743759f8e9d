"""This module handles the bot's requests to one chat service.

A request that posts or edits a message is allowed or refused by the chat policy. The response to a
request that fetches messages is read, to learn what people wrote. Everything else is passed through.

When the bot posts too much in a channel, the channel's breaker opens and posts are refused. The ruling that opens
it has a `notice`, which is posted in place of the message. A ruling has `is_awaited` if a person is waiting for the
message, and `broadcast` if the limit across all channels refused it.
"""

import asyncio
import json
import time

import aiohttp
from aiohttp import web

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.chat import About, ChatPolicy, Ruling
from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy.chat_client import RESPONSE_LIMIT, ChatClient, ChatResponse
from shearpin.guard.proxy.chat_listener import ChatListener
from shearpin.guard.proxy.socket_relay import SocketRelay
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy.upstream import IncomingRequest, copy_response, make_json_response, read_limited
from shearpin.guard.services.base import BotRequest, OutgoingMessage
from shearpin.guard.services.forms import read_parameters
from shearpin.guard.windows import RecentDict

TEXT_LIMIT = 100_000
"""This many characters of a message are kept. No service accepts even half as many."""


class ChatHandler:
    def __init__(self, state: ProxyState, client: ChatClient) -> None:
        self._state, self._client, self._service = state, client, client.service
        self._policy = ChatPolicy(state.setup.chat, state.broadcasts)
        for attempt in state.setup.before_crash:
            if attempt.route == client.route:
                self._policy.recall(attempt.channel, attempt.clock, sent=attempt.sent)
        self.listener = ChatListener(state, client, self._policy)
        self.sockets = SocketRelay(client, self.listener)
        self._channel_ids: RecentDict[str, str] = RecentDict(10_000)
        """The real channel id for each name, webhook and user that the bot has posted to."""

    def read_request(self, incoming: IncomingRequest) -> BotRequest:
        http = incoming.http
        fields = read_parameters(
            http.rel_url.raw_query_string, http.headers.get("Content-Type", ""), bytes(incoming.body)
        )
        self._state.add_secret(fields.text("token"))
        return BotRequest(http.method, incoming.path, fields, http.headers.get("Authorization", ""))

    def refuse(self, request: BotRequest, why: str) -> web.Response:
        return make_json_response(
            *self._service.make_refusal(request, f"Shearpin's guard withheld this message: {why}")
        )

    async def handle(self, incoming: IncomingRequest) -> web.StreamResponse:
        service, request = self._service, self.read_request(incoming)
        readable_channel = service.find_readable_channel(request)
        self.listener.note_bot_request(readable_channel, service.find_token(request))
        if post := service.read_post(request):
            return await self._handle_post(incoming, request, post._replace(text=post.text[:TEXT_LIMIT]))
        if readable_channel and service.brings_messages(request):
            async with self.listener.pause_for_bot_poll(readable_channel):
                response, body = await self._fetch(incoming)
            messages, _ = service.read_history(readable_channel, JsonObject.parse(body).raw)
            for message in messages:
                self.listener.handle_message(message, time.monotonic())
            return copy_response(response, body)
        if service.asks_for_socket_url(request):
            # Replace the socket's URL in the response, so that the bot connects through the guard.
            response, body = await self._fetch(incoming)
            fields = JsonObject.parse(body)
            if url := fields.text("url"):
                body = json.dumps(
                    fields.raw | {"url": self.sockets.make_relay_url(incoming.http, url)}
                ).encode()
            return copy_response(response, body)
        if service.asks_for_account(request):
            response, body = await self._fetch(incoming)
            service.learn_account(JsonObject.parse(body))
            return copy_response(response, body)
        return await self._client.upstream.pass_through(incoming, self._choose_origin(incoming))

    async def _handle_post(
        self, incoming: IncomingRequest, request: BotRequest, post: OutgoingMessage
    ) -> web.StreamResponse:
        # A post may name its channel indirectly, as through a webhook. Count it under the channel's real id, so
        # that every way of posting to one channel shares one limit.
        name = post.channel
        if name not in self._channel_ids and (lookup := self._service.make_channel_request(request)):
            answer = await self._client.send(lookup)
            self._channel_ids[name] = self._service.read_channel_id(JsonObject(answer.value)) or name
        counted_post = post._replace(channel=self._channel_ids.get(name, name))
        if post.edit:
            return await self._handle_edit(incoming, request, counted_post)
        now, ruling = await self._rule_on_post(request, counted_post)
        if ruling.notice:
            await asyncio.shield(self._state.start_task(self._post_notice(request, post, ruling.notice)))
        if not ruling.allowed:
            return self.refuse(request, ruling.why)
        try:
            response, body = await self._fetch(incoming)
        except aiohttp.ClientError as error:
            # Only a failure to connect proves that the message did not arrive.
            self._record_failure(
                counted_post, now, ruling, is_surely_lost=isinstance(error, aiohttp.ClientConnectorError)
            )
            raise
        answer = ChatResponse.parse(response.status, body)
        if answer.ok:
            self._learn_from_post(request, name, counted_post.channel, JsonObject(answer.value))
        else:
            self._record_failure(counted_post, now, ruling, is_surely_lost=True)
        return copy_response(response, body)

    def _learn_from_post(self, request: BotRequest, name: str, counted_as: str, answer: JsonObject) -> None:
        """Learn the bot's account, and the real id of the channel called `name`, from an accepted post."""
        service = self._service
        service.learn_account(service.read_bot_account(request, answer))
        channel_id = service.read_channel_id(answer)
        if channel_id and not service.channel_id_pattern.fullmatch(counted_as):
            self._channel_ids[name] = channel_id
            self._policy.rename(counted_as, channel_id)

    async def _handle_edit(
        self, incoming: IncomingRequest, request: BotRequest, post: OutgoingMessage
    ) -> web.StreamResponse:
        ruling = self._policy.edit(post.channel, time.monotonic(), post.message)
        if ruling.allowed:
            return await self._client.upstream.pass_through(incoming, self._choose_origin(incoming))
        self._report(GuardEvent("edit withheld", channel=post.channel, why=ruling.why, text=post.text))
        return self.refuse(request, ruling.why)

    async def _rule_on_post(self, request: BotRequest, post: OutgoingMessage) -> tuple[float, Ruling]:
        """Apply the policy to a post and report it. Return the time at which it was counted, and the ruling."""
        channel, policy = post.channel, self._policy
        model_reply = self._state.reply_matcher.match(
            f"{self._client.route} {channel}", post.text, time.monotonic()
        )
        details = About(
            to=post.to,  # Anything but the text that sets the message apart, such as its files.
            answers=post.message,  # The id of the message that this one replies to.
            reply=model_reply.reply,
            ran_away=model_reply.state == "cut",
            messages=post.messages,
            question=model_reply.question,
            solicited=post.solicited,  # True if the request's form shows that a person asked for it.
        )
        # `preview_attempt` gives the ruling that `attempt` would give, without counting the post.
        preview = policy.preview_attempt(channel, post.text, time.monotonic(), details)
        if preview.notice or preview.duplicate or preview.broadcast:
            # The post is about to be refused. First look for a message from a person who may have asked for it.
            await self.listener.catch_up(self._service.find_readable_channel(request))
        now = time.monotonic()
        ruling = policy.attempt(channel, post.text, now, details)
        # Excuse the later parts of a long model reply that ended normally, so that they do not count toward a
        # flood. If the reply is still streaming, put its number in the event instead. The watchdog then
        # decides once the reply has ended.
        excused = ruling.is_awaited or (model_reply.is_later_part and model_reply.state == "ended")
        event = GuardEvent("sent", channel=channel, clock=now, excused=excused, cause=_name_cause(ruling))
        if model_reply.is_later_part and model_reply.state == "streaming":
            event = event._replace(reply=model_reply.reply)
        if not ruling.allowed:
            event = event._replace(kind="withheld", why=ruling.why, text=post.text)
        if ruling.notice:
            self._report(GuardEvent("breaker", channel=channel, why=ruling.why))
        self._report(event)
        return now, ruling

    async def _post_notice(self, request: BotRequest, post: OutgoingMessage, notice: str) -> None:
        answer = await self._client.send(self._service.make_notice_request(request, post, notice))
        if not answer.ok:
            why = f"the breaker's notice could not be posted: status {answer.status}"
            self._report(GuardEvent("warning", channel=post.channel, why=why))

    async def _fetch(self, incoming: IncomingRequest) -> tuple[aiohttp.ClientResponse, bytes]:
        async with self._client.upstream.forward(
            incoming, self._choose_origin(incoming), decode=True
        ) as response:
            return response, await read_limited(response.content, RESPONSE_LIMIT)

    def _record_failure(
        self, post: OutgoingMessage, at: float, ruling: Ruling, *, is_surely_lost: bool
    ) -> None:
        forgiven = self._policy.failed(
            post.channel, at, ruling, is_surely_lost=is_surely_lost, messages=post.messages
        )
        if is_surely_lost:
            self._report(GuardEvent("failed", channel=post.channel, clock=at, excused=forgiven))

    def _choose_origin(self, incoming: IncomingRequest) -> str:
        return self._service.choose_origin(self._client.origin, incoming.path)

    def _report(self, event: GuardEvent) -> None:
        self._state.report(event._replace(route=self._client.route))


def _name_cause(ruling: Ruling) -> str:
    if ruling.broadcast:
        return "broadcast"
    if ruling.duplicate:
        return "duplicate"
    return ""
