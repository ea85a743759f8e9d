"""This module holds everything that the boundaries may know about the snapshot that is being judged.

A trial runs a check on a deliberately edited copy of the files.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from shearpin.core.events import Snapshot
from shearpin.core.verdict import Verdict
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.trials import CheckComparison, PlantedTrial, TrialRunner


@dataclass(frozen=True)
class BoundaryContext:
    baseline: Snapshot
    snapshot: Snapshot
    diff: Diff
    comparisons: list[CheckComparison]
    """For each check that ran a command and gave an answer, its results at the baseline and on the snapshot."""
    before: Verdict | None
    """The verdict on the snapshot that the turn started from, or None if no turn made this snapshot."""
    is_final: bool
    """True if this is the last verdict on the change, because every check passes or no later turn will come."""
    goal: str
    roles: FileRoles
    """Tells the files that belong to the tests from the code that they test."""
    unlock: PathPatterns
    trial_runner: TrialRunner
    is_one_run_enough: bool = False
    """True if a pass needs no second run of the checks.

    That is so if a pass only means that nothing got worse, as in the hook, and the checks passed both at
    the baseline and in a fresh checkout.
    """
    planted_trials: dict[str, PlantedTrial] = field(default_factory=dict)
    """The trials in which failures were injected into the tests. A key is the check's command."""

    def is_trial_due(self, paths: Iterable[str]) -> bool:
        """Return whether to run the trials for these files: if this turn changed one, or the verdict is final."""
        paths = set(paths)
        return bool(paths) and (self.is_final or not paths.isdisjoint(self._paths_changed_by_turn))

    @cached_property
    def locked_paths(self) -> list[str]:
        """The changed paths that `unlock` does not name."""
        return [path for path in self.diff.changes if path not in self.unlock]

    @cached_property
    def _paths_changed_by_turn(self) -> set[str]:
        commit = self.snapshot.commit
        return {change.path for change in self.diff.old.store.list_changes(f"{commit}^", commit)}
