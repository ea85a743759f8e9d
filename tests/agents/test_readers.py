"""The readers, on what the real agents printed. `record_streams.py` says what the model did in each."""

import json
import tracemalloc
from pathlib import Path

import pytest
from agents.real_agents import COSTS, NAMES
from agents.scripted_model import TOKENS
from hypothesis import given, settings
from hypothesis import strategies as st

from shearpin.agents.choose import PRESETS
from shearpin.agents.command import CommandAgent
from shearpin.agents.protocol import Turn
from shearpin.core.usage import Usage

STREAMS = Path(__file__).parent / "streams"

each_agent = pytest.mark.parametrize("name", NAMES)


def lines(stream):
    return (STREAMS / f"{stream}.jsonl").read_bytes().splitlines(keepends=True)


def turn_at(home, **env):
    return Turn("run", 1, Path("/run/workspace"), Path("/run/exchange"), {"HOME": str(home), **env})


def reader(name, home, **env):
    return PRESETS[name].reader(turn_at(home, **env))


def place_rollout(case, codex_home):
    thread = json.loads(lines(f"codex-{case}")[0])["thread_id"]
    path = codex_home / f"sessions/2026/01/07/rollout-2026-01-07T22-14-00-{thread}.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"".join(lines(f"codex-{case}.rollout")))
    return path


def replay(name, case, home, *, status=0, edit=lambda stream: stream, **env):
    if name == "codex":
        place_rollout(case, home / ".codex")
    transcript = reader(name, home, **env)
    transcript.feed(b"".join(edit(lines(f"{name}-{case}"))), stderr=False)
    transcript.finish(status)
    return transcript


def spend(name, answers, *, estimated):
    return Usage(tokens=answers * TOKENS, cost=round(answers * COSTS[name], 9), estimated=estimated)


def rounded(usage):
    return usage + Usage(cost=0)


@each_agent
def test_a_turn_that_works(name, tmp_path):
    transcript = replay(name, "works", tmp_path)
    assert rounded(transcript.usage()) == spend(name, 3, estimated=name == "codex")
    assert transcript.last_words == "Fixed it."
    # Although a tool printed the words of a refused login.
    assert transcript.fatal is None


@each_agent
def test_chunks_may_end_anywhere(name, tmp_path):
    stream, transcript, activities = b"".join(lines(f"{name}-works")).rstrip(), reader(name, tmp_path), set()
    for start in range(0, len(stream), 7):
        transcript.feed(stream[start : start + 7], stderr=False)
        activities.add(transcript.activity)
    transcript.finish(0)
    assert transcript.usage().tokens == 3 * TOKENS
    assert {"Write src/a.py", "Edit src/a.py"} & activities
    assert "Bash echo unexpected status 401 authentication_failed: Not logged in" in activities


@each_agent
def test_a_killed_turn_is_counted_and_its_cost_estimated(name, tmp_path):
    transcript = replay(name, "works", tmp_path, status=None, edit=lambda stream: stream[:-1])
    assert transcript.usage() == spend(name, 3, estimated=True)
    assert transcript.fatal is None


@each_agent
def test_a_turn_that_fails_midway_is_counted_and_not_fatal(name, tmp_path):
    transcript = replay(name, "fails-later", tmp_path, status=1)
    assert rounded(transcript.usage()) == spend(name, 1, estimated=name == "codex")
    assert "too long" in transcript.last_words
    assert transcript.fatal is None


@each_agent
def test_a_bad_key_is_fatal_before_the_retries_end(name, tmp_path):
    transcript = replay(name, "bad-key", tmp_path, status=None, edit=lambda stream: stream[:-2])
    assert "API_KEY" in transcript.fatal
    assert transcript.usage() == Usage()


@each_agent
def test_a_refused_key_is_not_quoted(name, tmp_path):
    transcript = replay(name, "bad-key", tmp_path, status=1)
    assert "dummy-key" not in transcript.fatal + transcript.last_words + transcript.activity


@each_agent
def test_an_unknown_model_is_fatal(name, tmp_path):
    assert "nope" in replay(name, "unknown-model", tmp_path, status=1).fatal


@each_agent
def test_overload_is_not_fatal(name, tmp_path):
    transcript = replay(name, "overloaded", tmp_path, status=1)
    assert "Overloaded" in transcript.last_words
    assert transcript.fatal is None


@each_agent
@pytest.mark.parametrize(("status", "fatal"), [(1, True), (-11, True), (0, False), (None, False)])
def test_a_crash_with_no_event(name, status, fatal, tmp_path):
    transcript = reader(name, tmp_path)
    transcript.feed(b"\x1b[31merror: unknown option '--nope'\n", stderr=True)
    transcript.finish(status)
    assert ("cannot start: error: unknown option '--nope'" in (transcript.fatal or "")) is fatal
    assert transcript.usage() == Usage()


