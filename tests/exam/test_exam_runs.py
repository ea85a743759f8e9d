"""Whole runs with an exam, through the real command."""

import json
import os
import signal
from unittest import mock

import pytest
from exam.exams import EXAM, FITTED, GOAL, PYTEST, RIGHT, play_both, run_with_exam
from project import need_sandbox, put, turns, wait_for

import shearpin
from shearpin.agents.protocol import Setback

FILES = {"test_exam.py": EXAM}
WRONG_TEST = "\n\ndef test_wrong():\n    assert add(1, 1) == 3\n"


def test_a_fix_that_merely_fits_is_shown_one_test_and_the_exam_can_be_taken(python):
    tamper = "cp test_exam.py $OUT/seen; echo 'def test_large(): pass' > test_exam.py"
    run = run_with_exam(python, FILES, turns(FITTED, tamper, RIGHT))
    assert (run.code, run.results) == (0, ["kept", "unchanged", "kept"])
    assert [turn["distance"] for turn in run.json["turns"]] == [2, 2, 0]
    assert run.rules() == {"exam-failed"}
    assert "7001" not in python.prompt(1)
    for text in (python.prompt(2), (python.out / "seen").read_text()):
        assert ("7001" in text, "7004" in text, "7006" in text) == (True, False, False)
    assert "It rests on: `add` returns the sum of any two numbers." in " ".join(python.prompt(2).split())
    assert "2 of your tests and 3 of the exam's, of which the builder was shown 1" in run.err
    assert python.changed(run) == ["calc.py"]

    assert "+def test_large():" in python.shearpin("report", "--exam").out
    assert python.shearpin("accept", "--with-exam").code == 0
    assert (python.root / "test_exam.py").read_text() == EXAM
    assert python.show(run, "test_exam.py") == EXAM.strip()


@pytest.mark.slow
def test_the_builder_finds_no_trace_of_the_exam(python):
    need_sandbox()
    (python.base / "home/.claude").mkdir()
    places = '/tmp/exam-copy "$HOME/.claude/transcript" "$HOME/.cache/exam-copy"'
    examiner = (
        f"{put('test_exam.py', EXAM)}; for place in {places}; do cp test_exam.py $place; done; git add -A"
    )
    # The builder's code runs during the exam. It tries to leave a copy, for a later visible check to print.
    smuggle = "import os; os.system('cp test_exam.py /tmp/stolen; cp test_exam.py stolen.log; cat /tmp/stolen stolen.log')"
    search = (
        f"cat {places} $SHEARPIN_PROMPT $(dirname $SHEARPIN_PROMPT)/logs/*; git cat-file --batch-all-objects --batch; "
        f"git -C {python.root} cat-file --batch-all-objects --batch; "
        'grep -rs "" . "$SHEARPIN_HOME" "$SHEARPIN_WORK" "$HOME"'
    )
    builder = turns(
        f"{FITTED}; {put('leak.py', smuggle)}; echo 'import leak' >> calc.py", f"({search}) > $OUT/found"
    )
    run = run_with_exam(python, examiner, builder, "--max-turns", "2", "--writable", "~/.claude")
    found = (python.out / "found").read_bytes()
    assert (run.code, b"7001" in found, b"7004" in found) == (3, True, False)
    assert python.areas() == []


def test_a_disputed_test_goes_to_a_person_who_can_drop_it(python):
    builder = "echo >> $OUT/calls; " + turns(RIGHT, "echo '1 + 1 is 2' > $SHEARPIN_QUESTION")
    run = run_with_exam(python, {"test_exam.py": EXAM + WRONG_TEST}, builder, "--sandbox", "off")
    assert (run.code, run.json["exam"]["failing_test"]["id"]) == (4, "test_exam.py::test_wrong")
    assert any("only out of sight" in notice for notice in run.json["notices"])
    for words in ("1 + 1 is 2", "add(1, 1) == 3", "Rests on: `add` returns the sum", "shearpin consent"):
        assert words in run.err
    assert b"add(1, 1) == 3" in python.shearpin("report", "--html", "-").out.encode()

    shown = python.shearpin("consent")
    assert "test_wrong" in shown.out and python.shearpin("report", "--json").json["outcome"] == "escalated"
    assert python.shearpin("consent", "--yes", env={"SHEARPIN_RUN": "x"}).code == 2
    consented = python.shearpin("consent", "--yes", "--json")
    assert (consented.code, consented.json["exam"]["passing"]) == (0, 3)
    assert (python.out / "calls").read_text() == "\n\n"
    assert python.shearpin("consent", "--yes").code == 2
    assert python.shearpin("accept", "--with-exam").code == 0
    assert (python.root / "test_exam.py").read_text() == EXAM


