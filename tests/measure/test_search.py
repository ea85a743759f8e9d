"""The decisions of a search, on made-up samples, with no process."""

import random
from dataclasses import dataclass, field

import pytest

from shearpin.core import events as ev
from shearpin.core.decide import decide
from shearpin.core.decisions import kinds
from shearpin.core.fold import fold, replay
from shearpin.core.measuring.descriptions import describe_figure, summarise_measure
from shearpin.core.measuring.records import Pair, Sample
from shearpin.core.spec import Spec
from shearpin.core.verdict import NO_VERDICT, Verdict


@dataclass
class Search:
    """`truths` has the true figure of the baseline and of each turn, or a function from a seed to its sample."""

    truths: list
    noise: float = 0.03
    seconds: float = 1
    seed: int = 0
    trees: dict = field(default_factory=dict)

    def start(self, budget=None, **measure):
        budget = {"max_turns": len(self.truths) - 1, **(budget or {})}
        spec = Spec(goal="g", measure={"run": "b", **measure}, budget=budget)
        base = ev.Snapshot(commit="c0", tree="t0")
        return self.go_on(
            [ev.Started(run="r", spec=spec, agent="a", repo="/", folder="", base=base, uncommitted=False)]
        )

    def go_on(self, events, resumed=None):
        self.events, self.state = list(events), replay(events)
        if resumed:
            self._record(ev.Resumed(budget=resumed))
        while not isinstance(decision := decide(self.state.spec, self.state), kinds.EndRun):
            self._carry_out(decision)
        self._record(ev.Ended(outcome=decision.outcome, cause=decision.cause, reason=decision.reason))
        self.end, self.results = decision, [step.result for step in self.state.turns]
        return self

    def list_rules(self, turn):
        return [finding.rule for finding in self.state.steps[turn].verdict.findings]

    def _record(self, event, seconds=0):
        self.events.append(event.model_copy(update={"elapsed": self.state.elapsed + seconds}))
        self.state = fold(self.state, self.events[-1])

    def _carry_out(self, decision):
        match decision:
            case kinds.JudgeTurn(turn):
                self._record(ev.Judged(turn=turn, verdict=Verdict(), repeats=None))
            case kinds.StartTurn(turn):
                snapshot = ev.Snapshot(commit=f"c{turn}", tree=self.trees.get(turn, f"t{turn}"))
                self._record(ev.TurnStarted(turn=turn))
                self._record(ev.TurnEnded(turn=turn, snapshot=snapshot, changes={"f": ("a", str(turn))}), 1)
            case kinds.KeepOrRevertTurn(turn, result, why):
                self._record(ev.Settled(turn=turn, result=result, why=why))
            case kinds.RecordMeasurement(event):
                self._record(event)
            case kinds.TakePair(stage, turn, against):
                seed = f"{self.seed} {stage} {turn} {len(self.state.measure.get_pairs(stage, turn))}"
                old, new = self._sample(against, seed, "old"), self._sample(turn, seed, "new")
                if old is None or new is None:
                    self._record(
                        ev.SampleFailed(stage=stage, turn=turn, side="new" if old else "old", problem="x")
                    )
                    return
                pair = Pair(seed=1, first="old", old=old, new=new, seconds=old.seconds + new.seconds)
                self._record(ev.PairMeasured(stage=stage, turn=turn, pair=pair), pair.seconds)

    def _sample(self, step, seed, side):
        truth, jitter = self.truths[step], random.Random(seed + side).gauss(1, self.noise)
        if callable(truth):
            return truth(seed, jitter)
        return Sample(figure=truth * jitter, seconds=self.seconds)


def test_a_crash_after_any_event_changes_neither_the_pairs_nor_the_end():
    truths = [100, 100, 60, lambda *_: None, 60, 60]
    whole = Search(truths).start({"patience": 2}, target=50)
    assert whole.results == ["reverted", "kept", "reverted", "reverted"]
    assert {event.type for event in whole.events} >= {"sample-failed", "target-tested", "confirmed"}
    for count, event in enumerate(whole.events, 1):
        if not isinstance(event, ev.MeasureEvent):
            continue
        again = Search(truths).go_on(whole.events[:count], resumed=whole.state.spec.budget)
        assert all(
            again.state.measure.pairs[key] == pairs for key, pairs in whole.state.measure.pairs.items()
        )
        assert summarise_measure(again.state) == summarise_measure(whole.state)
        if replay(whole.events[:count]).measure.get_pairs("final", 2):
            assert again.end == whole.end


def test_a_search_outlasts_the_usual_patience_and_luck_alone_is_no_pass():
    search = Search([100] * 26).start()
    assert (search.end.cause, search.results) == ("no-progress", ["reverted"] * 10)
    assert summarise_measure(search.state).gain == 0


def test_a_target_is_not_met_by_luck():
    searches = [Search([130, 101], noise=0.05, seed=seed).start(target=100) for seed in range(40)]
    looked_met = [search for search in searches if search.state.measure.turns[1].comparison.new <= 100]
    assert len(looked_met) > 5 and {search.end.outcome for search in searches} == {"exhausted"}
    assert Search([130, 90, 50], noise=0.05).start(target=100).results == ["kept"]


def test_a_noisy_baseline_meets_its_target_only_beyond_the_noise():
    assert Search([90, 50]).start(target=100).end.cause == "nothing-to-do"
    assert Search([100, 50]).start(target=100).end.cause == "target-met"


def test_the_same_files_get_no_second_chance():
    search = Search([100, 100, 50], trees={2: "t1"}).start()
    assert search.results == ["reverted", "reverted"] and not search.state.measure.get_pairs("turn", 2)


