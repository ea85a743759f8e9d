"""This module sends the guard's own requests to a chat service, using the bot's token."""

import asyncio
import json
from typing import NamedTuple

import aiohttp
from yarl import URL

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.proxy.upstream import UpstreamClient, read_limited
from shearpin.guard.services.base import ChatService, GuardRequest

RESPONSE_LIMIT = 16_000_000
_TIMEOUT_SECONDS = 3.0
# Discord's firewall rejects a bot whose user agent is not in this form.
_USER_AGENT = "DiscordBot (shearpin, 1)"


class ChatResponse(NamedTuple):
    status: int
    """The HTTP status, or 0 if there was no response."""
    value: object = None
    retry_after: float = 0

    @property
    def ok(self) -> bool:
        """True if the request succeeded. Slack reports a failure with status 200 and `"ok": false`."""
        return 200 <= self.status < 300 and JsonObject(self.value).raw.get("ok") is not False

    @classmethod
    def parse(cls, status: int, body: bytes, retry_after: str = "") -> "ChatResponse":
        try:
            return cls(status, json.loads(body), float(retry_after or 0))
        except (ValueError, RecursionError):
            return cls(status)


class ChatClient(NamedTuple):
    """One chat service, with the route, client and origin through which it is reached."""

    route: str
    service: ChatService
    upstream: UpstreamClient
    origin: str

    async def send(self, request: GuardRequest) -> ChatResponse:
        headers = {"User-Agent": _USER_AGENT}
        if request.authorization:
            headers["Authorization"] = request.authorization
        body = b""
        if request.body:
            headers["Content-Type"] = "application/json; charset=utf-8"
            body = json.dumps(request.body).encode()
        base = URL(self.service.choose_origin(self.origin, request.path))
        url = base.with_path(base.path.rstrip("/") + request.path).with_query(request.query)
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                self.upstream.send(request.method, url, headers, body, decode=True) as response,
            ):
                data = await read_limited(response.content, RESPONSE_LIMIT)
                return ChatResponse.parse(response.status, data, response.headers.get("Retry-After", ""))
        except (aiohttp.ClientError, TimeoutError):
            return ChatResponse(status=0)
