"""This module defines `RunContext`, which holds what a caller passes to a run besides the spec."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.core.findings import AuditWarning
from shearpin.loop.recorder import Observer


@dataclass(frozen=True)
class RunContext:
    cwd: Path
    custom_agents: Sequence[Agent] = ()
    """The caller's agents, which replace the spec's."""
    observers: Sequence[Observer] = ()
    print_line: Callable[[str], None] = lambda _: None
    """This function prints the messages that belong to no single run, such as those of a queue or a standing loop."""

    command: Sequence[str] = ()
    """The words of the command that a person typed, for a one-off loop."""
    goal_file: Path | None = None
    """The file that the goal was read from. Like the spec's file, it is no part of the work."""
    audit_warnings: Sequence[AuditWarning] = ()
    """The warnings about the spec, which each run stores for its report."""
    confirm: Callable[[str], bool | None] = lambda _: None
    """This function asks the person a question. It returns None if nobody is there to answer."""

    on_standing_loop_start: Callable[[str], None] = lambda _: None
    """This function gets a standing loop's id, once the loop is allowed to run and `stop` can find it."""

    def with_first_observer(self, observer: Observer) -> "RunContext":
        return replace(self, observers=(observer, *self.observers))
