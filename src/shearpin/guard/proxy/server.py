"""The proxy's front door: the control calls, the size limit, and which part gets a request."""

import asyncio
import hmac
import re
import time
from urllib.parse import unquote

import aiohttp
from aiohttp import web
from aiohttp.http import HttpProcessingError
from yarl import URL

from shearpin.core.loose import Fields
from shearpin.guard.happenings import Happening
from shearpin.guard.proxy.asking import Line
from shearpin.guard.proxy.chats import Chat
from shearpin.guard.proxy.hub import Hub
from shearpin.guard.proxy.models import Models
from shearpin.guard.proxy.upstream import Incoming, Upstream, json_answer, problem, read
from shearpin.guard.services import SERVICES
from shearpin.guard.services.service import Message
from shearpin.guard.setup import BODY_LIMIT
from shearpin.guard.wires import wire_for

_ALL_BODIES = 4 * BODY_LIMIT
_BODY_TIMEOUT = 120
_TARGET = re.compile(r"/([a-z]+)((?:[/?].*)?)", re.DOTALL)
_IN_PATH = re.compile(r"/bot([^/]+)|/(?:webhooks|interactions)/\d+/([^/]+)|/services/.*/([^/]+)")
_GENERATES = re.compile(r"/(completions?|interactions|generate|chat|runs|batches)$|:(streamR|r)awPredict$")
_KEY_HEADERS = ("Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key")


