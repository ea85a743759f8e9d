"""Start one run in one repository, or resume it from its record.

The record is the run's encrypted state on the repository's remote. Its `note` has the run's id, the run's
result once there is one, and the `execution` that wrote it, which is Temporal's id of a batch.
"""

import time

from shearpin.core.summary import Run
from shearpin.fleet import worker_disk
from shearpin.fleet.batch_summary import make_empty_run
from shearpin.fleet.job.record import RecordHeader, RemoteRecord
from shearpin.fleet.job.remote import Remote
from shearpin.fleet.job.remote_sync import RemoteSync
from shearpin.fleet.protocol import JobStart
from shearpin.launch import launch
from shearpin.loop.context import RunContext
from shearpin.loop.run_folder import make_run_id

_OTHER_SECRET = "Its record was encrypted with another Temporal namespace's secret."


def start_or_resume(job: JobStart, remote: Remote, record: RemoteRecord, sync: RemoteSync) -> Run:
    settings, spec, note = job.assignment.terms, job.assignment.spec, record.note
    # Return a finished run's result, unless a later batch asks to retry a run that did not pass.
    if note.result and (
        note.execution == job.execution or note.result.outcome == "passed" or not settings.retry
    ):
        return note.result.model_copy(update={"repo": job.assignment.member.repo})
    # Apply the same rule to a record that cannot be decrypted, whose header still gives the outcome.
    foreign_header = record.foreign_header
    if (
        foreign_header
        and foreign_header.outcome
        and (foreign_header.outcome == "passed" or not settings.retry)
    ):
        return _make_run_from_header(job, foreign_header)
    if note.run:
        folder = sync.restore(spec)
        end = folder.load_state().end
        if end is None or end.outcome != "passed":
            # Pass the answer only if no earlier attempt of this batch has recorded it.
            answer = settings.answer if note.execution != job.execution else None
            sync.resume(folder, budget=lambda _old_budget: spec.budget, answer=answer)
    else:
        name = job.assignment.member.run
        # The earlier run, whose record cannot be decrypted, may have a branch named after this id. So the new
        # run takes another id.
        if foreign_header and foreign_header.run == name:
            name = make_run_id()
        folder = worker_disk.clear_run_folder(name)
        remote.check_out(remote.repo.head())
        launch(spec, RunContext(remote.repo.root, observers=[sync]), name=folder.id, batch=settings.batch)
    result = sync.push_branch(folder)
    if foreign_header:
        notice = (
            f"Run {foreign_header.run} could not be continued, so this run started afresh. {_OTHER_SECRET}"
        )
        result = result.model_copy(update={"notices": [*result.notices, notice]})
    # If no agent worked there is no record, and the remote is left as it was.
    if record.exists:
        sync.save_result(result)
    return result


def _make_run_from_header(job: JobStart, header: RecordHeader) -> Run:
    assert header.outcome
    reason = f"this spec has run here before. {_OTHER_SECRET}"
    run = make_empty_run(
        job.assignment.terms, job.assignment.member, time.time(), header.outcome, "unknown", reason
    )
    return run.model_copy(update={"run": header.run or run.run, "branch": header.branch})
