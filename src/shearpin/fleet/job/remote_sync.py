"""Push a run's record while the run goes on, and push its branch when it ends.

The record (see `record.py`) is a copy of the run on its repository's remote. An attempt is one worker's
try at the run, and the next attempt resumes from the record. The record's note holds the facts about the
run, such as its result, and the `execution` that wrote it, which is Temporal's id of a batch or a tick.

A tick is one round of a standing loop, which is a spec that repeats.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from shearpin.core import old_causes
from shearpin.core.causes import BY_COMMAND, StopRequest
from shearpin.core.errors import ShearpinError
from shearpin.core.events import (
    Activity,
    AttemptEnded,
    CandidateMeasured,
    Delivered,
    Ended,
    Event,
    ExaminerEnded,
    ExaminerStarted,
    MeasureEvent,
    PairMeasured,
    Resumed,
    StopAsked,
    TurnEnded,
    TurnStarted,
)
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import RunState
from shearpin.core.summary import Run, summarise
from shearpin.fleet import worker_disk
from shearpin.fleet.batch_summary import shorten_run
from shearpin.fleet.job import run_archive
from shearpin.fleet.job.lease import AttemptAbandoned, JobLease
from shearpin.fleet.job.record import RemoteRecord
from shearpin.fleet.job.remote import PUSH_RETRY_PAUSES, RefMovedError, Remote, RemoteFailedError
from shearpin.fleet.protocol import JobMessage
from shearpin.loop import lifecycle
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import notifications
from shearpin.loop.review.branch import deliver, has_work
from shearpin.loop.run_folder import RunFolder
from shearpin.standing.run_history import cap_to_daily_budget
from shearpin.standing.store import LoopStore
from shearpin.system.git.secret_scan import adds_a_secret
from shearpin.system.process import live_runs
from shearpin.system.redactor import Redactor

_PAIR_SAVE_SECONDS = 30
"""While a benchmark is measured, its pairs are pushed at most once in this many seconds."""


class TakenByAnotherBatch(BaseException):
    """Another batch has taken the run over, so this batch must make no further attempt at it."""


class RemoteSync:
    """An observer that pushes a run's record at the key events, and reports the progress to the worker.

    It makes no decision for the run, but it can end the attempt as a crash would.
    """

    def __init__(self, lease: JobLease, remote: Remote, record: RemoteRecord) -> None:
        self._lease, self._remote, self._record = lease, remote, record
        self.redactor = Redactor(
            os.environ, remote.repo.root, notifications.list_secret_urls(lease.job.assignment.spec)
        )
        self.note = record.note.model_copy(update={"execution": lease.job.execution, "result": None})
        if record.note.execution != lease.job.execution:
            # An earlier batch or tick wrote the record. A request to stop that one does not apply to this
            # one.
            self._update_note(stop=None, stop_cause=None)
        self.loop_store: LoopStore | None = None
        self._state: RunState | None = None
        self._is_withheld_cache: dict[str, bool] = {}
        self._pairs_saved_at = 0.0

    def __call__(self, event: Event | Activity, state: RunState) -> None:
        if isinstance(event, Activity):
            return
        self._state = state
        self._lease.check()
        if isinstance(event, StopAsked) and event.cause not in BY_COMMAND:
            # No person asked for this stop, so it may come from a machine that is shutting down. Abandon the
            # attempt, so that the run goes on with another worker.
            if event.cause == "signal":
                raise AttemptAbandoned(f"its process was {event.reason}")
            raise AttemptAbandoned(event.reason)
        end_of_call = AttemptEnded if state.steps[-1].attempts else TurnEnded
        if isinstance(event, end_of_call) and self._was_killed_by_machine(state):
            raise AttemptAbandoned("its turn was cut off")
        # Push the record before an agent starts and before a branch is pushed. If another attempt has taken
        # over the run, this push fails, so this attempt does neither.
        if isinstance(
            event,
            Resumed | ExaminerStarted | ExaminerEnded | TurnStarted | AttemptEnded | TurnEnded | Delivered,
        ):
            self.save()
        elif isinstance(event, MeasureEvent | CandidateMeasured) and self._is_measurement_worth_saving(event):
            self._pairs_saved_at = event.at
            self.save()
        stage = f"turn {len(state.turns)}" if state.turns else "baseline"
        self._lease.send(
            JobMessage(run=self.make_public(summarise(state, "running", cause=None, reason=stage)))
        )

    def _is_measurement_worth_saving(self, event: MeasureEvent | CandidateMeasured) -> bool:
        """Return True if the record should be pushed after this event.

        A conclusion is always pushed, so that no other worker measures that turn again. A single pair is
        pushed only if `_PAIR_SAVE_SECONDS` have passed since a measurement was last pushed.
        """
        measurement = event.event if isinstance(event, CandidateMeasured) else event
        return (
            not isinstance(measurement, PairMeasured) or event.at - self._pairs_saved_at >= _PAIR_SAVE_SECONDS
        )

    def restore(self, spec: Spec) -> RunFolder:
        """Unpack the record's run into a local folder, from which it can be resumed."""
        assert self.note.run
        folder = worker_disk.clear_run_folder(self.note.run)
        files, repo = self._record.read_files(), self._remote.repo
        self._record.unpack_snapshots()
        self._state = run_archive.unpack_journal(
            folder, files, repo, spec, self._lease.job.find_reported_spend(folder.id)
        )
        base = self._state.start.base.commit
        self._remote.check_out(base)
        run_archive.unpack_other_files(folder, files, repo, base)
        # Mark the snapshots that the record lacks as withheld. This clone does not have them, so it cannot push them.
        commits = _list_snapshots(self._state)
        self._is_withheld_cache |= dict.fromkeys(set(commits) - repo.select_present(commits), True)
        return folder

    def resume(
        self, folder: RunFolder, budget: Callable[[Budget], Budget], answer: str | None = None
    ) -> None:
        """Resume a restored run. If a person had stopped it and its worker died before it ended, only record its end."""
        if not self.note.stop:
            lifecycle.resume(folder, budget, answer, [self], cap_to_daily_budget=cap_to_daily_budget)
        elif not folder.load_state().end:
            with RunRecorder(folder, [self]) as recorder:
                deliver(recorder)
                cause = self.note.stop_cause or old_causes.find_stop_cause(self.note.stop)
                recorder.record(Ended(outcome="stopped", cause=cause, reason=self.note.stop))

    def forget_run(self) -> None:
        self._state = None
        self._update_note(run=None, unpushed=False)

    def save(self) -> None:
        """Push the record. If that fails, end the attempt."""
        try:
            self._write_record()
        except RefMovedError:
            with suppress(ShearpinError):
                # Someone else has pushed the record. That is a new batch if it is neither this batch nor the
                # batch that wrote the version which this attempt last saw.
                known_executions = (self.note.execution, self._record.note.execution)
                if self._record.fetch_latest_note().execution not in known_executions:
                    raise TakenByAnotherBatch from None
            raise AttemptAbandoned("another worker has the run") from None
        except Exception as error:
            # Convert the error, because the recorder swallows an observer's `Exception`, and the run would then
            # go on without its record.
            raise AttemptAbandoned(self.redactor.redact(str(error)), remote_failed=True) from None

    def save_before_exit(self) -> None:
        """Push what the interrupted turn has spent since the last heartbeat, unless another attempt has taken over."""
        if (
            self._state
            and self._state.has_called_agent
            and self._record.note.execution == self.note.execution
        ):
            with suppress(ShearpinError, OSError):
                self._state = RunFolder(self._state.start.run).load_state()
                if not self._was_killed_by_machine(self._state):
                    self._write_record()

    def push_branch(self, folder: RunFolder) -> Run:
        """Push the branch of a run that has ended, and return the run as the batch should show it."""
        self._state, run = folder.load_status()
        if not (delivery := self._state.delivery) or not has_work(self._state):
            return self.make_public(run)
        if self._is_withheld(self._state, delivery.commit):
            return self._mark_undelivered(run, "its commits add what looks like a key or a token")
        try:
            if not self._remote.has_commit(delivery.branch, delivery.commit):
                self._remote.push(delivery.commit, f"refs/heads/{delivery.branch}", PUSH_RETRY_PAUSES)
        except (RemoteFailedError, RefMovedError) as error:
            self._update_note(unpushed=True)
            return self._mark_undelivered(run, self.redactor.redact(str(error)))
        self._update_note(unpushed=False, branches=self.note.branches | {run.run: delivery.branch})
        return self.make_public(run)

    def _mark_undelivered(self, run: Run, problem: str) -> Run:
        reason = f"its branch was not pushed: {problem} (the run: {run.outcome}, {run.reason})"
        fields = {"outcome": "error", "cause": "delivery-failed", "reason": reason, "branch": None}
        return self.make_public(run).model_copy(update=fields)

    def save_result(self, result: Run) -> None:
        """Put the result in the record.

        If Temporal never hears that this attempt finished, the next attempt finds the result and repeats
        no work.
        """
        self._update_note(result=result)
        self.save()

    def make_public(self, run: Run) -> Run:
        """Return the run as the batch shows it: with the submitted address, and a branch only if pushed."""
        fields = {"repo": self._lease.job.assignment.member.repo, "branch": self.note.branches.get(run.run)}
        return shorten_run(run.model_copy(update=fields))

    def _find_requested_stop(self, state: RunState) -> StopRequest | None:
        """Return a person's request to stop the run or its standing loop, if there is one."""
        requests = map(live_runs.find_stop, filter(None, (state.start.run, state.start.origin.loop)))
        return next((request for request in requests if request and request.cause in BY_COMMAND), None)

    def _was_killed_by_machine(self, state: RunState) -> bool:
        """Return True if the last turn was killed although no person asked for a stop.

        The end of such a turn is not pushed, so that the next worker repeats the turn.
        """
        last = state.steps[-1]
        was_killed = any(call.end and call.end.ending in ("stopped", "lost") for call in last.calls)
        return was_killed and last.result is None and not self._find_requested_stop(state)

    def _update_note(self, **fields: object) -> None:
        self.note = self.note.model_copy(update=fields)

    def _write_record(self) -> None:
        state = self._state
        files, snapshots, store = {}, [], None
        if state:
            folder = RunFolder(state.start.run)
            files = run_archive.pack_files(folder, state, self.redactor)
            if not self.note.stop and (request := self._find_requested_stop(state)):
                self._update_note(stop=request.reason, stop_cause=request.cause)
            snapshots = [commit for commit in _list_snapshots(state) if not self._is_withheld(state, commit)]
            store = folder.store
        loop_state = self.loop_store.read() if self.loop_store else None
        self._update_note(run=state.start.run if state else None, memory=loop_state)
        self._record.write(self.note, files, snapshots, store)

    def _is_withheld(self, state: RunState, commit: str) -> bool:
        """Return True if a commit must not be pushed, because it adds a secret or an earlier attempt withheld it."""
        if commit not in self._is_withheld_cache:
            base, store = state.start.base.commit, RunFolder(state.start.run).store
            self._is_withheld_cache[commit] = commit != base and adds_a_secret(
                store, self.redactor, base, commit
            )
        return self._is_withheld_cache[commit]


def _list_snapshots(state: RunState) -> list[str]:
    """Return the commit of each step, and those of the candidates, which are the results of parallel attempts."""
    candidates = [commit for step in state.turns for commit in step.list_candidate_commits()]
    return [*(state.snapshot(step.number).commit for step in state.steps), *candidates]
