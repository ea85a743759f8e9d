"""This module implements `[review] pull_request`: it pushes a run that passed, and opens a draft for it.

A failure here never changes the run's outcome. It becomes a notice.

The forge is the remote that is pushed to, such as a repository on GitHub. With `[plan]`, a planning run first
writes a plan and failing tests, and a second run, the build, makes those tests pass.
"""

import shlex
from collections.abc import Mapping

from shearpin.core import run_descriptions
from shearpin.core.errors import ShearpinError
from shearpin.core.state import RunState
from shearpin.core.text import format_count, one_line
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import draft_text
from shearpin.loop.review.branch import has_work, open_repository
from shearpin.loop.review.forge import Forge
from shearpin.loop.run_folder import RunFolder
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository
from shearpin.system.git.secret_scan import adds_a_secret
from shearpin.system.process.keeper import Keeper


def prepare_forge(recorder: RunRecorder, keeper: Keeper, env: Mapping[str, str]) -> Forge | None:
    """Return the forge that will get the draft, if any.

    The driver calls this at the start, so that the user learns of an obstacle before waiting for the run.
    """
    # A planning run is not pushed, because its tests fail on purpose. They are pushed later, with the build.
    if not recorder.state.spec.review.pull_request or recorder.state.start.origin.stage == "plan":
        return None
    try:
        return _make_forge(recorder, keeper, env)
    except (ShearpinError, OSError) as error:
        recorder.notice(f"This run will not be pushed: {error}")
        return None


def _make_forge(recorder: RunRecorder, keeper: Keeper, env: Mapping[str, str]) -> Forge | None:
    start = recorder.state.start
    if _holds_uncommitted_work(recorder):
        recorder.notice("This run started from uncommitted work, so it is not pushed and gets no draft.")
        return None
    repo = open_repository(recorder.state)
    target = remotes.find_push_target(repo, _get_repeat_ref(recorder.state))
    if not target:
        recorder.notice("There is no remote to push to, so this run gets no draft. Add one named origin.")
        return None
    forge = Forge(repo, target, keeper, env)
    if not forge.is_installed(forge.client):
        recorder.notice(f"{forge.client} is not installed, so the branch can be pushed, but no draft opened.")
    if not _starts_on_the_remote(recorder.state, repo):
        tips = remotes.read_tracked_branches(repo, target.remote).values()
        unpushed = remotes.list_unpushed(repo, start.base.commit, tips)
        if users_commits := set(unpushed) - _list_plan_commits(recorder.state):
            recorder.notice(
                f"This run starts from {format_count(len(users_commits), 'commit')} of yours that {target.remote} may lack. "
                "It gets a draft only if you have pushed your work by the time that it passes."
            )
    return forge


def push_and_open_draft(recorder: RunRecorder, forge: Forge, reason: str) -> None:
    """Push the run's branch and open a draft, unless the run has no work or already has a draft.

    `reason` says why the run ended. The state's `delivery` names the branch and the commit that hold the
    work.
    """
    state, delivery = recorder.redacted_state, recorder.state.delivery
    if not delivery or not has_work(state) or delivery.draft is not None:
        return
    push_command = shlex.join(["git", "push", forge.target.remote, delivery.branch])
    # `consequence` always says how far the work has got, for the notice about a failure.
    consequence = f"The branch was not pushed (`{push_command}` does that), and no draft was opened"
    try:
        if obstacle := _find_obstacle_to_pushing(recorder, forge, delivery.commit):
            recorder.notice(f"{consequence}: {obstacle}.")
            return
        forge.push(delivery.commit, delivery.branch)
        consequence = f"The branch was pushed to {forge.target.remote}, but no draft was opened"
        if not forge.is_installed(forge.client):
            recorder.notice(f"{consequence}: {forge.client} is not installed.")
            return
        numstat = recorder.folder.store.diff(state.start.base.commit, delivery.commit, "--numstat", "-z")
        body = draft_text.render_body(
            state, reason, run_descriptions.parse_file_changes(numstat), recorder.redactor.redact
        )
        address = forge.open_draft(delivery.branch, draft_text.render_title(state), body)
    except (ShearpinError, OSError) as error:
        recorder.notice(f"{consequence}: {one_line(recorder.redactor.redact(str(error)), 600)}")
        return
    recorder.record(delivery.model_copy(update={"draft": address}))


def _holds_uncommitted_work(recorder: RunRecorder) -> bool:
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


def _find_obstacle_to_pushing(recorder: RunRecorder, forge: Forge, commit: str) -> str | None:
    """Say what a push of this commit would publish that it must not. A push cannot be taken back."""
    state = recorder.state
    published = state.start.base.commit
    unpushed = []
    if not _starts_on_the_remote(state, forge.repo):
        unpushed = forge.find_unpushed(published)
    if users_commits := set(unpushed) - _list_plan_commits(state):
        return f"it would publish {format_count(len(users_commits), 'commit')} of yours that {forge.target.remote} lacks"
    if unpushed:
        # The planning run's commits will be pushed too, so scan for secrets from the parent of the oldest.
        published = f"{unpushed[-1]}^"
    if adds_a_secret(recorder.folder.store, recorder.redactor, published, commit):
        return "its commits add what looks like a key or a token"
    return None


def _starts_on_the_remote(state: RunState, repo: Repository) -> bool:
    """Return True if the baseline was fetched from the remote, as it is for a standing loop's `ref`."""
    ref = _get_repeat_ref(state)
    return bool(ref and remotes.split_remote_ref(repo, ref))


def _get_repeat_ref(state: RunState) -> str | None:
    if state.spec.repeat is None:
        return None
    return state.spec.repeat.ref


def _list_plan_commits(state: RunState) -> set[str]:
    """Return the commits that this run's planning run made. They are Shearpin's, so they are pushed with the build."""
    if not state.start.origin.plan:
        return set()
    plan = RunFolder(state.start.origin.plan).load_state()
    return {plan.snapshot(step.number).commit for step in plan.turns} - {plan.start.base.commit}
