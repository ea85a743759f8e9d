"""These tests cover, over HTTP, every way to post a message and every way for the guard to hear a person."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlencode

import aiohttp
import pytest
from aiohttp import web
from guard.guards import CHANNELS, KEYS, SERVICES, was_accepted
from guard.model_streams import PATHS, endless, read_stream_text, request, text
from guard.world import OWNER, STRANGER, TELEGRAM_TOKEN
from project import wait_for

from shearpin.guard.post_mortem import find_likely_cause
from shearpin.guard.proxy import chat_listener
from shearpin.guard.services import SERVICES as KINDS

each_service = pytest.mark.parametrize("service", SERVICES)
BOT = f"/telegram/bot{TELEGRAM_TOKEN}"
OWNERS = {"discord": OWNER, "telegram": OWNER, "slack": "U1234"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(autouse=True)
def fast_polling(monkeypatch):
    monkeypatch.setattr(chat_listener, "_POLL_AGAIN_AFTER", 0.02)
    for kind in KINDS.values():
        monkeypatch.setattr(kind, "poll_interval", 0.02)


def encode_multipart(**fields):
    rows = [f'--b\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}\r\n' for k, v in fields.items()]
    file = '--b\r\nContent-Disposition: form-data; name="f"; filename="a.png"\r\n\r\nPNG\r\n--b--\r\n'
    return "".join([*rows, file]).encode(), "POST", {"Content-Type": "multipart/form-data; boundary=b"}


WAYS = {
    "discord": [
        lambda t: ("/discord/api/v9/channels/7/messages/", {"content": t}),
        lambda t: ("/discord/api/v10/channels/007/m%65ssages?x=1", {"embeds": [{"description": t}]}),
        lambda t: (
            "/discord/api/v10/channels/7/messages",
            *encode_multipart(payload_json=json.dumps({"content": t})),
        ),
        lambda t: ("/discord/api/v10/channels/7/threads", {"name": "A", "message": {"content": t}}),
        lambda t: ("/discord/api/v10/webhooks/55/hook-secret?wait=true", {"content": t}),
        lambda t: ("/discord/api/v10/webhooks/56/other-secret/slack", {"text": t}),
    ],
    "telegram": [
        lambda t: (f"{BOT}/sendmessage?chat_id=7&text={quote(t)}",),
        lambda t: (f"{BOT}/SENDMESSAGE", urlencode({"chat_id": 7, "text": t}).encode(), "POST", FORM),
        lambda t: (f"{BOT}/sendPhoto", *encode_multipart(chat_id=7, caption=t)),
        lambda t: (f"{BOT}/copyMessage", {"chat_id": 7, "from_chat_id": 1, "message_id": 2, "caption": t}),
        lambda t: (f"{BOT}/sendMediaGroup", {"chat_id": "7", "media": json.dumps([{"caption": t}])}),
        lambda t: (f"{BOT}/sendRichMessage", {"chat_id": 7, "rich_message": {"markdown": t}}),
    ],
    "slack": [
        lambda t: (
            "/slack/api/chat.postMessage",
            urlencode({"channel": "C7", "text": t}).encode(),
            "POST",
            FORM,
        ),
        lambda t: (f"/slack/api/chat.meMessage?channel=C7&text={quote(t)}",),
        lambda t: ("/slack/api/chat.postEphemeral", {"channel": "C7", "blocks": [{"text": {"text": t}}]}),
        lambda t: ("/slack/api/chat.scheduleMessage", {"channel": "C7", "text": t, "thread_ts": "1.2"}),
        lambda t: ("/slack/api/files.completeUploadExternal", {"channel_id": "C7", "initial_comment": t}),
    ],
}


def flood(guard, service, count, start=0, **more):
    return [guard.post(service, f"Message {n}", **more) for n in range(start, start + count)]


class Socket:
    """The bot's end of a relayed WebSocket. It reads only when told to."""

    def __init__(self, world, guard, service):
        self._world = world
        path = "/discord/api/v10/gateway/bot" if service == "discord" else "/slack/api/apps.connections.open"
        self.url = json.loads(guard.call(path, headers={"Authorization": KEYS[service]}).body)["url"]
        world.do(self._connect(service))
        wait_for(lambda: world.sockets)

    async def _connect(self, service):
        self._session = aiohttp.ClientSession()
        self.socket = await self._session.ws_connect(self.url)
        await self.socket.send_json({"op": 2} if service == "discord" else {})

    def read(self):
        return self._world.do(self.socket.receive())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._world.do(self._session.close())


