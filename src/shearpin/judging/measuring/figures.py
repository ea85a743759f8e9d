"""This module reads a sample from one run of the benchmark.

A sample has the numbers that the benchmark gave (its figures). It also has a digest of the answer that
the measured code computed, such as a checksum, which faster code must not change.
"""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple, TypeVar

from shearpin.core.digests import digest
from shearpin.core.measuring.records import Calibration, Sample
from shearpin.core.measuring.spec import JSON_PATH, JSON_STEP, PEAK_MEMORY, WALL_TIME, Measure
from shearpin.core.measuring.units import SECONDS_PER_UNIT, convert
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.measuring import known_tools
from shearpin.judging.patterns.pattern_search import PatternSearch, SearchFailed
from shearpin.system.files import read_untrusted

_Found = TypeVar("_Found")

_LARGEST, _SMALLEST = 1e100, 1e-100
"""The statistics square and divide figures, so a larger one counts as infinite, and a smaller one as zero."""
_JSON_LIMIT = 50_000_000
_MAX_JSON_STARTS = 200
_UNIT = "|".join([*SECONDS_PER_UNIT, "[kKMGT]i?B", "B", "bytes", "%"])
_UNIT_AFTER_NUMBER = compile_lazily(
    rf" ?((?:{_UNIT})(?:/[a-z]{{1,10}})?|[A-Za-z]{{1,12}}/(?:s|sec))(?![\w/])"
)
"""Matches the unit in `12 ms`, `3.5MB`, `80 ns/op` or `900 requests/s`."""
_UNIT_OF_KEY = compile_lazily(rf"(?:^|(?<!per)[_.])({_UNIT})$")
"""Matches the unit at the end of a JSON key, as in `p95_ms`."""
_EXPONENT = compile_lazily(r"[eE][+-]?\d+\b")
"""Matches the end of `9e-05`, which a pattern for digits and dots leaves out."""
_GROUPED_NUMBER = compile_lazily(r"[+-]?\d{1,3}(,\d{3})+(\.\d*)?")
"""Matches a number with commas between its thousands, such as `1,234.5`."""
_RESULT = compile_lazily(
    r"\b(checksum|digest|hash|sha\d+|md5|crc\d*|result|answer)\b"
    rf"""["']? ?[:= ] *["']?(-?\w[\w.+-]*)(?![\w.+-]| ?(?:{_UNIT})\b)""",
    re.IGNORECASE,
)
"""Matches a labelled answer, such as `checksum: 9f3a` or `"result": 42`, but not `result: 12 ms`."""
_VARYING_LINE = compile_lazily(rf"\d ?(?:{'|'.join(SECONDS_PER_UNIT)})\b|\d:\d\d")
"""Matches a duration or a time of day, which may rightly change."""


class NoFigure(Exception):
    """The benchmark gave no usable figure. The message has no subject, as in "printed no figure"."""


@dataclass(frozen=True)
class BenchmarkRun:
    stdout: str
    stderr: str
    seconds: float
    peak_bytes: int
    cwd: Path

    @property
    def output(self) -> str:
        return f"{self.stderr}\n{self.stdout}"


class FigureReading(NamedTuple):
    value: float
    source: str
    unit: str = ""
    form: str = ""
    """How the figure was printed, such as the names of a tool's benchmarks. A turn may not change this."""

    def convert_to(self, unit: str) -> "FigureReading":
        """Change the unit if that is possible, since a benchmark may print `1.2 s` for one side and `900 ms` for another."""
        value = convert(self.value, self.unit, unit)
        if value is None:
            return self
        return self._replace(value=value, unit=unit)


