"""What the loop needs from an agent.

An agent only says how to start itself and how to read what it prints. The loop owns the process, so
that every agent is timed, logged and killed in the same way.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from shearpin.core.usage import Usage


@dataclass(frozen=True)
class Turn:
    """Where one turn happens. The prompt also arrives on standard input."""

    run: str
    number: int
    workspace: Path
    """The root of the agent's checkout. The process starts there, or in a subfolder of it."""
    exchange: Path
    """A folder outside the workspace, with the prompt, the notes, the question and the checks' logs."""
    env: Mapping[str, str]
    sandboxed: bool = False
    """Shearpin confines the process, so the agent's own sandbox is not needed and may not start."""
    cost_left: float | None = None
    """USD, for an agent that has a limit flag of its own. None when the limit does not bind."""
    guarded: bool = False
    """The base-URL variables in `env` point at the guard, and must win over the agent's own settings."""
    answered_before: bool = False
    """The agent's model has answered in this run, so its settings work and a failure to start is an outage."""
    written_at: Callable[[Path], Path] = field(default=lambda folder: folder, compare=False, repr=False)
    """From one of the agent's settings folders to the place where the files that it writes there can be read."""

    @property
    def prompt(self) -> Path:
        return self.exchange / "prompt.md"

    @property
    def notes(self) -> Path:
        return self.exchange / "notes.md"

    @property
    def question(self) -> Path:
        return self.exchange / "question.md"

    @property
    def usage(self) -> Path:
        return self.exchange / "usage.json"

    def shortened(self, text: str) -> str:
        """The text without the way to the two folders, which tells a person nothing."""
        return text.replace(f"{self.workspace}/", "").replace(f"{self.exchange}/", "")


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: Mapping[str, str]
    settings: tuple[Path, ...] = ()
    """The agent's own files and folders. In a sandbox it can write there, but the user's stay as they are."""
    stdin: Path | None = None
    """A file to put on standard input in place of the prompt."""
    logins: tuple[Path, ...] = ()
    """The files, directly in those folders, whose changes are saved for the user."""


@dataclass(frozen=True)
class Setback:
    """Why a turn could not do its work, from the agent's structured events and never from prose."""

    kind: Literal["quota", "overload", "denied"]
    """A usage limit; a server or network that is failing for now; a permission that was refused."""
    message: str
    resets_at: float | None = None
    """Seconds since the epoch, where the agent says."""


@dataclass(frozen=True)
class Quota:
    """What the agent last said of its subscription's fullest window."""

    used: float | None = None
    """From 0 to 1."""
    resets_at: float | None = None
    overage: bool = False
    """The quota is spent, and requests are being paid for with credits."""


class Transcript(Protocol):
    """Reads one turn's output as it comes. Nothing that an agent prints may make it raise.

    It may also have `runaway`, the reason why the agent's words have degenerated, which ends the turn.
    """

    @property
    def activity(self) -> str:
        """What the agent is doing now, in a few words."""

    @property
    def last_words(self) -> str:
        """The end of what it said."""

    @property
    def fatal(self) -> str | None:
        """Why the agent cannot work at all, and what to do about it. It ends the turn and the run."""

    @property
    def setback(self) -> Setback | None:
        """A `quota` or an `overload` ends the turn, so it is set only once the agent will not get past it."""

    @property
    def quota(self) -> Quota | None: ...

    @property
    def warning(self) -> str | None:
        """For the human, once the turn is over: for example, that the output could not be read."""

    def feed(self, data: bytes, *, stderr: bool) -> None:
        """Take the next chunk of output. Chunks end anywhere, and memory must stay bounded."""

    def usage(self) -> Usage:
        """This turn's spend so far. Asked a few times a second, and once more after `finish`."""

    def finish(self, status: int | None) -> None:
        """The process is gone. `status` is None when Shearpin killed it."""


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    def billing(self, env: Mapping[str, str]) -> str | None:
        """What will be billed, as in "the API key in ANTHROPIC_API_KEY", where that can be known.

        `PWD` in `env` is the folder in which the agent starts, where the project's own settings are.
        """

    def launch(self, turn: Turn) -> Launch: ...

    def transcript(self, turn: Turn) -> Transcript: ...


@runtime_checkable
class Routable(Protocol):
    """An agent that may take its server from somewhere other than the usual variables."""

    def endpoints(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """Those variables, as it would in effect have them. Raises `UsageError` if it cannot be guarded."""
