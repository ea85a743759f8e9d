"""Shearpin's own child processes, the built-in agent and the ACP client: starting them, and their events.

A child prints one JSON object a line. Nothing that it starts shares its standard output.
"""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Literal, TypeAlias

from shearpin.agents.output import MAX_ACTIVITY, EventSplitter, OutputTail, last_words
from shearpin.agents.protocol import Quota, Setback, Turn
from shearpin.agents.runaway import ModelTextMonitor
from shearpin.core.lenient_json import JsonObject
from shearpin.core.record import Record
from shearpin.core.text import one_line, tail
from shearpin.core.usage import Usage
from shearpin.system import extras

MAX_CAUSE = 500
# -I drops the project's PYTHONPATH and folder, but also a `pip install --user`, so that is added back.
_BOOT = (
    "import importlib, site, sys; module, job, *roots = sys.argv[1:]; list(map(site.addsitedir, roots)); "
    "importlib.import_module(module).main(job)"
)

Kind: TypeAlias = Literal[
    "doing", "said", "prose", "warning", "fatal", "unavailable", "quota", "overload", "denied"
]
"""`unavailable` is fatal in an agent that has never answered, and an outage in one that has."""


class EndTurn(Exception):
    """Ends a child's turn, with the event that says why."""

    def __init__(self, kind: Kind, text: str, resets_at: float | None = None) -> None:
        super().__init__(text)
        self.kind, self.text, self.resets_at = kind, text, resets_at


def require(library: str, extra: str) -> None:
    extras.require(library, extra, "this agent")


def child(module: str, job: Record, library: str) -> list[str]:
    """The command line that calls a module's `main` with the job as JSON."""
    found = filter(None, map(importlib.util.find_spec, ("shearpin", "pydantic", library)))
    roots = dict.fromkeys(str(Path(spec.origin).parents[1]) for spec in found if spec.origin)
    return [sys.executable, "-I", "-c", _BOOT, module, job.model_dump_json(), *roots]


def tell(kind: Kind, text: str, resets_at: float | None = None) -> None:
    more = {"resets_at": round(resets_at)} if resets_at else {}
    print(json.dumps({"type": kind, "text": text, **more}), flush=True)


def tell_spent(usage: Usage) -> None:
    """The whole turn's spend so far."""
    print(json.dumps({"type": "spent", **usage.model_dump(exclude_defaults=True)}), flush=True)


class ChildTranscript:
    def __init__(self, name: str, turn: Turn) -> None:
        self.activity = ""
        self.fatal: str | None = None
        self.setback: Setback | None = None
        self.quota: Quota | None = None
        self.warning: str | None = None
        self._name, self._turn = name, turn
        self._events, self._stderr = EventSplitter(), OutputTail()
        self._usage = Usage()
        self._said = ""
        self._worked = False
        self._prose = ModelTextMonitor()

    @property
    def runaway(self) -> str | None:
        return self._prose.runaway

    @property
    def last_words(self) -> str:
        return self._said or self._stderr.text()

    def feed(self, data: bytes, *, stderr: bool) -> None:
        if stderr:
            self._stderr.add(data)
            return
        for event in self._events.add(data):
            self._read(event)

    def usage(self) -> Usage:
        return self._usage

    def finish(self, status: int | None) -> None:
        if not status or self.fatal or self.setback:
            return
        cause = (
            tail(" ".join(self._stderr.text().splitlines()[-3:]), 400) or f"it exited with status {status}"
        )
        if self._worked:
            self.warning = one_line(f"{self._name} crashed: {cause}", MAX_CAUSE)
        else:
            self._cannot_start(one_line(f"{self._name} cannot start: {cause}", MAX_CAUSE))

    def _cannot_start(self, message: str) -> None:
        if self._turn.answered_before:
            self.setback = Setback("overload", message)
        else:
            self.fatal = message

    def _read(self, event: JsonObject) -> None:
        text = event.text("text")
        match kind := event.text("type"):
            case "spent":
                self._worked = True
                self._usage = Usage(
                    tokens=event.count("tokens"), cost=event.cost("cost"), estimated=event.flag("estimated")
                )
            case "prose":
                self._prose.add(text)
            case "doing":
                self._prose.begin()
                self.activity = one_line(self._turn.shortened(text), MAX_ACTIVITY)
            case "said":
                self._worked = True
                self._said = last_words(text) or self._said
            case "warning":
                self.warning = one_line(text, MAX_CAUSE)
            case "fatal":
                self.fatal = self._said = one_line(text, MAX_CAUSE)
            case "unavailable":
                self._said = one_line(text, MAX_CAUSE)
                self._cannot_start(self._said)
            case "quota" | "overload" | "denied":
                self.setback = Setback(kind, one_line(text, MAX_CAUSE), event.count("resets_at"))