@each_service
def test_every_way_of_posting_shares_the_channels_five_and_is_kept_when_withheld(proxy, world, service):
    guard, ways = proxy(), WAYS[service] * 3
    assert [was_accepted(guard.call(*way(f"Text {n}"))) for n, way in enumerate(ways)] == [
        n < 5 for n in range(len(ways))
    ]
    assert (len(world.texts()), len(world.texts(notices=True))) == (5, 1)
    assert all(f"Text {n}" in event.text for n, event in enumerate(guard.events_of_kind("withheld"), 5))
    assert guard.post(service, "Elsewhere", "C8" if service == "slack" else "8")


@each_service
def test_a_flood_in_parallel_gets_five_and_one_notice(proxy, world, service):
    guard = proxy()
    with ThreadPoolExecutor(20) as pool:
        assert sum(pool.map(lambda n: guard.post(service, f"Message {n}"), range(40))) == 5
    assert (len(world.posts), guard.flooded) == (6, f"{service} {CHANNELS[service]}")


@pytest.mark.parametrize(("service", "name"), [("slack", "#general"), ("telegram", "@News")])
def test_a_channels_name_and_its_id_share_one_count(proxy, service, name):
    guard = proxy()
    assert sum(flood(guard, service, 3, channel=name) + flood(guard, service, 3, 3)) == 5


def test_one_request_cannot_forward_a_hundred_messages(proxy):
    assert not was_accepted(
        proxy().call(f"{BOT}/forwardMessages", {"chat_id": 7, "message_ids": list(range(100))})
    )


def test_a_forward_of_several_that_the_service_refused_counts_for_nothing(proxy, world):
    guard = proxy()
    world.answers.append(web.json_response({"ok": False}, status=400))
    assert not was_accepted(
        guard.call(f"{BOT}/forwardMessages", {"chat_id": 7, "message_ids": [1, 2, 3, 4, 5]})
    )
    assert all(guard.post("telegram", f"Message {n}") for n in range(5))


def test_a_chat_id_that_is_nearly_a_number_is_the_services_to_refuse(proxy, world):
    world.answers.append(web.json_response({"ok": False}, status=400))
    assert proxy().call(f"{BOT}/sendMessage", {"chat_id": "--1007", "text": "Hello"}).status == 400


def test_an_interactions_answers_count_in_its_channel(proxy, world):
    guard = proxy()
    with Socket(world, guard, "discord"):
        asked = {"id": "1", "type": 2, "token": "Tok", "channel_id": "7", "user": {"id": STRANGER}}
        world.do(world._push({"op": 0, "t": "INTERACTION_CREATE", "d": asked}))
        wait_for(lambda: guard.events_of_kind("heard"))
        assert was_accepted(
            guard.call("/discord/api/v10/interactions/1/Tok/callback", {"type": 4, "data": {"content": "A"}})
        )
        assert was_accepted(guard.call("/discord/api/v10/webhooks/900/Tok", {"content": "B"}))
        assert sum(flood(guard, "discord", 5)) == 3


