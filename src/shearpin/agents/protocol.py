"""This module defines what the loop needs from an agent.

An agent only says how to start itself and how to read what it prints. The loop owns the process, so that
every agent is timed, logged and killed in the same way.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from shearpin.core.usage import Usage


@dataclass(frozen=True)
class Turn:
    """The folders and settings of one turn. The prompt also arrives on standard input."""

    run: str
    number: int
    """The turn's number, from 1. It is 0 when an agent is called to write the exam's hidden tests."""
    workspace: Path
    """The root of the agent's checkout. The process starts there, or in a subfolder of it."""
    exchange: Path
    """A folder outside the workspace, with the prompt, the notes, the question and the checks' logs."""
    env: Mapping[str, str]
    sandboxed: bool = False
    """True if Shearpin confines the process. The agent's own sandbox is then not needed, and may fail to start."""
    cost_left: float | None = None
    """The remaining budget in USD, for an agent that has a limit flag of its own. None if no cost limit applies."""
    guarded: bool = False
    """True if the base-URL variables in `env` point at the guard, Shearpin's proxy. They must then win over any settings."""
    answered_before: bool = False
    """True if the agent's model has answered in this run. Its settings then work, so a failed start is an outage."""
    written_at: Callable[[Path], Path] = field(default=lambda folder: folder, compare=False, repr=False)
    """Given one of the agent's settings folders, returns where the agent's writes to it really land.

    A sandbox redirects those writes. Without a sandbox, the result is the folder itself.
    """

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
    def summary(self) -> Path:
        return self.exchange / "summary.md"

    @property
    def launcher(self) -> Path:
        """A script that starts Shearpin, whatever the agent's PATH is."""
        return self.exchange / "shearpin"

    @property
    def usage(self) -> Path:
        return self.exchange / "usage.json"

    def shortened(self, text: str) -> str:
        """Return the text without the paths of the workspace and the exchange folder, which tell a person nothing."""
        return text.replace(f"{self.workspace}/", "").replace(f"{self.exchange}/", "")


@dataclass(frozen=True)
class Launch:
    """The command line and environment that start an agent for one turn."""

    argv: list[str]
    env: Mapping[str, str]
    settings: tuple[Path, ...] = ()
    """The agent's own files and folders. In a sandbox it can write to them without changing the user's copies."""
    stdin: Path | None = None
    """A file to put on standard input in place of the prompt."""
    logins: tuple[Path, ...] = ()
    """The login files, directly inside the `settings` folders. A sandbox copies changes to them back to the user."""


@dataclass(frozen=True)
class Setback:
    """The reason why a turn could not do its work. It comes from the agent's structured events, never from prose."""

    kind: Literal["quota", "overload", "denied"]
    """A usage limit was reached, a server or network is failing for now, or a permission was refused."""
    message: str
    resets_at: float | None = None
    """The time at which to try again, in seconds since the epoch, if the agent gives one."""


@dataclass(frozen=True)
class Quota:
    """The agent's latest report on the fullest usage window of its subscription."""

    used: float | None = None
    """The share of the window that has been used, from 0 to 1."""
    resets_at: float | None = None
    overage: bool = False
    """True if the quota is spent, and requests are being paid for with credits."""


class Transcript(Protocol):
    """Reads one turn's output as it arrives. Nothing that an agent prints may make it raise an exception.

    It may also have a `runaway` attribute, with a reason if the agent's text repeats itself endlessly. That ends
    the turn.
    """

    @property
    def activity(self) -> str:
        """A few words on what the agent is doing now."""

    @property
    def last_words(self) -> str:
        """The end of what the agent said."""

    @property
    def fatal(self) -> str | None:
        """The reason why the agent cannot work at all, and what to do about it. This ends the turn and the run."""

    @property
    def setback(self) -> Setback | None:
        """The turn's setback. A `quota` or `overload` ends the turn, so set it only once the agent cannot recover."""

    @property
    def quota(self) -> Quota | None: ...

    @property
    def warning(self) -> str | None:
        """A warning for the user once the turn is over, for example that the output could not be read."""

    def feed(self, data: bytes, *, stderr: bool) -> None:
        """Take the next chunk of output. A chunk may end anywhere, and memory use must stay bounded."""

    def usage(self) -> Usage:
        """Return this turn's spend so far. This is called a few times a second, and once more after `finish`."""

    def finish(self, status: int | None) -> None:
        """Handle the end of the process. `status` is None if Shearpin killed it."""


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    def billing(self, env: Mapping[str, str]) -> str | None:
        """Return what will be billed, as in "the API key in ANTHROPIC_API_KEY", or None if that is unknown.

        `PWD` in `env` is the folder in which the agent starts, where the project's own settings are.
        """

    def launch(self, turn: Turn) -> Launch: ...

    def transcript(self, turn: Turn) -> Transcript: ...


@runtime_checkable
class Routable(Protocol):
    """An agent that may take its server's address from somewhere other than the usual base-URL variables."""

    def endpoints(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """Return the base-URL variables with the values that are in effect for this agent.

        Raise `UsageError` if the agent's traffic cannot be sent through the guard.
        """
