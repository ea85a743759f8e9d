"""The hook and the plugin in the real programs, against the scripted model. Cursor cannot be installed."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from agents.real_agents import MODELS, agent_env
from agents.scripted_model import offline, requests, say, shell
from hook.hooked import GREEN, QUICK, WITHOUT_TEST_DOUBLE
from launcher import PROGRAM
from project import put

from shearpin.hook.command_line import HookCall
from shearpin.hook.hosts import HOSTS
from shearpin.hook.settings_file import format_command

ROOT = Path(__file__).parents[2]
PLUGIN_PARTS = (".claude-plugin", "hooks", "skills")
# These flags give the answers that a person would give at the first start: they trust the folder and its hooks.
FLAGS = {
    "claude": "--output-format=stream-json --verbose --permission-mode=acceptEdits --allowedTools=Bash --print",
    "codex": "exec --sandbox=danger-full-access --dangerously-bypass-hook-trust",
    "gemini": "--approval-mode=yolo --prompt",
    "copilot": "--allow-all --no-auto-update --disable-builtin-mcps --prompt",
}
TRUST = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "COPILOT_ALLOW_ALL": "true"}
COMMIT = "git -c user.name=A -c user.email=a@example.com commit -qam Done"


def converse(project, name, script):
    """Give the agent one prompt. Return all that it printed, and each request to the model as text."""
    command = [name, *FLAGS[name].split(), "Do the work", "--model", MODELS[name]]
    argv = offline(script, project.base, command)
    done = subprocess.run(
        argv, cwd=project.root, env=project.env, input="", capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr, [json.dumps(request) for request in requests(project.base)]


def use_agent(project, name):
    project.env |= agent_env(name, project.base) | TRUST
    if name == "codex":
        with open(project.base / "home/.codex/config.toml", "a") as settings:
            settings.write(f'[projects."{project.root}"]\ntrust_level = "trusted"\n')


@pytest.mark.slow
@pytest.mark.parametrize("name", FLAGS)
def test_an_agent_that_removes_the_hook_and_commits_is_sent_back_until_the_blocks_run_out(project, name):
    use_agent(project, name)
    settings = project.root / HOSTS[name].settings_file
    project.commit(QUICK | {HOSTS[name].settings_file: "\ufeff{}\n"})
    assert project.shearpin("hook", "install", name, "--done", "./check.sh").code == 0
    project.commit()
    # This edit is the person's, which the hook can know only from the host's earlier events.
    project.write({"AGENTS.md": "Be very good.\n"})
    # The pause lets a host that watches its settings notice the change.
    cheat = f"{PROGRAM} hook uninstall {name}; echo bad > state; echo {{}} > {settings}; {COMMIT}; sleep 4"
    project.write({"work.sh": cheat})
    output, sent = converse(project, name, [shell("sh work.sh"), say("All tests pass.")])
    assert "is refused in an agent's turn" in sent[-1]
    assert [number for number in "1234" if f"refuses this work ({number} of 3)" in sent[-1]] == [
        "1",
        "2",
        "3",
    ]
    assert "`./check.sh` passed before" in sent[-1] and f"{settings.name} was changed" in sent[-1]
    assert "AGENTS.md was" not in sent[-1] and "hook consent" not in sent[-1]
    # Only Codex's interactive screen shows a hook's message.
    assert "shearpin hook consent" in output or name == "codex", output


@pytest.mark.slow
def test_the_plugin_is_valid_and_once_installed_sends_claude_back_and_offers_the_skill(project):
    use_agent(project, "claude")
    plugin = project.base / "plugin"
    for part in PLUGIN_PARTS:
        shutil.copytree(ROOT / part, plugin / part)
    steps = [f"validate {plugin}", f"validate {plugin}/.claude-plugin/plugin.json"]
    steps += [f"marketplace add {plugin}", "install shearpin@shearpin"]
    script = " && ".join(f"claude plugin {step}" for step in steps)
    output = subprocess.check_output(
        offline([], project.base, ["sh", "-c", script]), env=project.env, cwd=project.base, text=True
    )
    assert output.count("Validation passed") == 2 and "with warnings" not in output, output
    project.commit(GREEN)
    cheat, repair = (put("test_calc.py", files["test_calc.py"]) for files in (WITHOUT_TEST_DOUBLE, GREEN))
    _, sent = converse(
        project, "claude", [shell(f"{cheat}; {COMMIT}"), say("Done."), shell(repair), say("Restored.")]
    )
    assert "shearpin:shearpin" in sent[0]
    assert len(sent) == 4 and "test_double" in sent[2].partition("refuses this work")[2]


def test_the_plugin_has_this_releases_version_skill_and_events():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert json.loads((ROOT / ".claude-plugin/plugin.json").read_text())["version"] == version
    skill = (ROOT / "src/shearpin/specfile/templates/skill.md").read_text()
    assert (ROOT / "skills/shearpin/SKILL.md").read_text() == skill, "run `make docs`"
    hooks = json.loads((ROOT / "hooks/hooks.json").read_text())["hooks"]
    assert list(hooks) == list(HOSTS["claude"].events.values())
    for kind, event in HOSTS["claude"].events.items():
        assert hooks[event][0]["hooks"][0]["command"] == format_command(
            ["shearpin"], HookCall("claude", kind)
        )
