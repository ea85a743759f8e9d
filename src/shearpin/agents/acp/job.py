"""What the ACP client is told, and what it knows of particular agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shearpin.agents.preset import Preset
from shearpin.agents.presets.claude import CLAUDE
from shearpin.agents.presets.codex import CODEX
from shearpin.agents.presets.gemini import GEMINI
from shearpin.agents.presets.opencode import OPENCODE
from shearpin.core.record import Record


class Job(Record):
    command: list[str]
    model: str | None
    workspace: Path
    exchange: Path


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What the protocol leaves open, or an agent does differently. The defaults are the protocol's."""

    preset: Preset | None = None
    """The same agent without ACP, which knows where its settings are."""
    env: Mapping[str, str] = field(default_factory=dict)
    sandboxed_env: Mapping[str, str] = field(default_factory=dict)
    """Turns off a sandbox of its own, which could not start inside Shearpin's."""
    folder_flag: str | None = None
    model_flag: str | None = None
    counting: Literal["session", "gemini", "last request"] = "session"
    """What its token figures cover."""


_GEMINI = Dialect(
    preset=GEMINI,
    # Each run has a new workspace, and nobody is there to trust it.
    env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    sandboxed_env={"GEMINI_SANDBOX": "false"},
    folder_flag=GEMINI.folder_flag,
    model_flag="--model",
    counting="gemini",
)
DIALECTS = {
    "gemini": _GEMINI,
    "gemini-cli": _GEMINI,
    "opencode": Dialect(preset=OPENCODE, env=OPENCODE.env, counting="last request"),
    "claude-agent-acp": Dialect(preset=CLAUDE),
    "claude-code-acp": Dialect(preset=CLAUDE),
    "codex-acp": Dialect(preset=CODEX),
}
_RUNNERS = ("npx", "bunx", "env")


def dialect_of(command: Sequence[str]) -> Dialect:
    """By the program's name, also in `npx -y @scope/NAME@VERSION` and `env A=1 NAME`."""
    names = (Path(word).name.partition("@")[0] for word in command if word[:1] != "-" and "=" not in word)
    return DIALECTS.get(next((name for name in names if name not in _RUNNERS), ""), Dialect())
