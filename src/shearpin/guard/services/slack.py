"""This module describes Slack: its Web API, incoming webhooks, and Socket Mode.

In Slack's API, `ts` is both a message's id and its time of sending, and `thread_ts` is that of a thread's
first message.
"""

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
    make_outgoing_message,
)

_WEBHOOK_PATHS = ("/services/", "/commands/", "/actions/", "/workflows/", "/triggers/")
# This matches the lower-cased name of each method that posts something, such as `chat.postmessage`.
_POSTS = re.compile(
    r"chat\.(postmessage|postephemeral|schedulemessage|memessage|startstream)"
    r"|files\.(upload|completeuploadexternal|remote\.share)"
)
_EDITS = ("chat.update", "chat.appendstream")
_SUBTYPES_TYPED_BY_A_PERSON = ("", "file_share", "thread_broadcast", "me_message")


class Slack(ChatService):
    # `conversations.history` allows 50 requests a minute.
    poll_interval = 1.5
    # A socket carries only the events that the app has subscribed to, which may be just its mentions.
    socket_carries_everything = False
    channel_id_pattern = re.compile(r"[CDG][A-Z0-9_]+")

    def read_post(self, request: BotRequest) -> OutgoingMessage | None:
        method, channel = _read_method(request), _read_channel(request.fields)
        if request.path.startswith(_WEBHOOK_PATHS):
            return make_outgoing_message(f"webhook {digest(request.path, 8)}", request.fields)
        if channel and method in _EDITS:
            return make_outgoing_message(channel, request.fields, request.fields.text("ts"), edit=True)
        if channel and _POSTS.fullmatch(method):
            return make_outgoing_message(channel, request.fields, request.fields.text("thread_ts"))
        return None

    def make_refusal(self, request: BotRequest, why: str) -> tuple[int, Mapping[str, object]]:
        # Refuse an API call with status 200, because Slack's Node client retries after any other status.
        status = 403 if request.path.startswith(_WEBHOOK_PATHS) else 200
        return status, {"ok": False, "error": "restricted_action", "response_metadata": {"messages": [why]}}

    def make_notice_request(self, request: BotRequest, post: OutgoingMessage, text: str) -> GuardRequest:
        if request.path.startswith(_WEBHOOK_PATHS):
            return GuardRequest("POST", request.path, body={"text": text})
        body = {"channel": post.channel, "text": text}
        if thread := request.fields.text("thread_ts"):
            body["thread_ts"] = thread
        path = f"{request.path.rpartition('/')[0]}/chat.postMessage"
        return GuardRequest("POST", path, _read_token(request), body=body)

    def read_channel_id(self, response: JsonObject) -> str:
        return response.text("channel")

    def find_readable_channel(self, request: BotRequest) -> ReadableChannel | None:
        channel, token = _read_channel(request.fields), _read_token(request)
        if token and self.channel_id_pattern.fullmatch(channel):
            return ReadableChannel(channel, request.fields.text("thread_ts"), token)
        return None

    def find_token(self, request: BotRequest) -> str:
        if self.asks_for_socket_url(request):
            # The token that opens a socket can do nothing else.
            return ""
        return _read_token(request)

    def make_history_request(self, channel: ReadableChannel, after: str, since: float) -> GuardRequest:
        query = {"channel": channel.id, "limit": "100"}
        if channel.thread:
            query |= {"ts": channel.thread, "oldest": after or f"{since:.6f}"}
            return GuardRequest("GET", "/api/conversations.replies", channel.token, query)
        if after:
            query["oldest"] = after
        return GuardRequest("GET", "/api/conversations.history", channel.token, query)

    def read_history(self, channel: ReadableChannel, response: object) -> tuple[list[IncomingMessage], str]:
        entries = sorted(
            JsonObject(response).objects("messages"), key=lambda entry: _read_sent_time(entry) or 0
        )
        # Drop the thread's first message, which its history always includes, however old that message is.
        entries = [entry for entry in entries if entry.text("ts") != channel.thread]
        if not entries:
            return [], ""
        messages = (self._read_message(entry, channel.id) for entry in entries)
        return list(filter(None, messages)), entries[-1].text("ts")

    def asks_for_account(self, request: BotRequest) -> bool:
        return _read_method(request) == "auth.test"

    def asks_for_socket_url(self, request: BotRequest) -> bool:
        return _read_method(request) == "apps.connections.open"

    def read_socket_event(self, event: JsonObject) -> IncomingMessage | None:
        payload = event["payload"]
        if event.text("type") == "slash_commands":
            text = f"{payload.text('command')} {payload.text('text')}"
            return IncomingMessage(
                payload.text("channel_id"),
                payload.text("trigger_id"),
                payload.text("user_id"),
                text,
                sent=None,
            )
        if event.text("type") == "interactive":
            return IncomingMessage(
                payload["channel"].text("id"),
                event.text("envelope_id"),
                payload["user"].text("id"),
                text="",
                sent=None,
            )
        data = payload["event"]
        if data.text("type") in ("message", "app_mention"):
            return self._read_message(data, data.text("channel"))
        return None

    def choose_origin(self, upstream: str, path: str, *, socket: bool = False) -> str:
        if upstream == "https://slack.com" and path.startswith(_WEBHOOK_PATHS):
            return "https://hooks.slack.com"
        return upstream

    def _read_message(self, data: JsonObject, channel: str) -> IncomingMessage | None:
        if (
            data.text("bot_id")
            or not data.text("user")
            or data.text("subtype") not in _SUBTYPES_TYPED_BY_A_PERSON
        ):
            return None
        text = data.text("text")
        mentioned = data.text("type") == "app_mention" or (bool(self.bot_id) and f"<@{self.bot_id}" in text)
        # The id of a direct-message channel starts with D.
        addressed = mentioned or channel.startswith("D")
        return IncomingMessage(
            channel, data.text("ts"), data.text("user"), text, _read_sent_time(data), addressed=addressed
        )


def _read_method(request: BotRequest) -> str:
    return request.path.rpartition("/")[2].lower()


def _read_channel(fields: JsonObject) -> str:
    return fields.first_text("channel", "channel_id", "channels").split(",")[0].strip().removeprefix("#")


def _read_token(request: BotRequest) -> str:
    if request.authorization:
        return request.authorization
    if token := request.fields.text("token"):
        return f"Bearer {token}"
    return ""


def _read_sent_time(data: JsonObject) -> float | None:
    with suppress(ValueError):
        return float(data.text("ts"))
    return None
