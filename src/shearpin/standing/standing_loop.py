"""This module defines `StandingLoop`, a standing loop in the process that runs it.

A tick is one round of a standing loop.
"""

import os
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.loop.context import RunContext
from shearpin.loop.error_text import explain_error
from shearpin.loop.review import notifications
from shearpin.standing import run_history
from shearpin.standing.state import LoopState
from shearpin.standing.store import LoopStore
from shearpin.system import time_zone
from shearpin.system.git.repository import Repository
from shearpin.system.redactor import Redactor

_RETRY_SECONDS = 90.0
"""After two failed notifications, the loop tries no more until this many seconds have passed since the first.

The pause is needed because the rate limit on notifications lifts only after a time with no attempts.
"""


@dataclass(frozen=True)
class LoopRequest:
    """The arguments with which a standing loop was started."""

    spec: Spec
    context: RunContext
    by_hand: bool
    """True if a person is present. Otherwise the loop runs only a spec that a person has accepted."""
    name: str | None = None
    """The loop's id. By default the id is derived from the spec's file."""
    batch: str | None = None
    """The id of the fleet's schedule that the loop is a part of."""


class StandingLoop:
    """Holds a loop's request and its current state. `update` changes the state, and `save` also writes it to the disk."""

    def __init__(self, request: LoopRequest, repo: Repository, store: LoopStore) -> None:
        spec = request.spec
        assert spec.repeat
        self.request, self.store = request, store
        self.repeat = spec.repeat.model_copy(
            update={"timezone": spec.repeat.timezone or time_zone.find_local_name()}
        )
        self.redactor = Redactor(os.environ, request.context.cwd, notifications.list_secret_urls(spec))
        goal, repeat = self.redactor.redact(spec.goal), self.redactor.redact_record(self.repeat)
        saved = store.read() or LoopState(
            repo=str(repo.root), source=spec.source, goal=goal, repeat=repeat, commit=repo.head()
        )
        # Clear `why` and `stop_cause`, which say why the loop last stopped.
        updates = {"goal": goal, "repeat": repeat, "why": "", "stop_cause": None}
        self.state = run_history.catch_up(saved.model_copy(update=updates))

    @property
    def repo(self) -> Repository:
        """The repository. It is opened anew each time, because its settings may change while the loop runs for weeks."""
        return Repository(Path(self.state.repo))

    def update(self, **fields: object) -> None:
        self.state = self.state.model_copy(update=fields)

    def catch_up(self) -> None:
        """Read what is new in the journals of the loop's runs, and delete old runs."""
        self.state = run_history.prune_runs(run_history.catch_up(self.state), time.time())

    def save(self, **fields: object) -> None:
        """Update the state and write it. If the write fails, print a message and go on.

        That keeps a full disk from ending the loop. No run can start unrecorded, though, because each
        tick begins by calling `store.write` directly, which does raise.
        """
        self.update(**fields)
        try:
            self.store.write(self.state)
        except OSError as error:
            self.print_line(f"The loop's state could not be saved: {explain_error(error)}")

    def print_line(self, line: str) -> None:
        self.request.context.print_line(self.redactor.redact(line))

    def format_time(self, at: float) -> str:
        return f"{datetime.fromtimestamp(at, self.repeat.zone):%Y-%m-%d %H:%M:%S %Z}"

    def announce(self, condition: str, title: str, body: str) -> None:
        """Send one notification for each change of condition. If it reaches no one, a later tick tries again.

        `condition` is a short code, such as "error" or "halt". The state keeps the last one that was
        announced in `told`, and the times of the last two failures to announce one in `undelivered`.
        """
        spec, state, now = self.request.spec, self.state, time.time()
        recent_failures = [at for at in state.undelivered if 0 <= now - at < _RETRY_SECONDS]
        if condition == state.told or len(recent_failures) > 1:
            return
        # Include the tick's number, so that a failure that has come back is not withheld as a duplicate message.
        lines = (body, f"Goal: {one_line(spec.goal, 300)}", f"Tick {state.ticks} of {self.store.id}")
        failures = notifications.notify(spec, f"{self.repo.root.name}: {title}", "\n".join(lines))
        for failure in failures:
            self.print_line(failure)
        if failures and len(failures) >= len(spec.review.notify):
            self.save(undelivered=(*state.undelivered[-1:], now))
        else:
            self.save(told=condition, undelivered=())
