"""This module pushes a run's branch and opens or updates its draft, at the end of a run or for `shearpin pr`.

At the end of a run, a failure here never changes the outcome. It becomes a notice.

The forge is the remote that is pushed to, such as a repository on GitHub.
"""

import shlex
from collections.abc import Mapping
from contextlib import closing

from shearpin.core import run_descriptions
from shearpin.core.errors import MachineError, ShearpinError, UsageError
from shearpin.core.events import Delivered, Push
from shearpin.core.summary import RunStatus
from shearpin.core.text import format_count, one_line
from shearpin.judging.file_roles import FileRoles
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import draft_description, draft_text, push_rules
from shearpin.loop.review.branch import deliver, has_work, open_repository
from shearpin.loop.review.forge import Forge
from shearpin.loop.review.run_secrets import make_run_redactor
from shearpin.loop.run_folder import RunFolder
from shearpin.system.git import remotes, result_branch
from shearpin.system.git.runner import read_users_variables
from shearpin.system.git.snapshot_store import ChangedFile
from shearpin.system.process.keeper import Keeper
from shearpin.system.redactor import Redactor


def prepare_forge(recorder: RunRecorder, keeper: Keeper, env: Mapping[str, str]) -> Forge | None:
    """Return the forge that will get the draft, if the spec asks for one or the run has one already.

    The driver calls this at the start, so that the user learns of an obstacle before waiting for the run.
    """
    state = recorder.state
    has_draft = state.delivery is not None and state.delivery.draft is not None
    # A planning run is not pushed, because its tests fail on purpose. They are pushed later, with the build.
    if not (state.spec.review.pull_request or has_draft) or state.start.origin.stage == "plan":
        return None
    if push_rules.holds_uncommitted_work(recorder):
        recorder.notice("This run started from uncommitted work, so it is not pushed and gets no draft.")
        return None
    try:
        forge = _find_forge(recorder, keeper, env)
        _warn_of_obstacles(recorder, forge)
    except (ShearpinError, OSError) as error:
        recorder.notice(f"This run will not be pushed: {error}")
        return None
    return forge


def send_at_end(recorder: RunRecorder, forge: Forge, reason: str) -> None:
    """Push a run that is about to end as passed, unless it has no work. `reason` says why it ends."""
    if not recorder.state.delivery or not has_work(recorder.state):
        return
    try:
        _send(recorder, forge, "passed", reason)
    except ShearpinError as error:
        recorder.notice(str(error))


def send_on_request(folder: RunFolder) -> str:
    """Push a run however it ended, and return a sentence that says what was done."""
    _, run = folder.load_status()
    if run.outcome == "running":
        raise UsageError(f"run {folder.id} is still going; wait for it, or `shearpin stop {folder.id}` first")
    with RunRecorder(folder) as recorder, closing(Keeper(lambda: None)) as keeper:
        _refuse_unsendable(recorder)
        forge = _find_forge(recorder, keeper, read_users_variables())
        deliver(recorder)
        # The user may have deleted the run's branch, and git may have removed its commits since.
        result_branch.copy_commit(folder.store, forge.repo, recorder.state.result_snapshot.commit)
        return _send(recorder, forge, run.outcome, run.reason)


def _refuse_unsendable(recorder: RunRecorder) -> None:
    state, run = recorder.state, recorder.folder.id
    if not has_work(state):
        raise UsageError(f"run {run} kept no change, so there is nothing to push")
    if state.review and state.review.review == "rejected":
        raise UsageError(
            f"run {run} was rejected; if you have changed your mind, first `shearpin accept {run} --no-apply`"
        )
    if state.start.origin.stage == "plan":
        raise UsageError(
            f"run {run} is a plan, whose tests fail on purpose; `shearpin accept {run}`, and push the run that builds it"
        )
    if push_rules.holds_uncommitted_work(recorder):
        raise UsageError(
            f"run {run} started from uncommitted work, which a push would publish. "
            f"`shearpin accept {run} --commit` commits the run's change alone, for you to push"
        )


