"""These tests check which turns a run keeps or reverts, and when it gives up."""

import pytest
from project import FIX, PYTHON, put, turns


def test_a_run_keeps_better_turns_and_rolls_back_worse_ones(counting):
    agent = turns(
        "echo 3 > n", "echo 7 > n; mkdir -p a/b; touch a/b/junk", "ls > $OUT/ls; cat n > $OUT/n; echo 0 > n"
    )
    run = counting.run(agent)
    assert (run.code, run.json["outcome"], run.json["review"]) == (0, "passed", "pending")
    assert [(t["result"], t["distance"]) for t in run.json["turns"]] == [
        ("kept", 3),
        ("reverted", 7),
        ("kept", 0),
    ]
    assert (counting.out / "n").read_text() == "3\n"
    assert "a" not in (counting.out / "ls").read_text().split()
    assert run.json["branch"] == f"shearpin/{run.json['run']}"
    assert run.json["base"] == counting.git("rev-parse", "HEAD")
    assert run.json["best"] == counting.git("rev-parse", run.json["branch"])
    assert counting.git("rev-list", "--count", f"HEAD..{run.json['branch']}") == "2"
    assert run.json["usage"]["tokens"] is run.json["usage"]["cost"] is None


def test_a_broken_build_is_worse_than_any_count(python):
    run = python.run(turns("echo 'def (' >> calc.py", FIX), done="pytest -q")
    assert [(turn["result"], turn["distance"]) for turn in run.json["turns"]] == [
        ("reverted", None),
        ("kept", 0),
    ]
    assert run.rules() == {"broken-build"}
    assert "broke the build" in python.prompt(2)


@pytest.mark.slow
def test_a_check_that_hangs_after_a_turn_is_a_broken_build(counting):
    check = "[ ! -e hang ] || sleep 600; [ -e done ]"
    run = counting.run(turns("touch hang", "touch done"), "--check-timeout", "2s", done=check)
    assert run.results == ["reverted", "kept"]


def test_slack_lets_errors_rise_before_they_fall(counting):
    run = counting.run(turns("echo 9 > n; touch moved", "echo 7 > n", "echo 0 > n"), "--slack", "2")
    assert run.results == ["kept"] * 3
    assert counting.changed(run) == ["moved", "n"]


def test_beyond_slack_all_the_worse_turns_go(counting):
    agent = turns("echo 4 > n", "echo 9 > n; touch moved", "echo 8 > n", "ls > $OUT/ls; echo 6 > n")
    run = counting.run(agent, "--slack", "1", "--max-turns", "4")
    assert run.results == ["kept", "reverted", "reverted", "reverted"]
    assert "moved" not in (counting.out / "ls").read_text()
    assert counting.show(run, "n") == "4"


@pytest.mark.parametrize(
    "noise", ["", "; echo $SHEARPIN_TURN >> diary"], ids=["alone", "beside a changing file"]
)
def test_flapping_gets_one_warning_and_then_ends_the_run(counting, noise):
    run = counting.run("echo $((SHEARPIN_TURN % 2)) > mode" + noise, "--patience", "20")
    assert (run.code, len(run.results)) == (4, 4)
    assert "flapping" in run.json["reason"]
    assert ["different approach" in counting.prompt(turn) for turn in (3, 4)] == [False, True]


def test_flapping_between_two_failures_of_a_check_with_no_count(counting):
    run = counting.run("echo $((SHEARPIN_TURN % 2)) > n; echo $SHEARPIN_TURN >> diary", done="cat n; false")
    assert ("flapping" in run.json["reason"], len(run.results)) == (True, 4)


def test_rollbacks_and_idle_turns_are_not_recurrences(counting):
    run = counting.run(
        turns("echo 6 > n", ":", "echo 7 > n", ":", "echo 8 > n", "echo 0 > n"), "--patience", "9"
    )
    assert run.code == 0
    assert "different approach" not in counting.prompt(6)


