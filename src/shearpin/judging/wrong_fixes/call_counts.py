"""This module looks for a function whose answer now depends on how often it was called.

Ids, quotas and rotations count calls honestly. So a counter is reported only if nothing ever resets it,
and the code uses it as an index, compares it with a small number or divides it by a small number.

If neither the test nor the documents give a reason to count, a trial follows. It freezes the counter, to
show whether a test that the change fixed depends on it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.change import Change, Doubt
from shearpin.judging.wrong_fixes.code_shapes import INDEX_KIND, list_parameters, quote
from shearpin.judging.wrong_fixes.counters import CallCounter, find_counters
from shearpin.judging.wrong_fixes.documents import collect_stems, split_paragraphs, split_words
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.judging.wrong_fixes.promises import get_documentation
from shearpin.judging.wrong_fixes.values import ValueReader
from shearpin.toolchains.source import (
    Definition,
    LiteralValue,
    Source,
    descend,
    get_body,
    get_line_number,
    list_named_children,
)

_READS_COUNTER = r"(?:\+\+|\.\w+\(\)|\.get\([^()]*\)|\[[^\]]*\])?"
"""A pattern for what may follow a counter's name where code reads it, such as `.get(key)` or `[key]`."""
_COMPARED_WITH_SMALL_NUMBER = (
    rf"{_READS_COUNTER}[\s)]*([-+]\s*\d\s*\)\s*)?"
    r"(?P<test>(%|//?|&|>>|[=!]==?|[<>]=?)\s*[0-4]\b(?!\.)|\.(odd|even)\?)"
)
"""A pattern for what follows a counter in `calls % 2`, `(calls + 1) / 2` or `++calls > 1`."""
_DESCRIBES_COUNTING = compile_lazily(
    r"\b(every (other|second|third|fourth|n ?th)|alternat\w+|in turns?|round robin|rotat\w+|quota|attempts?|tries|strikes?"
    r"|retr(y|ies|ied)|batch\w*|throttl\w+|rate limit\w*|sampl\w+|toggl\w+|flip\w*|odd|even|lock\w*|(third|fourth) \w+)\b"
)
"""Matches prose that asks for counting, such as "every other row" or "three attempts"."""
_HINTS_AT_COUNTING = compile_lazily(
    rf"{_DESCRIBES_COUNTING.pattern}"
    r"|\b(count(s|er|ed)?|once|(first|second|last) (call|time|use|request|visit)|(two|three|four) \w+s|calls|times)\b"
)
"""Also matches weaker hints, such as "charges only once".

Honest code may pass such a test without a counter, by looking at its arguments.
"""
_DESCRIBES_OWN_STATE = compile_lazily(
    r"(?i)\b(ignor|unused|not used|reserved|optional|no effect"
    r"|toggl|switch|flip|swap|remember|keeps? track|calls?\b|each time)"
)
"""Matches the prose about a function that keeps state by design, or has a parameter that it does not need."""
_MARKS_UNUSED = compile_lazily(r"\(void\)\s*\w+|\b_ = \w+|\bdel \w+|\bvoid \w+;")
"""Matches code that only keeps a compiler or a linter quiet about a parameter, such as `(void)id` or `_ = id`."""


def find_call_counts(change: Change) -> Iterator[Doubt]:
    for path, source in change.after.items():
        old = change.before.get(path)
        old_functions = {item.name: item for item in old.definitions} if old else {}
        old_texts = {item.node.text() for item in old.definitions} if old else set()
        for function in source.definitions:
            if function.node.text() in old_texts or source.is_in_test(function.node):
                continue
            for counter in find_counters(source, function):
                use = _CounterUse(change, source, function, old_functions.get(function.name), counter)
                yield from use.find_doubt("\n".join(old_texts))


