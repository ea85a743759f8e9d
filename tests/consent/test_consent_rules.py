"""When a run asks for consent, and what it offers, on made-up journals."""

from dataclasses import replace

import pytest

from shearpin.core import events as ev
from shearpin.core.consent.given import describe_consents
from shearpin.core.consent.offers import format_command, list_offers
from shearpin.core.consent.proposal import Proposal
from shearpin.core.decide import decide
from shearpin.core.decisions.kinds import JudgeTurn, KeepOrRevertTurn, RetryTurn, StartTurn
from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.fold import fold, replay
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, ToolResult, Verdict
from shearpin.loop.consent.grant import choose_offer
from shearpin.loop.review import notifications

NEW_REFERENCE = ev.Snapshot(commit="new", tree="new")


def make_verdict(failing, refused=()):
    failures = tuple(Finding(rule="test-failed", subject=name, message="no") for name in failing)
    reading = ToolResult(tool="pytest", count=len(failing), failures=failures)
    findings = tuple(Finding(rule="test-weakened", subject=name, message="no") for name in refused)
    return Verdict(
        checks=(CheckResult(command="c", passed=not failing, readings=(reading,)),), findings=findings
    )


class History:
    """A run in which the tests `a`, `b` and `c` fail at the baseline."""

    def __init__(self, **budget):
        spec, base = Spec(goal="g", done="c", budget=budget), ev.Snapshot(commit="base", tree="base")
        start = ev.Started(run="R", spec=spec, agent="a", repo="/r", folder="", base=base, uncommitted=False)
        self.state = replay([start, ev.Judged(turn=0, verdict=make_verdict("abc"))])

    @property
    def decision(self):
        return decide(self.state.spec, self.state)

    def add(self, *events):
        for event in events:
            self.state = fold(self.state, event)
        while isinstance(decision := self.decision, KeepOrRevertTurn):
            self.state = fold(self.state, ev.Settled(**vars(decision)))
        return self

    def play(self, failing="abc", refused=""):
        turn, proposal = len(self.state.steps), None
        if refused:
            proposal = Proposal(old_tree="base", new_tree="new", refused=tuple(refused))
        snapshot = ev.Snapshot(commit=str(turn), tree=str(turn))
        return self.add(
            ev.TurnStarted(turn=turn),
            ev.TurnEnded(turn=turn, snapshot=snapshot, changes={"file": ("", str(turn))}),
            ev.Judged(turn=turn, verdict=make_verdict(failing, refused), proposal=proposal, progress=True),
        )

    def consent(self, turn):
        fields = {"by": "Ada", "files": {"t.py": "1"}, "old_tree": "base", "reference": NEW_REFERENCE}
        consented = ev.Consented(turn=turn, latest_turn=len(self.state.turns), **fields)
        return self.add(ev.Resumed(budget=self.state.spec.budget), consented)

    def retry(self, turn, failing, worse=False):
        assert self.decision == RetryTurn(turn)
        self.add(ev.TurnRetried(original=turn, snapshot=self.state.snapshot(turn), changes={"f": ("", "1")}))
        number = len(self.state.turns)
        assert self.decision == JudgeTurn(number)
        return self.add(
            ev.Judged(turn=number, verdict=make_verdict(failing), worse=worse, reference=NEW_REFERENCE)
        )

    def list_commands(self):
        return [format_command(self.state, offer) for offer in list_offers(self.state)]


def test_only_a_second_refusal_of_the_same_test_calls_a_person_even_on_the_last_turn():
    history = History(max_turns=3).play(refused="x").play(refused="y")
    assert isinstance(history.decision, StartTurn)
    assert history.list_commands() == ["shearpin consent R", "shearpin consent R --turn 1"]
    assert history.play(refused="xy").decision.cause == "needs-consent"
    assert history.list_commands() == ["shearpin consent R"]


def test_a_resume_gets_a_turn_and_one_more_refusal_calls_the_person_again():
    history = History().play(refused="x").play(refused="x")
    assert isinstance(history.add(ev.Resumed(budget=history.state.spec.budget)).decision, StartTurn)
    assert history.play(refused="x").decision.cause == "needs-consent"


def test_a_refusal_stands_until_its_test_is_fixed_or_the_goal_is_met_without_it():
    assert History().play(refused="a").play(failing="ab").list_commands() == ["shearpin consent R"]
    assert History().play(refused="a").play(failing="bc").list_commands() == []
    assert History().play(refused="x").play(failing="").list_commands() == []


def test_a_kept_retry_moves_the_reference_and_uses_no_turn():
    history = History().play(refused="x").play(refused="x").consent(2).retry(2, failing="a")
    assert (history.state.reference, history.state.turns_used) == (NEW_REFERENCE, 2)
    assert (history.decision.cause, history.list_commands()) == ("consented", [])
    assert describe_consents(history.state) == ["Ada consented to turn 2's changes to t.py."]
    # The refusals from before the consent no longer count.
    history.add(ev.Resumed(budget=history.state.spec.budget)).play(refused="x")
    assert isinstance(history.decision, StartTurn)


def test_a_worse_retry_is_not_held_and_leaves_the_reference():
    history = History(slack=2).play(refused="x").consent(1).retry(1, failing="abcd", worse=True)
    assert (history.state.turns[-1].result, history.state.reference.tree) == ("reverted", "base")
    assert "turn 1 was reverted again" in history.decision.reason
    assert "no kept turn has used" in describe_consents(history.state)[0]


def test_a_turn_that_was_cut_is_judged_before_the_retry():
    history = History().play(refused="x")
    cut = ev.TurnEnded(turn=2, snapshot=ev.Snapshot(commit="2", tree="2"), changes={"f": ("", "2")})
    assert history.add(ev.TurnStarted(turn=2), cut).consent(1).decision == JudgeTurn(2)
    assert history.add(ev.Judged(turn=2, verdict=make_verdict("ab"))).decision == RetryTurn(1)


def test_the_notification_of_any_ending_has_the_command(monkeypatch):
    bodies = []
    monkeypatch.setattr(notifications, "notify", lambda _spec, _title, body: bodies.append(body))
    history = History().play(refused="x").add(ev.Ended(outcome="exhausted", cause="max-time", reason="late"))
    notifications.announce_end(history.state)
    assert "turn 1's changes to tests or checks: shearpin consent R\n" in bodies[0]


def test_a_fleets_run_takes_no_consent():
    state = History().play(refused="x").state
    state = replace(state, start=state.start.model_copy(update={"origin": ev.Origin(batch="B")}))
    assert list_offers(state) == []
    with pytest.raises(UsageError, match="belongs to a fleet"):
        choose_offer(state, turn=1)
