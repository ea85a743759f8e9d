"""This module reviews a spec's design. It uses no model, and runs none of the spec's commands."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Audit, Fault, ProbeTrial
from shearpin.auditing.rules import frequency, repo_readiness
from shearpin.auditing.rules.cannot_fail import find_checks_that_cannot_fail
from shearpin.auditing.rules.catalogue import UNWAIVABLE_GROUP, AuditRule, describe_unknown_rule, load_rules
from shearpin.auditing.rules.figures import find_measure_faults
from shearpin.auditing.rules.forbidden_commands import find_forbidden_commands
from shearpin.auditing.rules.goal_text import find_goal_faults
from shearpin.auditing.rules.instruction_files import find_stale_context
from shearpin.auditing.rules.missing_boundary import find_missing_boundary
from shearpin.auditing.rules.self_modification import find_self_modification
from shearpin.auditing.rules.standing_loops import find_standing_loop_faults
from shearpin.auditing.rules.waiting_commands import find_waiting_commands
from shearpin.auditing.rules.weak_judges import find_weak_judges
from shearpin.core.errors import UsageError
from shearpin.core.findings import MESSAGE_LIMIT, AuditWarning
from shearpin.core.spec import Spec
from shearpin.core.text import format_count, one_line
from shearpin.core.verdict import Judgement
from shearpin.system.cited_line import read_cited_line

_BAD_WAIVER = "bad-waiver"
_RULE_FAMILIES = (
    find_forbidden_commands,
    find_self_modification,
    find_standing_loop_faults,
    find_checks_that_cannot_fail,
    find_goal_faults,
    find_weak_judges,
    find_missing_boundary,
    find_measure_faults,
    find_waiting_commands,
    find_stale_context,
    repo_readiness.find_missing_safeguards,
    frequency.find_unused_settings,
)


def audit(spec: Spec, cwd: Path) -> Judgement:
    """Audit a spec. `cwd` is the folder where the run would start."""
    return build_audit(AuditContext(spec, cwd))


def enforce_audit(spec: Spec, cwd: Path) -> Sequence[Fault]:
    """Raise `UsageError` for a spec that must not run. Otherwise return the warnings, which include the waived faults."""
    faults = _collect_faults(AuditContext(spec, cwd), ())
    if errors := [fault for fault in faults if fault.severity == "error"]:
        opening = (
            f"the audit refuses this loop, for {format_count(len(errors), 'error')}. No agent was started."
        )
        closing = "`shearpin audit --explain RULE` has an example of each, and says whether it can be waived."
        raise UsageError("\n\n".join([opening, *map(_format_fault, errors), closing]))
    return faults


def make_stored_warnings(faults: Sequence[Fault], spec: Spec, cwd: Path) -> list[AuditWarning]:
    """Return the warnings in the form in which a run stores them.

    Waived faults are left out, because the run's spec already lists the waivers.
    """
    root = AuditContext(spec, cwd).files.root
    warnings = []
    for fault in faults:
        if not fault.waived:
            fields = fault.model_dump(exclude={"why", "waived"})
            # A very long line is left out whole, because a secret that is cut in two could not be redacted.
            source = read_cited_line(root, fault)
            warnings.append(AuditWarning(**fields, source=source if len(source) <= MESSAGE_LIMIT else ""))
    return warnings


def build_audit(context: AuditContext, probe_outcomes: Sequence[Fault | ProbeTrial] = ()) -> Audit:
    """Run every rule, and return the whole audit. `probe_outcomes` holds the results of `--probe`, if it was used."""
    faults = _collect_faults(context, (outcome for outcome in probe_outcomes if isinstance(outcome, Fault)))
    return Audit(
        passed=not any(fault.severity == "error" for fault in faults),
        findings=faults,
        kind=frequency.classify_loop(context.spec),
        worst_case=frequency.compute_worst_case(context.spec),
        advice=list(repo_readiness.give_advice(context)),
        trials=[outcome for outcome in probe_outcomes if isinstance(outcome, ProbeTrial)],
    )


def _collect_faults(context: AuditContext, probe_faults: Iterable[Fault]) -> list[Fault]:
    """Run every rule, and return the faults without duplicates, errors first."""
    unique = dict.fromkeys(
        [*(fault for family in _RULE_FAMILIES for fault in family(context)), *probe_faults]
    )
    faults = [_complete_fault(fault, context.spec) for fault in (*_find_bad_waivers(context), *unique)]
    return sorted(faults, key=lambda fault: fault.severity != "error")


def _complete_fault(fault: Fault, spec: Spec) -> Fault:
    """Add the rule's reason and default fix to a fault, and make it a warning if the spec waives the rule."""
    rule = load_rules()[fault.rule]
    additions = {"why": rule.why, "fix": fault.fix or rule.fix}
    reason = spec.waive.get(rule.id)
    # Ignore all waivers in a spec with no check, because such a spec has nothing to run.
    if reason and _can_be_waived(rule) and not spec.lacks_check:
        message = f"{fault.message} (waived: {one_line(reason, 400)})"
        additions |= {"severity": "warning", "waived": reason, "message": message}
    return Fault.model_validate(fault.model_dump() | additions)


def _find_bad_waivers(context: AuditContext) -> Iterator[Fault]:
    for name in context.spec.waive:
        if name not in load_rules():
            yield context.make_fault(
                _BAD_WAIVER, ("waive", name), value=None, message=describe_unknown_rule(name)
            )
        elif not _can_be_waived(load_rules()[name]):
            yield context.make_fault(
                _BAD_WAIVER, ("waive", name), value=None, message=f"{name} cannot be waived"
            )


def _can_be_waived(rule: AuditRule) -> bool:
    return rule.group != UNWAIVABLE_GROUP and rule.id != _BAD_WAIVER


def _format_fault(fault: Fault) -> str:
    text = f"{one_line(fault.message, 600)} [{fault.rule}]\n  Why: {fault.why}\n  Fix: {fault.fix}"
    if fault.place:
        return f"{fault.place}: {text}"
    return text
