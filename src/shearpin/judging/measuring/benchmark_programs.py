"""This module finds the programs of a benchmark. `benchmark_files.py` states the rules, and adds the data.

The figure is the number that the benchmark gives, and the subject is the code that the agent is to improve.
"""

import posixpath
import re
from collections.abc import Iterator

from shearpin.core.measuring.spec import PEAK_MEMORY, WALL_TIME, Measure
from shearpin.core.regex import compile_lazily
from shearpin.judging.file_roles import is_named_as_test
from shearpin.judging.harness.calls import Script, ScriptCall
from shearpin.judging.harness.footprint import find_footprint
from shearpin.judging.measuring.benchmark_names import (
    BENCHMARK_WORD,
    BUILD_WORD,
    DATA_WORD,
    DRIVER_WORD,
    FILE_NAME,
    GENERATOR_WORD,
    is_code,
)
from shearpin.system.git.stored_tree import ProjectFiles
from shearpin.toolchains.settings import KeyPath

Part = tuple[str, KeyPath]
"""A file's path, and the keys of a part of it, such as one script of package.json. `()` is the whole file."""
_DECLARES_BENCHMARK = compile_lazily(
    r"^\s*(def test\w*\([^)]*\bbenchmark\b|func Benchmark|bench\()", re.MULTILINE
)
"""Matches a benchmark of pytest-benchmark, Go or Vitest."""
_READS_CLOCK = compile_lazily(
    r"perf_counter|monotonic|process_time|\b(micro)?time(_ns)?\(|timeit|hrtime|\.now\b|::now\(|nanoTime|clock|\bdate \+"
    r"|currentTimeMillis|gettimeofday|realtime|Stopwatch",
    re.IGNORECASE,
)
"""Matches a way to ask for the time in any language, such as `perf_counter`, `Date.now` or `date +`."""
_COMMENT_OR_LOG_LINE = compile_lazily(
    r"^[ \t]*(?:#|//).*|^.*(?:>>|\bwrite\w*\(|\bdumps?\(|\bfile=|\bappendFile).*", re.MULTILINE
)
"""Matches a comment, or a line that writes a log, such as `log.write(f"{time.time()}")`.

A mention of the clock in such a line does not mean that the benchmark times itself.
"""
_LITERAL_WORD = compile_lazily(r"\\.|\[[^]]*\]|<\w+>|([A-Za-z]{3,})")
"""Captures the plain words of a regular expression, such as `took` in `took ([0-9.]+)`.

The other alternatives skip its escapes, its character sets and the names of its groups.
"""
_PRINTS = compile_lazily(r"print|\b(?:echo|awk|wc|du|stat|puts|console|stdout|log\w*)\b")


def find_timed_programs(measure: Measure, known: set[Part], folder: str, tree: ProjectFiles) -> set[Part]:
    """Return the programs that the benchmark only times, which are therefore its subject.

    For example, if `bench.sh` starts or sources `work.sh` and then prints the figure, the result is
    `work.sh`.
    """
    if measure.figure in (None, WALL_TIME, PEAK_MEMORY):
        return set()
    texts = {path: tree.text(path) for path, keys in known if not keys}
    words = _list_words(measure.figure)
    printers = {path for path, text in texts.items() if _may_print_figure(text, words)}
    names = {name for path in printers for name in FILE_NAME.findall(texts[path])}
    started = {path for path in texts.keys() - printers if posixpath.basename(path) in names}
    subjects = {
        path
        for path in started
        if not DRIVER_WORD.search(path.removeprefix(folder))
        and not GENERATOR_WORD.search(posixpath.basename(path))
    }
    # A program with a name such as `workload.sh` is the subject only if there is no other candidate. Beside
    # `app.py`, it probably generates the inputs.
    subjects = {path for path in subjects if not DATA_WORD.search(posixpath.basename(path))} or subjects
    return {(path, ()) for path in subjects}


