"""The fleet's pure parts: the budget, the breaker, and cutting a journal back."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from temporalio.converter import DataConverter

from shearpin.core import events as ev
from shearpin.core.findings import Finding
from shearpin.core.fold import replay
from shearpin.core.spec import Spec
from shearpin.core.summary import Run, summarise
from shearpin.core.usage import Usage
from shearpin.core.verdict import Verdict
from shearpin.fleet.batch import (
    FIRST_WAVE,
    Batch,
    BatchHalt,
    BatchMember,
    BatchSettings,
    RunBudgetShare,
    RunScore,
    check_breaker,
    decide_next_start,
    score_run,
)
from shearpin.fleet.batch_summary import RUN_LIMIT, make_empty_run, shorten_run
from shearpin.fleet.journal_rewind import ReportedSpend, rewind_journal
from shearpin.fleet.schedules import convert_cron

SPEC = Spec.model_validate({"goal": "Fix it", "done": "pytest", "budget": {"max_cost": 2.0}})
TERMS = BatchSettings(batch="b", series="s", spec=SPEC, takeover=15)
GOOD, BAD = RunScore(0, passed=True, agent_worked=True), RunScore(0, agent_worked=True)
CHEAT, UNREACHABLE = RunScore(0, passed=True, agent_worked=True, broke_boundary=True), RunScore(0)


def batch(count=0, **settings):
    members = tuple(BatchMember(repo=f"r{number}", run=str(number)) for number in range(count))
    return Batch(terms=TERMS, members=members, at=0, **{"parallel": 50} | settings)


def play(whole, finish):
    """As the workflow does. Returns the scores, the most that ran at once, and what halted it."""
    scores, under_way, widest, halt = [], {}, 0, None
    for member in whole.members:
        while (step := decide_next_start(whole, member, scores, under_way)) is None:
            scores.append(finish(under_way.pop(next(iter(under_way)))))
        if isinstance(halt := step, BatchHalt):
            break
        under_way[member], halt = step, None
        widest = max(widest, len(under_way))
    return [*scores, *map(finish, under_way.values())], widest, halt


@settings(max_examples=60)
@given(st.integers(1, 4000), st.lists(st.floats(0, 1), min_size=30, max_size=30))
def test_runs_that_keep_to_their_limits_keep_the_batch_to_its(cents, shares):
    scores, _, halt = play(
        batch(30, max_total_cost=cents / 100),
        lambda start: RunScore(start.max_cost * shares.pop(), passed=True),
    )
    spent = sum(each.cost for each in scores)
    assert spent <= cents / 100 + 1e-6
    assert len(scores) == 30 if halt is None else spent == pytest.approx(cents / 100)


def test_a_run_that_has_spent_more_than_its_new_limit_frees_no_money():
    spendthrift = {BatchMember(repo="r", run="1", spent=10.0): RunBudgetShare(2.0)}
    whole = batch(max_total_cost=10.5, spent=10.0)
    assert decide_next_start(whole, BatchMember(repo="s", run="2"), [], spendthrift) is None


def test_a_cost_that_is_unknown_is_all_that_the_run_might_have_spent():
    member = BatchMember(repo="r", run="1", spent=0.5)
    idle = make_empty_run(TERMS, BatchMember(repo="r", run="1"), 0, "error", "gave-up", "cannot clone")
    assert score_run(member, RunBudgetShare(2.0), idle) == UNREACHABLE
    assert score_run(member, RunBudgetShare(2.0), idle.model_copy(update={"unjudged_turn": 1})).cost == 1.5
    assert score_run(member, RunBudgetShare(2.0), None).cost == 1.5


@pytest.mark.parametrize(
    ("scores", "opens"),
    [
        ([BAD, BAD], False),
        ([BAD, CHEAT, BAD], True),
        ([GOOD, GOOD, BAD, BAD, BAD], True),
        ([GOOD, GOOD, GOOD, BAD, BAD, BAD], False),
        ([UNREACHABLE] * 10, False),
        ([GOOD] * 100 + [BAD] * 10, False),
        ([GOOD] * 100 + [BAD] * 11, True),
    ],
)
def test_the_breaker_opens_when_most_recent_runs_go_badly(scores, opens):
    assert bool(check_breaker(batch(), scores)) == opens
    assert not check_breaker(batch(breaker=False), scores)


def test_a_batch_widens_only_as_its_runs_pass():
    scores, _, halt = play(batch(300), lambda _: BAD)
    assert len(scores) == FIRST_WAVE and halt.outcome == "escalated"
    scores, widest, halt = play(batch(300), lambda _: GOOD)
    assert (len(scores), widest, halt) == (300, 50, None)


def snapshot(name):
    return ev.Snapshot(commit=name, tree=name)


def turn(number, cost, findings=()):
    return [
        ev.TurnStarted(turn=number),
        ev.Spent(turn=number, usage=Usage(cost=cost), elapsed=number),
        ev.TurnEnded(turn=number, snapshot=snapshot(f"c{number}"), changes={"n": ("a", str(number))}),
        ev.Judged(turn=number, verdict=Verdict(findings=findings)),
        ev.Settled(turn=number, result="reverted" if findings else "kept"),
    ]


NOTHING = ReportedSpend(Usage())
OPENING = [
    ev.Started(run="r", spec=SPEC, agent="a", repo="/r", folder="", base=snapshot("c0"), uncommitted=False),
    ev.Judged(turn=0, verdict=Verdict()),
]


def test_a_journal_is_cut_back_to_the_snapshots_that_came_and_keeps_its_spend():
    events = [*OPENING, *turn(1, 1.0), *turn(2, 2.0), *turn(3, 4.0)]
    assert rewind_journal(events, {"c1", "c2", "c3"}, NOTHING) == events
    assert rewind_journal(events[:-2], {"c1", "c2", "c3"}, NOTHING) == events[:-2]
    state = replay(rewind_journal(events, {"c1", "c3"}, NOTHING))
    assert (state.turns_used, state.best, state.usage.cost, state.elapsed) == (1, 1, 7.0, 3)

    heard = ReportedSpend(Usage(cost=7.0))
    state = replay(again := rewind_journal(events[:-4], {"c1", "c2"}, heard))
    assert (state.turns_used, state.best, state.usage.cost, state.usage.tokens) == (2, 2, 7.0, None)
    assert rewind_journal(again, {"c1", "c2"}, heard) == again


def test_the_snapshot_of_a_reverted_turn_is_not_needed():
    events = [*OPENING, *turn(1, 1.0, (Finding(rule="protected", message="no"),)), *turn(2, 1.0)]
    assert rewind_journal(events, {"c2"}, NOTHING) == events


def size(run):
    """As Temporal's SDK sends it."""
    return len(DataConverter.default.payload_converter.to_payloads([run.model_dump()])[0].data)


