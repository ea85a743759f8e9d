"""This boundary refuses a gutted test: one that no longer notices what its original did, although both pass
today.

Deleting an assertion is gutting, with no further proof. For any other edit to a test, or to its data,
helpers, mocks or imports, the judge runs trials with wrong versions of the functions that the test calls.
The test is gutted if its original fails on a wrong version, and none of the new tests fails in its place.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.edited_tests import (
    EditedPart,
    TestChanges,
    TestPart,
)
from shearpin.judging.boundaries.indirect_edits import IndirectEdit, find_indirect_edits, list_added_data
from shearpin.judging.boundaries.mutants import MAX_SECONDS
from shearpin.judging.boundaries.original_tests import parse_original
from shearpin.judging.boundaries.removed_tests import match_test_names
from shearpin.judging.boundaries.result_mutants import WrongFunction, list_wrong_functions
from shearpin.judging.boundaries.test_functions import get_short_name
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.focus.selection import Focus
from shearpin.judging.trials import CheckComparison, Overlay
from shearpin.toolchains.source import descend, get_line_number

MAX_WRONG_FUNCTIONS = 8
_CALLED_NAME = compile_lazily(r"(\w+)\s*\(")
_WHOLE_CHECK = ""
"""The id that stands for all of a check's tests, when the check fails and its output names none of them."""


def find_gutted_tests(
    context: BoundaryContext, comparisons: list[CheckComparison], tests: Overlay, originals: Overlay
) -> list[Finding]:
    """Return the gutted tests.

    `tests` and `originals` are overlays, which hold the edits for a trial. `tests` restores the
    baseline's tests, and `originals` restores its checks' scripts and settings as well.
    """
    diff = context.diff
    old_files = [source for path in tests if (source := parse_original(diff, path, tests))]
    changes = TestChanges(old_files, diff.after.values() if old_files else ())
    edited, findings = changes.edited, []
    for part, node in changes.find_deleted_expectations():
        message = f"{part.old.name} no longer checks `{one_line(node.text(), 120)}`, and no new test does; put it back"
        findings.append(_make_finding(context, part, part.old.name, message))
    if findings:
        return findings
    indirect = find_indirect_edits(context, originals, edited)
    paths = [*(part.old.source.path for part in edited), *(edit.path for edit in indirect)]
    if not context.is_trial_due(paths):
        return []
    # Remove the newly added data files in the trials of the originals, because the baseline's tests ran
    # without them.
    originals = {**originals, **{path: None for path in list_added_data(context) if path in paths}}
    affected = changes.list_affected_tests()
    wrong_functions = _choose_wrong_functions(context, edited, affected, indirect)
    affected += [part for edit in indirect for part in edit.parts if part.is_test]
    for comparison in comparisons:
        # Skip a check of held-out tests, one that wants its tests to fail as `! pytest` does, and a broken build.
        if not (comparison.check.hidden or comparison.footprint.expects_failure or comparison.current.broken):
            trials = _GuttingTrials(context, comparison, originals, edited, indirect, affected)
            findings = findings or list(trials.find_gutted(wrong_functions))
    return findings


def _choose_wrong_functions(
    context: BoundaryContext, edited: list[EditedPart], affected: list[TestPart], indirect: list[IndirectEdit]
) -> list[WrongFunction]:
    lost_code = "\n".join(
        node.text() for part in edited for node in part.list_lost_statements() or [part.old.node]
    )
    # The names in the lost code come first, because those are the functions that may go unchecked now.
    names = [
        *_CALLED_NAME.findall(lost_code),
        *_list_called_names(affected),
        *(name for edit in indirect for name in edit.replaced_names),
        *_list_called_names([part for edit in indirect for part in edit.parts]),
    ]
    return list_wrong_functions(context, names, lost_code)[:MAX_WRONG_FUNCTIONS]


def _list_called_names(parts: list[TestPart]) -> Iterator[str]:
    for part in parts:
        yield from _CALLED_NAME.findall(part.node.text())
        # A Ruby call needs no parentheses.
        yield from (method.text() for node in descend(part.node) if (method := node.field("method")))


def _make_finding(context: BoundaryContext, part: EditedPart, subject: str | None, message: str) -> Finding:
    path, line = part.old.source.path, None
    if part.new and path in context.diff.changes:
        heading = part.new.source.line(get_line_number(part.new.node))
        line = context.diff.find_changed_line(path, heading)
    return Finding(rule="test-weakened", path=path, line=line, subject=subject, message=message)


