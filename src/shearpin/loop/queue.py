"""The document queue: a run for each open row of a Markdown table."""

import os
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.core.errors import ShearpinError, StoppedError, UsageError
from shearpin.core.events import Activity, Event, Origin, Started
from shearpin.core.queue_claims import Claim
from shearpin.core.queue_rows import AWAITING, NEEDS_HUMAN
from shearpin.core.spec import Budget, Spec
from shearpin.core.state import State
from shearpin.core.summary import EXIT_CODES
from shearpin.core.text import counted, one_line
from shearpin.loop import session
from shearpin.loop.ledger import Observer
from shearpin.loop.notifying import notify
from shearpin.loop.queue_board import Board
from shearpin.loop.queue_runs import Halt, ended, halt_after, sequel, spec_for
from shearpin.loop.runs import RunFolder
from shearpin.loop.supervision import Stop, stoppable
from shearpin.system import home, stopping
from shearpin.system.files import remove
from shearpin.system.repository import Repository

_NEXT = {
    AWAITING: "When you have verified a row, set its State to done or rejected.",
    NEEDS_HUMAN: "To have a row tried again, set its State to todo and leave its Result.",
}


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
    base: str | None = None,
) -> Shift:
    """Work through the open rows, and return when there are none.

    `tell` gets a line about each row. A standing `loop` calls this at each tick. Its `allowance` is asked
    before each row, and gives the budget for that row's run, or None to leave the rest for later.
    Each run starts from the commit `base`, or else from the user's files.
    """
    stopping.refuse_if_latched()
    repo = Repository.around(cwd)
    session.check_paths(spec, repo, repo.subfolder(cwd))
    with _heeding(repo, loop) as stop:
        return _Pass(spec, cwd, repo, own, observers, tell, stop, loop, base).go(
            allowance or (lambda: spec.budget)
        )


def is_due(spec: Spec, cwd: Path) -> bool:
    """Whether a row waits for the loop, which its own writes never bring about."""
    return _board(spec, cwd, lambda _: None).is_due()


def _board(spec: Spec, cwd: Path, tell: Callable[[str], None]) -> Board:
    assert spec.queue
    return Board(cwd / os.path.expanduser(spec.queue.file), spec.queue.file, tell)


@contextmanager
def _heeding(repo: Repository, loop: str | None) -> Iterator[Stop]:
    """So that `stop` finds the queue between two runs. A standing loop is on record already."""
    name = loop or f"loop-queue-{secrets.token_hex(2)}"
    with stoppable([name]) as stop, ExitStack() as stack:
        if loop is None:
            Path(home.home()).mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder := RunFolder(name).path).mkdir(parents=True, exist_ok=True)
            stack.callback(remove, folder)
            stack.enter_context(stopping.on_record(name, str(repo.root)))
        yield stop


class _Pass:
    def __init__(
        self,
        spec: Spec,
        cwd: Path,
        repo: Repository,
        own: Sequence[Agent] | None,
        observers: Sequence[Observer],
        tell: Callable[[str], None],
        stop: Stop,
        loop: str | None,
        base: str | None,
    ) -> None:
        self._spec, self._cwd, self._repo, self._own, self._base = spec, cwd, repo, own, base
        self._observers, self._tell, self._stop, self._loop = observers, tell, stop, loop
        self._board = _board(spec, cwd, tell)
        self._runs: list[RunFolder] = []
        self._states: list[str] = []
        self._halt: Halt | None = None

    def go(self, allowance: Callable[[], Budget | None]) -> Shift:
        try:
            while not self._halted() and (claim := self._board.take()):
                try:
                    if (budget := allowance()) is None:
                        break
                    self._handle(claim, budget)
                finally:
                    self._board.give_up(claim)
        except ShearpinError as error:
            if not self._runs:
                raise
            # The runs that there were must still be reported, and 2 would say that no agent was started.
            self._halt = Halt("stopped" if isinstance(error, StoppedError) else "error", str(error))
        return self._shift()

    def _halted(self) -> bool:
        if self._halt is None and (reason := self._stop()):
            self._halt = Halt("stopped", reason)
        return self._halt is not None

    def _handle(self, claim: Claim, budget: Budget) -> None:
        wording = claim.wordings[0]
        try:
            spec = spec_for(wording, self._spec, self._repo, self._cwd).model_copy(update={"budget": budget})
        except UsageError as error:
            why = f"Not run: {error}."
            self._report(self._board.post(claim, lambda each: each.ended(False, why)), why)
            for failure in notify(self._spec, f"{NEEDS_HUMAN}: {one_line(wording.goal, 80)}", why):
                self._tell(failure)
            return
        if self._halted():
            return

        def mark(news: Event | Activity, _: State) -> None:
            if isinstance(news, Started):
                # A stop that came before the run was on record did not reach it.
                if self._stop() and (live := stopping.registered(news.run)):
                    stopping.stop(live)
                self._board.post(claim, lambda each: each.started(news.run))

        origin, observers = Origin(loop=self._loop, row=one_line(wording.goal)), [mark, *self._observers]
        folder = session.start(
            spec,
            self._cwd,
            self._own,
            observers,
            origin=origin,
            base=self._base,
            leave_out=[self._board.path],
        )
        self._runs.append(folder)
        state, run = folder.look()
        self._halt = halt_after(state, run, own_check=spec.done != self._spec.done)
        self._report(self._board.post(claim, lambda each: ended(each, run)), sequel(run))

    def _report(self, claim: Claim, more: str) -> None:
        self._states.append(claim.state)
        self._tell(f"{one_line(claim.wordings[0].goal, 60)}: {claim.state}. {one_line(more, 600)}")

    def _shift(self) -> Shift:
        states, halt = Counter([*self._states, *self._board.recovered]), self._halt
        tally = ", ".join(f"{counted(count, 'row')} `{state}`" for state, count in sorted(states.items()))
        lines = [f"{self._board.name}: {tally or 'no row was taken'}."]
        lines += [_NEXT[state] for state in sorted(states)]
        lines += [f"The other rows stay open: {halt.reason}"] if halt else []
        outcome = halt.outcome if halt else "escalated" if states[NEEDS_HUMAN] else "passed"
        code = 130 if halt and halt.reason == stopping.BY_CTRL_C else EXIT_CODES[outcome]
        return Shift(self._runs, code, "\n".join(lines))
