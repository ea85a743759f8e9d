"""Limits, failing servers and fallbacks, through `shearpin.run`, with a clock that leaps while it waits."""

import json
import os
import shlex
import time
from types import SimpleNamespace
from unittest import mock

import pytest
from agents.scripted_act import Act
from project import COUNTING, turns

import shearpin
from shearpin.agents.protocol import Quota, Setback
from shearpin.core.decide import decide
from shearpin.core.decisions.kinds import StartTurn, WaitUntil
from shearpin.core.events import Resumed
from shearpin.core.fold import fold, replay
from shearpin.loop import backoff_wait, recorder, turn_monitor
from shearpin.views.lines import format_event, make_console
from shearpin.views.progress import ProgressDisplay

pytestmark = pytest.mark.slow
HOUR = 3600
WIN = "echo 0 > n"


class Clock:
    def __init__(self):
        self.wall = self.awake = 0
        self.start, self.on_sleep = time.time(), None

    def time(self):
        return time.time() + self.wall

    def monotonic(self):
        return time.monotonic() + self.awake

    def sleep(self, seconds):
        self.wall += 10
        self.awake += 10
        if self.on_sleep:
            self.on_sleep()


class Scripted:
    def __init__(self, *acts, name="scripted", billing=None):
        self.name, self.acts, self.turns, self._billing = name, acts, [], billing

    def billing(self, env):
        return self._billing

    def launch(self, turn):
        act = self.acts[min(len(self.turns), len(self.acts) - 1)]
        self.turns.append(turn)
        self.act = Act(act.script, act.says, act.spend)
        return shearpin.Launch(["sh", "-c", f"{act.script}; echo; {'sleep 300' * act.hangs}"], turn.env)

    def transcript(self, turn):
        return self.act


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    for module in (recorder, backoff_wait, turn_monitor):
        monkeypatch.setattr(module, "time", made)
    return made


@pytest.fixture
def run(counting, clock):
    def go(*agents, **budget):
        spec = shearpin.load(counting.root / "loop.toml")
        spec = shearpin.Spec(goal=spec.goal, done=spec.done, budget=budget)
        events = []
        result = shearpin.run(spec, agent=list(agents), on_event=events.append, cwd=counting.root)
        lines = (
            line for n, event in enumerate(events, 1) for line in format_event(event, replay(events[:n]))
        )
        return SimpleNamespace(
            **dict(result),
            events=events,
            waits=[event for event in events if event.type == "wait-started"],
            starts=[event.at for event in events if event.type == "turn-started"],
            takers=[turn.agent for turn in result.turns],
            log="\n".join(map(str, lines)),
        )

    with mock.patch.dict(os.environ, counting.env, clear=True):
        yield go


def limited(resets_at, script=":", **more):
    return Act(script, {"setback": Setback("quota", "You've hit your limit", resets_at)}, **more)


def tokens(number, cost=None, subscription=False):
    return shearpin.Usage(tokens=number, cost=cost, subscription=subscription)


def test_a_limit_waits_for_its_reset_and_uses_no_turn_and_no_patience(run, clock):
    reset = clock.start + HOUR
    agent = Scripted(limited(reset, hangs=True), limited(None, spend=tokens(5)), Act(WIN, spend=tokens(7)))
    result = run(agent, max_turns=1, patience=1, max_tokens=100)
    assert (result.outcome, [turn.turn for turn in result.turns], result.usage.tokens) == ("passed", [1], 12)
    assert [turn.number for turn in agent.turns] == [1, 1, 1]
    assert result.starts[1] >= reset
    assert result.starts[2] >= result.starts[1] + 60
    assert "Waiting" in result.log
    assert "You've hit your limit" in result.log


def test_the_work_that_a_limit_cut_is_judged_and_the_turn_is_free(run, clock):
    agent = Scripted(limited(clock.start + 100, "echo 9 > n"), limited(None, "echo 3 > n"), Act(WIN))
    result = run(agent, max_turns=1, patience=1)
    assert [(t.result, t.free) for t in result.turns] == [("reverted", True), ("kept", True), ("kept", False)]


