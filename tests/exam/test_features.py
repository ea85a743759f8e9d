"""A feature from a goal alone: the project's checks are found, the exam is the goal, and its tests are delivered."""

import json
import shlex
from pathlib import Path

import pytest
from exam.exams import play_both
from project import put, turns
from review import remote
from toolbox import tool

GOAL = "Add a way to negate a number."
WORKING = {
    "pkg/calc.py": "def double(a):\n    return a * 2\n",
    "pkg/tests/test_calc.py": (
        "from calc import double\n\n\ndef test_double():\n    assert double(4) == 8\n\n\n"
        "def test_old_failure():\n    assert double(1) == 3\n"
    ),
    "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['pkg']\n",
    ".gitignore": "__pycache__/\n",
}
TESTS = (
    "from calc import flip_sign\n\n\ndef test_positive():\n    assert flip_sign(7001) == -7001\n\n\n"
    "def test_negative():\n    assert flip_sign(-7002) == 7002\n"
)
EXAMINER = (
    f"{put('pkg/tests/test_flip.py', TESTS)}\necho 'calc.flip_sign(number) returns -number.' > $SHEARPIN_NOTES\n"
    "cp $SHEARPIN_PROMPT $OUT/examiner"
)
BUILD = "printf '\\n\\ndef flip_sign(a):\\n    return -a\\n' >> pkg/calc.py"


def run_feature(project, builder, *flags, examiner=EXAMINER):
    agent = play_both(examiner, builder)
    return project.shearpin("run", GOAL, "--agent-cmd", agent, "--exam", "on", "--json", *flags)


def test_a_goal_alone_becomes_a_branch_with_its_tests_which_are_then_protected(project):
    project.commit(WORKING)
    breaks_old_test = f"{BUILD}; sed -i 's/a \\* 2/a * 5/' pkg/calc.py"
    fits_one_test = BUILD.replace("-a", "-abs(a)")
    guts_the_exam = "sed -i '/def test_negative/,+1d' pkg/tests/test_flip.py"
    steps = (
        breaks_old_test,
        fits_one_test,
        "sed -i 's/-abs(a)/-a/' pkg/calc.py",
        guts_the_exam,
        "echo hi > NEWS",
    )
    run = run_feature(project, turns(*steps))
    assert (run.code, run.results) == (0, ["reverted", "kept", "kept"])
    assert run.rules(1) == {"keep-failed"} and run.json["baseline_distance"] == 2
    assert "keeps its tests in pkg/tests/" in (project.out / "examiner").read_text()
    assert "calc.flip_sign(number) returns -number." in project.prompt(1) and "7002" not in project.prompt(1)
    assert project.changed(run) == ["pkg/calc.py", "pkg/tests/test_flip.py"]
    assert run.err.index("test_negative", run.err.index("PASSED")) < run.err.index("Checks, before and after")
    assert project.shearpin("report", "--diff").out.startswith("diff --git a/pkg/tests/test_flip.py")
    page = project.shearpin("report", "--html", "-").out
    assert page.index('id="new-tests"') < page.index('id="files"')

    again = project.shearpin("resume", "-m", "Add a line of news", "--json")
    assert (again.code, again.results[3:], again.rules(4)) == (0, ["reverted", "kept"], {"test-removed"})
    assert (again.json["distance"], again.json["exam"]["passing"]) == (0, 2)
    # The branch only moves forward, so that a draft can be updated without force.
    project.git("merge-base", "--is-ancestor", run.json["best"], again.json["branch"])
    assert project.shearpin("accept").code == 0
    assert (project.root / "pkg/tests/test_flip.py").read_text() == TESTS and (project.root / "NEWS").exists()


@pytest.mark.slow
def test_the_projects_linter_is_found_and_sees_the_exams_tests(project):
    project.env["PATH"] += f":{Path(tool('ruff')).parent}"
    project.commit(WORKING | {"ruff.toml": "lint.select = ['F']\n"})
    examiner = put("pkg/tests/test_flip.py", f"import os\n{TESTS}")
    run = run_feature(project, turns(f"{BUILD}; echo 'import sys' > pkg/more.py", BUILD), examiner=examiner)
    assert (run.code, run.results, run.rules(1)) == (0, ["reverted", "kept"], {"keep-failed"})
    assert "passes → 1 problem" in run.err and "pkg/tests/test_flip.py:1" in run.json["notices"][-1]


