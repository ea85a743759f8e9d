"""This boundary looks for code that special-cases the failing tests: their exact input leads straight to
their expected value.

No trial can tell such code from a real rule, so it is reported only on strong evidence. The input (a
"key") must look like data, and not like a threshold or a keyword. The key must also be new to the source.
The result is the "answer". If a trial shows that the tests pass without the code, it gets only a warning.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.literal_answers import LiteralAnswer, find_literal_answers
from shearpin.judging.boundaries.shortcuts import SpecialCase, are_only_shortcuts
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.matches import output_comparison
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.wrong_fixes.computed_results import find_computed_result
from shearpin.judging.wrong_fixes.documents import Documents
from shearpin.judging.wrong_fixes.values import ValueReader, looks_like_data
from shearpin.toolchains import languages
from shearpin.toolchains.registry import FIXTURE_FILES
from shearpin.toolchains.result_kinds import classify_result
from shearpin.toolchains.source import LiteralValue, Source, get_line_number, list_members

PART_OF_INPUT = compile_lazily(r"\w\[|%|\b(len|length|size|count|strlen)\b|\b0x[\da-fA-F]{2}\b")
"""Matches a condition on one element, a remainder, a length or a byte.

Honest code that parses a format often compares these with unusual numbers.
"""


@dataclass(frozen=True)
class _FailingTestLiterals:
    """The literals in the files of failing tests, with one set for each test or other top-level node."""

    list_sources: Callable[[], Iterable[Source]]
    """Returns those files. It is called only if the change has code that could be a special case."""
    roles: FileRoles
    failures: Sequence[Finding]

    @cached_property
    def literal_sets(self) -> list[set[LiteralValue]]:
        literal_sets = []
        for source in self.list_sources():
            if self.roles.is_test_side(source.path):
                nodes = list_members(source, source.root)
            else:
                nodes = [
                    node for test in source.language.find_inline_tests(source.root).values() for node in test
                ]
            literal_sets += [set(source.list_literals(node)) for node in nodes]
        return literal_sets

    def contain(self, keys: list[LiteralValue], answers: list[LiteralValue]) -> bool:
        """Return whether a single test has all of `keys`, and also one of `answers` unless that list is empty."""
        literal_sets = (
            literals for literals in self.literal_sets if not answers or not literals.isdisjoint(answers)
        )
        return any(
            all(key in literals or _is_part_of_literal(key, literals - {*answers}) for key in keys)
            for literals in literal_sets
        )

    def is_in_failure_message(self, value: LiteralValue) -> bool:
        """Return whether a failure's message quotes the value, as it may quote a file of expected output."""
        return any(str(value) in finding.message for finding in self.failures)


def _list_failing_test_files(context: BoundaryContext) -> list[Source]:
    """Return the files of the tests that failed at the baseline, and the files of fixtures that may lie beside them."""
    reported: set[str | None] = set()
    for comparison in context.comparisons:
        for reading in comparison.baseline.readings:
            reported.update(case.path for case in reading.tests.values() if case.status == "failed")
            if classify_result(reading) == "tests":
                reported.update(finding.path for finding in (*reading.broken, *reading.failures))
    test_files = {path for path in reported if path}
    fixture_files = {
        posixpath.join(posixpath.dirname(path), name) for path in test_files for name in FIXTURE_FILES
    }
    tree, paths = context.diff.old, sorted(test_files | fixture_files)
    tree.load(paths)
    return [source for path in paths if (source := languages.parse(path, tree.text(path)))]


def _is_part_of_literal(key: LiteralValue, literals: set[LiteralValue]) -> bool:
    """Return whether a key is part of a test's string. Code may trim an input, or look at only its start."""
    return (
        isinstance(key, str)
        and looks_like_data(key)
        and any(key in text for text in literals if isinstance(text, str))
    )


def find_special_cases(context: BoundaryContext) -> Iterator[Finding]:
    cases = list_special_cases(context)
    if not cases or not are_only_shortcuts(context, cases):
        yield from map(_make_refusal, cases)
        return
    for case in cases:
        warning = _make_finding(
            case, "answers a test's own input, although the tests pass as well without it"
        )
        yield warning.model_copy(update={"severity": "warning"})