def test_a_reset_past_max_time_says_when_to_resume(run, clock, counting):
    reset = (clock.start + 5 * HOUR) // 60 * 60 - 1
    result = run(Scripted(limited(reset)))
    assert (result.outcome, result.waits, result.turns) == ("exhausted", [], [])
    assert f"resume after {time.strftime('%Y-%m-%d %H:%M', time.gmtime(reset + 1))} UTC" in result.reason
    assert result.resets_at.startswith(time.strftime("%Y-%m-%dT%H:%M", time.gmtime(reset + 1)))
    assert "The quota comes back" in counting.shearpin("report").out


def test_a_wait_shows_a_countdown_and_can_be_stopped(run, clock, counting, capsys):
    clock.on_sleep = lambda: counting.shearpin("stop")
    result = run(Scripted(limited(clock.start + HOUR)))
    assert (result.outcome, len(result.starts), clock.wall) == ("stopped", 1, 10)
    events = result.events[: result.events.index(result.waits[0]) + 1]
    progress = ProgressDisplay(make_console())
    progress(events[-1], replay(events))
    capsys.readouterr()
    for left, shown in ((300, "Waiting 5m"), (42, "Waiting 42s")):
        with mock.patch("time.time", return_value=events[-1].until - left):
            make_console().print(progress._render_panel())
        assert shown in capsys.readouterr().out


def test_a_wait_ends_when_a_machine_that_slept_wakes_after_the_reset(run, clock):
    def sleep_all_night():
        clock.wall += 8 * HOUR

    clock.on_sleep = sleep_all_night
    assert run(Scripted(limited(clock.start + HOUR), Act(WIN))).outcome == "passed"
    assert clock.awake == 10


def test_a_wait_goes_on_after_a_crash_and_a_person_who_resumes_has_the_agent_asked_again(run, clock):
    reset = clock.start + HOUR
    result = run(Scripted(limited(reset), Act(WIN)))
    crashed = replay(result.events[: result.events.index(result.waits[0]) + 1])
    stopped = fold(crashed, result.events[-1].model_copy(update={"outcome": "stopped", "elapsed": 0}))

    def resumed(state, at):
        state = fold(state, Resumed(budget=state.spec.budget, at=at))
        return type(decide(state.spec, state))

    assert [resumed(crashed, reset - 60), resumed(crashed, reset + 60)] == [WaitUntil, StartTurn]
    assert resumed(stopped, reset - 60) is StartTurn


@pytest.mark.parametrize("reset", [float("nan"), 1.8e12, 5.0])
def test_a_reset_that_cannot_be_right_is_waited_out_for_ever_longer(run, reset):
    result = run(Scripted(limited(reset)), max_time="150s")
    pauses = [round(wait.until - wait.at) for wait in result.waits]
    assert (result.outcome, pauses[0] > 0, pauses) == ("exhausted", True, sorted(set(pauses)))


def test_an_outage_is_waited_out_and_the_next_agent_stands_in(run, clock):
    down = Act(says={"setback": Setback("overload", "404 Not Found")})
    first = Scripted(Act("echo 4 > n"), *[down] * 9, Act(WIN), name="first")
    second = Scripted(limited(clock.start + 9 * HOUR), name="second")
    result = run(first, second, max_turns=2)
    assert (result.outcome, result.takers, len(second.turns)) == ("passed", ["first", "first"], 1)
    assert [turn.answered_before for turn in first.turns[:2]] == [False, True]
    assert round(result.waits[-1].until - result.waits[-1].at) == 300


def test_a_reserve_that_the_agent_gives_no_figure_for_is_pointed_out(run):
    result = run(Scripted(Act(WIN, spend=tokens(1, 1, subscription=True))), reserve="30%")
    assert any("`reserve` was not kept" in notice for notice in result.notices)


def test_a_server_that_never_answered_is_tried_a_bounded_number_of_times(run):
    result = run(Scripted(Act(says={"setback": Setback("overload", "529 Overloaded")})), max_cost=5.0)
    assert (result.outcome, result.turns, len(result.starts)) == ("error", [], 7)
    assert "529 Overloaded" in result.reason
    assert result.starts[-1] - result.starts[-2] >= 64


def test_a_denied_permission_is_an_error_only_in_a_turn_that_changed_nothing(run):
    denied = {"setback": Setback("denied", "Bash(rm)")}
    result = run(Scripted(Act("echo 4 > n", denied), Act(says=denied)), max_tokens=100)
    assert (result.outcome, len(result.turns), "Bash(rm)" in result.reason) == ("error", 2, True)


