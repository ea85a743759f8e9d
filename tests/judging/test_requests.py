"""The judge does what a request says, and keeps the verdicts against each reference apart."""

import pytest
from project import COUNT

from shearpin.core.spec import Spec
from shearpin.judging.judge import Judge
from shearpin.judging.request import JudgeRequest

pytestmark = pytest.mark.slow
SPEC = Spec(goal="g", done=COUNT, protect="golden")


def test_a_snapshot_is_judged_against_the_reference_that_is_named(counting):
    with counting.workspace() as (site, _):
        base, store = site.checkout.current_snapshot, site.checkout.store
        judge = Judge(SPEC, site, base, counting.out / "verdicts")
        allowed = store.overlay(base, {"golden": "new"})
        solved = store.overlay(allowed, {"n": "0\n"})
        assert judge.judge_snapshot(JudgeRequest.standalone(solved, base)).violations
        assert judge.judge_snapshot(JudgeRequest.standalone(solved, allowed)).passed


@pytest.mark.parametrize("final", [False, True])
def test_only_a_final_request_runs_the_checks_despite_a_protected_file(counting, final):
    with counting.workspace() as (site, _):
        base = site.checkout.current_snapshot
        judge = Judge(SPEC, site, base, counting.out / "verdicts")
        before = judge.judge_snapshot(JudgeRequest.standalone(base, base))
        cheat = site.checkout.store.overlay(base, {"golden": "new"})
        verdict = judge.judge_snapshot(JudgeRequest(cheat, base, before, final))
    assert (bool(verdict.violations), bool(verdict.checks)) == (True, final)
