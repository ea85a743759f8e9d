"""This module decides whether the verdicts end a run."""

from shearpin.core.decisions.kinds import EndRun
from shearpin.core.state import RunState
from shearpin.core.text import one_line
from shearpin.core.verdict import Verdict

_NOTHING_TO_DO = "nothing was done: the checks pass already, so they cannot see the goal"


def end_if_check_is_unusable(baseline: Verdict) -> EndRun | None:
    for check in baseline.checks:
        if check.unusable:
            reason = f"the check `{one_line(check.command)}` {check.unusable}"
            return EndRun("error", "check-unusable", reason)
    return None


def end_with_passing_checks(state: RunState, best: Verdict) -> EndRun:
    if not state.turns:
        return EndRun("passed", "nothing-to-do", _NOTHING_TO_DO)
    for finding in best.findings:
        if finding.rule == "failure-changed":
            # A `keep` check that names no failures now fails in another way. A person must say if that is worse.
            return EndRun("escalated", "failure-changed", finding.message)
    if best.exam and best.exam.passing:
        return EndRun("passed", "checks-pass", "all checks pass, and so does the exam")
    if state.exam.prepared:
        return EndRun("passed", "checks-pass", "all checks pass, but no exam confirms it")
    return EndRun("passed", "checks-pass", "all checks pass")
