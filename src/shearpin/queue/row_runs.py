"""This module makes the spec for a row's run, and turns the result of that run into the row's State and Result."""

from pathlib import Path
from typing import NamedTuple

from shearpin.auditing.audit import audit
from shearpin.core.causes import Cause
from shearpin.core.errors import UsageError
from shearpin.core.events import Outcome
from shearpin.core.run_descriptions import ROW_NOT_WORKED_ON
from shearpin.core.spec import QUEUE_GOAL, Check, Spec
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_count, one_line
from shearpin.judging.boundaries import config
from shearpin.queue.claims import Claim
from shearpin.queue.rows import RowText
from shearpin.system.git.repository import Repository
from shearpin.toolchains import stacks


class QueueHalt(NamedTuple):
    """The reason why no further row should be taken."""

    outcome: Outcome
    cause: Cause | None
    reason: str


def make_row_spec(wording: RowText, spec: Spec, repo: Repository, cwd: Path) -> Spec:
    """Return the spec for one row's run. Raise `UsageError` if the row must not be run."""
    done = tuple(Check(run=command) for command in wording.parse_commands()) or spec.done
    if not done:
        raise UsageError(
            "it has no Check, and the spec has no `done`; add a command that can tell it is solved"
        )
    goal = wording.goal
    if spec.goal != QUEUE_GOAL:  # `QUEUE_GOAL` is the default for a spec that gives no goal.
        goal += f"\n\n(The queue's goal: {spec.goal})"
    keep = (*spec.keep, *_list_suite_checks(spec, done, cwd))
    spec = spec.model_copy(update={"goal": goal, "done": done, "keep": keep})
    folder = repo.locate_subfolder(cwd)
    config.validate_spec(spec, repo.root, folder)
    # Audit the row as a one-off loop, even inside a standing loop, because a person wrote the row and will verify it.
    findings = audit(spec.model_copy(update={"repeat": None}), cwd).findings
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise UsageError("; ".join(f"{error.rule}: {error.message.rstrip('.')}" for error in errors))
    return spec.model_copy(
        update={"protect": (*spec.protect, *config.list_queue_patterns(spec, repo.root, folder))}
    )


def _list_suite_checks(spec: Spec, done: tuple[Check, ...], cwd: Path) -> list[Check]:
    """Return the project's test suite as `keep` checks, so that a row with its own Check cannot break it.

    These checks may fail at the baseline, because the problems in the other rows are often failing tests.
    """
    suite = [check for check in spec.done if check.run]
    if not spec.done:
        project = stacks.detect(cwd)
        # Use the detected test command only if it can run: it has tests, and needs nothing more installed.
        has_runnable_tests = project and project.has_tests and not project.tests.install
        if project and has_runnable_tests and (project.is_installed or spec.setup):
            suite = [Check(run=project.tests.run)]
    unchecked = (check for check in suite if check not in (*done, *spec.keep))
    return [check.model_copy(update={"at_most": "baseline"}) for check in unchecked]


def end_claim(claim: Claim, run: Run) -> Claim:
    """Return the claim with the State and Result for a run that has ended."""
    if run.outcome != "passed":
        message = f"Run {run.run}, {run.outcome}: {one_line(run.reason, 300).rstrip('.')}."
        if run.branch:
            message += f" Its best work is on the branch {run.branch}."
        return claim.mark_ended(passed=False, message=message)
    if not run.branch:
        # The run passed without changing anything. That occurs only in a journal from an earlier release of
        # Shearpin.
        return claim.mark_ended(passed=False, message=f"Run {run.run}: {ROW_NOT_WORKED_ON}.")
    turns = format_count(len(run.turns), "turn")
    return claim.mark_ended(
        passed=True, message=f"Run {run.run} passed in {turns}, on the branch {run.branch}."
    )


def suggest_next_step(run: Run) -> str:
    if run.outcome != "passed":
        return f"{run.reason.rstrip('.')}; see `shearpin report {run.run}`."
    return f"`shearpin accept {run.run}` applies the change."


def find_halt(state: RunState, run: Run, has_own_check: bool) -> QueueHalt | None:
    """Return a reason to take no more rows, if every other row's run would end in the same way as this one.

    `has_own_check` is true if the row has a Check of its own.
    """
    if run.outcome == "stopped":
        return QueueHalt("stopped", run.cause, run.reason)
    # Halt for a spent quota, which all of the rows share, but not for a spent budget, which is the row's own.
    if run.outcome == "exhausted" and run.resets_at:
        return QueueHalt("exhausted", run.cause, run.reason)
    baseline = state.steps[0].verdict
    is_rows_fault = (
        has_own_check and baseline and any(check.unusable or check.refused_hosts for check in baseline.checks)
    )
    if run.outcome == "error" and not is_rows_fault:
        return QueueHalt("error", run.cause, run.reason)
    return None
