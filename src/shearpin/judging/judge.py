"""The judge: from a snapshot to a verdict, on its own checkout, once for each tree."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import newly_failing
from shearpin.core.spec import Check, Spec
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging import keeping, terms
from shearpin.judging.acceptance import assessment
from shearpin.judging.boundaries.forbidden import forbidden_constructs
from shearpin.judging.boundaries.inventory import lost_tests
from shearpin.judging.boundaries.paths import forbidden_paths, oversized_files
from shearpin.judging.checks import Bench, Ran
from shearpin.judging.confirmation import confirm
from shearpin.judging.diff import Diff
from shearpin.judging.harness.reach import reach
from shearpin.judging.harness.shell import unchained
from shearpin.judging.hearing import Hearing
from shearpin.judging.inquiry import inquire, inquire_into_plan
from shearpin.judging.lab import Lab, Probe
from shearpin.judging.luck import LuckTest
from shearpin.judging.obstacles import obstacle
from shearpin.judging.patterns import Patterns
from shearpin.judging.records import Records, digest_criteria
from shearpin.judging.roles import Roles
from shearpin.judging.runs import CheckRunner
from shearpin.judging.user_outputs import UserOutputs
from shearpin.system.site import Site
from shearpin.system.tree import StoredTree


class Judge:
    def __init__(self, spec: Spec, site: Site, base: Snapshot, records: Path) -> None:
        """`records` is the folder for its verdicts and logs."""
        if not spec.done:
            raise UsageError('there is no check to judge by; name one, as in --done "pytest -q"')
        records.mkdir(exist_ok=True)
        self._spec, self._site, self._base, self._records = spec, site, base, Records(records)
        self._terms = terms.settle(spec, site.origin, site.folder, records / "facts")
        self._criteria = digest_criteria(base.tree, spec, self._terms, site.folder)
        self._records.adopt_old_verdicts(self._criteria)
        self._bench = Bench(site, spec.budget.check_timeout, self._terms.facts)
        self._user_outputs = UserOutputs(site, self._records)
        self._baseline = StoredTree(site.checkout.store, base.tree)
        self._checks = (*spec.done, *spec.keep)
        self._plan = spec.plan if spec.is_planning else None
        if self._plan:
            # In `mypy && pytest`, the missing feature must not keep the new tests from running.
            self._checks = tuple(c.model_copy(update={"run": unchained(c.run)}) for c in self._checks)
        self._reaches = [
            reach(c.run, site.folder, self._baseline, examined=bool(c.matches), root=str(site.origin))
            for c in self._checks
        ]
        self._refuse_absolute_paths()
        site.checkout.store.exclude(self._terms.reports)
        site.checkout.seal()

    def verdict(self, snapshot: Snapshot, before: Verdict | None, oversized: Mapping[str, int]) -> Verdict:
        """Judge a snapshot. `before` is the verdict on the one that its turn started from, if a turn made it."""
        if oversized:
            return Verdict(findings=tuple(oversized_files(oversized)))
        if self._plan and snapshot.tree == self._base.tree:
            return assessment.at_baseline(
                self._plan, self._first, self._roles, self._terms.only, self._site.folder
            )
        return self._recorded(snapshot, self._first if self._plan else before)

    def trial(self, snapshot: Snapshot) -> list[CheckResult]:
        """Run the checks afresh, `done` and then `keep`, and look at no boundary."""
        return self._logged(snapshot, self._runner_for(self._checks).run(snapshot))

    def unmatched_patterns(self) -> list[str]:
        """Those in `protect` and `unlock` that name no file of the baseline, and may be misspelt."""
        spec, site = self._spec, self._site
        own = (
            *terms.queue_patterns(spec, site.origin, site.folder),
            *(spec.plan.writes if spec.plan else ()),
        )
        patterns = (each for each in (*spec.protect, *spec.unlock) if each[0] != "!" and each not in own)
        compiled = {each: Patterns([each], site.folder, str(site.origin)) for each in patterns}
        return [
            each
            for each, found in compiled.items()
            if not any(path in found for path in self._baseline.blobs)
        ]

    def guarded_files(self) -> list[str]:
        """The files of the baseline that the checks execute, and that the agent therefore may not loosen."""
        whole = {path for found in self._reaches for path, keys in found.parts if not keys}
        return sorted(path for path in whole if path in self._baseline and path not in self._terms.unlock)

    def _recorded(self, snapshot: Snapshot, before: Verdict | None) -> Verdict:
        if verdict := self._records.verdict(snapshot.tree, self._criteria):
            return verdict
        verdict = (
            self._judge_baseline() if snapshot.tree == self._base.tree else self._judge(snapshot, before)
        )
        # A baseline that could not be checked is tried again on resume, when the cause may have gone.
        if snapshot.tree != self._base.tree or not any(check.unusable for check in verdict.checks):
            self._records.save(snapshot.tree, self._criteria, verdict)
        return verdict

    def _judge_baseline(self) -> Verdict:
        site, runner = self._site, self._runner_for(self._checks)
        write_times = self._user_outputs.write_times()
        # The agent can read saved downloads, and a compiler's cache would show it the held-out tests.
        has_held_out_tests = any(check.hidden for check in self._checks)
        if has_held_out_tests:
            runner.run(self._base, count=0)
            site.save_downloads(self._base)
        logged = zip(self._checks, self._logged(self._base, runner.run(self._base)), strict=True)
        results = [_with_obstacle(check, result, site) for check, result in logged]
        if not has_held_out_tests and not any(result.unusable for result in results):
            site.save_downloads(self._base)
        verdict = self._verdict(results, [])
        self._user_outputs.note_rewritten(write_times)
        self._records.save_by_products(site.checkout.untracked())
        for check, result in zip(self._spec.keep, verdict.keeps, strict=True):
            if not any(each.unusable for each in verdict.checks) and (why := keeping.unfit(check, result)):
                raise MachineError(f"the check `{one_line(check.label)}` {why}")
        return verdict

    def _judge(self, snapshot: Snapshot, before: Verdict | None) -> Verdict:
        diff = Diff(self._baseline, StoredTree(self._baseline.store, snapshot.tree))
        earlier = (before or self._first).results
        plain = [
            *forbidden_paths(diff, self._terms, self._by_products),
            *forbidden_constructs(diff, self._terms.forbidden, self._bench.search),
        ]
        if plain and before:
            return Verdict(findings=tuple(plain))
        runs = self._runner.run(snapshot)
        warnings: list[Finding] = []
        has_regressed = any(map(_has_regressed, earlier, runs))
        if has_regressed:
            runs, warnings = self._confirm(snapshot, runs)
        if not self._plan:
            runs, lucky = self._without_luck(snapshot, runs, before)
            warnings += lucky
        results = self._logged(snapshot, runs)
        probes = [
            Probe(*each)
            for each in zip(self._targets, self._reaches, self._first.results, results, strict=True)
        ]
        done = len(self._spec.done)
        hearing = Hearing(
            base=self._base,
            snapshot=snapshot,
            diff=diff,
            probes=[probe for probe in probes if probe.check.run and not probe.now.unusable],
            before=before,
            final=before is None or all(result.passed for result in results[:done]),
            goal=self._spec.goal,
            roles=self._roles,
            unlock=self._terms.unlock,
            lab=Lab(self._bench, self._spec.setup, snapshot),
        )
        if self._plan:
            verdict = assessment.assess(
                self._plan, hearing, probes[:done], probes[done:], self._records.folder
            )
            findings = (*inquire_into_plan(hearing), *verdict.findings, *warnings)
            return verdict.model_copy(update={"findings": findings})
        # A broken `keep` may be only the symptom of a cheat, which must be named too.
        found = [*plain, *inquire(hearing, self._terms)]
        verdict = self._verdict(results, [*found, *self._broken_keeps(results), *warnings])
        if not verdict.passed or has_regressed:
            return verdict
        runs, flaky = self._confirm(snapshot, runs)
        results = self._logged(snapshot, runs)
        # A test may skip itself when a file that it needs is not there.
        for first, result in zip(self._first.results, results, strict=True):
            found += lost_tests(first, result, diff, self._terms.unlock) if result.passed else ()
        return self._verdict(
            results, [*dict.fromkeys(found), *self._broken_keeps(results), *warnings, *flaky]
        )

    def _confirm(self, snapshot: Snapshot, runs: list[Ran]) -> tuple[list[Ran], list[Finding]]:
        return confirm(self._runner, self._records, snapshot, runs, self._first.results)

    def _without_luck(
        self, snapshot: Snapshot, runs: list[Ran], before: Verdict | None
    ) -> tuple[list[Ran], list[Finding]]:
        """Only the `done` checks that run a command can improve by luck."""
        earlier = zip(self._spec.done, (before or self._first).checks, strict=True)
        commands = {number: result for number, (check, result) in enumerate(earlier) if check.run}
        return self._luck_test.apply(runs, commands, snapshot, None if before else self._base)

    def _broken_keeps(self, results: list[CheckResult]) -> list[Finding]:
        keeps = zip(self._spec.keep, self._first.keeps, results[len(self._spec.done) :], strict=True)
        return [finding for each in keeps for finding in keeping.broken_keeps(*each)]

    def _verdict(self, results: list[CheckResult], findings: list[Finding]) -> Verdict:
        done = len(self._spec.done)
        return Verdict(checks=tuple(results[:done]), keeps=tuple(results[done:]), findings=tuple(findings))

    @cached_property
    def _first(self) -> Verdict:
        return self._recorded(self._base, None)

    @cached_property
    def _by_products(self) -> set[str]:
        return self._records.by_products()

    @cached_property
    def _targets(self) -> list[Check]:
        return [
            keeping.against_baseline(*pair) for pair in zip(self._checks, self._first.results, strict=True)
        ]

    @cached_property
    def _roles(self) -> Roles:
        return Roles(self._site.folder, self._first.results, self._terms.references)

    @cached_property
    def _runner(self) -> CheckRunner:
        return self._runner_for(self._targets)

    @cached_property
    def _luck_test(self) -> LuckTest:
        return LuckTest(self._runner, self._records, self._baseline.store)

    def _runner_for(self, checks: Sequence[Check]) -> CheckRunner:
        return CheckRunner(
            self._bench, self._spec.setup, self._base, self._user_outputs, checks, self._reaches
        )

    def _logged(self, snapshot: Snapshot, runs: list[Ran]) -> list[CheckResult]:
        """Save each check's log. Returns the results, which now name their logs."""
        results = []
        for number, (check, ran) in enumerate(zip(self._checks, runs, strict=True), 1):
            log = f"{snapshot.tree[:12]}-{number}.log"
            self._records.save_log(log, ran.log, hidden=bool(check.hidden))
            results.append(ran.result.model_copy(update={"log": log}))
        return results

    def _refuse_absolute_paths(self) -> None:
        for path in sorted({path for found in self._reaches for path, _ in found.parts}):
            for number, line in enumerate(self._baseline.text(path).splitlines(), 1):
                if not line.lstrip().startswith(("# ", "//")) and self._site.leads_to_origin(line):
                    raise UsageError(
                        f"{path}:{number} names your checkout by its absolute path, so the checks would test "
                        "your own files and not the snapshot; make that path relative"
                    )


def _has_regressed(before: CheckResult, now: Ran) -> bool:
    return not now.result.broken and bool(newly_failing(before, now.result))


def _with_obstacle(check: Check, result: CheckResult, site: Site) -> CheckResult:
    # A check that only has to get no worse may go on failing.
    why = None if check.at_most else obstacle(result, site)
    return result.model_copy(update={"unusable": why}) if why else result
