"""This module describes the facts of a run, in the same words for the terminal, pull requests and notifications."""

from typing import NamedTuple

from shearpin.core.attempts.descriptions import name_work
from shearpin.core.durations import format_duration
from shearpin.core.events import Ending
from shearpin.core.findings import Finding
from shearpin.core.state import RunState, Step
from shearpin.core.text import format_count, format_number, one_line
from shearpin.core.usage import Usage
from shearpin.core.verdict import CheckResult, ToolResult, Verdict

ROW_NOT_WORKED_ON = (
    "nothing was done, because the check passes already; give the row a Check that fails until it is solved"
)
"""The reason for ending the run of a queue's row whose check passed before any change."""

_ENDING_DESCRIPTIONS: dict[Ending, str] = {
    "timed out": "the agent timed out",
    "over budget": "the agent was ended at the budget's limit",
    "ran away": "the agent ran away, and was ended",
    "set back": "a quota or a failing server ended the agent, so this uses no turn",
    "stopped": "the agent was stopped",
    "lost": "the agent was ended when its supervisor died or froze",
}


class FileChange(NamedTuple):
    path: str
    size: tuple[str, ...]
    """The lines added and removed, as in `("+3", "-1")`. For a binary file this is `("binary",)`."""


def parse_file_changes(numstat: bytes) -> list[FileChange]:
    """Parse the output of git's `--numstat -z`."""
    changes = []
    for entry in numstat.decode(errors="replace").split("\0")[:-1]:
        added, removed, path = entry.split("\t", 2)
        if added == "-":
            changes.append(FileChange(path, ("binary",)))
        else:
            changes.append(FileChange(path, (f"+{added}", f"-{removed}")))
    return changes


def describe_distance(verdict: Verdict | None) -> str:
    if verdict is None or (verdict.violations and not verdict.results):
        return "not checked"
    if not verdict.results:
        return "no checks"
    if not verdict.checks and not verdict.exam:
        # There are only `keep` checks, which give no distance.
        has_broken_keep = any(finding.rule == "keep-failed" for finding in verdict.violations)
        return "checks fail" if has_broken_keep else "checks hold"
    if verdict.distance is None:
        return "broken build"
    return f"distance {format_number(verdict.distance)}"


def describe_check(check: CheckResult) -> str:
    """Describe a check's result in a few words, such as `passes` or `3 failing tests`."""
    if check.passed:
        return "passes"
    if check.unusable:
        return "cannot run"
    if check.broken:
        return "broken build"
    counts = [_describe_count(reading) for reading in check.readings if reading.count]
    return ", ".join(counts) or f"fails with status {check.status}"


def describe_checks(verdict: Verdict) -> str:
    """Describe the result of each `done` check on one line or, if there is none, that of each `keep` check."""
    checks = verdict.checks or verdict.keeps
    if len(checks) == 1:
        return describe_check(checks[0])
    return "; ".join(f"`{one_line(check.command, 60)}`: {describe_check(check)}" for check in checks)


def _describe_count(reading: ToolResult) -> str:
    if reading.tool == "coverage" and reading.coverage is not None:
        return f"{format_number(reading.coverage)}% covered"
    runs_tests = reading.ran is not None
    if not runs_tests:
        return format_count(reading.count, "problem")
    return format_count(reading.count, "failing test")


def describe_cost(usage: Usage) -> str:
    """Describe the cost. A `~` marks an estimate."""
    if usage.cost is None:
        return "cost unknown"
    amount = f"${usage.cost:,.2f}"
    if usage.cost and usage.cost < 0.01:
        amount = f"${usage.cost:,.4f}"
    if usage.estimated:
        return f"~{amount}"
    return amount


def describe_spend(usage: Usage) -> str:
    """Describe the tokens and the cost."""
    if usage.tokens is None and usage.cost is None:
        return "tokens and cost not reported"
    tokens = "tokens unknown"
    if usage.tokens is not None:
        tokens = format_count(usage.tokens, "token")
    if usage.subscription:
        return f"{tokens}, {describe_cost(usage)} at API prices, on a subscription"
    return f"{tokens}, {describe_cost(usage)}"


def name_step(number: int) -> str:
    if number == 0:
        return "the baseline"
    return f"turn {number}"


