"""These tests check what a run tells its user about the checks, the agent and the review."""

import re
from pathlib import Path

import pytest
from project import turns, wait_for

from shearpin.core.events import Snapshot, TurnEnded
from shearpin.core.fold import replay
from shearpin.core.run_descriptions import describe_checks, explain_result
from shearpin.core.state import Step
from shearpin.core.verdict import CheckResult, ToolResult, Verdict
from shearpin.system import journal


def test_several_checks_are_named_and_a_single_one_is_not():
    readings = [ToolResult(tool="plan", count=1)]
    lint, test = (
        CheckResult(command=command, passed=False, readings=readings) for command in ("lint", "test")
    )
    assert describe_checks(Verdict(checks=[lint])) == "1 problem"
    assert describe_checks(Verdict(checks=[lint, test])) == "`lint`: 1 problem; `test`: 1 problem"


def test_the_baseline_of_a_plan_names_its_checks(python):
    run = python.run("true", "--plan", "--max-turns", "1", done="pytest -q")
    baseline = next(line for line in run.err.splitlines() if line.startswith("Baseline"))
    assert baseline.count("`: 1 problem") == 2


def test_a_timeout_is_the_agents_and_not_the_checks():
    end = TurnEnded(turn=1, snapshot=Snapshot(commit="c", tree="t"), ending="timed out")
    step = Step(1, end=end, result="reverted", why="broke a boundary: keep-failed")
    assert explain_result(step) == "broke a boundary: keep-failed; the agent timed out"


def test_an_agent_that_exits_with_an_error_and_changes_nothing_is_said_to_have_failed(counting):
    run = counting.run(turns("echo 'no such model' >&2; exit 1", "true", "echo 0 > n; exit 3"))
    assert run.results == ["unchanged", "unchanged", "kept"]
    for output in (run.err, counting.shearpin("report").out):
        failed = [line for line in output.splitlines() if "the agent failed" in line]
        assert len(failed) == 1 and "Turn 1" in failed[0] and "exit status 1" in failed[0]
        assert re.search(
            r"Turn 1 +crashed .*Turn 2 +unchanged .*Turn 3 +kept .*crashed after its edits", output, re.S
        )
    page = counting.shearpin("report", "--html", "-").out
    assert page.count('<b class="red">crashed</b>') == 1
    # Other turns leave the field out, so that an older release can read a run in which no agent failed.
    assert (counting.state / "runs" / run.json["run"] / "journal.jsonl").read_text().count(
        "failure_status"
    ) == 2


def test_status_tells_working_from_judging_and_its_clock_runs(project):
    wait = "touch $OUT/{0}; until [ -e $OUT/{0}-may-end ]; do sleep 0.05; done"
    check = f"test -e done && {wait.format('judge').replace('; until', ' && until')}"
    project.commit({"a": ""})
    process = project.start(
        "run", "Goal", "--done", check, "--agent-cmd", f"touch done; {wait.format('agent')}"
    )
    phases = (
        ("agent", "working", "The agent is working on turn 1"),
        ("judge", "judging", "is checking turn 1"),
    )
    for actor, word, sentence in phases:
        wait_for((project.out / actor).exists)
        (run,) = project.shearpin("status", "--json").json
        assert re.search(rf"running \({word}\) +- ", project.shearpin("status").out)
        assert sentence in project.shearpin("status", run["run"]).out
        assert f">{word}</b>" in project.shearpin("report", "--html", "-").out
        assert (run["outcome"], run["review"]) == ("running", "pending")
        wait_for(
            lambda run=run: project.shearpin("status", "--json").json[0]["seconds"] > run["seconds"],
            every=0.2,
        )
        (project.out / f"{actor}-may-end").touch()
    assert project.finish(process).code == 0


def test_a_journal_from_before_exit_statuses_were_recorded_still_opens():
    events = journal.read(Path(__file__).parents[1] / "stored/runs/1230-0158-sp3s/journal.jsonl")
    assert {step.end.failure_status for step in replay(events).turns} == {None}


@pytest.mark.parametrize(("agent", "shown"), [("true", "-"), ("echo 3 > n", "pending")])
def test_the_table_shows_pending_only_for_a_run_with_something_to_accept(counting, agent, shown):
    run = counting.run(agent, "--max-turns", "1")
    row = counting.shearpin("status").out.splitlines()[1]
    assert row.split()[:3] == [run.json["run"], "exhausted", shown]
    assert counting.shearpin("status", "--json").json[0]["review"] == "pending"


@pytest.mark.parametrize(
    ("done", "expected"),
    [
        ("sh a.sh", "a.sh is part of the checks, so a turn that weakens it will be reverted."),
        ("sh a.sh && sh b.sh", "a turn that weakens them will be reverted: a.sh, b.sh."),
    ],
)
def test_a_script_of_the_checks_is_named_with_the_flag_that_unlocks_it(project, done, expected):
    run = project.commit({"a.sh": "test -e x\n", "b.sh": "test -e x\n"}).run("touch x", done=done)
    (notice,) = (notice for notice in run.json["notices"] if expected in notice)
    assert "`--unlock a.sh`" in notice


def test_a_secret_in_the_spec_is_explained_at_the_start_and_on_resume(counting):
    run = counting.run(f"true sk-ant-api03-{'Ab3' * 12}", "--max-turns", "1")
    assert any("you will not be able to resume this run" in notice for notice in run.json["notices"])
    refused = counting.shearpin("resume")
    assert (refused.code, "its spec contains a secret" in refused.err) == (2, True)
