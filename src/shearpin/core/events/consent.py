"""These events are about consent: a person's yes to a refused turn's changes to tests and checks.

The reference is the snapshot whose tests and checks a turn may not weaken.
"""

from typing import Literal

from shearpin.core.events.base import JournalEvent, Snapshot
from shearpin.core.record import omitted_by_default


class Consented(JournalEvent):
    """A person has allowed the changes to tests and checks that a turn was refused for."""

    type: Literal["consented"] = "consented"
    turn: int
    attempt: int | None = omitted_by_default(None)
    """The number of the dropped attempt that made the changes, or None if the turn's own work made them."""
    latest_turn: int
    """The number of the run's latest turn when the consent was given."""
    by: str
    files: dict[str, str]
    """Maps each path to the id of the git blob with its allowed content, or to "" if the file is deleted."""
    old_tree: str
    """The reference's git tree at the consent. An unused consent lapses if the reference changes."""
    reference: Snapshot
    """The new reference, which is the old reference with `files` applied."""


class TurnRetried(JournalEvent):
    """After a consent, a reverted turn's work is offered to the judge again, as a new turn with no agent."""

    type: Literal["turn-retried"] = "turn-retried"
    original: int
    attempt: int | None = omitted_by_default(None)
    """The dropped attempt of `original` whose work this is."""
    snapshot: Snapshot | None
    """The work, on top of the turns that were kept since. None if it conflicts with them, and so makes no turn."""
    changes: dict[str, tuple[str, str]] = {}
    """Each changed file's short hash before and after the work, by its path."""
