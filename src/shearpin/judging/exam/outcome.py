"""This module works out which of a check's results belong to the exam, whose tests are hidden from the builder.

The check runs the project's own tests too. A result belongs to the exam if the same check did not have it
without the exam. A failure that no single test explains is recorded under the id `WHOLE_EXAM`.

A reading is one tool's counts and failures within a check's result. An exam file with `is_registration`
has no tests. It is a build file that only lists the exam's new files.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from shearpin.core.exam.result import WHOLE_EXAM
from shearpin.core.findings import Finding
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult
from shearpin.judging.acceptance.new_tests import add_load_error
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.exam.editing import find_test_at_line
from shearpin.judging.exam.exam import ExamFile, ExamTest, build_name_pattern
from shearpin.judging.exam.exam_runner import ExamRun
from shearpin.toolchains.registry import COMPILERS


@dataclass
class ExamOutcome:
    """What one run of the exam showed.

    A test that is not found in the exam's files is recorded under the name that the runner printed.
    """

    files: Sequence[ExamFile]
    passing: int = 0
    ran: set[str] = field(default_factory=set)
    """The ids of the tests that the runner named as passed or failed."""
    failures: dict[str, Finding] = field(default_factory=dict)
    load_failures: dict[str, Finding] = field(default_factory=dict)
    """The load and compile errors. A key is the id of the test that contains the error.

    For an error outside any test, the key is the file's path, or `WHOLE_EXAM` if that is no file of the exam.
    """
    has_unnamed_results: bool = False
    """True if some test may have run although it is not in `ran`."""
    stopped_early: bool = False
    """True if a test runner did not get to its end."""
    is_complete: bool = True
    """False if something may have kept a test from running, such as a broken build."""

    def has_passed(self, test_id: str) -> bool:
        if test_id in self.failures or WHOLE_EXAM in self.failures or self.load_failures:
            return False
        return test_id in self.ran or (self.has_unnamed_results and self.is_complete)

    def add_run(self, run: ExamRun) -> None:
        result, before = run.with_exam.result, run.without_exam
        readings = [
            reading
            for reading in result.readings
            if _is_from_test_runner(reading) or reading.tool in COMPILERS
        ]
        self.stopped_early |= not all(reading.complete for reading in readings)
        if result.broken or self.stopped_early:
            self.is_complete = False
        if result.unusable:
            # The check hung or could not start, and `unusable` says which.
            self.failures[WHOLE_EXAM] = Finding(rule="exam-failed", message=f"it {result.unusable}")
            return
        self._add_load_failures(readings, run)
        if result.runs_tests:
            self._add_tests(result, before)
            return
        # The judge could read no test's result from the output.
        self.has_unnamed_results, self.is_complete = True, False
        lost_its_test_results = before.runs_tests
        got_worse = before.passed and (lost_its_test_results or not result.passed)
        if got_worse and not self.load_failures:
            self._add_unread_failure(run.with_exam.log)

    def _add_load_failures(self, readings: list[ToolResult], run: ExamRun) -> None:
        old_errors = {(finding.path, finding.subject) for finding in run.without_exam.failures}
        errors = [
            add_load_error(reading, error, run.with_exam.log)
            for reading in readings
            for error in reading.broken
        ]
        if crash := run.with_exam.result.crash:
            errors.append(crash)
        paths = {file.path for file in self.files}
        if errors and not any(paths & {error.subject, error.path} for error in errors):
            # A runner may say only that a program is missing, while the compiler's error is earlier in the log.
            errors = _find_compiler_errors(self.files, run.with_exam.log) or errors
        for error in errors:
            file = next((file for file in self.files if file.path in (error.subject, error.path)), None)
            if file:
                test = _locate_test(file, error.path, error.line)
                self.load_failures.setdefault(test.id if test else file.path, error)
            elif (error.path, error.subject) not in old_errors and not run.without_exam.broken:
                self.load_failures.setdefault(WHOLE_EXAM, error)

    def _add_tests(self, result: CheckResult, before: CheckResult) -> None:
        old_names = {*collect_cases(before), *(finding.subject for finding in before.failures)}
        cases = collect_cases(result)
        failures = [
            failure
            for reading in result.readings
            if _is_from_test_runner(reading)
            for failure in reading.failures
        ]
        new_failures = {
            failure.subject or "": failure for failure in failures if failure.subject not in old_names
        }
        for name, failure in new_failures.items():
            test_id = self._identify(name, cases.get(name) or CaseResult(status="failed"))
            self.ran.add(test_id)
            self.failures.setdefault(test_id, failure)
        passed_cases = collect_cases(result, "passed")
        for name, case in passed_cases.items():
            if name not in old_names:
                self.passing += 1
                self.ran.add(self._identify(name, case))
        if not passed_cases:
            # The runner names only its failures, so the passing tests are counted from its totals.
            unnamed_count = _count_tests(result) - _count_tests(before) - len(new_failures)
            self.passing += max(unnamed_count, 0)
            self.has_unnamed_results |= unnamed_count > 0

    def _add_unread_failure(self, log: str) -> None:
        """Record a failure whose output no reader understands.

        Blame the first test that a line with "fail" or "error" names. If there is none, blame the whole
        exam.
        """
        names = {test.written.name.rpartition(".")[2]: test.id for file in self.files for test in file.tests}
        failing_lines = "\n".join(
            line for line in log.splitlines() if re.search("fail|error", line, re.IGNORECASE)
        )
        test_id = next(
            (test_id for name, test_id in names.items() if _has_word(failing_lines, name)), WHOLE_EXAM
        )
        self.failures[test_id] = Finding(rule="exam-failed", message=one_line(tail(log.strip(), 400), 400))

    def _identify(self, name: str, case: CaseResult) -> str:
        """Return the id of the exam's test that a runner calls `name`, or `name` itself if none matches.

        The place of a failure is never used, because a test must get the same id whether it passes or fails.
        """
        all_files = [file for file in self.files if not file.is_registration]
        own_files = [file for file in all_files if file.path == case.path]
        for file in own_files:
            if test := _locate_test(file, case.path, case.line):
                return test.id
        # A runner's name may add a module, a group or parameters. The longest name that fits is the most exact.
        tests = [test for file in own_files or all_files for test in file.tests if _is_named(test, name)]
        if tests:
            return max(tests, key=lambda test: len(test.written.name)).id
        # A runner such as CTest treats a whole program as one test, and names the test after the file.
        programs = [file.path for file in all_files if all(test.id == file.path for test in file.tests)]
        paths = [path for path in programs if path == case.path or build_name_pattern(path).search(name)]
        if paths:
            return max(paths, key=len)
        self.has_unnamed_results = True
        return name


def read_outcome(files: Sequence[ExamFile], runs: Sequence[ExamRun]) -> ExamOutcome:
    outcome = ExamOutcome(files)
    for run in runs:
        outcome.add_run(run)
    return outcome


def _find_compiler_errors(files: Sequence[ExamFile], log: str) -> list[Finding]:
    """Return the first compiler error in the log for each file, such as `exam.c:7:3: error` or
    `Exam.cs(7,3): error`.
    """
    errors = []
    for file in files:
        name = re.escape(posixpath.basename(file.path))
        match = re.search(rf"(?<![\w.-]){name}[:(](?P<line>\d*).*?(?P<message>\b(error|undefined)\b.*)", log)
        if match and not file.is_registration:
            line = int(match["line"]) if match["line"] else None
            errors.append(Finding(rule="exam-failed", path=file.path, line=line, message=match["message"]))
    return errors


def _locate_test(file: ExamFile, path: str | None, line: int | None) -> ExamTest | None:
    # A file that was there before has been merged with the builder's version, so its lines have moved.
    if path != file.path or file.original is not None:
        return None
    return find_test_at_line(file, line)


def _is_from_test_runner(reading: ToolResult) -> bool:
    """Return True if the reading has a count of the tests that ran. Other tools leave that count as None."""
    return reading.ran is not None


def _count_tests(result: CheckResult) -> int:
    return sum(reading.ran or 0 for reading in result.readings)


def _is_named(test: ExamTest, runner_name: str) -> bool:
    """Return True if the runner's name has the test's name in it, and the names of any classes around the test."""
    # The file's path is left out, because `test_cart.py::test_total` does not name a test called `test_cart`.
    name = runner_name.removeprefix(test.path)
    is_whole_program = test.id == test.path
    name_in_source = test.written.name
    return not is_whole_program and all(_has_word(name, part) for part in name_in_source.split("."))


def _has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) is not None
