"""This module defines the results of an audit."""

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
    """The cost in USD, where the agent's cost is known. `turns` and `cost` are None if nothing limits them."""
    summary: str


class ProbeTrial(Record):
    """One thing that `--probe` tried."""

    what: str
    """A description of what was tried."""
    result: str
    sound: bool | None
    """True if it found nothing wrong, False if it found a fault, and None if it could not tell."""


class Audit(Judgement):
    """The result of `shearpin.audit`, and the JSON of the command."""

    findings: list[Fault]  # type: ignore[assignment]
    kind: str
    """The kind of loop, from `classify_loop`.

    In its values, "servo" means a one-off loop and "regulator" a standing loop.
    """
    worst_case: WorstCase
    advice: list[str]
    trials: list[ProbeTrial] = []
