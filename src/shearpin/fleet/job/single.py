"""One run in one repository: started, or taken up from its record."""

from shearpin.core.summary import Run
from shearpin.fleet import yard
from shearpin.fleet.job.record import RemoteRecord
from shearpin.fleet.job.remote import Remote
from shearpin.fleet.job.scribe import Scribe
from shearpin.fleet.protocol import Job
from shearpin.loop.launch import launch


def pursue(job: Job, remote: Remote, record: RemoteRecord, scribe: Scribe) -> Run:
    terms, spec, note = job.assignment.terms, job.assignment.spec, record.note
    if note.result and (
        note.execution == job.execution or note.result.outcome == "passed" or not terms.retry
    ):
        return note.result.model_copy(update={"repo": job.assignment.member.repo})
    if note.run:
        folder = scribe.restore(spec)
        if not ((end := folder.state().end) and end.outcome == "passed"):
            answer = terms.answer if note.execution != job.execution else None
            scribe.go_on(folder, lambda _: spec.budget, answer)
    else:
        folder = yard.evict(job.assignment.member.run)
        remote.check_out(remote.repo.head())
        launch(spec, remote.repo.root, None, [scribe], name=folder.id, batch=terms.batch)
    result = scribe.hand_over(folder)
    # Where no agent worked there is nothing to keep, and the remote is left as it was.
    if record.exists:
        scribe.conclude(result)
    return result
