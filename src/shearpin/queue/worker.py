"""One pass over a queue: taking its rows in turn, and telling what came of them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from shearpin.core.causes import Cause
from shearpin.core.errors import ShearpinError, StoppedError, UsageError
from shearpin.core.events import Activity, Event, Origin, Outcome, Started
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import RunState
from shearpin.core.summary import EXIT_CODES
from shearpin.core.text import counted, one_line
from shearpin.loop import lifecycle
from shearpin.loop.context import RunContext
from shearpin.loop.review.notifications import notify
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import Stop
from shearpin.queue.claims import Claim
from shearpin.queue.row_runs import QueueHalt, ended, halt_after, next_step, spec_for
from shearpin.queue.rows import AWAITING, NEEDS_HUMAN
from shearpin.queue.store import QueueStore
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs

_NEXT = {
    AWAITING: "When you have verified a row, set its State to done or rejected.",
    NEEDS_HUMAN: "To have a row tried again, set its State to todo and leave its Result.",
}


@dataclass(frozen=True)
class QueuePassResult:
    """With `--json` it is shown as the list of its runs."""

    runs: list[RunFolder]
    outcome: Outcome
    """`escalated` when a row needs a person, unless a quota, a stop or an error ended the pass early."""
    cause: Cause | None
    """Why the pass ended early, if it did."""
    summary: str
    """What came of it and what to do next, for a person."""

    @property
    def exit_code(self) -> int:
        return 130 if self.cause == "ctrl-c" else EXIT_CODES[self.outcome]


@dataclass
class QueueWorker:
    """For one shift."""

    spec: Spec
    context: RunContext
    repo: Repository
    board: QueueStore
    stop: Stop
    loop: str | None
    base: str | None
    _runs: list[RunFolder] = field(default_factory=list)
    _states: list[str] = field(default_factory=list)
    _halt: QueueHalt | None = None

    def work(self, allowance: Callable[[], Budget | None]) -> QueuePassResult:
        try:
            while not self._halted() and (claim := self.board.take()):
                try:
                    if (budget := allowance()) is None:
                        break
                    self._handle(claim, budget)
                finally:
                    self.board.let_go(claim)
        except ShearpinError as error:
            if not self._runs:
                raise
            # The runs that there were must still be reported, and 2 would say that no agent was started.
            if isinstance(error, StoppedError):
                self._halt = QueueHalt("stopped", "stop-all", str(error))
            else:
                self._halt = QueueHalt("error", "machine-error", str(error))
        return self._shift()

    def _halted(self) -> bool:
        if self._halt is None and (request := self.stop()):
            self._halt = QueueHalt("stopped", request.cause, request.reason)
        return self._halt is not None

    def _handle(self, claim: Claim, budget: Budget) -> None:
        wording = claim.wordings[0]
        try:
            spec = spec_for(wording, self.spec, self.repo, self.context.cwd).model_copy(
                update={"budget": budget}
            )
        except UsageError as error:
            why = f"Not run: {error}."
            self._report(self.board.post(claim, lambda each: each.ended(False, why)), why)
            for failure in notify(self.spec, f"{NEEDS_HUMAN}: {one_line(wording.goal, 80)}", why):
                self.context.tell(failure)
            return
        if self._halted():
            return

        def mark(news: Event | Activity, _: RunState) -> None:
            if isinstance(news, Started):
                # A stop that came before the run was on record did not reach it.
                if self.stop() and (live := live_runs.registered(news.run)):
                    live_runs.stop(live)
                self.board.post(claim, lambda each: each.started(news.run))

        origin = Origin(loop=self.loop, row=one_line(wording.goal))
        folder = lifecycle.start(
            spec,
            self.context.with_first_observer(mark),
            origin=origin,
            base=self.base,
            leave_out=[self.board.path],
        )
        self._runs.append(folder)
        state, run = folder.look()
        self._halt = halt_after(state, run, own_check=spec.done != self.spec.done)
        self._report(self.board.post(claim, lambda each: ended(each, run)), next_step(run))

    def _report(self, claim: Claim, more: str) -> None:
        self._states.append(claim.state)
        self.context.tell(f"{one_line(claim.wordings[0].goal, 60)}: {claim.state}. {one_line(more, 600)}")

    def _shift(self) -> QueuePassResult:
        states, halt = Counter([*self._states, *self.board.recovered]), self._halt
        tally = ", ".join(f"{counted(count, 'row')} `{state}`" for state, count in sorted(states.items()))
        lines = [f"{self.board.name}: {tally or 'no row was taken'}."]
        lines += [_NEXT[state] for state in sorted(states)]
        lines += [f"The other rows stay open: {halt.reason}"] if halt else []
        outcome: Outcome = halt.outcome if halt else "escalated" if states[NEEDS_HUMAN] else "passed"
        return QueuePassResult(self._runs, outcome, halt.cause if halt else None, "\n".join(lines))
