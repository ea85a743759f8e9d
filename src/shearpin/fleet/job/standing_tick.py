"""One tick of a standing loop in one repository. The loop's memory travels in the record."""

import time

from shearpin.core.digests import digest
from shearpin.core.summary import Run
from shearpin.fleet import worker_disk
from shearpin.fleet.batch_summary import blank
from shearpin.fleet.job.record import RemoteRecord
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

_REVIEW = "Merge or delete its branch, if it has one, or submit the loop again with --retry"
_MEMORY_LOST = (
    "The loop's record was sealed with another Temporal namespace's secret, so its memory starts afresh."
)


def tick(job: JobStart, remote: Remote, record: RemoteRecord, scribe: RemoteSync) -> Run:
    terms, member, note = job.assignment.terms, job.assignment.member, record.note
    afresh = note.acceptance != terms.acceptance
    over = note.memory and note.memory.phase == "ended" and not afresh
    if note.result and (note.execution == job.execution or over):
        return note.result
    notices = [_MEMORY_LOST] if record.unreadable else []
    place = digest(member.repo, 8)
    book = scribe.book = LoopStore(worker_disk.evict(f"{terms.series}-{place}").id)
    try:
        folders.private(book.path)
        if note.memory:
            book.write(note.memory.model_copy(update={"repo": str(remote.repo.root)}))
        # What a cut run spent is counted even if, under a new spec, it does not go on.
        cut = scribe.restore(job.assignment.spec) if note.run and (note.unpushed or not note.result) else None
        if cut and not afresh:
            if not cut.state().end:
                scribe.go_on(cut, lambda budget: budget)
            result = scribe.hand_over(cut)
        else:
            result = _tick(job, remote, scribe, book, afresh)
        memory = _settled(book)
        if afresh or note.run or result.turns or _essence(memory) != _essence(note.memory):
            scribe.conclude(result)
    finally:
        worker_disk.wipe(RunFolder(book.id))
    return result.model_copy(update={"loop": terms.batch, "notices": [*result.notices, *notices]})


def _tick(job: JobStart, remote: Remote, scribe: RemoteSync, book: LoopStore, afresh: bool) -> Run:
    terms, member, spec, repo = job.assignment.terms, job.assignment.member, job.assignment.spec, remote.repo
    assert spec.repeat
    scribe.forget_run()
    commit = fetch.latest(repo, spec.repeat.ref or "origin/HEAD", None, remote.run)
    remote.check_out(commit)
    context = RunContext(repo.root, observers=[scribe])
    post = StandingLoop(LoopRequest(spec, context, by_hand=False), repo, book)
    found = approved_rules.current(spec, None, repo, repo.root, commit)
    # A person accepted the spec when it was submitted. The rule files are held to what they were then.
    pinned = found if afresh else post.memory.accepted[-1] | {SETTINGS: found[SETTINGS]}
    runs = tuple(_reviewed(run, remote, scribe, afresh) for run in post.memory.runs)
    branches = {run.run: scribe.note.branches[run.run] for run in runs if run.run in scribe.note.branches}
    scribe.note = scribe.note.model_copy(update={"acceptance": terms.acceptance, "branches": branches})
    post.save(accepted=(pinned,), runs=runs, phase="idle")
    try:
        loop = launch(spec, context, once=True, unattended=True, name=book.id, batch=terms.batch).result
    except NeedsApproval as halt:
        return blank(terms, member, time.time(), "escalated", "halt", str(halt))
    assert isinstance(loop, StandingRun)
    if loop.run != book.id:
        return scribe.hand_over(RunFolder(loop.run))
    scribe.forget_run()
    waiting = [f"Run {run} awaits review. {_REVIEW}." for run in loop.standing.awaiting]
    branch = scribe.note.branches.get(loop.standing.awaiting[-1]) if waiting else None
    facts = {"reason": loop.reason.removesuffix(HOW_TO_REVIEW), "branch": branch, "notices": waiting}
    return Run.model_validate(dict(loop) | {"run": terms.batch, "repo": member.repo, **facts})


def _reviewed(run: TrackedRun, remote: Remote, scribe: RemoteSync, afresh: bool) -> TrackedRun:
    """On the fleet, a person decides by merging a run's branch or by deleting it."""
    if not run.awaits:
        return run
    if not afresh and (branch := scribe.note.branches.get(run.run)):
        tip = remote.repo.resolve(f"refs/remotes/origin/{branch}")
        afresh = tip is None or not remote.repo.git.text("rev-list", "-1", tip, "^HEAD")
    return run.model_copy(update={"lapsed": afresh})


def _settled(book: LoopStore) -> LoopState:
    """The next tick may be on another machine, which has none of these runs' journals."""
    memory = book.read()
    assert memory
    memory = run_history.caught_up(memory)
    away = tuple(run.model_copy(update={"read": run_history.AWAY}) for run in memory.runs)
    memory = memory.model_copy(update={"runs": away})
    book.write(memory)
    return memory


def _essence(memory: LoopState | None) -> object:
    """What the next tick would miss. A quiet tick changes none of it, and so pushes nothing."""
    if memory is None:
        return None
    counts = [min(count, memory.repeat.confirm) for count in (memory.reds, memory.errors)]
    files = [
        {name: digests for name, digests in each.items() if name != SETTINGS} for each in memory.accepted
    ]
    return counts, files, memory.runs, memory.told, memory.undelivered, memory.phase == "ended"
