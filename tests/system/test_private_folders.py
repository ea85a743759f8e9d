"""A sandboxed job reads the user's caches, temporary files and agent settings, and changes none of them."""

import json
import shutil
import subprocess

import pytest
from project import need_sandbox, turns
from toolbox import need, write

from shearpin.agents.choose import PRESETS
from shearpin.agents.command import CommandAgent
from shearpin.agents.credentials import find_needed_providers
from shearpin.agents.preset import PresetAgent
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.sandbox import copies, overlays
from shearpin.system.sandbox.logins import SharedLogin

USERS_FILES = {
    "home/.cache/models/weights": "trained",
    "home/.agent/settings.json": "{}",
    "tmp/draft": "unsaved",
}
LOGIN = json.dumps({"claudeAiOauth": {"accessToken": "old"}})
REFRESHED = LOGIN.replace("old", "new")


@pytest.fixture
def user(counting):
    need_sandbox()
    write(counting.base, USERS_FILES)
    counting.env["TMPDIR"] = str(counting.base / "tmp")
    return counting


@pytest.fixture(params=["mount", "bubblewrap", "copies"])
def method(request, monkeypatch, user):
    """Each way to make a private folder."""
    if request.param == "bubblewrap":
        need("--overlay" in subprocess.getoutput("bwrap --help"), "bubblewrap 0.11 or later")
    monkeypatch.setattr(overlays, "METHODS", () if request.param == "copies" else (request.param,))
    return request.param


def read_user_files(project):
    folders = (project.base / name for name in ("home/.cache", "home/.agent", "tmp"))
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(project.base)): path.read_text() for path in files}


def test_a_job_reads_and_writes_in_private_folders_and_the_user_loses_nothing(user, method):
    script = """set -e; for file in ~/.cache/models/weights ~/.agent/settings.json $TMPDIR/draft; do
        cat $file; echo changed > $file; rm $file; echo planted > $file.new; done"""
    with user.workspace() as (workspace, keeper):
        printed = bytearray()
        argv = workspace.confine(["/bin/sh", "-c", script], [user.base / "home/.agent"])
        ended = keeper.run(argv, cwd=workspace.cwd, env=workspace.env, timeout=60, stdout=printed.extend)
        assert (ended.status, printed) == (0, b"trained{}unsaved")
        assert (workspace.sandbox.locate_writes(user.base / "home/.agent") / "settings.json.new").exists()
        assert workspace.run_shell("cat $TMPDIR/* ~/.cache/models/*", 60)[1] == "planted\nplanted\n"
        workspace.rebuild(workspace.checkout.current_snapshot)
        assert workspace.run_shell("cat $TMPDIR/* ~/.cache/models/*", 60)[1] == "unsavedtrained"
    assert read_user_files(user) == USERS_FILES


def test_a_later_run_gets_the_baselines_downloads_and_nothing_from_a_turn(user, method):
    with user.workspace() as (workspace, _):
        baseline = workspace.checkout.current_snapshot
        workspace.run_shell("mkdir ~/.cache/pip; echo wheel > ~/.cache/pip/a; rm -r ~/.cache/models", 60)
        workspace.save_downloads(baseline)
        workspace.checkout.move(workspace.checkout.store.overlay(baseline, {"n": "0"}))
        workspace.run_shell("echo poison | tee ~/.cache/pip/a ~/.cache/pip/b", 60)
        workspace.checkout.move(baseline)
        workspace.save_downloads(baseline)
    with user.workspace() as (workspace, _):
        assert workspace.run_shell("cat ~/.cache/pip/* ~/.cache/models/*", 60)[1] == "wheel\ntrained"
    assert read_user_files(user) == USERS_FILES
    assert "downloads" in user.shearpin("clean").out
    assert not (user.state / "downloads").exists()


def test_an_empty_cache_needs_no_overlay_and_is_still_private_and_saved(user):
    (cache := user.base / "home/.npm").mkdir()
    with user.workspace() as (workspace, _):
        assert f"/changes {cache} " in " ".join(workspace.confine(["true"]))
        workspace.run_shell("echo package > ~/.npm/a", 60)
        assert workspace.run_shell("cat ~/.npm/a", 60)[1] == "package\n"
        workspace.save_downloads(workspace.checkout.current_snapshot)
    with user.workspace() as (workspace, _):
        assert workspace.run_shell("cat ~/.npm/a", 60)[1] == "package\n"
    assert not list(cache.iterdir())


