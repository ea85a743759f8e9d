"""Telegram's Bot API. The token is in the path, and a method's name may be in any case."""

import re
from collections.abc import Mapping

from shearpin.core.loose import Fields
from shearpin.guard.services.service import Ask, Message, Place, Post, Request, Service, number, posting

_PATH = re.compile(r"(/bot[^/]+(?:/test)?)/(\w+)")
_POSTS = re.compile(r"send(?!chataction).+|(forward|copy)messages?|createforumtopic")
_EDITS = re.compile(r"editmessage.+|send\w*draft")


class Telegram(Service):
    pace = 1.0

    def post(self, request: Request) -> Post | None:
        method, fields = _method(request), request.fields
        edit = bool(_EDITS.fullmatch(method))
        if not edit and not _POSTS.fullmatch(method):
            return None
        channel = number((fields.id("chat_id") or fields.id("user_id")).strip().lower()) or "inline"
        count = len(re.findall(r"\d+", str(fields.raw.get("message_ids", "")))) or 1
        edited = fields.id("message_id") or fields.id("draft_id") or fields.id("inline_message_id")
        # In a form, it comes as JSON.
        reply = fields["reply_parameters"] or Fields.parse(fields.text("reply_parameters"))
        message = edited if edit else reply.id("message_id") or fields.id("reply_to_message_id")
        return posting(channel, Fields(fields.raw | {"chat_id": channel}), message, edit=edit, messages=count)

    def refusal(self, request: Request, why: str) -> tuple[int, Mapping[str, object]]:
        # Not 403, which bots take for a user who has blocked them, and then forget that user.
        return 400, {"ok": False, "error_code": 400, "description": f"Bad Request: {why}"}

    def notice(self, request: Request, post: Post, text: str) -> Ask:
        where = ("chat_id", "message_thread_id", "business_connection_id")
        body = {key: request.fields.raw[key] for key in where if key in request.fields.raw}
        return Ask("POST", f"{request.path.rpartition('/')[0]}/sendMessage", body=body | {"text": text})

    def channel_of(self, answer: Fields) -> str:
        return answer["result"]["chat"].id("id")

    def place(self, request: Request) -> Place | None:
        return Place("", "", found[1]) if (found := _PATH.fullmatch(request.path)) else None

    def look(self, place: Place, after: str, since: float) -> Ask:
        # Only an `offset` confirms updates, so the bot still gets these.
        return Ask("GET", f"{place.token}/getUpdates", query={"timeout": "0"})

    def brings_messages(self, request: Request) -> bool:
        return _method(request) == "getupdates"

    def asks_who(self, request: Request) -> bool:
        return _method(request) == "getme"

    def history(self, place: Place, answer: object) -> tuple[list[Message], str]:
        return list(filter(None, map(self._message, Fields(answer).each("result")))), ""

    def _message(self, update: Fields) -> Message | None:
        said, pressed = update["message"] or update["business_message"], update["callback_query"]
        author, chat = (said or pressed)["from"], (said or pressed["message"])["chat"]
        if not author or author.flag("is_bot"):
            return None
        text = said.first("text", "caption")
        named = re.match(r"/\w+@(\w+)", text)
        for_another = named and self.names and named[1].lower() not in map(str.lower, self.names)
        text = "" if for_another or said["forward_origin"] else text
        return Message(
            chat.id("id"),
            said.id("message_id"),
            author.id("id"),
            text,
            said.moment("date"),
            update.id("update_id"),
        )


def _method(request: Request) -> str:
    return found[2].lower() if (found := _PATH.fullmatch(request.path)) else ""
