"""This module sorts a plan's new tests into those that fail because the feature is missing, and faulty ones.

In a planning run, an agent writes a plan and failing tests. A later run, the building run,
must make them pass.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.core.verdict import CaseResult, ToolResult
from shearpin.judging.acceptance.written_tests import WrittenTest, find_tests
from shearpin.judging.boundaries.test_functions import find_test_function
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.diff import Diff
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains.languages import join_patterns
from shearpin.toolchains.registry import COMPILERS, LANGUAGES, select_tool_names
from shearpin.toolchains.result_kinds import classify_result

MISSING_CODE_ERROR = compile_lazily(join_patterns(lambda language: language.missing_code_errors))
"""Matches an error about a module, class or function that the project does not have yet."""
UNDEFINED_VARIABLE_ERROR = compile_lazily(
    join_patterns(lambda language: language.undefined_variable_errors), re.M
)
"""Matches an error about a variable or fixture that the test never defined, such as Python's `NameError`."""
_RUNNERS_OMITTING_LOAD_ERRORS = select_tool_names(lambda tool: tool.omits_load_errors)
_RUNNERS_NEEDING_TEST_CLASS = select_tool_names(lambda tool: tool.needs_test_class)
_RULES_AND_MESSAGES = {
    "passed": ("test-passes-already", "passes already"),
    "skipped": ("test-skipped", "is skipped or expected to fail"),
    "hollow": ("hollow-tests", "asserts nothing about the code"),
    "hopeless": ("hollow-tests", "fails whatever the code does, so no build could pass it"),
    "uncollected": ("test-not-collected", "is not run by any check"),
}
"""The rule and the message for each reason why a new test does not count."""


