"""The audit: a review of a spec's design, with no model and without running anything."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Audit, Fault, ProbeTrial
from shearpin.auditing.rules import frequency, repo_readiness
from shearpin.auditing.rules.cannot_fail import find_checks_that_cannot_fail
from shearpin.auditing.rules.catalogue import RED_LINES, AuditRule, no_such_rule, rules
from shearpin.auditing.rules.forbidden_commands import find_forbidden_commands
from shearpin.auditing.rules.goal_text import find_goal_faults
from shearpin.auditing.rules.instruction_files import find_stale_context
from shearpin.auditing.rules.missing_boundary import find_missing_boundary
from shearpin.auditing.rules.self_modification import find_self_modification
from shearpin.auditing.rules.standing_loops import find_standing_loop_faults
from shearpin.auditing.rules.waiting_commands import find_waiting_commands
from shearpin.auditing.rules.weak_judges import find_weak_judges
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.core.text import counted, one_line
from shearpin.core.verdict import Judgement

_BAD_WAIVER = "bad-waiver"
_FAMILIES = (
    *(
        find_forbidden_commands,
        find_self_modification,
        find_standing_loop_faults,
        find_checks_that_cannot_fail,
        find_goal_faults,
        find_weak_judges,
        find_missing_boundary,
    ),
    *(
        find_waiting_commands,
        find_stale_context,
        repo_readiness.find_missing_safeguards,
        frequency.find_unused_settings,
    ),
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


def conclude(context: AuditContext, probed: Sequence[Fault | ProbeTrial] = ()) -> Audit:
    """`probed` is what `--probe` has to add."""
    faults = _faults(context, (each for each in probed if isinstance(each, Fault)))
    return Audit(
        passed=not any(fault.severity == "error" for fault in faults),
        findings=faults,
        kind=frequency.classify_loop(context.spec),
        worst_case=frequency.compute_worst_case(context.spec),
        advice=list(repo_readiness.give_advice(context)),
        trials=[each for each in probed if isinstance(each, ProbeTrial)],
    )


def _faults(context: AuditContext, probed: Iterable[Fault]) -> list[Fault]:
    found = dict.fromkeys([*(fault for family in _FAMILIES for fault in family(context)), *probed])
    faults = [_completed(fault, context.spec) for fault in (*_bad_waivers(context), *found)]
    return sorted(faults, key=lambda fault: fault.severity != "error")


def _completed(fault: Fault, spec: Spec) -> Fault:
    rule = rules()[fault.rule]
    more = {"why": rule.why, "fix": fault.fix or rule.fix}
    # With no check there is nothing to run, whatever the reason.
    if (reason := spec.waive.get(rule.id)) and _can_be_waived(rule) and not spec.lacks_check:
        message = f"{fault.message} (waived: {one_line(reason, 400)})"
        more |= {"severity": "warning", "waived": reason, "message": message}
    return Fault.model_validate(fault.model_dump() | more)


def _bad_waivers(context: AuditContext) -> Iterator[Fault]:
    for name in context.spec.waive:
        if name not in rules():
            yield context.make_fault(_BAD_WAIVER, ("waive", name), None, no_such_rule(name))
        elif not _can_be_waived(rules()[name]):
            yield context.make_fault(_BAD_WAIVER, ("waive", name), None, f"{name} cannot be waived")


def _can_be_waived(rule: AuditRule) -> bool:
    return rule.group != RED_LINES and rule.id != _BAD_WAIVER


def _told(fault: Fault) -> str:
    place = f"{fault.place}: " if fault.place else ""
    return f"{place}{one_line(fault.message, 600)} [{fault.rule}]\n  Why: {fault.why}\n  Fix: {fault.fix}"
