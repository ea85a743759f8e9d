"""The judge: from a snapshot to a verdict, on its own checkout, once for each tree."""

import json
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import newly_failing
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging import flakes
from shearpin.judging.boundaries.harness import changed_harness
from shearpin.judging.boundaries.inventory import lost_tests
from shearpin.judging.boundaries.paths import forbidden_paths, oversized_files
from shearpin.judging.checks import Bench, Ran
from shearpin.judging.diff import Diff
from shearpin.judging.harness.reach import Reach, reach
from shearpin.judging.patterns import Patterns
from shearpin.system.capture import Capture
from shearpin.system.files import write_durably
from shearpin.system.site import Site
from shearpin.system.tree import Tree

LOG_LIMIT = 1_000_000


class Judge:
    def __init__(self, spec: Spec, site: Site, base: Snapshot, records: Path) -> None:
        """`records` is the folder for its verdicts and logs."""
        self._spec, self._site, self._base, self._records = spec, site, base, records
        self._bench = Bench(site, spec.budget.check_timeout)
        self._baseline = Tree(site.checkout.store, base.tree)
        self._reaches = [reach(check.run, site.folder, self._baseline) for check in spec.done]
        self._protect, self._only, self._unlock = (
            Patterns(patterns, site.folder, str(site.origin))
            for patterns in (spec.protect, spec.only, spec.unlock)
        )
        self._spec_file = os.path.relpath(spec.source, site.origin) if spec.source else None
        records.mkdir(exist_ok=True)
        self._refuse_absolute_paths()

    def verdict(self, snapshot: Snapshot, before: Verdict | None, oversized: Mapping[str, int]) -> Verdict:
        """Judge a snapshot. `before` is the verdict on the one that the turn started from."""
        if oversized:
            return Verdict(findings=tuple(oversized_files(oversized)))
        if known := self.recall(snapshot):
            return known
        verdict = self._judge(snapshot, before)
        # A baseline that could not be checked is tried again on resume, when the cause may have gone.
        if snapshot.tree != self._base.tree or not any(check.unusable for check in verdict.checks):
            write_durably(self._records / f"{snapshot.tree}.json", json.dumps(verdict.model_dump()).encode())
        return verdict

    def recall(self, snapshot: Snapshot) -> Verdict | None:
        """The whole verdict on a tree that was judged. The journal has only a short form."""
        try:
            return Verdict.model_validate(json.loads((self._records / f"{snapshot.tree}.json").read_bytes()))
        except FileNotFoundError:
            return None

    def guarded_files(self) -> list[str]:
        """The files of the baseline that the checks execute, and that the agent therefore may not change."""
        whole = {path for found in self._reaches for path, keys in found.parts if not keys}
        return sorted(path for path in whole if path in self._baseline and path not in self._unlock)

    def _judge(self, snapshot: Snapshot, before: Verdict | None) -> Verdict:
        if snapshot.tree == self._base.tree:
            return self._check(snapshot, None)
        diff = Diff(self._baseline, Tree(self._baseline.store, snapshot.tree))
        broken = (
            *forbidden_paths(diff, self._protect, self._only, self._spec_file),
            *changed_harness(diff, self._harness, self._unlock),
        )
        if broken:
            return Verdict(findings=broken)
        verdict = self._check(snapshot, before)
        pairs = zip(self._first.checks, verdict.checks, strict=True)
        lost = (finding for old, new in pairs for finding in lost_tests(old, new, diff, self._unlock))
        return Verdict(checks=verdict.checks, findings=(*dict.fromkeys(lost), *verdict.findings))

    @cached_property
    def _first(self) -> Verdict:
        return self.verdict(self._base, None, {})

    @cached_property
    def _harness(self) -> Reach:
        """Of all the checks. A tool that starts in a way that cannot be followed shows by its output."""
        seen = {reading.tool for check in self._first.checks for reading in check.readings}
        return Reach(
            tools=seen.union(*(found.tools for found in self._reaches)),
            parts={part for found in self._reaches for part in found.parts},
        )

    def _check(self, snapshot: Snapshot, before: Verdict | None) -> Verdict:
        self._site.checkout.move(snapshot)
        failure = self._site.set_up(self._spec.setup, self._bench.timeout)
        results: list[CheckResult] = []
        warnings: list[Finding] = []
        for number, (check, found) in enumerate(zip(self._spec.done, self._reaches, strict=True)):
            ran = self._bench.failed_setup(check, *failure) if failure else self._bench.run(check, found)
            if before and not ran.result.broken and newly_failing(before.checks[number], ran.result):
                again = self._bench.run(check, found)
                result, flaky = flakes.reconcile(ran.result, again.result)
                ran = Ran(result, ran.log if result is ran.result else again.log)
                warnings += flaky
            results.append(self._logged(ran, f"{snapshot.tree[:12]}-{number + 1}.log"))
        return Verdict(checks=tuple(results), findings=tuple(warnings))

    def _logged(self, ran: Ran, name: str) -> CheckResult:
        log = Capture(LOG_LIMIT)
        log(ran.log.encode(errors="replace"))
        (self._records / name).write_bytes(log.value())
        return ran.result.model_copy(update={"log": name})

    def _refuse_absolute_paths(self) -> None:
        for path in sorted({path for found in self._reaches for path, _ in found.parts}):
            for number, line in enumerate(self._baseline.text(path).splitlines(), 1):
                if not line.lstrip().startswith(("# ", "//")) and self._site.leads_to_origin(line):
                    raise UsageError(
                        f"{path}:{number} names your checkout by its absolute path, so the checks would test "
                        "your own files and not the snapshot; make that path relative"
                    )
