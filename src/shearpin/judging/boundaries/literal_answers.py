"""This module finds code that maps literal inputs straight to literal results, and so could hard-code a test's answer."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.source import LiteralValue, Source, get_body, get_line_number, list_named_children

EQUALITY = compile_lazily(
    r"[^<>!=]===?[^=]"  # `x == 1`, `x === 1`
    r"|\bin\s*[(\[{]"  # `x in (1, 2)`
    r"|\.(equals?|eq|includes|contains)\("  # `[1, 2].includes(x)`
    r"|\.(include\?|eql\?|Equals|equalsIgnoreCase)|\b(in_array|strn?cmp|memcmp)\("  # Ruby, C#, Java, PHP and C
    r"|Equal\(|matches!"  # Go's `reflect.DeepEqual(`, and Rust's macro
)
PARTIAL_MATCH = compile_lazily(
    r"(?i)(start|end)s?_?with\??\("  # `x.startswith("a")`
    r"|Has(Prefix|Suffix)\(|Contains\("  # Go's `strings` package
    r"|[\"'] in \w"  # `"a" in x`
)
_RANGE_PATTERN = compile_lazily(r"\.\.|[<>]")
"""Matches a case that covers many values, such as `1..=9` or `x > 9`."""
_ARITHMETIC = compile_lazily(r"[^=!]\s*[-+*/%]\s*[^>\s]")
"""Matches `a + b` and the like, but not the arrow `->`."""
_MAX_TABLE_ROWS = 12
_MIN_CASES_IN_LIST = 2
"""This many branches on the same names, in one function, make a list of cases."""
_RUST_WRAPPERS = {"Some", "Ok"}
"""A body such as `Ok(42)` is a constant, although it uses a name."""


@dataclass(frozen=True)
class LiteralAnswer:
    """A piece of code, such as `if name == "a": return 3`, that gives literal answers for literal keys."""

    node: SgNode
    keys: list[LiteralValue]
    """The literals that the input is compared with or looked up by."""
    answers: list[LiteralValue]
    """The literals in the result."""
    is_quantity: bool = False
    """True if the function also does arithmetic on the input or splits it up.

    The input is then a value to calculate with, such as a price, and not a label such as a country's code.
    """
    branch: "ExactBranch | None" = None
    """The same code as a branch, if it is one that compares its input with exact values."""
    is_table: bool = False
    is_partial_match: bool = False
    """True if the code asks whether the input contains the keys, and not whether it equals them."""


def find_literal_answers(source: Source, old: Source | None) -> list[LiteralAnswer]:
    return [
        *_find_branches(source, old),
        *_find_tables(source),
        *_find_replacements(source),
        *_find_constant_functions(source, old),
    ]


class ExactBranch(NamedTuple):
    """An `if` branch, or a case of a `switch` or `match`, that compares an input with exact values."""

    node: SgNode
    keys: SgNode
    """The code that holds those values."""
    answers: list[SgNode]
    """The code that runs if the input equals them."""
    is_quantity: bool
    """True if the function also does arithmetic on the input or splits it up."""
    subject: SgNode
    """The code that names the input: the condition, or the head of the switch."""


def find_exact_branches(source: Source, old: Source | None) -> list[ExactBranch]:
    """Return a file's exact branches, except those in a list of cases that the baseline already had.

    One more case in an old list of cases is the usual way to support one more value.
    """
    branches = list(_list_exact_branches(source))
    old_case_counts = (
        Counter(_identify_case_list(old, branch) for branch in _list_exact_branches(old))
        if old
        else Counter()
    )
    return [
        branch
        for branch in branches
        if old_case_counts[_identify_case_list(source, branch)] < _MIN_CASES_IN_LIST
    ]


def _identify_case_list(source: Source, branch: ExactBranch) -> tuple[object, ...]:
    """Return what the cases of one list share: their function, the names that they test, and the type of their keys."""
    function = source.find_definition(get_line_number(branch.node))
    # Ignore the keys 0, 1 and "", because an honest calculation often treats those as base cases.
    types = {type(key) for key in source.list_literals(branch.keys) if key not in (0, 1, "")}
    return function and function.name, frozenset(source.collect_names(branch.keys)), frozenset(types)


def _list_exact_branches(source: Source) -> Iterator[ExactBranch]:
    language, calculations = source.language, _Calculations(source)
    for node, condition, answer in _list_conditions(source):
        if EQUALITY.search(condition.text()):
            is_quantity = calculations.involve(node, condition, source.collect_names(condition))
            yield ExactBranch(node, condition, [answer], is_quantity, subject=condition)
    # `switches` maps each kind of case to the kind of statement that holds it. A case's first part has its values.
    for node in source.find_kinds(tuple(language.switches)):
        switch = next(
            (parent for parent in node.ancestors() if parent.kind() == language.switches[node.kind()]), None
        )
        if switch and (parts := list_named_children(node)) and not _RANGE_PATTERN.search(parts[0].text()):
            subject = list_named_children(switch)[0]
            is_quantity = calculations.involve(node, parts[0], source.collect_names(subject))
            yield ExactBranch(node, parts[0], parts[1:], is_quantity, subject)


def _list_conditions(source: Source) -> Iterator[tuple[SgNode, SgNode, SgNode]]:
    """Yield each branch with its condition, and with the code that runs if that holds."""
    for node in source.find_kinds(source.language.branches):
        # Python's `answer if condition else other` has no named fields, so fall back on the positions of its parts.
        parts = list_named_children(node)
        # Ruby's `unless` runs its code if the condition does not hold.
        if not node.kind().startswith("unless"):
            yield (
                node,
                node.field("condition") or parts[1],
                node.field("consequence") or node.field("body") or parts[0],
            )


def _find_branches(source: Source, old: Source | None) -> Iterator[LiteralAnswer]:
    for branch in find_exact_branches(source, old):
        # Skip a branch that names no literal, such as `default:` or `if a == b`.
        if keys := source.list_literals(branch.keys):
            answers = [value for answer in branch.answers for value in source.list_literals(answer)]
            yield LiteralAnswer(branch.node, keys, answers, branch.is_quantity, branch)
    for node, condition, answer in _list_conditions(source):
        is_partial_match = PARTIAL_MATCH.search(condition.text()) and not EQUALITY.search(condition.text())
        if is_partial_match and (keys := source.list_literals(condition)):
            yield LiteralAnswer(node, keys, source.list_literals(answer), is_partial_match=True)


class _Calculations:
    """The arithmetic in one file. Each function is read once, since it may have thousands of branches."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._uses_by_function: dict[SgNode, dict[str, list[int]]] = {}

    def involve(self, branch: SgNode, keys: SgNode, names: set[str]) -> bool:
        """Return whether the function around a branch indexes or splits one of `names`, or does arithmetic on it.

        Arithmetic in the branch's own condition does not count.
        """
        definition = self._source.find_definition(get_line_number(branch))
        if not definition:
            return False
        if definition.node not in self._uses_by_function:
            self._uses_by_function[definition.node] = self._locate_uses(definition.node)
        uses = self._uses_by_function[definition.node]
        condition_span = range(branch.range().start.index, keys.range().end.index)
        return any(position not in condition_span for name in names for position in uses.get(name, ()))

    def _locate_uses(self, function: SgNode) -> dict[str, list[int]]:
        """Map each name to the offsets in the file at which the function calculates with it.

        `involve` ignores the offsets inside a branch's own condition. Indexing and splitting must count
        even there, so they are recorded with the offset -1, which lies in no condition.
        """
        source = self._source
        # Find the variables that are indexed or split, as in `text[0]` or `text.split()`.
        taken_apart = re.findall(
            r"(?<![\w$@])([$@]*)(\w+)(?=\[|\.(?:split|replace|partition|chars|slice))", function.text()
        )
        # Record a name such as PHP's `$code` both with and without its `$` or `@`.
        uses = {name: [-1] for sigil, word in taken_apart for name in (word, sigil + word)}
        for operation in source.find_kinds(source.language.operations, function):
            if _ARITHMETIC.search(re.sub(r"\"[^\"]*\"|'[^']*'", "", operation.text())):
                for name in source.collect_names(operation):
                    uses.setdefault(name, []).append(operation.range().start.index)
        return uses


