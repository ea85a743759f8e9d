"""This module describes Discord: its REST API, webhooks, interactions, and the gateway's WebSocket.

An interaction is a person's use of one of the bot's slash commands, buttons or the like.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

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
    normalise_id,
)
from shearpin.guard.windows import RecentDict

# This splits a path such as `/api/v10/channels/1/messages` into `/api`, the version and the rest.
_PATH = re.compile(r"(/api)?(/v\d+)?/(.*)", re.IGNORECASE | re.DOTALL)
_MISSING_PERMISSIONS = 50013
"""This is Discord's error code for a bot that may not post. Its clients do not retry after it."""
_CALLBACK_POSTS, _CALLBACK_EDITS = "4", "7"
"""These are the types of response to an interaction that post a message, and that edit one."""
_AUTOCOMPLETE = "4"
"""This is the type of the interaction that Discord sends while a person is still typing a command."""
_TYPES_WRITTEN_BY_A_PERSON = ("", "0", "19")
"""These are the types of a plain message and a reply. Discord itself writes messages of the other types."""
_EPOCH = 1_420_070_400
"""Discord's ids count time from the start of 2015, which is this Unix time."""
_NO_MENTIONS: Mapping[str, object] = {"allowed_mentions": {"parse": []}}


class Discord(ChatService):
    poll_interval = 0.5

    def __init__(self) -> None:
        super().__init__()
        self._base = "/api/v10"
        self._interactions: RecentDict[str, IncomingMessage] = RecentDict(2000)
        """The recent interactions, by their tokens."""

    def read_post(self, request: BotRequest) -> OutgoingMessage | None:
        fields = request.fields
        match request.method, *self._split_path(request):
            case "POST", "channels", channel, "messages" | "threads":
                return make_outgoing_message(
                    normalise_id(channel), fields, fields["message_reference"].id("message_id")
                )
            case "POST", "channels", channel, "messages", message, "threads" | "crosspost":
                # Add the source message to the fields, so that posts about two different messages are not
                # taken for duplicates.
                return make_outgoing_message(
                    normalise_id(channel), JsonObject(fields.raw | {"from": message})
                )
            case "PATCH", "channels", channel, "messages", message:
                return make_outgoing_message(normalise_id(channel), fields, message, edit=True)
            case ("POST", "webhooks", _, token) | ("POST", "webhooks", _, token, "slack" | "github"):
                return self._read_webhook_post(token, fields)
            case "PATCH", "webhooks", _, token, "messages", message:
                return self._read_webhook_post(token, fields)._replace(edit=True, message=token + message)
            case "POST", "interactions", _, token, "callback" if fields.id("type") in (
                _CALLBACK_POSTS,
                _CALLBACK_EDITS,
            ):
                return self._read_webhook_post(token, fields)._replace(
                    edit=fields.id("type") == _CALLBACK_EDITS, solicited=True
                )
        return None

    def make_refusal(self, request: BotRequest, why: str) -> tuple[int, Mapping[str, object]]:
        return 403, {"code": _MISSING_PERMISSIONS, "message": why}

    def make_notice_request(self, request: BotRequest, post: OutgoingMessage, text: str) -> GuardRequest:
        body = {"content": text, **_NO_MENTIONS}
        match self._split_path(request):
            case "webhooks", hook, token, *_:
                thread = None
                if thread_id := request.fields.id("thread_id"):
                    thread = {"thread_id": thread_id}
                return GuardRequest("POST", f"{self._base}/webhooks/{hook}/{token}", query=thread, body=body)
            case "interactions", *_:
                return GuardRequest("POST", request.path, body={"type": int(_CALLBACK_POSTS), "data": body})
        return GuardRequest(
            "POST", f"{self._base}/channels/{post.channel}/messages", request.authorization, body=body
        )

    def read_channel_id(self, response: JsonObject) -> str:
        return response.id("channel_id")

    def read_bot_account(self, request: BotRequest, response: JsonObject) -> JsonObject:
        # Learn the bot's id only from an ordinary post, whose response names the bot as the author. The
        # response to a crosspost names the original author, who may be an owner.
        match self._split_path(request):
            case "channels", _, "messages":
                return response["author"]
        return JsonObject()

    def make_channel_request(self, request: BotRequest) -> GuardRequest | None:
        match self._split_path(request):
            case "webhooks", hook, token, *_ if token not in self._interactions and not request.fields.id(
                "thread_id"
            ):
                return GuardRequest("GET", f"{self._base}/webhooks/{hook}/{token}")
        return None

    def find_readable_channel(self, request: BotRequest) -> ReadableChannel | None:
        match self._split_path(request):
            case "channels", channel, *_ if request.authorization:
                return ReadableChannel(normalise_id(channel), thread="", token=request.authorization)
        return None

    def find_token(self, request: BotRequest) -> str:
        return request.authorization

    def make_private_channel_request(self, owner: str, token: str) -> GuardRequest | None:
        if not owner.isdigit():
            return None
        return GuardRequest("POST", f"{self._base}/users/@me/channels", token, body={"recipient_id": owner})

    def make_history_request(self, channel: ReadableChannel, after: str, since: float) -> GuardRequest:
        query = {"limit": "100"}
        if after:
            query["after"] = after
        return GuardRequest("GET", f"{self._base}/channels/{channel.id}/messages", channel.token, query)

    def read_history(self, channel: ReadableChannel, response: object) -> tuple[list[IncomingMessage], str]:
        # The response is a bare list, so wrap it in an object for `JsonObject` to read.
        entries = JsonObject({"all": response}).objects("all")
        if not entries:
            return [], ""
        # Ids are numbers that grow with time. Sorting by length and then by text puts the oldest first.
        entries.sort(key=lambda entry: (len(entry.id("id")), entry.id("id")))
        messages = (
            self._read_message(JsonObject({"channel_id": channel.id} | entry.raw)) for entry in entries
        )
        return list(filter(None, messages)), entries[-1].id("id")

    def asks_for_account(self, request: BotRequest) -> bool:
        return (request.method, self._split_path(request)) == ("GET", ["users", "@me"])

    def asks_for_socket_url(self, request: BotRequest) -> bool:
        return self._split_path(request) in (["gateway"], ["gateway", "bot"])

    def read_socket_event(self, event: JsonObject) -> IncomingMessage | None:
        # A gateway event has its type in `t` and its data in `d`.
        data = event["d"]
        match event.text("t"):
            case "READY":
                self.learn_account(data["user"])
            case "MESSAGE_CREATE":
                # A gateway message without a server's id is a direct message. Polled messages never have that
                # id, so a direct message can be recognised only here.
                return self._read_message(data, private=not data.id("guild_id"))
            case "INTERACTION_CREATE" if data.id("type") != _AUTOCOMPLETE:
                channel, name = data.id("channel_id") or data["channel"].id("id"), data["data"].text("name")
                author = (data["member"]["user"] or data["user"]).id("id")
                command_text = f"/{name}" if name else ""
                interaction = IncomingMessage(
                    channel, data.id("id"), author, command_text, _read_sent_time(data)
                )
                self._interactions[data.text("token")] = interaction
                return interaction
        return None

    def choose_origin(self, upstream: str, path: str, *, socket: bool = False) -> str:
        if socket and upstream == "https://discord.com":
            return "https://gateway.discord.gg"
        return upstream

    def _split_path(self, request: BotRequest) -> list[str]:
        """Return the lower-cased segments after the API's version, and remember the version that the bot uses."""
        match = _PATH.fullmatch(request.path)
        if not match:
            return []
        if match[2]:
            self._base = (match[1] or "") + match[2]
        original = match[3].split("/")
        segments = [segment.lower() for segment in original]
        if segments[0] in ("webhooks", "interactions") and len(segments) > 2:
            # The third segment is a token, whose case matters.
            segments[2] = original[2]
        return segments

    def _read_webhook_post(self, token: str, fields: JsonObject) -> OutgoingMessage:
        """Return the message that is posted through a webhook or an interaction.

        An unknown channel is named after the token, because all of a bot's interactions have the same
        webhook id.
        """
        # Add the token to the fields, so that the same answer to two interactions is not taken for a
        # duplicate.
        fields = JsonObject(fields.raw | {"through": token})
        if interaction := self._interactions.get(token):
            return make_outgoing_message(interaction.channel, fields, interaction.id)
        return make_outgoing_message(fields.id("thread_id") or f"webhook {digest(token, 8)}", fields)

    def _read_message(self, data: JsonObject, *, private: bool = False) -> IncomingMessage | None:
        author, text = data["author"], data.text("content")
        if author.flag("bot") or author.id("id") in ("", self.bot_id) or data.id("webhook_id"):
            return None
        # Ignore the text of a message that mentions only other users, so that a "stop" meant for them
        # does not stop the bot. A reply counts as a mention. A mentioned role may be the bot's, so
        # keep the text then.
        mentioned_ids = [each.id("id") for each in data.objects("mentions")]
        for_others = (
            self.bot_id
            and mentioned_ids
            and self.bot_id not in mentioned_ids
            and not data.raw.get("mention_roles")
        )
        if for_others:
            text = ""
        # Until the bot's id is known, a mention of any bot may be a mention of this one.
        names_a_bot = any(each.flag("bot") for each in data.objects("mentions"))
        addressed = private or self.bot_id in mentioned_ids or (names_a_bot and not self.bot_id)
        if data.id("type") not in _TYPES_WRITTEN_BY_A_PERSON:
            return None
        return IncomingMessage(
            data.id("channel_id"),
            data.id("id"),
            author.id("id"),
            text,
            _read_sent_time(data),
            addressed=addressed,
        )


def _read_sent_time(data: JsonObject) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(data.text("timestamp")).timestamp()
    with suppress(ValueError, OverflowError):
        # Above its lowest 22 bits, a Discord id holds the milliseconds from `_EPOCH` to when it was made.
        if milliseconds := int(data.id("id")) >> 22:
            return milliseconds / 1000 + _EPOCH
    return None
