"""This module makes one pass over a queue. It takes the open rows one by one, runs each, and reports the results."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from shearpin.core.causes import Cause
from shearpin.core.errors import ShearpinError, StoppedError, UsageError
from shearpin.core.events import Activity, Event, Origin, Outcome, Started
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import RunState
from shearpin.core.summary import EXIT_CODES
from shearpin.core.text import format_count, one_line
from shearpin.loop import lifecycle
from shearpin.loop.context import RunContext
from shearpin.loop.review.notifications import notify
from shearpin.loop.run_folder import RunFolder
from shearpin.loop.stop_signals import StopFinder
from shearpin.queue.claims import Claim
from shearpin.queue.row_runs import QueueHalt, end_claim, find_halt, make_row_spec, suggest_next_step
from shearpin.queue.rows import AWAITING, NEEDS_HUMAN
from shearpin.queue.store import QueueStore
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs

_NEXT_STEPS = {
    AWAITING: "When you have verified a row, set its State to done or rejected.",
    NEEDS_HUMAN: "To have a row tried again, set its State to todo and leave its Result.",
}


@dataclass(frozen=True)
class QueuePassResult:
    """The result of one pass over a queue. With `--json`, it is shown as the list of its runs."""

    runs: list[RunFolder]
    outcome: Outcome
    """The outcome is `escalated` if a row needs a person, unless a quota, a stop or an error ended the pass early."""
    cause: Cause | None
    """Why the pass ended early, if it did."""
    summary: str
    """A message for the user that says what happened and what to do next."""

    @property
    def exit_code(self) -> int:
        if self.cause == "ctrl-c":
            return 130  # Shells use this status for a command that Ctrl-C ended.
        return EXIT_CODES[self.outcome]


@dataclass
class QueueWorker:
    """Makes one pass over a queue."""

    spec: Spec
    context: RunContext
    repo: Repository
    store: QueueStore
    find_stop: StopFinder
    loop: str | None
    """The id of the standing loop, if this pass is part of one of its ticks."""
    base: str | None
    """The commit that each run starts from, or None to start from the user's files."""
    _runs: list[RunFolder] = field(default_factory=list)
    _states: list[str] = field(default_factory=list)
    _halt: QueueHalt | None = None

    def run_pass(self, make_budget: Callable[[], Budget | None]) -> QueuePassResult:
        """Run the open rows. `make_budget` gives each row's budget, or None to leave the remaining rows for later."""
        try:
            while not self._should_halt() and (claim := self.store.claim_next_row()):
                try:
                    if (budget := make_budget()) is None:
                        break
                    self._run_row(claim, budget)
                finally:
                    self.store.release_claim(claim)
        except ShearpinError as error:
            if not self._runs:
                raise
            # Do not re-raise: earlier rows have run and must be reported, and exit code 2 promises that no
            # agent was started.
            if isinstance(error, StoppedError):
                self._halt = QueueHalt("stopped", "stop-all", str(error))
            else:
                self._halt = QueueHalt("error", "machine-error", str(error))
        return self._make_result()

    def _should_halt(self) -> bool:
        if self._halt is None and (request := self.find_stop()):
            self._halt = QueueHalt("stopped", request.cause, request.reason)
        return self._halt is not None

    def _run_row(self, claim: Claim, budget: Budget) -> None:
        # The first wording is the row's text when it was taken. Any others are edits that people made since.
        wording = claim.wordings[0]
        try:
            spec = make_row_spec(wording, self.spec, self.repo, self.context.cwd).model_copy(
                update={"budget": budget}
            )
        except UsageError as error:
            why = f"Not run: {error}."
            self._report(
                self.store.update_claim(claim, lambda stored: stored.mark_ended(passed=False, message=why)),
                why,
            )
            for failure in notify(self.spec, f"{NEEDS_HUMAN}: {one_line(wording.goal, 80)}", why):
                self.context.print_line(failure)
            return
        if self._should_halt():
            return

        def on_event(event: Event | Activity, _: RunState) -> None:
            if isinstance(event, Started):
                # A stop that came before the run was registered did not reach it, so pass it on.
                if self.find_stop() and (live := live_runs.find_live_run(event.run)):
                    live_runs.stop(live)
                self.store.update_claim(claim, lambda stored: stored.mark_started(event.run))

        origin = Origin(loop=self.loop, row=one_line(wording.goal))
        folder = lifecycle.start(
            spec,
            self.context.with_first_observer(on_event),
            origin=origin,
            base=self.base,
            leave_out=[self.store.path],
        )
        self._runs.append(folder)
        state, run = folder.load_status()
        self._halt = find_halt(state, run, has_own_check=spec.done != self.spec.done)
        self._report(
            self.store.update_claim(claim, lambda stored: end_claim(stored, run)), suggest_next_step(run)
        )

    def _report(self, claim: Claim, detail: str) -> None:
        self._states.append(claim.state)
        self.context.print_line(
            f"{one_line(claim.wordings[0].goal, 60)}: {claim.state}. {one_line(detail, 600)}"
        )

    def _make_result(self) -> QueuePassResult:
        # Also count the rows that a dead process had left running, and that the store has now given a State.
        states = Counter([*self._states, *self.store.recovered_states])
        tally = ", ".join(
            f"{format_count(count, 'row')} `{state}`" for state, count in sorted(states.items())
        )
        lines = [f"{self.store.name}: {tally or 'no row was taken'}."]
        lines += [_NEXT_STEPS[state] for state in sorted(states)]
        outcome: Outcome = "passed"
        cause = None
        if self._halt:
            lines.append(f"The other rows stay open: {self._halt.reason}")
            outcome, cause = self._halt.outcome, self._halt.cause
        elif states[NEEDS_HUMAN]:
            outcome = "escalated"
        return QueuePassResult(self._runs, outcome, cause, "\n".join(lines))