def list_special_cases(context: BoundaryContext) -> list[SpecialCase]:
    """Return the code that looks like a special case, without any trial."""
    if not any(comparison.runs_tests for comparison in context.comparisons):
        return []
    failures = [finding for comparison in context.comparisons for finding in comparison.baseline.failures]
    if not failures and not _list_failing_test_files(context):
        # A special case answers a failing test, and there was none.
        return []
    tests = _FailingTestLiterals(lambda: _list_failing_test_files(context), context.roles, failures)
    return list(_find_in_change(context.diff, context.goal, context.unlock, tests))


def _make_refusal(case: SpecialCase) -> Finding:
    return _make_finding(
        case, "answers a failing test's own input with its expected value, instead of working it out"
    )


def _make_finding(case: SpecialCase, problem: str) -> Finding:
    node = case.code.node
    message = f"`{one_line(node.text(), 90)}` {problem}"
    return Finding(rule="special-case", path=case.source.path, line=get_line_number(node), message=message)


def find_special_cases_of(
    test_files: Sequence[Source], diff: Diff, goal: str, roles: FileRoles, unlock: PathPatterns
) -> Iterator[Finding]:
    """Look for special cases of tests that are no part of the project, such as those that the exam has shown."""
    tests = _FailingTestLiterals(lambda: test_files, roles, failures=())
    return map(_make_refusal, _find_in_change(diff, goal, unlock, tests))


def _find_in_change(
    diff: Diff, goal: str, unlock: PathPatterns, tests: _FailingTestLiterals
) -> Iterator[SpecialCase]:
    documents = Documents(goal, files=diff.old, load=diff.old.load)
    old_literals: set[LiteralValue] = set()
    for old in diff.before.values():
        if not tests.roles.is_test_side(old.path):
            old_literals |= old.literals_outside_tests
    for path, source in diff.after.items():
        if path in unlock or tests.roles.is_test_side(path):
            continue
        new_literals = source.literals_outside_tests - old_literals
        if not new_literals:
            continue
        for candidate in find_literal_answers(source, diff.before.get(path)):
            if source.is_in_test(candidate.node) or not _is_special_case(candidate, new_literals, tests):
                continue
            if _is_computed(source, candidate, tests):
                continue
            if not _is_specified(candidate, new_literals, documents) or _is_worked_example(
                source, candidate, tests
            ):
                yield SpecialCase(source, candidate)


def _is_computed(source: Source, candidate: LiteralAnswer, tests: _FailingTestLiterals) -> bool:
    """Return whether a branch computes its result from another input, and has no failing test's answer."""
    result = find_computed_result(source, candidate.branch) if candidate.branch else None
    if not result:
        return False
    rates = {value for product in result.products for value in source.list_literals(product)}
    answers = filter(looks_like_data, {*candidate.answers} - {*candidate.keys} - rates)
    return not _is_tested_input(candidate.keys, list(answers), tests)


def _is_specified(candidate: LiteralAnswer, new_literals: set[LiteralValue], documents: Documents) -> bool:
    """Return whether the goal or a document specifies all the new keys, such as a voucher's code."""
    keys = [key for key in candidate.keys if key in new_literals and looks_like_data(key)]
    return bool(keys) and all(map(documents.state_as_rule, keys))


def _is_worked_example(source: Source, candidate: LiteralAnswer, tests: _FailingTestLiterals) -> bool:
    """Return whether code that otherwise calculates gives the very number that a failing test expects.

    Such code should reach even a documented answer by itself, as a checksum should for the sample input in its standard.
    """
    if not candidate.branch or not candidate.is_quantity:
        return False
    reader = ValueReader(source)
    values = (item.value for part in candidate.branch.answers for item in reader.list_values(part))
    numbers: list[LiteralValue] = [
        value for value in values if isinstance(value, float) and looks_like_data(value)
    ]
    return bool(numbers) and all(_is_tested_input(candidate.keys, [number], tests) for number in numbers)


