"""This module defines the settings that are passed to the Agent Client Protocol (ACP) client's process.

It also finds an agent's dialect, which says how that agent departs from the protocol.
"""

from collections.abc import Sequence
from pathlib import Path

from shearpin.agents.choose import identify_acp_agent
from shearpin.core.record import Record
from shearpin.system.known_agents.record import Dialect


class AcpJob(Record):
    command: list[str]
    model: str | None
    workspace: Path
    exchange: Path
    """A folder outside the workspace, with the prompt, the notes, the question and the checks' logs."""


def find_dialect(command: Sequence[str]) -> Dialect:
    _agent, dialect = identify_acp_agent(command)
    return dialect
