"""Run one job. A worker starts this as `python -m shearpin.fleet.job`, and talks to it on standard input and output."""

import gc
import os
import time
from contextlib import closing
from pathlib import Path

from shearpin.core.causes import BY_LATCH, Cause, StopRequest
from shearpin.core.errors import ShearpinError, StoppedError
from shearpin.core.events import Outcome
from shearpin.core.summary import Run
from shearpin.core.text import one_line
from shearpin.fleet import worker_disk
from shearpin.fleet.batch_summary import mark_ended
from shearpin.fleet.job import single_run
from shearpin.fleet.job.lease import AttemptAbandoned, JobLease
from shearpin.fleet.job.record import RemoteRecord
from shearpin.fleet.job.remote import Remote, RemoteFailedError
from shearpin.fleet.job.remote_sync import RemoteSync, TakenByAnotherBatch
from shearpin.fleet.protocol import JobMessage, JobStart
from shearpin.loop.stop_signals import keeper_lease
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import Keeper
from shearpin.system.redactor import Redactor


def main() -> None:
    # Collect garbage less often than by default, which saves time while the many modules load.
    gc.set_threshold(20_000)
    lease = JobLease()
    # If this process freezes, its keeper, the separate process that owns the agent, must kill the agent before
    # another worker takes over the run.
    keeper_lease.set(min(lease.job.assignment.lease, keeper_lease.get()))
    with (
        worker_disk.hold_attempt_folder() as folder,
        closing(Keeper(is_stop_requested=lambda: None)) as keeper,
    ):
        lease.send(_run_attempt(lease, folder, keeper))


def _run_attempt(lease: JobLease, folder: Path, keeper: Keeper) -> JobMessage:
    def find_stop() -> StopRequest | None:
        if not lease.stop and live_runs.is_latched():
            return BY_LATCH
        return lease.stop

    job = lease.job
    sync = None
    redactor = Redactor(os.environ, folder)
    try:
        with lease:
            remote = Remote(job.assignment.member.repo, folder, keeper, find_stop)
            remote.clone()
            # The record is the run's saved state on the remote. All batches of one spec share a `series`, and
            # so share the record.
            record = RemoteRecord(remote, job.assignment.terms.series, job.secret)
            sync = RemoteSync(lease, remote, record)
            if not job.assignment.spec.repeat:
                return JobMessage(run=single_run.start_or_resume(job, remote, record, sync))
            from shearpin.fleet.job import standing_tick

            return JobMessage(run=standing_tick.run_tick(job, remote, record, sync))
    except AttemptAbandoned as abandoned:
        if sync and not abandoned.remote_failed:
            sync.save_before_exit()
        return JobMessage(retry_reason=str(abandoned), remote_failed=abandoned.remote_failed)
    except TakenByAnotherBatch:
        return JobMessage(
            run=_end_run(
                job, "stopped", "taken-over", "another batch of the same spec has taken this run over"
            )
        )
    except RemoteFailedError as error:
        return JobMessage(retry_reason=redactor.redact(str(error)), remote_failed=True)
    except StoppedError as error:
        request = find_stop() or StopRequest("keeper", str(error))
        return JobMessage(run=_end_run(job, "stopped", request.cause, request.reason))
    except (ShearpinError, OSError) as error:
        return JobMessage(
            run=_end_run(job, "error", "machine-error", one_line(redactor.redact(str(error)), 1000))
        )


def _end_run(job: JobStart, outcome: Outcome, cause: Cause, reason: str) -> Run:
    return mark_ended(
        job.last_known_run, job.assignment.terms, job.assignment.member, time.time(), outcome, cause, reason
    )


if __name__ == "__main__":
    main()
