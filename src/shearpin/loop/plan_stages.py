"""This module runs the two stages of `--plan`.

A planning run writes a plan and acceptance tests. Once a person accepts them, a building run makes the
tests pass. The user types the same command for both stages. No state links the two calls: each call reads
the earlier runs for the same goal, and works out which stage is due.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from shearpin.auditing.audit import enforce_audit
from shearpin.core.errors import UsageError
from shearpin.core.events import Origin
from shearpin.core.spec import Check, Plan, Spec
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.verdict import Verdict
from shearpin.judging.acceptance.assessment import KEEP_DEFERRED_RULE
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.loop import lifecycle, run_folder
from shearpin.loop.context import RunContext
from shearpin.loop.review.branch import open_repository
from shearpin.loop.run_folder import RunFolder
from shearpin.system import journal
from shearpin.system.git.repository import Repository
from shearpin.system.redactor import Redactor
from shearpin.toolchains import stacks


@dataclass(frozen=True)
class _EarlierRun:
    folder: RunFolder
    state: RunState
    summary: Run


def run_next_stage(spec: Spec, context: RunContext) -> RunFolder:
    """Do the stage that is due, and return its run. If a plan or a build awaits review, return that run instead.

    If `spec.done` is empty, the project's test runner is the check.
    """
    assert spec.plan
    cwd = context.cwd
    repo, redactor = Repository.find_enclosing(cwd), Redactor(os.environ, cwd)
    # Redact the goal before comparing it, because the earlier runs stored their goals redacted.
    earlier_runs = _find_earlier_runs(redactor.redact_record(spec).goal, repo, repo.locate_subfolder(cwd))
    for earlier in earlier_runs:
        if earlier.summary.outcome == "running":
            raise UsageError(
                f"run {earlier.summary.run} is at work on this goal; `shearpin status --follow` watches it"
            )

    plans = [earlier for earlier in earlier_runs if earlier.state.start.origin.stage == "plan"]
    plan = next((plan for plan in plans if _is_plan_current(plan, repo)), None)
    if plan is None:
        planning_spec = _make_planning_spec(_add_default_check(spec, cwd), repo, cwd)
        if spec.plan.agent:
            # Drop the caller's own agents, which would replace the planner that the spec names.
            context = replace(context, custom_agents=())
        return lifecycle.start(planning_spec, context, origin=Origin(stage="plan"))
    if plan.state.review is None:
        return plan.folder

    plan_id = plan.summary.run
    builds = [earlier for earlier in earlier_runs if earlier.state.start.origin.plan == plan_id]
    for build in builds:
        if build.summary.outcome == "passed" and build.summary.branch and not _is_build_closed(build):
            return build.folder
    base = None
    if not _is_in_checkout(plan, repo):
        base = _resolve_plan_branch(plan, repo)
    building_spec = _make_building_spec(spec, redactor.restore(plan.state.spec), plan.state)
    enforce_audit(building_spec, cwd)
    return lifecycle.start(building_spec, context, origin=Origin(stage="build", plan=plan_id), base=base)


def is_only_on_its_branch(plan: str) -> bool:
    """Return True if the user's files lack the work of the planning run with this id."""
    folder = RunFolder(plan)
    if not folder.journal.exists():
        return False
    state, run = folder.load_status()
    return not _is_in_checkout(_EarlierRun(folder, state, run), open_repository(state))


def _find_earlier_runs(goal: str, repo: Repository, subfolder: str) -> list[_EarlierRun]:
    """Return the plans and builds for this goal, newest first. Their agents, checks and budgets may differ."""
    folders, _ = run_folder.list_runs(str(repo.root))
    earlier_runs = []
    for folder in folders:
        start = journal.read_start(folder.journal)
        if not start or not start.origin.stage:
            continue
        if start.folder == subfolder and start.spec.goal.split() == goal.split():
            earlier_runs.append(_EarlierRun(folder, *folder.load_status()))
    return earlier_runs


def _is_plan_current(plan: _EarlierRun, repo: Repository) -> bool:
    """Return True if the plan awaits review, or if a person accepted it and has not thrown its files away."""
    decision = plan.state.review
    if decision is None:
        return plan.summary.outcome == "passed"
    return decision.review == "accepted" and (not decision.applied or _is_in_checkout(plan, repo))


