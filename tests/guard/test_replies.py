"""The cap, the cuts and the refusals, over HTTP. What the SDKs make of them is in test_clients.py."""

import gzip
import itertools
import json

import pytest
from aiohttp import web
from guard.model_streams import (
    APIS,
    PATHS,
    endless,
    events,
    read_stream_text,
    request,
    server_sent,
    text,
    whole,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from project import wait_for

from shearpin.core.lenient_json import JsonObject
from shearpin.demo.stand_ins import generate_runaway_reply
from shearpin.guard.detect.tool_cycles import ToolCall, find_cycle
from shearpin.guard.model_apis import find_model_api
from shearpin.guard.model_apis.frames import JsonArray
from shearpin.guard.model_apis.reply_stream import SIZE_LIMIT, ReplyStream
from shearpin.guard.reply import Cut, CutCount, ModelLimits, ReplyPolicy

each_api = pytest.mark.parametrize("api", APIS)
SMALL = {"max_output_tokens": 100}
NOTICE = "[Shearpin cut this reply: it reached the limit of 100 tokens.]"
MIXED = [
    ("thought", "Hm, "),
    ("thought", "é"),
    *text("Grüß ", "dich\n\n", "🙂"),
    ("call", '{"a":'),
    ("call", "1}"),
]


def make_stream(api, **limits):
    path = PATHS[api].partition("?")[0]
    return ReplyStream(
        find_model_api(path)(JsonObject(request(api)), path, 0), ReplyPolicy(ModelLimits(**limits)), True
    )


def unstreamed(api):
    return PATHS[api].replace("streamG", "g").removesuffix("?alt=sse"), request(api, stream=False)


@pytest.mark.parametrize(
    ("api", "asked", "sent"),
    [
        ("anthropic", {}, {"max_tokens": 20_000}),
        ("anthropic", {"max_tokens": 50}, {"max_tokens": 50}),
        ("anthropic", {"thinking": {"type": "enabled", "budget_tokens": 10_000}}, {"max_tokens": 14_000}),
        ("anthropic", {"thinking": {"type": "adaptive"}}, {"max_tokens": 20_000}),
        ("anthropic", {"thinking": {"type": "disabled"}}, {"max_tokens": 4000}),
        ("chat", {}, {"max_completion_tokens": 20_000}),
        ("chat", {"model": "openai/gpt-4o"}, {"max_completion_tokens": 4000}),
        ("chat", {"reasoning_effort": "none"}, {"max_completion_tokens": 4000}),
        ("chat", {"chat_template_kwargs": {"enable_thinking": False}}, {"max_completion_tokens": 4000}),
        ("chat", {"max_tokens": -1}, {"max_tokens": 20_000}),
        (
            "chat",
            {"max_tokens": 90_000, "max_completion_tokens": 90_000},
            {"max_tokens": 20_000, "max_completion_tokens": 20_000},
        ),
        ("chat", {"reasoning_effort": "high"}, {"max_completion_tokens": 20_000}),
        ("responses", {"max_output_tokens": None}, {"max_output_tokens": 20_000}),
        ("responses", {"reasoning": {"effort": "none"}}, {"max_output_tokens": 4000}),
        ("responses", {"reasoning": {"effort": "low"}}, {"max_output_tokens": 20_000}),
        ("gemini", {}, {"generationConfig": {"maxOutputTokens": 20_000}}),
        (
            "gemini",
            {"generation_config": {"max_output_tokens": 90_000}},
            {"generation_config": {"max_output_tokens": 20_000}},
        ),
        (
            "gemini",
            {"generationConfig": {"thinkingConfig": {"thinkingBudget": 512}}},
            {"generationConfig": {"thinkingConfig": {"thinkingBudget": 512}, "maxOutputTokens": 4512}},
        ),
    ],
)
def test_the_limit_is_set_or_lowered_and_nothing_else_changes(proxy, world, api, asked, sent):
    assert proxy().ask(api, **asked) == "Hello there."
    assert world.asked == [request(api, **asked) | sent]


@each_api
@settings(max_examples=15)
@given(sizes=st.lists(st.integers(1, 300), min_size=1, max_size=5))
def test_a_sound_stream_passes_byte_for_byte_however_it_is_split(api, sizes):
    data, stream = b"".join(server_sent(api, event) for event in events(api, MIXED)), make_stream(api)
    starts = list(
        itertools.takewhile(
            lambda at: at < len(data), itertools.accumulate(itertools.cycle(sizes), initial=0)
        )
    )
    passed = b"".join(stream.feed(data[a:b]) for a, b in itertools.pairwise([*starts, len(data)]))
    assert (passed + stream.finish(), stream.cut) == (data, None)


@each_api
@settings(max_examples=15)
@given(deltas=st.lists(st.text('ab é🙂"\\\n:{}') | st.just('"content": "x"'), min_size=8, max_size=30))
def test_many_deltas_at_once_read_as_they_do_one_by_one(api, deltas):
    raws, stream = [server_sent(api, event) for event in events(api, text(*deltas))], make_stream(api)
    passed = b"".join(stream.feed(b"".join(some)) for some in (raws[:4], raws[4:8], raws[8:-4]))
    assert stream.utf8_text.decode() == read_stream_text(api, passed)
    assert read_stream_text(api, passed + stream.close(Cut("cap", "why"))).startswith(
        stream.utf8_text.decode()
    )


@each_api
def test_an_upstream_that_ignores_the_cap_is_cut_and_closed(proxy, world, api):
    world.reply, guard = endless, proxy(model=SMALL)
    reply = guard.ask(api)
    assert reply.endswith(f"\n\n{NOTICE}")
    assert 60 < len(reply.removesuffix(NOTICE).split()) <= 100
    wait_for(lambda: not world.streaming)
    assert [(event.cause, event.text[:3]) for event in wait_for(lambda: guard.events_of_kind("cut"))] == [
        ("cap", "w0 ")
    ]


@each_api
def test_a_whole_reply_is_cut_too_and_a_sound_one_is_left(proxy, world, api):
    guard = proxy(model=SMALL)
    assert json.loads(guard.call(*unstreamed(api)).body) == whole(api, world.reply())
    world.reply = endless
    response = guard.call(*unstreamed(api))
    assert NOTICE in response.body.decode() and len(response.body) < 2000
    assert response.headers["X-RateLimit-Remaining"] == "49"


@each_api
def test_an_ending_at_the_guards_limit_is_a_cut_and_one_at_the_clients_is_not(proxy, world, api):
    world.limited, guard = True, proxy(model=SMALL)
    assert guard.ask(api) == f"Hello there.\n\n{NOTICE}"
    own = {"max_tokens": 20, "max_output_tokens": 20, "generationConfig": {"maxOutputTokens": 20}}
    assert guard.ask(api, **own) == "Hello there."
    assert len(guard.events_of_kind("cut")) == 1


@each_api
@pytest.mark.parametrize("kind", ["call", "thought"])
def test_half_a_tool_call_or_an_unsigned_thought_never_reaches_the_client(proxy, world, api, kind):
    world.reply = lambda: itertools.chain(text("Let me see."), endless(kind))
    body = proxy(model=SMALL | {"thinking_tokens": 50}).call(PATHS[api], request(api)).body
    assert read_stream_text(api, body).startswith("Let me see.\n\n[Shearpin cut")
    # The other two APIs send thinking as plain text, which needs no signature.
    assert b"w0 " not in body or (kind == "thought" and api in ("chat", "gemini"))


@each_api
def test_degenerate_text_is_cut_long_before_the_cap(proxy, world, api):
    world.reply = lambda: text(*generate_runaway_reply())
    assert "false endings" in (reply := proxy().ask(api)) and len(reply) < 6000
    assert len(proxy(model={"detect": False}).ask(api)) > 12_000


@pytest.mark.parametrize("piece", ["word ", "x" * 7, "a ", "漢字", "слово "])
def test_the_estimate_bounds_any_script_and_one_piece_is_cut_like_many(piece):
    limits = ModelLimits(max_output_tokens=1000, detect=False)
    assert ReplyPolicy(limits).feed(piece * 300) is None
    assert 1400 <= len(ReplyPolicy(limits).feed(piece * 10_000).fits) <= 4500


def test_gemini_without_sse_stays_one_json_array():
    for reply, ends in ((text('a "}" \\', "b"), ""), (itertools.islice(endless(), 500), NOTICE)):
        data, stream = (
            json.dumps(list(events("gemini", reply)), indent=1).encode(),
            make_stream("gemini", **SMALL),
        )
        stream.framing, passed = JsonArray(), b""
        for start in range(0, len(data), 7):
            passed += b"" if stream.closed else stream.feed(data[start : start + 7])
        chunks = json.loads(passed + (b"" if stream.closed else stream.finish()))
        assert chunks[-1]["candidates"][0]["content"]["parts"][0]["text"].endswith(ends)
        assert chunks[-1]["candidates"][0]["finishReason"] == "STOP"


def test_an_event_that_never_ends_is_cut_at_the_size_limit():
    stream = make_stream("chat")
    assert stream.feed(b"data: " + b"x" * (SIZE_LIMIT // 2)) == b""
    assert b"16 MB" in stream.feed(b"x" * (SIZE_LIMIT // 2)) and stream.closed


@each_api
def test_repeated_cuts_end_in_a_refusal_that_spares_other_conversations(proxy, world, api):
    world.reply, guard = endless, proxy(model=SMALL)
    for _ in range(3):
        guard.ask(api)
    refusal = guard.call(PATHS[api], request(api))
    assert (refusal.status, refusal.headers["x-should-retry"], len(world.asked)) == (400, "false", 3)
    assert "were cut" in json.loads(refusal.body)["error"]["message"]
    assert guard.ask(api, asked="Something else")


def test_cuts_in_many_conversations_are_refused_too_until_they_are_old():
    cuts = CutCount(ModelLimits())
    for number in range(9):
        assert cuts.refusal(str(number), number) is None
        cuts.add(str(number), number)
    assert cuts.refusal("new", 599) and not cuts.refusal("new", 601)


def with_calls(api, results, asked_after=False):
    body, again = request(api), request(api, asked="Try again")
    key = {"gemini": "contents", "responses": "input"}.get(api, "messages")
    for number, result in enumerate(results):
        name, function = f"t{number}", {"name": "run", "arguments": '{"cmd": "ls"}'}
        body[key] += {
            "anthropic": [
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": name, "name": "run", "input": {}}],
                },
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": name, "content": result}],
                },
            ],
            "chat": [
                {"role": "assistant", "tool_calls": [{"id": name, "function": function}]},
                {"role": "tool", "tool_call_id": name, "content": result},
            ],
            "responses": [
                {"type": "function_call", "call_id": name, **function},
                {"type": "function_call_output", "call_id": name, "output": result},
            ],
            "gemini": [
                {"role": "model", "parts": [{"functionCall": {"name": "run", "args": {}}}]},
                {
                    "role": "user",
                    "parts": [{"functionResponse": {"name": "run", "response": {"out": result}}}],
                },
            ],
        }[api]
    return body | {key: body[key] + again[key] * asked_after}


@each_api
def test_a_cycle_of_tool_calls_is_broken_without_asking_the_model(proxy, world, api):
    guard = proxy()
    assert "it called run 5 times over" in read_stream_text(
        api, guard.call(PATHS[api], with_calls(api, ["no"] * 5)).body
    )
    assert world.asked == []
    sound = (["no"] * 4, [f"{n}%" for n in range(30)], ["status: pending"] * 30)
    for body in (
        *(with_calls(api, results) for results in sound),
        with_calls(api, ["no"] * 5, asked_after=True),
    ):
        assert read_stream_text(api, guard.call(PATHS[api], body).body) == "Hello there."


def test_longer_cycles_are_broken_and_polling_has_a_limit_of_its_own():
    limits, edit, test = ModelLimits(), ToolCall("edit", "a", "ok"), ToolCall("test", "", "1 failed")
    assert find_cycle([test, *[edit, test] * 5], limits) and not find_cycle([test, *[edit, test] * 4], limits)
    for poll in (
        ToolCall("bash", "sleep 30; gh pr checks", ""),
        ToolCall("waitForJob", "7", "no"),
        ToolCall("ci", "", "queued"),
    ):
        assert not find_cycle([poll] * 99, limits) and find_cycle([poll] * 100, limits)


@each_api
def test_an_interrupt_ends_the_reply_validly_and_is_not_held_against_the_bot(proxy, world, api):
    world.reply, world.pause, guard = endless, 0.01, proxy(model={"max_cuts": 1})
    for _ in range(2):
        with guard.open(PATHS[api], request(api)) as stream:
            first = stream.readline()
            assert json.loads(guard.control("interrupt").body) == {"interrupted": 1}
            assert read_stream_text(api, first + stream.read()).endswith("a person wrote.]")
        wait_for(lambda: not world.streaming)


def test_a_client_that_leaves_closes_the_upstream(proxy, world):
    world.reply, world.pause = endless, 0.01
    with proxy().open(PATHS["chat"], request("chat")) as stream:
        stream.readline()
    wait_for(lambda: not world.streaming, 20)


def test_a_server_that_refuses_the_limit_is_asked_as_the_client_asked_and_still_cut(proxy, world):
    world.answers.append(
        web.json_response({"error": {"message": "Unknown: max_completion_tokens"}}, status=400)
    )
    world.reply = endless
    world.answers.append(web.json_response({"error": "max_completion_tokens is too large"}, status=400))
    assert proxy(model=SMALL).ask("chat").endswith(NOTICE)
    assert world.asked == [request("chat")]


@pytest.mark.parametrize(
    ("api", "usage", "off", "key"),
    [
        (
            "chat",
            {"completion_tokens_details": {"reasoning_tokens": 3}},
            {"reasoning_effort": "none"},
            "max_completion_tokens",
        ),
        (
            "anthropic",
            {"output_tokens_details": {"thinking_tokens": 3}},
            {"thinking": {"type": "disabled"}},
            "max_tokens",
        ),
    ],
)
def test_a_model_that_thinks_though_told_not_to_gets_room_from_then_on(proxy, world, api, usage, off, key):
    guard = proxy()
    world.answers.append(web.json_response(whole(api, text("Hm")) | {"usage": usage}))
    guard.call(*unstreamed(api))
    guard.ask(api, **off)
    guard.ask(api, model="another", **off)
    assert [asked[key] for asked in world.asked] == [20_000, 4000]


def test_a_server_that_has_no_room_for_thinking_still_gets_the_cap(proxy, world):
    world.answers.append(web.json_response({"error": {"message": "max_tokens is too large"}}, status=400))
    assert proxy().ask("chat") == "Hello there."
    assert [asked["max_completion_tokens"] for asked in world.asked] == [4000]


def test_an_api_that_cannot_be_capped_is_warned_of_once(proxy):
    guard = proxy()
    for path in ("/openai/v1/batches", "/openai/v1/batches", "/openai/v1/embeddings"):
        assert guard.call(path, {"model": "m"}).status == 200
    assert ["/batches are not capped" in event.why for event in guard.events_of_kind("warning")] == [True]


@pytest.mark.parametrize(
    ("path", "asked", "sent"),
    [
        (
            "/openai/ollama/api/chat",
            {"options": {"seed": 1}},
            {"options": {"seed": 1, "num_predict": 20_000}},
        ),
        ("/openai/ollama/api/generate", {"options": {"num_predict": 9}}, {}),
        ("/gemini/v1beta/interactions", {}, {"generation_config": {"max_output_tokens": 20_000}}),
        ("/openai/v1/completions", {"max_tokens": -1}, {"max_tokens": 20_000}),
    ],
)
def test_an_api_whose_replies_cannot_be_read_still_gets_the_limit(proxy, world, path, asked, sent):
    guard, asked = proxy(), {"model": "m", **asked}
    echoed = json.loads(guard.call(path, asked).body)
    assert (world.asked or [echoed]) == [asked | sent]
    assert guard.events_of_kind("warning") == []


@pytest.mark.parametrize("stream", [False, True])
def test_a_cycle_is_seen_in_a_history_that_the_server_keeps(proxy, world, stream):
    guard, body = proxy(), request("responses", stream=stream)
    for number in range(5):
        call = {"type": "function_call", "call_id": f"call{number}", "name": "run", "arguments": "{}"}
        reply = {"id": f"reply{number}", "output": [call]}
        event = server_sent("responses", {"type": "response.completed", "response": reply})
        streamed = web.Response(body=event, content_type="text/event-stream")
        world.answers.append(streamed if stream else web.json_response(reply))
        assert b"Shearpin" not in guard.call(PATHS["responses"], body).body
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": "no"}
        body |= {"previous_response_id": reply["id"], "input": [result]}
    assert b"it called run 5 times over" in guard.call(PATHS["responses"], body).body


def test_compression_in_either_direction_hides_nothing(proxy, world):
    stream = b"".join(
        server_sent("chat", event) for event in events("chat", itertools.islice(endless(), 999))
    )
    zipped = {"Content-Encoding": "gzip"}
    guard, asked = proxy(model=SMALL), gzip.compress(json.dumps(request("chat")).encode())
    assert guard.call(PATHS["chat"], asked, headers=zipped).status == 200
    assert world.asked[0]["max_completion_tokens"] == 16_100
    world.answers.append(
        web.Response(body=gzip.compress(stream), headers=zipped, content_type="text/event-stream")
    )
    assert guard.ask("chat").endswith(NOTICE)


@pytest.mark.parametrize(
    "path",
    [
        "/openai/v1//chat/completions/",
        "/openai/v1/chat/completion%73",
        "/gemini/v1beta/openai/chat/completions",
    ],
)
def test_any_spelling_of_the_path_is_capped(proxy, world, path):
    world.answers.append(web.json_response(whole("chat", endless())))
    assert NOTICE in proxy(model=SMALL).call(path, request("chat", stream=False)).body.decode()
