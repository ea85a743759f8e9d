"""Only the settings of the agent that runs may uncover a cloud's credentials."""

import pytest

from shearpin.agents.acp import AcpAgent
from shearpin.agents.choose import PRESETS
from shearpin.agents.command import CommandAgent
from shearpin.agents.credentials import find_needed_providers
from shearpin.agents.preset import PresetAgent
from shearpin.core.spec import AgentSpec

# For each agent: the files and the variables that set it to use a cloud, and that cloud.
CLOUD_SETTINGS = [
    ("aider", {".aider.conf.yml": "model: bedrock/claude"}, {}, "aws"),
    ("aider", {}, {"AIDER_MODEL": "azure/gpt"}, "azure"),
    ("claude", {}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, "aws"),
    ("codex", {".codex/config.toml": 'model_provider = "azure"'}, {}, "azure"),
    ("gemini", {}, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, "google"),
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
        assert find_needed_providers(PresetAgent(preset, name, spec), spec, env) == {name, *clouds}
        assert ask_for_command(f"A=1 {name} 'fix the aider plugin'", env) == {*PRESETS, *clouds}
        if name in ACP_COMMANDS:
            assert ask_for_acp(ACP_COMMANDS[name], env) == {name, *clouds}


@pytest.mark.parametrize("command", ["./my-agent.sh", "codex exec; claude -p", "codex 'unclosed"])
def test_an_unknown_program_gets_the_clouds_that_variables_choose_but_not_files(tmp_path, command):
    env = make_env(tmp_path, {".aider.conf.yml": "model: azure/gpt"}, {"CLAUDE_CODE_USE_BEDROCK": "1"})
    assert ask_for_command(command, env) == {*PRESETS, "aws"}
    assert ask_for_acp("my-agent --acp", env) == {*PRESETS, "aws"}
