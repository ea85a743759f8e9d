"""This module counts a run's warnings and refusals, which are shown beside its outcome."""

from shearpin.core import run_descriptions
from shearpin.core.exam import descriptions as exam_descriptions
from shearpin.core.state import RunState, Step


def is_refused(step: Step) -> bool:
    """Return True if the turn was reverted for breaking a boundary."""
    return bool(step.number and step.result == "reverted" and step.verdict and step.verdict.violations)


def count_refusals(state: RunState) -> int:
    return sum(map(is_refused, state.list_work()))


def list_notices(state: RunState) -> list[str]:
    return [*state.notices, *exam_descriptions.describe_dropped_tests(state)]


def count_warnings(state: RunState) -> int:
    """Count the judge's and the audit's warnings, the notices and the waived rules."""
    findings = [*run_descriptions.collect_warnings(state), *state.start.audit_warnings]
    return len(findings) + len(list_notices(state)) + len(state.spec.waive)
