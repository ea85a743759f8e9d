"""This module describes Telegram's Bot API. The token is in the path, and a method's name may be in any case."""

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
    make_outgoing_message,
    normalise_id,
)
from shearpin.guard.windows import RecentDict

# This splits a path such as `/bot123:ABC/sendMessage` into the part with the token, and the method.
_PATH = re.compile(r"(/bot[^/]+(?:/test)?)/(\w+)")
# These two match the lower-cased names of the methods that post and that edit, such
# as `sendphoto` and `editmessagetext`.
_POSTS = re.compile(
    r"send(?!chataction|chatjoinrequest).+|(forward|copy)messages?|createforumtopic|answerguestquery"
)
_EDITS = re.compile(r"edit(ephemeral)?message.+|send\w*draft")
_GROUPS = ("group", "supergroup")


class Telegram(ChatService):
    poll_interval = 1.0

    def __init__(self) -> None:
        super().__init__()
        self._guest_queries: RecentDict[str, IncomingMessage] = RecentDict(2000)
        """The messages that called the bot into a chat of which it is not a member, by their query ids."""

    def read_post(self, request: BotRequest) -> OutgoingMessage | None:
        method, fields = _read_method(request), request.fields
        edit = bool(_EDITS.fullmatch(method))
        if not edit and not _POSTS.fullmatch(method):
            return None
        if method == "answerguestquery":
            guest_message = self._guest_queries.get(fields.id("guest_query_id"))
            if guest_message:
                return make_outgoing_message(guest_message.channel, fields, guest_message.id)
            return make_outgoing_message("guest", fields)
        channel = normalise_id((fields.id("chat_id") or fields.id("user_id")).strip().lower()) or "inline"
        fields = JsonObject(fields.raw | {"chat_id": channel})
        if edit:
            edited = _read_message_id(fields) or fields.id("draft_id") or fields.id("inline_message_id")
            return make_outgoing_message(channel, fields, edited, edit=True)
        # In a form, `reply_parameters` arrives as a string of JSON.
        reply = fields["reply_parameters"] or JsonObject.parse(fields.text("reply_parameters"))
        replied_to = _read_message_id(reply) or fields.id("reply_to_message_id")
        # `forwardMessages` and `copyMessages` post one message for each id in `message_ids`.
        count = len(re.findall(r"\d+", str(fields.raw.get("message_ids", "")))) or 1
        # Only a private chat has a positive id. A reply in such a chat answers the one person in it, so it is
        # taken as solicited.
        solicited = bool(replied_to) and channel.isdigit()
        return make_outgoing_message(channel, fields, replied_to, messages=count)._replace(
            solicited=solicited
        )

    def make_refusal(self, request: BotRequest, why: str) -> tuple[int, Mapping[str, object]]:
        # Avoid status 403. Bots take it to mean that a user has blocked them, and then forget that user.
        return 400, {"ok": False, "error_code": 400, "description": f"Bad Request: {why}"}

    def make_notice_request(self, request: BotRequest, post: OutgoingMessage, text: str) -> GuardRequest:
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
        destination_keys = (
            "chat_id",
            "message_thread_id",
            "direct_messages_topic_id",
            "business_connection_id",
        )
        body = {key: request.fields.raw[key] for key in destination_keys if key in request.fields.raw}
        return GuardRequest("POST", f"{root}/sendMessage", body=body | {"text": text})

    def read_channel_id(self, response: JsonObject) -> str:
        return response["result"]["chat"].id("id")

    def find_readable_channel(self, request: BotRequest) -> ReadableChannel | None:
        # One queue of updates holds the messages of all the bot's chats, so no channel is named.
        if match := _PATH.fullmatch(request.path):
            return ReadableChannel(id="", thread="", token=match[1])
        return None

    def make_history_request(self, channel: ReadableChannel, after: str, since: float) -> GuardRequest:
        # Send no `offset`. An offset would confirm the updates, and the bot would then never receive them.
        return GuardRequest("GET", f"{channel.token}/getUpdates", query={"timeout": "0"})

    def brings_messages(self, request: BotRequest) -> bool:
        return _read_method(request) == "getupdates"

    def asks_for_account(self, request: BotRequest) -> bool:
        return _read_method(request) == "getme"

    def read_history(self, channel: ReadableChannel, response: object) -> tuple[list[IncomingMessage], str]:
        """Return people's messages. The position to read from next is empty, because the guard sends no offset."""
        return list(filter(None, map(self._read_message, JsonObject(response).objects("result")))), ""

    def _read_message(self, update: JsonObject) -> IncomingMessage | None:
        delivery = update.id("update_id")
        if chat := update["stopped_message_generation"]["chat"].id("id"):
            # A person pressed Stop under a draft. That is possible only in a private chat, whose id is also
            # the person's id, so use it as the author too.
            return IncomingMessage(channel=chat, id="", author=chat, text="", sent=None, delivery=delivery)
        data = update["message"] or update["business_message"] or update["guest_message"]
        button_press = update["callback_query"]
        author, channel = (data or button_press)["from"], (data or button_press["message"])["chat"].id("id")
        if not author or author.flag("is_bot"):
            return None
        text = self._read_own_text(data)
        message = IncomingMessage(
            channel, _read_message_id(data), author.id("id"), text, data.timestamp("date"), delivery
        )
        if update["guest_message"]:
            # Prefix the id, because a guest's chat may have the same id as another chat of the bot's.
            message = message._replace(channel=f"guest {channel}")
            self._guest_queries[data.id("guest_query_id")] = message
        elif data["chat"].text("type") in _GROUPS:
            message = message._replace(addressed=self._is_addressed(data, text))
        return message

    def _read_own_text(self, data: JsonObject) -> str:
        """Return a message's text, or nothing if the message was forwarded or is a command for another bot."""
        paragraphs = (
            block for block in data["rich_message"].objects("blocks") if block.text("type") == "paragraph"
        )
        text = data.first_text("text", "caption") or "\n".join(block.text("text") for block in paragraphs)
        command = re.match(r"/\w+@(\w+)", text)
        for_another = command and self.bot_names and command[1].lower() not in map(str.lower, self.bot_names)
        if for_another or data["forward_origin"]:
            return ""
        return text

    def _is_addressed(self, data: JsonObject, text: str) -> bool:
        """Return whether a message in a group is meant for the bot.

        Until the bot's own account is known, a reply to any bot counts, and so does a mention of any bot.
        """
        replied_to = data["reply_to_message"]["from"]
        mentions = {name.lower() for name in re.findall(r"@(\w+)", text)}
        if text.startswith("/"):
            return True
        if not self.bot_id:
            return replied_to.flag("is_bot") or any(name.endswith("bot") for name in mentions)
        return replied_to.id("id") == self.bot_id or not mentions.isdisjoint(map(str.lower, self.bot_names))


def _read_message_id(fields: JsonObject) -> str:
    """Return a message's id. A message that only one member of a group can see is numbered separately."""
    if ephemeral := fields.id("ephemeral_message_id"):
        return f"ephemeral {ephemeral}"
    return fields.id("message_id")


def _read_method(request: BotRequest) -> str:
    if match := _PATH.fullmatch(request.path):
        return match[2].lower()
    return ""
