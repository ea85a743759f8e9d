"""This module keeps the last few lines of a live run's activity in a file, for the live page to show."""

import json
from collections import deque

from shearpin.core import events as ev
from shearpin.core.state import RunState
from shearpin.core.text import one_line
from shearpin.loop.run_folder import RunFolder

_MAX_LINES = 4
_EVENTS_THAT_END_A_PHASE = (
    ev.Resumed,
    ev.TurnStarted,
    ev.TurnEnded,
    ev.ExaminerStarted,
    ev.ExaminerEnded,
    ev.Settled,
    ev.Ended,
)


class ActivityFile:
    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.path / "activity.json"
        self._lines: deque[str] = deque(maxlen=_MAX_LINES)
        self._attempt_lines: dict[int, str] = {}
        """The latest line of each attempt that is at work."""

    def observe(self, event: ev.Event | ev.Activity, _state: RunState) -> None:
        """Add a line, which the recorder has redacted, or forget the lines of a phase that is over."""
        if isinstance(event, ev.Activity) and event.text.strip():
            if event.attempt:
                self._attempt_lines[event.attempt] = f"Attempt {event.attempt}: {one_line(event.text)}"
            else:
                self._lines.append(one_line(event.text))
            self._write()
        elif isinstance(event, ev.AttemptEnded):
            self._attempt_lines.pop(event.attempt, None)
            self._write()
        elif isinstance(event, _EVENTS_THAT_END_A_PHASE):
            self._lines.clear()
            self._attempt_lines.clear()
            self._path.unlink(missing_ok=True)

    def read(self) -> tuple[str, ...]:
        try:
            return tuple(map(str, json.loads(self._path.read_bytes())))
        except (OSError, ValueError, TypeError):
            return ()

    def _write(self) -> None:
        lines = [*self._lines, *(line for _, line in sorted(self._attempt_lines.items()))]
        partial = self._path.with_suffix(".partial")
        partial.write_text(json.dumps(lines))
        partial.replace(self._path)
