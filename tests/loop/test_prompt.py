"""These tests check what the agent's prompt says, and that it stays within its limit."""

import re
from pathlib import Path

import pytest
from project import COUNTING, FIX, turns

from shearpin.agents.protocol import Turn
from shearpin.core.events import Judged, Snapshot, Started
from shearpin.core.findings import Finding
from shearpin.core.fold import replay
from shearpin.core.spec import Spec
from shearpin.core.state import RunState, Step
from shearpin.core.verdict import CheckResult, LineCoverage, ToolResult, Verdict
from shearpin.loop.prompt import PromptInputs, build
from shearpin.loop.prompt.coverage_gaps import render_coverage_gaps
from shearpin.loop.prompt.failures import render_checks
from shearpin.loop.prompt.history import render_recurrence


def test_the_prompt_has_the_goal_the_rules_and_the_failures(python):
    keep = 'cat > "$OUT/stdin"; cp "$SHEARPIN_PROMPT" "$OUT/file"; cp $(sed -n "s/^Full log: //p" "$OUT/file") "$OUT/log"'
    note = 'echo "1. fix add" > "$SHEARPIN_NOTES"; echo "$SHEARPIN_RUN" > "$OUT/run"'
    agent = turns(f"{keep}; {note}; sed -i.bak 's/a \\* 2/a/' calc.py", FIX)
    run = python.run(agent, "--protect", "golden/", done="pytest -q")
    first, second = python.prompt(1), python.prompt(2)
    assert first == (python.out / "stdin").read_text() == (python.out / "file").read_text()
    assert (python.out / "run").read_text().strip() == run.json["run"]
    assert "1 failed, 1 passed" in (python.out / "log").read_text()
    for expected in ("Fix it", "golden/", "test_calc.py", "line 5 test_add", "-1 == 5", "write a task list"):
        assert expected in first
    for expected in ("one sub-task", "1. fix add", "reverted", "from 1 to 2", "test_calc.py:9", "calc.py"):
        assert expected in second
    assert str(python.state) not in first + second
    # Gemini CLI must be sent a prompt that has an at sign as a file, which costs it a further request.
    assert "@" not in first


@pytest.mark.slow
def test_the_prompt_stays_small_whatever_everyone_prints(project):
    noise = 'python -c "print(chr(0x1F4A5) * 5000)"'
    lint = 'for i in $(seq 0 $(($(cat n) - 1))); do echo "f$((i % 20)).ts($i,1): error TS2322: $LONG $i"; done; false'
    goal = "A long goal. " * 2000
    spec = f'goal = "{goal}"\nprotect = {[f"{n}" * 300 for n in range(40)]}\ndone = ["sh lint.sh", "sh noise.sh"]'
    project.write({f"f{number}.ts": "" for number in range(20)})
    project.commit(COUNTING | {"loop.toml": spec, "n": "400", "lint.sh": lint, "noise.sh": f"{noise}; false"})
    agent = f"""{noise} >> "$SHEARPIN_NOTES"; touch $(seq -f "%0200g$SHEARPIN_TURN" 9)
        echo $((400 - SHEARPIN_TURN + SHEARPIN_TURN % 2 * 9 * SHEARPIN_TURN)) > n"""
    run = project.run(agent, env={"LONG": "é" * 100})
    assert len(run.results) == 25
    for turn in (1, 2, 25):
        prompt = project.prompt(turn)
        assert len(prompt.encode()) - len(goal) < 12_000
        assert re.search(r"and [\d,]+ more in the log", prompt)
        assert "sh noise.sh" in prompt
    assert "Turn 24: kept" in prompt
    assert "# Your notes" in prompt


def test_the_prompt_says_how_much_slack_is_left(counting):
    counting.run(turns("echo 9 > n", "echo 7 > n", "echo 0 > n"), "--slack", "2")
    assert "up to 2 turns that leave the distance above its best" in counting.prompt(1)
    assert "You have used 1 of them" in counting.prompt(2)
    assert "You have used them all" in counting.prompt(3)
    assert "it left the distance at 7, where the best is 5" in counting.prompt(3)


def test_the_prompt_shows_counted_lines_that_the_end_of_the_output_lacks(project):
    spec = "goal = 'g'\n[[done]]\nrun = 'cat n; seq 2000; false'\ncount = 'late'"
    project.commit({"loop.toml": spec, "n": "a is late\nb is early\n"}).run("true", "--max-turns", "1")
    assert "It counts these lines:\n    a is late\n" in project.prompt(1)


@pytest.mark.parametrize(
    ("places", "said"),
    [
        ([(3, "E1"), (8, "E1"), (9, "E2")], "line 3 E1: bad (also 8, E2)"),
        ([(3, "E1"), (8, None)], "line 3 E1: bad (also 8)"),
        ([(None, "E1")] * 3, "E1: bad (3 times)"),
    ],
)
def test_one_message_is_said_once_with_the_places_that_are_known(places, said):
    found = [Finding(rule="diagnostic", path="a", line=n, subject=code, message="bad") for n, code in places]
    check = CheckResult(command="c", passed=False, readings=(ToolResult(tool="t", count=3, failures=found),))
    assert render_checks(Verdict(checks=(check,)), Path("logs"), 1000).endswith(f"  - {said}")


