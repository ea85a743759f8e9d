"""The test tools' own copies of the agents, each set up to reach the scripted model and nothing else."""

import functools
import os
import shutil
import subprocess

import toolbox
from agents.scripted_model import LOOPBACK_ONLY, ORIGIN

NAMES = ("claude", "codex")
# Models that the price table knows, and what one scripted answer costs at their list prices.
MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.5"}
COSTS = {
    "claude": (1000 * 3 + 20_000 * 0.3 + 300 * 3.75 + 40 * 15) / 1e6,
    "codex": (1300 * 5 + 20_000 * 0.5 + 40 * 30) / 1e6,
}
KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "CODEX_API_KEY"}

CODEX_SETTINGS = f"""
openai_base_url = "{ORIGIN}/v1"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
# The tests' folders are temporary ones, which would otherwise be open to it whatever the preset said.
sandbox_workspace_write = {{ exclude_slash_tmp = true, exclude_tmpdir_env_var = true }}
"""


def agent_env(name, folder):
    """A clean environment with a dummy key, in which `name` is the only agent."""
    program = toolbox.TOOLS / "agents/node_modules/.bin" / name
    toolbox.need(program.exists(), f"the test tools' copy of {name}")
    toolbox.need(_can_go_offline(), "a network namespace (unshare and ip)")
    env = toolbox.clean_env(folder / "home")
    toolbox.need(not any(shutil.which(other, path=env["PATH"]) for other in NAMES), "no agent in /usr/bin")
    (folder / "bin").mkdir()
    (folder / "bin" / name).symlink_to(program)
    (folder / "bin/node").symlink_to(toolbox.tool("node"))
    (folder / "tmp").mkdir()
    toolbox.write(folder / "home", {".codex/config.toml": CODEX_SETTINGS})
    return env | {
        "PATH": f"{folder / 'bin'}{os.pathsep}{env['PATH']}",
        "TMPDIR": str(folder / "tmp"),
        KEYS[name]: "dummy-key",
        "ANTHROPIC_BASE_URL": ORIGIN,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


@functools.cache
def _can_go_offline():
    env = {"PATH": os.pathsep.join(toolbox.SYSTEM_PATH)}
    try:
        return subprocess.run([*LOOPBACK_ONLY, "true"], env=env, capture_output=True).returncode == 0
    except OSError:
        return False
