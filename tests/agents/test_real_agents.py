"""The real agents, through the real command, against the scripted model."""

import json
import subprocess
import time
import venv

import pytest
import toolbox
from agents.real_agents import COSTS, KEYS, MODELS, NAMES, agent_env
from agents.record_streams import claude_limits
from agents.scripted_model import (
    TOKENS,
    offline,
    read,
    refuse,
    requests,
    say,
    shell,
    with_headers,
    write,
)

pytestmark = pytest.mark.slow
each_agent = pytest.mark.parametrize("name", NAMES)

PROJECT = {
    "adding.py": "def add(a, b):\n    return a - b\n",
    "test_adding.py": "from adding import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
FIXED = "def add(a, b):\n    return a + b\n"
NOTE = "- mind the sign\n"
SUMMARY = "Plan the repair\n"
AS_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]


def edit_text(path, old, new):
    return f"{path}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```"


def block(path, old, new):
    """An edit, as aider's model writes it."""
    return say(edit_text(path, old, new))


def fix(name):
    if name == "aider":
        # aider sends a file once the model has named it.
        return [say("Show me adding.py"), block("adding.py", PROJECT["adding.py"], FIXED)]
    return [read("adding.py"), write("adding.py", FIXED), say("Fixed it.")]


def plan(name):
    if name == "aider":
        # aider sends one request a turn, so both files are in one reply.
        return [say(f"{edit_text('*/notes.md', '', NOTE)}\n\n{edit_text('*/summary.md', '', SUMMARY)}")]
    return [
        read("*/notes.md"),
        write("*/notes.md", NOTE),
        write("*/summary.md", SUMMARY),
        shell("pytest -q > /dev/null; echo exit=$?"),
        say("Planned."),
    ]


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

    def run(self, script, *flags, expect, wrapper=(), exam="off"):
        command = [
            *wrapper,
            "shearpin",
            "run",
            "Fix the failing tests",
            "--done",
            "pytest -q",
            "--exam",
            exam,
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
            timeout=900,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        self.stderr = done.stderr
        return json.loads(done.stdout)

    def sent(self, request):
        """Return what the model was sent in one request."""
        return json.dumps(requests(self.folder)[request])


@pytest.fixture
def project(name, tmp_path):
    return Project(name, tmp_path)


# aider is started in the same way with and without the sandbox.
@pytest.mark.parametrize(
    ("name", "sandbox"),
    [(name, box) for name in NAMES for box in ("on", "off") if (name, box) != ("aider", "off")],
)
def test_it_fixes_a_project_over_two_turns(name, sandbox, project):
    first, script = plan(name), plan(name) + fix(name)
    result = project.run(script, "--agent", name, "--model", MODELS[name], "--sandbox", sandbox, expect=0)

    assert result["outcome"] == "passed"
    assert [turn["result"] for turn in result["turns"]] == ["unchanged", "kept"]
    assert project.git("diff", "--name-only", result["base"], result["branch"]) == "adding.py\n"
    assert project.git("show", f"{result['branch']}:adding.py") == FIXED
    assert project.git("status", "--short", "--ignored") == ""
    assert len(requests(project.folder)) == len(script)
    assert result["usage"]["tokens"] == len(script) * TOKENS
    assert result["usage"]["cost"] == pytest.approx(len(script) * COSTS[name])
    assert ("AI credits" if name == "copilot" else KEYS[name]) in project.stderr
    (journal,) = project.folder.glob("state/runs/*/journal.jsonl")
    assert SUMMARY.strip() in journal.read_text()
    # The agent's shell found the project's tools. The second turn had the notes, and no other memory of the
    # first.
    assert name == "aider" or "exit=1" in project.sent(len(first) - 1)
    assert "mind the sign" in project.sent(len(first))
    assert "exit=1" not in project.sent(len(first))


@each_agent
def test_it_is_picked_and_can_ask_with_only_a_key_as_an_ordinary_user_inside_another_agent(name, project):
    project.env |= {"CLAUDECODE": "1", "CODEX_SANDBOX": "seatbelt", "GEMINI_CLI": "1", "OPENCODE": "1"}
    project.env |= {"PI_CODING_AGENT": "true", "COPILOT_CLI": "1"}
    question = "Should add subtract?\n"
    script = [block("*/question.md", "", question)] if name == "aider" else [write("*/question.md", question)]
    if name == "gemini":
        script.insert(0, say('{"complexity_reasoning": "", "complexity_score": 1}'))
    result = project.run([*script, say("Asked.")], wrapper=AS_ORDINARY_USER, expect=4)
    assert (result["outcome"], len(result["turns"])) == ("escalated", 1)
    assert question.strip() in json.dumps(result)
    assert result["usage"]["tokens"] == len(requests(project.folder)) * TOKENS


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode", "pi", "copilot"])
def test_one_that_calls_tools_for_ever_is_cut_within_a_few_requests(name, project):
    # The commands differ, or some agents would stop themselves. They take longer and longer, to allow for a
    # busy machine.
    endless = [shell(f"sleep 0.{n}1" if n < 2 else f"sleep {2**n}") for n in range(20)]
    result = project.run(endless, "--model", MODELS[name], "--max-tokens", str(2 * TOKENS), expect=3)
    counted, sent = result["usage"]["tokens"] / TOKENS, len(requests(project.folder))
    assert 2 <= counted <= sent <= min(counted + 1, 5)
    # The last answer may be cut between its input and its output.
    assert result["usage"]["cost"] == pytest.approx(counted * COSTS[name], rel=0.03)


@pytest.mark.parametrize("name", ["claude"])
def test_it_writes_an_exam_by_default_and_builds_without_any_memory_of_it(name, project):
    exam = "from adding import add\n\n\ndef test_large():\n    assert add(7001, 2) == 7003\n"
    script = [
        write("test_exam.py", exam),
        say("Wrote it."),
        shell("grep -rs 700[1] ~ /tmp/claude*"),
        *fix(name),
    ]
    result = project.run(script, "--model", MODELS[name], exam="auto", expect=0)
    assert (result["exam"]["passing"], len(result["turns"])) == (1, 1)
    assert result["usage"]["cost"] == pytest.approx(len(script) * COSTS[name])
    assert "add(7001" in project.sent(1) and "add(7001" not in project.sent(len(script) - 1)


@pytest.mark.parametrize("name", ["gemini"])
def test_an_at_sign_in_the_prompt_reaches_the_model_unchanged(name, project):
    words = "needs left-pad@1.3.0 and @test"
    script = [read("*/prompt.md"), *fix(name)]
    project.run(script, "--model", MODELS[name], "--keep", f"! grep -q '{words}' adding.py", expect=0)
    assert words in project.sent(1)


@pytest.mark.parametrize("name", ["codex"])
def test_uv_works_in_codexs_own_sandbox_and_a_refused_socket_is_explained(name, project):
    settings = '[project]\nname = "a"\nversion = "1"\n[build-system]\nrequires = ["hatchling"]\n'
    toolbox.write(project.root, {"pyproject.toml": settings, ".gitignore": ".venv\n"})
    venv.create(project.root / ".venv", symlinks=True)
    listen = "python -c 'import socket; socket.socket().bind((\"127.0.0.1\", 0))'"
    script = [shell(f"uv run true; echo exit=$?; {listen}"), *fix(name)]
    result = project.run(script, "--model", MODELS[name], "--sandbox", "off", expect=0)
    assert "exit=0" in project.sent(1)
    assert any("network_access=true" in notice for notice in result["notices"])


@pytest.mark.parametrize("name", ["claude"])
def test_the_cost_limit_is_given_to_an_agent_that_has_one(name, project):
    result = project.run([shell("true")], "--model", MODELS[name], "--max-cost", "0.015", expect=3)
    assert len(requests(project.folder)) == 2
    # Shearpin watches the same limit, and may cut the last answer between its input and its output.
    assert result["usage"]["cost"] == pytest.approx(2 * COSTS[name], rel=0.03)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_bad_key_is_an_error_before_the_agent_gives_up(name, project):
    result = project.run([refuse(401, "authentication_error", "Incorrect API key provided")], expect=6)
    assert KEYS[name] in result["reason"]
    assert len(result["turns"]) <= 1


@pytest.mark.parametrize("name", ["claude", "opencode"])
def test_a_usage_limit_that_outlasts_the_run_ends_it(name, project):
    headers = {"retry-after": 86_400}
    if name == "claude":
        project.env["CLAUDE_CODE_OAUTH_TOKEN"] = project.env.pop(KEYS[name])
        headers = claude_limits("rejected", 1, reset=round(time.time()) + 86_400)
    script = [with_headers(refuse(429, "rate_limit_error", "Limit"), headers)]
    result = project.run(script, "--model", MODELS[name], expect=3)
    assert result["outcome"] == "exhausted"
    assert len(requests(project.folder)) == 1
