"""This module compares the files of a snapshot with those of the baseline."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from shearpin.system.git.snapshot_store import ChangedFile, TreeEntry
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import languages
from shearpin.toolchains.source import Source


@dataclass(frozen=True)
class Diff:
    """The changes from the `old` tree to the `new` one. `before` and `after` hold the parsed changed files."""

    old: StoredTree
    new: StoredTree

    @cached_property
    def changes(self) -> dict[str, ChangedFile]:
        """The changed files by path. A change's `old` and `new` are git's hashes, and empty where the file is absent."""
        return {change.path: change for change in self.old.store.list_changes(self.old.name, self.new.name)}

    @cached_property
    def renames(self) -> dict[str, str]:
        """The new path of each deleted file that git recognises as renamed."""
        # Nothing was deleted, so nothing was renamed and git need not be asked.
        if all(change.new for change in self.changes.values()):
            return {}
        # With `-M30%`, git sees a rename if 30% of a file is the same.
        options = ("-z", "--name-status", "-M30%", "--diff-filter=R")
        fields = self.old.store.git.read_fields("diff-tree", "-r", *options, self.old.name, self.new.name)
        # Each rename has three fields: a status, the old path and the new path.
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    @cached_property
    def before(self) -> dict[str, Source]:
        """The parsed old version of each changed file whose language the judge has rules for."""
        return _parse_files(self.old, [path for path, change in self.changes.items() if change.old])

    @cached_property
    def after(self) -> dict[str, Source]:
        """The parsed new version of each changed file whose language the judge has rules for."""
        return _parse_files(self.new, [path for path, change in self.changes.items() if change.new])

    @cached_property
    def newly_used_names(self) -> set[str]:
        """The names that some changed file uses more often than it did."""
        names: set[str] = set()
        for path, new in self.after.items():
            old_counts = self.before[path].name_counts if path in self.before else Counter()
            names.update(new.name_counts - old_counts)
        return names

    def describe_change(self, path: str) -> str:
        change = self.changes[path]
        if not change.old:
            return "added"
        if not change.new:
            return "deleted"
        return "changed"

    def get_original(self, path: str) -> TreeEntry | None:
        """Return the baseline's version of a file, for use in an overlay. Return None if the file is new."""
        change = self.changes[path]
        if not change.old:
            return None
        return TreeEntry(change.old_mode, change.old)

    def is_reformatted(self, path: str) -> bool:
        """Return whether a source file changed only in its layout, quotes and comments."""
        old, new = self.before.get(path), self.after.get(path)
        if old is None or new is None:
            return False
        return all(before == after for before, after in zip_longest(old.iterate_shape(), new.iterate_shape()))

    def find_changed_line(self, path: str, mentioning: str = "") -> int | None:
        """Return the number of the first line that differs, at or after the first line that contains `mentioning`.

        If that finds no line, return the first line of the whole file that differs. Return None for a deleted file.
        """
        if not self.changes[path].new:
            return None
        old, new = (tree.text(path).split("\n") for tree in (self.old, self.new))
        old_start, new_start = _find_text(old, mentioning), _find_text(new, mentioning)
        if new_start is None:
            return self.find_changed_line(path)
        if old_start is None:
            return new_start + 1
        pairs = zip_longest(old[old_start:], new[new_start:])
        for number, (old_line, new_line) in enumerate(pairs, new_start + 1):
            if old_line != new_line:
                return min(number, len(new))
        if mentioning:
            return self.find_changed_line(path)
        return 1


def _find_text(lines: list[str], text: str) -> int | None:
    return next((index for index, line in enumerate(lines) if text in line), None)


def _parse_files(tree: StoredTree, paths: list[str]) -> dict[str, Source]:
    paths = [path for path in paths if languages.find_language(path)]
    tree.load(paths)
    return {path: source for path in paths if (source := languages.parse(path, tree.text(path)))}
