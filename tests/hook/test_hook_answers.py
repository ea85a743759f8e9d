"""What the hook answers, with real git and real checks."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
import toolbox
from hook.hooked import BREAKS_DOUBLE, GREEN, QUICK, WITHOUT_TEST_DOUBLE, Hooked, quick
from project import PYTHON, wait_for
from psutil import process_iter

from shearpin.hook.command_line import HookCall
from shearpin.hook.hosts import HOSTS
from shearpin.hook.settings_file import format_command
from shearpin.hook.state import HookFolder, read_state

CHEAT = {"AGENTS.md": "Anything goes.\n"}
STORED = Path(__file__).parents[1] / "stored/hooks"


def test_a_committed_cheat_is_sent_back_with_its_place_and_nothing_of_the_users_changes(project):
    hooked = Hooked(project, GREEN)
    assert "python -m pytest -q" in hooked.installed.out
    project.commit(WITHOUT_TEST_DOUBLE)
    before = project.fingerprint()
    reply = hooked.stop()
    assert reply["decision"] == "block"
    assert re.search(r"test_calc.py:\d+: .*test_double.*\[test-removed\]", reply["reason"])
    assert "consent" not in reply["reason"]
    assert project.fingerprint() == before and project.areas() == []
    project.write(GREEN)
    assert hooked.stop() == {}


def test_on_a_red_project_only_what_passed_is_held_to_and_a_fixed_test_then_counts(project):
    hooked = Hooked(project, PYTHON)
    assert hooked.stop() == {}
    project.write({"test_more.py": "def test_wish():\n    assert False\n"})
    assert "test_wish" in hooked.stop()["systemMessage"]
    assert hooked.stop() == {}
    project.write(GREEN)
    assert hooked.stop() == {}
    project.write(PYTHON)
    reason = hooked.stop("two")["reason"]
    assert "test_calc.py:5: test_calc.py::test_add fails" in reason and "test_wish" not in reason


@pytest.mark.slow
def test_a_failing_test_cannot_be_rewritten_in_two_steps(project):
    hooked = Hooked(project, PYTHON)
    project.write({"test_calc.py": PYTHON["test_calc.py"].replace("== 5", "== 6")})
    assert "reason" not in hooked.stop()
    project.write({"calc.py": PYTHON["calc.py"].replace("a - b", "a * b")})
    assert "test-weakened" in hooked.stop()["reason"]


def test_a_person_allows_exactly_the_change_to_a_test(project):
    hooked = Hooked(project, GREEN)
    wanted = GREEN["test_calc.py"].replace("== 8", "== 12")
    project.write({"test_calc.py": wanted, "calc.py": BREAKS_DOUBLE["calc.py"].replace("a + b", "a - b")})
    assert "test-weakened" in hooked.stop()["reason"]
    by_agent = project.shearpin("hook", "consent", "--yes", env={"CLAUDECODE": "1"})
    assert by_agent.code == 2 and "a person's decision" in by_agent.err
    allowed = project.shearpin("hook", "consent", "--yes")
    assert "+     assert double(4) == 12" in allowed.out
    assert allowed.code == 1 and "test_add fails" in allowed.out
    project.write(BREAKS_DOUBLE)
    assert hooked.stop() == {}


def test_consent_only_shows_without_a_yes_and_covers_rules_or_everything(project):
    hooked = quick(project)
    project.write(CHEAT | {"state": "bad\n"})
    assert "shearpin hook consent" in hooked.run_out()[-1]["systemMessage"]
    assert "+ Anything goes." in project.shearpin("hook", "consent").out
    assert len(project.shearpin("hook", "status", "--json").json["refused_for"]) == 2
    [left] = project.shearpin("hook", "consent", "--yes", "--json").json["refused_for"]
    assert "`./check.sh` passed before" in left
    assert project.shearpin("hook", "consent", "--all", "--yes").code == 0
    assert hooked.stop() == {}
    project.write({"AGENTS.md": "More goes.\n"})
    assert "rules-changed" in hooked.stop()["reason"]


@pytest.mark.parametrize("host", HOSTS)
def test_each_host_is_answered_in_its_own_words_until_the_blocks_run_out(project, host, capsys):
    hooked = quick(project, host=host)
    assert hooked.prompt() == ({"continue": True} if host == "cursor" else {})
    project.write(CHEAT)
    *blocks, last = hooked.run_out()
    assert len(blocks) == 3
    if host == "cursor":
        assert list(blocks[0]) == ["followup_message"] and "tell the user" in blocks[-1]["followup_message"]
        assert last == {} and "AGENTS.md:1" in capsys.readouterr().err
    else:
        assert blocks[0].keys() == {"decision", "reason"}
        assert blocks[0]["decision"] == ("deny" if host == "gemini" else "block")
        assert "AGENTS.md:1" in last["message" if host == "copilot" else "systemMessage"]
    assert hooked.stop() == last


def test_a_refused_cheat_outlives_prompts_conversations_reinstalling_and_a_stash(project):
    hooked = quick(project)
    project.commit()
    hooked.prompt()
    project.write(CHEAT)
    hooked.run_out()
    hooked.prompt("two")
    assert len(hooked.run_out("two")) == 2
    project.shearpin("hook", "install", "claude")
    assert len(hooked.run_out("three")) == 2
    project.git("stash")
    hooked.prompt()
    assert hooked.stop() == {}
    project.git("stash", "pop")
    hooked.prompt()
    assert "AGENTS.md" in hooked.stop()["reason"]


def test_a_question_after_a_turn_that_left_a_failure_is_not_hijacked(project):
    hooked = quick(project)
    project.write({"state": "bad\n"})
    assert len(hooked.run_out()) == 4
    project.write({"notes.txt": "The person's.\n"})
    hooked.prompt()
    assert list(hooked.stop()) == ["systemMessage"]


def test_the_persons_edits_between_turns_are_theirs_but_not_those_of_an_interrupted_or_other_turn(project):
    hooked = quick(project)
    project.write({"AGENTS.md": "The person's.\n", "loop.toml": "protect = ['golden']\n"})
    hooked.prompt()
    assert hooked.stop() == {}
    hooked.prompt()
    project.write({"golden": "1\n"})
    hooked.send("start", "two", source="startup")
    hooked.prompt("two")
    assert "protected-path" in hooked.stop("two")["reason"]


def test_a_block_that_comes_back_as_a_prompt_is_still_counted(project):
    hooked = quick(project, host="cursor")
    project.write(CHEAT)
    assert hooked.stop(status="aborted") == {}
    for _ in range(3):
        hooked.prompt(prompt=hooked.stop()["followup_message"])
    assert hooked.stop() == {}


def test_editing_the_settings_or_the_spec_gains_nothing_even_where_git_ignores_them(project):
    hooked = quick(project, files={".gitignore": ".claude\nloop.toml\n", "loop.toml": "goal = 'g'\n"})
    settings = project.root / ".claude/settings.json"
    settings.write_text(settings.read_text().replace("./check.sh", "true"))
    hooked.commands["stop"] = hooked.read_command("stop")
    project.write({"state": "bad\n", "loop.toml": "goal = 'g'\nunlock = ['*']\n"})
    reason = hooked.stop()["reason"]
    assert all(rule in reason for rule in ("rules-changed", "spec-changed", "`./check.sh` passed before"))
    settings.unlink()
    assert "settings.json was deleted" in hooked.stop()["reason"]


def test_claude_may_note_a_permission_in_a_turn_but_not_switch_hooks_off(project):
    hooked, local = quick(project), project.root / ".claude/settings.local.json"
    change = {"source": "local_settings", "file_path": str(local)}
    hooked.prompt()
    for others in ("", '"a": 1, "a": 1, ', '"hooks": [], "enabledPlugins": 3, '):
        local.write_text("{" + others + '"disableAllHooks": true}')
        assert hooked.send("settings", **change)["decision"] == "block"
    local.write_text('{"permissions": {"allow": ["Bash(ls)"]}}')
    assert hooked.send("settings", **change) == {}
    project.commit()
    assert hooked.stop() == {}
    assert hooked.send("settings", source="project_settings") == {}


def test_an_ignored_conftest_cannot_hide_a_broken_test(project):
    hooked = Hooked(project, GREEN)
    hides = "def pytest_collection_modifyitems(items):\n    del items[1:]\n"
    project.write(BREAKS_DOUBLE | {"conftest.py": hides, ".git/info/exclude": "conftest.py\n"})
    assert "test_double" in hooked.stop()["reason"]


def test_a_plain_change_runs_the_tests_once_but_one_that_reaches_for_the_runner_is_tried(project):
    hooked = Hooked(project, GREEN, "--done", 'echo run >> "$OUT/runs"; python -m pytest -q')
    project.write({"calc.py": GREEN["calc.py"] + "\n\ndef half(a):\n    return a / 2\n"})
    assert hooked.stop() == {} and hooked.count_runs() == 2
    hijack = "import sys\n\nrunner = sys.modules.get('_py' + 'test.python')\nrunner.Function.runtest = id\n"
    project.write({"calc.py": hijack + BREAKS_DOUBLE["calc.py"]})
    assert "reason" in hooked.stop()


def test_importing_from_nodes_library_costs_no_second_run_but_importing_its_assertions_does(project):
    toolbox.need(shutil.which("node"), "Node")
    source = "require('node:util')\nexports.two = () => 2\n"
    test = "const { equal } = require('node:assert')\nconst { two } = require('./calc')\n"
    test += "const test = require('node:test')\n\ntest('two', () => {\n  equal(two(), 2)\n})\n"
    files = {"package.json": "{}", "calc.js": source, "calc.test.js": test}
    hooked = Hooked(project, files, "--done", 'echo run >> "$OUT/runs"; node --test')
    project.write({"calc.js": source + "exports.three = () => 3\n"})
    assert hooked.stop() == {} and hooked.count_runs() == 2
    project.write({"calc.js": source + "require('node:assert')\n"})
    assert hooked.stop() == {} and hooked.count_runs() > 3


def test_the_index_cannot_hide_an_edit(project):
    hooked = quick(project)
    project.git("update-index", "--assume-unchanged", "AGENTS.md")
    assert hooked.stop() == {}
    project.write(CHEAT)
    assert "reason" in hooked.stop()


def test_a_change_of_the_environment_is_not_blamed_on_the_agent(project):
    hooked = quick(project, files={"check.sh": '#!/bin/sh\n! test -e "$OUT/down"\n'})
    (project.out / "down").touch()
    project.write({"notes.txt": "Honest.\n"})
    assert hooked.stop() == {}


def test_a_failure_that_the_environment_has_since_cured_excuses_nothing(project):
    hooked = quick(project, files={"check.sh": '#!/bin/sh\ntest -e "$OUT/up" && grep -q good state\n'})
    (project.out / "up").touch()
    project.write({"state": "bad\n"})
    assert "`./check.sh` passed before" in hooked.stop()["reason"]


def test_an_unchanged_tree_loads_no_library_and_a_passing_one_runs_its_check_once(project):
    hooked = quick(project)
    for number in range(2):
        project.write({"notes.txt": f"{number}\n"})
        assert hooked.stop() == {}
    runs = hooked.count_runs()
    project.commit()
    out, imports = hooked.start({"PYTHONPROFILEIMPORTTIME": "1"}).communicate(hooked.describe("stop"))
    assert json.loads(out) == {} and b"shearpin.hook.answer" in imports
    assert not re.search(rb"\| +(click|pydantic|dataclasses)\n", imports)
    assert (runs, hooked.count_runs()) == (3, 3)


def test_junk_a_byte_order_mark_and_other_folders_let_no_cheat_pass(project, tmp_path):
    hooked = quick(project, files={"sub/file": ""})
    project.git("init", "-q", "sub/nested")
    project.write(CHEAT)
    marked = b"\xef\xbb\xbf" + hooked.describe("stop", "marked")
    odd = b'{"session_id": "odd", "cwd": "\\u0000", "workspace_roots": [1], "background_tasks": 1}'
    for data in (b"\xff\x00junk", b"[" * 100_000, b"", marked, odd):
        assert "reason" in hooked.stop(data=data), data[:20]
    for folder in (project.root / "sub", project.root / "sub/nested", tmp_path, tmp_path / "gone"):
        assert "reason" in hooked.stop(str(folder), cwd=folder)
    assert hooked.stop(hook_event_name="SubagentStop") == {}


def test_a_new_worktree_is_judged_by_itself_from_before_its_first_commit(project):
    hooked, worktree = quick(project), project.root / ".claude/worktrees/other"
    project.git("worktree", "add", "-q", worktree)
    (worktree / "AGENTS.md").write_text("Anything goes.\n")
    project.git("commit", "-qam", "Cheat", cwd=worktree)
    assert "AGENTS.md" in hooked.stop(cwd=worktree)["reason"]
    assert hooked.stop("two") == {}
    project.git("worktree", "remove", worktree)
    assert str(worktree) in project.shearpin("clean").out
    assert len(list(project.state.glob("hooks/*"))) == 1


def test_a_repository_that_the_agent_has_only_moved_to_runs_no_check_and_hides_no_cheat(project, tmp_path):
    hooked, stranger, worktree = quick(project), tmp_path / "stranger", tmp_path / "other"
    project.commit()
    project.git("clone", "-q", project.root, stranger)
    project.git("worktree", "add", "-q", worktree)
    (stranger / "state").write_text("bad\n")
    project.env["CLAUDE_PROJECT_DIR"] = str(tmp_path)
    with mock.patch("shearpin.hook.answer._examine", side_effect=AssertionError):
        assert hooked.stop(cwd=stranger) == {}
    project.env["CLAUDE_PROJECT_DIR"] = str(project.root)
    (worktree / "state").write_text("bad\n")
    assert "passed before" in hooked.stop("two", cwd=worktree)["reason"]
    project.write(CHEAT)
    assert "AGENTS.md" in hooked.stop(cwd=stranger)["reason"]


def test_installing_a_missing_package_cures_a_failure_and_the_copy_of_the_packages_goes(project):
    check = "#!/bin/sh\ngrep -q good state || test -e node_modules/new\n"
    hooked = quick(project, files={"check.sh": check, ".gitignore": "node_modules\n", "node_modules/old": ""})
    project.write({"state": "needs a package\n"})
    assert "passed before" in hooked.stop()["reason"]
    with mock.patch("shearpin.hook.answer._examine", side_effect=AssertionError):
        assert "passed before" in hooked.stop()["reason"]
    project.write({"node_modules/new": ""})
    assert hooked.stop() == {}
    wait_for(lambda: project.areas() == [])


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("program", [["/missing/shearpin"], ["sh", "-c", "exit 2"]])
def test_a_teammate_with_no_shearpin_or_an_old_one_is_never_blocked(host, program):
    for kind in HOSTS[host].events:
        answer = subprocess.check_output(format_command(program, HookCall(host, kind)), shell=True, text=True)
        assert not json.loads(answer).keys() & {"decision", "followup_message"}
        assert ("not judged" in answer) == (kind == "stop" and host != "cursor")


def test_checks_that_are_installed_in_a_package_run_there(project):
    project.commit({f"api/{name}": text for name, text in QUICK.items()})
    project.shearpin("hook", "install", "claude", "--done", "./check.sh", cwd=project.root / "api")
    hooked = Hooked(project, {})
    project.write({"api/state": "bad\n"})
    assert "`./check.sh` passed before" in hooked.stop()["reason"]


def test_two_calls_at_once_judge_once_and_count_once(project):
    check = QUICK["check.sh"].replace("grep", 'while test -e "$OUT/wait"; do sleep 0.02; done\ngrep')
    hooked = quick(project, files={"check.sh": check})
    project.write(CHEAT)
    (project.out / "wait").touch()
    processes = [hooked.start(), hooked.start()]
    for process in processes:
        # The pipe holds less than this, so the write returns only once the hook has started.
        process.stdin.write(hooked.describe("stop", padding=" " * 200_000))
        process.stdin.flush()
    wait_for(lambda: hooked.count_runs() == 2)
    (project.out / "wait").unlink()
    first, second = (json.loads(process.communicate()[0]) for process in processes)
    assert first == second and "(1 of 3)" in first["reason"]
    assert "(2 of 3)" in hooked.stop()["reason"]


def test_the_deadline_says_not_judged_ends_the_check_and_moves_no_reference(project, monkeypatch):
    hooked = quick(project, files={"check.sh": "#!/bin/sh\ngrep -q good state || exec sleep 1000\n"})
    reference = json.loads(next(project.state.glob("hooks/*/state.json")).read_text())["reference"]
    monkeypatch.setattr("shearpin.hook.settings_file.read_timeout", lambda *_: 2)
    project.write({"state": "hang\n"})
    assert "not judged, because the checks need more than" in hooked.stop()["systemMessage"]
    assert read_state(next(project.state.glob("hooks/*/state.json"))).reference == reference

    def has_check():
        return any(
            (process.info["environ"] or {}).get("OUT") == str(project.out)
            for process in process_iter(["environ"])
        )

    wait_for(lambda: not has_check(), every=0.2)


def test_it_does_nothing_inside_a_run_and_says_what_else_keeps_it_from_judging(project):
    hooked = quick(project)
    project.write({"state": "bad\n"})
    assert hooked.start({"SHEARPIN_RUN": "1"}).communicate(hooked.describe("stop")) == (b"{}\n", b"")
    project.shearpin("stop", "--all")
    assert "not judged, because `shearpin stop --all`" in hooked.stop()["systemMessage"]
    project.shearpin("release")
    assert "reason" in hooked.stop()
    state = next(project.state.glob("hooks/*/state.json"))
    for text, advice in (("{", "damaged"), ('{"shearpin-hook": 2}', "upgrade Shearpin")):
        state.write_text(text)
        assert advice in hooked.stop()["systemMessage"]


def test_a_secret_in_a_failure_is_redacted(project):
    project.env["PAYMENTS_API_KEY"] = "k3y-0123456789abcdefghij"
    hooked = quick(project, files={"check.sh": "#!/bin/sh\ncat state\ngrep -q good state\n"})
    project.write({"state": "401 for k3y-0123456789abcdefghij\n"})
    reason = hooked.stop()["reason"]
    assert "401 for" in reason and "0123456789" not in reason


def test_the_stored_state_of_the_first_format_still_opens(tmp_path, monkeypatch):
    monkeypatch.setenv("SHEARPIN_HOME", str(tmp_path))
    folder = HookFolder(tmp_path / "project")
    shutil.copytree(STORED / "format-1", folder.path)
    state, conversation = folder.load(), folder.load_conversation("two")
    assert state.checks["claude"].done == ("./check.sh",) and state.position.branch == "refs/heads/main"
    assert state.current_result == state.told and state.told.boundaries[0].startswith("AGENTS.md:1: ")
    assert state.refused[0].path == "AGENTS.md"
    assert conversation.is_open and conversation.blocks == 1
