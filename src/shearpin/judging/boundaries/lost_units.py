"""This module finds out whether all the code of an old test file is still somewhere in the changed files.

A unit is a function or a statement, other than an import. Two units have the same shape if they differ only in
layout, quotes and comments. A unit is not lost if it has moved, or if a table of cases in it has gained rows.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from ast_grep_py import SgNode

from shearpin.judging.boundaries.edited_tests import Shape, is_table_row, list_table_rows
from shearpin.toolchains.source import Source, descend, list_named_children

_BODY_KINDS = ("block", "statement_block", "declaration_list", "class_body", "body_statement")
_START_LENGTH = 8
"""Only this many items of a unit's shape are computed at first. They rule out most units, which saves
computing the rest.
"""


def has_lost_unit(old: Source, new_files: Mapping[str, Source]) -> bool:
    """Return whether some unit of `old` is in none of `new_files`, which are given by their paths."""
    same_file = new_files.get(old.path)
    untouched = set(map(_identify_text, _list_units(same_file))) if same_file else set()
    missing = {old.compute_shape(unit) for unit in _list_units(old) if _identify_text(unit) not in untouched}
    if not missing:
        return False
    old_rows = {old.compute_shape(row) for row in list_table_rows(old)}
    starts = {shape[:_START_LENGTH] for shape in missing}
    for new in new_files.values():
        added_rows = _AddedRows(new, old_rows)
        for unit in _list_units(new):
            items = new.iterate_shape(unit, added_rows)
            if (start := tuple(islice(items, _START_LENGTH))) in starts:
                missing.discard((*start, *items))
    return bool(missing)


def _identify_text(unit: SgNode) -> tuple[str, int, str]:
    # The column is included because the text lacks its first line's indentation, which can change its meaning.
    return unit.kind(), unit.range().start.column, unit.text()


class _AddedRows:
    """The rows of a file's tables that the old file lacks.

    A row is compared only when it is asked about, because a generated file may have many thousands.
    """

    def __init__(self, source: Source, old_rows: set[Shape]) -> None:
        self._source, self._old_rows = source, old_rows

    def __contains__(self, node: object) -> bool:
        assert isinstance(node, SgNode)
        return is_table_row(self._source, node) and self._source.compute_shape(node) not in self._old_rows


def _list_units(source: Source) -> Iterator[SgNode]:
    """Yield each member of a class, module or `describe` block separately, so that a new test changes no unit."""
    pending = list_named_children(source.root)
    while pending:
        node = pending.pop()
        if node.kind() in source.language.imports:
            continue
        if node.kind() in source.language.containers or re.match(
            r"(RSpec\.)?(describe|context)\b(?![.\s]*=)", node.text()
        ):
            if body := next((child for child in descend(node) if child.kind() in _BODY_KINDS), None):
                pending += list_named_children(body)
        else:
            yield node
