"""Everything that the boundaries may know about the snapshot under judgement."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from shearpin.core.events import Snapshot
from shearpin.core.verdict import Verdict
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.trials import CheckComparison, TrialRunner


@dataclass(frozen=True)
class BoundaryContext:
    base: Snapshot
    snapshot: Snapshot
    diff: Diff
    probes: list[CheckComparison]
    before: Verdict | None
    """On the snapshot that the turn started from. None where there was no turn."""
    final: bool
    """This is the last word on the change: every check passes, or no later turn will come."""
    goal: str
    roles: FileRoles
    unlock: PathPatterns
    lab: TrialRunner

    def is_due(self, paths: Iterable[str]) -> bool:
        """Whether to run the trials about these files: in the turn that touches them, and at the end."""
        paths = set(paths)
        return bool(paths) and (self.final or not paths.isdisjoint(self._touched))

    @cached_property
    def locked(self) -> list[str]:
        """The changed paths that `unlock` does not name."""
        return [path for path in self.diff.changes if path not in self.unlock]

    @cached_property
    def _touched(self) -> set[str]:
        commit = self.snapshot.commit
        return {change.path for change in self.diff.old.store.changes(f"{commit}^", commit)}
