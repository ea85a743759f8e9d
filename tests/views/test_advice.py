"""Each piece of advice agrees with the command that is printed for it."""

import shlex
import subprocess
import time
from unittest import mock

import pytest
from views.histories import History

from shearpin.core import events as ev
from shearpin.system.process import live_runs


def slow_progress(**budget):
    """Three turns that each cost $1 and fix one of twelve problems."""
    history = History(distance=12, budget=budget)
    for turn in (1, 2, 3):
        history.turn({"n": f"{turn}\n"}, 12 - turn, cost=1, tokens=100)
        history.add(ev.Judged(turn=turn, verdict=history._events[-2].verdict, progress=True, repeats=None))
    return history


def get_resume_flags(made):
    (command,) = (text for text in made.texts("command", "header") if "resume" in text)
    return shlex.split(command)[3:]


@pytest.mark.parametrize(
    ("budget", "flags"),
    [
        ({"max_turns": 3}, "--max-turns 12"),
        ({"max_cost": 3}, "--max-cost 16.5"),
        (
            {"max_turns": 5, "max_time": "5m", "max_tokens": 500, "max_cost": 10},
            "--max-turns 12 --max-time 27m30s --max-tokens 1650 --max-cost 16.5",
        ),
    ],
)
def test_every_limit_is_raised_to_allow_the_turns_that_the_advice_names(page, budget, flags):
    made = page(slow_progress(**budget).end("exhausted", "a limit was reached"))
    assert "about 9 more turns" in made.text("header")
    assert get_resume_flags(made) == flags.split()


@pytest.mark.parametrize("review", ["accepted", "rejected"])
def test_a_reviewed_run_gets_no_advice_to_go_on(page, review):
    history = slow_progress(max_turns=3).add(
        ev.TurnStarted(turn=4), ev.Reviewed(review=review, by="Ann", commit="")
    )
    header = page(history.end("exhausted", "max_turns reached")).text("header")
    assert ("budget" in header, "resume" in header) == (False, False)


@pytest.mark.parametrize(
    ("end", "advice", "flags"),
    [
        ({"ending": "timed out"}, "Raise --turn-timeout", ["--turn-timeout", "40m"]),
        ({"failure_status": 1}, "Mend the cause", []),
        ({}, "Give the agent a hint", ["--answer", "…"]),
    ],
)
def test_an_escalated_run_offers_the_flag_that_its_advice_names(page, end, advice, flags):
    made = page(History().turn({}, 5, "unchanged", **end).end("escalated", "no progress"))
    assert (advice in made.text("header"), get_resume_flags(made)) == (True, flags)


def test_a_run_that_is_out_of_quota_is_given_the_time_to_wait(page):
    setback = ev.RecordedSetback(kind="quota", message="spent", resets_at=time.time() + 10.5 * 3600)
    made = page(History().turn({}, 5, ending="set back", setback=setback).end("exhausted", "no quota"))
    flag, duration = get_resume_flags(made)
    assert ("with time to wait" in made.text("header"), flag, duration[:3]) == (True, "--max-time", "12h")


def test_a_push_is_offered_only_if_it_can_work_and_a_resume_only_after_a_release(page, tmp_path):
    history = History().turn({"a": "\n"}, 1)
    history.start["repo"] = str(repo := tmp_path / "repo")
    subprocess.run(["git", "init", "-q", repo], check=True)
    run = history.end("stopped", "by stop")

    def is_offered_after(*git_arguments, client="gh"):
        subprocess.run(["git", "-C", repo, *git_arguments], check=True)
        with mock.patch("shearpin.views.advice.shutil", which=lambda name: name == client):
            return f"shearpin pr {run}" in page(run).texts("command")

    assert not is_offered_after("fetch", "-q", history.folder.store.path, "0:refs/heads/mine")
    assert not is_offered_after("remote", "add", "origin", tmp_path / "remote")
    now_pushed = "update-ref", "refs/remotes/origin/mine", "mine"
    assert not is_offered_after(*now_pushed, client=None)
    assert is_offered_after(*now_pushed)
    live_runs.latch()
    assert page(run).texts("command")[1:3] == ["shearpin release", f"shearpin resume {run}"]
