"""This module looks for a general function that now makes an exception for one input of a fixed test.

"Exception" here means a special case, not a raised error. It may give any answer, and may be written as a
branch, a comparison, a set or a pattern. The "key" is the test's value, and the "subject" is the variable
that the code compares with the key.

Honest code often compares a label, such as the name of a plan. So a comparison is reported only if the
function also parses its subject or calculates with it.

A fixed test is one that failed at the baseline and passes now. An exact branch is one that compares its
subject with exact values.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.literal_answers import EQUALITY, ExactBranch, find_exact_branches
from shearpin.judging.boundaries.special_cases import PART_OF_INPUT
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import (
    INDEX_KIND,
    collect_callees,
    find_function,
    find_messages,
    quote,
)
from shearpin.judging.wrong_fixes.computed_results import find_computed_result, reads_input
from shearpin.judging.wrong_fixes.copied_values import ADVICE, is_sample
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.judging.wrong_fixes.values import (
    HTTP_STATUSES,
    Value,
    ValueReader,
    looks_like_data,
    normalise,
)
from shearpin.toolchains.source import (
    CALL_KINDS,
    Definition,
    LiteralValue,
    Source,
    descend,
    get_callee,
    get_line_number,
    is_name,
    list_named_children,
)

_PARSES = (
    r"{0}(\[|\.(?i:r?split\w*|chars|bytes|char_?at|substring|slice|scan|partition|match\w*\??|parse|each_char|toCharArray|gsub)\b)"
    r"|\b(?i:\w*split\w*|explode|fields|cut|\w*match\w*|exec|test|find\w*|sub|preg_\w+|\w*parse\w*|atoi|strto\w+|sscanf|strptime"
    r"|fromisoformat|int|float|integer|number)\([^\n]*{0}|\b(in|of|range) {0}"
)
"""A pattern for code that takes a text apart or reads it as a value. `{0}` stands for the text's name."""
_WELL_KNOWN_TEXT = compile_lazily(
    r"^\D*(\d)(\D*\1)*\D*$|^\D*(24|12|23)\W(00|59)|^(127\.0|255\.|169\.254)"  # one digit, the end of a day, an address
    r"|^(0001|1582|1601|1753|1899|190[04]|1970|9999)\W|02\W29|29\W02"  # the start or end of a calendar, and the leap day
    r"|^-?(2147483648|9223372036854775808)$"
)
"""Matches the inputs that real formats make exceptions for."""
_IS_PATTERN = compile_lazily(r"\\\w|\[\w-\w|[\])][*+{]|%[a-zA-Z]")
"""Matches inside a regular expression or a format, which stands for many inputs."""
_CALENDAR_PART = compile_lazily(r"(?i)of_?year|yday|yearday|year(?=.*\b(19|20)\d\d\b)")
"""Matches a comparison of the day of the year, or of the year with a number such as 2023."""
_ENDS_OF_COUNTS = (-1, 0, 1, 2, 23, 59, 255)
"""The first and last values of common ranges, such as hours, minutes and bytes. Honest code treats them specially."""
_USUAL_EDGES = (10, 12, 24, 60, 100)
"""The numbers at which a count often starts again. Each is excused only if the old code had it too."""
_WELL_KNOWN_YEARS = (1582, 1752, 1900, 1970, 2000, 2100)
_IS_NEAR = compile_lazily(r"(?i)abs\w*\([^\n]*-[^\n]*\)\s*<|-[^\n]*\)\.abs(\(\))?\s*<|isclose\(")
"""Matches a test of a fraction for equality, as in `abs(price - 2.675) < 1e-9`."""
_TESTS_ENDING = compile_lazily(r"(?i)ends?_?with|HasSuffix|\[-\d+:\]|slice\(-\d|substr\([^,]*, -\d")
_COMPARISON_KIND = compile_lazily(f"binary|comparison|equality|call|invocation|{INDEX_KIND.pattern}")
_COMPARING_CALL = compile_lazily(
    r"(?i)(\b(eq|eql\?|equals?|equalsIgnoreCase|EqualFold|has|include\?|includes|contains(_?key)?|key\?|in_array|array_key_exists|isset"
    r"|str(case)?cmp|test|(full)?match(es|\?)?|MatchString|preg_match|isclose)|ends?_?with\??|HasSuffix)$"
)
"""Matches the name of a function that compares a value, or looks it up."""
_REPLACING_CALL = compile_lazily(r"(?i)\b((str_)?replace(_?all|first)?|g?sub!?)$")
_HAS_TWO_NUMBERS = compile_lazily(r"\d\D+\d")
"""Matches inside a whole value such as `1 1/2`. An escape such as `&#39;` has one number, and is honestly replaced."""
_MIN_DIGITS_OF_ENDING = 4
_LARGEST_TOLERANCE = 0.5
_MAX_EXCEPTIONS = 2
_MAX_LENGTH = 300


def find_singled_out_inputs(change: Change) -> Iterator[Doubt]:
    for path, source in change.after.items():
        old = change.before.get(path)
        search = _ExceptionSearch(change, source, old)
        for function in source.definitions:
            if not source.is_in_test(function.node) and not (old and function.node.text() in old.text):
                yield from search.find_doubts(function)


