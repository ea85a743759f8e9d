"""This module writes the prompt's sections on the earlier turns, which the agent does not remember."""

from shearpin.core.run_descriptions import name_step
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, format_list, format_number, one_line, tail
from shearpin.core.verdict import Verdict

_ANOTHER_APPROACH = (
    "# Take another approach\n\nTurn {turn} came back to the state of {earlier}. That approach has been "
    "tried and does not work. You must take a different approach; if a state recurs again, the run ends."
)


def render_recurrence(state: RunState) -> str:
    """Demand another approach if a turn repeated an earlier state. The demand stays until a turn makes progress."""
    for step in reversed(state.recent_turns):
        if step.progress:
            break
        repeated_step_number = step.repeats
        if repeated_step_number is not None:
            return _ANOTHER_APPROACH.format(turn=step.number, earlier=name_step(repeated_step_number))
    return ""


def render_earlier_turns(state: RunState) -> str:
    """List the last ten turns. Of the last three, explain each revert: in full for the latest, else in one line."""
    settled = [step for step in state.turns if step.result]
    if not settled:
        return ""
    lines = ["# Earlier turns, the latest first\n"]
    for age, step in enumerate(reversed(settled[-10:])):
        lines.append(f"- Turn {step.number}: {_describe_turn(step)}")
        if step.result == "reverted" and age < 3:
            reasons = _explain_revert(state, step)
            limit = 5 if age == 0 else 1
            lines += [f"    - {reason}" for reason in reasons[:limit]]
    return "\n".join(lines)


def _describe_turn(step: Step) -> str:
    assert step.end and step.verdict
    ending = ""
    if step.end.ending in ("timed out", "ran away"):
        ending = f" (it {step.end.ending})"
    if step.result == "unchanged":
        text = f"changed nothing{ending}."
        if ignored_files := one_line(", ".join(step.end.unseen), 240):
            text += f" It wrote {ignored_files}, which git ignores and the judge never sees."
        return text

    if step.result == "kept" and step.verdict.distance is None:
        result = "kept, with a broken build" if step.verdict.broken else "kept"
    elif step.result == "kept":
        result = f"kept, with distance {format_number(step.verdict.distance or 0)}"
    elif step.result == "held":
        result = f"still in your files for now, but it {step.why}"
    else:
        result = f"reverted whole, because it {step.why}"
    # If the snapshot has no change, name the files that were too large to go into it.
    files = one_line(format_list(list(step.end.changes or step.end.oversized)), 120)
    return f"{result}{ending}. It changed {files}."


def _explain_revert(state: RunState, step: Step) -> list[str]:
    """List the boundaries that a turn broke, or else its new failures, or else the output of its failing checks."""
    assert step.verdict
    before = state.steps[step.parent].verdict or Verdict()
    old_failures = {(finding.path, finding.subject) for finding in before.failures}
    new_failures = [
        finding for finding in step.verdict.failures if (finding.path, finding.subject) not in old_failures
    ]
    findings = step.verdict.violations or new_failures
    if not findings:
        failing = [check for check in step.verdict.checks if not check.passed]
        return [one_line(check.unusable or tail(check.tail, 260), 260) for check in failing]
    lines = []
    for finding in findings[:4]:
        text = finding.message
        if finding.place:
            text = f"{finding.place}: {text}"
        lines.append(one_line(text, 260))
    if len(findings) > 4:
        lines.append(f"and {format_count(len(findings) - 4, 'other')}")
    return lines
