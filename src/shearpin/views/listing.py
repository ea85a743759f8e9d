"""Runs, a line each."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from shearpin.core.summary import Run
from shearpin.core.text import figure, one_line
from shearpin.views import phrases
from shearpin.views.lines import line

_HEADINGS = ("RUN", "OUTCOME", "REVIEW", "TURNS", "DISTANCE", "COST", "GOAL")


def listing(runs: Sequence[Run], with_repo: bool) -> Iterator[Text]:
    return table(_HEADINGS, [_row(run, with_repo) for run in runs])


def table(headings: tuple[str, ...], body: Sequence[tuple[str, ...]]) -> Iterator[Text]:
    """The second column is the outcome."""
    rows = [headings, *body]
    widths = [*(max(len(row[column]) for row in rows) + 2 for column in range(len(headings) - 1)), 0]
    for row in rows:
        styles = (
            ["bold"] * len(row) if row is headings else ["", phrases.style(row[1]), *[""] * (len(row) - 2)]
        )
        yield line(
            *((cell.ljust(width), style) for cell, width, style in zip(row, widths, styles, strict=True))
        )


def _row(run: Run, with_repo: bool) -> tuple[str, ...]:
    ends = (
        "?" if distance is None else figure(distance) for distance in (run.baseline_distance, run.distance)
    )
    return (
        run.run,
        run.outcome,
        run.review,
        str(len(run.turns) + (run.unjudged_turn is not None)),
        " → ".join(ends),
        "?" if run.usage.cost is None else phrases.cost(run.usage),
        one_line(run.goal, 50) + (f"  ({one_line(run.repo)})" if with_repo else ""),
    )
