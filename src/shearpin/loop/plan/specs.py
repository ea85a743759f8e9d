"""This module derives the specs of the two runs of `--plan` from the spec that a person gave."""

import os
import posixpath
from pathlib import Path

from shearpin.auditing.audit import enforce_audit
from shearpin.auditing.working_files import WorkingFiles
from shearpin.core.spec import Check, Plan, Spec
from shearpin.core.state import RunState
from shearpin.core.verdict import NO_VERDICT
from shearpin.judging.acceptance.assessment import KEEP_DEFERRED_RULE
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.judging.test_places import find_test_places
from shearpin.loop.project_checks import choose_setup, detect_runnable_stack
from shearpin.system.git.ignore_rules import build_literal_pattern
from shearpin.system.git.repository import Repository
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.toolchains import stacks

_MAX_TEST_PLACES = 200


def make_planning_spec(spec: Spec, repo: Repository, cwd: Path) -> Spec:
    """Return the spec of the planning run, which may change only the paths in `writes`.

    A `protect` pattern that covers a whole entry of `writes` is meant for the builder, so it is dropped. A pattern
    that covers only a part of an entry applies to the planner too.
    """
    assert spec.plan
    folder = repo.locate_subfolder(cwd)
    plan = spec.plan.model_copy(update={"writes": _choose_writes(spec, repo, cwd)})
    plan_paths = [os.path.normpath(os.path.join(folder, entry.lstrip("/"))) for entry in plan.writes]
    protect = []
    for pattern in spec.protect:
        protected = PathPatterns([pattern], folder, str(repo.root))
        if not any(path in protected for path in plan_paths):
            protect.append(pattern)
    if not spec.done:
        stack = detect_runnable_stack(cwd, flags='--done "pytest -q"')
        spec = spec.model_copy(
            update={"done": (Check(run=stack.tests.run),), "setup": choose_setup(spec, stack)}
        )
        enforce_audit(spec, cwd)
    agents = (plan.agent,) if plan.agent else spec.agent
    return spec.model_copy(
        update={"plan": plan, "only": plan.writes, "protect": tuple(protect), "agent": agents}
    )


def _choose_writes(spec: Spec, repo: Repository, cwd: Path) -> tuple[str, ...]:
    """Return what the planner may write. By default that includes the places where the project keeps its tests."""
    assert spec.plan
    default_writes = Plan().writes
    if spec.plan.writes != default_writes:
        return spec.plan.writes
    document, *places_for_new_tests = spec.plan.writes
    if stack := stacks.detect(cwd):
        places_for_new_tests.append(stack.acceptance_path)
    test_places = []
    if "writes" not in spec.plan.model_fields_set:
        folder = repo.locate_subfolder(cwd)
        protected = PathPatterns(spec.protect, folder, str(repo.root))
        for place in find_test_places(WorkingFiles(cwd).blobs, folder)[:_MAX_TEST_PLACES]:
            if os.path.normpath(os.path.join(folder, place)) not in protected:
                test_places.append(place)
    return tuple(dict.fromkeys((document, *test_places, *places_for_new_tests)))


def make_building_spec(
    spec: Spec, planning_spec: Spec, planning_state: RunState, store: SnapshotStore
) -> Spec:
    """Return the spec of the building run, which may not change the plan or its tests.

    A `keep` check that the plan's new tests made fail cannot hold after every turn, so it becomes a `done` check.
    """
    assert spec.plan and planning_spec.plan
    verdict = planning_state.steps[planning_state.best].verdict or NO_VERDICT
    # The judge marks each such check with a finding, whose subject is the check's index in `keep`.
    deferred = [
        planning_spec.keep[int(finding.subject or 0)]
        for finding in verdict.findings
        if finding.rule == KEEP_DEFERRED_RULE
    ]
    done, setup = spec.done, spec.setup
    if not done:
        done, setup = planning_spec.done, setup or planning_spec.setup
    frozen = (*_list_other_plan_files(spec.plan, planning_state, store), *spec.plan.writes)
    return spec.model_copy(
        update={
            "plan": planning_spec.plan.model_copy(update={"writes": frozen}),
            "done": (*done, *(check for check in spec.keep if check in deferred)),
            "keep": tuple(check for check in spec.keep if check not in deferred),
            "setup": setup,
            "protect": (*spec.protect, *frozen),
        }
    )


def _list_other_plan_files(plan: Plan, state: RunState, store: SnapshotStore) -> list[str]:
    """Return a pattern for each file that the planner wrote outside `writes`, among the project's own tests.

    The patterns name single files and not their folders, so that the builder can still add tests beside
    them.
    """
    folder = state.start.folder
    writes = PathPatterns(plan.writes, folder, state.start.repo)
    changes = store.list_changes(state.start.base.tree, state.snapshot(state.best).tree)
    paths = [change.path for change in changes if change.path not in writes]
    return [build_literal_pattern(posixpath.relpath(path, folder or ".")) for path in paths]
