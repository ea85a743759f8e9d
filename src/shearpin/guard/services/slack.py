"""Slack: the Web API, incoming webhooks, and Socket Mode."""

import re
from collections.abc import Mapping
from contextlib import suppress

from shearpin.core.digests import digest
from shearpin.core.lenient_json import JsonObject
from shearpin.guard.services.base import (
    BotRequest,
    ChatService,
    GuardRequest,
    IncomingMessage,
    OutgoingMessage,
    ReadableChannel,
    posting,
)

_HOOKS = ("/services/", "/commands/", "/actions/", "/workflows/", "/triggers/")
_POSTS = re.compile(
    r"chat\.(postmessage|postephemeral|schedulemessage|memessage|startstream)"
    r"|files\.(upload|completeuploadexternal|remote\.share)"
)
_EDITS = ("chat.update", "chat.appendstream")
_TYPED = ("", "file_share", "thread_broadcast", "me_message")


class Slack(ChatService):
    # `conversations.history` allows 50 requests a minute.
    pace = 1.5
    # It carries only the events that the app has subscribed to, which may be just its mentions.
    socket_has_all = False
    channel_id = re.compile(r"[CDG][A-Z0-9_]+")

    def post(self, request: BotRequest) -> OutgoingMessage | None:
        method, channel = _method(request), _channel(request.fields)
        if request.path.startswith(_HOOKS):
            return posting(f"webhook {digest(request.path, 8)}", request.fields)
        if channel and (method in _EDITS or _POSTS.fullmatch(method)):
            message = request.fields.text("ts" if method in _EDITS else "thread_ts")
            return posting(channel, request.fields, message, edit=method in _EDITS)
        return None

    def refusal(self, request: BotRequest, why: str) -> tuple[int, Mapping[str, object]]:
        # Slack's Node client sends again after any status but 200.
        status = 403 if request.path.startswith(_HOOKS) else 200
        return status, {"ok": False, "error": "restricted_action", "response_metadata": {"messages": [why]}}

    def notice(self, request: BotRequest, post: OutgoingMessage, text: str) -> GuardRequest:
        if request.path.startswith(_HOOKS):
            return GuardRequest("POST", request.path, body={"text": text})
        thread = {"thread_ts": moment} if (moment := request.fields.text("thread_ts")) else {}
        path = f"{request.path.rpartition('/')[0]}/chat.postMessage"
        return GuardRequest(
            "POST", path, _token(request), body={"channel": post.channel, "text": text} | thread
        )

    def channel_of(self, answer: JsonObject) -> str:
        return answer.text("channel")

    def place(self, request: BotRequest) -> ReadableChannel | None:
        channel, token = _channel(request.fields), _token(request)
        return (
            ReadableChannel(channel, request.fields.text("thread_ts"), token)
            if token and self.channel_id.fullmatch(channel)
            else None
        )

    def token(self, request: BotRequest) -> str:
        # The one that opens a socket can do nothing else.
        return "" if self.names_socket(request) else _token(request)

    def look(self, place: ReadableChannel, after: str, since: float) -> GuardRequest:
        query = {"channel": place.channel, "limit": "100"}
        if place.thread:
            query |= {"ts": place.thread, "oldest": after or f"{since:.6f}"}
            return GuardRequest("GET", "/api/conversations.replies", place.token, query)
        return GuardRequest(
            "GET", "/api/conversations.history", place.token, query | ({"oldest": after} if after else {})
        )

    def history(self, place: ReadableChannel, answer: object) -> tuple[list[IncomingMessage], str]:
        found = sorted(JsonObject(answer).each("messages"), key=lambda message: _sent(message) or 0)
        # A thread's answer always starts with its first message, however old.
        found = [message for message in found if message.text("ts") != place.thread]
        said = (self._message(message, place.channel) for message in found)
        return list(filter(None, said)), found[-1].text("ts") if found else ""

    def asks_who(self, request: BotRequest) -> bool:
        return _method(request) == "auth.test"

    def names_socket(self, request: BotRequest) -> bool:
        return _method(request) == "apps.connections.open"

    def in_socket(self, event: JsonObject) -> IncomingMessage | None:
        payload = event["payload"]
        if event.text("type") == "slash_commands":
            text = f"{payload.text('command')} {payload.text('text')}"
            return IncomingMessage(
                payload.text("channel_id"), payload.text("trigger_id"), payload.text("user_id"), text, None
            )
        if event.text("type") == "interactive":
            return IncomingMessage(
                payload["channel"].text("id"), event.text("envelope_id"), payload["user"].text("id"), "", None
            )
        said = payload["event"]
        return (
            self._message(said, said.text("channel"))
            if said.text("type") in ("message", "app_mention")
            else None
        )

    def origin(self, upstream: str, path: str, *, socket: bool = False) -> str:
        return (
            "https://hooks.slack.com"
            if upstream == "https://slack.com" and path.startswith(_HOOKS)
            else upstream
        )

    def _message(self, said: JsonObject, channel: str) -> IncomingMessage | None:
        if said.text("bot_id") or not said.text("user") or said.text("subtype") not in _TYPED:
            return None
        text = said.text("text")
        mentioned = said.text("type") == "app_mention" or (bool(self.me) and f"<@{self.me}" in text)
        addressed = mentioned or channel.startswith("D")
        return IncomingMessage(
            channel, said.text("ts"), said.text("user"), text, _sent(said), addressed=addressed
        )


def _method(request: BotRequest) -> str:
    return request.path.rpartition("/")[2].lower()


def _channel(fields: JsonObject) -> str:
    return fields.first("channel", "channel_id", "channels").split(",")[0].strip().removeprefix("#")


def _token(request: BotRequest) -> str:
    return request.authorization or (
        request.fields.text("token") and f"Bearer {request.fields.text('token')}"
    )


def _sent(said: JsonObject) -> float | None:
    with suppress(ValueError):
        return float(said.text("ts"))
    return None
