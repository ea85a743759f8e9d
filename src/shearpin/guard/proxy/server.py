"""The proxy's front door: what is turned away, and which part gets the rest."""

import asyncio
import re
from urllib.parse import unquote

import aiohttp
from aiohttp import web
from yarl import URL

from shearpin.guard.events import GuardEvent
from shearpin.guard.model_apis import find_model_api, limit_only
from shearpin.guard.proxy.bodies import BodyReader, UnreadableBody
from shearpin.guard.proxy.chat_client import ChatClient
from shearpin.guard.proxy.chat_handler import ChatHandler
from shearpin.guard.proxy.control import CALLS, control
from shearpin.guard.proxy.model_handler import ModelHandler
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy.upstream import IncomingRequest, UpstreamClient, json_answer, problem
from shearpin.guard.services import SERVICES

_TARGET = re.compile(r"/([a-z]+)((?:[/?].*)?)", re.DOTALL)
_IN_PATH = re.compile(r"/bot([^/]+)|/(?:webhooks|interactions)/\d+/([^/]+)|/services/.*/([^/]+)")
_GENERATES = re.compile(r"/(completions?|interactions|generate|chat|runs|batches)$|:(streamR|r)awPredict$")
_KEY_HEADERS = ("Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key")


class ProxyServer:
    def __init__(self, hub: ProxyState) -> None:
        self._hub, self._upstream = hub, UpstreamClient(hub)
        self._models = ModelHandler(hub, self._upstream)
        self._chats = {
            route: ChatHandler(hub, ChatClient(route, SERVICES[route](), self._upstream, origin))
            for route, origin in hub.setup.upstreams.items()
            if route in SERVICES
        }
        self._bodies = BodyReader()
        self._uncapped: set[str] = set()

    async def __call__(self, http: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self._hub.work.add(task)
        try:
            return await self._handle(http)
        except (aiohttp.ClientError, OSError) as error:
            # Never the error's own words, which quote the path and so Telegram's token.
            return _broken(http, f"the upstream did not answer ({type(error).__name__})")
        except Exception as error:
            return _broken(http, self._hub.tell_bug(error))
        finally:
            self._hub.work.discard(task)

    async def close(self) -> None:
        self._hub.shut()
        await self._upstream.close()

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        hub, upstreams, target = self._hub, self._hub.setup.upstreams, _TARGET.fullmatch(http.raw_path)
        route, rest = target.groups() if target else ("", "")
        if route == "healthz":
            return json_answer(200, {"ok": True})
        # A page must not reach what only this machine can. Libraries too give a socket's origin.
        any_origin = route in self._chats and _is_socket(http)
        if "Sec-Fetch-Site" in http.headers or ("Origin" in http.headers and not any_origin):
            return problem(403, "requests from a web page are refused")
        if route in CALLS:
            return await control(http, route, hub, self._chats)
        segments = [part for part in unquote(rest.partition("?")[0]).split("/") if part]
        if route not in upstreams or {".", ".."} & set(segments):
            return problem(404, f"no such route; a path starts with one of /{', /'.join(upstreams)}")
        if (route, segments) == ("anthropic", ["messages"]) and URL(upstreams[route]).path == "/":
            # Vercel's AI SDK reads ANTHROPIC_BASE_URL too, and expects it to end in /v1.
            rest = "/v1" + rest
        hub.tell(GuardEvent("traffic", route=route))
        try:
            async with self._bodies.of(http) as body:
                return await self._route(IncomingRequest(http, route, rest, "/" + "/".join(segments), body))
        except UnreadableBody as error:
            hub.tell(GuardEvent("refused", route=route, why=error.why, cause="size"))
            return problem(error.status, error.why)

    async def _route(self, incoming: IncomingRequest) -> web.StreamResponse:
        http, chat, found = incoming.http, self._chats.get(incoming.route), _IN_PATH.search(incoming.path)
        keys = [
            *map(http.headers.get, _KEY_HEADERS),
            http.query.get("key"),
            *(found.groups() if found else ()),
        ]
        for key in filter(None, keys):
            self._hub.secret(key)
        if self._hub.stopped:
            why = "the guard has been stopped"
            return chat.refuse(chat.read(incoming), why) if chat else problem(400, why)
        if chat:
            return await (chat.sockets.handle(incoming) if _is_socket(http) else chat.handle(incoming))
        if _is_socket(http):
            # Codex falls back to HTTP at once on this status.
            return problem(426, "a reply over a WebSocket cannot be capped; use HTTP")
        capped, limits = None, self._hub.setup.model
        if http.method == "POST":
            if wire := find_model_api(incoming.path):
                return await self._models.handle(incoming, wire)
            if _GENERATES.search(incoming.path):
                tokens = limits.max_output_tokens + limits.thinking_tokens
                capped = limit_only.capped(incoming.path, bytes(incoming.body), tokens)
            if capped is None:
                self._warn_if_uncapped(incoming)
        return await self._upstream.pass_through(incoming, self._hub.setup.upstreams[incoming.route], capped)

    def _warn_if_uncapped(self, incoming: IncomingRequest) -> None:
        if (found := _GENERATES.search(incoming.path)) and found[0] not in self._uncapped:
            self._uncapped.add(found[0])
            why = f"replies to …{found[0]} are not capped: the guard does not know that API"
            self._hub.tell(GuardEvent("warning", route=incoming.route, why=why))


def _is_socket(http: web.BaseRequest) -> bool:
    return http.headers.get("Upgrade", "").lower() == "websocket"


def _broken(http: web.BaseRequest, why: str) -> web.StreamResponse:
    """An answer that has begun can only break off, as the upstream's did."""
    if http.writer.output_size and http.transport:
        http.transport.close()
    return problem(502, why, final=False)
