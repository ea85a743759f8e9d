"""This module defines the spec's `[measure]` table, which makes a benchmark's number (its figure) the goal of a run.

A sample is one run of the benchmark, and a pair is one sample each of an old and a new snapshot.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from shearpin.core.spec_fields import SettingsTable, Share, Switch, Text

WALL_TIME, PEAK_MEMORY = "wall time", "peak memory"
"""The figures that are taken from outside the command."""
SEARCH_PATIENCE = 10
"""The default `patience` of a spec with `[measure]`. Most turns prove no gain, so the usual 3 is too few."""

_JSON_STEP = r"""\.[\w-]+|\[-?\d+\]|\["[^"]*"\]|\['[^']*'\]"""
JSON_PATH = re.compile(
    rf"(?:(?P<file>[^:()]+):(?=[$.]))?(?:\$|(?P<key>[A-Za-z_][\w-]*))?(?P<steps>(?:{_JSON_STEP})*)"
)
"""Matches a path into JSON, such as `$.results[0].mean`, `stats.p95` or `out.json:$.loss`."""
JSON_STEP = re.compile(_JSON_STEP)
"""Matches one step of such a path: `.mean`, `[0]` or `["a key"]`."""

Better = Literal["lower", "higher"]


def _validate_pattern(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if not groups:
        raise ValueError(r"needs a group in parentheses around the value, as in 'took ([\d.]+) ms'")
    return pattern


def _validate_figure(source: str) -> str:
    if source in (WALL_TIME, PEAK_MEMORY) or JSON_PATH.fullmatch(source):
        return source
    return _validate_pattern(source)


def _validate_result(pattern: str) -> str:
    if pattern == "off":
        return pattern
    return _validate_pattern(pattern)


FigureSource = Annotated[Text, AfterValidator(_validate_figure)]


class Measure(SettingsTable):
    run: Text
    """The benchmark's command."""
    figure: FigureSource | None = None
    """Where the figure comes from. By default that is a known tool's output, or else the wall time."""
    unit: Annotated[Text, Field(max_length=20)] | None = None
    better: Better = "lower"
    target: Annotated[float, Field(strict=True, allow_inf_nan=False)] | None = None
    min_gain: Share = 0.01
    exact: Switch = False
    """True for a figure that has no noise, such as a size."""
    pairs: Annotated[int, Field(strict=True, ge=3, le=200)] | None = None
    """A fixed number of pairs for each turn, in place of as many as it takes to decide."""
    prepare: Text | None = None
    """A command that builds a snapshot. It is not timed, and what it writes is there for every sample."""
    warmup: Annotated[int, Field(strict=True, ge=0, le=100)] = 0
    """The number of samples that are discarded after a snapshot is built."""
    result: Annotated[Text, AfterValidator(_validate_result)] | None = None
    """A pattern for the benchmark's answer, which a turn may not change."""
    second: FigureSource | None = None
    """Where to read a second figure, which may not get worse."""
    second_better: Better = "lower"
    second_tolerance: Share = 0.02
    held_out: Text | None = None
    """The command for the final measurement, in place of `run`."""
    hidden: Text | None = None
    """The path of the files of `held_out`, which the agent cannot see."""

    @property
    def commands(self) -> list[str]:
        return list(filter(None, (self.run, self.prepare, self.held_out)))

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if "{hidden}" in self.run:
            raise ValueError(
                "{hidden} belongs in held_out (--held-out), the command of the final measurement"
            )
        if ("{hidden}" in (self.held_out or "")) != bool(self.hidden):
            raise ValueError(
                'hidden and {hidden} go together, as in held_out = "./bench {hidden}" with hidden = "../inputs"'
            )
        if self.exact and self.pairs:
            raise ValueError("pairs cannot go with exact, which needs no repeats")
        if self.exact and self.second == WALL_TIME:
            raise ValueError("a second figure of wall time is noisy, and needs repeats; leave out exact")
        return self
