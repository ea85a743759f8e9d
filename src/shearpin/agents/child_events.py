"""This module starts the built-in agent and the ACP client as child processes, and reads their events.

ACP is the Agent Client Protocol. A child prints its events as one JSON object a line. No process that the
child starts shares its standard output.
"""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Literal, TypeAlias

from shearpin.agents.output import MAX_ACTIVITY, EventSplitter, OutputTail, trim_last_words
from shearpin.agents.protocol import Quota, Setback, Turn
from shearpin.agents.runaway import ModelTextMonitor
from shearpin.core.lenient_json import JsonObject
from shearpin.core.record import Record
from shearpin.core.text import one_line, tail
from shearpin.core.usage import Usage
from shearpin.system import extras

_MAX_MESSAGE_CHARACTERS = 500
# Python's -I flag drops the project's PYTHONPATH and folder. It also drops packages from `pip install
# --user`, so the folders of the packages that are needed are added back.
_CHILD_START_CODE = (
    "import importlib, site, sys; module, job, *roots = sys.argv[1:]; list(map(site.addsitedir, roots)); "
    "importlib.import_module(module).main(job)"
)

Kind: TypeAlias = Literal[
    "doing", "said", "prose", "warning", "fatal", "unavailable", "quota", "overload", "denied"
]
"""The types of event.

`unavailable` ends the run if the agent has never answered in this run. Otherwise it is treated as an outage.

`doing` gives the current activity, `said` a finished message, and `prose` text to check for endless repetition.
`quota`, `overload` and `denied` are setbacks: a spent quota, a failing server and a refused permission.
"""


class EndTurn(Exception):
    """Raised in a child to end its turn. It carries the event that says why."""

    def __init__(self, kind: Kind, text: str, resets_at: float | None = None) -> None:
        super().__init__(text)
        self.kind, self.text, self.resets_at = kind, text, resets_at


def require_extra(library: str, extra: str) -> None:
    extras.require(library, extra, "this agent")


def make_child_command(module: str, job: Record, library: str) -> list[str]:
    """Return the command line that calls a module's `main` with the job as JSON."""
    specs = filter(None, map(importlib.util.find_spec, ("shearpin", "pydantic", library)))
    roots = dict.fromkeys(str(Path(spec.origin).parents[1]) for spec in specs if spec.origin)
    return [sys.executable, "-I", "-c", _CHILD_START_CODE, module, job.model_dump_json(), *roots]


def emit_event(kind: Kind, text: str, resets_at: float | None = None) -> None:
    event: dict[str, object] = {"type": kind, "text": text}
    if resets_at:
        event["resets_at"] = round(resets_at)
    print(json.dumps(event), flush=True)


def emit_spend(usage: Usage) -> None:
    """Report the spend of the whole turn so far."""
    print(json.dumps({"type": "spent", **usage.model_dump(exclude_defaults=True)}), flush=True)


class ChildTranscript:
    """Reads the events that a child prints, in the parent process."""

    def __init__(self, name: str, turn: Turn) -> None:
        self.activity = ""
        self.fatal: str | None = None
        self.setback: Setback | None = None
        self.quota: Quota | None = None
        self.warning: str | None = None
        self._name, self._turn = name, turn
        self._events, self._stderr = EventSplitter(), OutputTail()
        self._usage = Usage()
        self._last_words = ""
        self._has_worked = False
        self._text_monitor = ModelTextMonitor()

    @property
    def runaway(self) -> str | None:
        return self._text_monitor.runaway

    @property
    def last_words(self) -> str:
        return self._last_words or self._stderr.get_clean_text()

    def feed(self, data: bytes, *, stderr: bool) -> None:
        if stderr:
            self._stderr.add(data)
            return
        for event in self._events.add(data):
            self._handle_event(event)

    def usage(self) -> Usage:
        return self._usage

    def finish(self, status: int | None) -> None:
        if not status or self.fatal or self.setback:
            return
        last_lines = self._stderr.get_clean_text().splitlines()[-3:]
        cause = tail(" ".join(last_lines), 400) or f"it exited with status {status}"
        if self._has_worked:
            self.warning = one_line(f"{self._name} crashed: {cause}", _MAX_MESSAGE_CHARACTERS)
        else:
            self._note_failed_start(one_line(f"{self._name} cannot start: {cause}", _MAX_MESSAGE_CHARACTERS))

    def _note_failed_start(self, message: str) -> None:
        if self._turn.answered_before:
            self.setback = Setback("overload", message)
        else:
            self.fatal = message

    def _handle_event(self, event: JsonObject) -> None:
        text = event.text("text")
        match kind := event.text("type"):
            case "spent":
                self._has_worked = True
                self._usage = Usage(
                    tokens=event.count("tokens"), cost=event.cost("cost"), estimated=event.flag("estimated")
                )
            case "prose":
                self._text_monitor.add(text)
            case "doing":
                self._text_monitor.begin()
                self.activity = one_line(self._turn.shortened(text), MAX_ACTIVITY)
            case "said":
                self._has_worked = True
                self._last_words = trim_last_words(text) or self._last_words
            case "warning":
                self.warning = one_line(text, _MAX_MESSAGE_CHARACTERS)
            case "fatal":
                self.fatal = self._last_words = one_line(text, _MAX_MESSAGE_CHARACTERS)
            case "unavailable":
                self._last_words = one_line(text, _MAX_MESSAGE_CHARACTERS)
                self._note_failed_start(self._last_words)
            case "quota" | "overload" | "denied":
                self.setback = Setback(
                    kind, one_line(text, _MAX_MESSAGE_CHARACTERS), event.count("resets_at")
                )