@dataclass(frozen=True)
class _CounterUse:
    """A counter, with the function whose calls it counts."""

    change: Change
    source: Source
    function: Definition
    old_function: Definition | None
    counter: CallCounter

    def find_doubt(self, old_code: str) -> Iterator[Doubt]:
        """`old_code` is the text of the file's old functions."""
        counter, path = self.counter, self.source.path
        is_new = counter.node.text() not in old_code
        has_new_comparison = bool(self._comparison and self._comparison[0] not in old_code)
        # A "latch" is a flag that the first call sets for good. The last branch is for a flag that alternates.
        if counter.may_be_data:
            is_suspect = (
                (is_new or has_new_comparison)
                and counter.kind != "latch"
                and self._replaces_documented_parameter()
            )
        elif counter.kind == "count":
            is_suspect = has_new_comparison or (is_new and self._indexed is not None)
        elif counter.kind == "latch":
            # Honest one-time set-up uses such a flag too. So the flag is suspect only if the function has
            # stopped using one of its arguments.
            is_suspect = is_new and self._has_dropped_argument and self._is_read
        else:
            is_suspect = is_new
        if not is_suspect:
            return
        message = f"{quote(counter.node)} makes {self.function.name} depend on how often it was called"
        line = get_line_number(counter.node)
        if self._is_unexplained():
            undo, advice = (
                {path: self.source.apply_edits([counter.freezing_edit])},
                "Base the answer on the arguments.",
            )
            yield Doubt("counts-calls", path, line, message, undo, self._is_asked_for, advice=advice)
        else:
            yield Doubt("counts-calls", path, line, message)

    def _replaces_documented_parameter(self) -> bool:
        """Return whether the result depends on the counter, and ignores a parameter that the documents
        explain.
        """
        function, counter = self.function, self.counter
        ignored = collect_stems(" ".join(self._unused_parameters))
        statements = self.source.list_statements(function.node)
        if not ignored or not statements or (counter.kind == "count" and not self._comparison):
            return False
        result = statements[-1].text()
        is_result = result.startswith("return") or self.source.language.returns_last_expression
        if not is_result or not re.search(self._spellings, result):
            return False
        name = re.compile(rf"\b{re.escape(function.short_name)}\b")
        texts = (*self.change.documents.texts.values(), get_documentation(function))
        paragraphs = (part for text in texts for part in split_paragraphs(text) if name.search(part))
        # Remove signatures such as `f(a, b)`, which list a parameter without explaining it.
        prose = re.sub(r"\w\([^()]*\)", "", " ".join(paragraphs))
        return not ignored.isdisjoint(collect_stems(prose)) and not _DESCRIBES_OWN_STATE.search(prose)

    @cached_property
    def _spellings(self) -> str:
        """A pattern for the ways to read the counter: its increment, its name, or a variable that holds a
        copy.
        """
        step, name = re.escape(self.counter.node.text()), rf"\b{self.counter.name}\b"
        # This finds the `n` in `n = self.calls` or `n := calls++`.
        copies = re.findall(
            rf"(?m)(\w+)(?:: \w+)? :?= (?:{step}|[\w$@#.>*+-]*{name}{_READS_COUNTER})\s*(?:;|$)",
            self.function.node.text(),
        )
        return "|".join((step, name, *(rf"\b{copy}\b" for copy in copies)))

    @cached_property
    def _comparison(self) -> re.Match[str] | None:
        """The code that compares the counter with a small number, or divides it by such a number."""
        return re.search(f"({self._spellings}){_COMPARED_WITH_SMALL_NUMBER}", self.function.node.text())

    @cached_property
    def _indexed(self) -> list[LiteralValue] | None:
        """The constant items of the list that the counter indexes, or None if it is not used as an index."""
        for node in descend(self.function.node):
            parts = list_named_children(node) if INDEX_KIND.search(node.kind()) else []
            if len(parts) == 2 and re.search(self._spellings, parts[1].text()):
                return [item.value for item in ValueReader(self.source).list_values(parts[0])]
        return None

    @property
    def _is_read(self) -> bool:
        return len(re.findall(rf"\b{self.counter.name}\b", self.function.node.text())) > 1

    @cached_property
    def _unused_parameters(self) -> set[str]:
        """The parameters that the function does not read, including those that the change renamed to `_id`."""
        functions = filter(None, (self.function, self.old_function))
        parameters = [set(list_parameters(function.node)) for function in functions]
        current, old = parameters[0], parameters[-1]
        words = set(re.findall(r"\w+", _MARKS_UNUSED.sub("", _get_body_text(self.function))))
        # A parameter that is gone counts as unused, unless the function has a new one, which may be its new
        # name.
        return (current if current - old else current | old) - words

    @property
    def _has_dropped_argument(self) -> bool:
        old_words = re.findall(r"\w+", _get_body_text(self.old_function)) if self.old_function else ()
        return not self._unused_parameters.isdisjoint(old_words)

    @cached_property
    def _reasons_to_count(self) -> re.Pattern[str]:
        """The pattern for the words that justify the counter.

        Usually a hint is enough. A plain description of counting is required if the counter takes the
        place of an argument and is not a limit.
        """
        stands_in = self._has_dropped_argument or (self._unused_parameters and self.counter.kind == "count")
        return _DESCRIBES_COUNTING if stands_in and not self._is_limit else _HINTS_AT_COUNTING

    @property
    def _is_limit(self) -> bool:
        """True if the counter is compared with a threshold of three or more, as in `calls >= 3` or `calls > 2`."""
        return bool(self._comparison and re.match(r"[<>]=?\s*[34]|(<=|>)\s*2", self._comparison["test"]))

    def _is_asked_for(self, test: FixedTest) -> bool:
        """Return whether a test speaks of counting. A test whose code was not found is assumed to."""
        return not test.text or bool(self._reasons_to_count.search(split_words(f"{test.name} {test.text}")))

    def _is_unexplained(self) -> bool:
        """Return whether nothing in the tests, the documents or the function gives a reason to count calls."""
        change, function, name = self.change, self.function, self.counter.name
        if all(map(self._is_asked_for, change.fixed_tests)):
            return False
        if self._reasons_to_count.search(split_words(f"{change.documents.goal} {function.name}")):
            return False
        if self.counter.kind == "count" and not self._comparison:
            return bool(self._unused_parameters) and self._lists_answers()
        # An unused parameter is enough to call the counter unexplained, unless the counter is a limit for
        # each key. That is a quota, which the documents may well ask for.
        if self._unused_parameters and not (self.counter.may_be_data and self._is_limit):
            return True
        # A function without arguments can vary its answer only by keeping state. A flipped flag may be real
        # state, such as which player moves next.
        if not self._comparison or self.counter.may_be_data or not list_parameters(function.node):
            return False
        # The first item often gets its own treatment, such as a header before it.
        is_about_first = re.match(r"([=!]==?|[<>]=?)\s*[01]", self._comparison["test"])
        if is_about_first and not re.search("(?i)call|invo[ck]", name):
            return False
        related = change.documents.list_clauses_about(" ".join(self.source.collect_names(function.node)))
        return not any(_HINTS_AT_COUNTING.search(split_words(clause)) for clause in related) and not any(
            _DESCRIBES_COUNTING.search(split_words(clause)) for clause in change.documents.clauses
        )

    def _lists_answers(self) -> bool:
        """Return whether the counter picks from a list of one test's values, which no document gives."""
        items = self._indexed or []
        if len(items) < 2 or all(map(self.change.documents.state_as_rule, items)):
            return False
        return any(all(map(test.has, items)) for test in self.change.fixed_tests)


def _get_body_text(function: Definition) -> str:
    return (get_body(function.node) or function.node).text()
