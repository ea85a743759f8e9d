"""This module handles the calls that need the guard's token.

`/stop` ends all traffic, `/interrupt` ends the model's replies that are under way, and `/heard` tells the
guard that a person has written in a channel.
"""

import hmac
import time
from collections.abc import Mapping

from aiohttp import web

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy.chat_handler import ChatHandler
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy.upstream import make_error_response, make_json_response, read_limited
from shearpin.guard.services.base import IncomingMessage

CONTROL_CALLS = ("stop", "interrupt", "heard")


async def handle_control_call(
    http: web.BaseRequest, call: str, state: ProxyState, chats: Mapping[str, ChatHandler]
) -> web.Response:
    if http.method != "POST":
        return make_error_response(405, f"/{call} takes POST")
    scheme, _, token = http.headers.get("Authorization", "").partition(" ")
    token_matches = hmac.compare_digest(token.strip().encode(errors="replace"), state.setup.token.encode())
    if scheme.lower() != "bearer" or not token_matches:
        return make_error_response(
            401, "this needs the header `Authorization: Bearer TOKEN`, with the guard's token"
        )
    if call == "heard":
        return _handle_heard(JsonObject.parse(await read_limited(http.content, 4096)), chats)
    if call == "interrupt":
        return make_json_response(200, {"interrupted": state.interrupt("a person wrote", time.monotonic())})
    return await _handle_stop(http, state)


def _handle_heard(body: JsonObject, chats: Mapping[str, ChatHandler]) -> web.Response:
    chat = chats.get(body.text("route"))
    if not chat or not body.id("channel"):
        return make_error_response(400, '/heard takes a body such as {"route": "telegram", "channel": "42"}')
    message = IncomingMessage(body.id("channel"), body.id("message"), body.id("author"), text="", sent=None)
    chat.listener.note_message(message, time.monotonic())
    return make_json_response(200, {"heard": True})


async def _handle_stop(http: web.BaseRequest, state: ProxyState) -> web.Response:
    state.stop_traffic()
    response = make_json_response(200, {"stopped": True})
    try:
        # Respond before telling the watchdog, because the watchdog kills this process too.
        await response.prepare(http)
        await response.write_eof()
    finally:
        state.report(GuardEvent("stop", why="stopped by POST /stop", cause="http"))
    return response