@pytest.mark.parametrize(
    ("quota", "budget", "why"),
    [({"overage": True}, {}, "allow_overage"), ({"used": 0.7}, {"reserve": "30%"}, "reserve keeps 30%")],
)
def test_neither_paid_credits_nor_the_reserve_are_drawn_on(run, clock, quota, budget, why):
    reset = clock.start + HOUR
    agent = Scripted(Act(says={"quota": Quota(resets_at=reset, **quota)}, hangs=True), Act(WIN))
    result = run(agent, max_turns=1, **budget)
    assert (result.outcome, result.starts[1] >= reset, why in result.waits[0].why) == ("passed", True, True)


def test_a_quota_below_the_reserve_is_used(run, clock):
    says = {"quota": Quota(0.69, clock.start + HOUR)}
    assert run(Scripted(Act(says=says), Act(WIN)), reserve="30%").waits == []


def test_overage_that_is_allowed_is_money_that_the_default_limit_binds(run, clock):
    says = {"quota": Quota(1, clock.start + HOUR, overage=True)}
    result = run(Scripted(Act("echo 4 > n", says, tokens(1, 25, subscription=True))), allow_overage=True)
    assert (result.outcome, result.waits, result.billed) == ("exhausted", [], 25)


def test_the_next_agent_stands_in_until_the_quota_is_back(run, clock):
    first = Scripted(limited(clock.start + HOUR), Act(WIN), name="first")
    second = Scripted(Act("echo 4 > n"), limited(clock.start + 9 * HOUR), name="second")
    result = run(first, second)
    assert (result.outcome, result.takers, len(result.waits)) == ("passed", ["second", "first"], 1)
    assert "second takes turn 1" in result.log


@pytest.mark.parametrize(
    ("acts", "taken"),
    [
        ([Act()], 3),
        ([Act(says={"fatal": "bad key"})], 1),
        ([Act("echo 4 > n"), Act("echo 9 > n"), Act("echo 3 > n"), Act("echo 9 > n"), Act("echo 9 > n")], 5),
    ],
    ids=["no progress", "unusable", "flapping"],
)
def test_a_stuck_agent_gives_way_to_the_next_with_fresh_patience(run, acts, taken):
    result = run(Scripted(*acts, name="first"), Scripted(Act(), name="second"))
    assert (result.outcome, result.takers) == ("escalated", ["first"] * taken + ["second"] * 3)
    assert "giving up on first" in result.log


def test_the_default_limit_on_cost_binds_only_what_is_billed(run, clock):
    plan = Scripted(limited(clock.start + HOUR, "echo 4 > n", spend=tokens(1, 50, subscription=True)))
    billed = Scripted(*(Act(f"echo {n} > n", spend=tokens(1, 12)) for n in (3, 2, 1)))
    result = run(plan, billed)
    assert (result.reason, result.usage.cost) == ("max_cost reached: $24.00 of $20.00", 74)
    assert [turn.cost_left for turn in (*plan.turns, *billed.turns)] == [None, None, 8]


def test_the_start_says_what_is_billed_and_the_agent_is_told_what_is_left(run):
    acts = Act("echo 4 > n", {"warning": "Its output was odd."}, tokens(1, 2)), Act(WIN)
    agent = Scripted(*acts, billing="the API key in SOME_API_KEY")
    result = run(agent, max_cost=5.0)
    assert "the API key in SOME_API_KEY" in result.log.partition("Baseline")[0]
    assert [turn.cost_left for turn in agent.turns] == [5, 3]
    assert "Its output was odd." in result.notices


def test_words_about_limits_start_no_wait(counting):
    said = json.dumps({"error": "429 rate limit, usage limit reached: pip install ratelimit"})
    result = counting.run(turns(f"echo {shlex.quote(said)}; exit 1", WIN))
    assert (result.results, "Waiting" in result.err) == (["unchanged", "kept"], False)


def test_a_list_in_the_spec_falls_back_and_starts_again_on_resume(counting):
    first = 'if [ -e "$OUT/fixed" ]; then echo 0 > n; fi'
    agents = f"agent = [{{command = '{first}'}}, {{command = 'echo 4 > n'}}]\n"
    counting.write({"loop.toml": agents + COUNTING["loop.toml"]})
    result = counting.shearpin("run", "--patience", "1", "--json")
    assert (result.code, result.results) == (4, ["unchanged", "kept", "unchanged"])
    (counting.out / "fixed").touch()
    assert counting.shearpin("resume").code == 0