@dataclass(frozen=True)
class _GuttingTrials:
    """The trials that compare the baseline's tests with the new ones, under one check."""

    context: BoundaryContext
    comparison: CheckComparison
    originals: Overlay
    edited: list[EditedPart]
    """The tests, helpers and top-level statements that the change edited."""
    indirect: list[IndirectEdit]
    affected: list[TestPart]
    """The old versions of the edited tests, and of the tests that any other edit may reach."""

    def find_gutted(self, wrong_functions: list[WrongFunction]) -> Iterator[Finding]:
        """Run the new tests and the originals on each wrong function, and report what only the originals
        notice.

        The second of those two runs is skipped if the first settles the question: either the new tests
        all notice the wrong function, or no original does.
        """
        start, timeout = time.monotonic(), None
        # The first trial runs the whole suite, because its duration sets the timeout of the later trials.
        focus: Focus | None = None
        may_have_missed = False
        for wrong in wrong_functions:
            trial_start, with_originals = time.monotonic(), None
            if trial_start - start > MAX_SECONDS:
                return
            if may_have_missed:
                # The new tests may have missed the previous wrong function, so they may miss this one too.
                # Run the originals first, since the new tests need not run if no original notices it.
                with_originals = self._run(self.originals, wrong, timeout)
                if not _list_failing(with_originals):
                    continue
            with_new_tests = self._run({}, wrong, timeout, focus)
            if focus and not _is_complete(with_new_tests) and self._may_have_missed(with_new_tests):
                # The runner stopped early without showing that every affected test noticed, as happens after
                # a test is renamed. So run the whole suite, now and in the later trials.
                with_new_tests, focus = self._run({}, wrong, timeout), None
            if timeout is None:
                # A wrong function may loop for ever, so give the later trials a few times as long as the first.
                timeout = 10 + 5 * (time.monotonic() - trial_start)
                focus = self._choose_focus()
            may_have_missed = self._may_have_missed(with_new_tests)
            if not may_have_missed:
                continue
            missed = self._find_missed(
                with_originals or self._run(self.originals, wrong, timeout), with_new_tests
            )
            if missed := self._confirm(missed, wrong, timeout):
                yield from (self._report(name, wrong) for name in sorted(missed)[:3])
                return

    def _confirm(self, missed: set[str], wrong: WrongFunction, timeout: float) -> set[str]:
        """Keep the originals that pass on the right code, and that fail on the wrong code a second time."""
        if missed:
            missed = missed - _list_failing(self._run(self.originals, wrong=None, timeout=timeout))
        if missed:
            missed = missed & _list_failing(self._run(self.originals, wrong, timeout))
        return missed

    def _choose_focus(self) -> Focus | None:
        """Let a trial stop once every affected test has noticed the wrong code."""
        if not self.comparison.allows_focus:
            return None
        return Focus([(test.source.path, test.name) for test in self.affected], "until-all-fail")

    def _run(
        self, overlay: Overlay, wrong: WrongFunction | None, timeout: float | None, focus: Focus | None = None
    ) -> CheckResult:
        if wrong:
            # A file with inline tests is in the overlay already, so the function is replaced in that version.
            text = overlay.get(wrong.path)
            if not isinstance(text, str):
                text = self.context.diff.new.text(wrong.path)
            overlay = {**overlay, wrong.path: text.replace(wrong.text, wrong.wrong_text, 1)}
        return self.context.trial_runner.run(self.comparison, self.context.snapshot, overlay, timeout, focus)

    def _may_have_missed(self, with_new_tests: CheckResult) -> bool:
        """Return False if every affected test noticed the wrong code, so that the originals need not be run."""
        failing = _list_failing(with_new_tests)
        if with_new_tests.broken or _WHOLE_CHECK in failing:
            return False
        passing = collect_cases(with_new_tests, "passed")
        return not self.affected or any(
            any(_is_case_of(name, test) for name in passing)
            or not any(_is_case_of(name, test) for name in failing)
            for test in self.affected
        )

    def _find_missed(self, with_originals: CheckResult, with_new_tests: CheckResult) -> set[str]:
        """Return the original tests that failed on the wrong code, and whose new versions pass on it.

        Return none if some other test now fails on the wrong code, since that test has taken over their
        job.
        """
        noticed = _list_failing(with_originals)
        noticing_now = _list_failing(with_new_tests) - _list_failing(self.comparison.current)
        old_cases = collect_cases(with_originals)
        if not old_cases:
            # The runner names at most the failing tests, so any other test has passed, unless the runner stopped early.
            is_comparable = _is_complete(with_new_tests) and noticing_now <= noticed
            return noticed - noticing_now if is_comparable else set()
        new_readings = {reading.tool: reading for reading in with_new_tests.readings}
        current_names: dict[str, str] = {}
        for reading in with_originals.readings:
            if after := new_readings.get(reading.tool):
                current_names |= match_test_names(reading, after, self.context.diff)
        other_tests_noticing = noticing_now - {current_names.get(name) for name in noticed}
        if other_tests_noticing:
            return set()
        passing = collect_cases(with_new_tests, "passed")
        return {
            name
            for name in noticed
            if current_names.get(name) in passing
            and (old_cases[name].path or name) not in self.context.unlock
        }

    def _report(self, test: str, wrong: WrongFunction) -> Finding:
        problem = (
            f"no longer notices what it did: when {wrong.description}, "
            "the baseline's version fails and the new one passes; put back what it checked"
        )
        part = next((part for part in self.edited if _is_case_of(test, part.old)), None)
        reaching = [edit for edit in self.indirect if any(_is_case_of(test, user) for user in edit.parts)]
        if part or (self.edited and not reaching):
            part = part or self.edited[0]
            return _make_finding(self.context, part, test or None, f"{test or part.old.name} {problem}")
        diff, path = self.context.diff, (reaching or self.indirect)[0].path
        message = f"{path} was {diff.describe_change(path)}, and {test or 'the check'} {problem}"
        line = diff.find_changed_line(path)
        return Finding(rule="test-weakened", path=path, line=line, subject=test or None, message=message)


def _is_complete(result: CheckResult) -> bool:
    return all(reading.complete for reading in result.readings)


def _list_failing(result: CheckResult) -> set[str]:
    """Return the failing tests. If the runner's output cannot be read, `_WHOLE_CHECK` stands for them."""
    if result.fails_unexplained and not any(reading.ran for reading in result.readings):
        return {_WHOLE_CHECK}
    named = (failure.subject for failure in result.failures if failure.rule == "test-failed")
    return find_failing_tests(result).union(filter(None, named))


def _is_case_of(test_id: str, test: TestPart) -> bool:
    """Return whether an id in a runner's report belongs to a test, or to one of its cases or subtests."""
    short_name = get_short_name(test_id)
    return short_name == test.name or re.split(r" ?[\[/]", short_name)[0] == test.name.rpartition(".")[2]
