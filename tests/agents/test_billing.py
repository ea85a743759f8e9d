import json

import pytest
import toolbox
from agents.replay import replay

from shearpin.agents.choose import PRESETS
from shearpin.agents.preset import PresetAgent
from shearpin.core.spec import AgentSpec

SECRET = "dummy-secret"
CLAUDE_PLAN = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": SECRET}}}
CLAUDE_KEYCHAIN = {".claude.json": {"oauthAccount": {"billingType": "stripe_subscription"}}}
CLAUDE_SETTING = {".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": SECRET}}}
CODEX_PLAN = {".codex/auth.json": {"OPENAI_API_KEY": None, "tokens": {"access_token": SECRET}}}
CODEX_KEY = {".codex/auth.json": {"OPENAI_API_KEY": SECRET}}
GEMINI_LOGIN = {".gemini/oauth_creds.json": {"access_token": SECRET}}
GEMINI_PLAN = {".gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}}}
OPENCODE_PLAN = {".local/share/opencode/auth.json": {"anthropic": {"type": "oauth", "access": SECRET}}}


def log_in(home, files):
    toolbox.write(
        home, {name: text if isinstance(text, str) else json.dumps(text) for name, text in files.items()}
    )


@pytest.mark.parametrize(
    ("agent", "variable", "files", "expected"),
    [
        ("claude", "", {}, None),
        ("claude", "ANTHROPIC_API_KEY", {}, "the API key in ANTHROPIC_API_KEY"),
        ("claude", "CLAUDE_CODE_OAUTH_TOKEN", {}, "your Claude subscription"),
        ("claude", "", CLAUDE_PLAN, "your Claude subscription"),
        ("claude", "", CLAUDE_KEYCHAIN, "your Claude subscription"),
        (
            "claude",
            "ANTHROPIC_API_KEY",
            CLAUDE_PLAN,
            "the API key in ANTHROPIC_API_KEY, not your Claude subscription",
        ),
        (
            "claude",
            "",
            CLAUDE_PLAN | CLAUDE_SETTING,
            "the API key in ANTHROPIC_API_KEY, not your Claude subscription",
        ),
        ("claude", "", {".claude.json": "not JSON"}, None),
        ("codex", "OPENAI_API_KEY", CODEX_PLAN, "your ChatGPT subscription"),
        ("codex", "CODEX_API_KEY", CODEX_PLAN, "the API key in CODEX_API_KEY, not your ChatGPT subscription"),
        ("codex", "", CODEX_KEY, "the API key from `codex login`"),
        ("codex", "", CODEX_PLAN | {".codex/config.toml": 'model_provider = "ollama"'}, None),
        ("gemini", "GEMINI_API_KEY", {}, "the API key in GEMINI_API_KEY"),
        ("gemini", "GEMINI_API_KEY", GEMINI_PLAN, "your Google account's plan"),
        (
            "gemini",
            "GEMINI_API_KEY",
            GEMINI_LOGIN,
            "the API key in GEMINI_API_KEY, not your Google account's plan",
        ),
        ("opencode anthropic/x", "ANTHROPIC_API_KEY", {}, "the API key in ANTHROPIC_API_KEY"),
        ("opencode anthropic/x", "ANTHROPIC_API_KEY", OPENCODE_PLAN, "your anthropic subscription"),
        ("opencode ollama/x", "ANTHROPIC_API_KEY", OPENCODE_PLAN, None),
        ("aider", "OPENAI_API_KEY", {}, "the API key in OPENAI_API_KEY"),
        ("aider sonnet", "OPENAI_API_KEY", {}, None),
        ("aider groq/x", "GROQ_API_KEY", {}, "the API key in GROQ_API_KEY"),
    ],
)
def test_what_will_be_billed(agent, variable, files, expected, tmp_path):
    log_in(tmp_path, files)
    name, _, model = agent.partition(" ")
    chosen = PresetAgent(PRESETS[name], name, AgentSpec(use=name, model=model or None))
    billing = chosen.billing({"HOME": str(tmp_path), variable: SECRET})
    assert (billing and billing.partition(" (")[0]) == expected


@pytest.mark.parametrize(
    ("name", "case", "files", "env", "expected"),
    [
        ("claude", "quota", {}, {}, True),
        ("codex", "works", CODEX_PLAN, {}, True),
        ("codex", "works", CODEX_PLAN, {"CODEX_API_KEY": SECRET}, False),
        ("codex", "works", CODEX_KEY, {}, False),
        ("codex", "overage", CODEX_PLAN, {}, False),
        ("gemini", "works", GEMINI_PLAN, {}, True),
        ("opencode", "works", OPENCODE_PLAN, {}, True),
    ],
)
def test_spend_on_a_plan_is_marked(name, case, files, env, expected, tmp_path):
    log_in(tmp_path / "home", files)
    assert replay(name, case, tmp_path, **env).usage().subscription is expected
