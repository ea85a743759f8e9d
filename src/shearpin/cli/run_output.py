"""This module prints runs while they go and when they end."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from rich.text import Text

from shearpin.cli.detach import Detachment
from shearpin.cli.plain_output import print_json
from shearpin.core.events import Activity, Event
from shearpin.core.findings import Finding
from shearpin.core.state import RunState
from shearpin.launch import choose_exit_code
from shearpin.loop.recorder import Observer
from shearpin.loop.run_folder import RunFolder
from shearpin.views.lines import format_finding, format_line, make_console
from shearpin.views.progress import ProgressDisplay


class RunPrinter(ExitStack):
    """An observer that shows each run's progress, and then its walkthrough.

    One printer serves several runs in a row, since a queue or a standing loop starts many.
    """

    def __init__(self, as_json: bool, plain: bool = False) -> None:
        super().__init__()
        self._console = make_console(stderr=as_json, plain=plain)
        self._progress: ProgressDisplay | None = None
        self._state: RunState | None = None
        self._last_finished_id: str | None = None

    def __call__(self, event: Event | Activity, state: RunState) -> None:
        if self._state and self._state.start.run != state.start.run:
            self.finish()
        self._state = state
        if self._progress is None:
            self._progress = self.enter_context(ProgressDisplay(self._console))
        self._progress(event, state)

    def print_line(self, text: str) -> None:
        if self._state and self._state.end:
            self.finish()
            self._print(format_line())
        self._print(format_line(text))

    def print_warning(self, finding: Finding) -> None:
        self._print(format_finding(finding, indent=0))

    def finish(self, folder: RunFolder | None = None) -> None:
        """Print the walkthrough of the run that was being shown or, if there is none, of `folder`.

        No walkthrough is printed twice.
        """
        self.close()
        if self._state:
            folder = RunFolder(self._state.start.run)
        self._progress = None
        self._state = None
        if folder is None or folder.id == self._last_finished_id:
            return
        state, run = folder.load_status()
        self._last_finished_id = folder.id
        # List the turns only for a resumed run. Otherwise they have all just been printed.
        with_turns = state.turns_before_resume > 0
        from shearpin.views.walkthrough import format_walkthrough

        walkthrough = format_walkthrough(state, run, folder.store, folder.verdicts, with_turns=with_turns)
        self._print(format_line(), *walkthrough)

    def _print(self, *lines: Text) -> None:
        # Ignore a terminal that is gone, so that the loop goes on and the exit code says how it ended.
        with suppress(OSError):
            self._console.print(*lines, sep="\n")


def show_run(
    start_run: Callable[[Sequence[Observer]], RunFolder], as_json: bool, detach: bool = False
) -> int:
    """Call `start_run`, show the run while it goes and when it ends, and return its exit code."""
    with Detachment(detach, as_json) as detachment, RunPrinter(as_json, plain=detach) as printer:
        folder = start_run([printer, detachment.observe])
    printer.finish(folder)
    _, run = folder.load_status()
    if as_json:
        print_json(run.model_dump())
    return choose_exit_code(run)
