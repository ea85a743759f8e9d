"""Every request to the proxy arrives here, and is either refused or passed to the right handler."""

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
from shearpin.guard.proxy.control import CONTROL_CALLS, handle_control_call
from shearpin.guard.proxy.model_handler import ModelHandler
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy.upstream import (
    IncomingRequest,
    UpstreamClient,
    make_error_response,
    make_json_response,
)
from shearpin.guard.services import SERVICES

# This splits a request such as `/openai/v1/responses?x=1` into the route's name and the rest.
_TARGET = re.compile(r"/([a-z]+)((?:[/?].*)?)", re.DOTALL)
# This captures the token in a path of Telegram's, of a Discord webhook or interaction, or of a Slack webhook.
_SECRET_IN_PATH = re.compile(r"/bot([^/]+)|/(?:webhooks|interactions)/\d+/([^/]+)|/services/.*/([^/]+)")
# This matches the end of a path at which some API generates text, such as `/api/generate`.
_GENERATION_PATH = re.compile(
    r"/(completions?|interactions|generate|chat|runs|batches)$|:(streamR|r)awPredict$"
)
_KEY_HEADERS = ("Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key")


class ProxyServer:
    def __init__(self, state: ProxyState) -> None:
        self._state, self._upstream = state, UpstreamClient(state)
        self._models = ModelHandler(state, self._upstream)
        self._chats = {
            route: ChatHandler(state, ChatClient(route, SERVICES[route](), self._upstream, origin))
            for route, origin in state.setup.upstreams.items()
            if route in SERVICES
        }
        self._bodies = BodyReader()
        self._warned_endings: set[str] = set()

    async def __call__(self, http: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self._state.tasks.add(task)
        try:
            return await self._handle(http)
        except (aiohttp.ClientError, OSError) as error:
            # Leave out the error's own message. It quotes the path, which contains Telegram's token.
            return _abort_response(http, f"the upstream did not answer ({type(error).__name__})")
        except Exception as error:
            return _abort_response(http, self._state.report_bug(error))
        finally:
            self._state.tasks.discard(task)

    async def close(self) -> None:
        self._state.stop_traffic()
        await self._upstream.close()

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        state = self._state
        upstreams = state.setup.upstreams
        target = _TARGET.fullmatch(http.raw_path)
        route, rest = target.groups() if target else ("", "")
        if route == "healthz":
            return make_json_response(200, {"ok": True})
        # Refuse requests from browsers, so that a web page cannot reach services that only local programs
        # can. Allow `Origin` on a chat socket, because the bots' libraries send that header there too.
        is_chat_socket = route in self._chats and _is_socket(http)
        if "Sec-Fetch-Site" in http.headers or ("Origin" in http.headers and not is_chat_socket):
            return make_error_response(403, "requests from a web page are refused")
        if route in CONTROL_CALLS:
            return await handle_control_call(http, route, state, self._chats)
        segments = [part for part in unquote(rest.partition("?")[0]).split("/") if part]
        if route not in upstreams or {".", ".."} & set(segments):
            return make_error_response(
                404, f"no such route; a path starts with one of /{', /'.join(upstreams)}"
            )
        if (route, segments) == ("anthropic", ["messages"]) and URL(upstreams[route]).path == "/":
            # Add the missing /v1. Vercel's AI SDK assumes that ANTHROPIC_BASE_URL already ends in it.
            rest = "/v1" + rest
        state.report(GuardEvent("traffic", route=route))
        try:
            async with self._bodies.read_body(http) as body:
                return await self._route(IncomingRequest(http, route, rest, "/" + "/".join(segments), body))
        except UnreadableBody as error:
            state.report(GuardEvent("refused", route=route, why=error.why, cause="size"))
            return make_error_response(error.status, error.why)

    async def _route(self, incoming: IncomingRequest) -> web.StreamResponse:
        http, chat = incoming.http, self._chats.get(incoming.route)
        self._collect_secrets(incoming)
        if self._state.stopped:
            why = "the guard has been stopped"
            if chat:
                return chat.refuse(chat.read_request(incoming), why)
            return make_error_response(400, why)
        if chat and _is_socket(http):
            return await chat.sockets.handle(incoming)
        if chat:
            return await chat.handle(incoming)
        if _is_socket(http):
            # Answer with status 426, which makes Codex fall back to HTTP at once.
            return make_error_response(426, "a reply over a WebSocket cannot be capped; use HTTP")
        capped_body, limits = None, self._state.setup.model
        if http.method == "POST":
            if api := find_model_api(incoming.path):
                return await self._models.handle(incoming, api)
            if _GENERATION_PATH.search(incoming.path):
                tokens = limits.max_output_tokens + limits.thinking_tokens
                capped_body = limit_only.cap_request(incoming.path, bytes(incoming.body), tokens)
            if capped_body is None:
                self._warn_if_uncapped(incoming)
        return await self._upstream.pass_through(
            incoming, self._state.setup.upstreams[incoming.route], capped_body
        )

    def _collect_secrets(self, incoming: IncomingRequest) -> None:
        """Register the secrets in a request's headers, query and path, so that they are kept out of the log."""
        secrets = [*map(incoming.http.headers.get, _KEY_HEADERS), incoming.http.query.get("key")]
        if match := _SECRET_IN_PATH.search(incoming.path):
            secrets += match.groups()
        for secret in filter(None, secrets):
            self._state.add_secret(secret)

    def _warn_if_uncapped(self, incoming: IncomingRequest) -> None:
        ending = _GENERATION_PATH.search(incoming.path)
        if ending and ending[0] not in self._warned_endings:
            self._warned_endings.add(ending[0])
            why = f"replies to …{ending[0]} are not capped: the guard does not know that API"
            self._state.report(GuardEvent("warning", route=incoming.route, why=why))


def _is_socket(http: web.BaseRequest) -> bool:
    return http.headers.get("Upgrade", "").lower() == "websocket"


def _abort_response(http: web.BaseRequest, why: str) -> web.StreamResponse:
    """Return a 502 error. If the response has already begun, close the connection, as the upstream did."""
    if http.writer.output_size and http.transport:
        http.transport.close()
    # The failure may be brief, so let the client retry.
    return make_error_response(502, why, forbids_retry=False)