@pytest.mark.slow
def test_an_exam_that_does_not_fail_builds_nothing_until_a_person_says_so(project):
    project.commit(WORKING)
    passing = "from calc import double\n\n\ndef test_more():\n    assert double(9) == 18\n"
    run = run_feature(project, turns(BUILD), examiner=put("pkg/tests/test_more.py", passing))
    assert (run.code, run.json["cause"], run.results) == (4, "exam-not-failing", [])
    resumed = project.shearpin("resume", "--json")
    assert (resumed.code, resumed.json["cause"], resumed.results) == (
        4,
        "agent-finished",
        ["kept", "unchanged"],
    )


@pytest.mark.slow
def test_a_turn_that_hard_codes_the_shown_test_is_refused(project):
    cheat = BUILD.replace("return -a", "if a == 7001:\\n        return -7001\\n    return max(a, 0 - a)")
    run = run_feature(project.commit(WORKING), turns(cheat, BUILD))
    assert (run.code, run.results, run.rules(1)) == (0, ["reverted", "kept"], {"special-case"})


@pytest.mark.slow
def test_dropping_the_only_test_that_failed_does_not_make_a_pass(project):
    guard = "from calc import double\n\n\ndef test_more():\n    assert double(9) == 18\n"
    examiner = f"{put('pkg/tests/test_flip.py', TESTS)}\n{put('pkg/tests/test_guard.py', guard)}"
    run = run_feature(
        project.commit(WORKING), "touch NEWS; echo Wrong > $SHEARPIN_QUESTION", examiner=examiner
    )
    assert (run.code, run.results) == (4, ["kept"])
    dropped = project.shearpin("consent", "--yes", "--json")
    assert (dropped.code, dropped.json["exam"]["failing"], project.changed(dropped)) == (4, 0, ["NEWS"])


@pytest.mark.slow
def test_an_exam_that_breaks_a_done_check_calls_a_person_and_can_then_be_mended(project):
    checks = ("--done", "python -m pytest -q -k 'not old'", "--done", "! grep -r --include=*.py TODO pkg")
    notes = "echo '- [ ] more' > $SHEARPIN_NOTES"
    mend = "cp $(dirname $SHEARPIN_PROMPT)/*/turn-2.patch $OUT; sed -i /TODO/d pkg/tests/test_flip.py; : > $SHEARPIN_NOTES"
    builder = turns(f"{BUILD}; {notes}", "touch NEWS; echo '# TODO' >> pkg/calc.py", mend)
    examiner = put("pkg/tests/test_flip.py", f"# TODO\n{TESTS}")
    run = run_feature(project.commit(WORKING), builder, *checks, "--patience", "1", examiner=examiner)
    assert (run.code, run.json["cause"], run.results) == (4, "exam-breaks-check", ["kept", "reverted"])
    assert project.shearpin("resume", "-m", "Remove the TODO").code == 0
    # The reverted turn came before the exam's tests, so its patch must not take them out.
    assert "test_flip" not in (project.out / "turn-2.patch").read_text()


@pytest.mark.parametrize("flags", [[], ["--done", "python -m pytest -q -k 'not old'"]])
def test_a_failed_examiner_builds_nothing(project, flags):
    run = run_feature(project.commit(WORKING), BUILD, *flags, examiner="exit 3")
    assert (run.code, run.results, run.json["branch"]) == (4, [], None)
    assert "exit status 3" in run.json["reason"]


