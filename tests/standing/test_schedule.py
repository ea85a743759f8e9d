"""What is due, and what the day has left, on a clock that the tests set."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shearpin.core import events as ev
from shearpin.core.errors import UsageError
from shearpin.core.repeat_spec import Repeat
from shearpin.core.spec import Budget
from shearpin.core.usage import Usage
from shearpin.specfile.load import load
from shearpin.standing import daily_budget
from shearpin.standing.daily_budget import DailySpend, TurnCharge
from shearpin.standing.schedule import (
    MAX_AWAITING_RUNS,
    MAX_ERRORS_PER_DAY,
    compute_next_tick,
    find_reason_not_to_run,
    find_slot_after,
)
from shearpin.standing.state import ABSENT, SETTINGS, LoopState, TickFailure, TrackedRun

RULES = {SETTINGS: ("s",)}
HOUR, DAY = 3600, 86400


def at(text):
    return datetime.fromisoformat(text).timestamp()


NOON = at("2030-06-10T12:00Z")


def slots(cron, zone, start, count):
    repeat, moment, found = Repeat(cron=cron, timezone=zone), at(start), []
    for _ in range(count):
        moment = find_slot_after(repeat, moment)
        found.append(f"{datetime.fromtimestamp(moment, repeat.zone):%d %H:%M%z}")
    return found


def failure(*marks, commit="a", outlines=None):
    return TickFailure(commit=commit, marks=marks, outlines=outlines or marks)


def run(name="r", about=("x",), **facts):
    return TrackedRun(**{"run": name, "at": NOON, "rules": RULES, "failure": failure(*about)} | facts)


def make_state(*runs, reds=1, accepted=(), **repeat):
    repeat = Repeat(every="1h", **repeat)
    known = {"repo": "/r", "source": None, "goal": "g", "commit": "a", "rules": RULES, "accepted": accepted}
    return LoopState(**known, repeat=repeat, runs=runs, reds=reds)


def held(known, now=NOON, found=None, unlanded=()):
    why = find_reason_not_to_run(known, Budget(), found or failure("x"), unlanded, now)
    return why and why.why


def turns(*moments, cost=None):
    return tuple(TurnCharge(at=moment, usage=Usage(cost=cost)) for moment in moments)


def test_a_loop_with_an_interval_ticks_at_once_and_then_from_start_to_start():
    repeat = Repeat(every="15m")
    assert compute_next_tick(repeat, None, NOON - 1, NOON) == NOON
    assert compute_next_tick(repeat, NOON, NOON + 60, NOON + 60) == NOON + 900
    assert compute_next_tick(repeat, NOON, NOON, NOON - DAY) == NOON - DAY + 900


def test_a_time_that_the_clocks_skip_comes_after_the_jump():
    found = slots("30 2 * * *", "Europe/Paris", "2030-03-30T00:00Z", 3)
    assert found == ["30 02:30+0100", "31 03:00+0200", "01 02:30+0200"]


@pytest.mark.parametrize("start", ["2030-10-27T02:30+02:00", "2030-10-27T02:10+01:00"])
def test_a_time_that_the_clocks_repeat_comes_once(start):
    assert slots("30 2 * * *", "Europe/Paris", start, 1) == ["28 02:30+0100"]


def test_an_hourly_schedule_ticks_in_both_passes_of_a_repeated_hour():
    found = slots("0 * * * *", "Europe/Paris", "2030-10-27T01:30+02:00", 3)
    assert found == ["27 02:00+0200", "27 02:00+0100", "27 03:00+0100"]


@pytest.mark.parametrize("zone", ["America/New_York", "America/Santiago", "Australia/Lord_Howe", None])
@pytest.mark.parametrize("cron", ["@daily", "15 2 * * *", "30 23 * * *"])
def test_a_daily_schedule_ticks_on_each_day_of_a_year_exactly_once(zone, cron):
    repeat, moments = Repeat(cron=cron, timezone=zone), [NOON]
    for _ in range(366):
        moments.append(find_slot_after(repeat, moments[-1]))
    days = [datetime.fromtimestamp(moment, repeat.zone).toordinal() for moment in moments[1:]]
    assert {later - earlier for earlier, later in pairwise(days)} == {1}


@settings(max_examples=60)
@given(
    st.sampled_from(["*/10 * * * *", "0 * * * *", "30 1,2 * * *", "*/20 1 * * *", "*/5 * * * * *"]),
    st.sampled_from(["2030-03-10T05:00Z", "2030-11-03T04:00Z"]),
    st.floats(0, 4 * HOUR),
)
def test_the_next_slot_is_always_ahead(cron, change, offset):
    moment = at(change) + offset
    assert (
        moment < find_slot_after(Repeat(cron=cron, timezone="America/New_York"), moment) <= moment + 25 * HOUR
    )


def test_a_schedule_makes_up_one_missed_tick_and_skips_those_that_pass_while_it_works():
    repeat, week_later = Repeat(cron="0 * * * *"), NOON + 7 * DAY + 600
    assert compute_next_tick(repeat, None, None, NOON + 1) == NOON + HOUR
    assert compute_next_tick(repeat, None, NOON, week_later) <= week_later
    done = week_later + 2 * HOUR
    assert compute_next_tick(repeat, week_later, done, done) == NOON + 7 * DAY + 3 * HOUR


def test_a_clock_that_is_set_back_neither_repeats_a_tick_nor_silences_the_schedule():
    repeat = Repeat(cron="0 12 * * *")
    assert compute_next_tick(repeat, NOON, NOON + 5, NOON - 60) == NOON + DAY
    assert compute_next_tick(repeat, None, NOON + 900 * DAY, NOON - 60) == NOON


def test_it_acts_only_once_red_is_confirmed():
    assert "3 failing ticks in a row, and this is number 2" in held(make_state(reds=2, confirm=3))
    assert held(make_state(reds=3, confirm=3)) is None
    assert "only notifies" in held(make_state(act="notify"))


def test_the_same_failure_or_part_of_it_waits_for_review():
    known = make_state(run(about=("x", "y"), needs_person=True))
    assert "run r awaits review" in held(known, found=failure("y", commit="b"))
    assert held(known, found=failure("x", "z")) is None
    assert held(make_state(run(needs_person=True, lapsed=True))) is None
    assert held(make_state(run())) is None
    assert "commit it" in held(make_state(run()), unlanded={"r"})


def test_another_figure_is_another_failure_only_on_other_code():
    known = make_state(run(needs_person=True))
    assert held(known, found=failure("new", outlines=("x",)))
    assert held(known, found=failure("new", outlines=("x",), commit="b")) is None


def test_runs_do_not_pile_up():
    waiting = [run(about=(str(number),), needs_person=True) for number in range(MAX_AWAITING_RUNS)]
    assert "await review" in held(make_state(*waiting))
    assert held(make_state(*waiting[1:])) is None
    broken = [run(errored=True)] * MAX_ERRORS_PER_DAY
    assert "ended in an error" in held(make_state(*broken))
    assert held(make_state(*broken[1:])) is None
    assert held(make_state(*broken), NOON + DAY) is None
    assert held(make_state(*[run(errored=True, rules={SETTINGS: ("old",)})] * MAX_ERRORS_PER_DAY)) is None


def test_the_day_is_that_of_the_time_zone_and_setting_the_clock_back_gives_nothing():
    known = make_state(run(charges=turns(NOON, NOON + 1)), max_turns_per_day=2, timezone="Asia/Tokyo")
    midnight = at("2030-06-11T00:00+09:00")
    assert "max_turns_per_day" in held(known, midnight - 1)
    assert held(known, midnight) is None
    assert "max_turns_per_day" in held(known, NOON - 3 * DAY)


def test_ten_dimes_spend_a_dollar():
    assert held(make_state(run(charges=turns(*[NOON] * 9, cost=0.1)), max_cost_per_day=1.0)) is None
    assert "$1.00 of $1.00" in held(
        make_state(run(charges=turns(*[NOON] * 10, cost=0.1)), max_cost_per_day=1.0)
    )


def test_an_unknown_cost_is_not_free():
    unpriced = run(charges=turns(*[NOON] * Budget().max_turns))
    assert "reports no cost" in held(make_state(unpriced, max_cost_per_day=1.0))
    assert held(make_state(unpriced, max_cost_per_day=1.0, max_turns_per_day=99)) is None


def test_a_turn_counts_when_it_starts_and_a_setback_only_by_its_cost():
    cut = ev.TurnEnded(turn=1, snapshot=ev.Snapshot(commit="c", tree="t"), ending="set back")
    spent = [ev.Spent(turn=1, usage=Usage(cost=cost)) for cost in (0.25, 0.5)]
    events = [ev.TurnStarted(turn=1, at=NOON), *spent, cut, ev.TurnStarted(turn=1, at=NOON)]
    assert daily_budget.sum_spend(daily_budget.collect_charges(events), NOON) == DailySpend(
        turns=1, cost=0.5, unpriced=1
    )


def test_a_run_gets_the_lower_of_its_own_limits_and_what_the_day_has_left():
    repeat = Repeat(every="1h", max_turns_per_day=10, max_cost_per_day=30.0)
    rest = daily_budget.compute_budget_left(repeat, Budget(), DailySpend(turns=7, cost=28.5))
    first, later = (
        daily_budget.cap_budget(Budget(), rest, agent_reports_cost=priced) for priced in (False, True)
    )
    assert (first.max_turns, first.max_cost, first.cost_is_explicit) == (3, 1.5, False)
    assert Budget.model_validate(later.model_dump()) == Budget(max_turns=3, max_cost=1.5)
    own = daily_budget.cap_budget(Budget(max_turns=2, max_cost=1.0), rest, agent_reports_cost=False)
    assert (own.max_turns, own.max_cost, own.cost_is_explicit) == (2, 1, True)
    resumed = daily_budget.cap_budget(Budget(), rest, agent_reports_cost=True, turns=4, cost=2)
    assert (resumed.max_turns, resumed.max_cost) == (7, 3.5)


def test_only_rules_that_were_accepted_may_run():
    assert make_state().find_unaccepted_changes(RULES) == []
    known = make_state(
        accepted=({SETTINGS: ("older",)}, RULES | {"A.md": ("old", "new"), "B.md": (ABSENT, "b")})
    )
    assert known.find_unaccepted_changes(RULES | {"A.md": ("new",), "B.md": ("b",)}) is None
    assert known.find_unaccepted_changes({SETTINGS: ("older",)}) is None
    assert known.find_unaccepted_changes(RULES | {"A.md": ("new", "newer")}) == ["A.md"]
    assert known.find_unaccepted_changes(RULES | {"C.md": ("c",)}) == ["A.md", "C.md"]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("confirm = 2", ":3: repeat: say when it ticks"),
        ('every = "1h"\ncron = "@daily"', "every and cron cannot go together"),
        ('cron = "0 25 * * *"', ":4: repeat.cron: '0 25 * * *' is not a schedule (bad hour)"),
        ('cron = "nightly"', "wrong number of fields"),
        ('cron = "0 0 31 2 *"', "not a schedule"),
        ('cron = "0 0 */31 2 1#5"', "never comes"),
        (
            'cron = "@daily"\ntimezone = "Paris"',
            ":5: repeat.timezone: 'Paris' is not a time zone; did you mean \"Europe/Paris\"?",
        ),
        ('cron = "@daily"\ntimezone = "America/New_Yrok"', 'did you mean "America/New_York"?'),
        ('cron = "@daily"\ntimezone = "../../etc/passwd"', "is not a time zone"),
        ('cron = "@daily"\ntimezone = "Europe"', "is not a time zone"),
        ('every = "0s"', "out of range"),
        ("every = 15", "not a duration"),
        ('every = "1h"\nconfirm = 0', "repeat.confirm"),
        ('every = "1h"\nact = "merge"', "'agent' or 'notify'"),
    ],
)
def test_a_bad_table_is_refused_with_its_line_and_its_cause(tmp_path, table, said):
    (path := tmp_path / "loop.toml").write_text(f'goal = "g"\ndone = "make"\n[repeat]\n{table}\n')
    with pytest.raises(UsageError) as raised:
        load(path, {})
    assert said in str(raised.value)


def test_a_schedule_reads_as_people_type_it():
    repeat = Repeat(cron=" 0  2 * *\tmon-FRI ", timezone="america/new york")
    assert (repeat.cron, repeat.zone) == ("0 2 * * mon-FRI", ZoneInfo("America/New_York"))