def test_edits_and_typing_are_not_messages(proxy, world):
    guard = proxy(edits_per_minute=8)
    for number in range(12):
        guard.call("/discord/api/v10/channels/7/messages/1", {"content": f"Draft {number}"}, "PATCH")
        guard.call(f"{BOT}/editMessageText", {"chat_id": 7, "text": f"Draft {number}"})
        guard.call("/slack/api/chat.update", {"channel": "C7", "text": f"Draft {number}"})
        assert was_accepted(guard.call(f"{BOT}/sendChatAction", {"chat_id": 7}))
        assert was_accepted(guard.call("/discord/api/v10/channels/7/typing", b""))
    assert len(world.edits) == 24 and guard.events_of_kind("edit withheld")[-1].text == "Draft 11"
    assert all(guard.post(service, "Final") for service in SERVICES) and not guard.flooded


@each_service
def test_a_retry_after_the_services_own_refusal_is_no_duplicate_and_no_flood(proxy, world, service):
    guard = proxy()
    world.answers += [web.json_response({"ok": False}, status=429) for _ in range(12)]
    assert [guard.post(service, "Once") for _ in range(14)] == [False] * 12 + [True, False]
    assert world.texts() == ["Once"] and not guard.flooded


def test_the_same_answer_goes_to_two_people_and_two_files_are_two_messages(proxy):
    guard = proxy()
    assert [guard.post("discord", "Yes", message_reference={"message_id": n}) for n in (1, 2, 2)] == [
        True,
        True,
        False,
    ]
    assert all(was_accepted(guard.call(f"{BOT}/sendPhoto", {"chat_id": 7, "photo": name})) for name in "ab")


@each_service
@pytest.mark.parametrize("at_once", [True, False])
def test_twenty_people_in_a_minute_all_get_their_answer(proxy, world, service, at_once):
    """The guard carries no socket here, so for Discord and Slack it must poll the service itself."""
    guard = proxy()

    def ask(count):
        for person in range(count):
            world.say(service, "When do you open?", str(100 + person), CHANNELS[service])
        if service == "telegram":
            guard.call(f"{BOT}/getUpdates")

    ask(20 * at_once)
    for _ in range(20):
        ask(not at_once)
        assert guard.post(service, "We open at nine.")
    assert not guard.flooded
    assert sum(flood(guard, service, 20)) <= 4 and guard.flooded


@pytest.mark.parametrize("more", [{"webhook_id": "1"}, {"author": {"id": "3", "bot": True}}, {"type": 7}])
def test_other_bots_and_discords_own_messages_start_nothing_afresh(proxy, world, more):
    guard = proxy()
    with Socket(world, guard, "discord") as socket:
        flood(guard, "discord", 5)
        world.say("discord", "Hello", STRANGER, **more)
        assert [json.loads(socket.read().data).get("t") for _ in range(3)][-1] == "MESSAGE_CREATE"
        assert not guard.post("discord", "More")


@pytest.mark.parametrize("streaming", [False, True])
def test_one_long_honest_reply_opens_the_breaker_and_never_trips_the_watchdog(proxy, world, streaming):
    lines = [f"Chapter {n} is about topic {n * 31} and its {n * 7} cases.\n" for n in range(40)]
    world.reply, world.pause, guard = lambda: text(*lines), 0.002, proxy(model={"detect": False})
    with guard.open(PATHS["chat"], request("chat")) as stream:
        for row in stream if streaming else stream.readlines():
            if part := read_stream_text("chat", row):
                guard.post("discord", part)
    assert (len(world.texts()), len(guard.events_of_kind("withheld")), guard.flooded) == (5, 35, None)
    flood(guard, "discord", 10)
    assert guard.flooded


def test_many_short_replies_are_a_flood(proxy, world):
    guard = proxy()
    for number in range(11):
        world.reply = lambda number=number: text(f"Sorry, one moment please, attempt {number}.")
        guard.post("discord", guard.ask("chat"))
    assert guard.flooded


