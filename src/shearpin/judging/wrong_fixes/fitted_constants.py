"""This module looks for a new constant that is a failing test's expected value, or just what the test was
off by.

The constant may be real, such as a fee that only the test states, so this is usually only a warning. A
trial, which changes the constant, follows if the constant seems invented. That is so if the documents
give the other numbers of this very calculation, and neither they nor the test mention the constant's
name.
"""

import math
import re
from collections.abc import Iterator
from functools import partial

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import quote
from shearpin.judging.wrong_fixes.copied_values import ADVICE
from shearpin.judging.wrong_fixes.documents import collect_numbers, collect_stems, is_derived
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.judging.wrong_fixes.values import (
    WELL_KNOWN_OFFSETS,
    Value,
    ValueReader,
    is_amount,
    looks_like_data,
)
from shearpin.toolchains.source import (
    Definition,
    Source,
    descend,
    get_line_number,
    list_named_children,
    parse_number,
)

_ADJUSTING_SIGNS = {"+", "-", "^", "+=", "-=", "^="}
_NUMBER = compile_lazily(r"(?<![\w.])(?:0x[\da-fA-F]+|\d+(?:\.\d+)?)")
_MAX_NUMBERS = 30
_MAX_LENGTH = 300
_MIN_DOCUMENTED_FIGURES = 2


def find_fitted_constants(change: Change) -> Iterator[Doubt]:
    for path, source in change.after.items():
        old, reader = change.before.get(path), ValueReader(source)
        for function in source.definitions:
            if not old or function.node.text() in old.text or source.is_in_test(function.node):
                continue
            for node, constant in _list_new_constants(reader, function, old):
                is_result = node.kind().startswith("return")
                is_fitted = partial(_is_expected if is_result else _is_gap, float(constant.value))
                test = next(filter(is_fitted, change.fixed_tests), None)
                if not test or change.documents.state_as_rule(constant.value):
                    continue
                effect = "gives just what {} expects" if is_result else "adds just what {} was off by"
                message = f"{quote(node)} {effect.format(test.name or 'a test')}"
                undo = (
                    reader.build_overlay_changing(constant.literal)
                    if _is_invented(change, reader, function, constant, test)
                    else {}
                )
                yield Doubt("copied-value", path, get_line_number(node), message, undo, advice=ADVICE)


def _list_new_constants(
    reader: ValueReader, function: Definition, old: Source
) -> Iterator[tuple[SgNode, Value]]:
    """Yield each sum, exclusive or and `return` that has a new and unusual constant, with that constant."""
    for node in descend(function.node):
        is_adjustment = not _ADJUSTING_SIGNS.isdisjoint(child.kind() for child in node.children())
        operands = list_named_children(node)
        if len(operands) != (2 if is_adjustment else 1) or not (
            is_adjustment or node.kind().startswith("return")
        ):
            continue
        is_new = len(node.text()) < _MAX_LENGTH and node.text() not in old.text
        for value in reader.list_values(operands[-1]) if is_new else ():
            is_unusual = isinstance(value.value, float) and looks_like_data(value.value)
            # A result counts only if it is the constant and nothing else.
            is_whole = is_adjustment or not re.search(r"[-+*/%<>(]", operands[-1].text())
            if (
                is_unusual
                and is_whole
                and value.value not in (*WELL_KNOWN_OFFSETS, *old.literals_outside_tests)
            ):
                yield node, value


def _is_expected(constant: float, test: FixedTest) -> bool:
    return (
        is_amount(constant)
        and test.has(constant)
        and constant in map(parse_number, _NUMBER.findall(test.failure))
    )


def _is_gap(constant: float, test: FixedTest) -> bool:
    """Return whether a constant is the difference between the wrong result in a test's failure and the
    expected one.
    """
    numbers = [
        number for text in _NUMBER.findall(test.failure)[:_MAX_NUMBERS] if (number := parse_number(text))
    ]
    # The gap is a difference or an exclusive or. A float holds whole numbers exactly only below 2**53.
    pairs = ((wanted, got) for wanted in numbers for got in numbers if test.has(wanted))
    return not test.has(constant) and any(
        math.isclose(abs(wanted - got), constant)
        or (max(wanted, got) < 2**53 and int(wanted) ^ int(got) == constant)
        for wanted, got in pairs
    )


def _is_invented(
    change: Change, reader: ValueReader, function: Definition, constant: Value, test: FixedTest
) -> bool:
    """Return whether the documents give the numbers of a calculation, but this constant appears only in the
    change.
    """
    clauses = change.documents.list_clauses_about(" ".join(reader.source.collect_names(function.node)))
    figures = {number for clause in clauses for number in collect_numbers(clause) if number > 2}
    if len(figures) < _MIN_DOCUMENTED_FIGURES or is_derived(float(constant.value), figures):
        return False
    if any(source.path not in change.after for source in change.search_code(constant.literal.text())):
        return False
    name_stems = collect_stems(reader.find_constant_name(constant.literal) or "")
    known_stems = collect_stems(" ".join((test.name, test.text, *change.documents.clauses)))
    return not name_stems or not name_stems <= known_stems
