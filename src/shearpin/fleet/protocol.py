"""Define the messages from a batch to a worker, and the lines of JSON between a worker and its job.

A job is the process in which a worker does one run. It may work only while it holds a lease, which the worker
keeps extending. After `takeover` seconds with no heartbeat, Temporal gives the run to another worker.
"""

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
    """The input of the activity that does one run."""

    terms: BatchSettings
    """The batch's settings. Temporal's history stores them under this name."""
    member: BatchMember
    max_cost: float | None
    """What the batch's budget leaves for the run."""

    @property
    def lease(self) -> float:
        """The length of a lease in seconds. It ends before the server gives the run to another worker."""
        return self.terms.takeover * 0.8

    @property
    def heartbeat_interval(self) -> float:
        """The seconds between heartbeats. Four fit in a lease. Temporal Cloud charges for each, so no more
        are sent.
        """
        return self.terms.takeover * 0.2

    @property
    def spec(self) -> Spec:
        spec = self.terms.spec
        if self.max_cost is None:
            return spec
        return spec.model_copy(update={"budget": spec.budget.model_copy(update={"max_cost": self.max_cost})})


class JobStart(Record):
    """The first message from a worker to its job."""

    assignment: Assignment
    execution: str
    """Temporal's id of this batch or tick, which all attempts share."""
    last_known_run: Run | None
    """The run as the last attempt left it in a heartbeat."""
    lease_end: float
    secret: str = Field(repr=False)
    """The secret that encrypts the run's record, which is its saved state on the repository's remote.

    The secret is sent through the pipe, so that no agent can find it among the environment variables.
    """

    def find_reported_spend(self, run: str) -> ReportedSpend:
        """Return what this run had spent at its last heartbeat or, if it sent none, in earlier batches."""
        if self.last_known_run and self.last_known_run.run == run:
            return ReportedSpend(self.last_known_run.usage, self.last_known_run.seconds)
        return ReportedSpend(Usage(cost=self.assignment.member.spent or None))


class WorkerMessage(Record):
    """Each later message from a worker to its job."""

    lease_end: float
    """The end of the lease, on the machine's monotonic clock."""
    stop: StopRequest | None = None


class JobMessage(Record):
    """A message from a job to its worker. The last one has a run that has ended, or a reason for another attempt."""

    run: Run | None = None
    retry_reason: str | None = None
    remote_failed: bool = False
    """True if the repository's remote failed. After a few such failures, the run is given up."""


def encode_line(record: Record) -> bytes:
    # `json` is used and not pydantic's encoder, because only `json` can carry file names that are not UTF-8.
    return json.dumps(record.model_dump()).encode() + b"\n"