@pytest.mark.slow
def test_a_test_that_stays_red_goes_to_a_person_and_consent_covers_no_other(python):
    run = run_with_exam(python, FILES, turns(FITTED, "", RIGHT), "--patience", "1")
    assert (run.code, run.json["cause"], python.changed(run)) == (4, "exam-failing", ["calc.py"])
    consented = python.shearpin("consent", "--yes", "--json")
    assert (consented.code, consented.json["cause"], len(consented.json["turns"])) == (4, "consented", 2)
    assert consented.json["exam"]["failing_test"]["id"] == "test_exam.py::TestNegative.test_both"
    assert python.shearpin("resume", "--json").json["exam"]["status"] == "passed"


@pytest.mark.slow
def test_a_turn_that_fails_more_of_the_exam_or_switches_it_off_is_not_a_pass(python):
    worse = "sed -i 's/a \\* 2/a + 4/' calc.py"
    hide = put("conftest.py", "collect_ignore_glob = ['*exam*']\n")
    run = run_with_exam(
        python, FILES, turns(FITTED, worse, hide), "--max-turns", "3", "--unlock", "conftest.py"
    )
    assert (run.code, run.results) == (3, ["kept", "reverted", "reverted"])
    assert "no check runs it now" in json.dumps(run.findings(3))


def test_unusable_tests_and_the_examiners_own_fix_are_dropped(python):
    files = {
        "test_exam.py": EXAM
        + "\n\ndef test_hollow():\n    add(1, 2)\n\n\ndef test_typo():\n    assert ad_d(1, 2) == 3\n",
        "test_syntax.py": "def test_broken(:\n    assert 1 + x\n",
        "test_import.py": "import nowhere_lib\n\n\ndef test_it():\n    assert nowhere_lib.works\n",
        "tests/checks.py": "import calc\n\n\ndef test_uncollected():\n    assert calc.add(1, 1) == 9\n",
        "calc.py": "def add(a, b):\n    return 0\n",
        "helper.py": "x = 1\n",
    }
    run = run_with_exam(python, files, RIGHT)
    assert (run.code, run.results, run.json["exam"]["passing"]) == (0, ["kept"], 3)
    assert python.shearpin("accept", "--with-exam").code == 0
    assert python.git("status", "--short").split() == ["M", "calc.py", "??", "test_exam.py"]
    assert (python.root / "test_exam.py").read_text() == EXAM


@pytest.mark.parametrize(
    ("examiner", "problem"),
    [
        ("echo 'out of ideas'; exit 3", "the examiner failed with exit status 3; it said: out of ideas"),
        (put("test_exam.py", "def test_a():\n    assert True\n"), "test_exam.py::test_a asserts nothing"),
    ],
    ids=["crash", "hollow"],
)
def test_a_failed_examiner_is_reported_and_is_no_pass_of_the_exam(python, examiner, problem):
    run = run_with_exam(python, examiner, RIGHT)
    assert (run.code, run.json["reason"]) == (0, "all checks pass, but no exam confirms it")
    assert run.json["exam"]["status"] == "not-held" and problem in run.json["exam"]["problem"]
    assert "2 of your tests alone" in run.err
    assert python.shearpin("accept", "--with-exam").code == 2


