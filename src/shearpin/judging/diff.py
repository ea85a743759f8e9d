"""What a snapshot changed, against the baseline."""

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from shearpin.system.store import Change
from shearpin.system.tree import Tree


@dataclass(frozen=True)
class Diff:
    old: Tree
    new: Tree

    @cached_property
    def changes(self) -> dict[str, Change]:
        return {change.path: change for change in self.old.store.changes(self.old.name, self.new.name)}

    def verb(self, path: str) -> str:
        change = self.changes[path]
        return "added" if not change.old else "deleted" if not change.new else "changed"

    def first_line(self, path: str, mentioning: str = "") -> int | None:
        """The first line that differs, at or after the one that mentions some text."""
        if not self.changes[path].new:
            return None
        old, new = (tree.text(path).splitlines() for tree in (self.old, self.new))
        starts = [
            next((n for n, line in enumerate(lines) if mentioning in line), None) for lines in (old, new)
        ]
        if starts[0] is None or starts[1] is None:
            return (starts[1] or 0) + 1
        pairs = enumerate(zip_longest(old[starts[0] :], new[starts[1] :]), starts[1] + 1)
        return min(next((number for number, (a, b) in pairs if a != b), 1), len(new))
