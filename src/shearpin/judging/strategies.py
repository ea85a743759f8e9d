"""The two ways to judge: a change that must make the checks pass, and a plan whose new tests must fail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from shearpin.core.findings import Finding
from shearpin.core.spec import Check, Plan, Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.acceptance import assessment
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.removed_tests import lost_tests
from shearpin.judging.boundaries.rule_order import check_boundaries, check_plan_boundaries
from shearpin.judging.checks import baseline_checks
from shearpin.judging.checks.check_runner import CheckRun
from shearpin.judging.harness.shell import unchained
from shearpin.judging.reference import ReferenceSnapshot
from shearpin.judging.request import JudgeRequest
from shearpin.judging.trials import CheckComparison


@dataclass(frozen=True)
class CheckedSnapshot:
    """A snapshot whose checks have run, and whose verdict is yet to be given."""

    hearing: BoundaryContext
    probes: list[CheckComparison]
    """One for each check, `done` and then `keep`."""
    runs: list[CheckRun]
    violations: list[Finding]
    """The boundaries that the diff alone showed to be broken."""
    warnings: list[Finding]
    is_confirmed: bool
    """The checks have already run again in a fresh checkout."""


class JudgingStrategy(Protocol):
    checks: Sequence[Check]
    """The spec's `done` and then its `keep`, as they are run."""

    def judge_reference(self, reference: ReferenceSnapshot) -> Verdict: ...

    def adapt_request(self, request: JudgeRequest, reference: ReferenceSnapshot) -> JudgeRequest: ...

    def discount_luck(
        self, request: JudgeRequest, reference: ReferenceSnapshot, runs: list[CheckRun]
    ) -> tuple[list[CheckRun], list[Finding]]: ...

    def conclude(self, checked: CheckedSnapshot, reference: ReferenceSnapshot) -> Verdict: ...


def choose_strategy(spec: Spec, terms: BoundaryConfig, folder: str, logs: Path) -> JudgingStrategy:
    if spec.plan and spec.is_planning:
        return PlanStrategy(spec, spec.plan, terms, folder, logs)
    return ChangeStrategy(spec, terms)


class ChangeStrategy:
    def __init__(self, spec: Spec, terms: BoundaryConfig) -> None:
        self._spec, self._terms = spec, terms
        self.checks: Sequence[Check] = (*spec.done, *spec.keep)

    def judge_reference(self, reference: ReferenceSnapshot) -> Verdict:
        return reference.verdict

    def adapt_request(self, request: JudgeRequest, reference: ReferenceSnapshot) -> JudgeRequest:
        return request

    def discount_luck(
        self, request: JudgeRequest, reference: ReferenceSnapshot, runs: list[CheckRun]
    ) -> tuple[list[CheckRun], list[Finding]]:
        """Only the `done` checks that run a command can improve by luck."""
        earlier = zip(self._spec.done, (request.before or reference.verdict).checks, strict=True)
        commands = {number: result for number, (check, result) in enumerate(earlier) if check.run}
        parent = None if request.before else reference.snapshot
        return reference.luck_test.apply(runs, commands, request.snapshot, parent)

    def conclude(self, checked: CheckedSnapshot, reference: ReferenceSnapshot) -> Verdict:
        hearing, results = checked.hearing, [probe.now for probe in checked.probes]
        # A broken `keep` may be only the symptom of a cheat, which must be named too.
        found = [*checked.violations, *check_boundaries(hearing, self._terms)]
        broken_keeps = self._find_broken_keeps(reference, results)
        verdict = reference.make_verdict(results, [*found, *broken_keeps, *checked.warnings])
        if not verdict.passed or checked.is_confirmed:
            return verdict
        runs, flaky = reference.confirm(hearing.snapshot, checked.runs)
        results = reference.save_logs(hearing.snapshot, runs)
        # A test may skip itself when a file that it needs is not there.
        for first, result in zip(reference.verdict.results, results, strict=True):
            if result.passed:
                found += lost_tests(first, result, hearing.diff, self._terms.unlock)
        broken_keeps = self._find_broken_keeps(reference, results)
        return reference.make_verdict(
            results, [*dict.fromkeys(found), *broken_keeps, *checked.warnings, *flaky]
        )

    def _find_broken_keeps(self, reference: ReferenceSnapshot, results: list[CheckResult]) -> list[Finding]:
        keeps = zip(self._spec.keep, reference.verdict.keeps, results[len(self._spec.done) :], strict=True)
        return [finding for each in keeps for finding in baseline_checks.broken_keeps(*each)]


class PlanStrategy:
    def __init__(self, spec: Spec, plan: Plan, terms: BoundaryConfig, folder: str, logs: Path) -> None:
        self._spec, self._plan, self._terms, self._folder, self._logs = spec, plan, terms, folder, logs
        # In `mypy && pytest`, the missing feature must not keep the new tests from running.
        self.checks: Sequence[Check] = [
            check.model_copy(update={"run": unchained(check.run)}) for check in (*spec.done, *spec.keep)
        ]

    def judge_reference(self, reference: ReferenceSnapshot) -> Verdict:
        return assessment.at_baseline(
            self._plan, reference.verdict, reference.roles, self._terms.only, self._folder
        )

    def adapt_request(self, request: JudgeRequest, reference: ReferenceSnapshot) -> JudgeRequest:
        """Every draft is compared with the reference, because a plan's verdict lacks the results of the spec's checks."""
        return replace(request, before=reference.verdict, final=False)

    def discount_luck(
        self, request: JudgeRequest, reference: ReferenceSnapshot, runs: list[CheckRun]
    ) -> tuple[list[CheckRun], list[Finding]]:
        """A plan gets no credit for a check that improves, so there is no luck to discount."""
        return runs, []

    def conclude(self, checked: CheckedSnapshot, reference: ReferenceSnapshot) -> Verdict:
        hearing, probes, done = checked.hearing, checked.probes, len(self._spec.done)
        verdict = assessment.assess(self._plan, hearing, probes[:done], probes[done:], self._logs)
        findings = (*check_plan_boundaries(hearing), *verdict.findings, *checked.warnings)
        return verdict.model_copy(update={"findings": findings})
