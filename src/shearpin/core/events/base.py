"""This module defines the base class of every event, and the snapshot that many events name."""

from shearpin.core.record import Record


class Snapshot(Record):
    commit: str
    tree: str


class JournalEvent(Record):
    at: float = 0
    """The time of the event, in seconds since the epoch."""
    elapsed: float = 0
    """The number of seconds that the run has been working, over all of its resumes."""
