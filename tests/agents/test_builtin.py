"""The built-in agent's turn, in this process, against the scripted model on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace

import psutil
import pytest
import toolbox
from agents import scripted_model
from agents.scripted_model import TOKENS, ScriptedModel, call, refuse, say, with_headers
from project import FIX, PYTHON, wait_for

from shearpin.agents import builtin
from shearpin.agents.builtin import job, tool_turn, tools
from shearpin.agents.builtin.job import BuiltinJob
from shearpin.agents.builtin.main import take_turn
from shearpin.agents.builtin.model import ModelClient
from shearpin.agents.protocol import Turn
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import AgentSpec

KEY = "sk-dummy-0123456789"
FIXED = PYTHON["calc.py"].replace("a - b", "a + b")
DONE = say("Done.")
FENCES = "--edits=fences"


def run(command):
    return call("run_command", command=command)


def fenced(text, name="calc.py"):
    return f"{name}\n```python\n{text}```\n"


def cut(step):
    return {**step, "cut": True}


def chat(step, number, request):
    whole, events = scripted_model.chat(step, number, request)
    if step.get("cut"):
        whole["choices"][0]["finish_reason"] = "length"
    # OpenRouter's answers name the provider behind it.
    return {**whole, "provider": "OpenAI"}, events


class TurnPlayer:
    def __init__(self, project, capsys):
        self.root, self.folder, self.env = project.root, project.base, project.env
        self.turn = Turn("run", 1, project.root, project.out, project.env)
        self._capsys = capsys

    def serve(self, script):
        # This keeps the provider's library from pausing and trying again.
        script = [
            with_headers(step, {"x-should-retry": "false", **step.get("headers", {})}) for step in script
        ]
        self.server = ScriptedModel(script, self.folder / "requests.jsonl")
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{self.server.server_port}/v1"

    def play(self, script, *args, model="openai:gpt-4o", url=None, prompt="test_calc.py fails"):
        served = self.serve(script)
        agent = builtin.create(AgentSpec(use="builtin", model=model, args=args, base_url=url or served), {})
        take_turn(
            BuiltinJob(settings=agent.settings, workspace=self.root, exchange=self.turn.exchange), prompt
        )
        transcript = agent.transcript(self.turn)
        self.printed = self._capsys.readouterr().out
        transcript.feed(self.printed.encode(), stderr=False)
        transcript.finish(0)
        return transcript

    @property
    def requests(self):
        return scripted_model.requests(self.folder)

    @property
    def results(self):
        """The tools' results, as the model last saw them."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    def text(self, name="calc.py"):
        return (self.root / name).read_text()