def _find_forge(recorder: RunRecorder, keeper: Keeper, env: Mapping[str, str]) -> Forge:
    repo = open_repository(recorder.state)
    # The store is a clone, so its HEAD names the branch that the run started on, wherever the user is by now.
    starting_branch = recorder.folder.store.git.text("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    target = remotes.find_push_target(repo, push_rules.get_repeat_ref(recorder.state) or starting_branch)
    if not target:
        raise UsageError(
            "there is no remote to push to. Add one with `git remote add origin URL`, "
            f"and then run {_format_command(recorder)}"
        )
    return Forge(repo, target, keeper, env)


def _warn_of_obstacles(recorder: RunRecorder, forge: Forge) -> None:
    later = f"{_format_command(recorder)} can open it later"
    if not forge.is_installed(forge.client):
        recorder.notice(
            f"{forge.client} is not installed, so the branch can be pushed, but no draft opened; {later}."
        )
    if count := push_rules.estimate_unpushed_commits(recorder.state, forge):
        recorder.notice(
            f"This run starts from {format_count(count, 'commit')} of yours that {forge.target.remote} may lack. "
            f"It gets a draft only if you have pushed your work by the time that it passes; {later}."
        )


def _send(recorder: RunRecorder, forge: Forge, outcome: RunStatus, reason: str) -> str:
    """Push the delivered branch, and open or update its draft. An error says how far that got."""
    redactor, remote = make_run_redactor(recorder.state, recorder.folder.store), forge.target.remote
    delivery = _get_delivery(recorder)
    no_draft = "no draft was opened" if delivery.draft is None else "the draft was not updated"
    push_command = shlex.join(["git", "push", remote, delivery.branch])
    consequence = f"The branch was not pushed (`{push_command}` does that), and {no_draft}"
    advice = f"Once that is fixed, run {_format_command(recorder)}"
    if delivery.push:
        advice = f"If others have pushed to {delivery.push.branch}, merge {delivery.branch} into it and push. {advice}"
    try:
        push = _plan_push(recorder, forge)
        if obstacle := push_rules.find_obstacle(recorder, forge, redactor, push.commit):
            raise UsageError(obstacle)
        # A person may have added commits on top of an earlier push. If the remote already has our commit, do
        # not push, so that their branch stays as it is.
        if delivery.push is None or forge.find_unpushed(push.commit):
            forge.push(push.commit, push.branch)
        if push != delivery.push:
            recorder.record(delivery.model_copy(update={"push": push}))
        consequence = f"The branch was pushed to {remote}, but {no_draft}"
        if not forge.is_installed(forge.client):
            raise MachineError(f"{forge.client} is not installed")
        advice = (
            f"If you are not logged in, run `{forge.client} auth login`. Then run {_format_command(recorder)}"
        )
        action = _open_or_update(
            recorder, forge, push.branch, _gather_facts(recorder, outcome, reason, redactor)
        )
    except (ShearpinError, OSError) as error:
        error_type = UsageError if isinstance(error, UsageError) else MachineError
        cause = one_line(redactor.redact(str(error)), 600).removesuffix(".")
        raise error_type(f"{consequence}: {cause}. {advice}") from None
    return f"Pushed {push.branch} to {remote}, and {action} the draft {_get_delivery(recorder).draft}".strip()


def _plan_push(recorder: RunRecorder, forge: Forge) -> Push:
    """Choose a branch and a commit that need no force.

    A run stays on the branch that it was first pushed to, even if its local branch has had to take another name.
    """
    delivery, store = _get_delivery(recorder), recorder.folder.store
    if delivery.push is None:
        return Push(branch=delivery.branch, commit=delivery.commit)
    earlier, tree = delivery.push, recorder.state.result_snapshot.tree
    if store.git.text("merge-base", earlier.commit, delivery.commit) == earlier.commit:
        return Push(branch=earlier.branch, commit=delivery.commit)
    if store.resolve_snapshot(earlier.commit).tree == tree:
        return earlier
    # The new work does not descend from the commit that was pushed earlier. That happens, for example, if the
    # pushed commit added the exam's tests. So make a merge commit of the two, with exactly the new work's
    # files.
    message = f"Bring the branch up to date with the run\n\nShearpin-Run: {recorder.folder.id}\n"
    parents = ("-p", earlier.commit, "-p", delivery.commit)
    joined = store.git.text("commit-tree", tree, *parents, stdin=message.encode())
    result_branch.copy_commit(store, forge.repo, joined)
    return Push(branch=earlier.branch, commit=joined)


def _open_or_update(recorder: RunRecorder, forge: Forge, branch: str, draft: draft_text.Draft) -> str:
    """Return "opened" or "updated". An update leaves the title alone, because a person may have changed it."""
    report, address = draft_text.render_body(draft), _get_delivery(recorder).draft
    description = None
    if address:
        description = forge.read_description(address)
    if description is None:
        opened = forge.open_draft(
            branch, draft_text.render_title(draft), draft_description.mark_report(report)
        )
        address = opened.address
        recorder.record(_get_delivery(recorder).model_copy(update={"draft": address}))
        if opened.is_new:
            return "opened"
        # The branch already had a draft. Either a person opened it, or Shearpin did and crashed before
        # recording it.
        description = forge.read_description(address or branch)
    if description is None:
        raise MachineError("the draft has just been closed")
    new_description = draft_description.replace_report(description, report)
    if new_description != description:
        forge.write_description(address or branch, new_description)
    return "updated"


def _gather_facts(
    recorder: RunRecorder, outcome: RunStatus, reason: str, redactor: Redactor
) -> draft_text.Draft:
    state, store = recorder.redacted_state, recorder.folder.store
    base, result = state.start.base.tree, state.result_snapshot.tree
    files = run_descriptions.parse_file_changes(store.diff(base, result, "--numstat", "-z"))
    roles = FileRoles(state.start.folder, baseline=(), references=())
    changes = store.list_changes(base, result)
    test_files = {change.path: _name_change(change) for change in changes if roles.is_test_side(change.path)}
    return draft_text.Draft(state, outcome, reason, files, test_files, redactor.redact)


def _name_change(change: ChangedFile) -> draft_text.KindOfChange:
    if not change.old:
        return "New"
    if not change.new:
        return "Deleted"
    return "Changed"


def _get_delivery(recorder: RunRecorder) -> Delivered:
    assert recorder.state.delivery
    return recorder.state.delivery


def _format_command(recorder: RunRecorder) -> str:
    return f"`shearpin pr {recorder.folder.id}`"
