"""Show a batch's progress: a line for each run that ends and, on a terminal, a bar."""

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
    """Shows the bar until its `with` block ends. Call it with the batch's runs each time that they are read."""

    def __init__(self, console: Console, total: int) -> None:
        super().__init__()
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        self._bar = self.enter_context(
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        )
        self._console, self._task, self._total = console, self._bar.add_task("", total=total), total
        self._ended_repos: set[str] = set()
        self._is_server_down = False

    def __call__(self, runs: Sequence[RepoRun] | None) -> None:
        """Show the runs as they are now. `runs` is None while the server is down."""
        if runs is None and not self._is_server_down:
            self._console.print(format_line("Temporal does not answer. The batch goes on when it is back."))
        self._is_server_down = runs is None
        if not runs:
            return
        for run in runs:
            if run.is_over and run.repo not in self._ended_repos:
                self._ended_repos.add(run.repo)
                if run.phase != "skipped":
                    self._print_finished_run(run)
        self._bar.update(
            self._task, completed=len(self._ended_repos), description=tables.describe_totals(runs)
        )

    def _print_finished_run(self, run: RepoRun) -> None:
        widest_count = f"{self._total}/{self._total}"
        count = f"{len(self._ended_repos)}/{self._total}".rjust(len(widest_count))
        outcome = tables.describe_outcome(run)
        self._console.print(
            format_line(f"{count}  ", (f"{outcome:<11}", choose_colour(outcome)), one_line(run.repo, 500))
        )
