"""The guard's own requests to a chat service, made with the bot's token."""

import asyncio
import json
from typing import NamedTuple

import aiohttp
from yarl import URL

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.proxy.upstream import UpstreamClient, read
from shearpin.guard.services.base import ChatService, GuardRequest

ANSWER_LIMIT = 16_000_000
_TIMEOUT = 3.0
# Discord's firewall turns away a bot that does not name itself in this form.
_AGENT = "DiscordBot (shearpin, 1)"


class ChatResponse(NamedTuple):
    status: int
    """0 if there was none."""
    value: object = None
    retry_after: float = 0

    @property
    def ok(self) -> bool:
        """Slack says no with status 200."""
        return 200 <= self.status < 300 and JsonObject(self.value).raw.get("ok") is not False

    @classmethod
    def of(cls, status: int, body: bytes, retry_after: str = "") -> "ChatResponse":
        try:
            return cls(status, json.loads(body), float(retry_after or 0))
        except (ValueError, RecursionError):
            return cls(status)


class ChatClient(NamedTuple):
    """One chat service, and the way to it."""

    route: str
    service: ChatService
    upstream: UpstreamClient
    origin: str

    async def ask(self, ask: GuardRequest) -> ChatResponse:
        headers = {"User-Agent": _AGENT} | ({"Authorization": ask.authorization} if ask.authorization else {})
        headers |= {"Content-Type": "application/json; charset=utf-8"} if ask.body else {}
        base = URL(self.service.origin(self.origin, ask.path))
        url = base.with_path(base.path.rstrip("/") + ask.path).with_query(ask.query)
        body = json.dumps(ask.body).encode() if ask.body else b""
        try:
            async with (
                asyncio.timeout(_TIMEOUT),
                self.upstream.send(ask.method, url, headers, body, decode=True) as got,
            ):
                data = await read(got.content, ANSWER_LIMIT)
                return ChatResponse.of(got.status, data, got.headers.get("Retry-After", ""))
        except (aiohttp.ClientError, TimeoutError):
            return ChatResponse(0)
