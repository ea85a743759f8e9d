"""Telegram's Bot API. The token is in the path, and a method's name may be in any case."""

import re
from collections.abc import Mapping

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

_PATH = re.compile(r"(/bot[^/]+(?:/test)?)/(\w+)")
_POSTS = re.compile(
    r"send(?!chataction|chatjoinrequest).+|(forward|copy)messages?|createforumtopic|answerguestquery"
)
_EDITS = re.compile(r"edit(ephemeral)?message.+|send\w*draft")
_GROUPS = ("group", "supergroup")


class Telegram(ChatService):
    pace = 1.0

    def __init__(self) -> None:
        super().__init__()
        self._guest_queries: RecentDict[str, IncomingMessage] = RecentDict(2000)
        """The messages that called the bot into a chat of which it is no member, by the id that answers them."""

    def post(self, request: BotRequest) -> OutgoingMessage | None:
        method, fields = _method(request), request.fields
        edit = bool(_EDITS.fullmatch(method))
        if not edit and not _POSTS.fullmatch(method):
            return None
        if method == "answerguestquery":
            asked = self._guest_queries.get(fields.id("guest_query_id"))
            return posting(asked.channel, fields, asked.id) if asked else posting("guest", fields)
        channel = number((fields.id("chat_id") or fields.id("user_id")).strip().lower()) or "inline"
        fields = JsonObject(fields.raw | {"chat_id": channel})
        if edit:
            edited = _message_id(fields) or fields.id("draft_id") or fields.id("inline_message_id")
            return posting(channel, fields, edited, edit=True)
        # In a form, it comes as JSON.
        reply = fields["reply_parameters"] or JsonObject.parse(fields.text("reply_parameters"))
        answered = _message_id(reply) or fields.id("reply_to_message_id")
        count = len(re.findall(r"\d+", str(fields.raw.get("message_ids", "")))) or 1
        # Only a private chat has a positive id, so a reply there is to the person's own message.
        solicited = bool(answered) and channel.isdigit()
        return posting(channel, fields, answered, messages=count)._replace(solicited=solicited)

    def refusal(self, request: BotRequest, why: str) -> tuple[int, Mapping[str, object]]:
        # Not 403, which bots take for a user who has blocked them, and then forget that user.
        return 400, {"ok": False, "error_code": 400, "description": f"Bad Request: {why}"}

    def notice(self, request: BotRequest, post: OutgoingMessage, text: str) -> GuardRequest:
        root = request.path.rpartition("/")[0]
        if query := request.fields.id("guest_query_id"):
            result = {
                "type": "article",
                "id": "notice",
                "title": "Shearpin",
                "input_message_content": {"message_text": text},
            }
            return GuardRequest(
                "POST", f"{root}/answerGuestQuery", body={"guest_query_id": query, "result": result}
            )
        where = ("chat_id", "message_thread_id", "direct_messages_topic_id", "business_connection_id")
        body = {key: request.fields.raw[key] for key in where if key in request.fields.raw}
        return GuardRequest("POST", f"{root}/sendMessage", body=body | {"text": text})

    def channel_of(self, answer: JsonObject) -> str:
        return answer["result"]["chat"].id("id")

    def place(self, request: BotRequest) -> ReadableChannel | None:
        return ReadableChannel("", "", found[1]) if (found := _PATH.fullmatch(request.path)) else None

    def look(self, place: ReadableChannel, after: str, since: float) -> GuardRequest:
        # Only an `offset` confirms updates, so the bot still gets these.
        return GuardRequest("GET", f"{place.token}/getUpdates", query={"timeout": "0"})

    def brings_messages(self, request: BotRequest) -> bool:
        return _method(request) == "getupdates"

    def asks_who(self, request: BotRequest) -> bool:
        return _method(request) == "getme"

    def history(self, place: ReadableChannel, answer: object) -> tuple[list[IncomingMessage], str]:
        return list(filter(None, map(self._message, JsonObject(answer).each("result")))), ""

    def _message(self, update: JsonObject) -> IncomingMessage | None:
        delivery = update.id("update_id")
        if chat := update["stopped_message_generation"]["chat"].id("id"):
            # A person pressed Stop under a draft. That is only in a private chat, whose id is the person's.
            return IncomingMessage(chat, "", chat, "", None, delivery)
        said = update["message"] or update["business_message"] or update["guest_message"]
        pressed = update["callback_query"]
        author, channel = (said or pressed)["from"], (said or pressed["message"])["chat"].id("id")
        if not author or author.flag("is_bot"):
            return None
        text = self._own_words(said)
        message = IncomingMessage(
            channel, _message_id(said), author.id("id"), text, said.moment("date"), delivery
        )
        if update["guest_message"]:
            # A guest's chat may have the same id as another chat of the bot's.
            message = self._guest_queries[said.id("guest_query_id")] = message._replace(
                channel=f"guest {channel}"
            )
        elif said["chat"].text("type") in _GROUPS:
            message = message._replace(addressed=self._is_addressed(said, text))
        return message

    def _own_words(self, said: JsonObject) -> str:
        """Nothing, if it was forwarded or is a command for another bot."""
        paragraphs = (
            block for block in said["rich_message"].each("blocks") if block.text("type") == "paragraph"
        )
        text = said.first("text", "caption") or "\n".join(block.text("text") for block in paragraphs)
        named = re.match(r"/\w+@(\w+)", text)
        for_another = named and self.names and named[1].lower() not in map(str.lower, self.names)
        return "" if for_another or said["forward_origin"] else text

    def _is_addressed(self, said: JsonObject, text: str) -> bool:
        """Until the bot's own account is known, a reply to any bot counts, and so does a mention of one."""
        answered = said["reply_to_message"]["from"]
        mentions = {name.lower() for name in re.findall(r"@(\w+)", text)}
        if text.startswith("/"):
            return True
        if not self.me:
            return answered.flag("is_bot") or any(name.endswith("bot") for name in mentions)
        return answered.id("id") == self.me or not mentions.isdisjoint(map(str.lower, self.names))


def _message_id(fields: JsonObject) -> str:
    """A message that only one member of a group can see is numbered apart from the others."""
    if ephemeral := fields.id("ephemeral_message_id"):
        return f"ephemeral {ephemeral}"
    return fields.id("message_id")


def _method(request: BotRequest) -> str:
    return found[2].lower() if (found := _PATH.fullmatch(request.path)) else ""
