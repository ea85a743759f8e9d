"""Limits, bad keys, overload and refusals, as the real agents report them."""

import time
from datetime import date, datetime

import pytest
from agents.real_agents import KEYS, NAMES
from agents.record_streams import LATER_RESET, RESET
from agents.replay import load_recording, make_reader, play, replay, replay_unfinished

from shearpin.agents import reader as reading
from shearpin.agents.protocol import Quota
from shearpin.core.usage import Usage

each_agent = pytest.mark.parametrize("name", NAMES)


@each_agent
@pytest.mark.parametrize("case", ["bad-key", "no-login"])
def test_a_refused_login_is_fatal_and_quotes_no_key(name, case, tmp_path):
    transcript = replay(name, case, tmp_path)
    assert KEYS[name] in transcript.fatal
    assert "dummy-key" not in transcript.fatal + transcript.last_words + transcript.activity
    assert (transcript.setback, transcript.warning, transcript.usage()) == (None, None, Usage())


@pytest.mark.parametrize(
    ("name", "case", "ending"),
    [
        ("claude", "bad-key", ["<synthetic>", "modelUsage"]),
        ("codex", "bad-key", ["turn.failed", '"message": "unexpected']),
        ("aider", "no-model", []),
    ],
)
def test_it_is_fatal_without_waiting_for_the_agent_to_give_up(name, case, ending, tmp_path):
    assert "not logged in" in replay_unfinished(name, case, tmp_path, without=ending).fatal


@each_agent
def test_an_unknown_model_is_fatal(name, tmp_path):
    assert "nope" in replay(name, "unknown-model", tmp_path).fatal


@each_agent
@pytest.mark.parametrize(("status", "fatal"), [(1, True), (-11, True), (0, False), (None, False)])
def test_a_crash_with_no_event(name, status, fatal, tmp_path):
    transcript = make_reader(name, tmp_path)
    transcript.feed(b"\x1b[31merror: unknown option '--nope'\n", stderr=True)
    transcript.finish(status)
    assert ("cannot start: error: unknown option '--nope'" in (transcript.fatal or "")) is fatal


@each_agent
def test_overload(name, tmp_path):
    transcript = replay(name, "overloaded", tmp_path)
    assert (transcript.setback.kind, transcript.fatal, transcript.warning) == ("overload", None, None)
    assert "Overloaded" in transcript.setback.message


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode", "pi", "copilot"])
def test_no_network(name, tmp_path):
    transcript = replay(name, "no-network", tmp_path)
    assert (transcript.setback.kind, transcript.fatal) == ("overload", None)


@pytest.mark.parametrize(
    ("name", "case", "ending"),
    [
        ("codex", "sleeps", []),
        ("codex", "no-network", []),
        ("opencode", "no-network", []),
        ("claude", "overloaded", ["<synthetic>", "modelUsage"]),
        ("copilot", "overloaded", ["session.error", "assistant.turn_start"]),
    ],
)
def test_an_agent_may_retry_for_a_while_but_not_for_ever(name, case, ending, tmp_path, monkeypatch):
    transcript = replay_unfinished(name, case, tmp_path, without=ending)
    assert transcript.setback is None
    assert transcript.activity.startswith("Retrying")
    monkeypatch.setattr(reading, "RETRY_PATIENCE", -1)
    assert transcript.setback.kind == "overload"


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_an_answer_ends_the_retrying(name, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "RETRY_PATIENCE", -1)
    retries = [e for e in load_recording(name, "no-network") if "out" in e and "<synthetic>" not in str(e)]
    transcript = play(make_reader(name, tmp_path), retries + load_recording(name, "works"), tmp_path)
    assert transcript.setback is None


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_usage_limit_has_its_reset(name, tmp_path):
    transcript = replay(name, "usage-limit", tmp_path)
    assert (transcript.setback.kind, transcript.setback.resets_at) == ("quota", RESET)
    assert "limit" in transcript.setback.message
    assert (transcript.quota, transcript.fatal) == (Quota(1, RESET), None)


@pytest.mark.parametrize("today", [False, True])
def test_codex_without_its_rollout_gives_the_reset_in_local_time(today, tmp_path):
    entries = [entry for entry in load_recording("codex", "usage-limit") if "turn.failed" in str(entry)]
    error, day = entries[0]["out"]["error"], date(2033, 5, 18)
    if today:
        error["message"], day = error["message"].replace("May 18th, 2033 ", ""), date.today()
    setback = play(make_reader("codex", tmp_path), entries, tmp_path).setback
    assert datetime.fromtimestamp(setback.resets_at) == datetime(day.year, day.month, day.day, 3, 34)


def test_gemini_gives_the_time_until_the_reset(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: RESET)
    setback = replay("gemini", "usage-limit", tmp_path).setback
    assert (setback.kind, setback.resets_at) == ("quota", RESET + 8 * 3600 + 44 * 60 + 8)