class Server:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._upstream = hub, Upstream(hub)
        self._models = Models(hub, self._upstream)
        self._chats = {
            route: Chat(hub, Line(route, SERVICES[route](), self._upstream, origin))
            for route, origin in hub.setup.upstreams.items()
            if route in SERVICES
        }
        self._uncapped: set[str] = set()
        self._held = 0
        """Bytes in the bodies of all the requests in flight."""

    async def __call__(self, http: web.BaseRequest) -> web.StreamResponse:
        task, body = asyncio.current_task(), bytearray()
        assert task
        self._hub.work.add(task)
        try:
            return await self._handle(http, body)
        except (aiohttp.ClientError, OSError) as error:
            # Never the error's own words, which quote the path and so Telegram's token.
            return _broken(http, f"the upstream did not answer ({type(error).__name__})")
        except Exception as error:
            return _broken(http, self._hub.tell_bug(error))
        finally:
            self._held -= len(body)
            self._hub.work.discard(task)

    async def close(self) -> None:
        self._hub.shut()
        await self._upstream.close()

    async def _handle(self, http: web.BaseRequest, body: bytearray) -> web.StreamResponse:
        hub, target = self._hub, _TARGET.fullmatch(http.raw_path)
        route, rest = target.groups() if target else ("", "")
        if route == "healthz":
            return json_answer(200, {"ok": True})
        # Only a browser sends this, and a page must not reach a server that only this machine can.
        if "Sec-Fetch-Site" in http.headers or ("Origin" in http.headers and "Upgrade" not in http.headers):
            return problem(403, "requests from a web page are refused")
        if route in ("stop", "interrupt", "heard"):
            return await self._control(http, route)
        segments = [part for part in unquote(rest.partition("?")[0]).split("/") if part]
        if route not in hub.setup.upstreams or {".", ".."} & set(segments):
            return problem(
                404, f"no such route; a path starts with one of /{', /'.join(hub.setup.upstreams)}"
            )
        if (route, segments) == ("anthropic", ["messages"]) and not URL(
            hub.setup.upstreams[route]
        ).path.strip("/"):
            # Vercel's AI SDK reads ANTHROPIC_BASE_URL too, and expects it to end in /v1.
            rest = "/v1" + rest
        hub.tell(Happening("traffic", route=route))
        if refusal := await self._receive(http, body):
            hub.tell(Happening("refused", route=route, why=refusal[1], cause="size"))
            return problem(*refusal)
        incoming = Incoming(http, route, rest, "/" + "/".join(segments), bytes(body))
        found = _IN_PATH.search(incoming.path)
        for secret in (
            *map(http.headers.get, _KEY_HEADERS),
            http.query.get("key"),
            *(found.groups() if found else ()),
        ):
            hub.secret(secret or "")
        return await self._route(incoming)

    async def _route(self, incoming: Incoming) -> web.StreamResponse:
        chat, socket = (
            self._chats.get(incoming.route),
            incoming.http.headers.get("Upgrade", "").lower() == "websocket",
        )
        if self._hub.stopped:
            why = "the guard has been stopped"
            return chat.refuse(chat.read(incoming), why) if chat else problem(400, why)
        if chat:
            return await (chat.sockets.handle(incoming) if socket else chat.handle(incoming))
        if socket:
            # Codex falls back to HTTP at once on this status.
            return problem(426, "a reply over a WebSocket cannot be capped; use HTTP")
        if incoming.http.method == "POST" and (wire := wire_for(incoming.path)):
            return await self._models.handle(incoming, wire)
        if (
            incoming.http.method == "POST"
            and (found := _GENERATES.search(incoming.path))
            and found[0] not in self._uncapped
        ):
            self._uncapped.add(found[0])
            why = f"replies to …{found[0]} are not capped: the guard does not know that API"
            self._hub.tell(Happening("warning", route=incoming.route, why=why))
        return await self._upstream.pass_through(incoming, self._hub.setup.upstreams[incoming.route])

    async def _receive(self, http: web.BaseRequest, body: bytearray) -> tuple[int, str] | None:
        """Read the body, or say why not."""
        too_large = 413, f"the request's body is over the limit of {BODY_LIMIT // 1_000_000} MB"
        if (http.content_length or 0) > BODY_LIMIT:
            return too_large
        if http.headers.get("Expect", "").lower() == "100-continue" and http.transport:
            http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        try:
            async with asyncio.timeout(_BODY_TIMEOUT):
                async for data in http.content.iter_any():
                    body += data
                    self._held += len(data)
                    if len(body) > BODY_LIMIT:
                        return too_large
                    if self._held > _ALL_BODIES:
                        return (
                            413,
                            f"the requests in flight are over the limit of {_ALL_BODIES // 1_000_000} MB",
                        )
        except (TimeoutError, web.RequestPayloadError, HttpProcessingError):
            return 400, "the request's body did not arrive whole, or cannot be decoded"
        return None

    async def _control(self, http: web.BaseRequest, call: str) -> web.StreamResponse:
        hub, (scheme, _, token) = self._hub, http.headers.get("Authorization", "").partition(" ")
        if "Origin" in http.headers:
            return problem(403, "requests from a web page are refused")
        if http.method != "POST":
            return problem(405, f"/{call} takes POST")
        right = hmac.compare_digest(token.strip().encode(errors="replace"), hub.setup.token.encode())
        if scheme.lower() != "bearer" or not right:
            return problem(401, "this needs the header `Authorization: Bearer TOKEN`, with the guard's token")
        if call == "heard":
            return self._heard(Fields.parse(await read(http.content, 4096)))
        if call == "interrupt":
            return json_answer(200, {"interrupted": hub.interrupt("a person wrote", time.monotonic())})
        hub.shut()
        response = json_answer(200, {"stopped": True})
        try:
            # Before the watchdog hears, since it kills this process too.
            await response.prepare(http)
            await response.write_eof()
        finally:
            hub.tell(Happening("stop", why="stopped by POST /stop", cause="http"))
        return response

    def _heard(self, said: Fields) -> web.Response:
        if not (chat := self._chats.get(said.text("route"))) or not said.id("channel"):
            return problem(400, '/heard takes a body such as {"route": "telegram", "channel": "42"}')
        message = Message(said.id("channel"), said.id("message"), said.id("author"), "", None)
        chat.listener.spoke(message, time.monotonic())
        return json_answer(200, {"heard": True})


def _broken(http: web.BaseRequest, why: str) -> web.StreamResponse:
    """An answer that has begun can only break off, as the upstream's did."""
    if http.writer.output_size and http.transport:
        http.transport.close()
    return problem(502, why, final=False)
