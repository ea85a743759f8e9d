"""What an audit finds."""

from typing import Literal

from shearpin.core.findings import Finding
from shearpin.core.record import Record
from shearpin.core.verdict import Judgement


class Fault(Finding):
    """A finding about a loop's design."""

    why: str = ""
    fix: str = ""
    waived: str | None = None
    """The spec's reason for waiving the rule. A waived fault is a warning."""


class WorstCase(Record):
    """The most that the budgets allow."""

    per: Literal["run", "plan", "row", "day"]
    turns: int | None
    cost: float | None
    """USD, where the agent's cost is known. Either is None where nothing limits it."""
    summary: str


class ProbeTrial(Record):
    """One thing that `--probe` tried."""

    what: str
    result: str
    sound: bool | None
    """None where the trial could not tell."""


class Audit(Judgement):
    """The result of `shearpin.audit`, and the JSON of the command."""

    findings: list[Fault]  # type: ignore[assignment]
    kind: str
    worst_case: WorstCase
    advice: list[str]
    trials: list[ProbeTrial] = []
