"""This module defines what the judge is asked about one snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shearpin.core.events import Snapshot
from shearpin.core.verdict import Verdict


@dataclass(frozen=True)
class JudgeRequest:
    snapshot: Snapshot
    reference: Snapshot
    """The snapshot whose tests, checks and results the boundaries protect. In a run, this is the baseline."""
    before: Verdict | None
    """The verdict on the snapshot that the turn started from, or None if no turn made `snapshot`."""
    is_final: bool
    """True if no later turn will come. The judge then runs every trial, even if the checks fail."""
    oversized: Mapping[str, int] = field(default_factory=dict)
    """The files that were too large to go into the snapshot, with their sizes."""
    pass_means_no_worse: bool = False
    """True if a pass only means that nothing got worse, as in the hook.

    A single run in a fresh checkout may then be enough.
    """

    @classmethod
    def standalone(cls, snapshot: Snapshot, reference: Snapshot) -> "JudgeRequest":
        """Build a request for the final verdict on a snapshot that no turn made."""
        return cls(snapshot, reference, before=None, is_final=True)
