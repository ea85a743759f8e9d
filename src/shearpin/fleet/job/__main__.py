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
from shearpin.fleet.batch_summary import ended
from shearpin.fleet.job import single_run
from shearpin.fleet.job.lease import Abandoned, JobLease
from shearpin.fleet.job.record import RemoteRecord
from shearpin.fleet.job.remote import Remote, Unreachable
from shearpin.fleet.job.remote_sync import RemoteSync, TakenByAnotherBatch
from shearpin.fleet.protocol import JobMessage, JobStart
from shearpin.loop.stop_signals import keeper_lease
from shearpin.system.process import live_runs
from shearpin.system.process.keeper import Keeper
from shearpin.system.redactor import Redactor


def main() -> None:
    gc.set_threshold(20_000)
    lease = JobLease()
    keeper_lease.set(min(lease.job.assignment.lease, keeper_lease.get()))
    with worker_disk.attempt_folder() as folder, closing(Keeper(lambda: None)) as keeper:
        lease.send(_attempt(lease, folder, keeper))


def _attempt(lease: JobLease, folder: Path, keeper: Keeper) -> JobMessage:
    def stop() -> StopRequest | None:
        return lease.stop or (BY_LATCH if live_runs.is_latched() else None)

    job, scribe, keys = lease.job, None, Redactor(os.environ, folder)
    try:
        with lease:
            remote = Remote(job.assignment.member.repo, folder, keeper, stop)
            remote.clone()
            record = RemoteRecord(remote, job.assignment.terms.series, job.secret)
            scribe = RemoteSync(lease, remote, record)
            if not job.assignment.spec.repeat:
                return JobMessage(run=single_run.pursue(job, remote, record, scribe))
            from shearpin.fleet.job import standing_tick

            return JobMessage(run=standing_tick.tick(job, remote, record, scribe))
    except Abandoned as why:
        if scribe and not why.strike:
            scribe.part()
        return JobMessage(again=str(why), strike=why.strike)
    except TakenByAnotherBatch:
        return JobMessage(
            run=_ended(job, "stopped", "taken-over", "another batch of the same spec has taken this run over")
        )
    except Unreachable as error:
        return JobMessage(again=keys.redact(str(error)), strike=True)
    except StoppedError as error:
        request = stop() or StopRequest("keeper", str(error))
        return JobMessage(run=_ended(job, "stopped", request.cause, request.reason))
    except (ShearpinError, OSError) as error:
        return JobMessage(run=_ended(job, "error", "machine-error", one_line(keys.redact(str(error)), 1000)))


def _ended(job: JobStart, outcome: Outcome, cause: Cause, reason: str) -> Run:
    return ended(job.seen, job.assignment.terms, job.assignment.member, time.time(), outcome, cause, reason)


if __name__ == "__main__":
    main()
