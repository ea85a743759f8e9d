"""What the readers count and show, on what the real agents printed."""

import json
import os
import tracemalloc

import pytest
from agents.real_agents import COSTS, NAMES
from agents.replay import (
    STREAMS,
    encode_line,
    load_recording,
    make_reader,
    make_turn,
    play,
    replay,
    replay_unfinished,
)
from agents.scripted_model import OUTPUT, TOKENS
from hypothesis import given, settings
from hypothesis import strategies as st
from toolbox import write

from shearpin.agents.command import CommandAgent
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.core.usage import Usage

NO_COST_GIVEN = ("codex", "gemini")
LAST_EVENT = {
    "claude": '"type": "result"',
    "codex": "turn.completed",
    "gemini": '"type": "result"',
    "opencode": '"reason": "stop"',
    "aider": '"event": "exit"',
    "pi": "agent_settled",
    "copilot": '"type": "result"',
}

each_agent = pytest.mark.parametrize("name", NAMES)


def spend(name, answers, *, estimated=None):
    estimated = name in NO_COST_GIVEN if estimated is None else estimated
    return Usage(tokens=answers * TOKENS, cost=round(answers * COSTS[name], 9), estimated=estimated)


def rounded(usage):
    return usage + Usage(cost=0)


@each_agent
def test_a_turn_that_works(name, tmp_path):
    transcript = replay(name, "works", tmp_path)
    assert rounded(transcript.usage()) == spend(name, 3)
    assert transcript.last_words.endswith("Fixed it.")
    # This holds even though a tool and the model both spoke of refused logins and of limits.
    assert (transcript.fatal, transcript.setback, transcript.quota, transcript.warning) == (None,) * 4


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode", "pi"])
def test_chunks_may_end_anywhere(name, tmp_path):
    stream = b"".join(
        encode_line(entry["out"]) for entry in load_recording(name, "works", tmp_path) if "out" in entry
    )
    stream, transcript, activities = stream.rstrip(), make_reader(name, tmp_path), set()
    for start in range(0, len(stream), 7):
        transcript.feed(stream[start : start + 7], stderr=False)
        activities.add(transcript.activity)
    transcript.finish(0)
    assert transcript.usage().tokens == 3 * TOKENS
    subjects = {activity.partition(" ")[2][:26] for activity in activities}
    assert {"src/a.py", "echo unexpected status 401"} <= subjects


@each_agent
def test_a_turn_is_counted_while_it_runs_and_once_it_is_killed(name, tmp_path):
    transcript = replay_unfinished(name, "works", tmp_path, without=[LAST_EVENT[name]])
    expected = spend(name, 3, estimated=name in ("claude", *NO_COST_GIVEN))
    assert rounded(transcript.usage()) == expected
    transcript.finish(None)
    assert rounded(transcript.usage()) == expected
    assert (transcript.fatal, transcript.setback) == (None, None)


@each_agent
def test_a_turn_that_fails_midway_is_counted_and_the_run_goes_on(name, tmp_path):
    transcript = replay(name, "fails-later", tmp_path)
    assert rounded(transcript.usage()) == spend(name, 1)
    assert "malformed" in transcript.last_words
    assert (transcript.fatal, transcript.setback) == (None, None)


@pytest.mark.parametrize(("name", "answers"), [("codex", 4), ("gemini", 6), ("opencode", 4), ("copilot", 4)])
def test_a_sub_agent_is_counted_as_it_works(name, answers, tmp_path):
    transcript = replay_unfinished(name, "sub-agent", tmp_path, without=[LAST_EVENT[name]])
    assert transcript.usage().tokens == answers * TOKENS
    assert replay(name, "sub-agent", tmp_path / "whole").usage().tokens == answers * TOKENS


def test_another_codex_that_runs_meanwhile_is_not_counted(tmp_path):
    entries = load_recording("codex", "sub-agent")
    for entry in entries:
        if entry.get("line", {}).get("type") == "session_meta":
            entry["line"]["payload"]["session_id"] = entry["line"]["payload"]["id"]
    assert play(make_reader("codex", tmp_path), entries, tmp_path).usage().tokens == 3 * TOKENS


