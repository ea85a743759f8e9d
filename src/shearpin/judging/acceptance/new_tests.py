"""Which new tests fail because the feature is missing, and what is wrong with the others."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from shearpin.core.findings import Finding
from shearpin.core.text import one_line
from shearpin.core.verdict import CaseResult, ToolResult
from shearpin.judging.acceptance.written_tests import WrittenTest, tests_in
from shearpin.judging.boundaries.test_functions import function_of
from shearpin.judging.checks.case_results import cases_of
from shearpin.judging.diff import Diff
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains.languages import any_pattern
from shearpin.toolchains.registry import LANGUAGES, tool_names
from shearpin.toolchains.result_kinds import kind_of

UNBUILT = re.compile(any_pattern(lambda language: language.missing_name_errors))
"""Matches an error which says that a name is not there yet."""
_OWN_MISTAKE = re.compile(any_pattern(lambda language: language.own_mistake_errors), re.M)
_COMPILED = tool_names(lambda tool: tool.compiles)
_OMIT_LOAD_ERRORS = tool_names(lambda tool: tool.omits_load_errors)
_NEED_TEST_CLASS = tool_names(lambda tool: tool.needs_test_class)
_SAID = {
    "passed": ("test-passes-already", "passes already"),
    "skipped": ("test-skipped", "is skipped or expected to fail"),
    "hollow": ("hollow-tests", "asserts nothing about the code"),
    "hopeless": ("hollow-tests", "fails whatever the code does, so no build could pass it"),
    "unseen": ("test-not-collected", "is not run by any check"),
}


@dataclass
class NewTestResults:
    diff: Diff
    folder: str
    failing: set[tuple[str, str]] = field(default_factory=set)
    """The file and the name of each test that counts."""
    faults: list[Finding] = field(default_factory=list)
    """What no build could mend, since it may not touch the tests."""
    idle: list[Finding] = field(default_factory=list)
    """New tests that do not count, and do no harm."""
    seen: set[str] = field(default_factory=set)
    """The files that a runner loaded, or tried to."""

    @cached_property
    def written(self) -> dict[str, list[WrittenTest]]:
        """The new tests of each changed file."""
        old = {(path, test.name) for path, source in self.diff.before.items() for test in tests_in(source)}
        return {
            path: [test for test in tests_in(source) if (path, test.name) not in old]
            for path, source in self.diff.after.items()
        }

    def count(self, probe: CheckComparison, log: str) -> None:
        known = {*cases_of(probe.first), *(f.subject for f in probe.first.failures if f.subject)}
        for reading in probe.now.readings:
            if kind_of(reading) != "tests" and reading.tool not in _COMPILED:
                continue
            for finding in reading.broken:
                explained = _with_cause(finding, log) if reading.tool in _OMIT_LOAD_ERRORS else finding
                self._unloaded(reading, explained, finding.subject in known)
            failures = {finding.subject: finding for finding in reading.failures}
            # A reader of prose has only the failing tests.
            cases = reading.tests or {
                n: CaseResult(status="failed", path=f.path) for n, f in failures.items() if n
            }
            unloaded = {finding.subject for finding in reading.broken}
            for name, case in cases.items():
                if case.path in self.diff.changes and name not in unloaded:
                    self.seen.add(case.path or "")
                    if name not in known and case.status != "not-run":
                        self._ran(name, case, failures.get(name))

    def unseen(self) -> Iterator[Finding]:
        for path, tests in self.written.items():
            if tests and path not in self.seen:
                yield _finding("unseen", path, path, None)

    def _ran(self, name: str, case: CaseResult, failure: Finding | None) -> None:
        path = case.path or ""
        if case.status != "failed":
            self.idle.append(_finding(case.status, name, path, case.line))
        elif failure and (mistake := self._mistake(failure)):
            self.faults.append(mistake)
        else:
            source, written = self.diff.after.get(path), self.written.get(path, [])
            function = function_of(name, case, source) if source else None
            # Where it is not certain which function ran, any sound one speaks for it.
            flaws = [test.flaw for test in written if function in (None, test.function)]
            self._written(name, path, case.line, flaws[0] if flaws and all(flaws) else None)

    def _unloaded(self, reading: ToolResult, finding: Finding, known: bool) -> None:
        home = next((path for path in (finding.subject, finding.path) if path in self.diff.changes), None)
        if home is None:
            self.faults += [] if known else [finding]
            return
        self.seen.add(home)
        if mistake := self._mistake(finding) or (not UNBUILT.search(finding.message) and finding):
            self.faults.append(mistake)
            return
        # A compiler, or a file of fixtures, takes the files around it down too.
        alone = self.written.get(home) and reading.tool not in _COMPILED
        around = posixpath.dirname(home) + "/"
        for path in [home] if alone else [p for p in self.written if p.startswith(around.lstrip("/"))]:
            self.seen.add(path)
            for test in self.written[path]:
                outside_a_class = reading.tool in _NEED_TEST_CLASS and "." not in test.name
                self._written(
                    f"{path}::{test.name}", path, test.line, "unseen" if outside_a_class else test.flaw
                )

    def _written(self, name: str, path: str, line: int | None, flaw: str | None) -> None:
        if flaw is None:
            self.failing.add((path, name))
        else:
            (self.faults if flaw == "hopeless" else self.idle).append(_finding(flaw, name, path, line))

    def _mistake(self, failure: Finding) -> Finding | None:
        """A failure that is the test's own, and that building the feature would leave."""
        why = None
        if failure.path in self.diff.changes and _OWN_MISTAKE.search(failure.message):
            why = "by a mistake of its own"
        elif module := self._existing_module(failure.message):
            why = f"because it cannot import {module}, which exists"
        message = f"{failure.subject} fails {why}: {one_line(failure.message, 300)}"
        return failure.model_copy(update={"message": message}) if why else None

    def _existing_module(self, error: str) -> str | None:
        """The baseline's file for a module that the error says is missing."""
        for language in LANGUAGES:
            for name in language.missing_module_files(error):
                path = posixpath.join(self.folder, name)
                if path in self.diff.old:
                    return path
        return None


def _with_cause(finding: Finding, log: str) -> Finding:
    """Node's own runner reports only that a file failed. What the file threw is elsewhere in the output."""
    errors = re.findall(r"^[# ]*+((?:Syntax)?Error\b.*)", log, re.M)
    slips = [error for error in errors if error.startswith("Syntax") and not UNBUILT.search(error)]
    cause = next(iter(slips or filter(UNBUILT.search, errors)), finding.message)
    return finding.model_copy(update={"message": one_line(cause, 300)})


def _finding(kind: str, name: str, path: str, line: int | None) -> Finding:
    rule, said = _SAID[kind]
    return Finding(rule=rule, path=path, line=line, subject=name, message=f"{name} {said}")