def find_piped_programs(measure: Measure, known: set[Part], tree: ProjectFiles) -> set[Part]:
    """Return the programs that print the figure into a script's pipe or variable. `find_footprint` leaves those out."""
    words = _list_words(measure.figure)
    # For an exact figure, such as a size, the files that a script names are the ones that it builds and
    # measures. They are the subject.
    if measure.figure in (WALL_TIME, PEAK_MEMORY) or measure.exact or not words:
        return set()
    scripts = (tree.text(path) for path, keys in known if not keys and not is_code(path))
    names = set(FILE_NAME.findall("\n".join(scripts)))
    named = (path for path in tree.blobs if posixpath.basename(path) in names and is_code(path))
    return {(path, ()) for path in named if _may_print_figure(tree.text(path), words)}


def _list_words(figure: str | None) -> set[str]:
    return set(_LITERAL_WORD.findall(figure or "")) - {""}


def _may_print_figure(code: str, words: set[str]) -> bool:
    """Return True if a line of the code prints one of `words`, which come from the figure's pattern.

    If there are no words, any line that prints is enough.
    """
    lines = filter(_PRINTS.search, code.split("\n"))
    return any(not words or any(word in line for word in words) for line in lines)


def find_compiled_programs(known: set[Part], folder: str, tree: ProjectFiles) -> set[Part]:
    """Return sources such as `bench.c`, which no command names, unless the benchmark's code is known already."""
    if any(is_code(path) for path, _ in known):
        return set()
    paths = (path for path in tree.blobs if path.startswith(posixpath.join(folder, "")))
    return {(path, ()) for path in paths if BENCHMARK_WORD.search(posixpath.basename(path)) and is_code(path)}


def reads_clock(paths: set[str], tree: ProjectFiles) -> bool:
    return any(_READS_CLOCK.search(_COMMENT_OR_LOG_LINE.sub("", tree.text(path))) for path in paths)


def walk_calls(script: Script, seen: set[ScriptCall]) -> Iterator[ScriptCall]:
    for call in script.calls.values():
        if call not in seen:
            seen.add(call)
            yield call
            for inner in call.scripts:
                yield from walk_calls(inner, seen)


def find_programs(
    measure: Measure, script: Script, folder: str, tree: ProjectFiles, root: str
) -> Iterator[Part]:
    """Yield the files, and the parts of files, that the benchmark's command runs and that belong to the benchmark."""
    calls = list(walk_calls(script, set()))
    last_words = " ".join(word for call in list(script.calls.values())[-1:] for word in call.words)
    # A wrapper is a script that starts another of the project's programs.
    wrappers = {
        call.program
        for call in calls
        if any(inner.program for started in call.scripts for inner in walk_calls(started, set()))
    }
    is_printed = measure.figure not in (None, WALL_TIME, PEAK_MEMORY)
    for path, keys in find_footprint(script.text, folder, tree, root=root).file_parts:
        name = keys[-1] if keys else posixpath.basename(path)
        # make reads `Makefile` or `makefile` without being told the name.
        is_last_step = name in last_words or (last_words.startswith("make") and "akefile" in name)
        if path not in tree or (BUILD_WORD.search(name) and not is_last_step):
            continue
        if is_printed or keys or path in wrappers or DRIVER_WORD.search(name):
            yield path, keys


def find_declared_benchmarks(calls: list[ScriptCall], tree: ProjectFiles) -> list[str]:
    """Return the tests that declare a benchmark, and the hooks that pytest loads with them."""
    if not any(call.tool[:1] in (("pytest",), ("go",), ("vitest",)) for call in calls):
        return []
    tests = [
        path
        for path in tree.blobs
        if is_code(path) and (is_named_as_test(path) or BENCHMARK_WORD.search(path))
    ]
    declaring = [path for path in tests if _DECLARES_BENCHMARK.search(tree.text(path))]
    hooks = [
        hook
        for hook in tests
        if hook.endswith("conftest.py")
        and any(path.startswith(hook.removesuffix("conftest.py")) for path in declaring)
    ]
    return declaring + hooks
