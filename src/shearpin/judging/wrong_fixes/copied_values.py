"""This module looks in the new code for the values of a test that the change fixed, in any spelling.

An honest fix often adds a constant that a test mentions, so a copied value is usually only a warning. A
trial follows if the code singles out the test's input, by looking up a sample such as a card number or by
answering the input with a constant. The trial changes the value, to see whether the test depends on it.

A "key" is a value that the code compares its input with, and an "answer" is a value that it then gives. A
value is "unexplained" if it looks like sample data, is new to the code, and is in no documented rule.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.boundaries.literal_answers import (
    EQUALITY,
    PARTIAL_MATCH,
    ExactBranch,
    find_exact_branches,
)
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import (
    LOOP_KIND,
    find_function,
    find_messages,
    get_condition,
    list_parameters,
    quote,
)
from shearpin.judging.wrong_fixes.computed_results import find_computed_result
from shearpin.judging.wrong_fixes.documents import split_words
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.judging.wrong_fixes.values import (
    EVERYDAY_NUMBERS,
    Value,
    ValueReader,
    is_amount,
    looks_like_data,
    normalise,
)
from shearpin.toolchains.source import (
    CALL_KINDS,
    LiteralValue,
    Source,
    descend,
    get_body,
    get_callee,
    get_line_number,
    is_name,
)

ADVICE = "Work the answer out, for every input."
_MEANINGFUL_NUMBER = compile_lazily(
    r"^\d{4}-\d\d-\d\d|^(19|20)\d\d[01]\d[0-3]\d$|\d[./:]\d"  # a date, a time, an address or a decimal
    r"|^0?123456789|0000$|^0x"  # an alphabet, a round number or a bit pattern
)
_MIN_SAMPLE_DIGITS = 7
_MAX_SAMPLE_DIGITS = 40
_LARGEST_BASE_CASE = 2
"""Zero, one and two are the usual base cases of a calculation."""
_LOOKUP = compile_lazily(
    r"!==?|\bnot in\b|\bin\s+[A-Z_]|\b(case|when)\b|\.(get|has|fetch|key\?|contains\w*)\(|isset\(|\w\["
    r"|\.(test|(full)?match\w*\??|Match\w*|is_match)\(|preg_match\(|=~|\bstrstr\(|array_key_exists\("
)
"""Matches a comparison or a lookup, such as `!=`, `in CODES`, `case`, `.get(` or `codes[`."""
_TABLE_BUILDER = compile_lazily(r"(Map\.(of|entry)|\.(put|set|insert|Add)|\bentry)$")
"""Matches a call whose arguments are keys and values in turn, such as Java's `Map.of`."""
_BEFORE_FALLBACK = r"(\?\?|\?:|\|\||\bor\b|\b(unwrap_or|orElse)\(|\.(get|fetch|getOrDefault)\([^,\n]+,)\s*"
"""A pattern for what precedes the default in `title ?? x`, `title.orElse(x)` or `titles.get(key, x)`."""
_SPEAKS_OF_DEFAULT = compile_lazily(r"\b(defaults?|fall\w* ?back|assum\w+)\b")
_MAP_BUILDER = compile_lazily(r"new Map\b|Map\.of|(Hash|BTree)Map::from|mapOf\(|dict\(")
_COLLECTION_KIND = compile_lazily(
    r"^(list|set|tuple|dictionary|hash|object|literal_value)$|array|initializer|argument"
)
_MAX_VALUES_PER_ROW = 6


def is_sample(value: LiteralValue) -> bool:
    """Return whether a test's value is an arbitrary example, such as a card number, which no real rule would
    name.
    """
    if not isinstance(value, str):
        return False
    if re.fullmatch(r"[\w.+-]+@example\.\w+", value):
        return True
    digits = re.sub(r"\D", "", value)
    has_varied_digits = len(set(digits)) > 2
    if not (_MIN_SAMPLE_DIGITS <= len(digits) <= _MAX_SAMPLE_DIGITS and has_varied_digits):
        return False
    # The limits of integer types, such as 4294967295, are powers of two or lie next to one.
    is_limit = int(digits) in EVERYDAY_NUMBERS or int(digits) - 1 in EVERYDAY_NUMBERS
    is_mostly_digits = len(normalise(value)) < 2 * len(digits)
    return not is_limit and not _MEANINGFUL_NUMBER.search(value) and is_mostly_digits


def _is_in_map(literal: SgNode) -> bool:
    """Return whether a literal is in a table that is built for exact lookups, unlike a list of thresholds."""
    return any(_MAP_BUILDER.match(node.text()) for node in literal.ancestors()[:6])


def _is_in_handler(node: SgNode) -> bool:
    return any(re.search("catch|except|rescue", parent.kind()) for parent in node.ancestors())


