"""Keeping the remote up with a run as it goes, and handing over its branch when it ends."""

import os
from collections.abc import Callable
from contextlib import suppress

from shearpin.core import old_causes
from shearpin.core.causes import BY_COMMAND, StopRequest
from shearpin.core.errors import ShearpinError
from shearpin.core.events import Activity, Delivered, Ended, Event, Resumed, StopAsked, TurnEnded, TurnStarted
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import RunState
from shearpin.core.summary import Run, summarise
from shearpin.fleet import worker_disk
from shearpin.fleet.batch_summary import abridged
from shearpin.fleet.job import run_archive
from shearpin.fleet.job.lease import Abandoned, JobLease
from shearpin.fleet.job.record import RemoteRecord
from shearpin.fleet.job.remote import PAUSES, Overtaken, Remote, Unreachable
from shearpin.fleet.protocol import JobMessage
from shearpin.loop import lifecycle
from shearpin.loop.recorder import RunRecorder
from shearpin.loop.review import notifications
from shearpin.loop.review.branch import deliver, has_work
from shearpin.loop.run_folder import RunFolder
from shearpin.standing.run_history import within_day
from shearpin.standing.store import LoopStore
from shearpin.system.git.secret_scan import adds_a_secret
from shearpin.system.process import live_runs
from shearpin.system.redactor import Redactor


class TakenByAnotherBatch(BaseException):
    """Another batch has the run, so no further attempt of this one should take it back."""


