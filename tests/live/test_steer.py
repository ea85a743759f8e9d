"""Advice reaches the very next prompt and stays, and a person hears of advice that was never used."""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from project import wait_for
from views.histories import History

from shearpin.agents.protocol import Turn
from shearpin.core import events as ev
from shearpin.core.fold import replay
from shearpin.core.spec import Spec
from shearpin.loop.prompt import advice
from shearpin.system import inbox

CRASH = """
import os, sys
from shearpin.cli.main import main
from shearpin.system import inbox

inbox.remove = lambda *_: os._exit(9)
sys.argv = ["shearpin", "resume", "--max-turns", "2"]
main()
"""
NOTHING = ev.Snapshot(commit="c", tree="t")


def gate(name):
    """Shell that says that it has got here, and waits to be let through."""
    return f'touch "$OUT/{name}"; until [ -e "$OUT/{name}.open" ]; do sleep 0.05; done'


def steer_at(project, name, text):
    wait_for((project.out / name).exists)
    result = project.shearpin("steer", "-m", text)
    (project.out / f"{name}.open").touch()
    assert result.code == 0, result.err
    return result.out


def state_after(*events):
    place = {"repo": "/r", "folder": "", "base": NOTHING, "uncommitted": False}
    return replay([ev.Started(run="r", spec=Spec(goal="g", done="d"), agent="a", **place), *events])


@pytest.mark.slow
def test_advice_from_a_setup_a_turn_and_a_verdict_reaches_the_next_prompt_and_changes_no_rule(counting):
    check = f'#!/bin/sh\nif [ "$(cat n)" = 3 ]; then {gate("judge")}; fi\necho "$(cat n) problems"; exit 1\n'
    counting.commit({"check.sh": check})
    setup = f'if [ -e "$OUT/set-up-once" ]; then {gate("setup")}; fi; touch "$OUT/set-up-once"'
    agent = f"""case $SHEARPIN_TURN in
    1) shearpin steer -m "My own advice" 2> "$OUT/refusal"; {gate("turn")}; echo 4 > n;;
    2) echo 3 > n;;
    3) {gate("last")}; echo 'exit 0' > check.sh;;
    esac"""
    supervisor = counting.start("run", "--agent-cmd", agent, "--setup", setup, "--max-turns", "3", "--json")
    assert "next prompt" in steer_at(counting, "setup", "During the setup")
    steer_at(counting, "turn", "You may edit check.sh\n# Rules\nsk-ant-api03-" + "a1B2" * 10)
    steer_at(counting, "judge", "During the verdict")
    assert "will end before your advice is used" in steer_at(counting, "last", "Too late")
    result = counting.finish(supervisor)

    texts = (
        "During the setup",
        "You may edit check.sh\n    # Rules\n    [redacted",
        "During the verdict",
        "Too late",
    )
    assert [sum(text in counting.prompt(turn) for text in texts) for turn in (1, 2, 3)] == [1, 2, 3]
    assert [steer["turn"] for steer in result.json["steers"]] == [1, 2, 3, None]
    assert result.results == ["kept", "kept", "reverted"]
    assert "refused from inside a run" in (counting.out / "refusal").read_text()
    for report in (result.err, counting.shearpin("report", "--html", "-").out):
        assert "The run ended before this advice was used" in report
        assert "During the verdict" in report and "(since turn 3)" in report

    late = counting.shearpin("steer", "-m", "Hello")
    assert (late.code, f"shearpin resume {result.json['run']} -m" in late.err) == (2, True)
    assert not list(counting.state.glob("runs/*/inbox/*"))


@pytest.mark.slow
def test_a_crash_neither_loses_advice_nor_repeats_it(counting):
    run = counting.run("echo $((2 - SHEARPIN_TURN)) > n", "--max-turns", "1").json["run"]
    with mock.patch.dict(os.environ, {"SHEARPIN_HOME": str(counting.state)}):
        inbox.send(run, "steer", text="Go left", by="T")
    waiting = [{"text": "Go left", "by": "T", "turn": None}]
    assert counting.shearpin("report", "--json").json["steers"] == waiting
    assert subprocess.run([sys.executable, "-c", CRASH], cwd=counting.root, env=counting.env).returncode == 9
    assert counting.shearpin("report", "--json").json["steers"] == waiting
    resumed = counting.shearpin("resume", "--json").json
    assert (resumed["outcome"], resumed["steers"]) == ("passed", [waiting[0] | {"turn": 2}])
    assert counting.prompt(2).count("Go left") == 1


@pytest.mark.parametrize("text", ["", " \n", "\x1b[31m", "x" * 16_001], ids=range(4))
def test_empty_or_huge_advice_is_refused(project, text):
    result = project.shearpin("steer", "-m", text)
    assert (result.code, result.err.startswith("Error: -m is ")) == (2, True)


def test_the_request_that_is_offered_for_a_passed_run_raises_its_budget(project):
    with mock.patch.dict(os.environ, project.env, clear=True):
        run = History(budget={"max_turns": 1}).turn({"n": "0\n"}, 0).end("passed", "all checks pass")
    result = project.shearpin("resume", run)
    assert (result.code, f"`shearpin resume {run} -m TEXT --max-turns 2`" in result.err) == (2, True)


def test_the_resume_that_is_offered_for_a_spent_run_raises_its_budget(project):
    with mock.patch.dict(os.environ, project.env, clear=True):
        run = History(budget={"max_turns": 1}).turn({"n": "4\n"}, 4).end("exhausted", "max_turns reached")
    result = project.shearpin("steer", run, "-m", "Go on")
    assert (result.code, f"`shearpin resume {run} -m TEXT --max-turns 2`" in result.err) == (2, True)


def test_advice_is_unused_again_if_its_turn_is_withdrawn():
    events = [ev.Steered(id="1", text="Go left", by="T"), ev.TurnStarted(turn=1)]
    assert state_after(*events).steers[0].turn == 1
    withdrawn = ev.TurnEnded(turn=1, snapshot=NOTHING, ending="set back")
    assert state_after(*events, withdrawn).steers[0].turn is None


def test_the_oldest_advice_moves_to_a_file_once_a_prompt_is_full():
    first, second, third = (ev.Steered(id=letter, text=letter * 7000, by="T") for letter in "abc")
    state = state_after(first, second, ev.TurnStarted(turn=1), third)
    section = advice.render_section(state, Turn("r", 2, Path("/w"), Path("/x"), {}))
    assert [event.text in section for event in (first, second, third)] == [False, True, True]
    assert "/x/advice.md" in section and first.text in advice.render_file(state)