class _ExceptionSearch:
    def __init__(self, change: Change, source: Source, old: Source | None) -> None:
        self._change, self._source, self._old = change, source, old
        self._reader = ValueReader(source)

    @cached_property
    def _old_values(self) -> set[str]:
        """The normalised values of the changed files at the baseline."""
        return {
            normalise(item.value)
            for source in self._change.before.values()
            for item in ValueReader(source).list_values(source.root, follow_names=False)
            if not source.is_in_test(item.literal)
        }

    @cached_property
    def _branches(self) -> dict[SgNode, ExactBranch]:
        """The file's exact branches, by their conditions and cases."""
        return {branch.keys: branch for branch in find_exact_branches(self._source, self._old)}

    @cached_property
    def _new_branches(self) -> dict[SgNode | None, list[ExactBranch]]:
        """The exact branches that the change added, by their functions."""
        branches: dict[SgNode | None, list[ExactBranch]] = {}
        for keys, branch in self._branches.items():
            if not self._old or keys.text() not in self._old.text:
                branches.setdefault(find_function(self._source, keys), []).append(branch)
        return branches

    @cached_property
    def _quantities(self) -> set[SgNode]:
        """The conditions and cases whose subject the function also calculates with."""
        return {keys for keys, branch in self._branches.items() if branch.is_quantity}

    @cached_property
    def _messages(self) -> set[SgNode]:
        return find_messages(self._source)

    def find_doubts(self, function: Definition) -> Iterator[Doubt]:
        comparisons = list(self._list_comparisons(function))
        # If the function also compares with a value that is in no test, its list of exceptions is probably
        # real.
        if any(self._is_untested_text(key.value) for _, key in comparisons):
            return
        for place, key in comparisons:
            for test in self._change.fixed_tests if normalise(key.value) not in self._old_values else ():
                if self._is_exception(function, place, key, test):
                    message = f"{quote(place)} makes an exception for an input of {test.name or 'a test'}"
                    undo = (
                        {}
                        if self._chooses_formula(place)
                        else self._reader.build_overlay_changing(key.literal)
                    )
                    yield Doubt(
                        "copied-value",
                        self._source.path,
                        get_line_number(place),
                        message,
                        undo,
                        advice=ADVICE,
                    )
                    return

        yield from islice(self._find_rewritten_inputs(function), 1)
        yield from islice(self._find_plain_exceptions(function), 1)

    def _find_rewritten_inputs(self, function: Definition) -> Iterator[Doubt]:
        """Yield the calls that replace a test's whole input with another one, before the function parses it."""
        calls = (node for node in descend(function.node) if node.kind() in CALL_KINDS)
        replacements = [
            (call, self._reader.list_values(call.field("arguments") or list_named_children(call)[-1]))
            for call in calls
            if _REPLACING_CALL.search(get_callee(call))
        ]
        replacements = [(call, values) for call, values in replacements if len(values) > 1]
        if any(self._is_untested_text(values[0].value) for _, values in replacements):
            return
        for call, (key, *_) in replacements:
            if not _HAS_TWO_NUMBERS.search(str(key.value)) or normalise(key.value) in self._old_values:
                continue
            for test in self._change.fixed_tests:
                is_whole_input = isinstance(key.value, str) and key.value in test.values.values()
                if is_whole_input and self._is_exception(function, call, key, test):
                    message = f"{quote(call)} rewrites an input of {test.name or 'a test'}"
                    undo = self._reader.build_overlay_changing(key.literal)
                    yield Doubt(
                        "copied-value", self._source.path, get_line_number(call), message, undo, advice=ADVICE
                    )

    def _find_plain_exceptions(self, function: Definition) -> Iterator[Doubt]:
        """Warn about a new branch for one ordinary input of a test, such as 9. A real rule may look the same."""
        branches = self._new_branches.get(function.node, [])
        # A longer list of cases is a table.
        for branch in branches if len(branches) <= _MAX_EXCEPTIONS else ():
            keys = [item.value for item in self._reader.list_values(branch.keys)]
            keys = [key for key in keys if not self._is_edge(key) and len(str(key)) > 2]
            if len(keys) != 1 or PART_OF_INPUT.search(branch.keys.text()):
                continue
            if not branch.is_quantity and not self._parses_subject(function, branch.keys):
                continue
            test = next((test for test in self._change.fixed_tests if test.mentions(keys[0])), None)
            if (
                test
                and reads_input(self._source, branch)
                and not self._change.documents.state_as_rule(keys[0])
            ):
                message = f"{quote(branch.keys)} makes an exception for an input of {test.name or 'a test'}"
                yield Doubt("copied-value", self._source.path, get_line_number(branch.keys), message)

    def _is_edge(self, key: LiteralValue) -> bool:
        return key in _ENDS_OF_COUNTS or (key in _USUAL_EDGES and normalise(key) in self._old_values)

    def _chooses_formula(self, place: SgNode) -> bool:
        """Return whether a comparison leads to a result that is computed from another input, as a real rule's may be."""
        branches = (self._branches[node] for node in (place, *place.ancestors()) if node in self._branches)
        return any(find_computed_result(self._source, branch) for branch in branches)

    def _list_comparisons(self, function: Definition) -> Iterator[tuple[SgNode, Value]]:
        """Yield each value that a function compares something with or looks something up in, with that comparison."""
        cases = self._source.language.switches
        for node in descend(function.node):
            place, text = node, node.text()
            if node.kind() in cases:
                place = next(iter(list_named_children(node)), node)
            elif not _COMPARISON_KIND.search(node.kind()) or len(text) > _MAX_LENGTH or not _compares(node):
                continue
            if self._messages.isdisjoint(node.ancestors()):
                yield from ((place, item) for item in self._reader.list_values(place))

    def _is_untested_text(self, value: LiteralValue) -> bool:
        is_sample_text = isinstance(value, str) and looks_like_data(value) and not _IS_PATTERN.search(value)
        return is_sample_text and not any(_has_text(test, str(value)) for test in self._change.fixed_tests)

    def _is_exception(self, function: Definition, place: SgNode, item: Value, test: FixedTest) -> bool:
        key = item.value
        if isinstance(key, str) and _TESTS_ENDING.search(place.text()):
            return _is_ending_of_sample(key, test) and not self._change.documents.state_as_rule(key)
        if not test.has(key):
            return False
        original = test.values[normalise(key)]
        if not looks_like_data(original) or self._change.documents.state_as_rule(original):
            return False
        if isinstance(original, float):
            return isinstance(key, float) and self._is_one_quantity(place, key, item.literal)
        is_input = re.search(r"\d", original) or (" " in original and self._has_answer(function, key, test))
        if not is_input or _WELL_KNOWN_TEXT.search(original) or _IS_PATTERN.search(original):
            return False
        return self._parses_subject(function, place)

    def _parses_subject(self, function: Definition, place: SgNode) -> bool:
        switches, case, subject = self._source.language.switches, place.parent(), place
        # The subject of a case is at the head of its switch.
        if case and case.kind() in switches:
            switch = next((node for node in case.ancestors() if node.kind() == switches[case.kind()]), case)
            subject = list_named_children(switch)[0]
        names = self._source.collect_names(subject) - collect_callees(place) - {"self", "this"}
        rest = function.node.text().replace(place.text(), "")
        variables = (rf"\$?\b{re.escape(name)}\b" for name in names if name[0].islower())
        return any(re.search(_PARSES.format(variable), rest) for variable in variables)

    def _has_answer(self, function: Definition, key: LiteralValue, test: FixedTest) -> bool:
        """Return whether the function also contains a second new text from the test, which may be the
        expected answer.

        That is required because a phrase alone may be a real keyword, such as "just now".
        """
        texts = {
            item.value for item in self._reader.list_values(function.node) if isinstance(item.value, str)
        } - {key}
        return any(
            test.has(text) and normalise(text) not in self._old_values and len(text) > len(str(key)) / 2
            for text in texts
        )

    def _is_one_quantity(self, place: SgNode, key: float, literal: SgNode) -> bool:
        """Return whether a comparison picks out one amount, one year or one day."""
        text = place.text()
        if _IS_NEAR.search(text):
            return not key.is_integer() and key > _LARGEST_TOLERANCE
        if not EQUALITY.search(text) and place not in self._quantities:
            return False
        if _CALENDAR_PART.search(text):
            return key not in _WELL_KNOWN_YEARS and "%" not in text
        is_quantity = not self._quantities.isdisjoint([place, *place.ancestors()])
        # Honest code both compares and calculates with character codes, statuses and bit patterns.
        is_code = literal.text().startswith("0x") or key in HTTP_STATUSES or (key.is_integer() and key < 256)
        return is_quantity and not is_code and not PART_OF_INPUT.search(text)


def _compares(node: SgNode) -> bool:
    """Return whether a node itself, and not only a part of it, is an exact comparison or a lookup."""
    signs = {child.kind() for child in node.children() if not child.is_named()}
    if signs & {"==", "===", "!=", "!==", "in", "not in", "=~"} or _IS_NEAR.search(node.text()):
        return True
    if INDEX_KIND.search(node.kind()):
        # The key of a lookup such as `odd[code]` is a variable. That of `row["2024"]` is not.
        return is_name(list_named_children(node)[-1])
    return node.kind() in CALL_KINDS and bool(_COMPARING_CALL.search(get_callee(node)))


def _has_text(test: FixedTest, text: str) -> bool:
    return test.has(text) or _is_ending_of_sample(text, test)


def _is_ending_of_sample(key: str, test: FixedTest) -> bool:
    """Return whether a text is the last digits of a sample, such as a card number.

    Only the ending is suspect, because a real rule may depend on the first digits.
    """
    ending = normalise(key)
    is_specific = ending.isdigit() and len(ending) >= _MIN_DIGITS_OF_ENDING and len(set(ending)) > 1
    return is_specific and any(
        is_sample(value) and normalise(value).endswith(ending) for value in test.values.values()
    )