def test_the_request_with_which_gemini_picks_a_model_is_counted(tmp_path):
    usage = replay("gemini", "router", tmp_path).usage()
    assert usage.tokens == 2 * TOKENS
    assert usage.cost > 0


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        *((name, COSTS["opencode"]) for name in ("opencode", "pi", "copilot")),
        ("aider", ((TOKENS - OUTPUT) * 3 + OUTPUT * 15) / 1e6),
    ],
)
def test_a_missing_or_borrowed_price_is_replaced_by_an_estimate(name, cost, tmp_path):
    assert rounded(replay(name, "unpriced", tmp_path).usage()) == Usage(
        tokens=TOKENS, cost=cost, estimated=True
    )


@pytest.mark.parametrize("model", ["gateway/nope", "ollama/claude-sonnet-4-5", ""])
def test_an_unknown_or_local_model_has_no_cost(model):
    meter = UsageMeter()
    meter.record("a", ModelRequest(model, 10, 0, 0, 1))
    assert meter.usage() == Usage(tokens=11)


def test_a_request_that_is_reported_again_long_after_counts_once():
    meter = UsageMeter()
    for key in [*range(200), 0]:
        meter.record(str(key), ModelRequest("", 10, 0, 0, 1, cost=0.5))
    assert meter.usage() == Usage(tokens=2200, cost=100)


def test_opencode_without_its_plugin_is_still_counted(tmp_path):
    assert rounded(replay("opencode", "works", tmp_path, without=['"spend"']).usage()) == spend("opencode", 3)


@pytest.mark.parametrize(
    "make_event",
    [
        lambda usage: {"type": "compaction_end", "result": {"usage": usage}},
        lambda usage: {"type": "message_end", "message": {"role": "toolResult", "usage": usage}},
        lambda usage: {"type": "entry_appended", "entry": {"type": "usage", "usage": usage}},
    ],
)
def test_what_pi_spends_outside_its_answers_is_counted(make_event, tmp_path):
    event = make_event({"input": 100, "output": 5, "cost": {"total": 0.25}})
    assert play(make_reader("pi", tmp_path), [{"out": event}], tmp_path).usage() == Usage(
        tokens=105, cost=0.25
    )


@pytest.mark.parametrize(("provider", "is_plan"), [("openai-codex", True), ("anthropic", False)])
def test_pi_is_on_a_plan_only_with_a_sign_in_that_spends_no_credits(provider, is_plan, tmp_path):
    write(tmp_path, {"home/.pi/agent/auth.json": json.dumps({provider: {"type": "oauth"}})})
    message = {"role": "assistant", "provider": provider, "model": "a", "usage": {"input": 100}}
    entries = [{"out": {"type": "message_end", "message": message}}]
    assert play(make_reader("pi", tmp_path), entries, tmp_path).usage().subscription is is_plan


def test_claude_with_a_model_that_has_no_price(tmp_path):
    entries = [
        json.dumps(entry) for entry in load_recording("claude", "works") if "modelUsage" not in str(entry)
    ]
    entries = [line.replace("claude-sonnet-4-5", "nope") if "msg_2" in line else line for line in entries]
    transcript = play(make_reader("claude", tmp_path), list(map(json.loads, entries)), tmp_path)
    assert transcript.usage() == Usage(tokens=3 * TOKENS)


def test_claude_keeps_the_count_when_the_result_is_empty(tmp_path):
    transcript = replay_unfinished("claude", "works", tmp_path, without=[LAST_EVENT["claude"]])
    (empty,) = (entry for entry in load_recording("claude", "no-login") if "modelUsage" in str(entry))
    assert play(transcript, [empty], tmp_path).usage() == spend("claude", 3, estimated=True)


@pytest.mark.parametrize(
    ("name", "variable", "without"),
    [
        ("codex", "CODEX_HOME", "token_usage_record"),
        ("codex", "CODEX_HOME", "token_count"),
        ("gemini", "GEMINI_CLI_HOME", "toolCalls"),
    ],
)
def test_a_log_is_followed_as_it_grows(name, variable, without, tmp_path):
    home = tmp_path / "home" / (".codex" if name == "codex" else "")
    transcript = make_reader(name, tmp_path, HOME="/nonexistent", **{variable: str(home)})
    entries = load_recording(name, "works")
    assert play(transcript, entries[:1], tmp_path).usage() == Usage()
    entries = [entry for entry in entries if "file" in entry and without not in str(entry)]
    path, log, seen = tmp_path / entries[0]["file"], b"".join(encode_line(e["line"]) for e in entries), set()
    path.parent.mkdir(parents=True)
    for end in range(0, len(log) + 100, 100):
        path.write_bytes(log[:end])
        seen.add(transcript.usage().tokens)
    assert seen == {None, TOKENS, 2 * TOKENS, 3 * TOKENS}


