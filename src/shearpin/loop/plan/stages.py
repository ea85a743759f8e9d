"""This module runs the two stages of `--plan`.

A planning run writes a plan and acceptance tests. Once a person accepts them, a building run makes the
tests pass. The user types the same command for both stages. No state links the two calls: each call reads
the earlier runs for the same goal, and works out which stage is due.
"""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from rapidfuzz import fuzz
from rapidfuzz.utils import default_process

from shearpin.auditing.audit import enforce_audit
from shearpin.core.errors import UsageError
from shearpin.core.events import Origin
from shearpin.core.spec import Spec
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import one_line
from shearpin.loop import lifecycle, run_folder
from shearpin.loop.context import RunContext
from shearpin.loop.plan.specs import make_building_spec, make_planning_spec
from shearpin.loop.review.branch import open_repository
from shearpin.loop.run_folder import RunFolder
from shearpin.system import journal
from shearpin.system.git.repository import Repository
from shearpin.system.redactor import Redactor

_SIMILAR_GOAL_SCORE = 85
"""Two goals are nearly the same if they score this much, out of 100, with case and punctuation left out."""


@dataclass(frozen=True)
class _EarlierRun:
    folder: RunFolder

    @cached_property
    def _status(self) -> tuple[RunState, Run]:
        return self.folder.load_status()

    @property
    def state(self) -> RunState:
        return self._status[0]

    @property
    def summary(self) -> Run:
        return self._status[1]


def run_next_stage(spec: Spec, context: RunContext) -> RunFolder:
    """Do the stage that is due, and return its run. If a plan or a build awaits review, return that run instead.

    If `spec.done` is empty, the project's test runner is the check.
    """
    assert spec.plan
    cwd = context.cwd
    repo, redactor = Repository.find_enclosing(cwd), Redactor(os.environ, cwd)
    # Redact the goal before comparing it, because the earlier runs stored their goals redacted.
    goal, runs_by_goal = (
        _collapse_spaces(redactor.redact(spec.goal)),
        _find_earlier_runs(repo, repo.locate_subfolder(cwd)),
    )
    if goal not in runs_by_goal:
        goal = _ask_about_similar_goal(goal, runs_by_goal, repo, context)
        if goal in runs_by_goal:
            spec = spec.model_copy(update={"goal": redactor.restore(runs_by_goal[goal][0].state.spec).goal})
    assert spec.plan
    earlier_runs = runs_by_goal.get(goal, [])
    for earlier in earlier_runs:
        if earlier.summary.outcome == "running":
            raise UsageError(
                f"run {earlier.summary.run} is at work on this goal; `shearpin status --follow` watches it"
            )

    plan = _find_current_plan(earlier_runs, repo)
    if plan is None:
        planning_spec = make_planning_spec(spec, repo, cwd)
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
    building_spec = make_building_spec(spec, redactor.restore(plan.state.spec), plan.state, plan.folder.store)
    enforce_audit(building_spec, cwd)
    return lifecycle.start(building_spec, context, origin=Origin(stage="build", plan=plan_id), base=base)


def is_only_on_its_branch(plan: str) -> bool:
    """Return True if the user's files lack the work of the planning run with this id."""
    folder = RunFolder(plan)
    if not folder.journal.exists():
        return False
    plan_run = _EarlierRun(folder)
    return not _is_in_checkout(plan_run, open_repository(plan_run.state))


def _collapse_spaces(goal: str) -> str:
    return " ".join(goal.split())


def _find_earlier_runs(repo: Repository, subfolder: str) -> dict[str, list[_EarlierRun]]:
    """Return the plans and builds for each goal, newest first. Their agents, checks and budgets may differ."""
    folders, _ = run_folder.list_runs(str(repo.root))
    runs_by_goal = defaultdict(list)
    for folder in folders:
        start = journal.read_start(folder.journal)
        if start and start.origin.stage and start.folder == subfolder:
            runs_by_goal[_collapse_spaces(start.spec.goal)].append(_EarlierRun(folder))
    return dict(runs_by_goal)


def _ask_about_similar_goal(
    goal: str, runs_by_goal: dict[str, list[_EarlierRun]], repo: Repository, context: RunContext
) -> str:
    """Return the goal to work on: `goal`, or a nearly equal earlier goal if the person chooses that.

    A person who retypes a goal with a small difference may mean to build the plan that already exists for
    it.
    """
    for earlier_goal, runs in runs_by_goal.items():
        if fuzz.ratio(goal, earlier_goal, processor=default_process) < _SIMILAR_GOAL_SCORE:
            continue
        plan = _find_current_plan(runs, repo)
        if plan is None or any(
            run.state.start.origin.plan and run.summary.review == "accepted" for run in runs
        ):
            continue
        problem = (
            f'run {plan.summary.run} has a plan for nearly the same goal: "{one_line(earlier_goal, 300)}"'
        )
        answer = context.confirm(f"The {problem}. Go on with that plan?")
        if answer is None:
            raise UsageError(
                f"{problem}. To go on with that plan, give its goal exactly. To plan again, add --plan-again"
            )
        if answer:
            return earlier_goal
    return goal


def _find_current_plan(runs: list[_EarlierRun], repo: Repository) -> _EarlierRun | None:
    plans = (run for run in runs if run.state.start.origin.stage == "plan")
    return next((plan for plan in plans if _is_plan_current(plan, repo)), None)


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