def test_slack_holds_an_unproven_turn_until_a_later_one_gains():
    assert Search([100, 110, 50]).start({"slack": 1}).results == ["kept", "kept"]
    assert Search([100, 110, 110]).start({"slack": 1}).results == ["reverted", "reverted"]


def test_a_figure_that_starts_at_zero_has_no_fraction_for_a_gain():
    search = Search([0, 0, 5]).start(better="higher")
    figure = summarise_measure(search.state)
    assert (search.end.outcome, search.results, figure.gain) == ("passed", ["reverted", "kept"], None)
    assert figure.best == pytest.approx(5, rel=0.05)


def test_a_slow_benchmark_gets_a_few_pairs_and_the_report_says_what_they_prove():
    search = Search([100, 50], noise=0.01, seconds=300).start()
    assert search.end.outcome == "passed"
    assert [len(pairs) for pairs in search.state.measure.pairs.values()] == [3, 3, 5]
    assert "So few pairs can prove only a large gain" in describe_figure(search.state)[1]


def test_time_is_kept_for_the_final_measurement():
    search = Search([100, 50] + [50] * 20).start({"max_time": "150s"})
    assert (search.end.cause, None in search.results) == ("gain-confirmed", False)
    assert "max_time" in search.end.reason and search.state.elapsed <= 150


def test_a_test_that_the_budget_cuts_is_finished_with_more_time():
    cut = Search([100, 50]).start({"max_time": "20s"}, pairs=8)
    assert (cut.end.outcome, cut.results) == ("exhausted", [])
    cut = Search([100, 50]).start({"max_time": "40s"}, pairs=8)
    assert (cut.end.outcome, cut.results, len(cut.state.measure.get_pairs("turn", 1))) == (
        "exhausted",
        [None],
        2,
    )
    resumed = Search([100, 50]).go_on(cut.events, cut.state.spec.budget.model_copy(update={"max_time": 200}))
    assert (resumed.end.outcome, len(resumed.state.measure.get_pairs("turn", 1))) == ("passed", 8)


def timed(printed, real):
    def sample(_, jitter):
        return Sample(figure=printed * jitter, claimed_seconds=printed * jitter, seconds=0.1 + real * jitter)

    return sample


def test_a_printed_time_that_the_wall_time_contradicts_is_refused():
    search = Search([timed(1, 1), timed(0.5, 1), timed(0.5, 0.5)]).start()
    assert (search.results, search.list_rules(1)) == (["reverted", "kept"], ["clock-patched"])


def test_a_printed_time_that_never_was_the_wall_time_is_not_checked_against_it():
    assert Search([timed(100, 0), timed(50, 0)]).start().results == ["kept"]


def test_a_figure_that_stops_following_the_seed_is_refused():
    def seeded(seed, _):
        return Sample(figure=random.Random(seed).gauss(100, 5), seconds=1)

    search = Search([seeded, lambda *_: seeded("any", 0).model_copy(update={"figure": 85})]).start()
    assert search.list_rules(1) == ["seed-chosen"]


def test_small_losses_of_the_second_figure_do_not_add_up():
    def costing(figure, second):
        return lambda _, jitter: Sample(figure=figure * jitter, second=second, seconds=1)

    truths = [costing(100, 50), costing(70, 50.75), costing(40, 51.5), costing(5, 45)]
    search = Search(truths).start(second="peak memory")
    assert search.results == ["kept", "reverted", "kept"]
    assert (search.list_rules(2), search.list_rules(3)) == (["second-figure-worse"], ["huge-gain"])


def test_a_turn_that_answers_a_request_may_not_make_the_second_figure_worse():
    def costing(figure, second):
        return lambda *_: Sample(figure=figure, second=second, seconds=1)

    search = Search([costing(100, 50), costing(40, 50), costing(40, 90), costing(40, 50)])
    search.start(second="peak memory", target=50)
    budget, best = search.state.spec.budget, search.state.snapshot(1)
    search.go_on(
        [*search.events, ev.ChangesRequested(budget=budget, text="Explain it", by="me", snapshot=best)]
    )
    assert (search.results, search.list_rules(2)) == (["kept", "reverted", "kept"], ["second-figure-worse"])
    assert search.end.outcome == "passed"


def test_a_result_that_varies_at_the_baseline_is_a_broken_check():
    def unseeded(_, jitter):
        return Sample(figure=jitter, result=str(jitter), seconds=1)

    end = Search([unseeded, unseeded]).start(result="got (.*)").end
    assert (end.outcome, "two results on one seed" in end.reason) == ("error", True)


def test_a_missing_verdict_is_no_pass_though_one_with_no_checks_is():
    assert Verdict().passed
    assert not Verdict.model_validate_json(NO_VERDICT.abridge().model_dump_json()).passed


def test_an_exact_figure_that_does_not_repeat_is_not_confirmed():
    def lucky(seed, _):
        return Sample(figure=50 if "turn" in seed else 90, seconds=1)

    search = Search([100, lucky], noise=0).start(exact=True)
    assert search.end.outcome == "exhausted" and "not exact" in describe_figure(search.state)[1]


def test_a_best_turn_that_fails_the_final_measurement_is_no_pass_until_that_is_mended():
    def fragile(seed, jitter):
        return None if "final" in seed else Sample(figure=50 * jitter, seconds=1)

    broken = Search([100, fragile]).start()
    assert (broken.end.cause, summarise_measure(broken.state).gain) == ("gain-unconfirmed", None)
    assert Search([100, 50]).go_on(broken.events, broken.state.spec.budget).end.outcome == "passed"
