"""The real agents reach the scripted model when `network` is set, and their commands reach nothing else."""

import pytest
from agents.real_agents import MODELS, NAMES
from agents.scripted_model import ORIGIN, PORT, say, shell
from agents.test_real_agents import FIXED, Project, fix
from network.online import list_lines
from project import need_sandbox

pytestmark = pytest.mark.slow


def run_closed(project, script, *flags):
    need_sandbox()
    # The check fails if it can reach the model, which is for the agent alone.
    keep = f"! curl -s -o /dev/null {ORIGIN}"
    return project.run(script, "--network", "allowed.test", "--keep", keep, *flags, expect=0)


@pytest.mark.parametrize("name", NAMES)
def test_a_preset_reaches_the_server_in_its_settings(name, tmp_path):
    has_shell = name != "aider"
    script = [shell("curl -s https://other.test")] * has_shell + fix(name)
    run = run_closed(Project(name, tmp_path), script, "--agent", name, "--model", MODELS[name])
    refused = [line[-1] for line in list_lines(run["notices"])]
    assert f"localhost:{PORT}" in refused and ("other.test" in refused) == has_shell


def test_the_builtin_agent_reaches_a_local_model_through_the_guard(tmp_path):
    project = Project("claude", tmp_path)
    (project.root / "guarded.toml").write_text("[guard]\n")
    flags = [
        "--agent",
        "builtin",
        "--model",
        "openai:gpt-4o",
        "--base-url",
        f"{ORIGIN}/v1",
        "-f",
        "guarded.toml",
    ]
    run = run_closed(project, [say(f"adding.py\n```\n{FIXED}```")], *flags)
    assert not [notice for notice in run["notices"] if "[guard]" in notice or "refused the agent" in notice]
