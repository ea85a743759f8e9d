"""One run in one repository: started, or taken up from its record."""

import time

from shearpin.core.summary import Run
from shearpin.fleet import worker_disk
from shearpin.fleet.batch_summary import blank
from shearpin.fleet.job.record import RecordHeader, RemoteRecord
from shearpin.fleet.job.remote import Remote
from shearpin.fleet.job.remote_sync import RemoteSync
from shearpin.fleet.protocol import JobStart
from shearpin.launch import launch
from shearpin.loop.context import RunContext
from shearpin.loop.run_folder import new_id

_SEALED_ELSEWHERE = "Its record was sealed with another Temporal namespace's secret."


def pursue(job: JobStart, remote: Remote, record: RemoteRecord, scribe: RemoteSync) -> Run:
    terms, spec, note = job.assignment.terms, job.assignment.spec, record.note
    if note.result and (
        note.execution == job.execution or note.result.outcome == "passed" or not terms.retry
    ):
        return note.result.model_copy(update={"repo": job.assignment.member.repo})
    lost = record.unreadable
    if lost and lost.outcome and (lost.outcome == "passed" or not terms.retry):
        return _known_by_its_header(job, lost)
    if note.run:
        folder = scribe.restore(spec)
        if not ((end := folder.state().end) and end.outcome == "passed"):
            answer = terms.answer if note.execution != job.execution else None
            scribe.go_on(folder, lambda _: spec.budget, answer)
    else:
        name = job.assignment.member.run
        # The run that cannot be taken up may have a branch under its id.
        folder = worker_disk.evict(new_id() if lost and lost.run == name else name)
        remote.check_out(remote.repo.head())
        launch(spec, RunContext(remote.repo.root, observers=[scribe]), name=folder.id, batch=terms.batch)
    result = scribe.hand_over(folder)
    if lost:
        notice = f"Run {lost.run} could not be continued, so this run started afresh. {_SEALED_ELSEWHERE}"
        result = result.model_copy(update={"notices": [*result.notices, notice]})
    # Where no agent worked there is nothing to keep, and the remote is left as it was.
    if record.exists:
        scribe.conclude(result)
    return result


def _known_by_its_header(job: JobStart, header: RecordHeader) -> Run:
    assert header.outcome
    reason = f"this spec has run here before. {_SEALED_ELSEWHERE}"
    run = blank(job.assignment.terms, job.assignment.member, time.time(), header.outcome, "unknown", reason)
    return run.model_copy(update={"run": header.run or run.run, "branch": header.branch})