@dataclass
class NewTestResults:
    diff: Diff
    folder: str
    """The folder in which the checks run, relative to the root of the repository."""
    failing: set[tuple[str, str]] = field(default_factory=set)
    """The file and the name of each test that fails because the feature is missing. Only these tests count."""
    errors: list[Finding] = field(default_factory=list)
    """The problems that the building run could not fix, because it may not touch the tests."""
    harmless_findings: list[Finding] = field(default_factory=list)
    """Findings about new tests that do not count, but do no harm."""
    loaded_files: set[str] = field(default_factory=set)
    """The files that a runner loaded, or tried to load."""

    @cached_property
    def new_tests(self) -> dict[str, list[WrittenTest]]:
        """The new tests of each changed file."""
        old = {(path, test.name) for path, source in self.diff.before.items() for test in find_tests(source)}
        return {
            path: [test for test in find_tests(source) if (path, test.name) not in old]
            for path, source in self.diff.after.items()
        }

    def add_check(self, comparison: CheckComparison, log: str) -> None:
        """Add the new tests that one check ran, or failed to load, to `failing`, `errors` or `harmless_findings`."""
        old_names = set(collect_cases(comparison.baseline))
        old_names.update(failure.subject for failure in comparison.baseline.failures if failure.subject)
        for reading in comparison.current.readings:
            if classify_result(reading) != "tests" and reading.tool not in COMPILERS:
                continue
            for finding in reading.broken:
                explained = add_load_error(reading, finding, log)
                self._add_load_failure(reading, explained, is_old=finding.subject in old_names)
            self._add_cases(reading, old_names)

    def find_uncollected_files(self) -> Iterator[Finding]:
        for path, new_in_file in self.new_tests.items():
            if new_in_file and path not in self.loaded_files:
                yield _make_finding("uncollected", name=path, path=path, line=None)

    def _add_cases(self, reading: ToolResult, old_names: set[str]) -> None:
        failures = {finding.subject: finding for finding in reading.failures}
        # A reader of plain-text output lists no tests, so in that case build the list from the failures.
        cases = reading.tests or {
            name: CaseResult(status="failed", path=failure.path) for name, failure in failures.items() if name
        }
        unloaded = {finding.subject for finding in reading.broken}
        for name, case in cases.items():
            if case.path in self.diff.changes and name not in unloaded:
                self.loaded_files.add(case.path or "")
                if name not in old_names and case.status != "not-run":
                    self._add_case(name, case, failures.get(name))

    def _add_case(self, name: str, case: CaseResult, failure: Finding | None) -> None:
        path = case.path or ""
        if case.status != "failed":
            self.harmless_findings.append(_make_finding(case.status, name, path, case.line))
        elif failure and (mistake := self._find_mistake(failure)):
            self.errors.append(mistake)
        else:
            self._add_failing_test(name, path, case.line, self._find_flaw(name, case, path))

    def _find_flaw(self, name: str, case: CaseResult, path: str) -> str | None:
        """Return the flaw that the source of a failing test shows, such as "hollow", or None if it shows no flaw."""
        source = self.diff.after.get(path)
        if not source:
            return None
        function = find_test_function(name, case, source)
        flaws = [test.flaw for test in self.new_tests[path] if function in (None, test.function)]
        # If it is not certain which function ran, the test is flawed only if every candidate is.
        if flaws and all(flaws):
            return flaws[0]
        return None

    def _add_load_failure(self, reading: ToolResult, finding: Finding, *, is_old: bool) -> None:
        """Classify the tests of a file that could not be loaded.

        They count as failing if the only cause is a missing name.

        `is_old` says that the baseline had this failure too.
        """
        # The subject of a load failure is often the test file, while its path may be a file that the test imports.
        file = next((path for path in (finding.subject, finding.path) if path in self.diff.changes), None)
        if file is None:
            if not is_old:
                self.errors.append(finding)
            return
        self.loaded_files.add(file)
        mistake = self._find_mistake(finding)
        if mistake or not MISSING_CODE_ERROR.search(finding.message):
            self.errors.append(mistake or finding)
            return
        for path in self._list_affected_files(file, reading.tool):
            self.loaded_files.add(path)
            for test in self.new_tests[path]:
                flaw: str | None = test.flaw
                # A test inside a class is named `Class.test`, so a name with no dot is a
                # function that this runner skips.
                if reading.tool in _RUNNERS_NEEDING_TEST_CLASS and "." not in test.name:
                    flaw = "uncollected"
                self._add_failing_test(f"{path}::{test.name}", path, test.line, flaw)

    def _list_affected_files(self, file: str, tool: str) -> list[str]:
        if self.new_tests.get(file) and tool not in COMPILERS:
            return [file]
        # A compiler's error, or an error in a file of fixtures, keeps the whole folder from loading.
        prefix = f"{posixpath.dirname(file)}/".lstrip("/")
        return [path for path in self.new_tests if path.startswith(prefix)]

    def _add_failing_test(self, name: str, path: str, line: int | None, flaw: str | None) -> None:
        if flaw is None:
            self.failing.add((path, name))
        elif flaw == "hopeless":
            self.errors.append(_make_finding(flaw, name, path, line))
        else:
            self.harmless_findings.append(_make_finding(flaw, name, path, line))

    def _find_mistake(self, failure: Finding) -> Finding | None:
        """Return a finding if the failure is the test's own fault, so that building the feature would not fix it."""
        if failure.path in self.diff.changes and UNDEFINED_VARIABLE_ERROR.search(failure.message):
            reason = "by a mistake of its own"
        elif module := self._find_existing_module(failure.message):
            reason = f"because it cannot import {module}, which exists"
        else:
            return None
        message = f"{failure.subject} fails {reason}: {one_line(failure.message, 300)}"
        return failure.model_copy(update={"message": message})

    def _find_existing_module(self, error: str) -> str | None:
        """Return the baseline's file for a module that the error says is missing."""
        for language in LANGUAGES:
            for name in language.list_missing_module_files(error):
                path = posixpath.join(self.folder, name)
                if path in self.diff.old:
                    return path
        return None


def add_load_error(reading: ToolResult, finding: Finding, log: str) -> Finding:
    """Copy a file's load error from the log into the finding, if the runner says only that the file failed."""
    if reading.tool not in _RUNNERS_OMITTING_LOAD_ERRORS:
        return finding
    # Find lines such as `SyntaxError: ...`, which TAP output prefixes with `# `.
    errors = re.findall(r"^[# ]*+((?:Syntax)?Error\b.*)", log, re.M)
    missing_names = [error for error in errors if MISSING_CODE_ERROR.search(error)]
    syntax_errors = [
        error for error in errors if error.startswith("Syntax") and not MISSING_CODE_ERROR.search(error)
    ]
    causes = syntax_errors or missing_names or [finding.message]
    return finding.model_copy(update={"message": one_line(causes[0], 300)})


def _make_finding(problem: str, name: str, path: str, line: int | None) -> Finding:
    rule, message = _RULES_AND_MESSAGES[problem]
    return Finding(rule=rule, path=path, line=line, subject=name, message=f"{name} {message}")
