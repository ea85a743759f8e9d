"""Reading what each chat service sends and is sent. The shapes for Telegram are those of its Bot API 10."""

import json

import pytest

from shearpin.core.lenient_json import JsonObject
from shearpin.guard.services import SERVICES
from shearpin.guard.services.base import BotRequest, ReadableChannel

ANN = {"id": 5, "is_bot": False}
GROUP = {"id": -7, "type": "supergroup"}


def make_service(name):
    made = SERVICES[name]()
    made.learn_account(JsonObject({"id": "1", "username": "our_bot"}))
    return made


def make_request(method, **fields):
    return BotRequest("POST", f"/bot1:token/{method}", JsonObject(fields), "")


def read_update(telegram, **update):
    (message,), _ = telegram.read_history(
        ReadableChannel("", "", ""), {"result": [{"update_id": 1, **update}]}
    )
    return message


@pytest.mark.parametrize(
    "rich",
    [
        {"markdown": "Hello"},
        {"html": "Hello"},
        json.dumps({"markdown": "Hello"}),
        {"blocks": [{"type": "paragraph", "text": [{"type": "bold", "text": "Hello"}]}]},
    ],
)
def test_a_rich_message_has_its_words_read(rich):
    assert (
        make_service("telegram").read_post(make_request("sendRichMessage", chat_id=7, rich_message=rich)).text
        == "Hello"
    )


@pytest.mark.parametrize("part", ["Text", "Media", "Caption", "ReplyMarkup"])
def test_an_ephemeral_message_has_its_edits_counted(part):
    post = make_service("telegram").read_post(
        make_request(f"editEphemeralMessage{part}", chat_id=-7, ephemeral_message_id=3)
    )
    assert (post.edit, post.channel, post.message) == (True, "-7", "ephemeral 3")


def test_a_guests_answer_counts_in_the_chat_that_called_it():
    telegram = make_service("telegram")
    data = {"message_id": 3, "from": ANN, "chat": GROUP, "text": "@our_bot stop", "guest_query_id": "q"}
    asked = read_update(telegram, guest_message=data)
    assert (asked.author, asked.text, asked.addressed) == ("5", "@our_bot stop", True)
    result = {"type": "article", "input_message_content": {"message_text": "Hello"}}
    response = make_request("answerGuestQuery", guest_query_id="q", result=result)
    post = telegram.read_post(response)
    assert (post.channel, post.message, post.text) == (asked.channel, asked.id, "Hello")
    assert telegram.make_notice_request(response, post, "Withheld").body["guest_query_id"] == "q"
    assert (
        telegram.read_post(make_request("answerGuestQuery", guest_query_id="unheard", result=result)).channel
        == "guest"
    )


def test_a_press_of_stop_under_a_draft_and_a_rich_message_are_heard():
    pressed = read_update(
        make_service("telegram"), stopped_message_generation={"chat": {"id": 5}, "draft_id": 1}
    )
    assert (pressed.author, pressed.channel) == ("5", "5")
    blocks = [{"type": "pre", "text": "code"}, {"type": "paragraph", "text": "stop"}]
    data = {"from": ANN, "chat": GROUP, "rich_message": {"blocks": blocks}}
    assert read_update(make_service("telegram"), message=data).text == "stop"


@pytest.mark.parametrize(
    ("name", "more", "addressed"),
    [
        ("telegram", {}, False),
        ("telegram", {"text": "Hi @other_bot"}, False),
        ("telegram", {"text": "/help@other_bot"}, False),
        ("telegram", {"text": "Hi @Our_Bot"}, True),
        ("telegram", {"reply_to_message": {"from": {"id": 1}}}, True),
        ("telegram", {"chat": {"id": 5, "type": "private"}}, True),
        ("discord", {}, False),
        ("discord", {"mentions": [{"id": "2", "bot": True}]}, False),
        ("discord", {"mentions": [{"id": "1"}]}, True),
        ("discord", {"guild_id": None}, True),
        ("slack", {}, False),
        ("slack", {"text": "Hi <@1>"}, True),
        ("slack", {"type": "app_mention"}, True),
        ("slack", {"channel": "D7"}, True),
    ],
)
def test_a_message_is_for_the_bot_if_it_is_private_or_names_it(name, more, addressed):
    if name == "telegram":
        message = read_update(make_service(name), message={"from": ANN, "chat": GROUP, "text": "Hi"} | more)
    elif name == "discord":
        data = {"author": {"id": "5"}, "guild_id": "9", "content": "Hi"} | more
        message = make_service(name).read_socket_event(JsonObject({"t": "MESSAGE_CREATE", "d": data}))
    else:
        data = {"type": "message", "user": "U5", "channel": "C7", "text": "Hi"} | more
        message = make_service(name).read_socket_event(JsonObject({"payload": {"event": data}}))
    assert message.addressed is addressed
