"""What the ACP client is told, and what it knows of particular agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shearpin.core.record import Record


class Job(Record):
    command: list[str]
    model: str | None
    workspace: Path
    exchange: Path


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What the protocol leaves open, or an agent does differently. The defaults are the protocol's."""

    settings: tuple[tuple[str, str, str], ...] = ()
    """Its own files: a variable that names a folder, that folder's default under HOME, and a name in it."""
    env: Mapping[str, str] = field(default_factory=dict)
    folder_flag: str | None = None
    model_flag: str | None = None
    counting: Literal["session", "gemini", "last request"] = "session"
    """What its token figures cover."""

    def settings_in(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        home = Path(env.get("HOME") or Path.home())
        return tuple(
            Path(env.get(variable) or home / default, name) for variable, default, name in self.settings
        )


_XDG = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
_GEMINI = Dialect(
    settings=(("GEMINI_CLI_HOME", "", ".gemini"),),
    # Each run has a new workspace, and nobody is there to trust it.
    env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    folder_flag="--include-directories",
    model_flag="--model",
    counting="gemini",
)
_CLAUDE = Dialect(settings=(("CLAUDE_CONFIG_DIR", ".claude", ""), ("CLAUDE_CONFIG_DIR", "", ".claude.json")))
DIALECTS = {
    "gemini": _GEMINI,
    "gemini-cli": _GEMINI,
    "opencode": Dialect(
        settings=tuple((f"XDG_{kind}_HOME", default, "opencode") for kind, default in _XDG.items()),
        counting="last request",
    ),
    "claude-agent-acp": _CLAUDE,
    "claude-code-acp": _CLAUDE,
    "codex-acp": Dialect(settings=(("CODEX_HOME", ".codex", ""),)),
}
_RUNNERS = ("npx", "bunx", "env")


def dialect_of(command: Sequence[str]) -> Dialect:
    """By the program's name, also in `npx -y @scope/NAME@VERSION` and `env A=1 NAME`."""
    names = (Path(word).name.partition("@")[0] for word in command if word[:1] != "-" and "=" not in word)
    return DIALECTS.get(next((name for name in names if name not in _RUNNERS), ""), Dialect())
