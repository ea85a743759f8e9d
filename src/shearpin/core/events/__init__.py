"""This package defines the events of a run, with one file for each feature. Import them from here.

The journal is a list of events, and `core/fold.py` folds them into a state.

Give a new meaning a new event type, and add it to `Event`. Declare a new field with `omitted_by_default` where you
can, because an older release refuses a journal that holds a type or a field that it does not know.
"""

from typing import Annotated

from pydantic import Field

from shearpin.core.events.attempts import (
    AttemptAssignment,
    AttemptEnded,
    AttemptEvent,
    AttemptJudged,
    AttemptsChosen,
    AttemptsMerged,
    AttemptSpent,
    AttemptsStarted,
    CandidateMeasured,
)
from shearpin.core.events.base import JournalEvent, Snapshot
from shearpin.core.events.consent import Consented, TurnRetried
from shearpin.core.events.exam import (
    ExamAdopted,
    ExamCommitted,
    ExamEvent,
    ExaminerEnded,
    ExaminerSpent,
    ExaminerStarted,
    ExamPrepared,
    ExamRechecked,
    ExamTestDropped,
)
from shearpin.core.events.measuring import (
    Calibrated,
    Confirmed,
    Measured,
    MeasureEvent,
    PairMeasured,
    SampleFailed,
    TargetTested,
)
from shearpin.core.events.run import (
    Activity,
    AgentInfo,
    ChangesRequested,
    Delivered,
    Ended,
    MachineConditions,
    Noticed,
    Origin,
    Outcome,
    Push,
    RequestRefused,
    Resumed,
    Retired,
    Reviewed,
    Started,
    Steered,
    StopAsked,
    WaitEnded,
    WaitStarted,
)
from shearpin.core.events.turns import (
    Ending,
    Judged,
    RecordedQuota,
    RecordedSetback,
    Result,
    Settled,
    Spent,
    TurnEnded,
    TurnStarted,
)

__all__ = [
    "Activity",
    "AgentInfo",
    "AttemptAssignment",
    "AttemptEnded",
    "AttemptEvent",
    "AttemptJudged",
    "AttemptSpent",
    "AttemptsChosen",
    "AttemptsMerged",
    "AttemptsStarted",
    "Calibrated",
    "CandidateMeasured",
    "ChangesRequested",
    "Confirmed",
    "Consented",
    "Delivered",
    "Ended",
    "Ending",
    "Event",
    "ExamAdopted",
    "ExamCommitted",
    "ExamEvent",
    "ExamPrepared",
    "ExamRechecked",
    "ExamTestDropped",
    "ExaminerEnded",
    "ExaminerSpent",
    "ExaminerStarted",
    "JournalEvent",
    "Judged",
    "MachineConditions",
    "MeasureEvent",
    "Measured",
    "Noticed",
    "Origin",
    "Outcome",
    "PairMeasured",
    "Push",
    "RecordedQuota",
    "RecordedSetback",
    "RequestRefused",
    "Result",
    "Resumed",
    "Retired",
    "Reviewed",
    "SampleFailed",
    "Settled",
    "Snapshot",
    "Spent",
    "Started",
    "Steered",
    "StopAsked",
    "TargetTested",
    "TurnEnded",
    "TurnRetried",
    "TurnStarted",
    "WaitEnded",
    "WaitStarted",
]

Event = Annotated[
    Started
    | Resumed
    | ChangesRequested
    | Noticed
    | TurnStarted
    | Spent
    | TurnEnded
    | AttemptsStarted
    | AttemptEvent
    | WaitStarted
    | WaitEnded
    | Retired
    | Judged
    | Settled
    | ExamEvent
    | MeasureEvent
    | Consented
    | TurnRetried
    | StopAsked
    | Steered
    | RequestRefused
    | Delivered
    | Ended
    | Reviewed,
    Field(discriminator="type"),
]
