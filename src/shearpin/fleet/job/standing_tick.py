"""Run one tick of a standing loop in one repository.

The next tick may be on another worker, so the loop's state travels in the record, a hidden ref on the
repository's remote. The record's `note` holds that state as `memory`. It also holds the latest `run`, its
final `result`, and Temporal's id of the tick that wrote it (`execution`). An attempt is one worker's try
at a tick.
"""

import time

from shearpin.core.digests import digest
from shearpin.core.summary import Run
from shearpin.fleet import worker_disk
from shearpin.fleet.batch_summary import make_empty_run
from shearpin.fleet.job.record import RecordNote, RemoteRecord
from shearpin.fleet.job.remote import Remote
from shearpin.fleet.job.remote_sync import RemoteSync
from shearpin.fleet.protocol import JobStart
from shearpin.launch import launch
from shearpin.loop.context import RunContext
from shearpin.loop.run_folder import RunFolder
from shearpin.standing import approved_rules, run_history
from shearpin.standing.approval import NeedsApproval
from shearpin.standing.schedule import HOW_TO_REVIEW
from shearpin.standing.standing_loop import LoopRequest, StandingLoop
from shearpin.standing.state import SETTINGS, LoopState, TrackedRun
from shearpin.standing.store import LoopStore
from shearpin.standing.summary import StandingRun
from shearpin.system import folders
from shearpin.system.git import fetch

_HOW_TO_REVIEW_ON_FLEET = "Merge or delete its branch, if it has one, or submit the loop again with --retry"
_STATE_LOST = (
    "The loop's record was encrypted with another Temporal namespace's secret, so the loop starts afresh."
)


def run_tick(job: JobStart, remote: Remote, record: RemoteRecord, sync: RemoteSync) -> Run:
    settings, note = job.assignment.terms, record.note
    # `acceptance` is a random token. It changes when a person approves the loop again, by submitting it with
    # a changed spec or with `--retry`.
    is_newly_accepted = note.acceptance != settings.acceptance
    has_ended = note.memory and note.memory.phase == "ended" and not is_newly_accepted
    if note.result and (note.execution == job.execution or has_ended):
        # An earlier attempt has finished this very tick, or the loop is over.
        return note.result
    notices = []
    if record.foreign_header:
        notices.append(_STATE_LOST)
    # `series` is an id that all submissions of one spec share.
    loop_id = f"{settings.series}-{digest(job.assignment.member.repo, 8)}"
    loop_store = sync.loop_store = LoopStore(worker_disk.clear_run_folder(loop_id).id)
    try:
        folders.make_private(loop_store.path)
        if note.memory:
            loop_store.write(note.memory.model_copy(update={"repo": str(remote.repo.root)}))
        result = _resume_or_tick(job, remote, note, sync, loop_store, is_newly_accepted)
        state = _save_portable_state(loop_store)
        has_changed = _select_lasting_facts(state) != _select_lasting_facts(note.memory)
        if is_newly_accepted or note.run or result.turns or has_changed:
            sync.save_result(result)
    finally:
        worker_disk.remove_run(RunFolder(loop_store.id))
    return result.model_copy(update={"loop": settings.batch, "notices": [*result.notices, *notices]})


def _resume_or_tick(
    job: JobStart,
    remote: Remote,
    note: RecordNote,
    sync: RemoteSync,
    loop_store: LoopStore,
    is_newly_accepted: bool,
) -> Run:
    """Finish the run that an earlier attempt left unfinished or unpushed, or else do a new tick."""
    if note.run and (note.unpushed or not note.result):
        # The run is restored even if a new spec keeps it from going on, so that its spend is counted.
        folder = sync.restore(job.assignment.spec)
        if not is_newly_accepted:
            if not folder.load_state().end:
                sync.resume(folder, lambda budget: budget)
            return sync.push_branch(folder)
    return _launch_tick(job, remote, sync, loop_store, is_newly_accepted)