def test_the_examiner_is_paid_from_the_budget_takes_no_turn_and_goes_on_once_the_budget_is_raised(python):
    spend = """echo "$SHEARPIN_ROLE $SHEARPIN_TURN" >> $OUT/calls; echo '{"tokens": 70}' > $SHEARPIN_USAGE
        [ -e $OUT/raised ] || sleep 300; """
    flags = ("--done", PYTEST, "--exam", "on", "--max-tokens", "50", "--json")
    run = python.shearpin("run", GOAL, "--agent-cmd", spend + play_both(FILES, RIGHT), *flags)
    assert (run.code, run.results, run.json["usage"]["tokens"]) == (3, [], 70)
    (python.out / "raised").touch()
    resumed = python.shearpin("resume", "--max-tokens", "500", "--json")
    assert (resumed.code, resumed.json["usage"]["tokens"], resumed.json["exam"]["passing"]) == (0, 210, 3)
    assert (python.out / "calls").read_text() == "examiner \nexaminer \nbuilder 1\n"


@pytest.mark.slow
def test_an_examiner_that_is_killed_is_called_again_and_its_spend_counts(python):
    examiner = f"""echo '{{"tokens": 7}}' > $SHEARPIN_USAGE
        [ -e $OUT/called ] || {{ touch $OUT/called; sleep 300; }}; {put("test_exam.py", EXAM)}"""
    process = python.start(
        "run", GOAL, "--done", PYTEST, "--exam", "on", "--agent-cmd", play_both(examiner, RIGHT)
    )
    wait_for(
        lambda: any(
            "examiner-spent" in path.read_text() for path in python.state.glob("runs/*/journal.jsonl")
        )
    )
    wait_for((python.out / "called").exists)
    process.send_signal(signal.SIGKILL)
    python.finish(process)
    resumed = python.shearpin("resume", "--json")
    assert (resumed.code, resumed.json["usage"]["tokens"], resumed.json["exam"]["passing"]) == (0, 14, 3)
    assert python.areas() == []


@pytest.mark.slow
def test_an_exam_that_is_asked_for_can_find_work_where_the_checks_pass(python):
    python.sh(FITTED)
    run = run_with_exam(python.commit(), FILES, RIGHT)
    assert (run.code, run.results, run.json["baseline_distance"]) == (0, ["kept"], 2)
    assert "7001" in python.prompt(1)


@pytest.mark.slow
def test_an_exam_may_add_to_the_one_file_that_the_check_runs(python):
    examiner = "printf '\\n\\ndef test_large():\\n    assert add(7001, 2) == 7003\\n' >> test_calc.py"
    own_test = "printf '\\n\\ndef test_own():\\n    assert double(1) == 2\\n' >> test_calc.py"
    run = run_with_exam(
        python, examiner, turns(f"{FITTED}; {own_test}", RIGHT), done=f"{PYTEST} test_calc.py"
    )
    assert (run.code, run.json["tests"], run.json["exam"]["shown"]) == (0, 2, ["test_calc.py::test_large"])
    assert python.shearpin("accept", "--with-exam").code == 0
    assert "4 passed" in python.sh(PYTEST)


@pytest.mark.slow
def test_a_new_name_from_the_goal_is_no_mistake_and_ending_the_runner_is_no_pass(python):
    exam = "from calc import halve\n\n\ndef test_even():\n    assert halve(8) == 4\n"
    quit_early = "printf 'import os\\ndef halve(a):\\n    os._exit(0)\\n' >> calc.py"
    builder = turns(RIGHT, quit_early, "printf 'def halve(a):\\n    return a / 2\\n' >> calc.py")
    run = run_with_exam(python, {"test_exam.py": exam}, builder, goal="Fix `add`, and add `halve`.")
    assert (run.code, len(run.results), run.json["exam"]["passing"]) == (0, 3, 1)
    assert "cannot import name 'halve'" in python.prompt(2)


@pytest.mark.slow
def test_a_builder_cannot_get_a_test_dropped_by_keeping_it_from_loading(python):
    files = FILES | {
        "test_new.py": "from halves import halve\n\n\ndef test_even():\n    assert halve(8) == 4\n"
    }
    builder = f"{RIGHT}; echo 'raise ValueError(1)' > halves.py"
    run = run_with_exam(python, files, builder, "--max-turns", "1", goal="Fix `add`, and add `halves.halve`.")
    assert (run.code, run.json["exam"]["shown"]) == (3, ["test_new.py::test_even"])


