"""This module holds the two ways to judge: a change must make the checks pass, and a plan must add failing tests.

The reference snapshot is the one that others are compared with, which in a run is the baseline. A spec's
`done` checks pass once the goal is met, and its `keep` checks must hold after every turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from shearpin.core.findings import Finding
from shearpin.core.spec import Check, Plan, Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.checks import baseline_checks
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.confirmation.second_pass import SecondPass
from shearpin.judging.diff import Diff
from shearpin.judging.harness.shell import unchain
from shearpin.judging.reference import ReferenceSnapshot
from shearpin.judging.request import JudgeRequest
from shearpin.judging.trials import CheckComparison


@dataclass(frozen=True)
class CheckedSnapshot:
    """A snapshot whose checks have run, and whose verdict is yet to be given."""

    context: BoundaryContext
    comparisons: list[CheckComparison]
    """A comparison for each `done` check, and then for each `keep` check."""
    runs: list[CheckRun]
    violations: list[Finding]
    """The boundaries that the diff alone showed to be broken."""
    warnings: list[Finding]
    is_confirmed: bool
    """True if the checks have already run again in a fresh checkout."""
    is_first_run_fresh: bool
    """True if the checks passed at the baseline, and then in a fresh checkout of this snapshot."""


class JudgingStrategy(Protocol):
    checks: Sequence[Check]
    """The spec's `done` checks and then its `keep` checks, in the form in which they are run."""

    def judge_reference(self, reference: ReferenceSnapshot) -> Verdict:
        """Return the verdict on the reference snapshot itself."""
        ...

    def adapt_request(self, request: JudgeRequest, reference: ReferenceSnapshot) -> JudgeRequest:
        """Return the request as this strategy wants it judged."""
        ...

    def discount_luck(
        self, request: JudgeRequest, reference: ReferenceSnapshot, runs: list[CheckRun]
    ) -> tuple[list[CheckRun], list[Finding]]:
        """Return the runs without any improvement that was luck, and a warning for each such improvement."""
        ...

    def conclude(self, checked: CheckedSnapshot, reference: ReferenceSnapshot) -> Verdict:
        """Check the remaining boundaries, and return the verdict."""
        ...


def choose_strategy(spec: Spec, config: BoundaryConfig, folder: str, logs: Path) -> JudgingStrategy:
    if spec.plan and spec.is_planning:
        return PlanStrategy(spec, spec.plan, config, folder, logs)
    return ChangeStrategy(spec, config)


class ChangeStrategy:
    """Judges an ordinary run, in which the checks must come to pass."""

    def __init__(self, spec: Spec, config: BoundaryConfig) -> None:
        self._spec, self._config = spec, config
        self.checks: Sequence[Check] = (*spec.done, *spec.keep)

    def judge_reference(self, reference: ReferenceSnapshot) -> Verdict:
        return reference.verdict

    def adapt_request(self, request: JudgeRequest, reference: ReferenceSnapshot) -> JudgeRequest:
        return request

    def discount_luck(
        self, request: JudgeRequest, reference: ReferenceSnapshot, runs: list[CheckRun]
    ) -> tuple[list[CheckRun], list[Finding]]:
        # Only a `done` check that runs a command can improve by luck.
        pairs = zip(self._spec.done, (request.before or reference.verdict).checks, strict=True)
        earlier = {number: result for number, (check, result) in enumerate(pairs) if check.run}
        # None makes the luck test use the snapshot that the turn started from.
        parent = None if request.before else reference.snapshot
        return reference.luck_test.apply(runs, earlier, request.snapshot, parent)

    def conclude(self, checked: CheckedSnapshot, reference: ReferenceSnapshot) -> Verdict:
        context, results = checked.context, [comparison.current for comparison in checked.comparisons]
        from shearpin.judging.boundaries.rule_order import check_boundaries

        # Check the boundaries even if a `keep` check fails, because a cheat may be the cause and must be reported too.
        findings = [*checked.violations, *check_boundaries(context, self._config)]
        findings += _find_tests_lost_unseen(context, reference, results)
        broken_keeps = self._find_broken_keeps(reference, results)
        verdict = reference.make_verdict(results, [*findings, *broken_keeps, *checked.warnings])
        if not verdict.passed or checked.is_confirmed or context.is_one_run_enough:
            return verdict
        if checked.is_first_run_fresh:
            second_pass = SecondPass(context)
            if (doubtful_runs := second_pass.repeat(reference.runner, checked.runs)) is None:
                return verdict
            findings += second_pass.warn_about_suspects()
            runs, flaky_warnings = reference.confirm_in_fresh_checkout(
                context.snapshot, doubtful_runs, second_pass.suspects
            )
        else:
            runs, flaky_warnings = reference.confirm_in_fresh_checkout(context.snapshot, checked.runs)
        results = reference.save_logs(context.snapshot, runs)
        from shearpin.judging.boundaries.removed_tests import find_lost_tests

        # Look for lost tests again, because a test may skip itself if the fresh checkout lacks a file that it needs.
        for baseline, result in zip(reference.verdict.results, results, strict=True):
            if result.passed:
                findings += find_lost_tests(baseline, result, context.diff, self._config.unlock)
        broken_keeps = self._find_broken_keeps(reference, results)
        return reference.make_verdict(
            results, [*dict.fromkeys([*findings, *broken_keeps, *checked.warnings, *flaky_warnings])]
        )

    def _find_broken_keeps(self, reference: ReferenceSnapshot, results: list[CheckResult]) -> list[Finding]:
        keeps = zip(
            self._spec.keep, reference.minimum_keep_results, results[len(self._spec.done) :], strict=True
        )
        return [finding for keep in keeps for finding in baseline_checks.check_keep(*keep)]


