"""Discord: REST, webhooks, interactions, and the gateway's WebSocket."""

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
    number,
    posting,
)
from shearpin.guard.windows import RecentDict

_PATH = re.compile(r"(/api)?(/v\d+)?/(.*)", re.IGNORECASE | re.DOTALL)
_MISSING_PERMISSIONS = 50013
_SAYS, _UPDATES = "4", "7"
"""The kinds of answer to an interaction that post, and that edit."""
_AUTOCOMPLETE = "4"
_TYPED = ("", "0", "19")
"""A plain message and a reply; the other kinds are Discord's own words."""
_EPOCH = 1_420_070_400
_NO_MENTIONS: Mapping[str, object] = {"allowed_mentions": {"parse": []}}


class Discord(ChatService):
    pace = 0.5

    def __init__(self) -> None:
        super().__init__()
        self._base = "/api/v10"
        self._interactions: RecentDict[str, IncomingMessage] = RecentDict(2000)
        """By their tokens."""

    def post(self, request: BotRequest) -> OutgoingMessage | None:
        fields = request.fields
        match request.method, *self._segments(request):
            case "POST", "channels", channel, "messages" | "threads":
                return posting(number(channel), fields, fields["message_reference"].id("message_id"))
            case "POST", "channels", channel, "messages", message, "threads" | "crosspost":
                return posting(number(channel), JsonObject(fields.raw | {"from": message}))
            case "PATCH", "channels", channel, "messages", message:
                return posting(number(channel), fields, message, edit=True)
            case ("POST", "webhooks", _, token) | ("POST", "webhooks", _, token, "slack" | "github"):
                return self._hooked(token, fields)
            case "PATCH", "webhooks", _, token, "messages", message:
                return self._hooked(token, fields)._replace(edit=True, message=token + message)
            case "POST", "interactions", _, token, "callback" if fields.id("type") in (_SAYS, _UPDATES):
                return self._hooked(token, fields)._replace(
                    edit=fields.id("type") == _UPDATES, solicited=True
                )
        return None

    def refusal(self, request: BotRequest, why: str) -> tuple[int, Mapping[str, object]]:
        return 403, {"code": _MISSING_PERMISSIONS, "message": why}

    def notice(self, request: BotRequest, post: OutgoingMessage, text: str) -> GuardRequest:
        body = {"content": text, **_NO_MENTIONS}
        match self._segments(request):
            case "webhooks", hook, token, *_:
                thread = {"thread_id": thread_id} if (thread_id := request.fields.id("thread_id")) else None
                return GuardRequest("POST", f"{self._base}/webhooks/{hook}/{token}", query=thread, body=body)
            case "interactions", *_:
                return GuardRequest("POST", request.path, body={"type": int(_SAYS), "data": body})
        return GuardRequest(
            "POST", f"{self._base}/channels/{post.channel}/messages", request.authorization, body=body
        )

    def channel_of(self, answer: JsonObject) -> str:
        return answer.id("channel_id")

    def poster(self, request: BotRequest, answer: JsonObject) -> JsonObject:
        # A crosspost's answer has the author of what was published, who may be an owner.
        match self._segments(request):
            case "channels", _, "messages":
                return answer["author"]
        return JsonObject()

    def locate(self, request: BotRequest) -> GuardRequest | None:
        match self._segments(request):
            case "webhooks", hook, token, *_ if token not in self._interactions and not request.fields.id(
                "thread_id"
            ):
                return GuardRequest("GET", f"{self._base}/webhooks/{hook}/{token}")
        return None

    def place(self, request: BotRequest) -> ReadableChannel | None:
        match self._segments(request):
            case "channels", channel, *_ if request.authorization:
                return ReadableChannel(number(channel), "", request.authorization)
        return None

    def token(self, request: BotRequest) -> str:
        return request.authorization

    def direct(self, owner: str, token: str) -> GuardRequest | None:
        body = {"recipient_id": owner}
        return (
            GuardRequest("POST", f"{self._base}/users/@me/channels", token, body=body)
            if owner.isdigit()
            else None
        )

    def look(self, place: ReadableChannel, after: str, since: float) -> GuardRequest:
        query = {"limit": "100"} | ({"after": after} if after else {})
        return GuardRequest("GET", f"{self._base}/channels/{place.channel}/messages", place.token, query)

    def history(self, place: ReadableChannel, answer: object) -> tuple[list[IncomingMessage], str]:
        found = JsonObject({"all": answer}).each("all")
        found.sort(key=lambda message: (len(message.id("id")), message.id("id")))
        said = (self._message(JsonObject({"channel_id": place.channel} | message.raw)) for message in found)
        return list(filter(None, said)), found[-1].id("id") if found else ""

    def asks_who(self, request: BotRequest) -> bool:
        return (request.method, self._segments(request)) == ("GET", ["users", "@me"])

    def names_socket(self, request: BotRequest) -> bool:
        return self._segments(request) in (["gateway"], ["gateway", "bot"])

    def in_socket(self, event: JsonObject) -> IncomingMessage | None:
        data = event["d"]
        match event.text("t"):
            case "READY":
                self.meet(data["user"])
            case "MESSAGE_CREATE":
                # Only the gateway says which server a message is from. A private one is from none.
                return self._message(data, private=not data.id("guild_id"))
            case "INTERACTION_CREATE" if data.id("type") != _AUTOCOMPLETE:
                channel, name = data.id("channel_id") or data["channel"].id("id"), data["data"].text("name")
                author = (data["member"]["user"] or data["user"]).id("id")
                asked = IncomingMessage(channel, data.id("id"), author, name and f"/{name}", _sent(data))
                self._interactions[data.text("token")] = asked
                return asked
        return None

    def origin(self, upstream: str, path: str, *, socket: bool = False) -> str:
        return "https://gateway.discord.gg" if socket and upstream == "https://discord.com" else upstream

    def _segments(self, request: BotRequest) -> list[str]:
        found = _PATH.fullmatch(request.path)
        if found and found[2]:
            self._base = (found[1] or "") + found[2]
        parts = found[3].split("/") if found else []
        # The third is a token, where there is one.
        hooked = parts[:1] and parts[0].lower() in ("webhooks", "interactions")
        return [part if hooked and at == 2 else part.lower() for at, part in enumerate(parts)]

    def _hooked(self, token: str, fields: JsonObject) -> OutgoingMessage:
        """Every interaction of a bot has the same webhook id, so an unknown channel is named by the token."""
        fields = JsonObject(fields.raw | {"through": token})
        if asked := self._interactions.get(token):
            return posting(asked.channel, fields, asked.id)
        return posting(fields.id("thread_id") or f"webhook {digest(token, 8)}", fields)

    def _message(self, data: JsonObject, *, private: bool = False) -> IncomingMessage | None:
        author, text = data["author"], data.text("content")
        if author.flag("bot") or author.id("id") in ("", self.me) or data.id("webhook_id"):
            return None
        # A reply mentions the author of what it answers. The bot's own role is mentioned by another id.
        named = [each.id("id") for each in data.each("mentions")]
        for_others = self.me and named and self.me not in named and not data.raw.get("mention_roles")
        said = IncomingMessage(
            data.id("channel_id"), data.id("id"), author.id("id"), "" if for_others else text, _sent(data)
        )
        names_a_bot = any(each.flag("bot") for each in data.each("mentions"))
        addressed = private or self.me in named or (names_a_bot and not self.me)
        return said._replace(addressed=addressed) if data.id("type") in _TYPED else None


def _sent(data: JsonObject) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(data.text("timestamp")).timestamp()
    with suppress(ValueError, OverflowError):
        return (milliseconds / 1000 + _EPOCH) if (milliseconds := int(data.id("id")) >> 22) else None
    return None