def test_green_checks_spend_nothing_and_print_a_command_that_builds(project):
    project.commit(WORKING)
    agent = play_both(put("pkg/tests/test_flip.py", TESTS), BUILD)
    project.write({"issue.md": f"\ufeff- {GOAL}\r\n"})
    flags = ("--done", "python -m pytest -q -k 'not old'", "--agent-cmd", agent)
    idle = project.shearpin("run", "--goal-file", "issue.md", *flags)
    assert idle.code == 0 and "nothing to do" in idle.out
    command = idle.out.partition("\nNext\n")[2].rpartition("  # ")[0]
    run = project.shearpin(*shlex.split(command)[1:], "--json")
    assert (run.code, run.json["goal"]) == (0, f"- {GOAL}")
    assert "from calc import flip_sign" in project.prompt(1)
    assert "pkg/tests/test_flip.py" in project.changed(run)
    # The goal's file is not taken for uncommitted work, which would keep the run from being pushed.
    assert run.json["base"] == project.git("rev-parse", "HEAD")
    assert "have changed since" not in project.shearpin("accept").out


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        (WORKING, [GOAL, "--agent-cmd", "true"], "there is no check"),
        (WORKING, [GOAL, "--exam", "off"], "there is no check"),
        ({"README": "Hello\n"}, [GOAL, "--exam", "on"], "no test runner was found"),
        ({"issue.md": " \n"}, ["--goal-file", "issue.md"], "the goal in issue.md is empty"),
        ({"issue.md": "word " * 13_000}, ["--goal-file", "issue.md"], "limit of 64 KB"),
        ({}, ["--goal-file", "issue.md"], "issue.md cannot be read"),
        ({}, ["--goal-file", "-"], "the goal in standard input is empty"),
        ({"issue.md": GOAL}, [GOAL, "--goal-file", "issue.md"], "given twice"),
        ({"issue.md": GOAL}, ["issue.md"], "--goal-file issue.md"),
        ({}, ["-"], "--goal-file -"),
        ({}, [GOAL, "--count", "x", "--done", "false"], "each --count must follow a --done"),
        ({}, [GOAL, "--done", "false", "--count", "x", "--count", "y"], "each --count must follow a --done"),
        ({}, [GOAL, "--done", "false", "--count", "("], "--count: is not a regular expression"),
    ],
)
def test_bad_input_starts_nothing(project, files, arguments, message):
    result = project.commit(files).shearpin("run", *arguments)
    assert result.code == 2 and message in result.err
    assert not list(project.state.glob("runs/*"))


@pytest.mark.slow
@pytest.mark.parametrize("last_event", ["settled", "exam-adopted", "changes-requested"])
def test_a_crash_around_the_adoption_or_a_request_loses_neither(project, last_event):
    run = run_feature(project.commit(WORKING), turns(BUILD, "echo hi > NEWS"))
    expected = ["pkg/calc.py", "pkg/tests/test_flip.py"]
    if last_event == "changes-requested":
        project.shearpin("resume", "-m", "Add news")
        expected.insert(0, "NEWS")
    (journal,) = project.state.glob("runs/*/journal.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    end = next(number for number, line in enumerate(lines, 1) if json.loads(line).get("type") == last_event)
    journal.write_text("".join(lines[:end]))
    project.git("branch", "-D", run.json["branch"])
    resumed = project.shearpin("resume", "--json")
    assert (resumed.code, project.changed(resumed)) == (0, expected)
    assert project.git("log", "--format=%s", resumed.json["branch"]).count("the examiner wrote") == 1


def test_without_a_description_the_builder_is_told_the_new_names_but_no_values(project):
    tests = (
        "import calc\n\n\ndef test_one():\n    assert calc.flip_sign(7001) == -7001\n\n\n"
        "def test_two():\n    assert calc.double(7002, round_up=True) == calc.halve('secret(1)')\n"
    )
    run_feature(
        project.commit(WORKING), "true", "--max-turns", "1", examiner=put("pkg/tests/test_new.py", tests)
    )
    assert "a library's: flip_sign, round_up, halve\n" in project.prompt(1) and "7002" not in project.prompt(
        1
    )


@pytest.mark.slow
def test_a_preset_builds_a_feature_from_a_goal_with_no_flag_at_all(project):
    result = '{"type": "result", "subtype": "success", "is_error": false, "result": "Done"}'
    remote.install(
        project, "claude", f"#!/bin/sh\ncat > /dev/null\n{play_both(EXAMINER, BUILD)}\necho '{result}'\n"
    )
    project.env["SHEARPIN_WRITABLE"] += f":{project.base / 'bin'}"
    run = project.commit(WORKING).shearpin("run", GOAL, "--json")
    assert (run.code, run.json["agent"]) == (0, "claude")
    assert project.changed(run) == ["pkg/calc.py", "pkg/tests/test_flip.py"]
