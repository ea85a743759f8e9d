"""Recording an event: to the disk first, then into the state, then to those who watch."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import TracebackType

from shearpin.core.errors import ShearpinError
from shearpin.core.events import Activity, Event, Noticed, Resumed, Reviewed, Started
from shearpin.core.state import RunState, fold, replay
from shearpin.loop.review.notifications import secrets
from shearpin.loop.run_folder import RunFolder
from shearpin.system.journal import Journal
from shearpin.system.redactor import Redactor

Observer = Callable[[Event | Activity, RunState], None]
"""It can neither influence nor end a run: what it returns or raises is ignored."""

_WINDING_UP = 20.0


class RunRecorder:
    """Holds the run's lock while it is open."""

    def __init__(
        self, folder: RunFolder, observers: Sequence[Observer] = (), start: Started | None = None
    ) -> None:
        self.folder, self._observers = folder, observers
        # A run that was just stopped, or has just ended, lets go of its lock in a moment.
        leaving = start is None and folder.look()[1].outcome != "running"
        self._journal = Journal(folder.journal, wait=_WINDING_UP if leaving else 0)
        try:
            first = start or (state := folder.state()).start
            self.keys = Redactor(os.environ, Path(first.repo, first.folder), secrets(first.spec))
            # Only this object's state has the spec as it was written, keys and all.
            if start:
                spec = start.spec
                start = start.model_copy(update={"at": time.time(), "spec": self.keys.scrub(spec)})
                self._journal.append(start)
                self.state = replace(replay([start]), spec=spec)
            else:
                self.state = replace(state, spec=self.keys.restore(state.spec))
        except BaseException:
            self._journal.close()
            raise
        # This clock stands still while the machine sleeps, so sleep costs no budget.
        self._zero = time.monotonic() - self.state.elapsed
        if start:
            self._tell(start)

    def __enter__(self) -> "RunRecorder":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._journal.close()
        if self.state.end:
            # Its folder may just have been removed.
            with suppress(OSError, ShearpinError):
                self.folder.brief()

    @property
    def public(self) -> RunState:
        """The state, with no key in its spec."""
        spec = self.state.start.spec.model_copy(update={"budget": self.state.spec.budget})
        return replace(self.state, spec=spec)

    def record(self, event: Event) -> None:
        idle = isinstance(event, Reviewed) or (self.state.end and not isinstance(event, Resumed))
        elapsed = self.state.elapsed if idle else round(time.monotonic() - self._zero, 3)
        event = event.model_copy(update={"at": time.time(), "elapsed": elapsed})
        self._journal.append(event)
        self.state = fold(self.state, event)
        self._tell(event)

    def notice(self, message: str) -> None:
        if (message := self.keys.redact(message)) not in self.state.notices:
            self.record(Noticed(message=message))

    def show(self, activity: str) -> None:
        self._tell(Activity(text=self.keys.redact(activity)))

    def _tell(self, news: Event | Activity) -> None:
        for observer in self._observers:
            with suppress(Exception):
                observer(news, self.public)