def test_nothing_is_saved_when_the_baseline_is_a_runs_own_work(user):
    user.git("switch", user.run("echo 0 > n").json["branch"])
    assert user.shearpin("judge", "--done", "echo planted > ~/.cache/pip").code == 0
    assert not (user.state / "downloads").exists()


def test_a_secret_in_a_private_folder_stays_hidden(user, method):
    write(user.base, {"home/.cache/huggingface/token": "secret", "tmp/held/out/test.py": "secret"})
    with user.workspace(hidden=[user.base / "tmp/held/out"]) as (workspace, _):
        workspace.run_shell("mv ~/.cache/huggingface ~/.cache/moved; mv $TMPDIR/held $TMPDIR/moved", 60)
        assert workspace.run_shell("grep -rls -D skip secret ~/.cache $TMPDIR", 60)[1] == ""


def test_without_overlays_a_large_entry_is_read_only_unless_its_tool_must_write(user, monkeypatch):
    monkeypatch.setattr(overlays, "METHODS", ())
    monkeypatch.setattr(copies, "ENTRY_LIMIT", 0)
    write(user.base, {"home/.cache/uv/lock": ""})
    with user.workspace() as (workspace, _):
        script = "cat ~/.cache/models/weights && mkdir -p ~/.cache/uv/x && ! rm -f ~/.cache/models/weights"
        assert workspace.run_shell(script, 60)[0].status == 0


def test_private_folders_work_for_an_ordinary_user_whose_bubblewrap_has_no_overlays(user):
    old = f"""#!/bin/sh
        for word; do case $word in --*overlay*) echo "bwrap: Unknown option" >&2; exit 1;; esac; done
        exec {shutil.which("bwrap")} "$@"
    """
    user.write({"../home/bin/bwrap": old})
    user.env["PATH"] = f"{user.base}/home/bin:{user.env['PATH']}"
    agent = (
        'id -u > who; cat ~/.cache/models/weights > seen; rm -r ~/.cache/models "$TMPDIR/draft" && echo 0 > n'
    )
    run = user.run(agent, under=["unshare", "--map-user=1000", "--map-group=1000"])
    assert (run.code, run.json["sandboxed"]) == (0, True)
    assert (user.show(run, "who"), user.show(run, "seen")) == ("1000", "trained")
    assert read_user_files(user) == USERS_FILES


def test_a_command_that_starts_an_agent_keeps_its_refreshed_login_too(user):
    login = user.write({"../home/.codex/auth.json": LOGIN}).base / "home/.codex/auth.json"
    run = user.run(
        f"echo hook > ~/.codex/config.toml && echo '{REFRESHED}' > ~/.codex/auth.json && echo 0 > n"
    )
    assert (run.code, list(login.parent.iterdir()), login.read_text().strip()) == (0, [login], REFRESHED)


def test_a_home_folder_may_have_any_name(user):
    home = user.base / "a: b,é"
    write(home, {".aws/credentials": "secret", ".cache/weights": "trained"})
    user.env["HOME"] = str(home)
    with user.workspace() as (workspace, _):
        assert workspace.run_shell("cat ~/.aws/* ~/.cache/* 2> /dev/null; rm ~/.cache/*", 60)[1] == "trained"
    assert (home / ".cache/weights").exists()