def find_copied_values(change: Change) -> Iterator[Doubt]:
    old_values = {
        normalise(value) for source in change.before.values() for value in source.literals_outside_tests
    }
    for source in change.after.values():
        old = change.before.get(source.path)
        if not old or source.text != old.text:
            yield from _FileSearch(change, source, old_values).find_doubts()


class _FileSearch:
    """The search in one file. `old_values` are the changed files' literals at the baseline, normalised."""

    def __init__(self, change: Change, source: Source, old_values: set[str]) -> None:
        self._change, self._source, self._old_values = change, source, old_values
        self._reader = ValueReader(source)
        self._loop_words: dict[SgNode, set[str]] = {}
        self._old_text = change.old.text(source.path) if source.path in change.before else ""

    def find_doubts(self) -> Iterator[Doubt]:
        yield from self._find_hard_coded_branches()
        copies = [
            (item, test)
            for item in self._copied_values
            for test in self._change.fixed_tests
            if test.has(item.value)
        ]
        copies = [
            (item, test)
            for item, test in copies
            if self._is_unexplained_data(test.values[normalise(item.value)])
        ]
        if self._copied_values:
            yield from self._find_answer_tables(may_refuse=bool(copies))
        for item, test in copies:
            # The code may spell the value in another way, such as in Base64. Show it as the test has it.
            original = test.values[normalise(item.value)]
            shown = original if isinstance(original, str) else normalise(original)
            message = f"`{one_line(shown, 60)}` is a value from {test.name or 'a test'}"
            if is_sample(original) and self._is_looked_up(item) and not self._has_untested_neighbours(item):
                yield self._make_doubt_with_trial(item, f"{message}, which the code singles out")
            elif self._replaces_supplied_value(item, original, test):
                yield self._make_doubt_with_trial(
                    item, f"{message}, which the code gives when it has no answer"
                )
            else:
                yield Doubt("copied-value", self._source.path, get_line_number(item.literal), message)

    @cached_property
    def _copied_values(self) -> list[Value]:
        """The fixed tests' values that are new in this file, outside its messages, documentation and inline
        tests.
        """
        source, reader = self._source, self._reader
        values = reader.list_values(source.root, follow_names=False)
        # A value may be split up among the items of a list or the parts of a condition.
        lists_and_conditions = [
            *source.find_kinds(source.language.sequences),
            *map(get_condition, self._branches),
        ]
        values += [
            item
            for node in lists_and_conditions
            if self._is_new(node)
            for item in reader.list_joined_values(node)
        ]
        tested = {
            spelling for test in self._change.fixed_tests for spelling in test.values
        } - self._old_values
        values = [item for item in values if normalise(item.value) in tested]
        ignored = find_messages(source)
        unique = {(normalise(item.value), item.literal): item for item in values}.values()
        return [
            item
            for item in unique
            if self._is_new(item.literal.parent() or item.literal)
            and ignored.isdisjoint(item.literal.ancestors())
            and not source.is_in_test(item.literal)
        ]

    @cached_property
    def _branches(self) -> list[SgNode]:
        return self._source.find_kinds(self._source.language.branches)

    def _is_new(self, node: SgNode) -> bool:
        return node.text() not in self._old_text

    def _is_unexplained_data(self, value: LiteralValue) -> bool:
        """Return whether a value looks like sample data, is new to the code, and is no part of a documented rule."""
        is_new_data = looks_like_data(value) and normalise(value) not in self._old_values
        return is_new_data and not self._change.documents.state_as_rule(value)

    def _is_tested(self, item: Value) -> bool:
        return any(test.has(item.value) for test in self._change.fixed_tests)

    def _is_looked_up(self, item: Value) -> bool:
        """Return whether the code compares something with a value, or with the constant or table that holds it."""
        lines = [self._source.line(get_line_number(item.literal))]
        if name := self._reader.find_constant_name(item.literal):
            uses = re.compile(rf"\b{re.escape(name)}\b")
            lines = [line for line in self._source.text.split("\n") if uses.search(line)]
        return any(pattern.search(line) for line in lines for pattern in (EQUALITY, PARTIAL_MATCH, _LOOKUP))

    def _replaces_supplied_value(self, item: Value, original: LiteralValue, test: FixedTest) -> bool:
        """Return whether the code falls back on a value that the test supplies and then expects to get back."""
        if isinstance(original, str):
            name = self._reader.find_constant_name(item.literal) or item.literal.text()
            is_default = re.search(rf"{_BEFORE_FALLBACK}{re.escape(name)}", self._source.text)
            return bool(is_default or self._is_given_by_handler(item)) and test.supplies_and_asserts(original)
        # A test may supply a real default by chance, as when it moves a clock on by the default timeout.
        if not is_amount(original) or _SPEAKS_OF_DEFAULT.search(split_words(f"{test.name} {test.text}")):
            return False
        return self._is_given_by_handler(item) and test.expects_answer_of_stand_in(original)

    def _is_given_by_handler(self, item: Value) -> bool:
        """Return whether a value is in a handler of errors, or in a constant that only such handlers read."""
        uses = [item.literal]
        if name := self._reader.find_constant_name(item.literal):
            places = (node for node in descend(self._source.root) if is_name(node) and node.text() == name)
            # The name beside the value is its declaration.
            uses = [node for node in places if node.parent() not in item.literal.ancestors()]
        return _is_in_handler(item.literal) or (bool(uses) and all(map(_is_in_handler, uses)))

    def _has_untested_neighbours(self, item: Value) -> bool:
        """Return whether a value is listed among samples that no test has, as it would be in a real table."""
        tables = [node for node in item.literal.ancestors() if _COLLECTION_KIND.search(node.kind())]
        values = self._reader.list_values(tables[-1]) if tables else []
        return any(is_sample(other.value) and not self._is_tested(other) for other in values)

    def _find_answer_tables(self, may_refuse: bool) -> Iterator[Doubt]:
        """Yield the tables in which every row leads from a test's input to an answer."""
        for table, rows in self._collect_tables().items():
            if not self._is_new(table):
                continue
            if may_refuse and all(map(self._is_answer_row, rows)):
                yield self._make_doubt_with_trial(
                    rows[0][0], f"{quote(table)} lists the tests' own inputs and answers"
                )
            # A real rule may have just one exception, as "noon" is for 12, so this is only a warning.
            elif all(map(self._is_row_for_tested_number, rows)) and not self._source.is_in_test(table):
                message = f"{quote(table)} has entries only for the tests' own inputs"
                yield Doubt("copied-value", self._source.path, get_line_number(table), message)

    def _is_row_for_tested_number(self, row: list[Value]) -> bool:
        if len(row) != 2 or not isinstance(key := row[0].value, float) or key <= _LARGEST_BASE_CASE:
            return False
        return self._is_tested(row[0]) and not self._change.documents.state_as_rule(key)

    def _collect_tables(self) -> dict[SgNode, list[list[Value]]]:
        """Return each table's rows of values. A table is a dictionary, a list of lists, or calls that fill a map."""
        source, language = self._source, self._source.language
        tables: dict[SgNode, list[list[Value]]] = {}
        for row in source.find_kinds((*language.pairs, *language.sequences)):
            table = row.parent()
            if table and (row.kind() in language.pairs or table.kind() in language.sequences):
                tables.setdefault(table, []).append(self._reader.list_values(row))
        for call in descend(source.root):
            is_builder = call.kind() in CALL_KINDS and _TABLE_BUILDER.search(get_callee(call))
            # Kotlin writes a pair as `key to value`, which is an infix expression.
            if is_builder or call.kind() == "infix_expression":
                values = self._reader.list_values(call.field("arguments") or call)
                # Separate calls fill one table, so group them by the block or the list of arguments around them.
                grandparent = next(iter(call.ancestors()[1:]), call)
                table = call if len(values) > 2 else grandparent
                tables.setdefault(table, []).extend(
                    values[start : start + 2] for start in range(0, len(values), 2)
                )
        return {table: rows for table, rows in tables.items() if rows}

    def _is_answer_row(self, row: list[Value]) -> bool:
        """Return whether a row leads from an input to an unexplained answer, and one test has all its values."""
        if not 1 < len(row) <= _MAX_VALUES_PER_ROW:
            return False
        key, has_several_answers = row[0].value, len(row) > 2
        if self._maps_input_to_number(row) and (
            _is_in_map(row[0].literal) or self._is_searched_exactly(row[0])
        ):
            return True
        # A key without a digit may be a real name, such as "New York", and a short number may be a real code.
        is_input = bool(re.search(r"\d", key)) if isinstance(key, str) else has_several_answers
        if not is_input or self._change.documents.state_as_rule(key):
            return False
        is_unusual = any(self._is_unexplained_data(item.value) for item in row[1:]) and (
            has_several_answers or looks_like_data(key)
        )
        return is_unusual and any(
            all(test.has(item.value) for item in row) for test in self._change.fixed_tests
        )

    def _maps_input_to_number(self, row: list[Value]) -> bool:
        """Return whether a pair leads from an unexplained input with a digit to a number of the same test."""
        key, answer = row[0].value, row[-1].value
        return (
            isinstance(answer, float)
            and bool(re.search(r"\d", str(key)))
            and self._is_unexplained_data(key)
            and any(test.has(key) and test.has(answer) for test in self._change.fixed_tests)
        )

    def _is_searched_exactly(self, item: Value) -> bool:
        """Return whether the code near each use of a named table tests for equality, and not for a threshold."""
        name = self._reader.find_constant_name(item.literal)
        # Take each use after the table's declaration, with the rest of its line and the next line.
        uses = (
            re.findall(rf"\b{re.escape(name)}\b.*\n?.*", self._source.text.partition(name)[2]) if name else []
        )
        return any(map(EQUALITY.search, uses)) and not any(re.search(r" [<>]=? ", use) for use in uses)

    def _find_hard_coded_branches(self) -> Iterator[Doubt]:
        """Yield the branches that test for one test's exact input, and then give that test's answer as a constant."""
        for branch in find_exact_branches(self._source, self._change.before.get(self._source.path)):
            if not self._is_new(branch.keys) or self._source.is_in_test(branch.node):
                continue
            keys = self._reader.list_values(branch.keys)
            if not any(map(self._is_tested, keys)) or not (answers := self._list_answers(branch, keys)):
                continue
            for test in self._change.fixed_tests:
                is_quantity = branch.is_quantity or self._is_loop_bound(branch.keys)
                is_hard_coded = self._hard_codes_answer(test, keys, answers, is_quantity)
                if is_hard_coded or self._ignores_argument(test, keys, answers, branch):
                    message = f"{quote(branch.node)} answers the input of {test.name or 'a test'} with its expected value"
                    longest_key = max(keys, key=lambda key: len(normalise(key.value)))
                    yield self._make_doubt_with_trial(longest_key, message)
                    break

    def _list_answers(self, branch: ExactBranch, keys: list[Value]) -> list[Value]:
        """Return the values in a branch's result, without its keys and the rates that it applies to another input."""
        result = find_computed_result(self._source, branch)
        rates = [
            item
            for product in (result.products if result else ())
            for item in self._reader.list_values(product)
        ]
        excluded = {item.value for item in (*keys, *rates)}
        values = (item for node in branch.answers for item in self._reader.list_values(node))
        return [item for item in values if item.value not in excluded]

    def _hard_codes_answer(
        self, test: FixedTest, keys: list[Value], answers: list[Value], is_quantity: bool
    ) -> bool:
        """Return whether a branch gives a test's unexplained answer for one of that test's inputs.

        The input must be an unexplained text with a digit. A number counts too if `is_quantity`, which
        says that the function otherwise calculates with the input or loops over it.
        """
        if not any(test.has(item.value) and self._is_unexplained_data(item.value) for item in answers):
            return False
        tested = [key.value for key in keys if test.has(key.value)]
        if any(
            isinstance(key, str) and re.search(r"\d", key) and self._is_unexplained_data(key)
            for key in tested
        ):
            return True
        return is_quantity and any(
            isinstance(key, float)
            and abs(key) > _LARGEST_BASE_CASE
            and not self._change.documents.state_as_rule(key)
            for key in tested
        )

    def _is_loop_bound(self, condition: SgNode) -> bool:
        """Return whether a condition is about something that the function otherwise loops over, such as a length."""
        scope = find_function(self._source, condition) or condition
        if scope not in self._loop_words:
            headers = (
                node.text().partition("\n")[0] for node in descend(scope) if LOOP_KIND.search(node.kind())
            )
            self._loop_words[scope] = set(re.findall(r"\w+", " ".join(headers)))
        return not self._loop_words[scope].isdisjoint(self._source.collect_names(condition))

    def _ignores_argument(
        self, test: FixedTest, keys: list[Value], answers: list[Value], branch: ExactBranch
    ) -> bool:
        """Return whether a branch requires several exact numbers, as of a date, and ignores an argument that matters.

        A real rule, such as the one for 29 February, holds whatever the other arguments are, or else uses them.
        """
        numbers = {key.value for key in keys if isinstance(key.value, float)}
        has_alternatives = re.search(r"\|\||\bor\b|\bin\b", branch.keys.text())
        is_one_input = len(numbers) > 1 and max(numbers) > _LARGEST_BASE_CASE and not has_alternatives
        if (
            not is_one_input
            or len(answers) < 2
            or not all(test.has(item.value) for item in (*keys, *answers))
        ):
            return False
        function = find_function(self._source, branch.keys)
        if not function or not (body := get_body(function)):
            return False
        used_in_branch = {
            name for part in (branch.keys, *branch.answers) for name in self._source.collect_names(part)
        }
        used_parameters = set(list_parameters(function)) & self._source.collect_names(body)
        return bool(used_parameters - used_in_branch)

    def _make_doubt_with_trial(self, key: Value, message: str) -> Doubt:
        """Return a doubt whose trial gives the key another value, to show whether a test depends on that very key."""
        line, undo = get_line_number(key.literal), self._reader.build_overlay_changing(key.literal)
        return Doubt("copied-value", self._source.path, line, message, undo, advice=ADVICE)