def name_result(step: Step, run_has_ended: bool) -> str:
    """Return the word that people see for a turn. The JSON's `result` has fewer values."""
    if step.result is None and run_has_ended:
        return "unjudged"
    if step.result is None and step.attempts:
        return "judging" if all(attempt.end for attempt in step.attempts) else "working"
    if step.result is None:
        return "judging" if step.end else "working"
    if step.result == "held" and run_has_ended:
        # The turn was worse than the best, and no later turn made up for that. So its work is not in the
        # run's result.
        return "reverted"
    if step.result == "unchanged" and step.end and step.end.failure_status:
        return "crashed"
    return step.result


def describe_phase(state: RunState) -> tuple[str, str]:
    """Say what a run that is under way is doing: in one word, and in a sentence."""
    step = state.steps[-1]
    if state.waiting:
        return "waiting", f"It is waiting: {one_line(state.waiting.why)}"
    if step.attempts and step.end is None:
        if working := sum(attempt.end is None for attempt in step.attempts):
            return (
                "working",
                f"Turn {step.number} has {working} of its {len(step.attempts)} attempts at work.",
            )
        return "judging", f"The judge is checking the attempts of turn {step.number}."
    if step.number and step.end is None:
        return "working", f"The agent is working on turn {step.number}."
    if state.exam.calls and state.exam.calls[-1].end is None:
        return "working", "The examiner is writing the exam."
    if state.is_verdict_stale:
        return "judging", f"The judge is checking {name_step(state.head)} again."
    if step.verdict is None:
        return "judging", f"The judge is checking {name_step(step.number)}."
    if state.exam.calls and not state.exam.prepared:
        return "judging", "The judge is trying the exam on the baseline."
    return "preparing", "Shearpin is preparing its next step."


def explain_result(step: Step) -> str:
    """Explain a turn's result: why it was reverted, what went wrong with the agent, and which step it repeats."""
    reasons = [step.why]
    if step.retry_of is not None:
        reasons.insert(0, f"{name_work(step.retry_of, step.retried_attempt)} judged again, with consent")
    if step.attempt and step.is_exempt_from_turn_limits:
        reasons.append("a quota or a failing server ended the agent")
    elif step.end:
        reasons.append(_ENDING_DESCRIPTIONS.get(step.end.ending, ""))
    if step.end and step.end.failure_status and step.retry_of is None:
        what_happened = "crashed after its edits," if step.end.changes else "failed"
        reasons.append(f"the agent {what_happened} with exit status {step.end.failure_status}")
    failing_exam_test = step.verdict.exam.shown if step.verdict and step.verdict.exam else None
    if step.result == "kept" and failing_exam_test:
        reasons.append(f"the checks pass, but the exam's {one_line(failing_exam_test.id, 120)} fails")
    if step.repeats is not None:
        reasons.append(f"repeats {name_step(step.repeats)}")
    return "; ".join(filter(None, reasons))


def describe_effort(state: RunState) -> str:
    """Describe the turns, the time and the spend of a run."""
    agent_turns = sum(step.retry_of is None for step in state.turns)
    parts = [format_count(agent_turns, "turn"), format_duration(state.elapsed)]
    if state.turns or state.exam.calls:
        parts.append(describe_spend(state.usage))
    return ", ".join(parts)


def pair_baseline_with_best(state: RunState) -> list[tuple[CheckResult, CheckResult]]:
    """Pair each check's result at the baseline with its result at the best snapshot."""
    before, after = state.steps[0].verdict, state.steps[state.best].verdict
    if not before or not after:
        return []
    return list(zip(before.checks, after.checks, strict=True))


def collect_warnings(state: RunState) -> list[Finding]:
    """Return the warnings about the best snapshot, and those about flaky tests in any turn, once each."""
    unique = {}
    # After the exam is adopted, a verdict covers only the later changes, so the earlier warnings still count.
    earlier_findings = state.exam.last_verdict.findings if state.exam.last_verdict else ()
    for finding in earlier_findings:
        unique[finding.rule, finding.place, finding.message] = finding
    for step in state.steps:
        if step.verdict is None:
            continue
        for finding in step.verdict.findings:
            if finding.severity == "warning" and (step.number == state.best or finding.rule == "flaky-test"):
                unique[finding.rule, finding.place, finding.message] = finding
    return list(unique.values())