@dataclass(frozen=True)
class SampleReader:
    measure: Measure
    search: PatternSearch
    reads_clock: bool
    """True if the benchmark may time itself. Otherwise a time that it prints was calculated, not measured."""

    def read(self, run: BenchmarkRun, baseline: Sample | Calibration | None) -> Sample:
        """Return the sample, or raise `NoFigure` if the run gave no figure.

        `baseline` says where to read the figure and in which units, once those are known.
        """
        measure = self.measure
        if measure.figure:
            printed = self._read_figure(measure.figure, run)
        else:
            printed = _read_default_figure(run, baseline.source if baseline else None)
        reading = printed.convert_to(measure.unit or (baseline or printed).unit)
        unit, printed_values = measure.unit or reading.unit, [printed.value]

        second = None
        if measure.second:
            second = self._read_figure(measure.second, run)
            printed_values.append(second.value)
            second = second.convert_to(baseline.second_unit if baseline else second.unit)

        claimed_seconds, output = None, ""
        if reading.source == WALL_TIME:
            lines = [line for line in run.stdout.splitlines() if not _VARYING_LINE.search(line)]
            output = digest("\n".join(lines), 8)
        elif self._is_own_time(reading.source, unit):
            claimed_seconds = reading.value * SECONDS_PER_UNIT[unit]
        is_cost = reading.source == PEAK_MEMORY or (_is_speed(unit) and not measure.exact)
        return Sample(
            figure=reading.value,
            seconds=run.seconds,
            source=reading.source,
            unit=unit,
            second=second.value if second else None,
            second_unit=second.unit if second else "",
            claimed_seconds=claimed_seconds,
            form=digest(f"{reading.unit} {reading.form}", 8),
            result=self._read_result(run, printed_values, is_cost),
            output=output,
        )

    def _is_own_time(self, source: str, unit: str) -> bool:
        """Return True for a time that the benchmark took with its own clock.

        A known tool such as hyperfine is left out, because it reports the time of one round and not of
        the whole run.
        """
        is_time = unit in SECONDS_PER_UNIT and not self.measure.exact
        return is_time and self.reads_clock and source not in known_tools.READERS

    def _read_figure(self, source: str, run: BenchmarkRun) -> FigureReading:
        if source == WALL_TIME:
            return FigureReading(run.seconds, WALL_TIME, "s")
        if source == PEAK_MEMORY:
            return FigureReading(run.peak_bytes / 1e6, PEAK_MEMORY, "MB")
        if path := JSON_PATH.fullmatch(source):
            return _read_json(path, run)
        matches = self._search(self.search.search_text, source, run)
        text = matches.last_group
        if text is None:
            raise NoFigure(f"printed nothing that matches `{one_line(source, 80)}`")
        output, has_all_starts = run.output, len(matches.starts) == matches.total > 0
        # Find where the last match's number is, in order to read the exponent and the unit that follow it.
        start = output.find(text, matches.starts[-1]) if has_all_starts else output.rfind(text)
        if exponent := _EXPONENT.match(output, start + len(text)):
            text += exponent[0]
        unit = _UNIT_AFTER_NUMBER.match(output, start + len(text))
        # Note whether there was only one match, because the code under test could print a figure of its own.
        return FigureReading(
            _parse_number(text), "the pattern", unit[1] if unit else "", form=str(matches.total == 1)
        )

    def _search(self, search: Callable[[str, str], _Found], pattern: str, run: BenchmarkRun) -> _Found:
        try:
            return search(pattern, run.output)
        except SearchFailed as error:
            raise NoFigure(
                f"printed text in which the search for `{one_line(pattern, 80)}` {error}"
            ) from None

    def _read_result(self, run: BenchmarkRun, figures: list[float], is_cost: bool) -> str:
        pattern = self.measure.result
        if pattern == "off":
            return ""
        if pattern:
            answers = self._search(self.search.list_groups, pattern, run)
            if not answers:
                raise NoFigure(f"printed no result that matches `{one_line(pattern, 80)}`")
            return digest("\n".join(answers), 8)
        # Code that takes less time or memory must still give the same answer, so every label counts. For
        # other figures only `checksum` does, because a smaller or more accurate program may rightly have
        # another hash.
        values = [
            value
            for label, value in _RESULT.findall(run.stdout)
            if (is_cost or label.lower() == "checksum") and not _is_one_of(value, figures)
        ]
        return digest(" ".join(values), 8) if values else ""


def _is_speed(unit: str) -> bool:
    """Return True for a unit such as `ms`, `ns/op` or `requests/s`."""
    return any(part in SECONDS_PER_UNIT for part in unit.split("/"))


def _is_one_of(text: str, figures: list[float]) -> bool:
    with suppress(ValueError):
        return float(re.sub(rf"(?:{_UNIT})$", "", text)) in figures
    return False


def _read_default_figure(run: BenchmarkRun, source: str | None) -> FigureReading:
    """Read the figure from a known tool's output, or take the wall time if there is no such output.

    `source` is None for the baseline's first sample, which makes that choice. Later samples must use the
    same source.
    """
    for tool in known_tools.READERS:
        if source in (None, tool) and (timings := known_tools.read_timings(tool, run.stdout)):
            times = [_require_finite(seconds) for seconds in timings.values()]
            # The geometric mean gives each benchmark the same weight, however long it takes.
            figure = geometric_mean(times) if len(times) > 1 and all(times) else max(times)
            return FigureReading(figure, tool, "s", form="\n".join(sorted(timings)))
    if source in known_tools.READERS:
        raise NoFigure(f"printed no timings of {source}")
    return FigureReading(run.seconds, WALL_TIME, "s")


def _read_json(path: re.Match[str], run: BenchmarkRun) -> FigureReading:
    text, place = run.stdout, "printed"
    if path["file"]:
        data = read_untrusted(run.cwd / path["file"], _JSON_LIMIT)
        if data is None:
            raise NoFigure(f"did not write {one_line(path['file'], 80)}")
        text, place = data.decode("utf-8-sig", errors="replace"), "wrote"
    keys = [step.strip(".[]").strip("\"'") for step in JSON_STEP.findall(path["steps"])]
    if path["key"]:
        keys.insert(0, path["key"])
    values = _find_json_values(text.removeprefix("\ufeff"), keys)
    if not values:
        raise NoFigure(f"{place} no JSON that has `{one_line(path[0], 80)}`")
    unit = _UNIT_OF_KEY.search(".".join(keys))
    value = _parse_number(values[-1] if isinstance(values[-1], str) else json.dumps(values[-1]))
    return FigureReading(value, "the JSON", unit[1] if unit else "", form=str(len(values) == 1))


def _find_json_values(text: str, keys: list[str]) -> list[Any]:
    """Follow the keys in each JSON document that starts a line, since log lines may lie around the documents."""
    values, end = [], 0
    starts = [match.start() for match in re.finditer(r"^[{\[]", text, re.MULTILINE)]
    for start in [len(text) - len(text.lstrip()), *starts[-_MAX_JSON_STARTS:]]:
        if start < end:
            continue
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(text, start)
            for key in keys:
                value = value[int(key)] if isinstance(value, list) else value[key]
            values.append(value)
    return values


def _parse_number(text: str) -> float:
    # A pattern such as `([\d.]+)` also takes the full stop that ends a sentence.
    number = text.strip().removesuffix(".")
    if _GROUPED_NUMBER.fullmatch(number):
        number = number.replace(",", "")
    try:
        return _require_finite(float(number))
    except ValueError:
        raise NoFigure(f"gave the figure `{one_line(text, 40)}`, which is not a number") from None


def _require_finite(value: float) -> float:
    if math.isnan(value) or abs(value) > _LARGEST:
        raise NoFigure(f"gave the figure {value}, which is not a finite number")
    return value if abs(value) >= _SMALLEST else 0.0
