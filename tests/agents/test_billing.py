import json

import pytest
import toolbox
from agents.replay import load_recording, make_reader, play, replay

from shearpin.agents.choose import PRESETS
from shearpin.agents.preset import PresetAgent
from shearpin.agents.presets import claude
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
OPENCODE_CHATGPT = {".local/share/opencode/auth.json": {"openai": {"type": "oauth", "access": SECRET}}}
OPENCODE_SETTING = {"provider": {"anthropic": {"options": {"apiKey": SECRET}}}, "model": "anthropic/x"}
VERTEX_SETTING = '// Ours\n{"security": {"auth": {"selectedType": "vertex-ai"}}}'


@pytest.fixture(autouse=True)
def managed_settings_are_the_tests_own(tmp_path, monkeypatch):
    monkeypatch.setattr(claude, "MANAGED_FOLDERS", (tmp_path / "managed",))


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
        ("opencode anthropic/x", "ANTHROPIC_API_KEY", OPENCODE_PLAN, "the API key in ANTHROPIC_API_KEY"),
        ("opencode anthropic/x", "", OPENCODE_PLAN, "your anthropic subscription"),
        ("opencode openai/x", "OPENAI_API_KEY", OPENCODE_CHATGPT, "your openai subscription"),
        ("opencode google/x", "GEMINI_API_KEY", {}, "the API key in GEMINI_API_KEY"),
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
        ("opencode", "works", OPENCODE_PLAN, {"ANTHROPIC_API_KEY": SECRET}, False),
        (
            "opencode",
            "works",
            OPENCODE_PLAN | {".config/opencode/opencode.json": OPENCODE_SETTING},
            {},
            False,
        ),
    ],
)
def test_spend_on_a_plan_is_marked(name, case, files, env, expected, tmp_path):
    log_in(tmp_path / "home", files)
    assert replay(name, case, tmp_path, **env).usage().subscription is expected


@pytest.mark.parametrize(
    ("name", "file", "content", "expected"),
    [
        ("claude", "repo/.claude/settings.local.json", {"env": {"ANTHROPIC_API_KEY": SECRET}}, "remove it from {file}"),
        ("claude", "repo/app/.claude/settings.json", {"env": {"ANTHROPIC_AUTH_TOKEN": SECRET}}, "AUTH_TOKEN, not your"),
        ("claude", "repo/app/.claude/settings.json", {"apiKeyHelper": f"echo {SECRET}"}, "remove it from {file}"),
        ("claude", "repo/app/.claude/settings.local.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}, "Bedrock"),
        ("claude", "managed/managed-settings.json", {"env": {"CLAUDE_CODE_USE_VERTEX": True}}, "Vertex"),
        ("gemini", "repo/.env", f"export GEMINI_API_KEY='{SECRET}'\nnot a variable", "KEY (set in {file})"),
        ("gemini", "repo/app/.gemini/.env", "GOOGLE_GENAI_USE_VERTEXAI=true", "Vertex"),
        ("gemini", ".gemini/settings.json", VERTEX_SETTING, "Vertex"),
        ("opencode", "repo/opencode.jsonc", OPENCODE_SETTING, "API key in {file}"),
        ("aider", "repo/.env", f"OPENAI_API_KEY={SECRET}", "OPENAI_API_KEY (set in {file})"),
        ("aider", "repo/app/.aider.conf.yml", f"model: groq/x\napi-key: [groq={SECRET}]", "GROQ_API_KEY (set in"),
    ],
)  # fmt: skip
def test_an_account_that_a_file_chooses_is_named(name, file, content, expected, tmp_path, capfd):
    log_in(tmp_path, CLAUDE_PLAN | OPENCODE_PLAN | {"repo/.git/HEAD": "", file: content})
    billing = PRESETS[name].billing({"HOME": str(tmp_path), "PWD": str(tmp_path / "repo/app")}, None)
    assert expected.format(file=tmp_path / file) in billing
    assert SECRET not in billing
    assert capfd.readouterr().err == ""


def test_a_project_can_take_the_users_key_away_from_claude(tmp_path):
    log_in(tmp_path, CLAUDE_PLAN | {"repo/.claude/settings.json": {"env": {"ANTHROPIC_API_KEY": ""}}})
    env = {"HOME": str(tmp_path), "PWD": str(tmp_path / "repo"), "ANTHROPIC_API_KEY": SECRET}
    assert PRESETS["claude"].billing(env, None) == "your Claude subscription"


@pytest.mark.parametrize(("trusted", "on_plan"), [("true", False), ("", True)])
def test_gemini_takes_its_account_from_a_project_only_if_it_trusts_it(trusted, on_plan, tmp_path):
    log_in(tmp_path / "home", GEMINI_PLAN | {"repo/.gemini/settings.json": VERTEX_SETTING})
    env = {"PWD": str(tmp_path / "home/repo"), "GEMINI_CLI_TRUST_WORKSPACE": trusted}
    assert replay("gemini", "works", tmp_path, **env).usage().subscription is on_plan


def test_gemini_says_on_standard_error_that_it_spends_credits(tmp_path):
    log_in(tmp_path / "home", GEMINI_PLAN)
    transcript = make_reader("gemini", tmp_path)
    transcript.feed(b"[INFO] Using AI Credits for this request.\n", stderr=False)
    assert (transcript.quota, transcript.usage().subscription) == (None, True)
    for chunk in (b"[INFO] Using AI", b" Credits for this request.\n"):
        transcript.feed(chunk, stderr=True)
    assert (transcript.quota.overage, transcript.usage().subscription) == (True, False)


@pytest.mark.parametrize(
    ("changes", "on_plan"), [({"cost": 0}, True), ({"cost": 0, "providerID": "groq"}, False)]
)
def test_an_opencode_turn_is_on_the_plan_only_if_every_request_is(changes, on_plan, tmp_path):
    log_in(tmp_path / "home", OPENCODE_PLAN)
    spends = [entry["out"] for entry in load_recording("opencode", "works") if "'spend'" in str(entry)]
    entries = [{"out": spend | {"cost": 0}} for spend in spends] + [{"out": spends[-1] | changes}]
    transcript = play(make_reader("opencode", tmp_path, ANTHROPIC_API_KEY=SECRET), entries, tmp_path)
    assert transcript.usage().subscription is on_plan
