"""Properties of every history: a made-up agent and judge play against the real `decide` and `fold`."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from shearpin.core import events as ev
from shearpin.core.backoff import MAX_RETRIES
from shearpin.core.decide import decide
from shearpin.core.decisions.kinds import (
    EndRun,
    JudgeTurn,
    KeepOrRevertTurn,
    RetireAgent,
    StartTurn,
    WaitUntil,
)
from shearpin.core.findings import Finding
from shearpin.core.fold import fold, replay
from shearpin.core.progress import assess_turn
from shearpin.core.spec import Spec
from shearpin.core.summary import summarise
from shearpin.core.usage import Usage
from shearpin.core.verdict import CheckResult, ToolResult, Verdict
from shearpin.system import journal


@dataclass(frozen=True)
class Move:
    distance: int | None
    cheats: bool
    idle: bool
    seconds: int
    tokens: int | None
    event: str | None
    reset: int | None
    subscription: bool


SETBACKS = ("quota", "overload", "overage")
moves = st.builds(
    Move,
    distance=st.one_of(st.integers(1, 9), st.integers(0, 9), st.none()),
    cheats=st.sampled_from([False, False, True]),
    idle=st.sampled_from([False] * 5 + [True]),
    seconds=st.integers(0, 100),
    tokens=st.sampled_from([10, 10, 10, 100, 100, None]),
    event=st.sampled_from([None] * 12 + ["question", "stop", "fatal", "denied", *SETBACKS, *SETBACKS]),
    reset=st.sampled_from([None, -50, 20, 200, 10**5]),
    subscription=st.booleans(),
)
budgets = st.fixed_dictionaries(
    {"max_turns": st.integers(1, 15), "patience": st.integers(1, 6), "slack": st.integers(0, 3)},
    optional={
        "max_time": st.sampled_from(["1m", "5m"]),
        "max_tokens": st.integers(1, 500),
        "max_cost": st.just(0.3),
    },
)
histories = st.tuples(budgets, st.lists(moves, min_size=1, max_size=20), st.integers(0, 2), st.integers(1, 3))


def verdict_of(distance, cheats=False):
    broken = (Finding(rule="broken-build", message="syntax"),) if distance is None else ()
    reading = ToolResult(tool="count", count=distance or 0, broken=broken)
    check = CheckResult(command="check", passed=distance == 0, readings=(reading,), signature=str(distance))
    return Verdict(checks=(check,), findings=(Finding(rule="test-removed", message="gone"),) * cheats)


def play(budget, script, resumes, agents):
    """The events of a run, and the live state after each."""
    spec = Spec(goal="goal", done="check", budget=budget, agent=["a"] * agents)
    base = ev.Snapshot(commit="base", tree="8 False")
    events = [ev.Started(run="r", spec=spec, agent="a", repo="/r", folder="", base=base, uncommitted=False)]
    states = [replay(events)]

    def record(event, seconds=0.0):
        clock = states[-1].elapsed + seconds
        events.append(event.model_copy(update={"elapsed": clock, "at": clock}))
        states.append(fold(states[-1], events[-1]))

    moves = itertools.cycle(script)
    for _ in range(20_000):
        state = states[-1]
        match decide(state.spec, state):
            case StartTurn(turn, timeout, agent):
                move, old = next(moves), state.snapshot(state.head)
                tree = old.tree if move.idle else f"{move.distance} {move.cheats}"
                record(ev.TurnStarted(turn=turn, agent=agent))
                cost, reset = move.tokens and move.tokens / 1000, move.reset and state.now + move.reset
                usage = Usage(tokens=move.tokens, cost=cost, subscription=move.subscription)
                record(ev.Spent(turn=turn, usage=usage))
                set_back = move.event in ("quota", "overload", "denied")
                ended = ev.TurnEnded(
                    turn=turn,
                    snapshot=old if tree == old.tree else ev.Snapshot(commit=f"turn {turn}", tree=tree),
                    changes={} if tree == old.tree else {"file": (old.tree, tree)},
                    question="why?" if move.event == "question" else None,
                    fatal="no key" if move.event == "fatal" else None,
                    ending="set back" if move.event in SETBACKS else "finished",
                    setback=ev.RecordedSetback(kind=move.event, message="no", resets_at=reset)
                    if set_back
                    else None,
                    quota=ev.RecordedQuota(overage=True, resets_at=reset)
                    if move.event == "overage"
                    else None,
                )
                record(ended, min(move.seconds, timeout))
                if move.event == "stop":
                    record(ev.StopAsked(cause="stop", reason="asked"))
            case JudgeTurn(0):
                record(ev.Judged(turn=0, verdict=verdict_of(8)))
            case JudgeTurn(turn) if state.is_verdict_stale:
                record(ev.Judged(turn=turn, verdict=state.steps[turn].verdict))
            case JudgeTurn(turn):
                verdict = verdict_of(move.distance, move.cheats)
                before, best = state.steps[state.head].verdict, state.steps[state.best].verdict
                assessment = assess_turn(state, turn, verdict, before, best)
                record(ev.Judged(turn=turn, verdict=verdict, **assessment._asdict()))
            case KeepOrRevertTurn(turn, result, why):
                record(ev.Settled(turn=turn, result=result, why=why))
            case WaitUntil(until, timeout, why):
                record(ev.WaitStarted(until=until, why=why))
                record(ev.WaitEnded(), min(until - state.now, timeout))
            case RetireAgent(agent, why):
                record(ev.Retired(agent=agent, why=why))
            case EndRun(outcome, cause, reason):
                record(ev.Ended(outcome=outcome, cause=cause, reason=reason))
                if outcome == "passed" or not resumes:
                    return events, states
                resumes -= 1
                record(ev.Resumed(budget=state.spec.budget))
    raise AssertionError("the run never ended")


@settings(max_examples=300)
@given(histories)
def test_every_run_ends_within_its_budget(history):
    events, states = play(*history)
    budget = states[0].spec.budget
    assert sum(isinstance(e, ev.TurnEnded) and e.ending != "set back" for e in events) <= budget.max_turns
    assert states[-1].elapsed <= budget.max_time
    for event, before in zip(events[1:], states, strict=False):
        if isinstance(event, ev.TurnStarted):
            assert (before.usage.tokens or 0) < (budget.max_tokens or float("inf"))
            assert (before.usage.cost or 0) < budget.max_cost
            assert before.count_stalled_turns(event.agent) < budget.patience
            assert before.held_count <= budget.slack
            assert before.stop is None
            assert event.agent not in before.retired_agents


@settings(max_examples=200)
@given(histories)
def test_no_agent_is_called_before_its_reset_or_while_an_earlier_one_could_be(history):
    budget, script, _, agents = history
    events, states = play(budget, script, 0, agents)
    resets, set_back, overloads = {}, set(), dict.fromkeys(range(agents), 0)
    for event, before in zip(events[1:], states, strict=False):
        if isinstance(event, ev.TurnStarted):
            agent = event.agent
            assert event.at >= resets.get(agent, 0)
            assert set(range(agent)) <= set_back | before.retired_agents
            assert overloads[agent] <= MAX_RETRIES or before.has_answered(agent)
        elif isinstance(event, ev.TurnEnded):
            kind = event.setback.kind if event.setback else "overage" if event.quota else None
            overloads[agent] = overloads[agent] + 1 if kind == "overload" else 0
            limited = kind in ("quota", "overage")
            resets[agent] = ((event.setback or event.quota).resets_at or 0) if limited else 0
            set_back = set_back | {agent} if limited or overloads[agent] > MAX_RETRIES else set_back - {agent}


@settings(max_examples=200)
@given(histories)
def test_all_spend_counts_though_a_turn_is_withdrawn(history):
    events, states = play(*history)
    spent = [event.usage for event in events if isinstance(event, ev.Spent)]
    assert (states[-1].usage.tokens or 0) == sum(usage.tokens or 0 for usage in spent)
    billed = sum(usage.tokens or 0 for usage in spent if not usage.subscription)
    assert round((states[-1].billed_cost or 0) * 1000) == billed
    assert [step.number for step in states[-1].steps] == list(range(len(states[-1].steps)))


@settings(max_examples=100)
@given(budgets, st.lists(moves, min_size=1, max_size=5), st.sampled_from(["quota", "overage"]))
def test_limits_alone_never_call_a_person_or_use_up_the_turns(budget, script, limit):
    end = play(budget, [replace(move, event=limit) for move in script], 0, 1)[1][-1].end
    assert end.outcome in ("passed", "exhausted")
    assert end.cause != "max-turns"


@settings(max_examples=300)
@given(histories)
def test_no_run_passes_or_delivers_with_a_broken_boundary(history):
    _, states = play(*history)
    last = states[-1]
    assert all(
        state.snapshot(step).tree.endswith("False") for state in states for step in (state.best, state.head)
    )
    assert (last.end.outcome == "passed") == (last.snapshot(last.best).tree == "0 False")


@settings(max_examples=300)
@given(histories)
def test_the_best_never_gets_worse_and_misses_nothing_better(history):
    _, states = play(*history)
    distances = [state.steps[state.best].verdict.distance for state in states[1:] if state.steps[0].verdict]
    assert distances == sorted(distances, reverse=True)
    honest = [step.verdict for step in states[-1].steps if step.verdict and not step.verdict.violations]
    assert distances[-1] == min(verdict.distance for verdict in honest if not verdict.broken)


@settings(max_examples=300)
@given(histories)
def test_kept_turns_are_exactly_the_ancestors_of_the_best(history):
    state = play(*history)[1][-1]
    line, step = set(), state.best
    while step:
        line.add(step)
        step = state.steps[step].parent
    assert {
        turn.turn for turn in summarise(state, "passed", "checks-pass", "").turns if turn.result == "kept"
    } == line


@settings(max_examples=25)
@given(histories, st.randoms(use_true_random=False))
def test_any_prefix_of_a_journal_replays_to_the_live_state(tmp_path_factory, history, random):
    events, states = play(*history)
    path = tmp_path_factory.mktemp("journal") / "journal.jsonl"
    writer = journal.Journal(path)
    for event in events:
        writer.append(event)
    writer.close()
    header, *lines = path.read_bytes().splitlines(keepends=True)
    for length, state in enumerate(states, 1):
        following = b"".join(lines[length : length + 1])
        torn = following[: random.randrange(len(following))] if following else b""
        path.write_bytes(header + b"".join(lines[:length]) + torn)
        replayed = replay(journal.read(path))
        assert replayed == state
        assert decide(replayed.spec, replayed) == decide(state.spec, state)


def test_an_old_journal_has_its_recurrence_worked_out_and_a_recorded_one_is_believed():
    events = journal.read(Path(__file__).parents[1] / "stored/runs/1230-0158-sp3s/journal.jsonl")
    assert [step.repeats for step in replay(events).turns] == [None, None, None, 0]
    recorded = [e.model_copy(update={"repeats": None}) if isinstance(e, ev.Judged) else e for e in events]
    assert [step.repeats for step in replay(recorded).turns] == [None] * 4


def test_coming_back_to_a_tree_is_recorded_and_twice_is_flapping():
    script = [Move(distance, False, False, 1, 10, None, None, False) for distance in (5, 8, 8)]
    events, states = play({"patience": 6}, script, 0, 1)
    judged = [event for event in events if isinstance(event, ev.Judged)][1:]
    assert [(event.worse, event.progress, event.repeats) for event in judged] == [
        (False, True, None),
        (True, False, 0),
        (True, False, 0),
    ]
    assert states[-1].end.cause == "flapping"


def test_a_new_field_of_a_verdict_reaches_the_journal():
    class Measured(Verdict):
        figure: float

    assert Measured(figure=1.5).abridge().figure == 1.5
