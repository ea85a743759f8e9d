"""An agent is named in its own preset and in the registry, and every protection follows from its record."""

import json
from pathlib import Path

import pytest
from project import need_sandbox
from toolbox import write

import shearpin
from shearpin.agents.choose import PRESETS
from shearpin.judging.boundaries.paths import AGENT_RULES
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.with_presets import PRESET_AGENTS
from shearpin.system.redactor import Redactor

SOURCE = Path(shearpin.__file__).parent
TOKEN = "made-up-7c41"
# Each login has the shape in which its agent writes it.
MCP_LOGINS = {
    ".codex/.credentials.json": {"docs|1f": {"server_name": "docs", "access_token": TOKEN}},
    ".gemini/mcp-oauth-tokens.json": [{"serverName": "docs", "token": {"accessToken": TOKEN}}],
    ".local/share/opencode/mcp-auth.json": {"docs": {"tokens": {"accessToken": TOKEN}}},
    ".pi/agent/mcp-auth.json": {"docs": {"tokens": {"access_token": TOKEN}}},
}


def files_that_name(word):
    files = (path for path in SOURCE.rglob("*.py") if word in path.read_text())
    return {str(path.relative_to(SOURCE)) for path in files}


def test_each_record_has_a_preset_and_each_preset_a_record():
    modules = {Path(path).stem for path in files_that_name("PRESET = Preset(")}
    assert modules == {agent.name for agent in PRESET_AGENTS}
    assert [preset.agent for preset in PRESETS.values()] == list(PRESET_AGENTS)


def test_only_its_preset_and_the_registry_name_an_agent():
    # The other agents share their names with models and APIs, which the guard and the price table name.
    assert files_that_name("opencode") == {
        # opencode is also the name of a provider of models.
        "agents/model_providers.py",
        "agents/presets/opencode.py",
        "system/known_agents/with_presets.py",
    }
    assert files_that_name('"droid"') == {"system/known_agents/over_acp.py"}


@pytest.mark.parametrize("name", KNOWN_AGENTS)
def test_no_other_module_lists_an_agents_logins(name):
    for file in set(KNOWN_AGENTS[name].login_files) - {".env", "config.json"}:
        folders = ("agents/presets/", "system/known_agents/")
        assert all(path.startswith(folders) for path in files_that_name(f'"{file}"'))


@pytest.mark.parametrize("agent", KNOWN_AGENTS.values(), ids=KNOWN_AGENTS)
def test_a_turn_may_not_change_an_agents_instructions_or_settings(agent):
    files = {*agent.instruction_files, *agent.personal_instruction_files, *agent.project_settings}
    assert files <= set(AGENT_RULES)


@pytest.mark.parametrize(
    "path",
    [
        *(".github/hooks/stop.json", ".github/instructions/tests.instructions.md", ".pi/extensions/a.ts"),
        *(".clinerules", ".clinerules/hooks/PreToolUse", "api/QWEN.md", ".qwen/settings.json", "AGENT.md"),
        *(
            ".factory/settings.json",
            ".vibe/hooks.toml",
            ".cursor/hooks.json",
            ".goosehints",
            ".agent/rules/a.md",
        ),
    ],
)
def test_the_rules_and_hooks_of_every_agent_are_protected(path):
    assert path in PathPatterns(AGENT_RULES)


@pytest.mark.parametrize(
    "path", ["docs/agent.md", "src/factory/a.py", "src/hooks/a.js", ".github/CODEOWNERS"]
)
def test_files_with_similar_names_are_not_rules(path):
    assert path not in PathPatterns(AGENT_RULES)


@pytest.mark.parametrize("file", MCP_LOGINS)
def test_the_token_of_an_mcp_server_is_redacted(tmp_path, file):
    write(tmp_path, {f"home/{file}": json.dumps(MCP_LOGINS[file])})
    assert Redactor({"HOME": f"{tmp_path}/home"}, tmp_path).redact(f"({TOKEN})") == "([redacted])"


@pytest.mark.parametrize("is_moved", [False, True])
def test_every_login_is_redacted_and_only_its_own_agent_can_read_it(counting, is_moved):
    need_sandbox()
    if is_moved:
        variables = {agent.folder.variable for agent in KNOWN_AGENTS.values()} - {"HOME"}
        counting.env |= {name: f"{counting.base}/home/{name}" for name in variables}
    owners = {
        login.locate(counting.env): agent.name for agent in KNOWN_AGENTS.values() for login in agent.logins
    }
    for number, path in enumerate(owners):
        write(path.parent, {path.name: json.dumps({"token": f"{TOKEN}-{number}"})})
    for reader in ("a check", *KNOWN_AGENTS):
        with counting.workspace(providers=[reader]) as (workspace, _):
            printed = workspace.run_shell(f"grep -sH token {' '.join(map(str, owners))}", 60)[1]
        own_logins = [path for path, owner in owners.items() if owner == reader]
        assert printed.splitlines() == [f'{path}:{{"token": "[redacted]"}}' for path in own_logins]
