"""This module defines `Proposal`: the changes to tests and checks that a turn was refused for.

A person's consent covers exactly one proposal. `judging/consent` works it out.

A test snapshot is an expected output that a tool such as Jest saves for a test. The fields named
`snapshot_...` are about those, and not about Shearpin's snapshots of the files.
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
    """The name of the test or test snapshot that contains the lines, if that is known."""
    old: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    note: str = ""
    """What the lines cannot show, such as "deleted" or "binary"."""
    times: int = 1
    """How many test snapshots changed in this same way."""


class ChangeListing(Record):
    """The old and new expectations of a proposal, cut to a readable length."""

    changes: tuple[ChangedExpectation, ...] = ()
    snapshot_count: int = 0
    snapshot_files: str = ""
    """The names of the first few files that contain the changed test snapshots."""
    snapshot_changes: tuple[ChangedExpectation, ...] = ()
    """The most frequent changes to the test snapshots."""
    is_complete: bool = True


class Proposal(Record):
    old_tree: str
    """The git tree of the reference when the turn was judged. No turn may weaken the reference's tests."""
    new_tree: str
    """`old_tree` plus the turn's tests, test data, check settings and CI files, but not its source code."""
    refused: tuple[str, ...]
    """What the turn was refused for changing. Each item is a test's id or, failing that, a path."""
    other_rules: tuple[str, ...] = ()
    """The rules that the turn broke too, and that no consent can lift."""
    listing: ChangeListing = Field(default_factory=ChangeListing)
