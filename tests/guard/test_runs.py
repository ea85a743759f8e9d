"""The guard in a run: a degenerate agent's turn ends, and `[guard]` carries its model traffic."""

import json
import shlex
import sys

import pytest
from agents import real_agents
from agents.scripted_model import ORIGIN, offline, requests, say
from guard.model_streams import endless
from project import COUNTING, PYTHON, turns

from shearpin.agents.choose import PRESETS
from shearpin.agents.protocol import Turn
from shearpin.agents.runaway import PERSISTENCE, PlainOutputMonitor
from shearpin.core.errors import UsageError
from shearpin.demo.stand_ins import generate_runaway_reply

slow = pytest.mark.slow
SPIRAL = "".join(generate_runaway_reply(1500))
ASKS = """
import json, os, time, urllib.request
while True:
    body = json.dumps({"stream": True, "messages": [{"role": "user", "content": "Hi"}]}).encode()
    try:
        urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
    except OSError:
        time.sleep(1)
"""


def find_runaway_time(bursts):
    """Feed each (time, text) to the monitor, and return the first time at which the output has run away."""
    now = 0
    chatter = PlainOutputMonitor(lambda: now)
    for now, text in bursts:
        chatter.add(text.encode())
        if chatter.runaway:
            return now
    return None


def test_plain_output_must_keep_degenerating_to_end_a_turn():
    lines = list(generate_runaway_reply(9000))
    assert (
        PERSISTENCE
        <= find_runaway_time((number / 10, line) for number, line in enumerate(lines))
        < 3 * PERSISTENCE
    )
    assert find_runaway_time((tick / 10, "y\n" * 50_000) for tick in range(200)) == PERSISTENCE
    assert (
        find_runaway_time((burst * 30 + tick / 10, SPIRAL) for burst in range(5) for tick in range(30))
        is None
    )
    assert (
        find_runaway_time(
            (n / 10, f"tests/test_{n * 7919 % 1009}.py::test_case[{n}] PASSED\n") for n in range(900)
        )
        is None
    )


@pytest.mark.parametrize(
    ("name", "event", "tool_output"),
    [
        (
            "claude",
            {"type": "stream_event", "event": {"type": "content_block_delta", "delta": {"text": SPIRAL}}},
            {"type": "user", "message": {"content": [{"type": "tool_result", "content": SPIRAL}]}},
        ),
        (
            "codex",
            {"type": "item.completed", "item": {"type": "agent_message", "text": SPIRAL}},
            {"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": SPIRAL}},
        ),
        (
            "gemini",
            {"type": "message", "role": "assistant", "content": SPIRAL},
            {"type": "tool_result", "output": SPIRAL},
        ),
        (
            "opencode",
            {"type": "text", "part": {"text": SPIRAL}},
            {"type": "tool_use", "part": {"state": {"output": SPIRAL}}},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_models_words_run_away_and_a_tools_output_does_not(tmp_path, name, event, tool_output):
    reader = PRESETS[name].reader(Turn("run", 1, tmp_path, tmp_path, {"HOME": str(tmp_path)}))
    reader.feed(json.dumps(tool_output).encode() + b"\n", stderr=False)
    assert reader.runaway is None
    reader.feed(json.dumps(event).encode() + b"\n", stderr=False)
    assert "false endings" in reader.runaway


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_a_subscription_that_would_go_around_the_guard_is_refused(tmp_path, name):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/auth.json").write_text('{"tokens": {"access_token": "x"}}')
    with pytest.raises(UsageError, match="API key"):
        PRESETS[name].endpoints({"HOME": str(tmp_path)})


@slow
def test_a_turn_that_runs_away_is_ended_and_its_work_is_judged(counting):
    babble = "echo 2 > n; while :; do echo 'I am sorry. This is the end of my reply. Goodbye.'; done"
    run = counting.run(turns(babble, "echo 0 > n"))
    assert (run.code, run.results) == (0, ["kept", "kept"])
    assert any(
        "Turn 1 ran away" in notice for notice in run.json["notices"]
    ) and "ran away" in counting.prompt(2)


@slow
def test_with_guard_an_agent_that_keeps_asking_is_cut_refused_and_ended(project, world):
    world.reply = endless
    project.commit(
        COUNTING | {"loop.toml": COUNTING["loop.toml"] + "[guard.model]\nmax_output_tokens = 50\n"}
    )
    agent = turns(shlex.join([sys.executable, "-c", ASKS]), "echo 0 > n")
    run = project.run(agent, env={"OPENAI_BASE_URL": f"{world.url}/v1"})
    assert (run.code, [asked["max_completion_tokens"] for asked in world.asked]) == (0, [16_050] * 3)
    notices = " ".join(run.json["notices"])
    assert (
        "Turn 1 ran away" in notices
        and "made 3 cuts" in notices
        and "came through [guard] in turn 2" in notices
    )


@slow
@pytest.mark.parametrize("name", [*real_agents.NAMES, "builtin"])
def test_each_real_agents_traffic_is_capped(project, name):
    project.commit(
        PYTHON
        | {
            "loop.toml": "goal = 'Fix'\ndone = 'pytest -q'\nexam = 'off'\n[guard.model]\nmax_output_tokens = 50\n"
        }
    )
    flags = ["--model", "openai:gpt-4o", "--base-url", f"{ORIGIN}/v1"]
    if name != "builtin":
        project.env |= real_agents.agent_env(name, project.base)
        flags = ["--model", real_agents.MODELS[name]]
    if name == "copilot":
        project.env |= {"COPILOT_PROVIDER_BASE_URL": ORIGIN, "COPILOT_PROVIDER_TYPE": "anthropic"}
    if name == "claude":
        # The agent's settings win over its variables, and must not lead it around the guard.
        settings = {"env": {"ANTHROPIC_BASE_URL": project.env.pop("ANTHROPIC_BASE_URL")}}
        project.commit({".claude/settings.json": json.dumps(settings)})
    script = [say(" ".join(f"word{number}" for number in range(500)))]
    run = project.shearpin(
        "run", "--agent", name, *flags, "--max-turns", "1", "--json", under=offline(script, project.base, [])
    )
    assert run.code == 3 and any("limit of 50 tokens" in notice for notice in run.json["notices"]), run.err
    assert "word499" not in json.dumps(requests(project.base)) + run.err
