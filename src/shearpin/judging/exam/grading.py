"""This module drops the exam's unusable tests at the start, and gives the exam's result for a snapshot.

The exam is hidden tests that one agent, the examiner, writes for another, the builder. The id
`WHOLE_EXAM` stands for a failure that no single test explains.
"""

from collections.abc import Callable, Collection, Sequence

from shearpin.core.exam.result import WHOLE_EXAM, ExamResult
from shearpin.core.findings import Finding
from shearpin.core.text import one_line
from shearpin.judging.exam import editing
from shearpin.judging.exam.exam import Exam, ExamFile
from shearpin.judging.exam.exam_runner import ExamRunner
from shearpin.judging.exam.mistakes import MistakeFinder
from shearpin.judging.exam.outcome import ExamOutcome, read_outcome
from shearpin.judging.exam.shown_test import describe_test

_MAX_ROUNDS = 4
"""How often tests that do not load are dropped and the exam is run again, since one such error can hide others."""
_REASONS_FOR_FLAWS = {
    "hollow": "asserts nothing",
    "hopeless": "fails whatever the code does",
    "skipped": "is skipped",
}


def screen_exam(exam: Exam, runner: ExamRunner, mistakes: MistakeFinder) -> Exam:
    """Run the exam on the baseline. Return it with its unusable tests marked, and with the tests that run noted.

    A test that passes already is kept, because it guards a behaviour that a wrong fix might remove.
    """
    unusable = dict(exam.unusable)
    for written_file in exam.files:
        unusable |= {
            test.id: _REASONS_FOR_FLAWS[test.written.flaw] for test in written_file.tests if test.written.flaw
        }
    outcome, unloadable = _run_loadable_tests(exam, unusable, runner, mistakes.explain_load_failure)
    unusable |= unloadable
    for test_id, failure in outcome.failures.items():
        if (file := _find_file(outcome.files, test_id)) and (
            reason := mistakes.explain_failure(file, failure)
        ):
            unusable[test_id] = reason
    if error := outcome.load_failures.get(WHOLE_EXAM):
        unusable[WHOLE_EXAM] = f"does not load ({one_line(error.message, 120)})"
    unusable |= dict.fromkeys(_list_uncollected(outcome), "is not run by any check")
    known_to_run = [test_id for test_id in sorted(outcome.ran) if _find_file(outcome.files, test_id)]
    return exam.model_copy(update={"unusable": unusable, "known_to_run": tuple(known_to_run)})


def count_tests(exam: Exam) -> int:
    """Count the usable tests. If no file declares a test, as in a language that Shearpin cannot parse, count the files.

    A registration, which is a build file that only lists the new files, is never counted.
    """
    files = [file for file in editing.list_files(exam, ()) if not file.is_registration]
    programs = [file for file in files if file.path in exam.known_to_run and not file.tests]
    count = len(programs) + sum(len(file.tests) for file in files)
    if count or any(file.tests for file in exam.files):
        return count
    return len(files)


def grade_snapshot(
    exam: Exam,
    runner: ExamRunner,
    mistakes: MistakeFinder,
    goal: str,
    dropped: Collection[str],
    shown: Sequence[str],
) -> ExamResult:
    """Run the exam on a snapshot whose visible checks pass.

    `dropped` holds the tests that a person has dropped, and `shown` those that the builder has been shown.
    """
    loaded_paths = {test_id.partition("::")[0] for test_id in exam.known_to_run}

    def explain_mistake(file: ExamFile, error: Finding) -> str | None:
        # A file that loaded at the baseline has no mistake of its own, so the builder has broken it.
        if file.path in loaded_paths:
            return None
        return mistakes.explain_certain_mistake(file, error)

    outcome, unloadable = _run_loadable_tests(exam, dropped, runner, explain_mistake)
    load_failures = _assign_load_failures(outcome)
    failures = load_failures or _find_failures(
        exam, outcome, runner, gone={*dropped, *unloadable, *exam.unusable}
    )
    result = ExamResult(passing=outcome.passing, failing=len(failures), left_out=tuple(unloadable))
    if not failures:
        return result
    # Show a test that the builder has seen before, while there is one, so that the others stay hidden.
    test_id = next((test_id for test_id in shown if test_id in failures), next(iter(failures)))
    file = _find_file(outcome.files, test_id)
    test = describe_test(test_id, file, failures[test_id], goal, does_not_load=bool(load_failures))
    return result.model_copy(update={"shown": test})


