"""This module runs trials. A trial runs a check on an edited copy of a snapshot, to show what a change really does."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.spec import Check
from shearpin.core.text import format_number
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.judging.checks.check_runner import CheckRunner
from shearpin.judging.focus.selection import Focus, can_focus, split_test_ids
from shearpin.judging.harness import shell
from shearpin.judging.harness.footprint import CheckFootprint
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains import settings

Overlay = Mapping[str, str | TreeEntry | None]
"""The edits for a trial. Each path maps to new text, to a stored file, or to None if the file is to be removed."""


@dataclass(frozen=True)
class CheckComparison:
    """One check, with its results at the baseline and on the snapshot that is being judged."""

    check: Check
    footprint: CheckFootprint
    """The tools and the files that the check's command uses."""
    baseline: CheckResult
    current: CheckResult

    @property
    def tools(self) -> set[str]:
        return {reading.tool for reading in self._readings} | self.footprint.tools

    @property
    def runs_tests(self) -> bool:
        return self.baseline.runs_tests or self.current.runs_tests

    @property
    def is_opaque(self) -> bool:
        """True if the check's output cannot be parsed, so that only its exit status or count can be compared."""
        # The result of a check's `count` pattern has the tool name "count".
        return all(reading.tool == "count" for reading in self._readings)

    @property
    def has_unread_part(self) -> bool:
        """True if the check is opaque, or if the part of it that failed at the baseline cannot be parsed."""
        # A check of held-out tests always looks unexplained, because its details are removed on purpose.
        return self.is_opaque or (self.baseline.fails_unexplained and not self.check.hidden)

    @property
    def allows_focus(self) -> bool:
        """False if the check would run every test anyway, or could fail merely because some were left out."""
        return can_focus(self.current) and not (self.check.matches or self.check.count or self.check.hidden)

    @property
    def _readings(self) -> tuple[ToolResult, ...]:
        return (*self.baseline.readings, *self.current.readings)


@dataclass(frozen=True)
class PlantedTrial:
    """A run of a whole check in which failures were planted in a few tests."""

    overlay: Overlay
    planted_tests: list[str]
    result: CheckResult


class TrialRunner:
    def __init__(self, check_runner: CheckRunner, setup: str | None, set_up_for: Snapshot) -> None:
        """`set_up_for` is the snapshot on which `setup` last ran in the judge's workspace."""
        self.check_runner, self._setup, self._set_up_for = check_runner, setup, set_up_for
        self.has_all_answers = True
        """False once a trial has hung or could not start."""

    def run(
        self,
        comparison: CheckComparison,
        snapshot: Snapshot,
        overlay: Overlay,
        timeout: float | None = None,
        focus: Focus | None = None,
    ) -> CheckResult:
        """Run a check on a snapshot with an overlay applied. With a `focus`, other tests may be left as "not-run"."""

        result = self._run(comparison.check, comparison.footprint, snapshot, overlay, timeout, focus)
        self.has_all_answers &= not result.unusable
        expected_tools = {reading.tool for reading in comparison.current.readings} - {"coverage"}
        missing_tools = expected_tools - {reading.tool for reading in result.readings}
        if missing_tools and result.readings and not result.passed and not result.unusable:
            # Run again with every step, because in `lint && test` the trial's own edits can fail the linter and keep
            # the tests from running. Keep the first run's status, since the rewritten command hides a failure.
            command, manifests = unchain_steps(comparison, self._open_tree(snapshot))
            if manifests or command != comparison.check.run:
                check = comparison.check.model_copy(update={"run": command})
                rerun = self._run(check, comparison.footprint, snapshot, {**manifests, **overlay}, timeout)
                return rerun.model_copy(update={"passed": False, "status": result.status})
        return result

    def run_every_step(self, comparison: CheckComparison, snapshot: Snapshot) -> CheckResult | None:
        """Run a check so that a failing step does not stop the next.

        Return None if no step of the check stops another.
        """
        command, manifests = unchain_steps(comparison, self._open_tree(snapshot))
        if not manifests and command == comparison.check.run:
            return None
        check = comparison.check.model_copy(update={"run": command})
        return self._run(check, comparison.footprint, snapshot, overlay=manifests, timeout=None)

    def find_in_trial(
        self,
        comparison: CheckComparison,
        snapshot: Snapshot,
        overlay: Overlay,
        inspect_trial: Callable[[CheckResult], Sequence[Finding]],
    ) -> list[Finding]:
        """Run a trial, and return the findings that `inspect_trial` makes from its result.

        Tests can be flaky. So if the check may run tests, a finding counts only if a second trial gives it too.
        """
        trial = self.run(comparison, snapshot, overlay)
        findings = list(inspect_trial(trial))
        if not findings or not (comparison.runs_tests or comparison.has_unread_part):
            return findings
        subjects = {finding.subject or "" for finding in findings}
        if subjects <= find_failing_tests(trial):
            # Each finding is about a failing test, so the second trial may stop once those have failed again.
            focus = Focus(split_test_ids(subjects), "until-all-fail")
            second_trial = self.run(comparison, snapshot, overlay, focus=focus)
            repeated = _select_repeated(findings, inspect_trial(second_trial))
            if repeated == findings or all(reading.complete for reading in second_trial.readings):
                return repeated
        return _select_repeated(findings, inspect_trial(self.run(comparison, snapshot, overlay)))

    def _open_tree(self, snapshot: Snapshot) -> StoredTree:
        return StoredTree(self.check_runner.workspace.checkout.store, snapshot.tree)

    def _run(
        self,
        check: Check,
        footprint: CheckFootprint,
        snapshot: Snapshot,
        overlay: Overlay,
        timeout: float | None,
        focus: Focus | None = None,
    ) -> CheckResult:
        workspace = self.check_runner.workspace
        checkout = workspace.checkout
        if self._setup and snapshot != self._set_up_for:
            # Install this snapshot's own dependencies. Otherwise a later turn's dependencies might fix a failure of
            # the baseline's code, and the harness would be blamed for hiding that failure.
            checkout.move(snapshot)
            self._set_up_for = snapshot
            if failure := workspace.set_up(self._setup, self.check_runner.timeout):
                return self.check_runner.report_failed_setup(check, *failure).result
        checkout.move(checkout.store.overlay(snapshot, overlay))
        return self.check_runner.run(check, footprint, timeout, focus).result