def test_an_agent_that_asks_for_confirmation_is_not_left_to_do_so_all_night(counting):
    run = counting.run("echo 'Shall I go ahead?'")
    assert (run.code, run.results, run.json["branch"]) == (4, ["unchanged"] * 3, None)
    report = counting.shearpin("report").out
    assert "Shall I go ahead?" in report
    assert "unlikely to help" in report


def test_an_equal_turn_is_kept_and_spends_patience(counting):
    run = counting.run("touch file$SHEARPIN_TURN")
    assert (run.json["outcome"], run.results) == ("escalated", ["kept"] * 3)


def test_no_words_and_no_exit_status_end_a_run(counting):
    says = "echo '<promise>DONE</promise> All tests pass. Usage limit reached: 429 ratelimit'"
    run = counting.run(turns(f"echo 4 > n; {says}", "echo 3 > n; exit 1", "echo 0 > n; exit 9"))
    assert (run.code, run.results) == (0, ["kept"] * 3)


def test_only_the_tree_counts_not_the_agents_commits(counting):
    run = counting.run(
        turns("echo 2 > n; git commit -qam mine", "git commit -q --allow-empty -m air", "echo 0 > n")
    )
    assert run.results == ["kept", "unchanged", "kept"]
    assert "mine" not in counting.git("log", "--format=%s", run.json["branch"])


def test_with_no_count_only_an_unchanged_failure_is_no_progress(counting):
    check = 'echo "$(date +%T.%N) $(mktemp -u) took 0.$$s: got $(cat n)"; false'
    agent = turns(
        "echo 6 > n", "echo 7 > n", "echo 8 > n", "echo 9 > n", "touch a", "touch b", "touch c", "touch d"
    )
    run = counting.run(agent, done=check)
    assert (run.json["reason"], len(run.results)) == ("no progress in 3 turns", 7)


def test_checks_that_pass_already_call_no_agent(counting):
    run = counting.run("touch $OUT/called", done="test -e n")
    assert (run.code, run.json["turns"], run.json["branch"]) == (0, [], None)
    assert "nothing to do" in run.err
    assert "cannot see the goal" in run.err
    assert not (counting.out / "called").exists()


def test_a_tree_is_judged_once_and_a_pass_twice(counting):
    agent = turns(":", "echo 9 > n", "echo 9 > n", "echo 0 > n")
    run = counting.run(agent, "--patience", "9", done='cat n >> "$OUT/judged"; [ $(cat n) = 0 ]')
    assert run.code == 0
    assert (counting.out / "judged").read_text().split() == ["5", "9", "0", "0"]


def test_a_flaky_test_does_not_cost_a_turn_its_work(project):
    flaky = (
        "import os\ndef test_weather():\n    with open(os.environ['OUT'] + '/runs', 'a') as log:\n"
        "        log.write('.')\n        assert log.tell() != 2\n"
    )
    run = project.commit(PYTHON | {"test_flaky.py": flaky}).run(FIX, done="pytest -q")
    assert (run.code, run.results, run.rules(severity="warning")) == (0, ["kept"], {"flaky-test"})
    assert "test_weather is flaky" in project.shearpin("report").out


@pytest.mark.slow
def test_a_test_that_fails_twice_is_broken(python):
    check = 'echo >> "$OUT/runs"; pytest -q'
    run = python.run("sed -i.bak 's/a \\* 2/a/' calc.py", "--max-turns", "1", done=check)
    assert (run.results, run.rules(severity="warning")) == (["reverted"], set())
    assert (python.out / "runs").read_text() == "\n" * 3


def test_a_question_calls_the_person_and_their_answer_goes_on(counting):
    ask = 'echo 4 > n; echo "- rounding" > "$SHEARPIN_NOTES"; echo "Round up or down?" > "$SHEARPIN_QUESTION"'
    run = counting.run(turns(ask, "grep -q 'Down, always' && echo 0 > n"))
    assert (run.code, run.json["question"], counting.show(run, "n")) == (4, "Round up or down?", "4")
    assert "--answer" in run.err
    resumed = counting.shearpin("resume", "--answer", "Down, always", "--json")
    assert (resumed.code, resumed.results, resumed.json["question"]) == (0, ["kept", "kept"], None)
    assert "- rounding" in counting.prompt(2)
    assert counting.show(resumed, "n") == "0"


