"""Plan, build, judge: a run that writes acceptance tests and, once a person accepts them, one that meets them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from shearpin.auditing.audit import veto
from shearpin.core.errors import UsageError
from shearpin.core.events import Origin
from shearpin.core.spec import Check, Plan, Spec
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.judging.acceptance.assessment import DEFERRED
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.loop import lifecycle, run_folder
from shearpin.loop.context import RunContext
from shearpin.loop.review.branch import repository
from shearpin.loop.run_folder import RunFolder
from shearpin.system import journal
from shearpin.system.git.repository import Repository
from shearpin.system.redactor import Redactor
from shearpin.toolchains import stacks


@dataclass(frozen=True)
class _EarlierRun:
    folder: RunFolder
    state: RunState
    run: Run


def advance(spec: Spec, context: RunContext) -> RunFolder:
    """Do the run that is due, and return it. While a plan or its build awaits a person, that run is returned.

    `spec.done` may be empty, and the project's test runner is then the check.
    """
    assert spec.plan
    cwd = context.cwd
    repo, keys = Repository.around(cwd), Redactor(os.environ, cwd)
    earlier = _runs_for(keys.scrub(spec).goal, repo, repo.subfolder(cwd))
    if live := next((each for each in earlier if each.run.outcome == "running"), None):
        raise UsageError(f"run {live.run.run} is at work on this goal; `shearpin status --follow` watches it")
    plan = next(
        (each for each in earlier if each.state.start.origin.stage == "plan" and _stands(each, repo)), None
    )
    if plan is None:
        planner = _planning(_completed(spec, cwd), repo, cwd)
        if spec.plan.agent:
            context = replace(context, own_agents=())
        return lifecycle.start(planner, context, origin=Origin(stage="plan"))
    if plan.state.review is None:
        return plan.folder
    for build in (each for each in earlier if each.state.start.origin.plan == plan.run.run):
        if build.run.outcome == "passed" and build.run.branch and not _is_spent(build):
            return build.folder
    base = None if _is_in_checkout(plan, repo) else _branch(plan, repo)
    builder = _building(spec, keys.restore(plan.state.spec), plan.state)
    veto(builder, cwd)
    return lifecycle.start(builder, context, origin=Origin(stage="build", plan=plan.run.run), base=base)


def is_only_on_its_branch(plan: str) -> bool:
    """Whether the user's files lack the work of this planning run."""
    if not (folder := RunFolder(plan)).journal.exists():
        return False
    state, run = folder.look()
    return not _is_in_checkout(_EarlierRun(folder, state, run), repository(state))


def _runs_for(goal: str, repo: Repository, subfolder: str) -> list[_EarlierRun]:
    """The plans and builds of this goal, newest first. The agents, checks and budgets may differ."""
    starts = (
        (folder, journal.read_start(folder.journal)) for folder in run_folder.listing(str(repo.root))[0]
    )
    return [
        _EarlierRun(folder, *folder.look())
        for folder, start in starts
        if start
        and start.origin.stage
        and start.folder == subfolder
        and start.spec.goal.split() == goal.split()
    ]


def _stands(plan: _EarlierRun, repo: Repository) -> bool:
    """It awaits a person, or they accepted it and have not thrown its files away."""
    review = plan.state.review
    if review is None:
        return plan.run.outcome == "passed"
    return review.review == "accepted" and (not review.applied or _is_in_checkout(plan, repo))


def _is_spent(build: _EarlierRun) -> bool:
    """A person turned it down, or took it into their files, where the next run will find it."""
    return build.run.review == "rejected" or bool(build.state.review and build.state.review.applied)


def _is_in_checkout(plan: _EarlierRun, repo: Repository) -> bool:
    """Edited or not. What `accept` applied may since have lost a file; what it did not must be there whole."""
    state, store = plan.state, plan.folder.store
    changes = store.changes(state.start.base.tree, state.snapshot(state.best).tree)
    present = (
        (repo.root / change.path).is_file() and repo.git.text("hash-object", "--", change.path) != change.old
        for change in changes
        if change.new
    )
    return any(present) if state.review and state.review.applied else all(present)


def _branch(plan: _EarlierRun, repo: Repository) -> str:
    """With whatever a person has committed there since."""
    if not (tip := repo.resolve(f"refs/heads/{plan.run.branch}") or repo.resolve(plan.run.best)):
        raise UsageError(f"the plan's branch is gone; `shearpin accept {plan.run.run}` puts it in your files")
    return tip


def _completed(spec: Spec, cwd: Path) -> Spec:
    """With the project's test runner if the spec names no check, and a place where that finds new tests."""
    assert spec.plan
    if spec.done:
        return spec
    if (found := stacks.detect(cwd)) is None:
        raise UsageError(
            'no test runner was found here; name the command that runs the tests, as in --done "pytest -q"'
        )
    if found.tests.install:
        raise UsageError(f"`{found.tests.run}` would run the tests, but first needs `{found.tests.install}`")
    writes = spec.plan.writes
    if writes == Plan().writes and found.acceptance not in writes:
        writes = (*writes, found.acceptance)
    completed = spec.model_copy(
        update={
            "done": (Check(run=found.tests.run),),
            "setup": spec.setup or (None if found.installed else found.setup),
            "plan": spec.plan.model_copy(update={"writes": writes}),
        }
    )
    veto(completed, cwd)
    return completed


def _planning(spec: Spec, repo: Repository, cwd: Path) -> Spec:
    """What protects a whole entry of `writes` is for the builder. What protects a part binds the planner too."""
    assert spec.plan
    folder, root = repo.subfolder(cwd), str(repo.root)
    places = [os.path.normpath(os.path.join(folder, entry.lstrip("/"))) for entry in spec.plan.writes]
    protect = [
        each for each in spec.protect if not any(p in PathPatterns([each], folder, root) for p in places)
    ]
    agent = (spec.plan.agent,) if spec.plan.agent else spec.agent
    return spec.model_copy(update={"only": spec.plan.writes, "protect": tuple(protect), "agent": agent})


def _building(spec: Spec, planned: Spec, state: RunState) -> Spec:
    assert planned.plan
    best = state.steps[state.best].verdict
    broken = [
        planned.keep[int(f.subject or 0)] for f in (best.findings if best else ()) if f.rule == DEFERRED
    ]
    return spec.model_copy(
        update={
            "plan": planned.plan,
            "done": (*(spec.done or planned.done), *(check for check in spec.keep if check in broken)),
            "keep": tuple(check for check in spec.keep if check not in broken),
            "setup": spec.setup if spec.done else spec.setup or planned.setup,
            "protect": (*spec.protect, *planned.plan.writes),
        }
    )