def _find_failures(
    exam: Exam, outcome: ExamOutcome, runner: ExamRunner, gone: Collection[str]
) -> dict[str, Finding]:
    """Return the tests that fail or have stopped running, by their ids. The tests in `gone` have been dropped."""
    failures = {test_id: failure for test_id, failure in outcome.failures.items() if test_id not in gone}
    if failures and WHOLE_EXAM not in failures:
        # A test that passes in a second run does not count as failing, because the builder cannot fix a flaky exam.
        second_outcome = read_outcome(outcome.files, runner.run(outcome.files))
        failures = {
            test_id: failures[test_id] for test_id in failures if not second_outcome.has_passed(test_id)
        }
    failures = failures or _report_missing_tests(exam, outcome, gone)
    has_tests_left = any(test.id not in outcome.ran for file in outcome.files for test in file.tests)
    if outcome.stopped_early and has_tests_left and not failures and not outcome.failures:
        # Code that ends the runner's process would otherwise pass every test that had not run yet.
        return {WHOLE_EXAM: Finding(rule="exam-failed", message="the test runner stopped before its end")}
    return failures


def _run_loadable_tests(
    exam: Exam,
    dropped: Collection[str],
    runner: ExamRunner,
    explain_mistake: Callable[[ExamFile, Finding], str | None],
) -> tuple[ExamOutcome, dict[str, str]]:
    """Run the exam, dropping the tests that fail to load through the examiner's mistake, until the rest
    load.

    Also return the reason for each dropped test.
    """
    unloadable: dict[str, str] = {}
    # One more round than `_MAX_ROUNDS` is allowed, to run the tests that the last drop has left.
    for round_number in range(1, _MAX_ROUNDS + 2):
        files = editing.list_files(exam, {*dropped, *unloadable})
        if not files:
            return ExamOutcome(files), unloadable
        outcome = read_outcome(files, runner.run(files))
        reasons = {}
        for test_id, error in outcome.load_failures.items():
            file = _find_file(files, test_id)
            if file and (reason := explain_mistake(file, error)):
                # Give up on the whole file if its tests keep failing to load one after another.
                reasons[test_id if round_number < _MAX_ROUNDS else file.path] = reason
        if not reasons:
            break
        unloadable |= reasons
    return outcome, unloadable


def _list_uncollected(outcome: ExamOutcome) -> list[str]:
    """Return the tests and the files that no check ran.

    The list is empty if that is not certain, because some results have no name or the run was incomplete.
    """
    if outcome.has_unnamed_results or not outcome.is_complete:
        return []
    if not outcome.ran:
        return [file.path for file in outcome.files if not file.is_registration]
    tests = [test for file in outcome.files if file.path not in outcome.ran for test in file.tests]
    return [test.id for test in tests if test.id not in outcome.ran]


def _assign_load_failures(outcome: ExamOutcome) -> dict[str, Finding]:
    """Return the load errors by test. An error outside any test fails every test of its file."""
    failures: dict[str, Finding] = {}
    for test_id, error in outcome.load_failures.items():
        file = _find_file(outcome.files, test_id)
        if file and file.tests and test_id == file.path:
            failures |= dict.fromkeys((test.id for test in file.tests), error)
        else:
            failures[test_id] = error
    # One error that names a test is more useful than the general error that follows from it.
    if len(failures) > 1:
        failures.pop(WHOLE_EXAM, None)
    return failures


def _report_missing_tests(exam: Exam, outcome: ExamOutcome, gone: Collection[str]) -> dict[str, Finding]:
    """Fail each test that ran at the baseline and does not run now, so that the builder cannot switch the exam off."""
    if outcome.has_unnamed_results:
        return {}
    finding = Finding(rule="exam-failed", message="it ran before the first turn, and no check runs it now")
    expected = [
        test_id for test_id in exam.known_to_run if test_id not in gone and _find_file(outcome.files, test_id)
    ]
    return {test_id: finding for test_id in expected if test_id not in outcome.ran}


def _find_file(files: Sequence[ExamFile], test_id: str) -> ExamFile | None:
    for file in files:
        if test_id == file.path or any(test.id == test_id for test in file.tests):
            return file
    return None
