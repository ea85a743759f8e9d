"""What the ACP client is told, and what it knows of particular agents."""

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


def dialect_of(command: Sequence[str]) -> Dialect:
    preset = find_acp_preset(command)
    return preset.acp if preset else Dialect()
