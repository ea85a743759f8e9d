"""This module records one call of an agent while it lasts: its start, its spend and its activity."""

from typing import Protocol

from shearpin.core.events import ExaminerSpent, ExaminerStarted, RecordedQuota, Spent, TurnStarted
from shearpin.core.usage import Usage
from shearpin.loop.recorder import RunRecorder


class CallRecorder(Protocol):
    @property
    def name(self) -> str:
        """The words for this call in a message, such as `turn 3`."""

    @property
    def usage(self) -> Usage:
        """The spend that was last recorded."""

    def record_start(self) -> None: ...

    def record_usage(self, usage: Usage) -> None: ...

    def show_activity(self, activity: str) -> None: ...

    def share_quota(self, own_report: RecordedQuota | None) -> RecordedQuota | None:
        """Tell the agent's other calls about this call's quota, and return the report to obey."""

    def is_cancelled(self) -> bool:
        """Return True if the call must end for a reason that is not in the run's state."""


class SingleCallRecorder:
    """Records the only call that is under way: a turn with one attempt, or the examiner's call."""

    def __init__(self, recorder: RunRecorder, start: TurnStarted | ExaminerStarted) -> None:
        self._recorder, self._start = recorder, start
        self.usage = Usage()
        self.name = "the examiner's call"
        if isinstance(start, TurnStarted):
            self.name = f"turn {start.turn}"

    def record_start(self) -> None:
        self._recorder.record(self._start)

    def record_usage(self, usage: Usage) -> None:
        self.usage = usage
        if isinstance(self._start, TurnStarted):
            self._recorder.record(Spent(turn=self._start.turn, usage=usage))
        else:
            self._recorder.record(ExaminerSpent(usage=usage))

    def show_activity(self, activity: str) -> None:
        self._recorder.show_activity(activity)

    def share_quota(self, own_report: RecordedQuota | None) -> RecordedQuota | None:
        return own_report

    def is_cancelled(self) -> bool:
        return False
