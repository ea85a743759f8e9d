"""The calls that need the guard's token."""

import hmac
import time
from collections.abc import Mapping

from aiohttp import web

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.events import GuardEvent
from shearpin.guard.proxy.chat_handler import ChatHandler
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy.upstream import json_answer, problem, read
from shearpin.guard.services.base import IncomingMessage

CALLS = ("stop", "interrupt", "heard")


async def control(
    http: web.BaseRequest, call: str, hub: ProxyState, chats: Mapping[str, ChatHandler]
) -> web.Response:
    if http.method != "POST":
        return problem(405, f"/{call} takes POST")
    scheme, _, token = http.headers.get("Authorization", "").partition(" ")
    right = hmac.compare_digest(token.strip().encode(errors="replace"), hub.setup.token.encode())
    if scheme.lower() != "bearer" or not right:
        return problem(401, "this needs the header `Authorization: Bearer TOKEN`, with the guard's token")
    if call == "heard":
        return _heard(JsonObject.parse(await read(http.content, 4096)), chats)
    if call == "interrupt":
        return json_answer(200, {"interrupted": hub.interrupt("a person wrote", time.monotonic())})
    return await _stop(http, hub)


def _heard(said: JsonObject, chats: Mapping[str, ChatHandler]) -> web.Response:
    if not (chat := chats.get(said.text("route"))) or not said.id("channel"):
        return problem(400, '/heard takes a body such as {"route": "telegram", "channel": "42"}')
    message = IncomingMessage(said.id("channel"), said.id("message"), said.id("author"), "", None)
    chat.listener.spoke(message, time.monotonic())
    return json_answer(200, {"heard": True})


async def _stop(http: web.BaseRequest, hub: ProxyState) -> web.Response:
    hub.shut()
    response = json_answer(200, {"stopped": True})
    try:
        # Before the watchdog hears, since it kills this process too.
        await response.prepare(http)
        await response.write_eof()
    finally:
        hub.tell(GuardEvent("stop", why="stopped by POST /stop", cause="http"))
    return response
