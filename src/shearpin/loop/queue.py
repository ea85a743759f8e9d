"""The document queue: a run for each open row of a Markdown table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.core.errors import UsageError
from shearpin.core.spec import Budget, Spec
from shearpin.loop.ledger import Observer
from shearpin.loop.runs import RunFolder


@dataclass(frozen=True)
class Shift:
    """One pass over the queue. With `--json` it is shown as the list of its runs."""

    runs: list[RunFolder]
    exit_code: int
    """0, or 4 when a row needs a person, 5 or 130 when a stop ended the pass, and 6 when an error did."""
    summary: str
    """What came of it and what to do next, for a person."""


def work(
    spec: Spec,
    cwd: Path,
    own: Sequence[Agent] | None,
    observers: Sequence[Observer],
    *,
    tell: Callable[[str], None] = lambda _: None,
    allowance: Callable[[], Budget | None] | None = None,
    loop: str | None = None,
) -> Shift:
    """Work through the open rows, and return when there are none.

    `tell` gets a line about each row. A standing `loop` calls this whenever `is_due`. Its `allowance` is asked
    before each row, and gives the budget for that row's run, or None to leave the rest for later.
    """
    raise UsageError("[queue] cannot be run yet")


def is_due(spec: Spec, cwd: Path) -> bool:
    """Whether a row waits for the loop, which its own writes never bring about. Cheap enough to poll."""
    return False