@pytest.fixture
def player(python, capsys, monkeypatch):
    for name in [*os.environ]:
        monkeypatch.delenv(name)
    for name, value in (python.env | {"OPENAI_API_KEY": KEY}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(python.root)
    monkeypatch.setitem(scripted_model.ROUTES, "/v1/chat/completions", chat)
    made = TurnPlayer(python, capsys)
    yield made
    made.server.shutdown()
    made.server.server_close()


def test_it_reads_edits_and_sees_errors(player):
    notes = call("write_file", path=str(player.turn.notes), content="- [x] sign\n")
    edit = call("edit_file", path="calc.py", old="a - b", new="a + b")
    transcript = player.play(
        [call("read_file", path="calc.py"), run("echo broken >&2; exit 3"), edit, notes, DONE]
    )

    assert (player.text(), player.turn.notes.read_text()) == (FIXED, "- [x] sign\n")
    assert player.results[:2] == [PYTHON["calc.py"], "broken\n\n[exit status 3]"]
    # The first reply shows that the model thinks.
    assert [request["max_completion_tokens"] for request in player.requests] == [4000] + [20_000] * 4
    assert (transcript.usage().tokens, transcript.usage().estimated) == (5 * TOKENS, True)
    assert transcript.usage().cost == pytest.approx(5 * (1300 * 2.5 + 20_000 * 1.25 + 40 * 10) / 1e6)
    assert (transcript.last_words, transcript.fatal, transcript.warning, transcript.setback) == (
        "Done.",
        None,
        None,
        None,
    )


def test_a_local_model_gets_the_cap_by_its_old_name_and_has_no_price(player):
    transcript = player.play([run("true"), DONE], "--max-output-tokens", "500", model="ollama:tiny:1b")
    assert (player.requests[0]["model"], player.requests[0]["max_tokens"]) == ("tiny:1b", 500)
    assert (transcript.usage().tokens, transcript.usage().cost) == (2 * TOKENS, None)


def test_openrouter_is_spoken_to(player):
    transcript = player.play([run(FIX), DONE], model="openrouter:openai/gpt-4o")
    assert (player.text(), transcript.usage().tokens, transcript.usage().estimated) == (
        FIXED,
        2 * TOKENS,
        True,
    )


def test_bad_calls_are_explained_and_change_nothing(player):
    (player.folder / "private").write_text("mine")
    (player.root / "link").symlink_to(player.folder / "private")
    os.mkfifo(player.root / "pipe")
    calls = {
        "outside the workspace": call("write_file", path="../private", content="x"),
        "link is outside": call("read_file", path="link"),
        "not a regular file": call("write_file", path="pipe", content="x"),
        "No such file": call("read_file", path="absent.py"),
        "occurs 2 times": call("edit_file", path="calc.py", old="return", new="yield"),
        "content: Field required": call("write_file", path="calc.py"),
        "no such tool": call("delete_file", path="calc.py"),
    }
    player.play([*calls.values(), DONE])
    assert [fault for fault, result in zip(calls, player.results, strict=True) if fault not in result] == []
    assert ((player.folder / "private").read_text(), player.text()) == ("mine", PYTHON["calc.py"])


def test_output_is_bounded_and_holds_no_key(player):
    (player.root / "long").write_text("".join(f"line {n}\n" for n in range(1, 5001)))
    player.play(
        [run("seq 200000; echo $OPENAI_API_KEY"), call("read_file", path="long", start_line=11), DONE]
    )
    flood, part = player.results
    assert max(len(flood), len(part)) < tools.MAX_OUTPUT + 200
    assert flood.startswith("1\n2\n") and flood.endswith("200000\n[key]\n\n[exit status 0]")
    *_, last, advice = part.splitlines()
    assert part.startswith("line 11\n") and advice.endswith(f"start_line={int(last.split()[1]) + 1}]")


def test_a_command_that_hangs_is_killed_with_its_children(player):
    player.play([run("sleep 600 & echo $! > pid; wait"), DONE], "--command-timeout=1s")
    assert "killed" in player.results[0]

    def gone():
        try:
            return psutil.Process(int(player.text("pid"))).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(gone)


def test_a_command_left_in_the_background_is_not_waited_for(player):
    server = "(for _ in $(seq 600); do [ -e stop ] && break; sleep 0.1; done) &"
    player.play([run(server), run("touch stop"), DONE], "--command-timeout=30s")
    assert player.results[0] == "\n[exit status 0]"


def test_old_output_is_trimmed(player):
    player.play([*(run(f"seq {n} 9000") for n in range(1, 8)), DONE])
    assert player.results[0] == tool_turn.TRIMMED
    assert player.results[-1].startswith("7\n8\n")
    assert sum(map(len, player.results)) <= tool_turn.MAX_RESULTS


def test_a_full_context_is_trimmed_and_tried_again(player):
    full = refuse(400, "context_length_exceeded", "This model's maximum context length is 8192 tokens")
    transcript = player.play([run("seq 100"), run("seq 200"), full, DONE])
    assert player.results[0] == tool_turn.TRIMMED and "200" in player.results[1]
    assert (transcript.last_words, transcript.warning) == ("Done.", None)


@pytest.mark.parametrize(
    ("script", "requests"),
    [([run("echo failed in 0.$RANDOM s")], 3), ([run("echo a"), run("echo b")] * 9, 6)],
    ids=["one call", "two by turns"],
)
def test_repeating_is_cut_off(player, script, requests):
    transcript = player.play(script)
    assert len(player.requests) == requests
    assert "repeating" in transcript.warning and "same result" in player.results[-1]


def test_a_call_that_changes_files_is_no_repeat_but_requests_are_limited(player):
    transcript = player.play([run("echo more >> log")], "--max-requests=6")
    assert player.text("log") == "more\n" * 6
    assert "6 requests" in transcript.warning


@pytest.mark.parametrize(
    "talk",
    ["I will now use the edit_file tool.", '{"name": "run_command", "arguments": {}}', "Let me run it:"],
)
def test_talk_about_a_tool_gets_one_reminder(player, talk):
    transcript = player.play([run("true"), say(talk)])
    assert len(player.requests) == 3
    assert "without calling" in transcript.warning


def test_an_account_of_what_was_done_is_not_such_talk(player):
    transcript = player.play(
        [run(FIX), say("I fixed add with edit_file and the tests pass. Let me know if not.")]
    )
    assert (len(player.requests), transcript.warning) == (2, None)


@pytest.mark.parametrize(
    ("step", "args"),
    [(call("write_file", path="calc.py", content=FIXED), ["--edits=tools"]), (say(fenced(FIXED)), [FENCES])],
)
def test_a_reply_that_was_cut_writes_nothing(player, step, args):
    transcript = player.play([cut(step)], "--max-output-tokens=4000", *args)
    assert player.text() == PYTHON["calc.py"]
    assert len(player.requests) == 2 and "4000 tokens" in transcript.warning


def test_a_model_whose_thinking_filled_the_cap_is_asked_again_with_room(player):
    transcript = player.play([cut(say("")), call("write_file", path="calc.py", content=FIXED), DONE])
    assert (player.text(), transcript.warning, transcript.usage().tokens) == (FIXED, None, 3 * TOKENS)
    first, second, _ = player.requests
    assert second == first | {"max_completion_tokens": 20_000}


@pytest.mark.parametrize(("answered_before", "is_outage"), [(False, False), (True, True)])
def test_a_model_that_is_not_found_is_in_an_outage_if_it_has_answered(player, answered_before, is_outage):
    player.turn = replace(player.turn, answered_before=answered_before)
    transcript = player.play([refuse(404, "model_not_found", "Not found")])
    assert (transcript.setback is not None, transcript.fatal is None) == (is_outage, is_outage)


@pytest.mark.parametrize(
    "first", [refuse(400, "api_error", "library/tiny does not support tools"), say(fenced("guess = 1\n"))]
)
def test_a_model_without_tools_is_asked_for_whole_files(player, first):
    toolbox.write(player.root, {"unrelated.py": "beside_the_point = 1\n"})
    transcript = player.play([first, say(fenced(FIXED))])
    assert player.text() == FIXED
    assert FENCES in transcript.warning
    _, second = player.requests
    assert "tools" not in second
    assert "return a - b" in json.dumps(second) and "beside_the_point" not in json.dumps(second)


@pytest.mark.parametrize(
    "reply",
    [
        fenced(FIXED, "### File: `./calc.py`"),
        f"```python calc.py\n{FIXED}```",
        fenced("def add(a, b):\n    return a + b\n", "Only this function changes:"),
        fenced(FIXED, "Here is the fix:") + "Now run test_calc.py:\n```sh\npytest\n```",
    ],
)
def test_a_fence_finds_its_file(player, reply):
    player.play([say(reply)], FENCES)
    assert (player.text(), player.text("test_calc.py")) == (FIXED, PYTHON["test_calc.py"])


def test_fences_make_new_files_and_ask_questions(player):
    manual = "Use it:\n```sh\ncalc\n```\nThat is all.\n"
    player.play([say(fenced(manual, "docs/use.md") + fenced("Why?\n", "question.md"))], FENCES)
    assert (player.text("docs/use.md"), player.turn.question.read_text()) == (manual, "Why?\n")


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (f"calc.py\n```python\n{FIXED}", "no file"),
        (fenced("return a + b\n"), "only a part"),
        (fenced(FIXED) + fenced("x = 1\n", "unrelated.py"), "not shown"),
        (fenced(FIXED) + fenced("x = 1\n", "../outside.py"), "outside"),
    ],
)
def test_a_doubtful_fence_writes_nothing(player, reply, fault):
    toolbox.write(player.root, {"unrelated.py": "beside_the_point = 1\n"})
    transcript = player.play([say(reply)], FENCES)
    assert fault in transcript.warning
    assert player.text() == PYTHON["calc.py"]


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (refuse(401, "invalid_api_key", f"Incorrect API key: {KEY[:9]}***"), "OPENAI_API_KEY"),
        (refuse(404, "model_not_found", "The model `big-tools` does not exist"), "--model"),
        (refuse(400, "invalid_request_error", f"No good, {KEY}"), "No good"),
    ],
)
def test_a_lasting_refusal_is_fatal(player, refusal, advice):
    transcript = player.play([refusal])
    assert advice in transcript.fatal
    assert KEY[:9] not in player.printed
    assert len(player.requests) == 1


