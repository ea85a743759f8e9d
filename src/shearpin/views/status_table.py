"""Runs, loops and guards, a line each. Without rich, which takes longer to load than a list takes to print."""

import os
from collections.abc import Sequence

import click

from shearpin.core.text import one_line, plain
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
    "unchanged": "dim",
}


def style(word: str) -> str:
    return _STYLES.get(word, "yellow")


def listing(runs: Sequence[StatusRow], with_repo: bool) -> str:
    places = {run.repo: f"  ({one_line(run.repo)})" * with_repo for run in runs}
    return table(_HEADINGS, [(*run.cells[:-1], run.cells[-1] + places[run.repo]) for run in runs])


def table(headings: tuple[str, ...], body: Sequence[tuple[str, ...]]) -> str:
    """The second column is the outcome. `click.echo` takes the colours out for a pipe."""
    widths = [*(max(map(len, column)) + 2 for column in list(zip(headings, *body, strict=True))[:-1]), 0]
    lines = [click.style("".join(map(str.ljust, headings, widths)), bold=True)]
    for row in body:
        name, outcome, *rest = map(str.ljust, row, widths)
        colour = None if os.environ.get("NO_COLOR") else style(row[1])
        lines.append(plain(name) + click.style(plain(outcome), fg=colour) + plain("".join(rest)))
    return "\n".join(lines)
