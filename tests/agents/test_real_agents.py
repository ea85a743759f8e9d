"""The real agents, through the real command, against the scripted model."""

import json
import subprocess

import pytest
import toolbox
from agents.real_agents import COSTS, KEYS, MODELS, NAMES, agent_env
from agents.scripted_model import TOKENS, offline, read, refuse, requests, say, shell, write

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", NAMES)]

PROJECT = {
    "adding.py": "def add(a, b):\n    return a - b\n",
    "test_adding.py": "from adding import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
FIXED = "def add(a, b):\n    return a + b\n"
FIX = [read("adding.py"), write("adding.py", FIXED), say("Fixed it.")]
AS_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]


class Project:
    """A repository with a failing test, on a machine that has one agent."""

    def __init__(self, name, folder):
        self.folder, self.root = folder, folder / "project"
        self.env = agent_env(name, folder) | {"SHEARPIN_HOME": str(folder / "state")}
        toolbox.write(self.root, PROJECT)
        self.git("init", "-q")
        self.git("add", ".")
        self.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Start")

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.root, env=self.env, text=True)

    def run(self, script, *flags, expect, wrapper=()):
        command = [
            *wrapper,
            "shearpin",
            "run",
            "Fix the failing tests",
            "--done",
            "pytest -q",
            "--json",
            *flags,
        ]
        done = subprocess.run(
            offline(script, self.folder, command),
            cwd=self.root,
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        self.stderr = done.stderr
        return json.loads(done.stdout)

    def sent(self, request):
        """What the model was told in one request."""
        return json.dumps(requests(self.folder)[request])


@pytest.fixture
def project(name, tmp_path):
    return Project(name, tmp_path)


def test_it_fixes_a_project_over_two_turns(name, project):
    notes = [read("*/notes.md"), write("*/notes.md", "- [ ] mind the sign\n")]
    first = [*notes, shell("pytest -q; echo exit=$?"), say("Planned.")]
    result = project.run([*first, *FIX], "--agent", name, "--model", MODELS[name], expect=0)

    assert result["outcome"] == "passed"
    assert [turn["result"] for turn in result["turns"]] == ["unchanged", "kept"]
    assert project.git("diff", "--name-only", result["base"], result["branch"]) == "adding.py\n"
    assert project.git("show", f"{result['branch']}:adding.py") == FIXED
    assert len(requests(project.folder)) == 7
    assert result["usage"]["tokens"] == 7 * TOKENS
    assert result["usage"]["cost"] == pytest.approx(7 * COSTS[name])
    # Its shell found the project's tools. The second turn had the notes, and no other memory of the first.
    assert "exit=1" in project.sent(3)
    assert "mind the sign" in project.sent(4)
    assert "exit=1" not in project.sent(4)


def test_the_installed_agent_is_picked_and_works_from_inside_another(name, project):
    project.env |= {"CLAUDECODE": "1", "CODEX_SANDBOX": "seatbelt", "CODEX_SANDBOX_NETWORK_DISABLED": "1"}
    result = project.run(FIX, expect=0)
    assert result["outcome"] == "passed"
    assert result["usage"]["tokens"] == 3 * TOKENS
    assert name in project.stderr.lower().replace(str(project.folder).lower(), "")


def test_it_works_for_an_ordinary_user(name, project):
    assert project.run(FIX, wrapper=AS_ORDINARY_USER, expect=0)["outcome"] == "passed"


def test_its_question_escalates(name, project):
    result = project.run([write("*/question.md", "Should add subtract?\n"), say("Asked.")], expect=4)
    assert result["outcome"] == "escalated"
    assert len(result["turns"]) == 1
    assert "Should add subtract?" in json.dumps(result)


def test_a_turn_that_is_cut_short_is_counted(name, project):
    flags = ["--model", MODELS[name], "--max-tokens", str(2 * TOKENS)]
    result = project.run([shell("true"), shell("true"), shell("sleep 600")], *flags, expect=3)
    assert result["usage"]["tokens"] in (2 * TOKENS, 3 * TOKENS)
    assert result["usage"]["cost"] == pytest.approx(result["usage"]["tokens"] / TOKENS * COSTS[name])


@pytest.mark.parametrize("has_key", [True, False], ids=["bad key", "no login"])
def test_a_refused_login_is_an_error_at_once(name, has_key, project):
    if not has_key:
        del project.env[KEYS[name]]
    result = project.run([refuse(401, "authentication_error", "Incorrect API key provided")], expect=6)
    assert result["outcome"] == "error"
    assert KEYS[name] in result["reason"]
    assert len(result["turns"]) <= 1


def test_an_unknown_model_is_an_error_at_once(name, project):
    script = [refuse(404, "model_not_found", "The model `nope` does not exist")]
    result = project.run(script, "--model", "nope", expect=6)
    assert "nope" in result["reason"]
    assert len(result["turns"]) <= 1