class RemoteSync:
    """An observer that can end an attempt, though never decide its run: it does so as a crash would."""

    def __init__(self, lease: JobLease, remote: Remote, record: RemoteRecord) -> None:
        self._lease, self._remote, self._record = lease, remote, record
        self.keys = Redactor(os.environ, remote.repo.root, notifications.secrets(lease.job.assignment.spec))
        self.note = record.note.model_copy(update={"execution": lease.job.execution, "result": None})
        if record.note.execution != lease.job.execution:
            self._note(stop=None, stop_cause=None)
        self.book: LoopStore | None = None
        self._state: RunState | None = None
        self._leaks: dict[str, bool] = {}

    def __call__(self, news: Event | Activity, state: RunState) -> None:
        if isinstance(news, Activity):
            return
        self._state = state
        self._lease.check()
        if isinstance(news, StopAsked) and news.cause not in BY_COMMAND:
            # Any other stop is a signal, as from a machine that is shutting down, and the run goes on elsewhere.
            raise Abandoned(f"its process was {news.reason}" if news.cause == "signal" else news.reason)
        if isinstance(news, TurnEnded) and self._is_cut_off(state):
            raise Abandoned("its turn was cut off")
        # Before an agent starts and before a branch is pushed, so that an attempt that was overtaken does neither.
        if isinstance(news, Resumed | TurnStarted | TurnEnded | Delivered):
            self.save()
        doing = f"turn {len(state.turns)}" if state.turns else "baseline"
        self._lease.send(JobMessage(run=self.public(summarise(state, "running", None, doing))))

    def restore(self, spec: Spec) -> RunFolder:
        """The run on record, as a local one that can be resumed."""
        assert self.note.run
        folder, files, repo = worker_disk.evict(self.note.run), self._record.files(), self._remote.repo
        self._record.unpack_snapshots()
        self._state = run_archive.unpack_journal(folder, files, repo, spec, self._lease.job.heard(folder.id))
        self._remote.check_out(base := self._state.start.base.commit)
        run_archive.unpack_rest(folder, files, repo, base)
        commits = _snapshots(self._state)
        self._leaks |= dict.fromkeys(set(commits) - repo.present(commits), True)
        return folder

    def go_on(self, folder: RunFolder, budget: Callable[[Budget], Budget], answer: str | None = None) -> None:
        """Resume a restored run, unless it was stopped and only its worker's death kept it from ending."""
        if not self.note.stop:
            lifecycle.resume(folder, budget, answer, [self], within_day=within_day)
        elif not folder.state().end:
            with RunRecorder(folder, [self]) as ledger:
                deliver(ledger)
                cause = self.note.stop_cause or old_causes.find_stop_cause(self.note.stop)
                ledger.record(Ended(outcome="stopped", cause=cause, reason=self.note.stop))

    def forget_run(self) -> None:
        self._state = None
        self._note(run=None, unpushed=False)

    def save(self) -> None:
        try:
            self._write()
        except Overtaken:
            with suppress(ShearpinError):
                if self._record.latest().execution not in (self.note.execution, self._record.note.execution):
                    raise TakenByAnotherBatch from None
            raise Abandoned("another worker has the run") from None
        except Exception as error:
            # The ledger would swallow it, and the run go on with no fence.
            raise Abandoned(self.keys.redact(str(error)), strike=True) from None

    def part(self) -> None:
        """What the cut turn has spent since the last heartbeat, if no one has taken over yet."""
        if self._state and self._state.turns and self._record.note.execution == self.note.execution:
            with suppress(ShearpinError, OSError):
                self._state = RunFolder(self._state.start.run).state()
                if not self._is_cut_off(self._state):
                    self._write()

    def hand_over(self, folder: RunFolder) -> Run:
        """Push the branch of a run that has ended."""
        self._state, run = folder.look()
        if not (delivery := self._state.delivery) or not has_work(self._state):
            return self.public(run)
        if self._leaks_in(self._state, delivery.commit):
            return self._undelivered(run, "its commits add what looks like a key or a token")
        try:
            if not self._remote.holds(delivery.branch, delivery.commit):
                self._remote.push(delivery.commit, f"refs/heads/{delivery.branch}", PAUSES)
        except (Unreachable, Overtaken) as error:
            self._note(unpushed=True)
            return self._undelivered(run, self.keys.redact(str(error)))
        self._note(unpushed=False, branches=self.note.branches | {run.run: delivery.branch})
        return self.public(run)

    def _undelivered(self, run: Run, why: str) -> Run:
        reason = f"its branch was not pushed: {why} (the run: {run.outcome}, {run.reason})"
        facts = {"outcome": "error", "cause": "delivery-failed", "reason": reason, "branch": None}
        return self.public(run).model_copy(update=facts)

    def conclude(self, result: Run) -> None:
        """So that an attempt after this one, should the server not hear of it, does nothing again."""
        self._note(result=result)
        self.save()

    def public(self, run: Run) -> Run:
        """A branch is named only once it is on the remote."""
        facts = {"repo": self._lease.job.assignment.member.repo, "branch": self.note.branches.get(run.run)}
        return abridged(run.model_copy(update=facts))

    def _asked_for(self, state: RunState) -> StopRequest | None:
        """The stop that a person has asked of the run, or of its loop."""
        requests = map(live_runs.find_stop, filter(None, (state.start.run, state.start.origin.loop)))
        return next((request for request in requests if request and request.cause in BY_COMMAND), None)

    def _is_cut_off(self, state: RunState) -> bool:
        """The machine ended the last turn. That end stays off the record, so the next worker takes it again."""
        last = state.steps[-1]
        cut = last.end is not None and last.end.ending in ("stopped", "lost")
        return cut and last.result is None and not self._asked_for(state)

    def _note(self, **facts: object) -> None:
        self.note = self.note.model_copy(update=facts)

    def _write(self) -> None:
        state, files, snapshots, store = self._state, {}, [], None
        if state:
            folder = RunFolder(state.start.run)
            files = run_archive.packed(folder, state, self.keys)
            if not self.note.stop and (request := self._asked_for(state)):
                self._note(stop=request.reason, stop_cause=request.cause)
            snapshots = [commit for commit in _snapshots(state) if not self._leaks_in(state, commit)]
            store = folder.store
        memory = self.book.read() if self.book else None
        self._note(run=state and state.start.run, memory=memory)
        self._record.write(self.note, files, snapshots, store)

    def _leaks_in(self, state: RunState, commit: str) -> bool:
        if commit not in self._leaks:
            base, store = state.start.base.commit, RunFolder(state.start.run).store
            self._leaks[commit] = commit != base and adds_a_secret(store, self.keys, base, commit)
        return self._leaks[commit]


def _snapshots(state: RunState) -> list[str]:
    return [state.snapshot(step.number).commit for step in state.steps]
