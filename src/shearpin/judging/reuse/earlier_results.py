"""This module decides which results are kept for later commands, and when a kept one is believed.

A check may also depend on the outside world, so a kept baseline may no longer be true. A stale baseline
could demand too little, and let a wrong change pass. So a baseline is not kept if a `keep` check fails in
it, if its runner stopped early, or if it sets the target of `at_least`. The tests that a kept baseline
skipped are tried again, unless the change would be refused whatever their results are.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal

from shearpin.core.digests import digest
from shearpin.core.events import Snapshot
from shearpin.core.findings import Finding
from shearpin.core.record import Record
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, Verdict
from shearpin.judging.reuse import cache
from shearpin.judging.reuse.conditions import digest_conditions
from shearpin.system.workspace.workspace import Workspace

_LOST_TEST_RULES = ("test-removed", "test-skipped")
_REFUSED = "refused"
"""This word goes into the key of the cache entry which says that a tree was refused."""

Purpose = Literal["comparison", "work"]
"""What a baseline is for. `judge` only compares a change with it, but a run sets an agent to work on its failures."""


class KeptBaseline(Record):
    results: tuple[CheckResult, ...]
    logs: tuple[str, ...]
    """Like the results, the logs are redacted."""
    by_products: tuple[str, ...]
    rewritten: tuple[str, ...]


class KeptFindings(Record):
    findings: tuple[Finding, ...]


class EarlierResults:
    def __init__(self, spec: Spec, workspace: Workspace, base: Snapshot, purpose: Purpose) -> None:
        self._spec, self._workspace, self._base = spec, workspace, base
        self.purpose = purpose
        self.is_baseline_reused = False
        self.must_judge_baseline = False
        """Set this to have the baseline judged again, and the new result kept."""
        self.expects_refusal = False
        """Set this if the change will probably be refused.

        The baseline's skipped tests are then not tried again, because their results could only give more
        reasons to refuse the change.

        If no refusal comes, `may_be_stale` says that the baseline must be judged after all.
        """

    def read_baseline(self) -> KeptBaseline | None:
        if not self.must_judge_baseline and self._key and (content := cache.read(self._key)):
            with suppress(ValueError):
                return KeptBaseline.model_validate(json.loads(content))
        return None

    def keep_baseline(self, baseline: KeptBaseline) -> None:
        """Keep a baseline that has just been judged, in place of any earlier one."""
        # Keep the results only if no other snapshot has run in this workspace, because its code could have
        # left files that change them.
        is_own_result = (
            self._workspace.has_run_only(self._base.tree) and not self._workspace.was_hindered_by_sandbox
        )
        if self._key and is_own_result and self._is_safe_to_reuse(baseline.results):
            cache.write(self._key, json.dumps(baseline.model_dump()).encode())
        elif self._key:
            cache.forget(self._key)

    def may_be_stale(self, baseline: Verdict, snapshot: Snapshot, verdict: Verdict) -> bool:
        """Return whether a verdict may be wrong because the reused baseline is no longer true."""
        if not self.is_baseline_reused:
            return False
        if not verdict.violations:
            return self.expects_refusal
        if not baseline.passed:
            return True
        # If a test is lost from a file that was edited, the change is the cause, and not a stale baseline.
        changed = {
            change.path
            for change in self._workspace.checkout.store.list_changes(self._base.tree, snapshot.tree)
        }
        return any(
            finding.rule == "keep-failed"
            or (finding.rule in _LOST_TEST_RULES and finding.path not in changed)
            for finding in verdict.violations
        )

    def was_refused(self, snapshot: Snapshot) -> bool:
        """Return whether the latest verdict on these same files had a violation."""
        return bool(self._key and cache.read(digest(self._key + _REFUSED + snapshot.tree)))

    def note_verdict(self, snapshot: Snapshot, verdict: Verdict) -> None:
        if self._key and verdict.violations:
            cache.write(digest(self._key + _REFUSED + snapshot.tree), _REFUSED.encode())
        elif self._key:
            cache.forget(digest(self._key + _REFUSED + snapshot.tree))

    def read_findings(self, subject: str) -> tuple[Finding, ...] | None:
        """Return what the boundaries found before. `subject` comes from `digest_subject`."""
        if self._key and (content := cache.read(digest(self._key + subject))):
            with suppress(ValueError):
                return KeptFindings.model_validate(json.loads(content)).findings
        return None

    def keep_findings(self, subject: str, verdict: Verdict) -> None:
        # A refusal against a reused baseline is not kept, because something outside the project may have
        # caused it.
        if (
            not self._key
            or self._workspace.was_hindered_by_sandbox
            or (self.is_baseline_reused and verdict.violations)
        ):
            return
        kept = KeptFindings(findings=verdict.findings)
        # A finding that quotes a secret is not kept, since a later call would show it differently.
        if self._workspace.redactor.redact_record(kept) == kept:
            cache.write(digest(self._key + subject), json.dumps(kept.model_dump()).encode())

    @cached_property
    def _key(self) -> str | None:
        return digest_conditions(self._spec, self._workspace, self._base)

    def _is_safe_to_reuse(self, results: Sequence[CheckResult]) -> bool:
        checks = (*self._spec.done, *self._spec.keep)
        if any(check.at_least == "baseline" for check in checks):
            return False
        if not all(result.passed for result in results[len(self._spec.done) :]):
            return False
        return all(result.passed or _has_only_named_failures(result) for result in results)


def _has_only_named_failures(result: CheckResult) -> bool:
    is_whole = not result.broken and all(reading.complete for reading in result.readings)
    return is_whole and not result.fails_unexplained and not result.missed_tests


def digest_subject(
    criteria: str, snapshot: Snapshot, baseline: Verdict, results: Sequence[CheckResult]
) -> str:
    """Digest the subject of some findings, which is a snapshot and its checks' results.

    The findings are reused only while that digest stays the same.
    """
    outlines = [_outline(result) for result in (*baseline.results, *results)]
    return digest(json.dumps([criteria, snapshot.tree, outlines], sort_keys=True))


def _outline(result: CheckResult) -> list[object]:
    """Return a result without its messages, which hold times and addresses."""
    outline: list[object] = [result.passed, result.status, result.unusable]
    for reading in result.readings:
        statuses = {name: case.status for name, case in reading.tests.items()}
        outline.append(
            [reading.tool, reading.count, reading.ran, reading.coverage, reading.complete, statuses]
        )
    return outline
