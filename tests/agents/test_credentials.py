"""Only the settings of the agent that runs may uncover a cloud's credentials."""

import pytest
from project import need_sandbox

from shearpin.agents.acp import AcpAgent
from shearpin.agents.choose import PRESETS
from shearpin.agents.command import CommandAgent
from shearpin.agents.credentials import find_needed_providers
from shearpin.agents.preset import PresetAgent
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.over_acp import ACP_AGENTS

# For each agent: the files and the variables that set it to use a cloud, and that cloud.
CLOUD_SETTINGS = [
    ("aider", {".aider.conf.yml": "model: bedrock/claude"}, {}, "aws"),
    ("aider", {}, {"AIDER_MODEL": "azure/gpt"}, "azure"),
    ("claude", {}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, "aws"),
    ("codex", {".codex/config.toml": 'model_provider = "azure"'}, {}, "azure"),
    ("gemini", {}, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, "google"),
    ("pi", {".pi/agent/settings.json": '{\n  "defaultProvider": "amazon-bedrock"\n}'}, {}, "aws"),
    ("opencode", {}, {"OPENCODE_CONFIG_CONTENT": '{"model": "amazon-bedrock/claude"}'}, "aws"),
]
ACP_COMMANDS = {
    "claude": "npx -y @scope/claude-agent-acp@1",
    "codex": "codex-acp",
    "gemini": "gemini --acp",
    "opencode": "opencode acp",
}


def make_env(home, files, variables):
    for preset in PRESETS.values():
        preset.agent.folder.locate({"HOME": str(home)}).mkdir(parents=True)
    for name, text in files.items():
        (home / name).write_text(text)
    return {"HOME": str(home), **variables}


def ask_for_acp(command, env):
    return find_needed_providers(AcpAgent(tuple(command.split()), None), AgentSpec(acp=command), env)


def ask_for_command(command, env):
    return find_needed_providers(CommandAgent(command), AgentSpec(command=command), env)


@pytest.mark.parametrize(("owner", "files", "variables", "cloud"), CLOUD_SETTINGS)
def test_a_setting_uncovers_a_cloud_only_for_its_agent(tmp_path, owner, files, variables, cloud):
    env = make_env(tmp_path, files, variables)
    for name, preset in PRESETS.items():
        clouds = {cloud} if name == owner else set()
        spec = AgentSpec(use=name)
        needed = find_needed_providers(PresetAgent(preset, name, spec), spec, env)
        assert needed == {name, *clouds, *(["github copilot"] if name == "copilot" else [])}
        assert ask_for_command(f"A=1 {name} 'fix the aider plugin'", env) == {*KNOWN_AGENTS, *clouds}
        if name in ACP_COMMANDS:
            assert ask_for_acp(ACP_COMMANDS[name], env) == {name, *clouds}


@pytest.mark.parametrize("command", ["./my-agent.sh", "codex exec; claude -p", "codex 'unclosed"])
def test_an_unknown_program_gets_the_clouds_that_variables_choose_but_not_files(tmp_path, command):
    env = make_env(tmp_path, {".aider.conf.yml": "model: azure/gpt"}, {"CLAUDE_CODE_USE_BEDROCK": "1"})
    assert ask_for_command(command, env) == {*KNOWN_AGENTS, "aws"}
    assert ask_for_acp("my-agent --acp", env) == {*KNOWN_AGENTS, "aws"}


@pytest.mark.parametrize("agent", ACP_AGENTS, ids=lambda agent: agent.name)
def test_an_agent_that_is_known_over_acp_gets_only_its_own_login(tmp_path, agent):
    assert ask_for_acp(" ".join(agent.command), make_env(tmp_path, {}, {})) == {agent.name}


@pytest.mark.parametrize("reader", ["a check", "github copilot"])
def test_copilots_token_is_the_only_one_of_githubs_that_an_agent_can_get(counting, reader):
    need_sandbox()
    counting.env |= dict.fromkeys(("COPILOT_GITHUB_TOKEN", "GH_TOKEN"), f"github_pat_{'x' * 30}")
    with counting.workspace(providers=[reader]) as (workspace, _):
        printed = workspace.run_shell("echo ${COPILOT_GITHUB_TOKEN:+copilot} ${GH_TOKEN:+gh}", 60)[1]
    assert printed.split() == ([] if reader == "a check" else ["copilot"])
