"""This module recognises a private function that nothing needs. Deleting one is a right way to be rid of its errors."""

import re

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.baseline_errors import collect_body_names, find_successors
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import languages
from shearpin.toolchains.source import Definition, Source, descend

_PROSE_SUFFIXES = (".md", ".rst", ".txt", ".adoc")
_NAME_PREFIX = compile_lazily(r"_*[a-zA-Z][a-z0-9]*_?")
"""Matches the first word of a name, such as `_on_` in `_on_save`, or `handle` in `handleSave`."""
_MAX_CALLER_DEPTH = 10


def is_removed_as_unused(
    context: BoundaryContext, old: Source, line: int | None, stub_names: frozenset[str]
) -> bool:
    """Return whether a line of the baseline lay in a private function that was deleted, and that nothing
    needs.

    Nothing needs the function if each of its callers was also deleted as unneeded, or now does the work
    in another way. A caller does not do the work if it only dropped the call, or replaced the call with a
    placeholder. `stub_names` are the names that a placeholder uses, such as `NotImplementedError`.
    """

    def is_unneeded(source: Source, function: Definition, callees: frozenset[str]) -> bool:
        """`callees` names the deleted functions whose callers were followed to reach this one."""
        name = function.short_name
        new = context.diff.after.get(source.path)
        is_still_there = source.path not in context.diff.changes or (new and name in new.name_counts)
        if (
            is_still_there
            or len(callees) > _MAX_CALLER_DEPTH
            or not source.language.is_private(function.node)
        ):
            return False
        if _may_be_called_by_name(source, name) or _find_uses(context.diff.new, name, source.path):
            return False
        for using_file, use_line in _find_uses(context.diff.old, name, source.path):
            caller = using_file.find_definition(use_line) if using_file else None
            if not using_file or not caller:
                return False
            if caller.short_name in (*callees, name) or _does_new_work(
                context, using_file, caller, stub_names
            ):
                continue
            if not is_unneeded(using_file, caller, callees | {name}):
                return False
        return True

    enclosing = (item for item in old.definitions if item.first_line <= (line or 0) <= item.last_line)
    return any(is_unneeded(old, function, frozenset()) for function in enclosing)


def _does_new_work(
    context: BoundaryContext, old: Source, caller: Definition, stub_names: frozenset[str]
) -> bool:
    """Return whether the function that `caller` has become in the snapshot uses a name that is new to it."""
    if old.path not in context.diff.changes:
        return False
    old_names = collect_body_names(old, caller.node) | stub_names
    successors = find_successors(context, old, caller)
    return any(collect_body_names(item.source, item.definition.node) - old_names for item in successors)


def _may_be_called_by_name(source: Source, name: str) -> bool:
    """Return whether the file may build the name as it runs, as `getattr(self, "_on_" + event)` does."""
    prefix = _NAME_PREFIX.match(name)
    return bool(prefix and re.search(rf"[\"'`]{prefix[0]}([\"'`{{%]|\$\{{)", source.text))


def _find_uses(tree: StoredTree, name: str, defining_path: str) -> list[tuple[Source | None, int]]:
    """Return the file and line of each mention of a function, outside comments and prose.

    The file is None if its language has no rules. `defining_path` is the file that defines the function.
    """
    uses: list[tuple[Source | None, int]] = []
    word = rf"(^|\W){re.escape(name)}(\W|$)"
    for path in tree.find_files_with([name]):
        source = languages.parse(path, tree.text(path))
        if source is None:
            if not path.endswith(_PROSE_SUFFIXES):
                uses.append((None, 0))
        # Skip another file that defines a function of the same name, because its mentions refer to that
        # function.
        elif path == defining_path or all(function.short_name != name for function in source.definitions):
            mentions = (
                node for node in descend(source.root) if node.is_leaf() and re.search(word, node.text())
            )
            uses += [
                (source, node.range().start.line + 1) for node in mentions if "comment" not in node.kind()
            ]
    return uses
