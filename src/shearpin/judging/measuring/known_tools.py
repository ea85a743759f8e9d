"""This module reads the output of the benchmark tools that need no `figure`.

Each reader yields the name and the time, in seconds, of every benchmark that it finds.
"""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import median

from shearpin.core.measuring.units import SECONDS_PER_UNIT
from shearpin.core.regex import compile_lazily

Timings = Iterator[tuple[str, float]]

# This matches a time with its unit, such as `1,234.5 ms`.
_TIME = rf"(?P<number>\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?) (?P<unit>{'|'.join(SECONDS_PER_UNIT)})\b"
_GO = compile_lazily(rf"^(?P<name>Benchmark\S*)\s[^\n]*?\s{_TIME}/op", re.MULTILINE)
"""Matches `BenchmarkRepeat-2   90578   272.5 ns/op`."""
_HYPERFINE = compile_lazily(rf"^Benchmark #?(?P<name>\d+).*\n +Time \(.*?\): +{_TIME}", re.MULTILINE)
"""Matches `Benchmark 1: sleep 1`, and the mean on the next line."""
_CRITERION = compile_lazily(rf"^(?P<name>\S.{{0,300}}?)\s{{1,40}}time: +\[\S+ \S+ {_TIME}", re.MULTILINE)
"""Matches the middle value of `fib 20   time:   [26.0 µs 26.2 µs 26.5 µs]`. A long name has a line of its own."""
_BENCHER = compile_lazily(rf"^test (?P<name>.{{1,300}}?) +\.\.\. bench: +{_TIME}/iter", re.MULTILINE)
"""Matches `test fib ... bench:   1,234 ns/iter`, which criterion can print too."""
_PYTEST_TABLE = compile_lazily(
    r"^Name \(time in (?P<unit>\w+)\)(?P<columns>.*)\n-+\n(?P<rows>[^-](?s:.*?))\n-+$", re.MULTILINE
)
"""Matches one of pytest-benchmark's tables, from its heading to the rule under it."""
_PYTEST_RATIO = compile_lazily(r" \((?:[\d.]+|>1000\.0|inf)\)")
"""Matches the ratio to the best value that follows a number in such a table, as in `52.4040 (54.06)`."""
_SHELL_OPERATOR = compile_lazily(r"[|&;<>\n#]")


def read_timings(tool: str, output: str) -> dict[str, float]:
    """Return the time of each benchmark by its name. One that ran several times gets its median."""
    times = defaultdict(list)
    for name, seconds in READERS[tool](output):
        times[name].append(seconds)
    return {name: median(values) for name, values in times.items()}


def suggest_build(command: str) -> str | None:
    """Return a command that compiles a plain `cargo bench` or `go test -bench`, so that no sample has to."""
    if _SHELL_OPERATOR.search(command):
        return None
    with suppress(ValueError):
        words = shlex.split(command)
        if words[:2] == ["cargo", "bench"]:
            return f"{command.partition(' -- ')[0]} --no-run"
        if words[:2] == ["go", "test"] and "-args" not in words:
            # Select no test and no benchmark. These flags override any earlier `-run` or `-bench`.
            return f"{command} -run='^$' -bench='^$'"
    return None


def _find_timings(pattern: re.Pattern[str], output: str) -> Timings:
    for match in pattern.finditer(output):
        yield match["name"], _to_seconds(match["number"], match["unit"])


def _to_seconds(number: str, unit: str) -> float:
    return float(number.replace(",", "")) * SECONDS_PER_UNIT[unit]


def _read_pytest_benchmark(output: str) -> Timings:
    for table in _PYTEST_TABLE.finditer(output):
        columns = re.sub(r"\(.*?\)", "", table["columns"]).split()
        column = next((name for name in ("Median", "Mean", "Min") if name in columns), None)
        if column is None:
            continue
        for row in table["rows"].splitlines():
            # A test's name may hold spaces, so the cells are counted from the right.
            name, *cells = _PYTEST_RATIO.sub("", row).rsplit(maxsplit=len(columns)) or [""]
            with suppress(ValueError, IndexError, KeyError):
                yield name, _to_seconds(cells[columns.index(column)], table["unit"])


def _read_hyperfine(output: str) -> Timings:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        # This is the output of `--style none --export-json /dev/stdout`.
        for result in json.loads(output)["results"]:
            yield str(result["command"]), float(result["mean"])
    yield from _find_timings(_HYPERFINE, output)


def _read_criterion(output: str) -> Timings:
    yield from _find_timings(_CRITERION, output)
    yield from _find_timings(_BENCHER, output)


READERS: dict[str, Callable[[str], Timings]] = {
    "pytest-benchmark": _read_pytest_benchmark,
    "hyperfine": _read_hyperfine,
    "go test": lambda output: _find_timings(_GO, output),
    "criterion": _read_criterion,
}
