"""Endings carry a code. For records that hold only words, a frozen table supplies the code."""

import pytest

from shearpin.core.events import Ended, StopAsked
from shearpin.fleet.batch import BatchHalt

OLD_ENDINGS = [
    ("passed", "all checks pass", "checks-pass"),
    ("passed", "nothing was done: the checks pass already, so they cannot see the goal", "nothing-to-do"),
    ("exhausted", "max_turns reached: 2 turns", "max-turns"),
    ("exhausted", "max_cost reached: $1.00 of $1.00", "max-cost"),
    ("exhausted", "the quota is spent. It gives no reset; resume later", "quota"),
    ("escalated", "the agent has a question: is max_turns too low?", "question"),
    ("escalated", "no progress in 3 turns", "no-progress"),
    ("error", "max_cost cannot be enforced, because the agent reports no cost", "limit-unenforceable"),
    ("error", "Invalid API key", "unknown"),
    ("stopped", "stopped by Ctrl-C", "ctrl-c"),
    ("stopped", "stopped by `shearpin stop --all`", "stop-all"),
]


@pytest.mark.parametrize(("outcome", "reason", "cause"), OLD_ENDINGS)
def test_an_old_ending_gets_its_cause_from_its_words(outcome, reason, cause):
    assert Ended.model_validate({"outcome": outcome, "reason": reason}).cause == cause


def test_an_old_stop_and_an_old_halt_of_a_batch_get_their_causes_from_their_words():
    assert StopAsked.model_validate({"reason": "stopped by SIGTERM"}).cause == "signal"
    halt = {"outcome": "exhausted", "reason": "max_total_cost reached: $2.00 of $2.00"}
    assert BatchHalt.model_validate(halt).cause == "max-total-cost"


def test_a_recorded_cause_is_believed_whatever_the_words():
    ended = Ended(outcome="error", cause="agent-unusable", reason="max_tokens is too large for this model")
    assert Ended.model_validate(ended.model_dump()).cause == "agent-unusable"


@pytest.mark.slow
def test_the_json_gives_the_cause(counting):
    assert counting.run("echo 4 > n", "--max-turns", "1").json["cause"] == "max-turns"
    assert counting.run("echo 0 > n").json["cause"] == "checks-pass"