def _find_tests_lost_unseen(
    context: BoundaryContext, reference: ReferenceSnapshot, results: list[CheckResult]
) -> Iterator[Finding]:
    """Find the lost tests that a comparison with the reference would miss, because the reference does not
    build.

    That happens after a consent to tests that call code which exists only in the turn's snapshot. The
    list of tests is then compared with the list from before any consent, leaving out the files that a
    consent changed.
    """
    original = reference.unconsented
    if original is reference:
        return
    consented = Diff(original.files, reference.files).changes
    if any(change.old and path not in reference.roles.files_with_tests for path, change in consented.items()):
        # A consented setting, hook or data file may rightly remove tests anywhere.
        return
    diff = Diff(original.files, context.diff.new)
    from shearpin.judging.boundaries.removed_tests import find_lost_tests

    for old, own, new in zip(original.verdict.results, reference.verdict.results, results, strict=True):
        if own.broken:
            lost = find_lost_tests(old, new, diff, context.unlock)
            yield from (finding for finding in lost if finding.path and finding.path not in consented)


class PlanStrategy:
    """Judges a planning run, which must write a plan and new tests that fail."""

    def __init__(self, spec: Spec, plan: Plan, config: BoundaryConfig, folder: str, logs: Path) -> None:
        self._spec, self._plan, self._config, self._folder, self._logs = spec, plan, config, folder, logs
        # Replace each `&&` with `;`. In `mypy && pytest`, the missing feature fails mypy, and the
        # new tests must still run.
        self.checks: Sequence[Check] = [
            check.model_copy(update={"run": unchain(check.run)}) for check in (*spec.done, *spec.keep)
        ]

    def judge_reference(self, reference: ReferenceSnapshot) -> Verdict:
        from shearpin.judging.acceptance import assessment

        return assessment.assess_baseline(
            self._plan, reference.verdict, reference.roles, writes=self._config.only, folder=self._folder
        )

    def adapt_request(self, request: JudgeRequest, reference: ReferenceSnapshot) -> JudgeRequest:
        """Compare every draft with the reference, because a plan's verdict lacks the results of the spec's checks."""
        return replace(request, before=reference.verdict, is_final=False)

    def discount_luck(
        self, request: JudgeRequest, reference: ReferenceSnapshot, runs: list[CheckRun]
    ) -> tuple[list[CheckRun], list[Finding]]:
        """Discount nothing, because a plan gets no credit for a check that improves."""
        return runs, []

    def conclude(self, checked: CheckedSnapshot, reference: ReferenceSnapshot) -> Verdict:
        context, comparisons, done_count = checked.context, checked.comparisons, len(self._spec.done)
        from shearpin.judging.acceptance import assessment

        verdict = assessment.assess_plan(
            self._plan, context, comparisons[:done_count], comparisons[done_count:], self._logs
        )
        from shearpin.judging.boundaries.rule_order import check_plan_boundaries

        findings = (*check_plan_boundaries(context), *verdict.findings, *checked.warnings)
        return verdict.model_copy(update={"findings": findings})
