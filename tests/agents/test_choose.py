import json
import os
import re
from pathlib import Path

import pytest
import toolbox

from shearpin.agents import choose as choosing
from shearpin.agents.choose import PRESETS, choose_agent, list_installed_agents
from shearpin.agents.protocol import Turn
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents.over_acp import ACP_AGENTS


@pytest.fixture
def env(tmp_path):
    (tmp_path / "bin").mkdir()
    return {"PATH": str(tmp_path / "bin")}


def install(env, name, body="exit 0"):
    program = Path(env["PATH"], name)
    program.write_text(f"#!/bin/sh\n{body}\n")
    program.chmod(0o755)
    return str(program)


def launch(spec, env, *, sandboxed=False, cost_left=None, **inherited):
    folder = Path(env["PATH"]).parent
    toolbox.write(folder, {"exchange/prompt.md": "Fix it.", "workspace/a.py": ""})
    turn = Turn("run", 1, folder / "workspace", folder / "exchange", env | inherited, sandboxed, cost_left)
    return choose_agent(spec, env, Path("/")).launch(turn)


def test_the_first_installed_agent_is_the_default(env, tmp_path):
    install(env, "codex")
    assert choose_agent(AgentSpec(), env, tmp_path).name == "codex"
    install(env, "claude")
    assert choose_agent(AgentSpec(), env, tmp_path).name == "claude"
    assert choose_agent(AgentSpec(use="codex"), env, tmp_path).name == "codex"


def test_with_no_agent_it_points_to_the_demo(env, tmp_path):
    with pytest.raises(UsageError, match=r"--agent-cmd.*shearpin demo"):
        choose_agent(AgentSpec(), env, tmp_path)


def test_a_misspelt_agent_gets_the_nearest_name(env, tmp_path):
    with pytest.raises(UsageError, match='did you mean "claude"'):
        choose_agent(AgentSpec(use="Cluade"), env, tmp_path)


def test_a_missing_agent_gets_its_install_command(env, tmp_path):
    install(env, "claude")
    with pytest.raises(MachineError, match="npm install -g @openai/codex"):
        choose_agent(AgentSpec(use="codex"), env, tmp_path)


@pytest.mark.parametrize(
    "command", ["nope", "nope --fix 'a b' $HOME", "./nope", "/no/such/agent", "'no pe' x"]
)
def test_a_command_that_plainly_is_not_there_is_refused(command, env, tmp_path):
    with pytest.raises(MachineError, match="was not found"):
        choose_agent(AgentSpec(command=command), env, tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "mine --fix",
        "./agent.sh",
        "'./agent.sh' x",
        ":",
        "exit 3",
        "cd src",
        ". ./agent.sh",
        "! nope",
        "PATH=/opt nope",
        "nope || mine",
        "nope\nmine",
        "$AGENT go",
        "~/nope",
        "./age*",
        "# nope",
        "nope 'unclosed",
    ],
)
def test_any_other_command_is_left_to_the_shell(command, env, tmp_path):
    install(env, "mine")
    (tmp_path / "agent.sh").touch()
    assert choose_agent(AgentSpec(command=command), env, tmp_path).name == "command"


@pytest.mark.parametrize("name", PRESETS)
def test_the_model_and_the_args_are_passed_on(name, env):
    program = install(env, name)
    argv = launch(AgentSpec(use=name, model="m", args=["--x", "a b"]), env).argv
    ending = ["--model", "m", "--x", "a b"] if name == "pi" else ["--model=m", "--x", "a b"]
    assert [argv[0], *argv[-len(ending) :]] == [program, *ending]