@each_service
def test_with_the_bot_hung_only_an_owner_interrupts_and_only_their_stop_word_stops(proxy, world, service):
    world.reply, world.pause = endless, 0.02
    guard, channel = proxy(owners=[OWNER, "slack:U1234"]), CHANNELS[service]
    guard.post(service, "Working on it")
    with guard.open(PATHS["chat"], request("chat")) as stream:
        world.say(service, "/stop", STRANGER, channel)
        wait_for(lambda: guard.events_of_kind("heard"))
        assert world.streaming and not guard.events_of_kind("stop")
        world.say(service, "don't stop", OWNERS[service], channel)
        assert read_stream_text("chat", stream.read()).endswith("its owner wrote.]")
    assert not guard.events_of_kind("stop")
    world.say(service, "PLEASE STOP openclaw", OWNERS[service], channel)
    assert wait_for(lambda: guard.events_of_kind("stop"))[0].cause == "owner"
    before = len(world.posts)
    assert not guard.post(service, "One more") and guard.call(PATHS["chat"], request("chat")).status == 400
    assert (len(world.posts), len(world.asked)) == (before, 1)


@pytest.mark.parametrize("service", ["discord", "slack"])
def test_the_stop_word_is_read_off_a_socket_that_the_bot_does_not_read(proxy, world, service):
    guard = proxy(owners=[OWNERS[service]])
    with Socket(world, guard, service) as socket:
        assert socket.url.startswith(guard.url.replace("http", "ws"))
        world.say(service, "stop", OWNERS[service], "99")
        wait_for(lambda: guard.events_of_kind("stop"))


def test_when_a_hung_bot_loses_its_socket_the_guard_looks_in_the_owners_private_channel(proxy, world):
    guard = proxy(owners=[OWNER])
    with Socket(world, guard, "discord") as socket:
        world.drop_sockets(4009)
        assert [socket.read() for _ in range(3)][-1].data == 4009
    world.say("discord", "stop")
    wait_for(lambda: guard.events_of_kind("stop"))


def test_a_stop_word_in_a_slack_thread_is_found(proxy, world):
    guard = proxy(owners=["U1234"])
    guard.post("slack", "In a thread", thread_ts="1.5")
    world.say("slack", "stop", "U1234", "C7", thread_ts="1.5")
    wait_for(lambda: guard.events_of_kind("stop"))


def test_the_answer_to_an_owners_question_is_not_interrupted_by_that_question(proxy, world):
    world.reply, world.pause, guard = endless, 0.02, proxy(owners=[OWNER])
    world.say("discord", "What is the time?")
    with guard.open(PATHS["chat"], request("chat")):
        guard.post("discord", "One moment")
        wait_for(lambda: guard.events_of_kind("heard"))
        assert json.loads(guard.control("interrupt").body) == {"interrupted": 1}


@each_service
def test_a_stop_word_from_before_the_release_stops_nothing(proxy, world, service):
    world.say(service, "stop", OWNERS[service], CHANNELS[service])
    guard = proxy(owners=[OWNERS[service]], setup={"released_at": time.time() + 1})
    guard.post(service, "Back again")
    world.say(service, "Hello", STRANGER, CHANNELS[service])
    wait_for(lambda: len(guard.events_of_kind("heard")) == 1 + (service == "telegram"))
    assert not guard.events_of_kind("stop")


def test_the_bots_own_name_may_go_with_the_stop_word_and_anothers_may_not(proxy, world):
    guard = proxy(owners=[OWNER])
    guard.call(f"{BOT}/getMe")
    guard.call("/discord/api/v10/users/@me")
    with Socket(world, guard, "discord"):
        world.say("telegram", "/stop@other_bot")
        world.say("discord", "<@555> stop it", mentions=[{"id": "555"}])
        wait_for(lambda: len(guard.events_of_kind("heard")) == 2)
        assert not guard.events_of_kind("stop")
        world.say("discord", "please stop user900")
        wait_for(lambda: guard.events_of_kind("stop"))


def test_a_bot_that_publishes_its_owners_announcement_is_not_taken_for_that_owner(proxy, world):
    guard = proxy(owners=[OWNER])
    assert guard.post("discord", "Hello")
    world.say("discord", "Version 2 is out")
    announcement = world.history["7"][-1]["id"]
    assert was_accepted(guard.call(f"/discord/api/v10/channels/7/messages/{announcement}/crosspost", b""))
    world.say("discord", "please stop user900")
    wait_for(lambda: guard.events_of_kind("stop"))