def test_an_agent_that_is_fallen_back_on_is_told_of_its_own_recurrence():
    steps = [Step(0), Step(1), Step(2, repeats=0), Step(3, repeats=1), Step(4, agent=1, progress=True)]
    assert render_recurrence(RunState(None, None, steps, None)) == ""
    steps += [Step(5, agent=1), Step(6, agent=1, repeats=4)]
    assert "Turn 6 came back to the state of turn 4" in render_recurrence(RunState(None, None, steps, None))


def test_coverage_gaps_are_ranges_with_the_worst_file_first_within_the_room():
    lines = {
        "a.py": LineCoverage(hit=(1, 2), partial=(2,)),
        "b.py": LineCoverage(hit=(1, 8), missed=(2, 5, 6, 9)),
        "whole.py": LineCoverage(hit=(1,)),
    }

    def gaps(short, room):
        reading = ToolResult(tool="coverage", count=short, lines=lines)
        return render_coverage_gaps(CheckResult(command="c", passed=False, readings=(reading,)), room)

    worst = "Not covered:\n  - b.py: never run at 2-6, 9\n"
    assert gaps(5, 1000) == f"{worst}  - a.py: a branch never taken at 2"
    assert gaps(5, 90) == f"{worst}…and 1 more file."
    assert gaps(5, 10) == gaps(0, 1000) == ""


def test_two_coverage_reports_may_have_equally_many_gaps_in_one_file():
    readings = [
        ToolResult(tool="coverage", count=5, lines={"a.py": LineCoverage(missed=(line,))}) for line in (1, 2)
    ]
    text = render_coverage_gaps(CheckResult(command="c", passed=False, readings=readings), 1000)
    assert text == "Not covered:\n  - a.py: never run at 1\n  - a.py: never run at 2"


def test_whatever_would_revert_a_turn_is_in_the_first_prompt(project):
    report = "SF:a.py\nDA:1,1\nDA:2,1\nDA:3,1\nDA:4,0\nend_of_record\n"
    spec = """goal = "g"\nforbid = ["noqa"]\n[budget]\nturn_timeout = "7m"
        [[done]]\nrun = "echo 1"\nmatches = "total.txt"
        [[keep]]\nrun = "cp report lcov.info"\ncoverage = "lcov.info"\nat_least = "baseline"
        [[keep]]\nrun = "echo 3 problems; false"\ncount = '([0-9]) problems'"""
    project.commit({"loop.toml": spec, "total.txt": "2\n", "report": report})
    run = project.run("true", "--max-turns", "1")
    assert run.results == ["unchanged"], run.json["reason"]
    said_by_rule = {
        "check-silenced": "`Any`",
        "forbidden": "Do not add: noqa",
        "keep-failed, for coverage": "may not fall below: 75%",
        "keep-failed, for a count": "no new failure: echo 3 problems",
        "spec-changed": "own files: loop.toml",
        "protected-path": "or copy from: total.txt",
        "file-too-large": "Add no file over",
        "test-weakened": "even one that passes",
        "code-removed and code-hidden": "delete, empty or move out of a check's sight",
        "swallows-failure": "swallowing an error",
        "cannot-fail": "hide failures with a hook",
        "the turn's time": "stopped after 7m",
    }
    assert [rule for rule, words in said_by_rule.items() if words not in project.prompt(1)] == []


def test_the_time_limit_is_what_is_left_of_the_run_if_that_is_less(counting):
    counting.run("true", "--max-turns", "1", "--max-time", "10m")
    assert re.search(r"stopped after (9m\d*s?|10m),", counting.prompt(1))


@pytest.mark.parametrize(("size", "is_whole"), [(1500, True), (6000, True), (60_000, False)])
@pytest.mark.parametrize("failure_count", [1, 500])
def test_notes_are_whole_while_there_is_room(size, is_whole, failure_count):
    failures = [
        Finding(rule="diagnostic", path=f"f{n}", message=f"bad {n}" * 9) for n in range(failure_count)
    ]
    reading = ToolResult(tool="t", count=failure_count, failures=failures)
    verdict = Verdict(checks=(CheckResult(command="c", passed=False, readings=(reading,)),))
    snapshot, spec = Snapshot(commit="c", tree="t"), Spec(goal="g", done="c")
    start = Started(run="r", spec=spec, agent="a", repo="/r", folder="", base=snapshot, uncommitted=False)
    notes = f"FIRST{'é' * (size // 2)}LAST"
    inputs = PromptInputs(Turn("r", 1, Path("/w"), Path("/x"), {}), 60, verdict, notes, [], [])
    text = build(replay([start, Judged(turn=0, verdict=verdict)]), inputs)
    assert (notes in text) == is_whole and len(text.encode()) < 12_000
    assert "FIRST" in text and text.endswith("LAST\n") and "bad 0" in text
