"""What the loop needs from an agent.

An agent only says how to start itself and how to read what it prints. The loop owns the process, so
that every agent is timed, logged and killed in the same way.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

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


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: Mapping[str, str]


class Transcript(Protocol):
    """Reads one turn's output as it comes. Nothing that an agent prints may make it raise."""

    @property
    def activity(self) -> str:
        """What the agent is doing now, in a few words."""

    @property
    def last_words(self) -> str:
        """The end of what it said."""

    @property
    def fatal(self) -> str | None:
        """Why the agent cannot work at all, and what to do about it. It ends the turn and the run."""

    def feed(self, data: bytes, *, stderr: bool) -> None:
        """Take the next chunk of output. Chunks end anywhere, and memory must stay bounded."""

    def usage(self) -> Usage:
        """This turn's spend so far. Asked a few times a second, and once more after `finish`."""

    def finish(self, status: int | None) -> None:
        """The process is gone. `status` is None when Shearpin killed it."""


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    def launch(self, turn: Turn) -> Launch: ...

    def transcript(self, turn: Turn) -> Transcript: ...