def _launch_tick(
    job: JobStart, remote: Remote, sync: RemoteSync, loop_store: LoopStore, is_newly_accepted: bool
) -> Run:
    settings, member = job.assignment.terms, job.assignment.member
    spec, repo = job.assignment.spec, remote.repo
    assert spec.repeat
    sync.forget_run()
    commit = fetch.fetch_latest_commit(
        repo, spec.repeat.ref or "origin/HEAD", previous_commit=None, run=remote.run
    )
    remote.check_out(commit)
    context = RunContext(repo.root, observers=[sync])
    standing_loop = StandingLoop(LoopRequest(spec, context, by_hand=False), repo, loop_store)
    current_rules = approved_rules.read_rules(
        spec, custom_agents=None, repo=repo, cwd=repo.root, commit=commit
    )
    # The rules are the spec's settings and the files that instruct the agent or the judge. Treat the settings
    # as accepted, because a person accepted them before submitting the loop. For the files, keep the versions
    # that the first tick after that acceptance saw, so that a later change to them halts the loop.
    accepted_rules = current_rules
    if not is_newly_accepted:
        accepted_rules = standing_loop.state.accepted[-1] | {SETTINGS: current_rules[SETTINGS]}
    runs = tuple(_update_review(run, remote, sync, is_newly_accepted) for run in standing_loop.state.runs)
    branches = {run.run: sync.note.branches[run.run] for run in runs if run.run in sync.note.branches}
    sync.note = sync.note.model_copy(update={"acceptance": settings.acceptance, "branches": branches})
    standing_loop.save(accepted=(accepted_rules,), runs=runs, phase="idle")
    try:
        loop = launch(
            spec, context, once=True, unattended=True, name=loop_store.id, batch=settings.batch
        ).result
    except NeedsApproval as halt:
        return make_empty_run(
            settings, member, time.time(), outcome="escalated", cause="halt", reason=str(halt)
        )
    assert isinstance(loop, StandingRun)
    if loop.run != loop_store.id:
        # The tick started a run. Otherwise `loop.run` is the loop's own id.
        return sync.push_branch(RunFolder(loop.run))
    sync.forget_run()
    notices = [f"Run {run} awaits review. {_HOW_TO_REVIEW_ON_FLEET}." for run in loop.standing.awaiting]
    branch = sync.note.branches.get(loop.standing.awaiting[-1]) if notices else None
    fields = {"reason": loop.reason.removesuffix(HOW_TO_REVIEW), "branch": branch, "notices": notices}
    return Run.model_validate(dict(loop) | {"run": settings.batch, "repo": member.repo, **fields})


def _update_review(run: TrackedRun, remote: Remote, sync: RemoteSync, is_newly_accepted: bool) -> TrackedRun:
    """Stop waiting for a run that a person has reviewed. On the fleet, that means merging or deleting its branch."""
    if not run.awaits_review:
        return run
    is_reviewed = is_newly_accepted
    branch = sync.note.branches.get(run.run)
    if branch and not is_reviewed:
        tip = remote.repo.resolve(f"refs/remotes/origin/{branch}")
        # The branch is deleted if it has no tip, and merged if it has no commit that HEAD lacks.
        is_reviewed = tip is None or not remote.repo.git.text("rev-list", "-1", tip, "^HEAD")
    # Marking a run as `lapsed` makes the loop stop waiting for its review.
    return run.model_copy(update={"lapsed": is_reviewed})


def _save_portable_state(loop_store: LoopStore) -> LoopState:
    """Read the runs' journals into the loop's state, since the next tick may be on a machine that lacks them."""
    state = loop_store.read()
    assert state
    state = run_history.catch_up(state)
    runs = tuple(run.model_copy(update={"read": run_history.ON_ANOTHER_MACHINE}) for run in state.runs)
    state = state.model_copy(update={"runs": runs})
    loop_store.write(state)
    return state


def _select_lasting_facts(state: LoopState | None) -> object:
    """Return the parts of the state that the next tick needs.

    A tick in which nothing happens changes none of these parts, so its record need not be pushed.
    """
    if state is None:
        return None
    # `reds` and `errors` count the ticks in a row whose checks failed, or could not run. Cap both
    # at `confirm`, the number after which the loop acts, because a higher count changes nothing
    # that the loop does.
    counts = [min(count, state.repeat.confirm) for count in (state.reds, state.errors)]
    files = [
        {name: digests for name, digests in rules.items() if name != SETTINGS} for rules in state.accepted
    ]
    last_notified, failed_notifications = state.told, state.undelivered
    return counts, files, state.runs, last_notified, failed_notifications, state.phase == "ended"
