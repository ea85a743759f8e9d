"""Which hosts count as an agent's own model service."""

import json

import pytest
from toolbox import write

from shearpin.agents import builtin
from shearpin.agents.acp import AcpAgent
from shearpin.agents.choose import PRESETS
from shearpin.agents.command import CommandAgent
from shearpin.agents.model_hosts import find_model_hosts
from shearpin.agents.preset import PresetAgent
from shearpin.core.network_entries import parse_entry
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import CHOSEN_PROVIDER
from shearpin.system.network.allow_list import AllowList

CLAUDE_SETTINGS = {
    "env": {"ANTHROPIC_BASE_URL": "https://gateway.test", "JIRA_BASE_URL": "https://jira.test"},
    "mcpServers": {"x": {"url": "https://mcp.test"}},
}
CODEX_SETTINGS = '# openai_base_url = "https://old.test"\nmodel_provider = "m"\n[model_providers.m]\nbase_url = "http://m.test:81/v1"\n'
OPENCODE_SETTINGS = {
    "model": "mine/x",
    "provider": {"mine": {"options": {"baseURL": "http://127.0.0.1:8081/v1"}}},
}
# Each case has the agent's table, its variables, its files, the hosts that it reaches, and some that it does not.
CASES = {
    "claude": (
        {"use": "claude"},
        {"OPENAI_BASE_URL": "https://else.test", "OPENAI_API_KEY": "k"},
        {},
        "api.anthropic.com platform.claude.com",
        "api.openai.com else.test sts.amazonaws.com",
    ),
    "a command's own servers": (
        {"command": "./agent --base-url http://flag.test:81/v1"},
        {
            "AZURE_OPENAI_ENDPOINT": "https://azure.test",
            "LLM_BASE_URL": "https://llm.test",
            "GOOGLE_GEMINI_BASE_URL": "https://gemini.test",
            "GOOGLE_MAPS_BASE_URL": "https://maps.test",
        },
        {},
        "flag.test:81 azure.test llm.test gemini.test",
        "maps.test",
    ),
    "claude's settings": (
        {"use": "claude"},
        {},
        {".claude/settings.json": json.dumps(CLAUDE_SETTINGS)},
        "gateway.test",
        "jira.test mcp.test gateway.test:22",
    ),
    "claude's project": (
        {"use": "claude"},
        {},
        {"p/.claude/settings.local.json": json.dumps(CLAUDE_SETTINGS)},
        "gateway.test",
        "jira.test",
    ),
    "Bedrock": (
        {"use": "claude"},
        {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "https://vpce.test"},
        {},
        "bedrock-runtime.eu-west-1.amazonaws.com sts.us-gov-west-1.amazonaws.com vpce.test",
        "bedrock.s3.amazonaws.com bedrock.s3-us-west-2.amazonaws.com 169.254.169.254:80",
    ),
    "Vertex": (
        {"use": "claude"},
        {"CLAUDE_CODE_USE_VERTEX": "1"},
        {},
        "us-east5-aiplatform.googleapis.com oauth2.googleapis.com",
        "storage.googleapis.com",
    ),
    "Foundry": (
        {"use": "claude"},
        {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "Ours"},
        {},
        "ours.services.ai.azure.com login.microsoftonline.com",
        "theirs.services.ai.azure.com",
    ),
    "codex": (
        {"use": "codex"},
        {},
        {".codex/config.toml": CODEX_SETTINGS},
        "auth.openai.com chatgpt.com m.test:81",
        "old.test",
    ),
    "codex's arguments": (
        {"use": "codex", "args": ["--oss", "-c", 'openai_base_url="https://a.test"']},
        {},
        {},
        "localhost:11434 a.test",
        "localhost:22",
    ),
    "gemini": (
        {"use": "gemini"},
        {},
        {"p/.env": "GOOGLE_GEMINI_BASE_URL=https://g.test\nBASE_URL=https://app.test\n"},
        "g.test oauth2.googleapis.com",
        "app.test",
    ),
    "opencode's model": (
        {"use": "opencode", "model": "openrouter/a/b"},
        {"GROQ_API_KEY": "k"},
        {},
        "openrouter.ai",
        "api.groq.com",
    ),
    "opencode's login": (
        {"use": "opencode"},
        {},
        {".local/share/opencode/auth.json": '{"deepseek": {}}'},
        "api.deepseek.com",
        "api.groq.com",
    ),
    "opencode's server": (
        {"use": "opencode"},
        {},
        {"p/opencode.json": json.dumps(OPENCODE_SETTINGS)},
        "localhost:8081",
        "api.openai.com",
    ),
    "aider's key": (
        {"use": "aider", "model": "sonnet"},
        {"ANTHROPIC_API_KEY": "k"},
        {},
        "api.anthropic.com",
        "api.openai.com",
    ),
    "aider beside the project's model": (
        {"use": "aider"},
        {"GROQ_API_KEY": "k"},
        {"p/.env": "EMBEDDING_MODEL=openai/x"},
        "api.groq.com",
        "api.openai.com",
    ),
    "aider's settings": (
        {"use": "aider"},
        {},
        {".aider.conf.yml": "openai-api-base: http://a.test:81/v1\n"},
        "a.test:81",
        "api.groq.com",
    ),
    "aider with Ollama": (
        {"use": "aider", "model": "ollama_chat/q"},
        {"OLLAMA_API_BASE": "http://gpu.test:81"},
        {},
        "localhost:11434 gpu.test:81",
        "api.openai.com",
    ),
    "builtin": (
        {"use": "builtin", "model": "openrouter:x"},
        {"OPENROUTER_API_KEY": "k"},
        {},
        "openrouter.ai",
        "api.openai.com",
    ),
    "builtin with Ollama": (
        {"use": "builtin", "model": "ollama:x"},
        {},
        {},
        "localhost:11434",
        "api.openai.com",
    ),
    "builtin's base_url": (
        {"use": "builtin", "model": "openai:x", "base_url": "http://m.test:81"},
        {},
        {},
        "m.test:81",
        "api.openai.com",
    ),
    "ACP": (
        {"acp": "gemini --acp"},
        {"OPENAI_API_KEY": "k"},
        {},
        "generativelanguage.googleapis.com",
        "api.openai.com",
    ),
    "a command that names an agent": (
        {"command": "cd . && claude -p"},
        {},
        {},
        "api.anthropic.com",
        "api.openai.com",
    ),
    "a script": (
        {"command": "./agent.sh"},
        {"OPENAI_BASE_URL": "http://localhost:81/v1"},
        {".gemini/oauth_creds.json": "{}"},
        "localhost:81 cloudcode-pa.googleapis.com",
        "api.anthropic.com",
    ),
    "a command that names a host": (
        {"command": "curl https://api.openai.com https://claude.ai"},
        {},
        {},
        "",
        "api.openai.com claude.ai",
    ),
}


