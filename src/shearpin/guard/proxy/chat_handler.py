"""Requests to one chat service: those that post are ruled on, and those that bring messages are read."""

import asyncio
import json
import time

import aiohttp
from aiohttp import web

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.chat import About, ChatPolicy, Ruling
from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy.chat_client import ANSWER_LIMIT, ChatClient, ChatResponse
from shearpin.guard.proxy.chat_listener import ChatListener
from shearpin.guard.proxy.socket_relay import SocketRelay
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy.upstream import IncomingRequest, answered, json_answer, read
from shearpin.guard.services.base import BotRequest, OutgoingMessage
from shearpin.guard.services.forms import parameters
from shearpin.guard.windows import RecentDict

TEXT_LIMIT = 100_000
"""Characters of a withheld message that are kept. No service takes half as many."""


class ChatHandler:
    def __init__(self, hub: ProxyState, line: ChatClient) -> None:
        self._hub, self._line, self._service = hub, line, line.service
        self._policy = ChatPolicy(hub.setup.chat, hub.broadcasts)
        for attempt in hub.setup.before_crash:
            if attempt.route == line.route:
                self._policy.recall(attempt.channel, attempt.clock, sent=attempt.sent)
        self.listener = ChatListener(hub, line, self._policy)
        self.sockets = SocketRelay(line, self.listener)
        self._ids: RecentDict[str, str] = RecentDict(10_000)
        """The channel behind each name, webhook and user that was posted to."""

    def read(self, incoming: IncomingRequest) -> BotRequest:
        http = incoming.http
        fields = parameters(
            http.rel_url.raw_query_string, http.headers.get("Content-Type", ""), bytes(incoming.body)
        )
        self._hub.secret(fields.text("token"))
        return BotRequest(http.method, incoming.path, fields, http.headers.get("Authorization", ""))

    def refuse(self, request: BotRequest, why: str) -> web.Response:
        return json_answer(*self._service.refusal(request, f"Shearpin's guard withheld this message: {why}"))

    async def handle(self, incoming: IncomingRequest) -> web.StreamResponse:
        service, request = self._service, self.read(incoming)
        place = service.place(request)
        self.listener.use(place, service.token(request))
        if post := service.post(request):
            return await self._post(incoming, request, post._replace(text=post.text[:TEXT_LIMIT]))
        if place and service.brings_messages(request):
            async with self.listener.bot_polling(place):
                got, body = await self._fetch(incoming)
            for message in service.history(place, JsonObject.parse(body).raw)[0]:
                self.listener.hear(message, time.monotonic())
            return answered(got, body)
        if service.names_socket(request):
            got, body = await self._fetch(incoming)
            if url := (named := JsonObject.parse(body)).text("url"):
                body = json.dumps(named.raw | {"url": self.sockets.address(incoming.http, url)}).encode()
            return answered(got, body)
        if service.asks_who(request):
            got, body = await self._fetch(incoming)
            service.meet(JsonObject.parse(body))
            return answered(got, body)
        return await self._line.upstream.pass_through(incoming, self._origin(incoming))

    async def _post(
        self, incoming: IncomingRequest, request: BotRequest, post: OutgoingMessage
    ) -> web.StreamResponse:
        name = post.channel
        if name not in self._ids and (ask := self._service.locate(request)):
            self._ids[name] = self._service.channel_of(JsonObject((await self._line.ask(ask)).value)) or name
        counted = post._replace(channel=self._ids.get(name, name))
        if post.edit:
            return await self._edit(incoming, request, counted)
        now, ruling = await self._rule(request, counted)
        if ruling.notice:
            await asyncio.shield(self._hub.start(self._announce(request, post, ruling.notice)))
        if not ruling.allowed:
            return self.refuse(request, ruling.why)
        try:
            got, body = await self._fetch(incoming)
        except aiohttp.ClientError as error:
            self._failed(counted, now, ruling, for_sure=isinstance(error, aiohttp.ClientConnectorError))
            raise
        if (answer := ChatResponse.of(got.status, body)).ok:
            self._learn(request, name, counted.channel, JsonObject(answer.value))
        else:
            self._failed(counted, now, ruling, for_sure=True)
        return answered(got, body)

    def _learn(self, request: BotRequest, name: str, counted_as: str, answer: JsonObject) -> None:
        """A post that was taken may show who the bot is, and which channel a name stands for."""
        service = self._service
        service.meet(service.poster(request, answer))
        if (found := service.channel_of(answer)) and not service.channel_id.fullmatch(counted_as):
            self._ids[name] = found
            self._policy.rename(counted_as, found)

    async def _edit(
        self, incoming: IncomingRequest, request: BotRequest, post: OutgoingMessage
    ) -> web.StreamResponse:
        if (ruling := self._policy.edit(post.channel, time.monotonic(), post.message)).allowed:
            return await self._line.upstream.pass_through(incoming, self._origin(incoming))
        self._tell(GuardEvent("edit withheld", channel=post.channel, why=ruling.why, text=post.text))
        return self.refuse(request, ruling.why)

    async def _rule(self, request: BotRequest, post: OutgoingMessage) -> tuple[float, Ruling]:
        channel, policy = post.channel, self._policy
        echo = self._hub.echoes.match(f"{self._line.route} {channel}", post.text, time.monotonic())
        about = About(
            post.to,
            post.message,
            echo.reply,
            echo.state == "cut",
            post.messages,
            echo.question,
            post.solicited,
        )
        likely = policy.weigh(channel, post.text, time.monotonic(), about)
        if likely.notice or likely.duplicate or likely.broadcast:
            await self.listener.catch_up(self._service.place(request))
        ruling = policy.attempt(channel, post.text, now := time.monotonic(), about)
        excused = ruling.wanted or (echo.further and echo.state == "ended")
        news = GuardEvent("sent", channel=channel, clock=now, excused=excused, cause=_cause(ruling))
        if echo.further and echo.state == "streaming":
            news = news._replace(reply=echo.reply)
        if ruling.notice:
            self._tell(GuardEvent("breaker", channel=channel, why=ruling.why))
        self._tell(news if ruling.allowed else news._replace(kind="withheld", why=ruling.why, text=post.text))
        return now, ruling

    async def _announce(self, request: BotRequest, post: OutgoingMessage, notice: str) -> None:
        if not (answer := await self._line.ask(self._service.notice(request, post, notice))).ok:
            why = f"the breaker's notice could not be posted: status {answer.status}"
            self._tell(GuardEvent("warning", channel=post.channel, why=why))

    async def _fetch(self, incoming: IncomingRequest) -> tuple[aiohttp.ClientResponse, bytes]:
        async with self._line.upstream.forward(incoming, self._origin(incoming), decode=True) as got:
            return got, await read(got.content, ANSWER_LIMIT)

    def _failed(self, post: OutgoingMessage, at: float, ruling: Ruling, *, for_sure: bool) -> None:
        forgiven = self._policy.failed(post.channel, at, ruling, for_sure=for_sure, messages=post.messages)
        if for_sure:
            self._tell(GuardEvent("failed", channel=post.channel, clock=at, excused=forgiven))

    def _origin(self, incoming: IncomingRequest) -> str:
        return self._service.origin(self._line.origin, incoming.path)

    def _tell(self, news: GuardEvent) -> None:
        self._hub.tell(news._replace(route=self._line.route))


def _cause(ruling: Ruling) -> str:
    if ruling.broadcast:
        return "broadcast"
    return "duplicate" if ruling.duplicate else ""