def _is_build_closed(build: _EarlierRun) -> bool:
    """Return True if a person rejected the build or applied it to their files, so that a new build may start."""
    return build.summary.review == "rejected" or bool(build.state.review and build.state.review.applied)


def _is_in_checkout(plan: _EarlierRun, repo: Repository) -> bool:
    """Return True if the user's checkout has the plan's files, edited or not.

    If `accept` applied the plan, one file is enough, because the user may have deleted others since. Otherwise
    all of the files must be there.
    """
    state = plan.state
    changes = plan.folder.store.list_changes(state.start.base.tree, state.snapshot(state.best).tree)
    # A file is present if it exists and differs from the baseline's version. `old` and `new` are blob hashes,
    # and `new` is empty for a file that the plan deleted.
    present = (
        (repo.root / change.path).is_file() and repo.git.text("hash-object", "--", change.path) != change.old
        for change in changes
        if change.new
    )
    if state.review and state.review.applied:
        return any(present)
    return all(present)


def _resolve_plan_branch(plan: _EarlierRun, repo: Repository) -> str:
    """Return the tip of the plan's branch, which includes anything that a person has committed there since."""
    tip = repo.resolve(f"refs/heads/{plan.summary.branch}") or repo.resolve(plan.summary.best)
    if not tip:
        raise UsageError(
            f"the plan's branch is gone; `shearpin accept {plan.summary.run}` puts it in your files"
        )
    return tip


def _add_default_check(spec: Spec, cwd: Path) -> Spec:
    """If the spec names no check, add the project's test runner, and a folder in which that runner finds new tests."""
    assert spec.plan
    if spec.done:
        return spec
    stack = stacks.detect(cwd)
    if stack is None:
        raise UsageError(
            'no test runner was found here; name the command that runs the tests, as in --done "pytest -q"'
        )
    if stack.tests.install:
        raise UsageError(f"`{stack.tests.run}` would run the tests, but first needs `{stack.tests.install}`")
    writes = spec.plan.writes
    if writes == Plan().writes and stack.acceptance not in writes:
        writes = (*writes, stack.acceptance)
    setup = spec.setup
    if not setup and not stack.is_installed:
        setup = stack.setup
    new_spec = spec.model_copy(
        update={
            "done": (Check(run=stack.tests.run),),
            "setup": setup,
            "plan": spec.plan.model_copy(update={"writes": writes}),
        }
    )
    enforce_audit(new_spec, cwd)
    return new_spec


def _make_planning_spec(spec: Spec, repo: Repository, cwd: Path) -> Spec:
    """Return the spec of the planning run, which may change only the paths in `writes`.

    A `protect` pattern that covers a whole entry of `writes` is meant for the builder, so it is dropped. A pattern
    that covers only a part of an entry applies to the planner too.
    """
    assert spec.plan
    folder = repo.locate_subfolder(cwd)
    plan_paths = [os.path.normpath(os.path.join(folder, entry.lstrip("/"))) for entry in spec.plan.writes]
    protect = []
    for pattern in spec.protect:
        protected = PathPatterns([pattern], folder, str(repo.root))
        if not any(path in protected for path in plan_paths):
            protect.append(pattern)
    agents = spec.agent
    if spec.plan.agent:
        agents = (spec.plan.agent,)
    return spec.model_copy(update={"only": spec.plan.writes, "protect": tuple(protect), "agent": agents})


def _make_building_spec(spec: Spec, planning_spec: Spec, planning_state: RunState) -> Spec:
    """Return the spec of the building run, which may not change the plan or its tests.

    A `keep` check that the plan's new tests made fail cannot hold after every turn, so it becomes a `done` check.
    """
    assert planning_spec.plan
    verdict = planning_state.steps[planning_state.best].verdict or Verdict()
    # The judge marks each such check with a finding, whose subject is the check's index in `keep`.
    deferred = [
        planning_spec.keep[int(finding.subject or 0)]
        for finding in verdict.findings
        if finding.rule == KEEP_DEFERRED_RULE
    ]
    done, setup = spec.done, spec.setup
    if not done:
        done, setup = planning_spec.done, setup or planning_spec.setup
    return spec.model_copy(
        update={
            "plan": planning_spec.plan,
            "done": (*done, *(check for check in spec.keep if check in deferred)),
            "keep": tuple(check for check in spec.keep if check not in deferred),
            "setup": setup,
            "protect": (*spec.protect, *planning_spec.plan.writes),
        }
    )
