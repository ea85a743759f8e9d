"""What the caller of a run gives it besides the spec."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.loop.recorder import Observer


@dataclass(frozen=True)
class RunContext:
    cwd: Path
    own_agents: Sequence[Agent] = ()
    """The caller's agents, which replace the spec's."""
    observers: Sequence[Observer] = ()
    tell: Callable[[str], None] = lambda _: None
    """Receives the lines for a person that belong to no run."""

    def with_first_observer(self, observer: Observer) -> "RunContext":
        return replace(self, observers=(observer, *self.observers))