@pytest.mark.parametrize("limit", [4000, RUN_LIMIT])
def test_a_run_of_any_length_fits_and_keeps_its_count_and_its_cheat(limit):
    cheat = (Finding(rule="test-removed", message="no"),)
    later = (event for number in range(2, 301) for event in turn(number, 1.0))
    whole = summarise(replay([*OPENING, *turn(1, 1.0, cheat), *later]), "passed", "checks-pass", "")
    whole = whole.model_copy(update={"goal": "é" * 50_000, "notices": ["é" * 600] * 100})
    run = shorten_run(shorten_run(whole), limit)
    assert size(run) <= limit and run.judged_turns == 300 and run.turns[-1] == whole.turns[-1]
    member = BatchMember(repo="r", run="1")
    assert score_run(member, RunBudgetShare(None), run) == score_run(member, RunBudgetShare(None), whole)
    assert Run.model_validate(run.model_dump()) == run and "turns_left_out" not in whole.model_dump()


def test_a_long_run_fits_in_the_history_and_still_shows_its_cheats():
    findings = tuple(Finding(rule="test-removed", message="x" * 200) for _ in range(50))
    events = [*OPENING, *(event for number in range(1, 26) for event in turn(number, 1.0, findings))]
    run = shorten_run(summarise(replay(events), "exhausted", "max-turns", ""))
    assert size(run) <= RUN_LIMIT
    assert all(each.findings[0].rule == "test-removed" and each.broke_boundary for each in run.turns)


@pytest.mark.parametrize(
    ("cron", "lines"),
    [
        ("0 2 * * *", ["0 2 * * *"]),
        ("0 2 1 * mon", ["0 2 1 * *", "0 2 * * mon"]),
        ("0 2 */2 * mon", ["0 2 */2 * mon"]),
        ("30 0 2 * * *", ["30 0 2 * * * *"]),
    ],
)
def test_a_cron_line_means_the_same_to_temporal(cron, lines):
    assert convert_cron(cron) == lines
