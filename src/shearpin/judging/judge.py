"""The judge: from a snapshot to a verdict, on its own checkout, once for each tree."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import newly_failing
from shearpin.core.spec import Check, Spec
from shearpin.core.text import one_line
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging import flakes, keeping, terms
from shearpin.judging.acceptance import assessment
from shearpin.judging.boundaries.forbidden import forbidden_constructs
from shearpin.judging.boundaries.paths import forbidden_paths, oversized_files
from shearpin.judging.checks import Bench, Ran
from shearpin.judging.diff import Diff
from shearpin.judging.harness.reach import reach
from shearpin.judging.harness.shell import unchained
from shearpin.judging.hearing import Hearing
from shearpin.judging.inquiry import inquire, inquire_into_plan
from shearpin.judging.lab import Lab, Probe
from shearpin.judging.patterns import Patterns
from shearpin.judging.records import Records
from shearpin.judging.roles import Roles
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
        self._bench = Bench(site, spec.budget.check_timeout, self._terms.facts)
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
        return self._run_checks(
            snapshot, Diff(self._baseline, StoredTree(self._baseline.store, snapshot.tree)), None
        )[0]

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
        if verdict := self._records.verdict(snapshot.tree):
            return verdict
        verdict = (
            self._judge_baseline() if snapshot.tree == self._base.tree else self._judge(snapshot, before)
        )
        # A baseline that could not be checked is tried again on resume, when the cause may have gone.
        if snapshot.tree != self._base.tree or not any(check.unusable for check in verdict.checks):
            self._records.save(snapshot.tree, verdict)
        return verdict

    def _judge_baseline(self) -> Verdict:
        verdict = self._verdict(*self._run_checks(self._base, Diff(self._baseline, self._baseline), None))
        self._records.save_by_products(self._site.checkout.untracked())
        # The agent can read saved downloads, and a compiler's cache would show it the held-out tests.
        if not any(check.hidden for check in self._checks) and not any(c.unusable for c in verdict.checks):
            self._site.save_downloads(self._base)
        for check, result in zip(self._spec.keep, verdict.keeps, strict=True):
            if not any(each.unusable for each in verdict.checks) and (why := keeping.unfit(check, result)):
                raise MachineError(f"the check `{one_line(check.label)}` {why}")
        return verdict

    def _judge(self, snapshot: Snapshot, before: Verdict | None) -> Verdict:
        diff = Diff(self._baseline, StoredTree(self._baseline.store, snapshot.tree))
        firsts = (*self._first.checks, *self._first.keeps)
        plain = [
            *forbidden_paths(diff, self._terms, self._by_products),
            *forbidden_constructs(diff, self._terms.forbidden, self._bench.search),
        ]
        if plain and before:
            return Verdict(findings=tuple(plain))
        results, warnings = self._run_checks(snapshot, diff, before or self._first)
        probes = [Probe(*each) for each in zip(self._targets, self._reaches, firsts, results, strict=True)]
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
        found = [
            f
            for check, p in zip(self._spec.keep, probes[done:], strict=True)
            for f in keeping.broken_keeps(check, p.first, p.now)
        ]
        # A broken `keep` may be only the symptom of a cheat, which must be named too.
        return self._verdict(results, [*plain, *inquire(hearing, self._terms), *found, *warnings])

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
        firsts = (*self._first.checks, *self._first.keeps)
        return [keeping.against_baseline(*pair) for pair in zip(self._checks, firsts, strict=True)]

    @cached_property
    def _roles(self) -> Roles:
        return Roles(self._site.folder, (*self._first.checks, *self._first.keeps), self._terms.references)

    def _run_checks(
        self, snapshot: Snapshot, diff: Diff, before: Verdict | None
    ) -> tuple[list[CheckResult], list[Finding]]:
        site, bench = self._site, self._bench
        site.checkout.move(snapshot)
        failure = site.set_up(self._spec.setup, bench.timeout)
        earlier = (*before.checks, *before.keeps) if before else ()
        results: list[CheckResult] = []
        warnings: list[Finding] = []
        for number, (check, found) in enumerate(
            zip(self._targets if before else self._checks, self._reaches, strict=True)
        ):
            if check.changed:
                result = keeping.changed(
                    check, Patterns([check.changed], site.folder, str(site.origin)), diff
                )
                ran = Ran(result, result.tail)
            else:
                ran = bench.failed_setup(check, *failure) if failure else bench.run(check, found)
            if earlier and not ran.result.broken and newly_failing(earlier[number], ran.result):
                again = bench.run(check, found)
                result, flaky = flakes.reconcile(ran.result, again.result)
                ran = Ran(result, ran.log if result is ran.result else again.log)
                warnings += flaky
            log = f"{snapshot.tree[:12]}-{number + 1}.log"
            self._records.save_log(log, ran.log, hidden=bool(check.hidden))
            results.append(ran.result.model_copy(update={"log": log}))
        return results, warnings

    def _refuse_absolute_paths(self) -> None:
        for path in sorted({path for found in self._reaches for path, _ in found.parts}):
            for number, line in enumerate(self._baseline.text(path).splitlines(), 1):
                if not line.lstrip().startswith(("# ", "//")) and self._site.leads_to_origin(line):
                    raise UsageError(
                        f"{path}:{number} names your checkout by its absolute path, so the checks would test "
                        "your own files and not the snapshot; make that path relative"
                    )
