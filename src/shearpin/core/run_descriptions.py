"""What every account of a run says, whether on a terminal, in a draft or in a notice."""

from typing import NamedTuple

from shearpin.core.durations import show_duration
from shearpin.core.events import Ending
from shearpin.core.findings import Finding
from shearpin.core.state import RunState, Step
from shearpin.core.text import counted, figure
from shearpin.core.usage import Usage
from shearpin.core.verdict import CheckResult, Verdict

ROW_NOT_WORKED_ON = (
    "nothing was done, because the check passes already; give the row a Check that fails until it is solved"
)

_CUTS: dict[Ending, str] = {
    "timed out": "it timed out",
    "over budget": "cut at the budget",
    "ran away": "cut because it ran away",
    "set back": "cut short, so it uses no turn",
    "stopped": "cut by a stop",
    "lost": "cut when its supervisor died or froze",
}


class FileChange(NamedTuple):
    path: str
    size: tuple[str, ...]
    """`("+3", "-1")`, or `("binary",)`."""


def file_changes(numstat: bytes) -> list[FileChange]:
    """From git's `--numstat -z`."""
    rows = (entry.split("\t", 2) for entry in numstat.decode(errors="replace").split("\0")[:-1])
    return [
        FileChange(path, ("binary",) if new == "-" else (f"+{new}", f"-{gone}")) for new, gone, path in rows
    ]


def distance(verdict: Verdict | None) -> str:
    if verdict is None or not verdict.checks:
        return "not checked"
    return "broken build" if verdict.distance is None else f"distance {figure(verdict.distance)}"


def check_state(check: CheckResult) -> str:
    if check.passed:
        return "passes"
    if check.broken:
        return "cannot run" if check.unusable else "broken build"
    said = []
    for reading in (reading for reading in check.readings if reading.count):
        if reading.tool == "coverage" and reading.coverage is not None:
            said.append(f"{figure(reading.coverage)}% covered")
        else:
            said.append(counted(reading.count, "problem" if reading.ran is None else "failing test"))
    return ", ".join(said) or f"fails with status {check.status}"


def cost(usage: Usage) -> str:
    if usage.cost is None:
        return "cost unknown"
    return (
        f"{'~' if usage.estimated else ''}${usage.cost:,.{2 if usage.cost >= 0.01 or not usage.cost else 4}f}"
    )


def spend(usage: Usage) -> str:
    if usage.tokens is None and usage.cost is None:
        return "tokens and cost not reported"
    tokens = "tokens unknown" if usage.tokens is None else counted(usage.tokens, "token")
    return f"{tokens}, {cost(usage)}" + (" at API prices, on a subscription" if usage.subscription else "")


def step_name(number: int) -> str:
    return f"turn {number}" if number else "the baseline"


def aside(step: Step) -> str:
    """Why a turn went as it did."""
    cut = _CUTS.get(step.end.ending) if step.end else None
    repeat = None if step.repeats is None else f"repeats {step_name(step.repeats)}"
    return "; ".join(filter(None, (step.why, cut, repeat)))


def effort(state: RunState) -> str:
    spent = f", {spend(state.usage)}" if state.turns else ""
    return f"{counted(len(state.turns), 'turn')}, {show_duration(state.elapsed)}{spent}"


def before_and_after(state: RunState) -> list[tuple[CheckResult, CheckResult]]:
    before, after = state.steps[0].verdict, state.steps[state.best].verdict
    return list(zip(before.checks, after.checks, strict=True)) if before and after else []


def warnings(state: RunState) -> list[Finding]:
    """Those about the best snapshot, and flaky tests from any turn."""
    found = {
        (finding.rule, finding.place, finding.message): finding
        for step in state.steps
        for finding in (step.verdict.findings if step.verdict else ())
        if finding.severity == "warning" and (step.number == state.best or finding.rule == "flaky-test")
    }
    return list(found.values())
