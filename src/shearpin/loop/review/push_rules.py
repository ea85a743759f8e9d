"""This module finds what a push of a run would publish and must not: the user's private work, or a secret.

A push cannot be taken back. With `[plan]`, a planning run first writes a plan and failing tests, and a second
run, the build, makes those tests pass.
"""

from shearpin.core.state import RunState
from shearpin.core.text import format_count
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review.forge import Forge
from shearpin.loop.run_folder import RunFolder
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository
from shearpin.system.git.secret_scan import adds_a_secret
from shearpin.system.redactor import Redactor


def holds_uncommitted_work(recorder: RunRecorder) -> bool:
    """Return True if the baseline has work that the user had not committed.

    A build that starts on its plan's branch inherits any uncommitted work that the planning run started from.
    """
    start = recorder.state.start
    if start.origin.plan:
        plan_start = RunFolder(start.origin.plan).load_state().start
        if plan_start.uncommitted:
            history = recorder.folder.store.git.text("rev-list", start.base.commit)
            return start.uncommitted or plan_start.base.commit in history
    return start.uncommitted


def find_obstacle(recorder: RunRecorder, forge: Forge, redactor: Redactor, commit: str) -> str | None:
    """Return the reason why this commit must not be pushed, or None if it may be."""
    state = recorder.state
    scan_from = state.start.base.commit
    unpushed = []
    if not _starts_on_the_remote(state, forge.repo):
        unpushed = forge.find_unpushed(scan_from)
    if users_commits := set(unpushed) - _list_plan_commits(state):
        return f"it would publish {format_count(len(users_commits), 'commit')} of yours that {forge.target.remote} lacks"
    if unpushed:
        # The planning run's commits will be pushed too, so scan for secrets from the parent of the oldest.
        scan_from = f"{unpushed[-1]}^"
    if adds_a_secret(recorder.folder.store, redactor, scan_from, commit):
        return "its commits add what looks like a key or a token"
    return None


def estimate_unpushed_commits(state: RunState, forge: Forge) -> int:
    """Count the user's commits in the baseline's history that the remote lacked when it was last fetched."""
    if _starts_on_the_remote(state, forge.repo):
        return 0
    tips = remotes.read_tracked_branches(forge.repo, forge.target.remote).values()
    unpushed = remotes.list_unpushed(forge.repo, state.start.base.commit, tips)
    return len(set(unpushed) - _list_plan_commits(state))


def _starts_on_the_remote(state: RunState, repo: Repository) -> bool:
    """Return True if the baseline was fetched from the remote, as it is for a standing loop's `ref`."""
    ref = get_repeat_ref(state)
    return bool(ref and remotes.split_remote_ref(repo, ref))


def get_repeat_ref(state: RunState) -> str | None:
    """Return the ref from which a standing loop starts each run, if the spec names one."""
    if state.spec.repeat is None:
        return None
    return state.spec.repeat.ref


def _list_plan_commits(state: RunState) -> set[str]:
    """Return the commits that this run's planning run made. They are Shearpin's, so they are pushed with the build."""
    if not state.start.origin.plan:
        return set()
    plan = RunFolder(state.start.origin.plan).load_state()
    return {plan.snapshot(step.number).commit for step in plan.turns} - {plan.start.base.commit}