def test_opencode_is_not_left_to_sleep_through_a_usage_limit(tmp_path, monkeypatch):
    (wakes,) = (
        e["out"]["next"] / 1000 for e in load_recording("opencode", "usage-limit") if "'next'" in str(e)
    )
    monkeypatch.setattr(time, "time", lambda: wakes - 3600)
    setback = replay_unfinished("opencode", "usage-limit", tmp_path).setback
    assert (setback.kind, setback.resets_at) == ("quota", wakes)


@pytest.mark.parametrize(("name", "resets_at"), [("aider", None), ("pi", None), ("copilot", RESET)])
def test_spent_credit_is_a_limit(name, resets_at, tmp_path):
    setback = replay(name, "usage-limit", tmp_path).setback
    assert (setback.kind, setback.resets_at) == ("quota", resets_at)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_quota_is_that_of_the_fullest_window(name, tmp_path):
    transcript = replay(name, "quota", tmp_path)
    assert (transcript.quota, transcript.setback) == (Quota(0.75, LATER_RESET), None)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_overage_is_reported_and_left_to_the_loop(name, tmp_path):
    transcript = replay(name, "overage", tmp_path)
    assert (transcript.quota, transcript.setback) == (Quota(1, RESET, overage=True), None)
    assert not transcript.usage().subscription


@pytest.mark.parametrize("name", ["claude", "gemini", "opencode", "copilot"])
def test_a_denied_permission_says_what_was_asked(name, tmp_path):
    transcript = replay(name, "denied", tmp_path)
    assert (transcript.setback.kind, transcript.fatal) == ("denied", None)
    assert "/outside" in transcript.setback.message


@each_agent
def test_a_model_that_has_answered_and_is_now_not_found_is_an_outage(name, tmp_path):
    transcript = replay(name, "unknown-model", tmp_path, answered_before=True)
    assert (transcript.setback.kind, transcript.fatal) == ("overload", None)


@each_agent
def test_an_agent_that_has_worked_and_now_cannot_start_is_in_an_outage(name, tmp_path):
    transcript = make_reader(name, tmp_path, answered_before=True)
    transcript.feed(b"could not load the account's settings\n", stderr=True)
    transcript.finish(1)
    assert (transcript.setback.kind, transcript.fatal) == ("overload", None)
    assert "could not load" in transcript.setback.message


def test_a_login_that_gemini_cannot_confirm_is_an_outage_once_it_has_worked(tmp_path):
    transcript = replay("gemini", "no-login", tmp_path, answered_before=True)
    assert (transcript.setback.kind, transcript.fatal) == ("overload", None)


@each_agent
def test_a_key_that_the_server_refuses_is_never_an_outage(name, tmp_path):
    assert "not logged in" in replay(name, "bad-key", tmp_path, answered_before=True).fatal


def codex_fails(message, folder, answered_before=False):
    failure = {"out": {"type": "turn.failed", "error": {"message": message}}}
    return play(make_reader("codex", folder, answered_before), [failure], folder)


@pytest.mark.parametrize(
    "message",
    ["workspace routing discovery failed", "unexpected status 404 Not Found: Unknown error, url: x"],
)
def test_codexs_words_for_an_outage_are_known_from_the_first_turn(message, tmp_path):
    assert codex_fails(message, tmp_path).setback.kind == "overload"


def test_a_request_that_the_server_calls_bad_is_never_an_outage(tmp_path):
    assert (
        "too long" in codex_fails('{"error": {"message": "too long"}}', tmp_path, answered_before=True).fatal
    )


@pytest.mark.parametrize("is_only_in_rollout", [False, True])
@pytest.mark.parametrize(
    ("output", "refused"),
    [
        ("Error: listen EPERM: operation not permitted 127.0.0.1", True),
        (
            "    _socket.socket.__init__(self, family)\nPermissionError: [Errno 1] Operation not permitted",
            True,
        ),
        ("chown: changing ownership of 'a': Operation not permitted", False),
    ],
)
def test_a_socket_that_codexs_sandbox_refuses_names_the_setting(
    output, refused, is_only_in_rollout, tmp_path
):
    item = {"type": "command_execution", "command": "npm test", "aggregated_output": output}
    entries = [{"out": {"type": "item.completed", "item": item}}]
    if is_only_in_rollout:
        # Codex prints no event for a command that its sandbox refuses at once.
        entries = load_recording("codex", "works")
        rollout = next(entry["file"] for entry in entries if "file" in entry)
        payload = {"type": "function_call_output", "output": output}
        entries.append({"file": rollout, "line": {"type": "response_item", "payload": payload}})
    transcript = play(make_reader("codex", tmp_path), entries, tmp_path)
    assert ("network_access=true" in (transcript.warning or "")) is refused