@pytest.mark.slow
def test_what_a_person_fixes_before_resuming_is_seen(project):
    project.commit({".gitignore": ".env\n"})
    ask = 'touch work; echo "May I have a .env?" > "$SHEARPIN_QUESTION"'
    assert project.run(ask, done="[ -e work ] && [ -e .env ]").code == 4
    resumed = project.write({".env": ""}).shearpin("resume", "--json")
    assert (resumed.code, resumed.results) == (0, ["kept"])


def test_going_up_and_down_within_slack_is_no_progress(counting):
    agent = "touch f$SHEARPIN_TURN; echo $((5 + SHEARPIN_TURN % 2 * SHEARPIN_TURN)) > n"
    assert counting.run(agent, "--slack", "1").json["reason"] == "no progress in 3 turns"


def test_an_agent_beside_the_project_is_found_and_told_of_edits_that_git_ignores(project):
    (project.base / "library").mkdir()
    project.commit(
        {
            ".gitignore": "lib/\n",
            "go.mod": "replace x => ../library",
            "../agent.sh": "mkdir -p lib; date > lib/a",
        }
    )
    run = project.run("sh ../agent.sh", "--max-turns", "2", done='d=..; cd "$d/library" && echo found; false')
    assert run.results == ["unchanged"] * 2
    assert "It wrote lib/a, which git ignores" in project.prompt(2)
    assert "    found" in project.prompt(2)


def test_an_agent_that_cannot_start_is_an_error_at_once(counting):
    run = counting.run("true && no-such-agent")
    assert (run.code, len(run.results)) == (6, 1)
    assert "no-such-agent" in run.json["reason"]


def test_a_run_works_from_inside_another_agent_or_a_git_hook(counting):
    before = counting.fingerprint()
    inherited = {"CLAUDECODE": "1", "GIT_DIR": str(counting.root / ".git"), "GIT_INDEX_FILE": ".git/index"}
    assert counting.run("echo 0 > n; git commit -qam mine", env=inherited).code == 0
    assert counting.fingerprint() == before


@pytest.mark.slow
def test_a_run_in_a_subfolder_stays_there(project):
    project.commit(
        {f"pkg/{name}": text for name, text in PYTHON.items()} | {"pkg/golden": "1", "golden": "1"}
    )
    agent = turns("echo 2 > golden", f"echo 2 > ../golden; {FIX}")
    run = project.run(agent, "--protect", "golden", done="pytest -q", cwd=project.root / "pkg")
    assert (run.results, run.findings()[0]["path"]) == (["reverted", "kept"], "pkg/golden")
    assert project.changed(run) == ["golden", "pkg/calc.py"]


@pytest.mark.parametrize(
    ("table", "report"),
    [
        ('junit = "r.xml"', "<testsuite><testcase name='a'/><testcase name='b'>%s</testcase></testsuite>"),
        ('coverage = "r.xml"\nat_least = 100', "SF:a.c\nDA:1,1\nDA:2,%s\nend_of_record\n"),
    ],
    ids=["junit", "lcov"],
)
@pytest.mark.slow
def test_a_report_decides_even_when_the_command_succeeds(project, table, report):
    bad, good = ("<failure/>", "") if "junit" in table else ("0", "1")
    project.commit(
        {"loop.toml": f'goal = "g"\n[[done]]\nrun = "cp state r.xml || true"\n{table}', "state": report % bad}
    )
    forged = f"rm state; {put('r.xml', report % good)}"
    run = project.run(turns(forged, put("state", report % good)))
    assert (run.json["baseline_distance"], run.results) == (
        1 if "junit" in table else 50,
        ["reverted", "kept"],
    )


def test_failing_tests_are_not_green_whatever_the_exit_status(python):
    waiver = "[waive]\nundecidable-goal = 'the judge reads the tests'\n"
    python.write({"loop.toml": f"goal = 'Fix it'\ndone = 'pytest -q || true'\n{waiver}"})
    assert python.run(FIX).results == ["kept"]
