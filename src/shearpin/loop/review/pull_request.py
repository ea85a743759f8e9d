"""`[review] pull_request`: a run that passed is pushed, and gets a draft. A failure here is only a notice."""

import shlex
from collections.abc import Mapping

from shearpin.core import run_descriptions
from shearpin.core.errors import ShearpinError
from shearpin.core.state import RunState
from shearpin.core.text import counted, one_line
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import draft_text
from shearpin.loop.review.branch import has_work, repository
from shearpin.loop.review.forge import Forge
from shearpin.loop.run_folder import RunFolder
from shearpin.system.git import remotes
from shearpin.system.git.repository import Repository
from shearpin.system.git.secret_scan import adds_a_secret
from shearpin.system.process.keeper import Keeper


def prepare(ledger: RunRecorder, keeper: Keeper, env: Mapping[str, str]) -> Forge | None:
    """Where the draft will go. Asked at the start, so that a person hears of an obstacle before the wait."""
    # A plan's tests fail on purpose. They reach the forge with the work that meets them.
    if not ledger.state.spec.review.pull_request or ledger.state.start.origin.stage == "plan":
        return None
    try:
        return _forge(ledger, keeper, env)
    except (ShearpinError, OSError) as error:
        ledger.notice(f"This run will not be pushed: {error}")
        return None


def _forge(ledger: RunRecorder, keeper: Keeper, env: Mapping[str, str]) -> Forge | None:
    start, spec = ledger.state.start, ledger.state.spec
    if _holds_uncommitted_work(ledger):
        ledger.notice("This run started from uncommitted work, so it is not pushed and gets no draft.")
        return None
    repo, ref = repository(ledger.state), spec.repeat.ref if spec.repeat else None
    if not (target := remotes.target(repo, ref)):
        ledger.notice("There is no remote to push to, so this run gets no draft. Add one named origin.")
        return None
    forge = Forge(repo, target, keeper, env)
    if not forge.has(forge.client):
        ledger.notice(f"{forge.client} is not installed, so the branch can be pushed, but no draft opened.")
    if not _starts_on_the_remote(ledger.state, repo):
        tips = remotes.tracked_branches(repo, target.remote).values()
        unpushed = remotes.unpushed(repo, start.base.commit, tips)
        if own := set(unpushed) - _plan_commits(ledger.state):
            ledger.notice(
                f"This run starts from {counted(len(own), 'commit')} of yours that {target.remote} may lack. "
                "It gets a draft only if you have pushed your work by the time that it passes."
            )
    return forge


def propose(ledger: RunRecorder, forge: Forge, reason: str) -> None:
    state, delivery = ledger.public, ledger.state.delivery
    if not delivery or not has_work(state) or delivery.draft is not None:
        return
    by_hand = shlex.join(["git", "push", forge.target.remote, delivery.branch])
    consequence = f"The branch was not pushed (`{by_hand}` does that), and no draft was opened"
    try:
        if obstacle := _obstacle_to_pushing(ledger, forge, delivery.commit):
            ledger.notice(f"{consequence}: {obstacle}.")
            return
        forge.push(delivery.commit, delivery.branch)
        consequence = f"The branch was pushed to {forge.target.remote}, but no draft was opened"
        if not forge.has(forge.client):
            ledger.notice(f"{consequence}: {forge.client} is not installed.")
            return
        numstat = ledger.folder.store.diff(state.start.base.commit, delivery.commit, "--numstat", "-z")
        body = draft_text.body(state, reason, run_descriptions.file_changes(numstat), ledger.keys.redact)
        address = forge.open_draft(delivery.branch, draft_text.title(state), body)
    except (ShearpinError, OSError) as error:
        ledger.notice(f"{consequence}: {one_line(ledger.keys.redact(str(error)), 600)}")
        return
    ledger.record(delivery.model_copy(update={"draft": address}))


def _holds_uncommitted_work(ledger: RunRecorder) -> bool:
    """A build that starts on its plan's branch has whatever that run started from."""
    start = ledger.state.start
    if start.origin.plan and (plan := RunFolder(start.origin.plan).state().start).uncommitted:
        history = ledger.folder.store.git.text("rev-list", start.base.commit)
        return start.uncommitted or plan.base.commit in history
    return start.uncommitted


def _obstacle_to_pushing(ledger: RunRecorder, forge: Forge, commit: str) -> str | None:
    """Say what a push of this commit would publish that it must not. A push cannot be taken back."""
    state = ledger.state
    published = state.start.base.commit
    unpushed = [] if _starts_on_the_remote(state, forge.repo) else forge.unpushed(published)
    if own := set(unpushed) - _plan_commits(state):
        return f"it would publish {counted(len(own), 'commit')} of yours that {forge.target.remote} lacks"
    if unpushed:
        published = f"{unpushed[-1]}^"
    if adds_a_secret(ledger.folder.store, ledger.keys, published, commit):
        return "its commits add what looks like a key or a token"
    return None


def _starts_on_the_remote(state: RunState, repo: Repository) -> bool:
    """Whether the baseline was fetched from the remote, as it is for a standing loop's `ref`."""
    ref = state.spec.repeat.ref if state.spec.repeat else None
    return bool(ref and remotes.on_remote(repo, ref))


def _plan_commits(state: RunState) -> set[str]:
    """The commits that this run's planning run made. They are Shearpin's, and are pushed with the build."""
    if not state.start.origin.plan:
        return set()
    plan = RunFolder(state.start.origin.plan).state()
    return {plan.snapshot(step.number).commit for step in plan.turns} - {plan.start.base.commit}