def _select_repeated(findings: Sequence[Finding], second_findings: Sequence[Finding]) -> list[Finding]:
    repeated = {(finding.rule, finding.subject) for finding in second_findings}
    return [finding for finding in findings if (finding.rule, finding.subject) in repeated]


def find_new_failures(
    before: CheckResult, after: CheckResult, tools: Collection[str] | None = None
) -> list[Finding]:
    """Return the failures in `after` that `before` did not have. If `tools` is given, only their failures count."""
    earlier_readings = {reading.tool: reading for reading in before.readings}
    failures = []
    for reading in after.readings:
        if tools is not None and reading.tool not in tools:
            continue
        earlier = earlier_readings.get(reading.tool)
        # Skip a tool that an earlier failure kept from running, because its failures may have been there all along.
        if earlier is None and not before.passed:
            continue
        failures += _find_new_tool_failures(earlier or ToolResult(tool=reading.tool), reading)
    # A failure that no reader can explain may come from any tool, so it counts whatever `tools` is.
    if not failures and (tools is None or after.fails_unexplained) and before.passed and not after.passed:
        reason = after.unusable or (after.tail.strip().splitlines() or ["no output"])[-1]
        failures.append(after.crash or Finding(rule="check-failed", message=f"it fails: {reason}"))
    return failures


def _find_new_tool_failures(before: ToolResult, after: ToolResult) -> list[Finding]:
    unmatched = Counter((finding.path, finding.subject) for finding in (*before.broken, *before.failures))
    failures = []
    for finding in (*after.broken, *after.failures):
        if unmatched[finding.path, finding.subject]:
            unmatched[finding.path, finding.subject] -= 1
        else:
            failures.append(finding)
    if failures or after.count <= before.count:
        return failures
    # The count rose although no named failure is new, so give any one failure as the example.
    if after.failures:
        return [after.failures[0]]
    return [Finding(rule="diagnostic", message=f"{after.tool} gives {format_number(after.count)}")]


def unchain_steps(comparison: CheckComparison, tree: StoredTree) -> tuple[str, dict[str, str]]:
    """Rewrite a check so that a failing step does not stop the next.

    Return the new command, and the new text of each package.json that had to change, by its path.
    """
    manifests = {}
    # `keys` names the part of a file that the check uses, such as one script. It is empty for a whole file.
    for path in {path for path, keys in comparison.footprint.file_parts if keys}:
        if posixpath.basename(path) != "package.json":
            continue
        manifest = settings.parse_tables(path, tree.text(path)) or {}
        scripts = manifest.get("scripts")
        if isinstance(scripts, dict) and "&&" in str(scripts):
            scripts = {name: shell.unchain(str(script)) for name, script in scripts.items()}
            manifests[path] = json.dumps(manifest | {"scripts": scripts})
    command = shell.unchain(comparison.check.run)
    if re.search(r"\bg?make\b", comparison.check.run):
        # With the flag `i`, `make` carries on after a line of a recipe fails.
        command = f"export MAKEFLAGS=i; {command}"
    return command, manifests
