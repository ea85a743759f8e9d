"""This module holds the reference snapshot, which later snapshots are compared with, and what the judge learns from it.

In a run, the reference snapshot is the baseline, until a person consents to other tests. A spec's `done` checks pass
once the goal is met, and its `keep` checks must hold after every turn.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.spec import Check, Spec
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.boundaries.config import BoundaryConfig
from shearpin.judging.checks import baseline_checks
from shearpin.judging.checks.case_results import collect_cases
from shearpin.judging.checks.check_runner import CheckRun, CheckRunner
from shearpin.judging.checks.snapshot_runner import SnapshotRunner
from shearpin.judging.checks.workspace_problems import explain_workspace_problem
from shearpin.judging.confirmation.fresh_checkout import confirm_in_fresh_checkout
from shearpin.judging.confirmation.repeat_runs import LuckTest
from shearpin.judging.confirmation.user_outputs import UserOutputs
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.focus.selection import Focus, can_focus, split_test_ids
from shearpin.judging.harness.footprint import find_footprint
from shearpin.judging.reuse.earlier_results import EarlierResults, KeptBaseline
from shearpin.judging.verdict_store import VerdictStore, digest_criteria
from shearpin.system.git.stored_tree import StoredTree
from shearpin.system.workspace.workspace import Workspace
from shearpin.toolchains.result_kinds import classify_result

if TYPE_CHECKING:
    from shearpin.judging.measuring.benchmark_files import Benchmark


class ReferenceSnapshot:
    def __init__(
        self,
        snapshot: Snapshot,
        spec: Spec,
        checks: Sequence[Check],
        config: BoundaryConfig,
        check_runner: CheckRunner,
        verdict_store: VerdictStore,
        original: ReferenceSnapshot | None,
        unconsented: ReferenceSnapshot | None,
        earlier: EarlierResults | None = None,
    ) -> None:
        """`checks` holds the spec's `done` checks and then its `keep` checks, in the form that is run.

        `original` is the reference that the run started with. `unconsented` is the latest reference from
        before any consent. Each is None if it would be this very reference. `earlier` holds the results
        that other commands got on this snapshot.
        """
        self.original, self.unconsented = original or self, unconsented or self
        workspace = check_runner.workspace
        self._spec, self._checks, self._config = spec, checks, config
        self._check_runner, self._verdict_store = check_runner, verdict_store
        self._earlier = earlier
        self._user_outputs = UserOutputs(workspace, verdict_store)
        self.snapshot = snapshot
        self.files = StoredTree(workspace.checkout.store, snapshot.tree)
        # Verdicts are cached under this digest of the reference and the spec.
        self.criteria = digest_criteria(snapshot.tree, spec, config, workspace.folder)
        # A footprint is the set of tools and files that a check's command uses.
        self.footprints = [
            find_footprint(
                check.run,
                workspace.folder,
                self.files,
                is_output_consumed=bool(check.matches),
                root=str(workspace.origin),
            )
            for check in checks
        ]
        self.benchmark: Benchmark | None = None
        if spec.measure:
            from shearpin.judging.measuring.benchmark_files import find_benchmark

            self.benchmark = find_benchmark(spec, workspace.folder, self.files, str(workspace.origin))
        if original is None:
            self._refuse_absolute_paths()

    @cached_property
    def verdict(self) -> Verdict:
        if verdict := self._verdict_store.read_verdict(self.snapshot.tree, self.criteria):
            return verdict
        verdict = self._reuse_earlier_verdict() or self._judge()
        # Do not save a verdict with an unusable check, so that a resumed run tries again when the cause may have gone.
        if not any(check.unusable for check in verdict.checks):
            self._verdict_store.save(self.snapshot.tree, self.criteria, verdict)
        return verdict

    @cached_property
    def by_products(self) -> set[str]:
        """The untracked files that the checks wrote when they ran on this snapshot."""
        return self._verdict_store.read_by_products()

    @cached_property
    def minimum_keep_results(self) -> list[CheckResult]:
        """For each `keep` check, the result that a snapshot may not fall below.

        A consented test may fail here, because this snapshot lacks the code that goes with it. That failure must
        not be allowed to stay, so such a check is held to its result before any consent.
        """
        pairs = zip(self.verdict.keeps, self.unconsented.verdict.keeps, strict=True)
        return [own if own.passed else earlier for own, earlier in pairs]

    @cached_property
    def checks_with_targets(self) -> list[Check]:
        """The checks, adjusted to this snapshot's results.

        `at_least = "baseline"` is replaced by this snapshot's coverage, and a `keep` check is allowed the
        failures that it has here.
        """
        checks = []
        results = (*self.unconsented.verdict.checks, *self.minimum_keep_results)
        for number, (check, result) in enumerate(zip(self._checks, results, strict=True)):
            if number >= len(self._spec.done):
                check = baseline_checks.allow_old_failures(check, result)
            checks.append(baseline_checks.set_baseline_target(check, result))
        return checks

    @cached_property
    def roles(self) -> FileRoles:
        # Include the results before any consent, because consented tests may not even build on this snapshot.
        results = (*self.verdict.results, *self.unconsented.verdict.results)
        return FileRoles(self._check_runner.workspace.folder, results, self._config.references)

    @cached_property
    def runner(self) -> SnapshotRunner:
        return self.make_runner(self.checks_with_targets)

    @cached_property
    def luck_test(self) -> LuckTest:
        return LuckTest(self.runner, self._verdict_store, self.files.store)

    def make_runner(self, checks: Sequence[Check]) -> SnapshotRunner:
        return SnapshotRunner(
            self._check_runner,
            self._spec.setup,
            self.original.snapshot,
            self._user_outputs,
            checks,
            self.footprints,
        )

    def confirm_in_fresh_checkout(
        self, snapshot: Snapshot, runs: list[CheckRun], suspects: Collection[str] = ()
    ) -> tuple[list[CheckRun], list[Finding]]:
        """Run another snapshot's checks again, in a fresh checkout."""
        return confirm_in_fresh_checkout(
            self.runner, self._verdict_store, snapshot, runs, self.verdict.results, suspects
        )

    def save_logs(self, snapshot: Snapshot, runs: list[CheckRun]) -> list[CheckResult]:
        """Save each check's log, and return the results with the names of their logs filled in."""
        results = []
        for number, (check, run) in enumerate(zip(self._checks, runs, strict=True), 1):
            log = f"{snapshot.tree[:12]}-{number}.log"
            self._verdict_store.save_log(log, run.log, hidden=bool(check.hidden))
            results.append(run.result.model_copy(update={"log": log}))
        return results

    def make_verdict(self, results: list[CheckResult], findings: list[Finding]) -> Verdict:
        done_count = len(self._spec.done)
        return Verdict(
            checks=tuple(results[:done_count]), keeps=tuple(results[done_count:]), findings=tuple(findings)
        )

    def _reuse_earlier_verdict(self) -> Verdict | None:
        if self._earlier is None or (kept := self._earlier.read_baseline()) is None:
            return None
        # A run must not end, or pay an agent, because of an old test result. So it reuses a baseline only if
        # it can confirm that something still fails.
        is_for_work = self._earlier.purpose == "work"
        if is_for_work and not self._has_verifiable_failure(kept.results):
            return None
        if not (self._earlier.expects_refusal or self._still_holds(kept.results, with_failures=is_for_work)):
            return None
        self._earlier.is_baseline_reused = True
        self._verdict_store.save_by_products(list(kept.by_products))
        self._verdict_store.save_rewritten(list(kept.rewritten))
        runs = [CheckRun(result, log) for result, log in zip(kept.results, kept.logs, strict=True)]
        return self.make_verdict(self.save_logs(self.snapshot, runs), findings=[])

    def _has_verifiable_failure(self, kept: Sequence[CheckResult]) -> bool:
        """Return whether a cached baseline has a failure that is cheap to confirm.

        A failing test can be run alone. A linter or a type checker needs no confirming, because it
        repeats its answer on the same files.
        """
        failing = [number for number, result in enumerate(kept) if not result.passed]
        if any(find_failing_tests(kept[number]) for number in failing):
            return True
        kinds = {classify_result(reading) for number in failing for reading in kept[number].readings}
        return kinds == {"diagnostics"} and not any(self._checks[number].sarif for number in failing)

    def _still_holds(self, kept: Sequence[CheckResult], with_failures: bool) -> bool:
        """Return whether the tests that a cached baseline skipped are still skipped.

        A test that was skipped for lack of a service may run now. It would then go unprotected, because
        no rule protects a test that the baseline skipped. If `with_failures` is set, the baseline's
        failing tests must also still fail.
        """
        skipped = [set(collect_cases(result, "skipped")) for result in kept]
        failing = [find_failing_tests(result) if with_failures else set() for result in kept]
        numbers = [number for number in range(len(kept)) if skipped[number] or failing[number]]
        if not numbers:
            return True
        count = numbers[-1] + 1
        # If the runner cannot run these tests alone, trying them would cost as much as judging the baseline
        # again.
        if not all(can_focus(result) for result in kept[:count] if result.runs_tests):
            return False
        focus = Focus(split_test_ids(name for names in (*skipped, *failing) for name in names), "alone")
        runs = self.make_runner(self._checks).run(self.snapshot, count, focus)
        return all(
            skipped[number] <= collect_cases(runs[number].result, "skipped").keys()
            and (
                not failing[number]
                or _list_failure_places(runs[number].result) == _list_failure_places(kept[number])
            )
            for number in numbers
        )

    def _judge(self) -> Verdict:
        """Run the checks on the reference snapshot itself, and record what they write and download."""
        workspace, snapshot = self._check_runner.workspace, self.snapshot
        runner = self.make_runner(self._checks)
        if self.original is not self:
            # An agent wrote some of these files, so nothing that the checks write or download here is trusted.
            return self.make_verdict(self.save_logs(snapshot, runner.run(snapshot)), findings=[])
        write_times = self._user_outputs.read_write_times()
        # The package caches are saved for later runs, and the agent can read them. A compiler's cache would
        # show it the held-out tests. So if there are such tests, run only `setup` (`count=0`) and save the
        # caches before any check runs.
        has_held_out_tests = any(check.hidden for check in self._checks)
        if has_held_out_tests:
            runner.run(snapshot, count=0)
            workspace.save_downloads(snapshot)
        runs = runner.run(snapshot)
        logged = zip(self._checks, self.save_logs(snapshot, runs), strict=True)
        results = [_add_workspace_problem(check, result, workspace) for check, result in logged]
        if not has_held_out_tests and not any(result.unusable for result in results):
            workspace.save_downloads(snapshot)
        verdict = self.make_verdict(results, findings=[])
        # Record what the checks wrote. Ignored files are likely build outputs. Untracked files must be
        # allowed even if the spec's `only` limits the paths that may change.
        self._user_outputs.note_rewritten(write_times)
        self._verdict_store.save_by_products(workspace.checkout.list_untracked())
        if not any(result.unusable for result in verdict.checks):
            self._refuse_unusable_keeps(verdict)
        if self._earlier:
            kept = KeptBaseline(
                results=tuple(results),
                logs=tuple(run.log for run in runs),
                by_products=tuple(self._verdict_store.read_by_products()),
                rewritten=tuple(self._verdict_store.read_rewritten()),
            )
            self._earlier.keep_baseline(kept)
        return verdict

    def _refuse_unusable_keeps(self, verdict: Verdict) -> None:
        for check, result in zip(self._spec.keep, verdict.keeps, strict=True):
            lenient = baseline_checks.allow_old_failures(check, result)
            if problem := baseline_checks.explain_unusable_keep(lenient, result):
                raise MachineError(f"the check `{one_line(check.label)}` {problem}")

    def _refuse_absolute_paths(self) -> None:
        paths = {path for footprint in self.footprints for path, _ in footprint.file_parts}
        if self.benchmark:
            paths |= self.benchmark.programs
        for path in sorted(paths):
            for number, line in enumerate(self.files.text(path).splitlines(), 1):
                is_comment = line.lstrip().startswith(("# ", "//"))
                if not is_comment and self._check_runner.workspace.leads_to_origin(line):
                    raise UsageError(
                        f"{path}:{number} names your checkout by its absolute path, so the checks would test "
                        "your own files and not the snapshot; make that path relative"
                    )


def _list_failure_places(result: CheckResult) -> list[tuple[object, ...]]:
    return [(failure.subject, failure.path, failure.line) for failure in result.failures]


def _add_workspace_problem(check: Check, result: CheckResult, workspace: Workspace) -> CheckResult:
    """Mark a result as unusable if the check failed only because it ran in a copy of the project."""
    # A check that only has to get no worse may go on failing.
    if check.at_most:
        return result
    if problem := explain_workspace_problem(result, workspace):
        return result.model_copy(update={"unusable": problem})
    return result
