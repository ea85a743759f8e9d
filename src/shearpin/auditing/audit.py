"""The audit: a review of a spec's design, with no model and without running anything."""

from collections.abc import Sequence
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.core.verdict import Judgement


def audit(spec: Spec, cwd: Path) -> Judgement:
    repeat, findings = spec.repeat, []
    if repeat and repeat.act == "agent" and not (repeat.max_cost_per_day or repeat.max_turns_per_day):
        findings.append(Finding(rule="no-budget", message="this standing loop has no daily budget"))
    return Judgement(passed=not findings, findings=findings)


def veto(spec: Spec, cwd: Path) -> Sequence[Finding]:
    """Raises `UsageError` for a spec that must not run. Returns the warnings."""
    found = audit(spec, cwd)
    if not found.passed:
        raise UsageError("\n".join(f"{finding.message} [{finding.rule}]" for finding in found.findings))
    return found.findings
