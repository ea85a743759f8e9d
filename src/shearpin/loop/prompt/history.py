"""This module writes the prompt's sections on the earlier turns, which the agent does not remember."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shearpin.agents.protocol import Turn
from shearpin.core.attempts.descriptions import name_work
from shearpin.core.findings import Finding
from shearpin.core.run_descriptions import name_step
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, format_list, format_number, one_line, tail
from shearpin.core.verdict import NO_VERDICT, Verdict

_ANOTHER_APPROACH = (
    "# Take another approach\n\nTurn {turn} came back to the state of {earlier}. That approach has been "
    "tried and does not work. You must take a different approach; if a state recurs again, the run ends."
)


_REVERTED_WORK = (
    "# Reverted work\n\nTo keep what was good of a turn, apply its patch and mend what it broke.\n"
)
_MAX_FINDINGS = 4
_PATCHES_LIMIT = 1300
"""The most bytes for the list of patches."""


class RevertedPatch(NamedTuple):
    step: Step
    content: bytes
    has_conflicts: bool
    """True if later work has changed the same lines."""

    def locate(self, turn: Turn) -> Path:
        """Return the patch's file in the folder that Shearpin shares with the agent."""
        name = f"turn-{self.step.number}"
        if self.step.attempt:
            name += f"-attempt-{self.step.attempt}"
        return turn.exchange / "reverted" / f"{name}.patch"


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
    """List the last ten turns, and say why the reverted ones were reverted.

    The latest turn is given up to five reasons, and the two turns before it one reason each. For an older
    turn, only the names of the tests and rules that it broke are listed.
    """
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
        elif step.result == "reverted" and (names := _name_what_broke(state, step, limit=120)):
            lines.append(f"    - It broke {names}")
        if age < 2:
            lines += _list_dropped_attempts(step)
    return "\n".join(lines)


def _list_dropped_attempts(step: Step) -> list[str]:
    lines = []
    for attempt in step.dropped_attempts:
        assert attempt.end and attempt.verdict
        files = one_line(format_list(list(attempt.end.changes or attempt.end.oversized)), 80)
        lines.append(f"    - Attempt {attempt.attempt}, in {files}, was dropped, because it {attempt.why}.")
        lines += [f"        - {_describe_finding(finding)}" for finding in attempt.verdict.violations[:1]]
    return lines


def render_patches(state: RunState, turn: Turn, patches: Sequence[RevertedPatch]) -> str:
    """Say how to get the work of reverted turns back, and name what each broke."""
    if not patches:
        return ""
    # In a subfolder, `git apply` would silently skip the files outside it.
    git = f"git -C {turn.workspace}" if state.start.folder else "git"
    lines, size = [_REVERTED_WORK], 0
    for number, patch in enumerate(patches):
        name, path = name_work(patch.step.number, patch.step.attempt).capitalize(), patch.locate(turn)
        line = f"- {name}: `{git} apply {path}`."
        if patch.has_conflicts:
            # A three-way merge needs an index that is up to date.
            command = f"git add -A && {git} apply --3way {path}"
            line = f"- {name}, which conflicts with later work: `{command}`."
        if names := _name_what_broke(state, patch.step, limit=400 if number == 0 else 160):
            line += f" It broke {names}"
        size += len(line.encode())
        if size > _PATCHES_LIMIT:
            lines.append(f"- and {format_count(len(patches) - number, 'other')}, in the same folder")
            break
        lines.append(line)
    return "\n".join(lines)


def _name_what_broke(state: RunState, step: Step, limit: int) -> str:
    """Name the tests that a turn made fail, and the rules that it broke, each with its place."""
    assert step.verdict
    names = [_name_failure(finding) for finding in _list_new_failures(state, step)]
    for finding in step.verdict.violations:
        where = finding.subject or finding.place
        names.append(f"{finding.rule} in {where}" if where else finding.rule)
    return one_line(format_list(list(dict.fromkeys(names)), 8), limit)


def _name_failure(finding: Finding) -> str:
    """Name a failing test by its id, and a diagnostic by its place and its error code, if it has one."""
    if finding.subject and finding.rule != "diagnostic":
        return finding.subject
    return " ".join(filter(None, (finding.place, finding.subject))) or finding.rule


def _list_new_failures(state: RunState, step: Step) -> list[Finding]:
    """Return the failures, of `keep` checks too, that the snapshot from which a turn started did not have."""
    assert step.verdict
    if step.attempt and not step.worse:
        # An attempt that made nothing worse broke nothing. Its failures are the other attempts' shares, and
        # they may look new only because the earlier verdict is abridged.
        return []
    before = state.steps[step.parent].verdict or NO_VERDICT
    old_failures = {(finding.path, finding.subject) for finding in _list_failures(before)}
    return [
        finding
        for finding in _list_failures(step.verdict)
        if (finding.path, finding.subject) not in old_failures
        # Leave out an attempt's exam failure, because each attempt would reveal one more hidden test.
        and not (step.attempt and finding.rule == "exam-failed")
    ]


def _list_failures(verdict: Verdict) -> list[Finding]:
    return [*verdict.failures, *(finding for check in verdict.keeps for finding in check.failures)]


def _describe_turn(step: Step) -> str:
    assert step.end and step.verdict
    ending = ""
    if step.end.ending in ("timed out", "ran away"):
        ending = f" (the agent {step.end.ending})"
    if step.result == "unchanged":
        text = f"changed nothing{ending}."
        if ignored_files := one_line(", ".join(step.end.unseen), 240):
            text += f" It wrote {ignored_files}, which git ignores and the judge never sees."
        return text

    if step.result == "kept" and step.why:
        result = f"kept: {step.why}"
    elif step.result == "kept" and step.verdict.distance is None:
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
    """Return the reasons why a turn was reverted.

    These are the boundaries that it broke. If it broke none, they are its new failures. If there are none
    of those either, they are the end of each failing check's output.
    """
    assert step.verdict
    findings = step.verdict.violations or _list_new_failures(state, step)
    if not findings:
        failing = [check for check in step.verdict.checks if not check.passed]
        return [one_line(check.unusable or tail(check.tail, 260), 260) for check in failing]
    lines = [_describe_finding(finding) for finding in findings[:_MAX_FINDINGS]]
    if len(findings) > _MAX_FINDINGS:
        lines.append(f"and {format_count(len(findings) - _MAX_FINDINGS, 'other')}")
    return lines


def _describe_finding(finding: Finding) -> str:
    return one_line(": ".join(filter(None, (finding.place, finding.message))), 260)
