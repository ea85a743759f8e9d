"""The built-in agent and real ACP agents, through the real command, against the scripted model."""

import json
import shlex
import sys

import pytest
from agents import scripted_acp
from agents.real_agents import COSTS, MODELS, agent_env
from agents.scripted_model import ORIGIN, TOKENS, call, offline, read, refuse, requests, say, shell, write
from project import PYTHON, need_sandbox

pytestmark = pytest.mark.slow

FIXED = PYTHON["calc.py"].replace("a - b", "a + b")
SONNET = ["--agent", "builtin", "--model", "anthropic:claude-sonnet-4-5"]
GPT = ["--agent", "builtin", "--model", "openai:gpt-4o", "--base-url", f"{ORIGIN}/v1"]
GEMINI = ["--acp", "gemini --acp", "--model", MODELS["gemini"]]
EDIT = [
    call("run_command", command="pytest -q; echo path=$PYTHONPATH"),
    call("edit_file", path="calc.py", old="a - b", new="a + b"),
    say("Fixed it."),
]
REWRITE = [shell("pytest -q"), read("calc.py"), write("calc.py", FIXED), say("Fixed it.")]


def run(project, script, *flags, sandbox="off", env=None, expect=0):
    if sandbox == "on":
        need_sandbox()
    goal = ["run", "Fix the tests", "--done", "pytest -q", "--json", "--sandbox", sandbox, "--exam", "off"]
    result = project.shearpin(*goal, *flags, env=env, under=offline(script, project.base, []))
    assert result.code == expect, result.out + result.err
    return result


def assert_fixed(project, result, tokens, cost):
    assert result.results == ["kept"]
    assert project.changed(result) == ["calc.py"]
    assert project.show(result, "calc.py") == FIXED.strip()
    assert "1 failed, 1 passed" in json.dumps(requests(project.base)[-1])
    assert result.json["usage"]["tokens"] == tokens
    assert result.json["usage"]["cost"] == pytest.approx(cost)


@pytest.mark.parametrize("sandbox", ["on", "off"])
@pytest.mark.parametrize(
    ("flags", "cost"), [(SONNET, COSTS["claude"]), (GPT, COSTS["aider"])], ids=["anthropic", "openai"]
)
def test_the_built_in_agent_fixes_a_project(python, flags, cost, sandbox):
    # These modules of the project would shadow the agent's own, if it imported from the project.
    python.commit(
        dict.fromkeys(("openai.py", "lib/anthropic.py", "lib/pydantic_ai.py"), "raise SystemExit(9)\n")
    )
    env = {"ANTHROPIC_API_KEY": "dummy-key", "ANTHROPIC_BASE_URL": ORIGIN, "PYTHONPATH": "lib"}
    result = run(python, EDIT, *flags, sandbox=sandbox, env=env)
    assert_fixed(python, result, 3 * TOKENS, 3 * cost)
    assert "path=lib" in json.dumps(requests(python.base)[1])


@pytest.mark.parametrize("model", ["google:gemini-2.5-pro", "openai-responses:gpt-5.5"])
def test_the_built_in_agent_speaks_the_other_formats(python, model):
    env = {"GOOGLE_GEMINI_BASE_URL": ORIGIN, "OPENAI_BASE_URL": f"{ORIGIN}/v1"}
    result = run(python, EDIT, "--agent", "builtin", "--model", model, env=env)
    assert_fixed(python, result, 3 * TOKENS, 3 * COSTS["gemini" if "gemini" in model else "codex"])


def test_a_budget_cuts_the_built_in_agent_inside_its_turn(python):
    script = [call("run_command", command="true"), call("run_command", command="sleep 600")]
    result = run(python, script, *GPT, "--max-tokens", TOKENS + 1, expect=3)
    assert result.json["usage"]["tokens"] == 2 * TOKENS


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_gemini_cli_fixes_a_project_over_acp(python, sandbox):
    script = [write("*/notes.md", "- [x] mind the sign\n"), *REWRITE]
    result = run(python, script, *GEMINI, sandbox=sandbox, env=agent_env("gemini", python.base))
    assert_fixed(python, result, 5 * TOKENS, 5 * COSTS["gemini"])
    (notes,) = python.state.glob("runs/*/notes.md")
    assert "mind the sign" in notes.read_text()


def test_a_bad_key_over_acp_is_an_error_at_once(python):
    script = [refuse(401, "UNAUTHENTICATED", "Bad key")]
    result = run(python, script, *GEMINI, env=agent_env("gemini", python.base), expect=6)
    assert "key was refused" in result.json["reason"]


def test_opencode_fixes_a_project_over_acp(python):
    env = agent_env("opencode", python.base) | {
        "OPENCODE_CONFIG_CONTENT": '{"agent": {"title": {"disable": true}}}'
    }
    result = run(
        python, REWRITE, "--acp", "opencode acp", "--model", MODELS["opencode"], sandbox="on", env=env
    )
    # opencode's token figures cover only the last request.
    assert_fixed(python, result, None, 4 * COSTS["opencode"])


EDIT_COMMAND = "pytest -q; sed -i 's/a - b/a + b/' calc.py"
NAMED_AGENT_STEPS = {
    "qwen": shell(EDIT_COMMAND),
    "cline": call("run_commands", commands=[EDIT_COMMAND]),
    "droid": call("Execute", command=EDIT_COMMAND, summary="Fix", riskLevel="low", riskLevelReason="Local"),
}


@pytest.mark.parametrize(("name", "tokens"), [("qwen", 2 * TOKENS), ("cline", None), ("droid", None)])
def test_an_agent_that_is_known_by_name_fixes_a_project_in_the_sandbox(python, name, tokens):
    env = agent_env(name, python.base)
    script = [NAMED_AGENT_STEPS[name], say("Fixed it.")]
    if name == "droid":
        # Droid also asks the model for the session's title, at about the same time as its first request.
        script.insert(0, NAMED_AGENT_STEPS[name])
    settings = sorted((python.base / "home").rglob("*.json"))
    result = run(python, script, "--agent", name, sandbox="on", env=env)
    assert (result.results, python.changed(result)) == (["kept"], ["calc.py"])
    assert result.json["usage"]["tokens"] == tokens
    assert sorted((python.base / "home").rglob("*.json")) == settings


def test_a_missing_login_over_acp_says_how_to_log_in_to_that_agent(python):
    env = agent_env("cline", python.base) | {"CLINE_API_KEY": ""}
    result = run(python, [say("Unused")], "--agent", "cline", env=env, expect=6)
    assert "`cline auth`" in result.json["reason"]


def test_a_process_that_an_acp_agent_leaves_behind_does_not_hold_up_the_turn(python):
    fix = scripted_acp.ask("fs/write_text_file", path="calc.py", content=FIXED)
    usage = {"totalTokens": 130, "inputTokens": 100, "outputTokens": 30}
    python.commit({"script": json.dumps({"session/prompt": [fix, scripted_acp.end(usage=usage)]})})
    agent = shlex.join([sys.executable, scripted_acp.__file__, "script", "/dev/null"])
    command = shlex.join(["sh", "-c", f"sleep 600 & exec {agent}"])
    result = run(python, [say("Unused")], "--acp", command, "--turn-timeout", "2m")
    assert result.json["usage"]["tokens"] == 130