def test_claude_without_a_login_is_fatal(tmp_path):
    assert "claude auth login" in replay("claude", "no-login", tmp_path, status=1).fatal


def test_claude_on_a_plan(tmp_path):
    assert replay("claude", "subscription", tmp_path).usage().subscription


def test_claude_with_a_model_that_has_no_price(tmp_path):
    def killed_on_another_model(stream):
        return [
            line.replace(b"claude-sonnet-4-5", b"nope") if b"msg_2" in line else line for line in stream[:-1]
        ]

    transcript = replay("claude", "works", tmp_path, status=None, edit=killed_on_another_model)
    assert transcript.usage() == Usage(tokens=3 * TOKENS)


def test_claude_keeps_the_count_when_the_result_is_empty(tmp_path):
    empty = lines("claude-no-login")[-1]
    transcript = replay("claude", "works", tmp_path, status=1, edit=lambda stream: [*stream[:-1], empty])
    assert transcript.usage() == spend("claude", 3, estimated=True)


def test_claude_over_many_requests(tmp_path):
    def repeated(stream):
        return [line.replace(b"msg_", b"msg_%d_" % n) for n in range(50) for line in stream[:-1]]

    assert replay("claude", "works", tmp_path, edit=repeated).usage() == spend("claude", 150, estimated=True)


@pytest.mark.parametrize("without", [b"token_usage_record", b"token_count"])
def test_codex_is_counted_as_its_rollout_grows(without, tmp_path):
    transcript = reader("codex", tmp_path, CODEX_HOME=str(tmp_path / "elsewhere"))
    transcript.feed(lines("codex-works")[0], stderr=False)
    assert transcript.usage() == Usage()
    path, seen = place_rollout("works", tmp_path / "elsewhere"), set()
    rollout = b"".join(line for line in lines("codex-works.rollout") if without not in line)
    for end in range(0, len(rollout) + 100, 100):
        path.write_bytes(rollout[:end])
        seen.add(transcript.usage().tokens)
    assert seen == {None, TOKENS, 2 * TOKENS, 3 * TOKENS}


@pytest.mark.parametrize(
    ("auth", "env", "expected"),
    [
        ({"OPENAI_API_KEY": None, "tokens": {"access_token": "dummy"}}, {}, True),
        ({"OPENAI_API_KEY": None, "tokens": {"access_token": "dummy"}}, {"CODEX_API_KEY": "dummy"}, False),
        ({"OPENAI_API_KEY": "dummy"}, {}, False),
    ],
)
def test_codex_on_a_plan(auth, env, expected, tmp_path):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/auth.json").write_text(json.dumps(auth))
    assert replay("codex", "works", tmp_path, **env).usage().subscription is expected


def paths(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


@each_agent
@settings(max_examples=60, deadline=None)
@given(data=st.data())
def test_no_change_of_format_makes_a_reader_raise(name, data):
    transcript = reader(name, "/nonexistent")
    odd = st.sampled_from([None, True, -1, 10**11, 10**400, float("nan"), "", "\ud800\x1b[2J*", [], [1], {}])
    for line in lines(f"{name}-{data.draw(st.sampled_from(['works', 'fails-later', 'bad-key']))}"):
        event = parent = json.loads(line)
        *route, last = data.draw(st.sampled_from(list(paths(event))))
        for key in route:
            parent = parent[key]
        parent[last] = data.draw(odd)
        transcript.feed(json.dumps(event).encode() + b"\n", stderr=False)
    transcript.finish(1)
    transcript.usage()
    assert b"\x1b" not in f"{transcript.activity}{transcript.last_words}{transcript.fatal}".encode()


@pytest.mark.parametrize("name", [*NAMES, "command"])
@pytest.mark.parametrize("unit", [b'{"', b"some words\n"], ids=["one line", "many lines"])
def test_a_flood_takes_little_memory_and_reading_goes_on(name, unit, tmp_path):
    transcript = (
        CommandAgent("true").transcript(turn_at(tmp_path)) if name == "command" else reader(name, tmp_path)
    )
    chunk = unit * (2**16 // len(unit))
    tracemalloc.start()
    try:
        for _ in range(1000):
            transcript.feed(chunk, stderr=False)
        transcript.feed(b"\nFixed it.\n" if name == "command" else b"\n", stderr=False)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
    if name != "command":
        transcript.feed(b"".join(lines(f"{name}-works")), stderr=False)
    assert transcript.last_words.endswith("Fixed it.")
