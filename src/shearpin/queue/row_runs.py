"""From a queue's row to its run, and from that run back to the row."""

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
from shearpin.core.text import counted, one_line
from shearpin.judging.boundaries import config
from shearpin.queue.claims import Claim
from shearpin.queue.rows import RowText
from shearpin.system.git.repository import Repository
from shearpin.toolchains import stacks


class QueueHalt(NamedTuple):
    """Why no other row should be taken."""

    outcome: Outcome
    cause: Cause | None
    reason: str


def spec_for(wording: RowText, spec: Spec, repo: Repository, cwd: Path) -> Spec:
    """Raises `UsageError` for a row that must not be run."""
    if not (done := tuple(Check(run=command) for command in wording.commands()) or spec.done):
        raise UsageError(
            "it has no Check, and the spec has no `done`; add a command that can tell it is solved"
        )
    goal = wording.goal + ("" if spec.goal == QUEUE_GOAL else f"\n\n(The queue's goal: {spec.goal})")
    keep = (*spec.keep, *_suite_to_keep(spec, done, cwd))
    spec, folder = spec.model_copy(update={"goal": goal, "done": done, "keep": keep}), repo.subfolder(cwd)
    config.validate_spec(spec, repo.root, folder)
    # A person wrote the row and will verify it, so it is one run, even where the loop around it stands.
    found = audit(spec.model_copy(update={"repeat": None}), cwd).findings
    if errors := [finding for finding in found if finding.severity == "error"]:
        raise UsageError("; ".join(f"{each.rule}: {each.message.rstrip('.')}" for each in errors))
    return spec.model_copy(
        update={"protect": (*spec.protect, *config.queue_patterns(spec, repo.root, folder))}
    )


def _suite_to_keep(spec: Spec, done: tuple[Check, ...], cwd: Path) -> list[Check]:
    """The checks that a row with a Check of its own must not break.

    They may fail at the baseline, because the other rows' problems are often failing tests.
    """
    suite = [check for check in spec.done if check.run]
    if not spec.done:
        project = stacks.detect(cwd)
        if project and project.tested and not project.tests.install and (project.installed or spec.setup):
            suite = [Check(run=project.tests.run)]
    unchecked = (check for check in suite if check not in (*done, *spec.keep))
    return [check.model_copy(update={"at_most": "baseline"}) for check in unchecked]


def ended(claim: Claim, run: Run) -> Claim:
    branch = f", on the branch {run.branch}" if run.branch else ""
    if run.outcome != "passed":
        kept = f" Its best work is on the branch {run.branch}." if run.branch else ""
        return claim.ended(
            False, f"Run {run.run}, {run.outcome}: {one_line(run.reason, 300).rstrip('.')}.{kept}"
        )
    if not run.branch:
        # Only an earlier version of Shearpin ended such a run as passed.
        return claim.ended(False, f"Run {run.run}: {ROW_NOT_WORKED_ON}.")
    return claim.ended(True, f"Run {run.run} passed in {counted(len(run.turns), 'turn')}{branch}.")


def next_step(run: Run) -> str:
    if run.outcome != "passed":
        return f"{run.reason.rstrip('.')}; see `shearpin report {run.run}`."
    return f"`shearpin accept {run.run}` applies the change."


def halt_after(state: RunState, run: Run, own_check: bool) -> QueueHalt | None:
    """What would end every other row's run in the same way ends the pass."""
    baseline = state.steps[0].verdict
    bad_row = own_check and baseline and any(check.unusable for check in baseline.checks)
    if run.outcome == "exhausted":
        # A quota is shared by all the rows; a budget is each row's own.
        return QueueHalt("exhausted", run.cause, run.reason) if run.resets_at else None
    if run.outcome == "error":
        return None if bad_row else QueueHalt("error", run.cause, run.reason)
    return QueueHalt("stopped", run.cause, run.reason) if run.outcome == "stopped" else None
