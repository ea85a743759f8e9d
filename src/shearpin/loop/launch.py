"""The one entry of `shearpin run` and `shearpin.run`: the audit's veto, then the kind of loop that the spec is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.core.spec import Spec
from shearpin.core.summary import EXIT_CODES, Run
from shearpin.loop import planning, queue, session
from shearpin.loop.ledger import Observer
from shearpin.system.stopping import BY_CTRL_C


@dataclass(frozen=True)
class Launched:
    result: Run | list[Run]
    """A queue gives the list of its runs."""
    exit_code: int
    """130 after Ctrl-C."""


def launch(
    spec: Spec,
    cwd: Path,
    own: Sequence[Agent] | None,
    observers: Sequence[Observer],
    *,
    once: bool = False,
    tell: Callable[[str], None] = lambda _: None,
) -> Launched:
    """`own` are the caller's agents, which replace the spec's. `once` does one tick of a standing loop.

    `tell` gets the lines for a person that belong to no run.
    """
    if spec.queue:
        shift = queue.work(spec, cwd, own, observers, tell=tell)
        return Launched([folder.look()[1] for folder in shift.runs], shift.exit_code)
    run = (planning.advance if spec.plan else session.start)(spec, cwd, own, observers).look()[1]
    return Launched(run, 130 if run.reason == BY_CTRL_C else EXIT_CODES[run.outcome])