@pytest.mark.parametrize("agent", ACP_AGENTS, ids=lambda agent: agent.name)
def test_an_agent_with_no_preset_is_started_over_acp_with_its_own_folders(agent, env, tmp_path):
    spec = AgentSpec(use=agent.name, args=["--x"])
    with pytest.raises(MachineError, match=re.escape(f"{agent.command[0]} is not on PATH. {agent.install}")):
        choose_agent(spec, env, tmp_path)
    install(env, agent.command[0])
    assert choose_agent(spec, env, tmp_path).name == agent.name
    started = launch(spec, env, HOME="/home/me")
    assert json.dumps([*agent.command, "--x"], separators=(",", ":"))[:-1] in " ".join(started.argv)
    assert started.settings and all(folder.is_relative_to("/home/me") for folder in started.settings)
    assert all(login.parent in started.settings for login in started.logins)
    # It is never the default, because `goose` and `cursor` may be other programs.
    with pytest.raises(UsageError, match="--agent"):
        choose_agent(AgentSpec(), env, tmp_path)


def test_copilot_is_sent_through_the_guard_only_with_a_server_of_its_own(env, tmp_path):
    install(env, "copilot")
    agent = choose_agent(AgentSpec(), env, tmp_path)
    with pytest.raises(UsageError, match="COPILOT_PROVIDER_BASE_URL"):
        agent.endpoints(env)
    env["COPILOT_PROVIDER_BASE_URL"] = "http://127.0.0.1:1/v1"
    assert agent.endpoints(env) == {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
    turn = Turn(
        "run", 1, tmp_path, tmp_path, env | {"OPENAI_BASE_URL": "http://127.0.0.1:2/v1"}, guarded=True
    )
    assert agent.launch(turn).env["COPILOT_PROVIDER_BASE_URL"] == "http://127.0.0.1:2/v1"


def test_what_is_left_of_the_budget_is_passed_on_and_never_as_zero(env):
    install(env, "claude")
    assert "--max-budget-usd=0.0001" in launch(AgentSpec(), env, cost_left=1e-7).argv
    assert "--max-budget-usd" not in str(launch(AgentSpec(), env).argv)


@pytest.mark.parametrize(
    ("name", "variable", "usual", "moved"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", "/me/.claude", "/moved"),
        ("codex", "CODEX_HOME", "/me/.codex", "/moved"),
        ("gemini", "GEMINI_CLI_HOME", "/me/.gemini", "/moved/.gemini"),
        ("opencode", "XDG_DATA_HOME", "/me/.local/share/opencode", "/moved/opencode"),
    ],
)
def test_its_settings_follow_its_home_variable(name, variable, usual, moved, env):
    install(env, name)
    assert launch(AgentSpec(), env, HOME="/me").settings[0] == Path(usual)
    assert launch(AgentSpec(), env, HOME="/me", **{variable: "/moved"}).settings[0] == Path(moved)


def test_an_agents_own_sandbox_gives_way_to_ours(env):
    install(env, "codex")
    install(env, "gemini")
    assert "--sandbox=danger-full-access" in launch(AgentSpec(), env, sandboxed=True).argv
    for sandboxed, expected in ((True, "false"), (False, "docker")):
        started = launch(AgentSpec(use="gemini"), env, sandboxed=sandboxed, GEMINI_SANDBOX="docker")
        assert started.env["GEMINI_SANDBOX"] == expected


def test_opencode_keeps_the_users_own_configuration(env):
    install(env, "opencode")
    started = launch(AgentSpec(), env, OPENCODE_CONFIG_CONTENT='{"model": "a/b", "plugin": ["mine"]}')
    config = json.loads(started.env["OPENCODE_CONFIG_CONTENT"])
    assert (config["model"], config["plugin"][0], len(config["plugin"])) == ("a/b", "mine", 2)
    commented = launch(AgentSpec(), env, OPENCODE_CONFIG_CONTENT='{"model": "a//b", /* mine */ }')
    config = json.loads(commented.env["OPENCODE_CONFIG_CONTENT"])
    assert (config["model"], len(config["plugin"])) == ("a//b", 1)
    assert launch(AgentSpec(), env, OPENCODE_CONFIG_CONTENT="{oops").env["OPENCODE_CONFIG_CONTENT"] == "{oops"


def test_codex_gets_caches_that_it_can_write_only_in_its_own_sandbox(env):
    install(env, "codex")
    confined = launch(AgentSpec(), env)
    assert f"--add-dir={Path(confined.env['UV_CACHE_DIR']).parent}" in confined.argv
    assert confined.env["UV_NO_SYNC"] == "1"
    online = launch(AgentSpec(args=["-c", "sandbox_workspace_write.network_access=true"]), env)
    assert "UV_NO_SYNC" not in online.env
    assert "UV_CACHE_DIR" not in launch(AgentSpec(), env, sandboxed=True).env
    assert "UV_CACHE_DIR" not in launch(AgentSpec(args=["--sandbox=danger-full-access"]), env).env


@pytest.mark.parametrize("folder", ["plain", "me@example.com"])
def test_gemini_is_pointed_to_a_prompt_that_it_would_rewrite(folder, env, tmp_path):
    install(env, "gemini")
    area = tmp_path / folder
    turn = Turn("run", 1, area / "workspace", area / "exchange", env | {"PWD": str(area / "workspace/sub")})
    agent = choose_agent(AgentSpec(), env, tmp_path)
    toolbox.write(area, {"exchange/prompt.md": "Fix it.", "workspace/sub/a.py": ""})
    assert agent.launch(turn).stdin is None
    turn.prompt.write_text("Use left-pad@1.3.0")
    pointer = agent.launch(turn).stdin.read_text()
    named = pointer.splitlines()[0].rpartition(" ")[2]
    assert "@" not in pointer
    assert Path(turn.env["PWD"], named).read_text() == "Use left-pad@1.3.0"


def test_marking_aiders_cache_follows_no_link(env, tmp_path):
    install(env, "aider")
    for folder in ("workspace", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "workspace/.aider.tags.cache.v4").symlink_to(tmp_path / "elsewhere")
    launch(AgentSpec(), env)
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("args", [["-s", "read-only"], ["--sandbox=danger-full-access"]])
def test_args_can_replace_the_confinement(args, env):
    install(env, "codex")
    assert "--sandbox=workspace-write" in launch(AgentSpec(), env).argv
    assert "--sandbox=workspace-write" not in launch(AgentSpec(args=args), env).argv


@pytest.mark.parametrize(
    ("name", "marker", "setting"),
    [
        ("claude", "CLAUDECODE", "CLAUDE_CODE_OAUTH_TOKEN"),
        ("claude", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_DISABLE_AUTO_MEMORY"),
        ("codex", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_HOME"),
    ],
)
def test_an_outer_agents_markers_go_and_the_users_settings_stay(name, marker, setting, env):
    install(env, name)
    started = launch(AgentSpec(use=name), env, **{marker: "1", setting: "mine"})
    assert marker not in started.env
    assert started.env[setting] == "mine"


def test_a_sandbox_that_cannot_start_is_refused_unless_the_spec_turns_it_off(env, tmp_path):
    install(env, "codex", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    with pytest.raises(MachineError, match=r"No permissions.*--sandbox=danger-full-access"):
        choose_agent(AgentSpec(), env, tmp_path)
    assert choose_agent(AgentSpec(args=["--sandbox=danger-full-access"]), env, tmp_path)
    assert choose_agent(AgentSpec(), env, tmp_path, sandboxed=True)


def test_a_version_without_the_sandbox_command_is_not_refused(env, tmp_path):
    install(env, "codex", "echo 'error: unexpected argument' >&2; exit 2")
    assert choose_agent(AgentSpec(), env, tmp_path)


def test_installed_gives_paths_and_versions(env):
    program = install(env, "codex", '[ "$*" = --version ] && echo codex-cli 0.177.3')
    assert list_installed_agents(env)[:2] == [("claude", None, None), ("codex", program, "0.177.3")]


@pytest.mark.parametrize("body", ["echo needs node 18.0; exit 1", f"PATH={os.defpath}; exec sleep 60"])
def test_a_broken_agent_has_no_version(body, env, monkeypatch):
    monkeypatch.setattr(choosing, "ANSWER_TIMEOUT", 0.2)
    program = install(env, "claude", body)
    assert list_installed_agents(env)[0] == ("claude", program, None)
