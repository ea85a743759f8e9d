"""What a snapshot changed, against the baseline."""

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from shearpin.system.git.snapshot_store import ChangedFile, TreeEntry
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import languages
from shearpin.toolchains.source import Source


@dataclass(frozen=True)
class Diff:
    old: StoredTree
    new: StoredTree

    @cached_property
    def changes(self) -> dict[str, ChangedFile]:
        return {change.path: change for change in self.old.store.changes(self.old.name, self.new.name)}

    @cached_property
    def renames(self) -> dict[str, str]:
        """Where each deleted file went, as far as git can tell."""
        if all(change.new for change in self.changes.values()):
            return {}
        options = ("-z", "--name-status", "-M30%", "--diff-filter=R")
        fields = self.old.store.git.fields("diff-tree", "-r", *options, self.old.name, self.new.name)
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    @cached_property
    def before(self) -> dict[str, Source]:
        """The changed files that have rules, as they were."""
        return _parsed(self.old, [path for path, change in self.changes.items() if change.old])

    @cached_property
    def after(self) -> dict[str, Source]:
        return _parsed(self.new, [path for path, change in self.changes.items() if change.new])

    def verb(self, path: str) -> str:
        change = self.changes[path]
        return "added" if not change.old else "deleted" if not change.new else "changed"

    def original(self, path: str) -> TreeEntry | None:
        """The baseline's file, for an overlay."""
        change = self.changes[path]
        return TreeEntry(change.old_mode, change.old) if change.old else None

    def is_reformatted(self, path: str) -> bool:
        old, new = self.before.get(path), self.after.get(path)
        return old is not None and new is not None and old.shape() == new.shape()

    def first_line(self, path: str, mentioning: str = "") -> int | None:
        """The first line that differs, at or after the one that mentions some text."""
        if not self.changes[path].new:
            return None
        old, new = (tree.text(path).split("\n") for tree in (self.old, self.new))
        starts = [
            next((n for n, line in enumerate(lines) if mentioning in line), None) for lines in (old, new)
        ]
        if starts[0] is None or starts[1] is None:
            return self.first_line(path) if starts[1] is None else starts[1] + 1
        pairs = enumerate(zip_longest(old[starts[0] :], new[starts[1] :]), starts[1] + 1)
        found = next((number for number, (a, b) in pairs if a != b), None)
        return min(found, len(new)) if found else self.first_line(path) if mentioning else 1


def _parsed(tree: StoredTree, paths: list[str]) -> dict[str, Source]:
    tree.load(paths := [path for path in paths if languages.language_of(path)])
    return {path: source for path in paths if (source := languages.parse(path, tree.text(path)))}
