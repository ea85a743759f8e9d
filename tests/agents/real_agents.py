"""The test tools' own copies of the agents, each set up to reach the scripted model and nothing else."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import genai_prices
import toolbox
from agents.scripted_model import CREDITS, LOOPBACK_ONLY, ORIGIN

NAMES = ("claude", "codex", "gemini", "opencode", "aider", "pi", "copilot")
NEED_NEWER_NODE = ("pi", "qwen")
# Models that the price table knows, and what one scripted answer costs at their list prices.
MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-5.5",
    "gemini": "gemini-2.5-pro",
    "opencode": "anthropic/claude-sonnet-4-5",
    "aider": "gpt-4o",
    "pi": "anthropic/claude-sonnet-4-6",
    "copilot": "claude-sonnet-4.5",
}
SONNET = (1000 * 3 + 20_000 * 0.3 + 300 * 3.75 + 40 * 15) / 1e6
# The price of Gemini's model depends on the date.
ANSWER = genai_prices.Usage(input_tokens=21_300, cache_read_tokens=20_000, output_tokens=40)
COSTS = {
    "claude": SONNET,
    "codex": (1300 * 5 + 20_000 * 0.5 + 40 * 30) / 1e6,
    "gemini": float(genai_prices.calc_price(ANSWER, MODELS["gemini"], provider_id="google").total_price),
    "opencode": SONNET,
    "aider": (1300 * 2.5 + 20_000 * 1.25 + 40 * 10) / 1e6,
    "pi": SONNET,
    "copilot": CREDITS / 100,
}
KEYS = {
    "claude": "ANTHROPIC_API_KEY",
    "codex": "CODEX_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "opencode": "ANTHROPIC_API_KEY",
    "aider": "OPENAI_API_KEY",
    "pi": "ANTHROPIC_API_KEY",
    "copilot": "COPILOT_GITHUB_TOKEN",
    "qwen": "OPENAI_API_KEY",
    "cline": "CLINE_API_KEY",
    "droid": "FACTORY_API_KEY",
}

CODEX_SETTINGS = f"""
openai_base_url = "{ORIGIN}/v1"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
# The tests' folders are temporary ones, which would otherwise be open to Codex whatever the preset said.
sandbox_workspace_write = {{ exclude_slash_tmp = true, exclude_tmpdir_env_var = true }}
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"maxAttempts": 2},
    "privacy": {"usageStatisticsEnabled": False},
}
CLINE_SERVER = {"provider": "openai-compatible", "model": "gpt-4o", "baseUrl": f"{ORIGIN}/v1"}
CLINE_SETTINGS = {
    "version": 1,
    "providers": {"openai-compatible": {"settings": CLINE_SERVER, "updatedAt": "2026-01-01T00:00:00.000Z"}},
}
DROID_MODEL = {"id": "custom:own", "model": "gpt-4o", "provider": "generic-chat-completion-api"}
DROID_SETTINGS = {
    "sessionDefaultSettings": {"model": DROID_MODEL["id"]},
    "customModels": [{**DROID_MODEL, "displayName": "Own", "baseUrl": f"{ORIGIN}/v1", "apiKey": "dummy-key"}],
}
# These settings only make an agent reach the scripted model, and keep it from waiting for a network that is
# not there.
SETTINGS = {
    "codex": {".codex/config.toml": CODEX_SETTINGS},
    "gemini": {".gemini/settings.json": json.dumps(GEMINI_SETTINGS)},
    "pi": {
        ".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": ORIGIN}}}),
        ".pi/agent/settings.json": json.dumps({"retry": {"baseDelayMs": 10}}),
    },
    "qwen": {".qwen/settings.json": json.dumps({"memory": {"enableManagedAutoMemory": False}})},
    "cline": {".cline/data/settings/providers.json": json.dumps(CLINE_SETTINGS)},
    "droid": {".factory/settings.json": json.dumps(DROID_SETTINGS)},
}
VARIABLES = {
    "claude": {"ANTHROPIC_BASE_URL": ORIGIN, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    "gemini": {"GOOGLE_GEMINI_BASE_URL": ORIGIN},
    "opencode": {
        "ANTHROPIC_BASE_URL": f"{ORIGIN}/v1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
    },
    "aider": {"OPENAI_API_BASE": f"{ORIGIN}/v1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
    "pi": {"PI_OFFLINE": "1"},
    "copilot": {
        "COPILOT_GITHUB_TOKEN": "github_pat_dummy-key-for-the-tests",
        "COPILOT_DEBUG_GITHUB_API_URL": ORIGIN,
        "COPILOT_API_URL": ORIGIN,
        "COPILOT_MODEL": MODELS["copilot"],
    },
    "qwen": {"OPENAI_BASE_URL": f"{ORIGIN}/v1", "OPENAI_MODEL": "gpt-4o"},
    "cline": {"CLINE_PROVIDER": "openai-compatible", "CLINE_MODEL": "gpt-4o"},
}


def agent_env(name, folder):
    """Return a clean environment with a dummy key, in which `name` is the only agent."""
    program = toolbox.TOOLS / ("aider/bin" if name == "aider" else "agents/node_modules/.bin") / name
    toolbox.need(program.exists(), f"the test tools' copy of {name}")
    toolbox.need(can_go_offline(), "a network namespace (unshare and ip)")
    env = toolbox.clean_env(folder / "home")
    toolbox.need(not any(shutil.which(other, path=env["PATH"]) for other in NAMES), "no agent in /usr/bin")
    (folder / "bin").mkdir()
    (folder / "bin" / name).symlink_to(program)
    node = toolbox.TOOLS / "bots/node/bin/node" if name in NEED_NEWER_NODE else Path(toolbox.tool("node"))
    toolbox.need(node.exists(), "the test tools' Node 24")
    (folder / "bin/node").symlink_to(node)
    (folder / "tmp").mkdir()
    toolbox.write(folder / "home", SETTINGS.get(name, {}))
    return env | {
        "PATH": f"{folder / 'bin'}{os.pathsep}{env['PATH']}",
        "TMPDIR": str(folder / "tmp"),
        KEYS[name]: "dummy-key",
        **VARIABLES.get(name, {}),
    }


@functools.cache
def can_go_offline():
    env = {"PATH": os.pathsep.join(toolbox.SYSTEM_PATH)}
    try:
        return subprocess.run([*LOOPBACK_ONLY, "true"], env=env, capture_output=True).returncode == 0
    except OSError:
        return False
