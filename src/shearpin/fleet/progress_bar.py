"""A batch while it goes: a line for each run that ends and, on a terminal, a bar."""

from collections.abc import Sequence
from contextlib import ExitStack

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from shearpin.core.text import one_line
from shearpin.fleet import tables
from shearpin.fleet.batch_summary import RepoRun
from shearpin.views.lines import format_line
from shearpin.views.status_table import choose_colour


class BatchProgress(ExitStack):
    def __init__(self, out: Console, total: int) -> None:
        super().__init__()
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        self._bar = self.enter_context(
            Progress(*columns, console=out, transient=True, disable=not out.is_terminal)
        )
        self._out, self._task, self._total = out, self._bar.add_task("", total=total), total
        self._ended: set[str] = set()
        self._silent = False

    def __call__(self, runs: Sequence[RepoRun] | None) -> None:
        if runs is None and not self._silent:
            self._out.print(format_line("Temporal does not answer. The batch goes on when it is back."))
        self._silent = runs is None
        for run in runs or ():
            if run.is_over and run.repo not in self._ended:
                self._ended.add(run.repo)
                if run.phase == "finished":
                    count = f"{len(self._ended)}/{self._total}".rjust(2 * len(str(self._total)) + 1)
                    self._out.print(
                        format_line(
                            f"{count}  ",
                            (f"{tables.word(run):<11}", choose_colour(tables.word(run))),
                            one_line(run.repo, 500),
                        )
                    )
        if runs:
            self._bar.update(self._task, completed=len(self._ended), description=tables.tally(runs))
