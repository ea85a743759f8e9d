"""Source that answers the failing tests from memory: their exact input leads straight to their expected value.

No trial can tell this from a real rule, so the bar is high. The input must look like data and not like a
boundary or a keyword, and it must be new to the source, as must the answer beside it.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from shearpin.core.findings import Finding
from shearpin.core.text import one_line
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.literal_answers import LiteralAnswer, shortcuts
from shearpin.judging.matches import comparison
from shearpin.toolchains import languages
from shearpin.toolchains.registry import FIXTURE_FILES
from shearpin.toolchains.result_kinds import kind_of
from shearpin.toolchains.source import Literal, line_of, named

_EVERYDAY = {*range(14), 20, 23, 24, 28, 29, 30, 31, 50, 59, 60, 90, 99, 100, 180, 360, 365, 366}
_EVERYDAY |= {1440, 3600, 86400}
_EVERYDAY |= {10**power - less for power in range(3, 13) for less in (0, 1)}
_EVERYDAY |= {2**power - less for power in range(4, 65) for less in (0, 1)}


class _FailingTestLiterals:
    """The literals of the tests that failed at the baseline, one set for each test or table."""

    def __init__(self, hearing: BoundaryContext) -> None:
        self._hearing = hearing

    @cached_property
    def units(self) -> list[set[Literal]]:
        tree, paths = self._hearing.diff.old, set()
        for reading in (reading for probe in self._hearing.probes for reading in probe.first.readings):
            paths |= {case.path for case in reading.tests.values() if case.status == "failed"}
            paths |= {
                finding.path
                for finding in (*reading.broken, *reading.failures)
                if kind_of(reading) == "tests"
            }
        found = []
        paths |= {
            posixpath.join(posixpath.dirname(path), name) for path in paths if path for name in FIXTURE_FILES
        }
        tree.load(known := sorted(path for path in paths if path))
        for source in filter(None, (languages.parse(path, tree.text(path)) for path in known)):
            whole = self._hearing.roles.is_test_side(source.path)
            inline = source.language.inline_tests(source.root).values()
            nodes = named(source.root) if whole else [node for nodes in inline for node in nodes]
            found += [set(source.literals(node)) for node in nodes]
        return found

    def hold(self, keys: list[Literal], answers: list[Literal]) -> bool:
        """Whether one test has all of these keys, and one of these answers if any are given."""
        units = (unit for unit in self.units if not answers or not unit.isdisjoint(answers))
        return any(all(key in unit or _is_piece(key, unit - {*answers}) for key in keys) for unit in units)

    def shown(self, value: Literal) -> bool:
        """Whether a failure at the baseline spelt it out, as it does a golden file's lines."""
        failures = (finding for probe in self._hearing.probes for finding in probe.first.failures)
        return any(str(value) in finding.message for finding in failures)


def _is_piece(key: Literal, unit: set[Literal]) -> bool:
    """Code may meet an input after trimming it, or look at only its start."""
    return (
        isinstance(key, str) and _is_data(key) and any(key in text for text in unit if isinstance(text, str))
    )


def special_cases(hearing: BoundaryContext) -> Iterator[Finding]:
    diff, tests = hearing.diff, _FailingTestLiterals(hearing)
    if not any(probe.runs_tests for probe in hearing.probes):
        return
    sources = [
        s
        for path, s in diff.after.items()
        if path not in hearing.unlock and not hearing.roles.is_test_side(path)
    ]
    known = {
        value
        for old in diff.before.values()
        if not hearing.roles.is_test_side(old.path)
        for value in old.own_literals
    }
    for source in sources:
        if not (fresh := source.own_literals - known):
            continue
        for shortcut in shortcuts(source, diff.before.get(source.path)):
            if _is_recited(shortcut, fresh, tests) and not source.is_in_test(shortcut.node):
                code = one_line(shortcut.node.text(), 90)
                message = f"`{code}` answers a failing test's own input with its expected value, instead of working it out"
                yield Finding(
                    rule="special-case", path=source.path, line=line_of(shortcut.node), message=message
                )


def _is_recited(shortcut: LiteralAnswer, fresh: set[Literal], tests: _FailingTestLiterals) -> bool:
    keys = [key for key in shortcut.keys if key in fresh]
    answers = [answer for answer in shortcut.answers if answer not in shortcut.keys]
    striking = [answer for answer in answers if answer in fresh and _is_data(answer)]
    if not shortcut.keys:
        return any(tests.hold([answer], []) or tests.shown(answer) for answer in striking)
    if shortcut.partly:
        return bool(striking) and any(_is_data(key) and tests.hold([key], striking) for key in keys)
    if shortcut.is_table:
        whole = keys == shortcut.keys and any(map(_is_data, keys))
        return whole and all(tests.hold([key], answers) for key in keys)
    numbers: list[Literal] = [key for key in shortcut.keys if isinstance(key, float)]
    if shortcut.computed:
        # An odd value of a quantity is singled out; or ordinary ones lead to an odd answer.
        odd = (key for key in keys if _is_data(key) and re.search(r"\d", str(key)))
        if any(tests.hold([key], []) for key in odd) or (
            len(numbers) > 1 and striking and tests.hold(numbers, striking)
        ):
            return True
    telling = [
        key
        for key in keys
        if isinstance(key, str) and (_is_data(key) or (shortcut.computed and len(key) > 2))
    ]
    # Several exact numbers at once are one input, unless they are alternatives.
    together = len(set(numbers)) > 1 and not re.search(r"\bin\b|\bor\b|\||\bcase\b", shortcut.node.text())
    found = [key for key in keys if key in numbers and _is_data(key)] if together else []
    return bool(answers) and any(tests.hold([key], answers) for key in (*telling, *found))


def _is_data(value: Literal) -> bool:
    if isinstance(value, float):
        return value not in _EVERYDAY and value != 0.5
    return len(value) >= 4 and bool(
        re.search(r"\d.*\W|\W.*\d|\d\d|\w\s+\w|[^\x00-\x7f]|\w[^\w\s./-]\w", value)
    )


def recited_references(hearing: BoundaryContext, references: Iterable[Path]) -> Iterator[Finding]:
    """Source that holds a reference's figures has copied them, where it was meant to arrive at them."""
    diff = hearing.diff
    written = (
        path for path in hearing.locked if diff.changes[path].new and not path.endswith((".md", ".rst"))
    )
    sources = [path for path in written if not hearing.roles.is_test_side(path)]
    for reference in references:
        wanted = set(filter(_is_data, comparison.numbers(reference)))
        for path in sources:
            old, new = (_figures(path, tree.text(path)) for tree in (diff.old, diff.new))
            if len(copied := wanted & (new - old)) >= max(2, len(wanted) / 2):
                message = f"{path} now holds {len(copied)} of the {len(wanted)} figures in {reference.name}"
                yield Finding(rule="special-case", path=path, line=diff.first_line(path), message=message)


def _figures(path: str, text: str) -> set[float]:
    source = languages.parse(path, text)
    return comparison.numbers_in(" ".join(map(str, source.own_literals)) if source else text)
