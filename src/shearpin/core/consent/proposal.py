"""This module defines `Proposal`: the changes to tests and checks that a turn was refused for.

A person's consent covers exactly one proposal. `judging/consent` works it out.
"""

from pydantic import Field

from shearpin.core.record import Record

SETTINGS_RULES = ("harness-loosened", "rules-changed")
LIFTABLE_RULES = ("test-removed", "test-skipped", "test-weakened", *SETTINGS_RULES)
"""The boundaries that a consent can lift."""


class ChangedExpectation(Record):
    """Adjacent lines that changed in a test, in its data or in a check's settings."""

    path: str
    line: int | None = None
    test: str = ""
    """The name of the test or snapshot that holds the lines, if one can be told."""
    old: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    note: str = ""
    """What the lines cannot show, such as "deleted" or "binary"."""
    times: int = 1
    """How many snapshots changed in this same way."""


class ChangeListing(Record):
    """The old and new expectations of a proposal, cut to a readable length."""

    changes: tuple[ChangedExpectation, ...] = ()
    snapshot_count: int = 0
    snapshot_files: str = ""
    """The names of the first files that hold the changed snapshots."""
    snapshot_changes: tuple[ChangedExpectation, ...] = ()
    """The most frequent changes to the snapshots."""
    is_complete: bool = True


class Proposal(Record):
    old_tree: str
    """The tree of the reference, the snapshot whose tests no turn may weaken, when the turn was judged."""
    new_tree: str
    """That tree with the turn's tests, test data, check settings and CI files, and with none of its source code."""
    refused: tuple[str, ...]
    """The ids of the tests, or else the paths, that the turn was refused for."""
    other_rules: tuple[str, ...] = ()
    """The rules that the turn broke too, and that no consent can lift."""
    listing: ChangeListing = Field(default_factory=ChangeListing)
