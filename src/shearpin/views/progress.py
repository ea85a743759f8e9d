"""This module shows a run as it goes: a line for each event and, on a terminal, a live panel below the lines."""

import math
import time
from types import TracebackType

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from shearpin.core.decisions.budget import get_cost_against_limit
from shearpin.core.durations import format_duration
from shearpin.core.events import Activity, AttemptsStarted, Event, ExaminerStarted, TurnEnded, TurnStarted
from shearpin.core.state import RunState
from shearpin.core.text import one_line
from shearpin.views import measure, phrases
from shearpin.views.lines import format_event, format_line


def _describe_phase(state: RunState) -> str:
    if state.waiting:
        seconds_left = max(state.waiting.until - time.time(), 0)
        return f"Waiting {format_duration(math.ceil(seconds_left))}"
    if state.turns:
        return f"Turn {state.turns_used} of {state.spec.budget.max_turns}"
    if state.exam.calls:
        return "Exam"
    return "Baseline"


def _describe_spend(state: RunState, elapsed: float) -> str:
    """Describe the time, cost and tokens spent, each against its limit if one applies."""
    budget, usage = state.spec.budget, state.usage
    parts = [f"{format_duration(round(elapsed))} of {format_duration(budget.max_time)}"]
    if usage.cost is not None:
        cost = phrases.describe_cost(usage)
        # Show the limit only if all of the cost counts against it.
        if get_cost_against_limit(budget, state) == usage.cost:
            cost += f" of ${budget.max_cost:,.2f}"
        parts.append(cost)
    if usage.tokens is not None:
        tokens = f"{usage.tokens:,}"
        if budget.max_tokens:
            tokens += f" of {budget.max_tokens:,}"
        parts.append(f"{tokens} tokens")
    return "   ".join(parts)


class ProgressDisplay:
    """An observer of a run. The run calls it with each event and the state after that event."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._state: RunState | None = None
        self._activity, self._last_event_at = "starting", time.monotonic()
        self._attempt_activities: dict[int, str] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._live = None
        if console.is_terminal and not console.is_dumb_terminal:
            self._live = Live(
                console=console,
                get_renderable=self._render_panel,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )

    def __enter__(self) -> "ProgressDisplay":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, event: Event | Activity, state: RunState) -> None:
        self._state = state
        if isinstance(event, Activity):
            if event.attempt:
                self._attempt_activities[event.attempt] = event.text
            else:
                self._activity = event.text
            return
        # Allow for the event's age, because `status --follow` also shows old events from the journal.
        self._last_event_at = time.monotonic() - max(time.time() - event.at, 0)
        if isinstance(event, AttemptsStarted):
            self._activity, self._attempt_activities = "the agents are working", {}
        elif isinstance(event, TurnStarted):
            self._activity = "the agent is working"
        elif isinstance(event, ExaminerStarted):
            self._activity = "the examiner is working"
        elif isinstance(event, TurnEnded):
            self._activity = "running the checks"
        for text in format_event(event, state):
            self._console.print(text)
        if self._live:
            self._live.start()

    def _render_panel(self) -> RenderableType:
        state = self._state
        if state is None:
            return Text()
        heading = format_line((_describe_phase(state), "bold"))
        if state.spec.measure:
            heading += format_line(
                f"   {measure.describe_best_figure(state)}  ", (measure.draw_trend(state), "cyan")
            )
        elif best := state.steps[state.best].verdict:
            heading += format_line(
                f"   {phrases.describe_distance(best)}  ", (phrases.draw_trend(state), "cyan")
            )
        self._spinner.update(text=heading)

        elapsed = state.elapsed + time.monotonic() - self._last_event_at
        activity = state.waiting.why if state.waiting else self._activity
        rows = [
            format_line("  " + _describe_spend(state, elapsed)),
            format_line(("  " + one_line(activity), "dim")),
            *self._render_attempts(state),
        ]
        for row in rows:
            row.truncate(self._console.width - 1, overflow="ellipsis")
        return Group(Text(), self._spinner, *rows)

    def _render_attempts(self, state: RunState) -> list[Text]:
        turn = state.steps[-1]
        if turn.result:
            return []
        rows = []
        for number, attempt in enumerate(turn.attempts, 1):
            detail = phrases.describe_attempt(state, attempt)
            if not attempt.end:
                detail = self._attempt_activities.get(number) or detail
            if attempt.verdict:
                detail = phrases.describe_distance(attempt.verdict)
            status = "ended" if attempt.end else "working"
            rows.append(format_line(f"  Attempt {number:<3}{status:<9}", (one_line(detail), "dim")))
        return rows
