"""This module runs any shell command as the agent. Neither its exit status nor its output decides the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from shearpin.agents.output import OutputTail
from shearpin.agents.protocol import Launch, Quota, Setback, Transcript, Turn
from shearpin.agents.runaway import PlainOutputMonitor
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.files import read_untrusted
from shearpin.system.known_agents.record import KnownAgent

_MAX_USAGE_FILE_BYTES = 64 * 1024

N = TypeVar("N", int, float)


@dataclass(frozen=True)
class CommandAgent:
    command: str
    name: str = "command"
    known_agents: Sequence[KnownAgent] = ()
    """The agents that the command may start."""

    def billing(self, env: Mapping[str, str]) -> str | None:
        """Return None, because nothing says which account an unknown command bills."""
        return None

    def launch(self, turn: Turn) -> Launch:
        # The command may start any known agent, so give it the folders and logins of every agent that the
        # user has set up. An agent is taken to be set up if the folder for its logins exists.
        in_use = [agent for agent in self.known_agents if agent.folder.locate(turn.env).is_dir()]
        settings = tuple(folder for agent in in_use for folder in agent.locate_folders(turn.env))
        logins = tuple(login for agent in in_use for login in agent.locate_refreshed_logins(turn.env))
        return Launch(["/bin/sh", "-c", self.command], turn.env, settings, logins=logins)

    def transcript(self, turn: Turn) -> Transcript:
        return CommandTranscript(usage_file=turn.usage)


class CommandTranscript:
    """Follows one turn of a command, whose output has no known format.

    The command may report its spend by writing JSON with `tokens` and `cost` to `usage_file`.
    """

    def __init__(self, usage_file: Path) -> None:
        self.fatal: str | None = None
        self.setback: Setback | None = None
        self.quota: Quota | None = None
        self.warning: str | None = None
        self._usage_file = usage_file
        self._usage = Usage()
        self._output, self._output_monitor = OutputTail(), PlainOutputMonitor()

    @property
    def runaway(self) -> str | None:
        return self._output_monitor.runaway

    @property
    def activity(self) -> str:
        return self._output.get_last_line()

    @property
    def last_words(self) -> str:
        return self._output.get_clean_text()

    def feed(self, data: bytes, *, stderr: bool) -> None:
        self._output.add(data)
        self._output_monitor.add(data)

    def usage(self) -> Usage:
        # Keep the highest figures seen so far. The file may be half written, and an agent must not be able to
        # lower its spend by rewriting the file.
        report = JsonObject.parse(read_untrusted(self._usage_file, _MAX_USAGE_FILE_BYTES))
        self._usage = Usage(
            tokens=_find_highest(self._usage.tokens, report.count("tokens")),
            cost=_find_highest(self._usage.cost, report.cost("cost")),
        )
        return self._usage

    def finish(self, status: int | None) -> None:
        pass


def _find_highest(*figures: N | None) -> N | None:
    return max((figure for figure in figures if figure is not None), default=None)