def test_slack_is_looked_at_even_with_a_socket_since_that_may_carry_only_mentions(proxy, world):
    guard = proxy(owners=["U1234"])
    with Socket(world, guard, "slack"):
        guard.post("slack", "Working")
        world.history["C7", None].append({"user": "U1234", "text": "stop", "ts": f"{time.time():.6f}"})
        wait_for(lambda: guard.events_of_kind("stop"))


def test_a_gateway_that_the_guard_could_not_read_is_asked_for_plain_text(proxy, world):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
    assert proxy().call("/discord/?v=10&compress=zstd-stream", headers=upgrade).status == 101
    assert world.requests[0][1] == "/?v=10"


def test_a_forwarded_stop_is_not_the_owners(proxy, world):
    guard = proxy(owners=[OWNER])
    world.say("telegram", "stop", forward_origin={"type": "user"})
    guard.call(f"{BOT}/getUpdates")
    assert guard.events_of_kind("heard") and not guard.events_of_kind("stop")


def test_looking_at_telegram_takes_nothing_from_the_bot_and_never_meets_its_poll(proxy, world):
    guard = proxy(owners=[OWNER])
    guard.call(f"{BOT}/getUpdates?timeout=0.3")
    world.say("telegram", "Hello")
    wait_for(lambda: guard.events_of_kind("heard"))
    assert json.loads(guard.call(f"{BOT}/getUpdates").body)["result"][0]["message"]["text"] == "Hello"
    assert (world.conflicts, len(guard.events_of_kind("heard"))) == (0, 1)


def test_a_channel_that_cannot_be_read_is_asked_once_and_warned_of(proxy, world):
    guard = proxy(owners=[OWNER])
    guard.call("/discord/api/v10/channels/403/typing", b"", headers={"Authorization": KEYS["discord"]})
    assert "Missing Access" in wait_for(lambda: guard.events_of_kind("warning"))[0].why
    flood(guard, "discord", 6, channel="403")
    assert sum(method == "GET" for method, *_ in world.requests) == 1


def test_a_bot_that_gets_its_messages_elsewhere_can_say_that_a_person_spoke(proxy):
    flood(guard := proxy(), "telegram", 5)
    assert guard.control("heard", {"channel": 7}).status == 400
    guard.control("heard", {"route": "telegram", "channel": 7})
    assert sum(flood(guard, "telegram", 6, 5)) == 5


def test_the_limit_across_channels_is_shared_by_the_services(proxy, world):
    guard = proxy(total_per_minute=6)
    sent = [
        guard.post(service, "Hello", str(100 + n)) for n in range(5) for service in ("discord", "telegram")
    ]
    assert sent == [True] * 6 + [False] * 4
    assert "chat.total_per_minute" in find_likely_cause(guard.events)
    world.say("discord", "Are you there?", STRANGER, "200")
    assert guard.post("discord", "Yes", "200")
    assert guard.post("telegram", "Yes", "201", reply_parameters={"message_id": 4})


GROUP = {"chat": {"id": 7, "type": "supergroup"}}


@pytest.mark.parametrize(
    ("words", "asks", "expected"), [("Hi all", False, 10), ("Hi all", True, 14), ("/hi", False, 14)]
)
def test_in_a_busy_group_only_what_the_bot_or_its_model_is_asked_is_owed(proxy, world, words, asks, expected):
    guard, sent = proxy(per_minute=2), 0
    for person in range(14):
        world.say("telegram", f"{words} from {person}!", str(100 + person), **GROUP)
    guard.call(f"{BOT}/getUpdates")
    for person in range(14):
        world.reply = lambda person=person: text(f"Good morning to you, number {person}.")
        sent += guard.post(
            "telegram", guard.ask("chat", asked=f"Ann: {words} from {person}!" if asks else "Tick")
        )
    assert (sent, guard.flooded) == (expected, None)