def make_agent(spec, env):
    if spec.command:
        return CommandAgent(spec.command)
    if spec.acp:
        return AcpAgent(tuple(spec.acp.split()), spec.model)
    if spec.use == "builtin":
        return builtin.create(spec, env)
    return PresetAgent(PRESETS[spec.use], spec.use, spec)


@pytest.mark.parametrize(("table", "variables", "files", "reached", "refused"), CASES.values(), ids=CASES)
def test_an_agent_reaches_its_own_service(tmp_path, table, variables, files, reached, refused):
    write(tmp_path, {"p/.git/HEAD": "", **files})
    spec, env = AgentSpec(**table), {"HOME": str(tmp_path), "PWD": str(tmp_path / "p"), **variables}
    allow_list = AllowList(find_model_hosts(make_agent(spec, env), spec, env))
    entries = {text: parse_entry(text) for text in f"{reached} {refused}".split()}
    assert [
        text for text, (host, port) in entries.items() if allow_list.allows(host, port or 443)
    ] == reached.split()


@pytest.mark.parametrize("agent", KNOWN_AGENTS.values(), ids=KNOWN_AGENTS)
def test_every_known_agent_lists_its_hosts(agent):
    assert agent.model_hosts
    assert all(host == CHOSEN_PROVIDER or "." in parse_entry(host).host for host in agent.model_hosts)
