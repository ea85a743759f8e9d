"""This module reads a sample from one run of the benchmark: its figures, and the answer that it printed."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from shearpin.core.digests import digest
from shearpin.core.measuring.records import Sample
from shearpin.core.measuring.spec import JSON_PATH, JSON_STEP, PEAK_MEMORY, WALL_TIME, Measure
from shearpin.core.measuring.units import SECONDS_PER_UNIT
from shearpin.core.text import one_line
from shearpin.judging.measuring import known_tools
from shearpin.judging.patterns.pattern_search import PatternSearch, SearchFailed, TextMatches
from shearpin.system.files import read_untrusted

_LARGEST, _SMALLEST = 1e100, 1e-100
"""The statistics square and divide figures, so a larger one counts as infinite, and a smaller one as zero."""
_JSON_LIMIT = 50_000_000
_MAX_JSON_STARTS = 200
_UNIT = "|".join([*SECONDS_PER_UNIT, "[kKMGT]i?B", "B", "bytes", "%"])
_UNIT_AFTER_NUMBER = re.compile(rf" ?((?:{_UNIT})(?:/[a-z]{{1,10}})?|[A-Za-z]{{1,12}}/(?:s|sec))(?![\w/])")
"""Matches the unit in `12 ms`, `3.5MB`, `80 ns/op` or `900 requests/s`."""
_UNIT_OF_KEY = re.compile(rf"(?:^|(?<!per)[_.])({_UNIT})$")
"""Matches the unit at the end of a JSON key, as in `p95_ms`."""
_GROUPED_NUMBER = re.compile(r"[+-]?\d{1,3}(,\d{3})+(\.\d*)?")
_RESULT = re.compile(
    r"\b(checksum|digest|hash|sha\d+|md5|crc\d*|result|answer)\b"
    rf"""["']? ?[:= ] *["']?(-?\w[\w.+-]*)(?![\w.+-]| ?(?:{_UNIT})\b)""",
    re.IGNORECASE,
)
"""Matches a labelled answer, such as `checksum: 9f3a` or `"result": 42`, but not `result: 12 ms`."""
_VARYING_LINE = re.compile(rf"\d ?(?:{'|'.join(SECONDS_PER_UNIT)})\b|\d:\d\d")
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


@dataclass(frozen=True)
class SampleReader:
    measure: Measure
    search: PatternSearch
    reads_clock: bool
    """True if the benchmark may time itself. If it does not, a printed time is only computed."""

    def read(self, run: BenchmarkRun, source: str | None) -> Sample:
        """Raise `NoFigure` if there is none. `source` is that of the baseline's figure, once that is known."""
        measure = self.measure
        reading = (
            self._read_figure(measure.figure, run) if measure.figure else _read_default_figure(run, source)
        )
        unit, second, claimed_seconds, output = measure.unit or reading.unit, None, None, ""
        if measure.second:
            second = self._read_figure(measure.second, run).value
        is_time = unit in SECONDS_PER_UNIT and not measure.exact
        if reading.source == WALL_TIME:
            lines = [line for line in run.stdout.splitlines() if not _VARYING_LINE.search(line)]
            output = digest("\n".join(lines), 8)
        elif is_time and self.reads_clock and reading.source not in known_tools.READERS:
            claimed_seconds = reading.value * SECONDS_PER_UNIT[unit]
        return Sample(
            figure=reading.value,
            seconds=run.seconds,
            source=reading.source,
            unit=unit,
            second=second,
            claimed_seconds=claimed_seconds,
            form=digest(f"{reading.unit} {reading.form}", 8),
            result=self._read_result(run, (reading.value, second), is_time),
            output=output,
        )

    def _read_figure(self, source: str, run: BenchmarkRun) -> FigureReading:
        if source == WALL_TIME:
            return FigureReading(run.seconds, WALL_TIME, "s")
        if source == PEAK_MEMORY:
            return FigureReading(run.peak_bytes / 1e6, PEAK_MEMORY, "MB")
        if path := JSON_PATH.fullmatch(source):
            return _read_json(path, run)
        matches = self._search(source, run)
        text = matches.last_group
        if text is None:
            raise NoFigure(f"printed nothing that matches `{one_line(source, 80)}`")
        output, has_all_starts = run.output, len(matches.starts) == matches.total > 0
        start = output.find(text, matches.starts[-1]) if has_all_starts else output.rfind(text)
        unit = _UNIT_AFTER_NUMBER.match(output, start + len(text))
        # Note whether there was only one match, because the code under test could print a figure of its own.
        return FigureReading(
            _parse_number(text), "the pattern", unit[1] if unit else "", form=str(matches.total == 1)
        )

    def _search(self, pattern: str, run: BenchmarkRun) -> TextMatches:
        try:
            return self.search.search_text(pattern, run.output)
        except SearchFailed as error:
            raise NoFigure(
                f"printed text in which the search for `{one_line(pattern, 80)}` {error}"
            ) from None

    def _read_result(self, run: BenchmarkRun, figures: tuple[float | None, ...], is_time: bool) -> str:
        pattern = self.measure.result
        if pattern == "off":
            return ""
        if pattern:
            text = self._search(pattern, run).last_group
            if text is None:
                raise NoFigure(f"printed no result that matches `{one_line(pattern, 80)}`")
            return digest(text, 8)
        # A faster program must give the same answer. A smaller or more accurate one need not, and has another hash.
        values = [
            value
            for label, value in _RESULT.findall(run.stdout)
            if (is_time or label.lower() == "checksum") and not _is_one_of(value, figures)
        ]
        return digest(" ".join(values), 8) if values else ""


def _is_one_of(text: str, figures: tuple[float | None, ...]) -> bool:
    with suppress(ValueError):
        return float(re.sub(rf"(?:{_UNIT})$", "", text)) in figures
    return False


def _read_default_figure(run: BenchmarkRun, source: str | None) -> FigureReading:
    """Read a known tool's output, or else take the wall time. Only the baseline's output may choose which."""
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
