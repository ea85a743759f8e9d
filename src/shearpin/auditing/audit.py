"""The audit: a review of a spec's design, with no model and without running anything."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Audit, Fault, ProbeTrial
from shearpin.auditing.rules import frequency, repo_readiness
from shearpin.auditing.rules.cannot_fail import hollow_checks
from shearpin.auditing.rules.catalogue import RED_LINES, AuditRule, no_such_rule, rules
from shearpin.auditing.rules.forbidden_commands import forbidden_commands
from shearpin.auditing.rules.goal_text import goal_faults
from shearpin.auditing.rules.instruction_files import context_faults
from shearpin.auditing.rules.missing_boundary import missing_boundary
from shearpin.auditing.rules.self_modification import own_rules
from shearpin.auditing.rules.standing_loops import standing_faults
from shearpin.auditing.rules.waiting_commands import waiting_commands
from shearpin.auditing.rules.weak_judges import judges
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.core.text import counted, one_line
from shearpin.core.verdict import Judgement

_BAD_WAIVER = "bad-waiver"
_FAMILIES = (
    *(forbidden_commands, own_rules, standing_faults, hollow_checks, goal_faults, judges, missing_boundary),
    *(waiting_commands, context_faults, repo_readiness.lacks, frequency.unused_settings),
)


def audit(spec: Spec, cwd: Path) -> Judgement:
    """`cwd` is the folder where the run would start."""
    return conclude(AuditContext(spec, cwd))


def veto(spec: Spec, cwd: Path) -> Sequence[Fault]:
    """Raises `UsageError` for a spec that must not run. Returns the warnings, waived faults among them."""
    faults = _faults(AuditContext(spec, cwd), ())
    if errors := [fault for fault in faults if fault.severity == "error"]:
        opening = f"the audit refuses this loop, for {counted(len(errors), 'error')}. No agent was started."
        closing = "`shearpin audit --explain RULE` has an example of each, and says whether it can be waived."
        raise UsageError("\n\n".join([opening, *map(_told, errors), closing]))
    return faults


def conclude(design: AuditContext, probed: Sequence[Fault | ProbeTrial] = ()) -> Audit:
    """`probed` is what `--probe` has to add."""
    faults = _faults(design, (each for each in probed if isinstance(each, Fault)))
    return Audit(
        passed=not any(fault.severity == "error" for fault in faults),
        findings=faults,
        kind=frequency.kind(design.spec),
        worst_case=frequency.worst_case(design.spec),
        advice=list(repo_readiness.advice(design)),
        trials=[each for each in probed if isinstance(each, ProbeTrial)],
    )


def _faults(design: AuditContext, probed: Iterable[Fault]) -> list[Fault]:
    found = dict.fromkeys([*(fault for family in _FAMILIES for fault in family(design)), *probed])
    faults = [_completed(fault, design.spec) for fault in (*_bad_waivers(design), *found)]
    return sorted(faults, key=lambda fault: fault.severity != "error")


def _completed(fault: Fault, spec: Spec) -> Fault:
    rule = rules()[fault.rule]
    more = {"why": rule.why, "fix": fault.fix or rule.fix}
    # With no check there is nothing to run, whatever the reason.
    if (reason := spec.waive.get(rule.id)) and _can_be_waived(rule) and not spec.lacks_check:
        message = f"{fault.message} (waived: {one_line(reason, 400)})"
        more |= {"severity": "warning", "waived": reason, "message": message}
    return Fault.model_validate(fault.model_dump() | more)


def _bad_waivers(design: AuditContext) -> Iterator[Fault]:
    for name in design.spec.waive:
        if name not in rules():
            yield design.fault(_BAD_WAIVER, ("waive", name), None, no_such_rule(name))
        elif not _can_be_waived(rules()[name]):
            yield design.fault(_BAD_WAIVER, ("waive", name), None, f"{name} cannot be waived")


def _can_be_waived(rule: AuditRule) -> bool:
    return rule.group != RED_LINES and rule.id != _BAD_WAIVER


def _told(fault: Fault) -> str:
    place = f"{fault.place}: " if fault.place else ""
    return f"{place}{one_line(fault.message, 600)} [{fault.rule}]\n  Why: {fault.why}\n  Fix: {fault.fix}"
