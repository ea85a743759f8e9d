"""Printing runs, for a person or for a script."""

from collections.abc import Callable
from contextlib import ExitStack, suppress

from rich.text import Text

from shearpin.cli.plain_output import print_json
from shearpin.core.events import Activity, Event
from shearpin.core.findings import Finding
from shearpin.core.state import RunState
from shearpin.launch import exit_code
from shearpin.loop.recorder import Observer
from shearpin.loop.run_folder import RunFolder
from shearpin.views.lines import console, finding_line, line
from shearpin.views.progress import ProgressDisplay
from shearpin.views.walkthrough import walkthrough


class RunPrinter(ExitStack):
    """An observer of runs that come one after another. Each is shown while it goes, and then walked through."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._out = console(stderr=as_json)
        self._progress: ProgressDisplay | None = None
        self._state: RunState | None = None
        self._shown: str | None = None

    def __call__(self, news: Event | Activity, state: RunState) -> None:
        if self._state and self._state.start.run != state.start.run:
            self.finish()
        self._state = state
        self._progress = self._progress or self.enter_context(ProgressDisplay(self._out))
        self._progress(news, state)

    def tell(self, text: str) -> None:
        if self._state and self._state.end:
            self.finish()
            self._print(line())
        self._print(line(text))

    def warn(self, finding: Finding) -> None:
        self._print(finding_line(finding, 0))

    def finish(self, folder: RunFolder | None = None) -> None:
        """Walk through the run that was being shown, or through `folder` if that has not been."""
        self.close()
        folder = RunFolder(self._state.start.run) if self._state else folder
        self._progress = self._state = None
        if folder and folder.id != self._shown:
            (state, run), self._shown = folder.look(), folder.id
            turns = state.resumed_after > 0
            self._print(line(), *walkthrough(state, run, folder.store, folder.verdicts, turns=turns))

    def _print(self, *lines: Text) -> None:
        # The terminal may be gone; the loop goes on, and the exit code must still say how it ended.
        with suppress(OSError):
            self._out.print(*lines, sep="\n")


def watch(work: Callable[[Observer], RunFolder], as_json: bool) -> int:
    """Show a run while it goes and when it ends. Returns the exit code."""
    with (screen := RunPrinter(as_json)):
        folder = work(screen)
    screen.finish(folder)
    run = folder.look()[1]
    if as_json:
        print_json(run.model_dump())
    return exit_code(run)