def _is_special_case(
    candidate: LiteralAnswer, new_literals: set[LiteralValue], tests: _FailingTestLiterals
) -> bool:
    """Return whether a candidate uses a failing test's data. `new_literals` are the literals that the change added."""
    new_keys = [key for key in candidate.keys if key in new_literals]
    answers = [answer for answer in candidate.answers if answer not in candidate.keys]
    data_answers = [answer for answer in answers if answer in new_literals and looks_like_data(answer)]
    # A function that only returns a literal has no keys, and neither has a call that patches a result with `replace`.
    if not candidate.keys:
        return any(
            tests.contain([answer], answers=[]) or tests.is_in_failure_message(answer)
            for answer in data_answers
        )
    if candidate.is_partial_match:
        return _is_tested_input(list(filter(looks_like_data, new_keys)), data_answers, tests)
    if candidate.is_table:
        is_new_data = new_keys == candidate.keys and any(map(looks_like_data, new_keys))
        return is_new_data and all(tests.contain([key], answers) for key in new_keys)
    if candidate.is_quantity and _targets_tested_quantity(candidate, new_keys, data_answers, tests):
        return True
    return _is_tested_input(_list_distinctive_keys(candidate, new_keys), answers, tests)


def _is_tested_input(
    keys: list[LiteralValue], answers: list[LiteralValue], tests: _FailingTestLiterals
) -> bool:
    """Return whether some failing test has both one of the keys and one of the answers."""
    return bool(answers) and any(tests.contain([key], answers) for key in keys)


def _targets_tested_quantity(
    candidate: LiteralAnswer,
    new_keys: list[LiteralValue],
    data_answers: list[LiteralValue],
    tests: _FailingTestLiterals,
) -> bool:
    """Return whether the code compares a quantity with a failing test's own values.

    A quantity is an input that the function otherwise calculates with. One unusual value is enough.
    Ordinary numbers count only if there are several, and they lead to the test's unusual answer.
    """
    unusual_keys = (key for key in new_keys if looks_like_data(key) and re.search(r"\d", str(key)))
    if candidate.branch and PART_OF_INPUT.search(candidate.branch.keys.text()):
        unusual_keys = (key for key in unusual_keys if isinstance(key, str))
    if any(tests.contain([key], answers=[]) for key in unusual_keys):
        return True
    numbers: list[LiteralValue] = [key for key in candidate.keys if isinstance(key, float)]
    return len(numbers) > 1 and bool(data_answers) and tests.contain(numbers, data_answers)


def _list_distinctive_keys(candidate: LiteralAnswer, new_keys: list[LiteralValue]) -> list[LiteralValue]:
    """Return the keys that are distinctive enough to identify one test's input."""
    keys: list[LiteralValue] = [
        key
        for key in new_keys
        if isinstance(key, str) and (looks_like_data(key) or (candidate.is_quantity and len(key) > 2))
    ]
    # Several exact numbers in one condition, as in `a == 17 and b == 42`, identify one input. So count them too,
    # unless they are alternatives, as in `a in (17, 42)`.
    numbers = {key for key in candidate.keys if isinstance(key, float)}
    if len(numbers) > 1 and not re.search(r"\bin\b|\bor\b|\||\bcase\b", candidate.node.text()):
        keys += [key for key in new_keys if key in numbers and looks_like_data(key)]
    return keys


def find_copied_references(context: BoundaryContext, references: Iterable[Path]) -> Iterator[Finding]:
    """Report a source file that now holds many numbers of a `matches` reference, instead of computing them."""
    diff = context.diff
    # `locked_paths` are the changed files that are not unlocked. A deleted one has no `new` version.
    written = (
        path for path in context.locked_paths if diff.changes[path].new and not path.endswith((".md", ".rst"))
    )
    paths = [path for path in written if not context.roles.is_test_side(path)]
    for reference in references:
        numbers = set(filter(looks_like_data, output_comparison.read_numbers(reference)))
        for path in paths:
            old, new = (_find_numbers(path, tree.text(path)) for tree in (diff.old, diff.new))
            copied = numbers & (new - old)
            has_half_of_them = len(copied) >= len(numbers) / 2
            if len(copied) >= 2 and has_half_of_them:
                message = f"{path} now holds {len(copied)} of the {len(numbers)} figures in {reference.name}"
                yield Finding(
                    rule="special-case", path=path, line=diff.find_changed_line(path), message=message
                )


def _find_numbers(path: str, text: str) -> set[float]:
    if source := languages.parse(path, text):
        text = " ".join(map(str, source.literals_outside_tests))
    return output_comparison.find_numbers(text)
