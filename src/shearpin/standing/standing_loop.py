"""A standing loop while one process holds it: what it was asked to do, and its memory."""

import os
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.loop.context import RunContext
from shearpin.loop.driver import explain
from shearpin.loop.review import notifications
from shearpin.standing import run_history
from shearpin.standing.state import LoopState
from shearpin.standing.store import LoopStore
from shearpin.system import time_zone
from shearpin.system.git.repository import Repository
from shearpin.system.redactor import Redactor

_RETRY = 90.0
"""Seconds. Long enough for the rate policy's breaker to close, which every attempt keeps open."""


@dataclass(frozen=True)
class LoopRequest:
    spec: Spec
    context: RunContext
    by_hand: bool
    """A person is there, so the spec need not have been accepted."""
    name: str | None = None
    """The loop's id, where that does not come from its file."""
    batch: str | None = None
    """The fleet's schedule that it is a part of."""


class StandingLoop:
    def __init__(self, order: LoopRequest, repo: Repository, book: LoopStore) -> None:
        spec = order.spec
        assert spec.repeat
        self.order, self.book = order, book
        self.repeat = spec.repeat.model_copy(update={"timezone": spec.repeat.timezone or time_zone.local()})
        self.keys = Redactor(os.environ, order.context.cwd, notifications.secrets(spec))
        goal, repeat = self.keys.redact(spec.goal), self.keys.scrub(self.repeat)
        known = book.read() or LoopState(
            repo=str(repo.root), source=spec.source, goal=goal, repeat=repeat, commit=repo.head()
        )
        afresh = {"goal": goal, "repeat": repeat, "why": "", "stop_cause": None}
        self.memory = run_history.caught_up(known.model_copy(update=afresh))

    @property
    def repo(self) -> Repository:
        """Anew each time, since its settings may change over the weeks."""
        return Repository(Path(self.memory.repo))

    def update(self, **facts: object) -> None:
        self.memory = self.memory.model_copy(update=facts)

    def catch_up(self) -> None:
        self.memory = run_history.pruned(run_history.caught_up(self.memory), time.time())

    def save(self, **facts: object) -> None:
        """A full disk does not end the loop. It starts no run, though: each tick begins with a strict write."""
        self.update(**facts)
        try:
            self.book.write(self.memory)
        except OSError as error:
            self.tell(f"The loop's state could not be saved: {explain(error)}")

    def tell(self, line: str) -> None:
        self.order.context.tell(self.keys.redact(line))

    def clock(self, at: float) -> str:
        return f"{datetime.fromtimestamp(at, self.repeat.zone):%Y-%m-%d %H:%M:%S %Z}"

    def announce(self, state: str, title: str, body: str) -> None:
        """One notice for each change of state. One that reached no one is tried again at a later tick."""
        spec, memory, now = self.order.spec, self.memory, time.time()
        if state == memory.told or sum(0 <= now - at < _RETRY for at in memory.undelivered) > 1:
            return
        # The count tells a relapse from a repeat, which the duplicate policy would withhold.
        lines = (body, f"Goal: {one_line(spec.goal, 300)}", f"Tick {memory.ticks} of {self.book.id}")
        failures = notifications.notify(spec, f"{self.repo.root.name}: {title}", "\n".join(lines))
        for failure in failures:
            self.tell(failure)
        if failures and len(failures) >= len(spec.review.notify):
            self.save(undelivered=(*memory.undelivered[-1:], now))
        else:
            self.save(told=state, undelivered=())
