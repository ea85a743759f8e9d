"""An agent is named in its own preset and in the registry, and every protection follows from its record."""

import json
from pathlib import Path

import pytest
from project import need_sandbox
from toolbox import write

import shearpin
from shearpin.agents.choose import PRESETS
from shearpin.judging.boundaries.paths import AGENT_RULES
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.redactor import Redactor

SOURCE = Path(shearpin.__file__).parent
TOKEN = "made-up-7c41"
# Each login has the shape in which its agent writes it.
MCP_LOGINS = {
    ".codex/.credentials.json": {"docs|1f": {"server_name": "docs", "access_token": TOKEN}},
    ".gemini/mcp-oauth-tokens.json": [{"serverName": "docs", "token": {"accessToken": TOKEN}}],
    ".local/share/opencode/mcp-auth.json": {"docs": {"tokens": {"accessToken": TOKEN}}},
}


def files_that_name(word):
    files = (path for path in SOURCE.rglob("*.py") if word in path.read_text())
    return {str(path.relative_to(SOURCE)) for path in files}


def test_each_record_has_a_preset_and_each_preset_a_record():
    modules = {Path(path).stem for path in files_that_name("PRESET = Preset(")}
    assert modules == set(KNOWN_AGENTS)
    assert [preset.name for preset in PRESETS.values()] == list(KNOWN_AGENTS)


def test_only_its_preset_and_the_registry_name_an_agent():
    # The other agents share their names with models and APIs, which the guard and the price table name.
    assert files_that_name("opencode") == {"agents/presets/opencode.py", "system/known_agents.py"}


@pytest.mark.parametrize("name", KNOWN_AGENTS)
def test_no_other_module_lists_an_agents_logins(name):
    for file in KNOWN_AGENTS[name].login_files:
        others = files_that_name(f'"{file}"') - {"system/known_agents.py"}
        assert all(path.startswith("agents/presets/") for path in others)


@pytest.mark.parametrize("agent", KNOWN_AGENTS.values(), ids=KNOWN_AGENTS)
def test_a_turn_may_not_change_an_agents_instructions_or_settings(agent):
    files = {*agent.instruction_files, *agent.personal_instruction_files, *agent.project_settings}
    assert files <= set(AGENT_RULES)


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