def test_a_pipe_in_place_of_a_log_holds_nothing_up(tmp_path):
    (tmp_path / "exchange").mkdir()
    os.mkfifo(tmp_path / "exchange/aider.jsonl")
    assert make_reader("aider", tmp_path).usage() == Usage()


def test_what_aiders_model_says_is_no_event(tmp_path):
    transcript = make_reader("aider", tmp_path)
    transcript.feed(encode_line({"event": "oauth_flow_initiated"}), stderr=False)
    assert transcript.fatal is None


@each_agent
@pytest.mark.parametrize("output", [b"All done.\n", b'{"kind": "new", "spent": 5}\n'])
def test_unreadable_output_gives_unknown_usage_and_a_warning(name, output, tmp_path):
    transcript = make_reader(name, tmp_path)
    transcript.feed(output, stderr=False)
    transcript.finish(0)
    assert transcript.usage() == Usage()
    assert "could not be read" in transcript.warning
    assert (transcript.fatal, transcript.setback) == (None, None)


def paths(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


@each_agent
@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True))
def test_no_change_of_format_makes_a_reader_raise(name, tmp_path_factory, random):
    folder = tmp_path_factory.mktemp(name)
    odd = [None, True, -1, 10**11, 10**400, float("nan"), "", "\ud800\x1b[2J*", [], [1], {}]
    *entries, end = load_recording(
        name, random.choice(sorted(STREAMS.glob(f"{name}-*"))).stem.partition("-")[2]
    )
    for entry in entries:
        parent = entry.get("line", entry.get("out"))
        if isinstance(parent, dict):
            *route, last = random.choice(list(paths(parent)))
            for key in route:
                parent = parent[key]
            parent[last] = random.choice(odd)
    transcript = play(make_reader(name, folder), entries, folder)
    transcript.finish(end["status"])
    transcript.usage()
    setback = transcript.setback and transcript.setback.message
    assert b"\x1b" not in f"{transcript.activity}{transcript.last_words}{transcript.fatal}{setback}".encode()


@pytest.mark.parametrize("name", ["claude", "aider", "command"])
@pytest.mark.parametrize("unit", [b'{"', b"some words\n"], ids=["one line", "many lines"])
def test_a_flood_takes_little_memory_and_reading_goes_on(name, unit, tmp_path):
    transcript = (
        CommandAgent("true").transcript(make_turn(tmp_path))
        if name == "command"
        else make_reader(name, tmp_path)
    )
    chunk = unit * (2**16 // len(unit))
    tracemalloc.start()
    try:
        for _ in range(500):
            transcript.feed(chunk, stderr=False)
        transcript.feed(b"\nFixed it.\n" if name == "command" else b"\n", stderr=False)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
    if name != "command":
        play(transcript, load_recording(name, "works"), tmp_path).finish(0)
    assert transcript.last_words.endswith("Fixed it.")


@pytest.mark.parametrize(("model", "is_priced"), [("claude-opus-99-1", True), ("claude-unheard-1", False)])
def test_a_claude_model_that_is_newer_than_the_price_table_is_priced_during_its_turn(
    model, is_priced, tmp_path
):
    message = {"id": "1", "model": model, "usage": {"input_tokens": 1_000_000}}
    usage = play(
        make_reader("claude", tmp_path), [{"out": {"type": "assistant", "message": message}}], tmp_path
    ).usage()
    assert ((usage.cost or 0) > 1, usage.estimated) == (is_priced, is_priced)


def test_a_reply_that_aider_continues_for_ever_is_counted_as_it_grows(tmp_path):
    started = {"file": "exchange/aider.jsonl", "line": {"event": "message_send_starting"}}
    banner = {"out": "Main model: anthropic/claude-sonnet-4-5 with diff edit format"}
    transcript = play(make_reader("aider", tmp_path), [started, banner], tmp_path)
    assert transcript.usage() == Usage()
    transcript.feed(b"word" * 100_000, stderr=False)
    assert transcript.usage().cost == pytest.approx(100_000 * 15 / 1e6, rel=0.01)
    logged = {"prompt_tokens": 5000, "completion_tokens": 99_000, "cost": 2}
    play(transcript, [started | {"line": {"event": "message_send", "properties": logged}}], tmp_path)
    assert transcript.usage() == Usage(tokens=104_000, cost=2)
