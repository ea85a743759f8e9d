"""Each check at the baseline and at the best snapshot, for the walkthrough and the page."""

from typing import NamedTuple

from shearpin.core import run_descriptions
from shearpin.core.state import RunState
from shearpin.core.text import figure
from shearpin.core.verdict import CheckResult


class CheckBeforeAndAfter(NamedTuple):
    command: str
    before: str
    after: str
    passes: bool
    keep: bool = False


def comparisons(state: RunState) -> list[CheckBeforeAndAfter]:
    """The `done` checks, and then the `keep` checks."""
    rows = [_compared(*pair) for pair in run_descriptions.before_and_after(state)]
    first, best = state.steps[0].verdict, state.steps[state.best].verdict
    if first and best and first.keeps and best.keeps:
        return rows + [_compared(*pair, keep=True) for pair in zip(first.keeps, best.keeps, strict=True)]
    # A journal may lack their results. But no turn is kept unless they hold, except where it writes a plan.
    held = state.spec.keep if state.best and not state.spec.is_planning else ()
    return rows + [
        CheckBeforeAndAfter(check.label, "holds", "holds", passes=True, keep=True) for check in held
    ]


def _compared(old: CheckResult, new: CheckResult, keep: bool = False) -> CheckBeforeAndAfter:
    return CheckBeforeAndAfter(old.command, _state(old), _state(new), new.passed, keep)


def _state(check: CheckResult) -> str:
    """With the coverage even where it is enough, since that figure is often the point of the run."""
    ample = (r.coverage for r in check.readings if r.tool == "coverage" and not r.count and not check.broken)
    return ", ".join(
        [run_descriptions.check_state(check), *(f"{figure(n)}% covered" for n in ample if n is not None)]
    )
