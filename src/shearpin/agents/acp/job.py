"""This module holds the job for the client of the Agent Client Protocol (ACP), and finds its agent's
dialect.
"""

from collections.abc import Sequence
from pathlib import Path

from shearpin.agents.choose import find_acp_preset
from shearpin.agents.preset import Dialect
from shearpin.core.record import Record


class AcpJob(Record):
    command: list[str]
    model: str | None
    workspace: Path
    exchange: Path
    """A folder outside the workspace, with the prompt, the notes, the question and the checks' logs."""


def find_dialect(command: Sequence[str]) -> Dialect:
    """Return how the agent that `command` starts departs from the protocol. An unknown agent is assumed to
    follow it.
    """
    preset = find_acp_preset(command)
    if preset:
        return preset.acp
    return Dialect()