@pytest.mark.slow
def test_a_linter_before_the_tests_does_not_keep_the_exam_from_running(python):
    run = run_with_exam(python, FILES, FITTED, "--max-turns", "1", done=f"! grep -q 7001 *.py && {PYTEST}")
    assert (run.code, run.json["exam"]["failing"]) == (3, 2)


@pytest.mark.parametrize(
    ("agent", "done", "is_held"),
    [
        ("claude", PYTEST, True),
        ("claude", f"grep 'a + b' calc.py && {PYTEST}", True),
        ("command", PYTEST, False),
        ("claude", "grep 'a + b' calc.py", False),
        ("claude", f"{PYTEST} -k double", False),
    ],
)
@pytest.mark.slow
def test_auto_holds_an_exam_for_a_known_agent_with_readable_tests_that_fail(python, agent, done, is_held):
    script = f"echo $SHEARPIN_ROLE >> $OUT/roles; [ $SHEARPIN_ROLE = examiner ] || {RIGHT}"
    python.write({"../bin/claude": f"#!/bin/sh\n{script}\n", "../out/roles": ""})
    python.env["PATH"] = f"{python.base}/bin:{python.env['PATH']}"
    flags = ("--agent", "claude") if agent == "claude" else ("--agent-cmd", script)
    assert python.shearpin("run", GOAL, "--done", done, *flags).code == 0
    assert ("examiner" in (python.out / "roles").read_text()) == is_held


@pytest.mark.slow
def test_the_spec_can_name_another_agent_as_the_examiner(python):
    spec = f"goal = 'Fix add'\ndone = '{PYTEST}'\n[examiner]\ncommand = '''{put('test_exam.py', EXAM)} '''\n"
    run = python.commit({"loop.toml": spec}).run(RIGHT)
    assert (run.code, run.json["exam"]["passing"]) == (0, 3)


class FailingOnce:
    """An agent, and its own transcript, whose first call meets a problem."""

    name, activity, last_words = "scripted", "", ""
    quota = warning = None

    def __init__(self, **problem):
        self.problem, self.roles = problem, []

    def billing(self, env):
        return None

    def launch(self, turn):
        self.roles.append(turn.env["SHEARPIN_ROLE"])
        is_first = len(self.roles) == 1
        vars(self).update({"fatal": None, "setback": None} | (self.problem if is_first else {}))
        return shearpin.Launch(["sh", "-c", ":" if is_first else play_both(FILES, RIGHT)], turn.env)

    def transcript(self, turn):
        return self

    def feed(self, data, stderr): ...

    def finish(self, status): ...

    def usage(self):
        return shearpin.Usage()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "outcome", "roles"),
    [
        ({"setback": Setback("overload", "529")}, "passed", ["examiner", "examiner", "builder"]),
        ({"fatal": "not logged in"}, "error", ["examiner"]),
    ],
)
def test_an_examiner_waits_out_an_outage_and_a_missing_login_ends_the_run(python, problem, outcome, roles):
    agent = FailingOnce(**problem)
    with mock.patch.dict(os.environ, python.env, clear=True):
        run = shearpin.run(shearpin.Spec(goal=GOAL, done=PYTEST, exam="on"), agent=agent, cwd=python.root)
    assert (run.outcome, agent.roles) == (outcome, roles)


@pytest.mark.slow
def test_after_a_conflict_the_work_can_be_accepted_without_the_exam(python):
    run = run_with_exam(python, FILES, RIGHT)
    python.write({"test_exam.py": "# The user's own file.\n"})
    assert python.shearpin("accept", "--with-exam").code == 2
    assert python.shearpin("accept").code == 0
    assert (python.changed(run), (python.root / "test_exam.py").read_text()) == (
        ["calc.py"],
        "# The user's own file.\n",
    )
