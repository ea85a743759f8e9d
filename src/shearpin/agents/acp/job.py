"""What the ACP client is told, and what it knows of particular agents."""

from collections.abc import Sequence
from pathlib import Path

from shearpin.agents.choose import PRESETS
from shearpin.agents.preset import Dialect, Preset
from shearpin.core.record import Record

_RUNNERS = ("npx", "bunx", "env")


class AcpJob(Record):
    command: list[str]
    model: str | None
    workspace: Path
    exchange: Path


def preset_of(command: Sequence[str]) -> Preset | None:
    """The same agent without ACP, by the program's name, also in `npx -y @scope/NAME@VERSION` and `env A=1 NAME`."""
    names = (Path(word).name.partition("@")[0] for word in command if word[:1] != "-" and "=" not in word)
    program = next((name for name in names if name not in _RUNNERS), "")
    return next((preset for preset in PRESETS.values() if program in preset.acp.programs), None)


def dialect_of(command: Sequence[str]) -> Dialect:
    preset = preset_of(command)
    return preset.acp if preset else Dialect()
