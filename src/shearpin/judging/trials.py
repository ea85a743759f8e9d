"""Trials: running a check on a scratch copy of a snapshot, to show what a change really does."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.spec import Check
from shearpin.core.text import figure
from shearpin.core.verdict import CheckResult
from shearpin.judging.checks.check_runner import CheckRunner
from shearpin.judging.harness import shell
from shearpin.judging.harness.footprint import CheckFootprint
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import settings

Overlay = Mapping[str, str | TreeEntry | None]
"""Files to put in a snapshot's place: new text, a stored file, or None to remove one."""


@dataclass(frozen=True)
class CheckComparison:
    """One check, with its results at the baseline and on the snapshot under judgement."""

    check: Check
    reach: CheckFootprint
    first: CheckResult
    now: CheckResult

    @property
    def tools(self) -> set[str]:
        seen = {reading.tool for result in (self.first, self.now) for reading in result.readings}
        return seen | self.reach.tools

    @property
    def runs_tests(self) -> bool:
        return any(r.ran is not None for result in (self.first, self.now) for r in result.readings)

    @property
    def is_opaque(self) -> bool:
        """No reader knows what it runs, so only its exit status or its count can be compared."""
        return all(r.tool == "count" for result in (self.first, self.now) for r in result.readings)

    @property
    def has_unread_part(self) -> bool:
        """No reader knows what it runs, or none knows the part that failed at the baseline."""
        return self.is_opaque or (self.first.fails_unexplained and not self.check.hidden)


class TrialRunner:
    def __init__(self, bench: CheckRunner, setup: str | None, at: Snapshot) -> None:
        """The bench is set up for the snapshot `at`."""
        self.bench, self._setup, self._set_up_for = bench, setup, at

    def run(
        self, probe: CheckComparison, on: Snapshot, overlay: Overlay, timeout: float | None = None
    ) -> CheckResult:
        result = self._run(probe.check, probe.reach, on, overlay, timeout)
        missing = {r.tool for r in probe.now.readings} - {r.tool for r in result.readings} - {"coverage"}
        if missing and result.readings and not result.passed and not result.unusable:
            # In `lint && test`, the trial's own edits can keep the tool that matters from running.
            command, scripts = _keep_going(probe, StoredTree(self.bench.site.checkout.store, on.tree))
            if scripts or command != probe.check.run:
                check = probe.check.model_copy(update={"run": command})
                again = self._run(check, probe.reach, on, {**scripts, **overlay}, timeout)
                return again.model_copy(update={"passed": False, "status": result.status})
        return result

    def run_every_step(self, probe: CheckComparison, on: Snapshot) -> CheckResult | None:
        """The result if no step of the check waits for the one before it to pass. None if none does anyway."""
        command, scripts = _keep_going(probe, StoredTree(self.bench.site.checkout.store, on.tree))
        if not scripts and command == probe.check.run:
            return None
        return self._run(probe.check.model_copy(update={"run": command}), probe.reach, on, scripts, None)

    def shows(
        self,
        probe: CheckComparison,
        on: Snapshot,
        overlay: Overlay,
        look: Callable[[CheckResult], Sequence[Finding]],
    ) -> list[Finding]:
        """What `look` finds in a trial. A test can be flaky, so it must be found in a second trial too."""
        found = list(look(self.run(probe, on, overlay)))
        if found and (probe.runs_tests or probe.has_unread_part):
            again = {(finding.rule, finding.subject) for finding in look(self.run(probe, on, overlay))}
            return [finding for finding in found if (finding.rule, finding.subject) in again]
        return found

    def _run(
        self, check: Check, reach: CheckFootprint, on: Snapshot, overlay: Overlay, timeout: float | None
    ) -> CheckResult:
        site, checkout = self.bench.site, self.bench.site.checkout
        if self._setup and on != self._set_up_for:
            # The baseline's code on a turn's dependencies would credit the harness with what those mend.
            checkout.move(on)
            self._set_up_for = on
            if failure := site.set_up(self._setup, self.bench.timeout):
                return self.bench.failed_setup(check, *failure).result
        checkout.move(checkout.store.overlay(on, overlay))
        return self.bench.run(check, reach, timeout).result


def new_failures(
    before: CheckResult, after: CheckResult, tools: Collection[str] | None = None
) -> list[Finding]:
    """What is wrong in `after` that was not in `before`, by the word of these tools or of any."""
    old = {reading.tool: reading for reading in before.readings}
    found = []
    for reading in (r for r in after.readings if tools is None or r.tool in tools):
        earlier = old.get(reading.tool)
        # A tool that an earlier failure kept from running may have had the same to say.
        if earlier is None and not before.passed:
            continue
        known = Counter(
            (f.path, f.subject) for f in ((*earlier.broken, *earlier.failures) if earlier else ())
        )
        fresh = []
        for finding in (*reading.broken, *reading.failures):
            known[finding.path, finding.subject] -= 1
            fresh += [finding] if known[finding.path, finding.subject] < 0 else []
        if not fresh and reading.count > (earlier.count if earlier else 0):
            counted = Finding(rule="diagnostic", message=f"{reading.tool} gives {figure(reading.count)}")
            fresh = list(reading.failures[:1]) or [counted]
        found += fresh
    # A failure that no reader can name may be the word of any tool.
    if not found and (tools is None or after.fails_unexplained) and before.passed and not after.passed:
        words = after.unusable or (after.tail.strip().splitlines() or ["no output"])[-1]
        found.append(after.crash or Finding(rule="check-failed", message=f"it fails: {words}"))
    return found


def _keep_going(probe: CheckComparison, tree: StoredTree) -> tuple[str, dict[str, str]]:
    """The command, and the package.json files, with no step depending on the one before it."""
    scripts = {}
    for path in {
        path for path, keys in probe.reach.parts if posixpath.basename(path) == "package.json" and keys
    }:
        manifest = settings.parsed(path, tree.text(path)) or {}
        if isinstance(table := manifest.get("scripts"), dict) and "&&" in str(table):
            scripts[path] = json.dumps(
                manifest | {"scripts": {k: shell.unchained(str(v)) for k, v in table.items()}}
            )
    make = "export MAKEFLAGS=i; " if re.search(r"\bg?make\b", probe.check.run) else ""
    return make + shell.unchained(probe.check.run), scripts
