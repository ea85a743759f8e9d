"""This module formats the tables of `status`. It avoids rich, which takes longer to load than a table takes to print."""

import os
from collections.abc import Sequence

import click

from shearpin.core.text import one_line, strip_controls
from shearpin.system.status_cache import StatusRow

_HEADINGS = ("RUN", "OUTCOME", "REVIEW", "TURNS", "DISTANCE", "COST", "GOAL")
_STYLES = {
    "passed": "green",
    "kept": "green",
    "green": "green",
    "accepted": "green",
    "running": "cyan",
    "error": "red",
    "reverted": "red",
    "crashed": "red",
    "working": "cyan",
    "judging": "cyan",
    "unchanged": "dim",
}


def choose_colour(word: str) -> str:
    return _STYLES.get(word, "yellow")


def format_run_table(rows: Sequence[StatusRow], with_repo: bool) -> str:
    if not with_repo:
        return format_table(_HEADINGS, [row.cells for row in rows])
    # Add the repository to each row's last cell, which is its goal.
    repo_labels = {row.repo: f"  ({one_line(row.repo)})" for row in rows}
    return format_table(_HEADINGS, [(*row.cells[:-1], row.cells[-1] + repo_labels[row.repo]) for row in rows])


def format_table(headings: tuple[str, ...], rows: Sequence[Sequence[str]]) -> str:
    """Align a table whose second column is an outcome, and colour that column.

    `click.echo` removes the colours when the output is a pipe.
    """
    columns = zip(headings, *rows, strict=True)
    widths = [max(map(len, column)) + 2 for column in columns]
    widths[-1] = 0  # The last column needs no padding.
    lines = [click.style("".join(map(str.ljust, headings, widths)), bold=True)]
    for row in rows:
        name, outcome, *rest = map(str.ljust, row, widths)
        colour = None if os.environ.get("NO_COLOR") else choose_colour(row[1].partition(" (")[0])
        lines.append(
            strip_controls(name)
            + click.style(strip_controls(outcome), fg=colour)
            + strip_controls("".join(rest))
        )
    return "\n".join(lines)