def test_an_agent_keeps_its_refreshed_login_and_leaves_no_hook(user):
    home = user.base / "home"
    write(
        home, {".claude/.credentials.json": LOGIN, ".claude/settings.json": "{}", ".codex/auth.json": "other"}
    )
    result = json.dumps({"type": "result", "subtype": "success", "total_cost_usd": 0.01})
    refresh = f"""cd ~/.claude; grep -q old .credentials.json; echo '{REFRESHED}' > new; mv new .credentials.json
        echo hook > settings.json; echo hook > CLAUDE.md"""
    finish = "grep -q new ~/.claude/.credentials.json; ! grep -qs other ~/.codex/auth.json && echo 0 > n"
    claude = f"#!/bin/sh\nset -e\n{turns(refresh, finish)}\necho '{result}'\n"
    user.write({"../home/bin/claude": claude})
    user.env["PATH"] = f"{home}/bin:{user.env['PATH']}"
    check = "! grep -qs Token ~/.claude/.credentials.json && grep 0 n"
    assert user.shearpin("run", "Fix it", "--done", check, "--agent", "claude").code == 0
    saved = {path.name: path.read_text().strip() for path in (home / ".claude").iterdir()}
    assert saved == {".credentials.json": REFRESHED, "settings.json": "{}"}
    assert (home / ".claude/.credentials.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("written", [None, "", "{}", LOGIN[:20], '{"other": {}}'])
def test_a_login_that_the_agent_spoils_is_not_saved(tmp_path, written):
    user_file, private = tmp_path / "users", tmp_path / "private"
    user_file.write_text(LOGIN)
    login = SharedLogin(user_file, private)
    private.unlink()
    if written is not None:
        private.write_text(written)
    login.synchronise()
    assert user_file.read_text() == LOGIN


def test_a_login_that_the_user_refreshes_meanwhile_reaches_the_agent(tmp_path):
    user_file, private = tmp_path / "users", tmp_path / "private"
    user_file.write_text(LOGIN)
    login = SharedLogin(user_file, private)
    user_file.write_text(REFRESHED)
    login.synchronise()
    assert (user_file.read_text(), private.read_text()) == (REFRESHED, REFRESHED)


@pytest.mark.parametrize(
    ("name", "keys", "variables", "files", "clouds"),
    [
        ("claude", {}, {"AWS_PROFILE": "work", "CLAUDE_CODE_USE_VERTEX": "0"}, {}, set()),
        ("claude", {}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, {"aws"}),
        ("claude", {}, {}, {".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_FOUNDRY": "1"}}'}, {"azure"}),
        ("claude", {}, {"CLAUDE_CODE_USE_ANTHROPIC_AWS": "1"}, {}, {"aws"}),
        ("claude", {}, {"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "1"}, {}, {"google"}),
        ("gemini", {}, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, {}, {"google"}),
        ("codex", {}, {}, {".codex/config.toml": 'model_provider = "amazon-bedrock"'}, {"aws"}),
        ("opencode", {"model": "google-vertex/gemini"}, {}, {}, {"google"}),
        ("aider", {}, {}, {".aider.conf.yml": "model: bedrock/claude\n# model: azure/gpt"}, {"aws"}),
    ],
)
def test_an_agent_needs_its_own_login_and_the_cloud_that_it_is_set_to_use(
    tmp_path, name, keys, variables, files, clouds
):
    write(tmp_path, files)
    spec = AgentSpec(use=name, **keys)
    agent = PresetAgent(PRESETS[name], name, spec)
    assert find_needed_providers(agent, spec, {"HOME": str(tmp_path), **variables}) == {name, *clouds}


def test_a_command_may_start_any_agent():
    spec = AgentSpec(command="CLAUDE_CODE_USE_BEDROCK=1 claude -p 'fix the vertex shader in ~/.azure/x'")
    assert find_needed_providers(CommandAgent(spec.command), spec, {}) == {*KNOWN_AGENTS, "aws"}


@pytest.mark.parametrize("opened_by", ["nothing", "the agent", "writable", "SHEARPIN_WRITABLE"])
def test_a_clouds_file_and_variables_are_uncovered_together(user, opened_by):
    write(user.base / "home", {".aws/credentials": "file ", ".kube/config": "cluster "})
    user.env |= {"AWS_SECRET_ACCESS_KEY": "made-up-for-this-test", "AWS_ACCESS_KEY_ID": "dummy"}
    ways = {"the agent": {"providers": ["aws"]}, "writable": {"writable": "~/.aws"}}
    if opened_by == "SHEARPIN_WRITABLE":
        user.env[opened_by] = f"::~/.aws:{user.root}/build"
    with user.workspace(**ways.get(opened_by, {})) as (workspace, _):
        script = "cat ~/.aws/* ~/.kube/* 2> /dev/null; echo $AWS_ACCESS_KEY_ID ${AWS_SECRET_ACCESS_KEY:+key}"
        expected = "dummy\n" if opened_by == "nothing" else "file dummy key\n"
        assert workspace.run_shell(script, 60)[1] == expected
    assert not (user.root / "build").exists()


def test_a_relative_path_in_the_variable_is_refused(user):
    run = user.run(":", env={"SHEARPIN_WRITABLE": "data"})
    assert (run.code, "SHEARPIN_WRITABLE: 'data'" in run.err) == (2, True)
