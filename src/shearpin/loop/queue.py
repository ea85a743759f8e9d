"""The document queue: a run for each open row of a Markdown table."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.auditing.audit import audit
from shearpin.core.errors import ShearpinError, StoppedError, UsageError
from shearpin.core.events import Activity, Event, Origin, Started
from shearpin.core.queue_claims import Claim
from shearpin.core.queue_rows import AWAITING, NEEDS_HUMAN, Wording
from shearpin.core.spec import QUEUE_GOAL, Budget, Check, Spec
from shearpin.core.state import State
from shearpin.core.summary import EXIT_CODES, Run
from shearpin.core.text import counted, one_line
from shearpin.judging import terms
from shearpin.loop import session
from shearpin.loop.ledger import Observer
from shearpin.loop.notifying import notify
from shearpin.loop.queue_board import Board, ended
from shearpin.loop.runs import RunFolder
from shearpin.system import stopping
from shearpin.system.repository import Repository


@dataclass(frozen=True)
class Shift:
    """One pass over the queue. With `--json` it is shown as the list of its runs."""

    runs: list[RunFolder]
    exit_code: int
    """0, or 4 when a row needs a person. Or what ended the pass early: 3 a quota, 5 or 130 a stop, 6 an error."""
    summary: str
    """What came of it and what to do next, for a person."""


def work(
    spec: Spec,
    cwd: Path,
    own: Sequence[Agent] | None,
    observers: Sequence[Observer],
    *,
    tell: Callable[[str], None] = lambda _: None,
    allowance: Callable[[], Budget | None] | None = None,
    loop: str | None = None,
) -> Shift:
    """Work through the open rows, and return when there are none.

    `tell` gets a line about each row. A standing `loop` calls this whenever `is_due`. Its `allowance` is asked
    before each row, and gives the budget for that row's run, or None to leave the rest for later.
    """
    if spec.plan:
        raise UsageError("[plan] cannot go with [queue]; plan a feature in a run of its own")
    stopping.refuse_if_latched()
    repo = Repository.around(cwd)
    session.check_paths(spec, repo, repo.subfolder(cwd))
    shift = _Pass(spec, cwd, repo, own, observers, tell, loop)
    try:
        while shift.halt is None and (claim := shift.board.take()):
            try:
                if (budget := allowance() if allowance else spec.budget) is None:
                    break
                shift.handle(claim, budget)
            finally:
                shift.board.give_up(claim)
    except ShearpinError as error:
        if not shift.runs:
            raise
        # The runs that there were must still be reported, and 2 would say that no agent was started.
        shift.halt = EXIT_CODES["stopped" if isinstance(error, StoppedError) else "error"], str(error)
    return shift.result()


def is_due(spec: Spec, cwd: Path) -> bool:
    """Whether a row waits for the loop, which its own writes never bring about. Cheap enough to poll."""
    try:
        return Board(_document(spec, cwd), "", lambda _: None).is_due()
    except UsageError:
        return False  # A person is in the middle of an edit or a save.


class _Pass:
    def __init__(
        self,
        spec: Spec,
        cwd: Path,
        repo: Repository,
        own: Sequence[Agent] | None,
        observers: Sequence[Observer],
        tell: Callable[[str], None],
        loop: str | None,
    ) -> None:
        assert spec.queue
        self._spec, self._cwd, self._repo, self._own = spec, cwd, repo, own
        self._observers, self._tell, self._loop = observers, tell, loop
        self._path, self._name = _document(spec, cwd), spec.queue.file
        self._states: Counter[str] = Counter()
        self.board = Board(self._path, self._name, tell)
        self.runs: list[RunFolder] = []
        self.halt: tuple[int, str] | None = None
        """The exit code and the cause, once no other row should be taken."""

    def handle(self, claim: Claim, budget: Budget) -> None:
        wording = claim.wordings[0]
        try:
            spec = self._spec_for(wording).model_copy(update={"budget": budget})
        except UsageError as error:
            why = f"Not run: {error}."
            self._report(self.board.post(claim, lambda each: each.ended(False, why)), why)
            for failure in notify(self._spec, f"{NEEDS_HUMAN}: {one_line(wording.goal, 80)}", why):
                self._tell(failure)
            return

        def mark(news: Event | Activity, _: State) -> None:
            if isinstance(news, Started):
                self.board.post(claim, lambda each: each.started(news.run))

        origin = Origin(loop=self._loop, row=one_line(wording.goal))
        observers = [mark, *self._observers]
        folder = session.start(spec, self._cwd, self._own, observers, origin=origin, leave_out=[self._path])
        self.runs.append(folder)
        state, run = folder.look()
        self.halt = _halt(state, run, own_check=spec.done != self._spec.done)
        self._report(self.board.post(claim, lambda each: ended(each, run)), _sequel(run))

    def result(self) -> Shift:
        passed, stuck = self._states[AWAITING], self._states[NEEDS_HUMAN]
        said = [f"{counted(passed, 'row')} {AWAITING}"] * bool(passed) + [f"{stuck} for a person"] * bool(
            stuck
        )
        lines = [f"{self._name}: {', '.join(said) or 'no row was taken'}."]
        lines += ["When you have verified a row, set its State to done or rejected."] * bool(passed)
        lines += ["To have a row tried again, set its State to todo and leave its Result."] * bool(stuck)
        lines += [f"The other rows stay open: {self.halt[1]}"] if self.halt else []
        code = self.halt[0] if self.halt else EXIT_CODES["escalated" if stuck else "passed"]
        return Shift(self.runs, code, "\n".join(lines))

    def _spec_for(self, wording: Wording) -> Spec:
        """Raises `UsageError` for a row that must not be run."""
        spec, repo, folder = self._spec, self._repo, self._repo.subfolder(self._cwd)
        done = tuple(Check(run=command) for command in wording.commands()) or spec.done
        if not done:
            raise UsageError(
                "it has no Check, and the spec has no `done`; add a command that can tell it is solved"
            )
        goal = wording.goal + ("" if spec.goal == QUEUE_GOAL else f"\n\nThe queue's goal: {spec.goal}")
        spec = spec.model_copy(update={"goal": goal, "done": done})
        terms.settle(spec, repo.root, folder)
        if errors := [finding for finding in audit(spec, self._cwd).findings if finding.severity == "error"]:
            raise UsageError("; ".join(f"{each.rule}: {each.message.rstrip('.')}" for each in errors))
        return spec.model_copy(
            update={"protect": (*spec.protect, *terms.queue_patterns(spec, repo.root, folder))}
        )

    def _report(self, claim: Claim, sequel: str) -> None:
        self._states[claim.state] += 1
        self._tell(f"{one_line(claim.wordings[0].goal, 60)}: {claim.state}. {one_line(sequel, 600)}")


def _document(spec: Spec, cwd: Path) -> Path:
    assert spec.queue
    return cwd / os.path.expanduser(spec.queue.file)


def _sequel(run: Run) -> str:
    if run.outcome != "passed":
        return f"{run.reason.rstrip('.')}; see `shearpin report {run.run}`."
    if not run.branch:
        return "Its check passes already, so nothing was changed."
    return f"`shearpin report {run.run} --diff` shows the change, and `shearpin accept {run.run}` applies it."


def _halt(state: State, run: Run, own_check: bool) -> tuple[int, str] | None:
    """What would end every other row's run in the same way ends the pass."""
    if run.outcome == "stopped" or stopping.was_stopped(run.run):
        reason = run.reason if run.outcome == "stopped" else stopping.BY_STOP
        return 130 if reason == stopping.BY_CTRL_C else EXIT_CODES["stopped"], reason
    baseline = state.steps[0].verdict
    bad_row = own_check and baseline and any(check.unusable for check in baseline.checks)
    if (run.outcome == "error" and not bad_row) or (run.outcome == "exhausted" and run.resets_at):
        return EXIT_CODES[run.outcome], run.reason
    return None
