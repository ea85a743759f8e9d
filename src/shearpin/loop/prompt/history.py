"""What came of the earlier turns, which the agent does not remember."""

from shearpin.core.run_descriptions import step_name
from shearpin.core.state import RunState, Step
from shearpin.core.text import counted, figure, listed, one_line, tail
from shearpin.core.verdict import Verdict

_ANOTHER_WAY = (
    "# Take another approach\n\nTurn {turn} came back to the state of {earlier}. That approach has been "
    "tried and does not work. You must take a different approach; if a state recurs again, the run ends."
)


def recurrence(state: RunState) -> str:
    """The demand for another approach, which stands until a turn makes progress."""
    for step in reversed(state.recent):
        if step.progress:
            break
        if step.repeats is not None:
            return _ANOTHER_WAY.format(turn=step.number, earlier=step_name(step.repeats))
    return ""


def earlier_turns(state: RunState) -> str:
    earlier = [step for step in state.turns if step.result]
    if not earlier:
        return ""
    lines = ["# Earlier turns, the latest first\n"]
    for age, step in enumerate(reversed(earlier[-10:])):
        lines.append(f"- Turn {step.number}: {_what_happened(step)}")
        if step.result == "reverted" and age < 3:
            lines += (f"    - {line}" for line in _evidence(state, step)[: 5 if age == 0 else 1])
    return "\n".join(lines)


def _what_happened(step: Step) -> str:
    assert step.end and step.verdict
    cut = f" (it {step.end.ending})" if step.end.ending in ("timed out", "ran away") else ""
    files = one_line(listed(list(step.end.changes or step.end.oversized)), 120)
    if step.result == "unchanged":
        unseen = one_line(", ".join(step.end.unseen), 240)
        aside = f" It wrote {unseen}, which git ignores and the judge never sees." if unseen else ""
        return f"changed nothing{cut}.{aside}"
    if step.result == "kept":
        distance = (
            "a broken build" if step.verdict.distance is None else f"distance {figure(step.verdict.distance)}"
        )
        return f"kept, with {distance}{cut}. It changed {files}."
    fate = "still in your files for now, but it" if step.result == "held" else "reverted whole, because it"
    return f"{fate} {step.why}{cut}. It changed {files}."


def _evidence(state: RunState, step: Step) -> list[str]:
    """The boundaries that a turn broke, or else the failures that it brought."""
    assert step.verdict
    before = state.steps[step.parent].verdict or Verdict()
    known = {(f.path, f.subject) for check in before.checks for f in check.failures}
    fresh = [f for check in step.verdict.checks for f in check.failures if (f.path, f.subject) not in known]
    found = step.verdict.violations or fresh
    lines = [one_line(f"{f.place}: {f.message}" if f.place else f.message, 260) for f in found[:4]]
    lines += [f"and {counted(len(found) - 4, 'other')}"] if len(found) > 4 else []
    return lines or [
        one_line(c.unusable or tail(c.tail, 260), 260) for c in step.verdict.checks if not c.passed
    ]
