"""A standing loop while one process holds it: what it was asked to do, and its memory."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.core.repeat_spec import Repeat
from shearpin.core.spec import Spec
from shearpin.core.standing import Memory
from shearpin.loop import notifying
from shearpin.loop.driver import explain
from shearpin.loop.ledger import Observer
from shearpin.loop.standing import tracking
from shearpin.loop.standing.book import Book
from shearpin.system.keys import Keys
from shearpin.system.repository import Repository


@dataclass(frozen=True)
class Order:
    spec: Spec
    cwd: Path
    own: Sequence[Agent] | None
    observers: Sequence[Observer]
    tell: Callable[[str], None]
    by_hand: bool
    """A person is there, so the spec need not have been accepted."""


class Post:
    def __init__(self, order: Order, repo: Repository, book: Book) -> None:
        spec = order.spec
        assert spec.repeat
        self.order, self.book = order, book
        self.repeat: Repeat = spec.repeat
        self.keys = Keys(os.environ, order.cwd, notifying.secrets(spec))
        goal, repeat = self.keys.redact(spec.goal), self.keys.scrub(spec.repeat)
        known = book.read() or Memory(
            repo=str(repo.root), source=spec.source, goal=goal, repeat=repeat, commit=repo.head()
        )
        self.memory = tracking.caught_up(known.model_copy(update={"goal": goal, "repeat": repeat, "why": ""}))

    @property
    def repo(self) -> Repository:
        """Anew each time, since its settings may change over the weeks."""
        return Repository(Path(self.memory.repo))

    def update(self, **facts: object) -> None:
        self.memory = self.memory.model_copy(update=facts)

    def catch_up(self) -> None:
        self.memory = tracking.pruned(tracking.caught_up(self.memory), time.time())

    def save(self, **facts: object) -> None:
        """A full disk does not end the loop. It starts no run, though: each tick begins with a strict write."""
        self.update(**facts)
        try:
            self.book.write(self.memory)
        except OSError as error:
            self.tell(f"The loop's state could not be saved: {explain(error)}")

    def tell(self, line: str) -> None:
        self.order.tell(self.keys.redact(line))

    def announce(self, state: str, title: str, body: str) -> None:
        """One notice for each change of state. One that reached no one is tried again at the next tick."""
        if state == self.memory.told:
            return
        spec = self.order.spec
        failures = notifying.notify(spec, f"{self.repo.root.name}: {title}", f"{body}\n\nGoal: {spec.goal}")
        for failure in failures:
            self.tell(failure)
        if len(failures) < len(spec.review.notify) or not failures:
            self.save(told=state)
