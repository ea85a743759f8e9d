"""A run as it goes: a line for each thing that happens and, on a terminal, a live panel below them."""

import math
import time
from types import TracebackType

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from shearpin.core.decide import bound_cost
from shearpin.core.durations import show_duration
from shearpin.core.events import Activity, Event, TurnEnded, TurnStarted
from shearpin.core.state import RunState
from shearpin.core.text import one_line
from shearpin.views import phrases
from shearpin.views.lines import line, news_lines


class ProgressDisplay:
    """An observer."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._state: RunState | None = None
        self._activity, self._since = "starting", time.monotonic()
        self._spinner = Spinner("dots", style="cyan")
        self._live = None
        if console.is_terminal and not console.is_dumb_terminal:
            self._live = Live(
                console=console,
                get_renderable=self._panel,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )

    def __enter__(self) -> "ProgressDisplay":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, news: Event | Activity, state: RunState) -> None:
        self._state = state
        if isinstance(news, Activity):
            self._activity = news.text
            return
        self._since = time.monotonic() - max(time.time() - news.at, 0)
        if isinstance(news, TurnStarted | TurnEnded):
            self._activity = "the agent is working" if isinstance(news, TurnStarted) else "running the checks"
        for text in news_lines(news, state):
            self._console.print(text)
        if self._live:
            self._live.start()

    def _panel(self) -> RenderableType:
        if (state := self._state) is None:
            return Text()
        budget, usage = state.spec.budget, state.usage
        elapsed = state.elapsed + time.monotonic() - self._since
        spent = [f"{show_duration(round(elapsed))} of {show_duration(budget.max_time)}"]
        if usage.cost is not None:
            binds = bound_cost(budget, state) == usage.cost
            spent.append(phrases.cost(usage) + (f" of ${budget.max_cost:,.2f}" if binds else ""))
        if usage.tokens is not None:
            spent.append(
                f"{usage.tokens:,}" + (f" of {budget.max_tokens:,}" if budget.max_tokens else "") + " tokens"
            )
        title = f"Turn {state.turns_used} of {budget.max_turns}" if state.turns else "Baseline"
        if state.waiting:
            title = f"Waiting {show_duration(math.ceil(max(state.waiting.until - time.time(), 0)))}"
        best = state.steps[state.best].verdict
        standing = line(
            (title, "bold"), f"   {phrases.distance(best)}  " if best else "", (phrases.trend(state), "cyan")
        )
        self._spinner.update(text=standing)
        rows = [
            line("  " + "   ".join(spent)),
            line(("  " + one_line(state.waiting.why if state.waiting else self._activity), "dim")),
        ]
        for row in rows:
            row.truncate(self._console.width - 1, overflow="ellipsis")
        return Group(Text(), self._spinner, *rows)
