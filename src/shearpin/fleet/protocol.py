"""What a batch tells a worker, and what the worker and the process of one run tell each other, a line each."""

import json

from pydantic import Field

from shearpin.core.causes import StopRequest
from shearpin.core.record import Record
from shearpin.core.spec import Spec
from shearpin.core.summary import Run
from shearpin.core.usage import Usage
from shearpin.fleet.batch import BatchMember, BatchSettings
from shearpin.fleet.journal_rewind import ReportedSpend


class Assignment(Record):
    terms: BatchSettings
    member: BatchMember
    max_cost: float | None
    """What the batch's budget leaves for the run."""

    @property
    def lease(self) -> float:
        """Seconds. It ends before the server gives the run to another worker."""
        return self.terms.takeover * 0.8

    @property
    def heartbeat_interval(self) -> float:
        """Seconds. Four heartbeats fit in a lease, and Temporal Cloud bills for each."""
        return self.terms.takeover * 0.2

    @property
    def spec(self) -> Spec:
        spec = self.terms.spec
        if self.max_cost is None:
            return spec
        return spec.model_copy(update={"budget": spec.budget.model_copy(update={"max_cost": self.max_cost})})


class JobStart(Record):
    """The worker's first line."""

    assignment: Assignment
    execution: str
    """Temporal's id of this batch or tick, which all attempts share."""
    seen: Run | None
    """The run as the last attempt left it in a heartbeat."""
    until: float
    secret: str = Field(repr=False)
    """What the record is sealed with. It comes through this pipe, so no agent finds it in its environment."""

    def heard(self, run: str) -> ReportedSpend:
        if self.seen and self.seen.run == run:
            return ReportedSpend(self.seen.usage, self.seen.seconds)
        return ReportedSpend(Usage(cost=self.assignment.member.spent or None))


class WorkerMessage(Record):
    """Each later line of the worker's."""

    until: float
    """The end of the lease, on the machine's monotonic clock."""
    stop: StopRequest | None = None


class JobMessage(Record):
    """A line from the run. Its last has a run that has ended, or says why another attempt is needed."""

    run: Run | None = None
    again: str | None = None
    strike: bool = False
    """The remote failed, which a few more attempts may or may not get past."""


def line(record: Record) -> bytes:
    # `json` rather than pydantic, since it can carry file names that are not UTF-8.
    return json.dumps(record.model_dump()).encode() + b"\n"