@pytest.mark.parametrize(
    ("refusal", "kind"),
    [
        (refuse(429, "insufficient_quota", "You exceeded your current quota"), "quota"),
        (refuse(429, "rate_limit_exceeded", "Slow down"), "overload"),
        (refuse(503, "server_error", "Busy"), "overload"),
    ],
)
def test_a_passing_refusal_is_a_setback_and_the_spend_stays(player, refusal, kind):
    transcript = player.play([run("true"), refusal])
    assert (transcript.setback.kind, transcript.fatal, transcript.usage().tokens) == (kind, None, TOKENS)
    assert refusal["message"] in transcript.setback.message


def test_a_long_rate_limit_is_a_quota_with_its_reset(player):
    before = time.time()
    headers = {"retry-after": 3600, "x-should-retry": ""}
    transcript = player.play([with_headers(refuse(429, "rate_limit_exceeded", "Later"), headers)])
    assert transcript.setback.kind == "quota"
    assert before + 3599 <= transcript.setback.resets_at <= time.time() + 3601


def test_a_server_that_is_down_is_a_setback(player):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        transcript = player.play([DONE], url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    assert transcript.setback.kind == "overload" and "cannot reach" in transcript.setback.message


@pytest.mark.parametrize(
    ("given", "error", "advice"),
    [
        ({}, UsageError, "PROVIDER:NAME"),
        ({"model": "llama3:8b"}, UsageError, "ollama"),
        ({"model": "anthropic:claude-sonnet-4-5"}, MachineError, "ANTHROPIC_API_KEY"),
        ({"model": "openai:x", "base_url": "localhost:8080"}, UsageError, "http://"),
        ({"model": "ollama:x", "args": ["--fast"]}, UsageError, "--edits"),
        ({"model": "ollama:x", "args": ["--max-output-tokens=0"]}, UsageError, "--max-output-tokens=N"),
    ],
)
def test_bad_settings_are_refused_before_any_turn(given, error, advice):
    with pytest.raises(error, match=advice):
        builtin.create(AgentSpec(use="builtin", **given), {})


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    with pytest.raises(MachineError, match=r'pip install "\.\[builtin\]"'):
        builtin.create(AgentSpec(use="builtin", model="ollama:x"), {})


def test_it_says_which_key_is_billed():
    env = {"GOOGLE_API_KEY": KEY}
    agent = builtin.create(AgentSpec(use="builtin", model="google:x"), env)
    assert agent.billing(env) == "the API key in GOOGLE_API_KEY"


@pytest.mark.parametrize(
    ("base_url", "exported", "is_sent"),
    [
        ("https://models.example/v1", "", False),
        ("https://models.example/v1", "https://other.example/v1", False),
        ("https://models.example/v1", "https://models.example/v1", True),
        ("https://api.openai.com/v1", "", True),
        ("http://localhost:8080/v1", "", True),
    ],
)
def test_a_providers_key_is_for_no_strangers_server(base_url, exported, is_sent):
    env = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": exported}
    agent = builtin.create(AgentSpec(use="builtin", model="openai:x", base_url=base_url), env)
    assert (agent.billing(env) is not None) is is_sent


def test_a_server_that_wants_a_key_that_was_kept_from_it_is_explained(player, monkeypatch):
    monkeypatch.setattr(job, "_LOOPBACK", ())
    transcript = player.play([refuse(401, "authentication_error", "No key")])
    assert "set OPENAI_BASE_URL to its address" in transcript.fatal
    assert (
        ModelClient(
            builtin.read_settings(
                AgentSpec(use="builtin", model="openai:x", base_url="http://127.0.0.1:9"), {}
            )
        )._key
        == "none"
    )


def test_the_supervisor_loads_no_heavy_library():
    code = "import sys, shearpin.agents.builtin, shearpin.agents.acp; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "shearpin.agents.acp" in loaded
    assert not {"pydantic_ai", "openai", "acp"} & set(loaded)
