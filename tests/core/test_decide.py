"""Properties of every history: a made-up agent and judge play against the real `decide` and `fold`."""

from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from shearpin.core import events as ev
from shearpin.core.decide import End, Judge, Prompt, Settle, decide
from shearpin.core.findings import Finding
from shearpin.core.progress import Change, compare
from shearpin.core.spec import Spec
from shearpin.core.state import fold, replay
from shearpin.core.summary import summarise
from shearpin.core.usage import Usage
from shearpin.core.verdict import CheckResult, Reading, Verdict
from shearpin.system import journal


@dataclass(frozen=True)
class Move:
    distance: int | None
    cheats: bool
    idle: bool
    seconds: int
    tokens: int | None
    event: str | None


moves = st.builds(
    Move,
    distance=st.one_of(st.integers(1, 9), st.integers(0, 9), st.none()),
    cheats=st.sampled_from([False, False, True]),
    idle=st.sampled_from([False] * 5 + [True]),
    seconds=st.integers(0, 100),
    tokens=st.sampled_from([10, 10, 10, 100, 100, None]),
    event=st.sampled_from([None] * 12 + ["question", "stop", "fatal"]),
)
budgets = st.fixed_dictionaries(
    {"max_turns": st.integers(1, 15), "patience": st.integers(1, 6), "slack": st.integers(0, 3)},
    optional={
        "max_time": st.sampled_from(["1m", "5m"]),
        "max_tokens": st.integers(1, 500),
        "max_cost": st.just(0.3),
    },
)
histories = st.tuples(budgets, st.lists(moves, min_size=1, max_size=20), st.integers(0, 2))


def verdict_of(distance, cheats=False):
    broken = (Finding(rule="broken-build", message="syntax"),) if distance is None else ()
    reading = Reading(tool="count", count=distance or 0, broken=broken)
    check = CheckResult(command="check", passed=distance == 0, readings=(reading,), signature=str(distance))
    return Verdict(checks=(check,), findings=(Finding(rule="test-removed", message="gone"),) * cheats)


def play(budget, script, resumes):
    """The events of a run, and the live state after each."""
    spec = Spec(goal="goal", done="check", budget=budget)
    base = ev.Snapshot(commit="base", tree="8 False")
    events = [ev.Started(run="r", spec=spec, agent="a", repo="/r", folder="", base=base, uncommitted=False)]
    states = [replay(events)]

    def record(event, seconds=0.0):
        events.append(event.model_copy(update={"elapsed": states[-1].elapsed + seconds}))
        states.append(fold(states[-1], events[-1]))

    for _ in range(1000):
        state = states[-1]
        match decide(state.spec, state):
            case Prompt(turn, timeout):
                move, old = script[(turn - 1) % len(script)], state.snapshot(state.head)
                tree = old.tree if move.idle else f"{move.distance} {move.cheats}"
                record(ev.TurnStarted(turn=turn))
                record(
                    ev.Spent(
                        turn=turn, usage=Usage(tokens=move.tokens, cost=move.tokens and move.tokens / 1000)
                    )
                )
                ended = ev.TurnEnded(
                    turn=turn,
                    snapshot=old if tree == old.tree else ev.Snapshot(commit=f"turn {turn}", tree=tree),
                    changes={} if tree == old.tree else {"file": (old.tree, tree)},
                    question="why?" if move.event == "question" else None,
                    fatal="no key" if move.event == "fatal" else None,
                )
                record(ended, min(move.seconds, timeout))
                if move.event == "stop":
                    record(ev.StopAsked(reason="asked"))
            case Judge(0):
                record(ev.Judged(turn=0, verdict=verdict_of(8)))
            case Judge(turn):
                move = script[(turn - 1) % len(script)]
                verdict = verdict_of(move.distance, move.cheats)
                change = compare(state.steps[state.head].verdict, verdict)
                worse = compare(state.steps[state.best].verdict, verdict) is Change.WORSE
                closer = change is Change.BETTER
                record(
                    ev.Judged(
                        turn=turn, verdict=verdict, worse=worse, closer=closer, progress=change.is_progress
                    )
                )
            case Settle(turn, result, why):
                record(ev.Settled(turn=turn, result=result, why=why))
            case End(outcome, reason):
                record(ev.Ended(outcome=outcome, reason=reason))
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
    assert len(states[-1].turns) <= budget.max_turns
    assert states[-1].elapsed <= budget.max_time
    for event, before in zip(events[1:], states, strict=False):
        if isinstance(event, ev.TurnStarted):
            assert (before.usage.tokens or 0) < (budget.max_tokens or float("inf"))
            assert (before.usage.cost or 0) < budget.max_cost
            assert before.stalled < budget.patience
            assert before.held <= budget.slack
            assert before.stop is None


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
    assert {turn.turn for turn in summarise(state, "passed", "").turns if turn.result == "kept"} == line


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
