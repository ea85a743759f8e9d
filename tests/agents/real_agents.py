"""The test tools' own copies of the agents, each set up to reach the scripted model and nothing else."""

import functools
import json
import os
import shutil
import subprocess

import genai_prices
import toolbox
from agents.scripted_model import LOOPBACK_ONLY, ORIGIN

NAMES = ("claude", "codex", "gemini", "opencode", "aider")
# Models that the price table knows, and what one scripted answer costs at their list prices.
MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-5.5",
    "gemini": "gemini-2.5-pro",
    "opencode": "anthropic/claude-sonnet-4-5",
    "aider": "gpt-4o",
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
}
KEYS = {
    "claude": "ANTHROPIC_API_KEY",
    "codex": "CODEX_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "opencode": "ANTHROPIC_API_KEY",
    "aider": "OPENAI_API_KEY",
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
# These settings only make an agent reach the scripted model, and keep it from waiting for a network that is
# not there.
SETTINGS = {
    "codex": {".codex/config.toml": CODEX_SETTINGS},
    "gemini": {".gemini/settings.json": json.dumps(GEMINI_SETTINGS)},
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
    (folder / "bin/node").symlink_to(toolbox.tool("node"))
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