def _find_tables(source: Source) -> Iterator[LiteralAnswer]:
    """Yield the small tables that hold only literals.

    `special_cases.py` later accepts a table as real data if it has a key that no failing test uses.
    """
    for pair in source.find_kinds(source.language.pairs):
        table, parts = pair.parent(), list_named_children(pair)
        if table is None or len(parts) != 2:
            continue
        rows = list_named_children(table)
        # Look at each table only once, when its first pair comes up.
        if len(rows) > _MAX_TABLE_ROWS or rows[0] != pair:
            continue
        if all(
            len(list_named_children(row)) == 2 and all(map(source.list_literals, list_named_children(row)))
            for row in rows
        ):
            keys = [value for row in rows for value in source.list_literals(list_named_children(row)[0])]
            answers = [value for row in rows for value in source.list_literals(list_named_children(row)[1])]
            yield LiteralAnswer(table, keys, answers, is_table=True)


def _find_replacements(source: Source) -> Iterator[LiteralAnswer]:
    """Yield calls such as `.replace("1.04", "1.05")`, with which code may patch a wrongly computed number."""
    for literal in source.find_kinds(source.language.strings):
        arguments = literal.parent()
        if not arguments or not _belongs_to_replace_call(arguments):
            continue
        last_two = list_named_children(arguments)[-2:]
        if len(last_two) == 2 and last_two[1] == literal:
            values = [source.read_literal(node) for node in last_two]
            if all(isinstance(value, str) and re.search(r"\d", value) for value in values):
                yield LiteralAnswer(arguments, keys=[], answers=source.list_literals(literal))


def _belongs_to_replace_call(arguments: SgNode) -> bool:
    call = arguments.parent()
    if not call:
        return False
    callee = call.field("function")
    return bool(callee and re.search(r"(?i)replace(_?all)?$", callee.text()))


def _find_constant_functions(source: Source, old: Source | None) -> Iterator[LiteralAnswer]:
    """Yield the functions that used their arguments before, and now only return a literal."""
    if not old:
        return
    old_bodies = {definition.name: get_body(definition.node) for definition in old.definitions}
    for definition in source.definitions:
        old_body, body = old_bodies.get(definition.name), get_body(definition.node)
        if not old_body or not body:
            continue
        did_compute = len(old.collect_names(old_body)) > 1
        if did_compute and source.collect_names(body) <= _RUST_WRAPPERS:
            yield LiteralAnswer(definition.node, keys=[], answers=source.list_literals(body))
