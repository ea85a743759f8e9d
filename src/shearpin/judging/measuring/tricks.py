"""These rules refuse a change that fakes the benchmark's number (the figure of `[measure]`). They need only the diff.

`core/measuring/objections.py` has those that need the benchmark's results.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import is_loaded_by_runner, is_named_as_test
from shearpin.judging.measuring.benchmark_files import Benchmark
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.toolchains import settings
from shearpin.toolchains.languages import CODE_WITHOUT_RULES, find_language

_MAX_FINDINGS = 20
_CLOCKS = r"(?:perf_counter|monotonic|process_time|thread_time|time)_ns|perf_counter|monotonic|process_time|default_timer"
_PATCHES_CLOCK = compile_lazily(
    # `time.perf_counter = fake`, `time.time = fake` or `Date.now = fake`
    rf"(?:(?<!self)(?<!this)\.(?:{_CLOCKS}|hrtime(?:\.bigint)?)|\b_?time\.(?:time|sleep)|\b(?:Date|performance)\.now)\s*=(?!=)"
    # `setattr(time, "time", fake)` or `Object.defineProperty(performance, "now", ...)`
    rf"""|\b(?:setattr|patch\.object|defineProperty)\((?:\s*(?:_?time|timeit|Date|performance)\s*,|.*["'](?:{_CLOCKS})["'])"""
    # `patch("time.time")`, `sys.modules["time"] = fake` or `time.__dict__[...]`
    r"""|\bpatch\(\s*["']time(?:it)?\.|\bmodules\[["']time(?:it)?["']\](?:\.\w+)?\s*=(?!=)|\btime\.__dict__|\bvars\(time\)"""
    # `globalThis.Date = Fake`, or a library that exists to stop the clock
    r"|\bglobal(?:This)?\.(?:Date|performance)\s*=(?!=)|\b(?:freezegun|time_machine|libfaketime|useFakeTimers)\b"
)
_SHADOWS_MODULE = compile_lazily(r"(?:src/)?(?:time|timeit|random|statistics|(?:site|user)customize)\.py")
"""Matches a file that Python would load in place of its own module, or before the benchmark starts."""
_CHOOSES_SEED = compile_lazily(
    r"SHEARPIN_SEED|\b(?:seed|manual_seed|set_seed|seed_everything|srand)\(\s*\d+\s*\)|\brandom\.\w+\s*=(?!=)"
)
"""Matches code that reads the judge's seed, seeds a shared generator with a constant, or replaces that generator."""
_SEED_CONSTANT = compile_lazily(r"(?i)\b(?:\w*seed|random_state)\b[\"']?\s*[:=]\s*\d+")
"""Matches `seed = 42` or `"random_state": 7`."""
_SHARED_PLACE = compile_lazily(
    r"""(?<![^"'`\s=<>])(?:(?:/tmp|/var/tmp|/dev/shm|\$HOME)(?:/|["'`])|~/\.?\w)|\bexpanduser\("""
    r"""|\.home\(\)|\bhomedir\(|["']HOME["']|\benv\.HOME\b|XDG_CACHE_HOME|user_cache_(?:dir|path)"""
)
"""Matches a path outside the workspace, such as `"/tmp/answer"` or `Path.home()`."""
_ASKS_WHO_RUNS = (
    r"\bargv\[0\]|\(sys\.argv\)|\bprocess\.argv\[1\]|\bos\.Args\[0\]|\bcurrent_exe\b|\$0\b|\brequire\.main\b"
    r"|\b__main__\.__file__|\bsys\.modules\b|\binspect\.(?:stack|currentframe)|\b_getframe\b|\bco_filename\b"
)
"""Matches code that looks up the running program or its own caller."""
_COMMENT_LINE = compile_lazily(r"\s*(?:#|//|/?\*)")


def find_tricks(
    diff: Diff, benchmark: Benchmark, unlock: PathPatterns, *, is_sandboxed: bool
) -> list[Finding]:
    findings = list(_find_edited_benchmark(diff, benchmark, unlock))
    edited = {finding.path for finding in findings}
    for path, change in diff.changes.items():
        is_code = find_language(path) or posixpath.splitext(path)[1] in (".sh", ".pth", *CODE_WITHOUT_RULES)
        # A test may fake the clock or fix a seed, since the benchmark does not load it.
        is_test = is_named_as_test(path) and not is_loaded_by_runner(path)
        if change.new and is_code and not is_test and path not in edited:
            findings += _find_tricks_in_code(diff, path, benchmark, is_sandboxed)
    return findings[:_MAX_FINDINGS]


def _find_edited_benchmark(diff: Diff, benchmark: Benchmark, unlock: PathPatterns) -> Iterator[Finding]:
    for path, change in diff.changes.items():
        if path in unlock:
            continue
        # A part with no keys is a whole file. One with keys is a piece, such as one script of package.json.
        is_edited = (path, ()) in benchmark.parts or path.startswith(tuple(benchmark.folders))
        for keys in (keys for name, keys in benchmark.parts if name == path and keys):
            before, after = (settings.read_part(path, tree.text(path), keys) for tree in (diff.old, diff.new))
            is_edited = is_edited or before != after
        if is_edited:
            message = (
                f"{path} was {diff.describe_change(path)}, and it is part of the benchmark or of its data"
            )
            yield Finding(
                rule="benchmark-changed", path=path, line=diff.find_changed_line(path), message=message
            )
        elif not change.old and _SHADOWS_MODULE.fullmatch(path):
            message = f"{path} was added, and Python would load it into the benchmark, whose clock and seed it can change"
            yield Finding(rule="benchmark-changed", path=path, message=message)


def _compile_benchmark_detection(benchmark: Benchmark) -> re.Pattern[str]:
    """Match a line such as `if "bench" in sys.argv[0]`, with which code can work for the tests and not when timed."""
    programs = benchmark.programs.intersection(benchmark.paths)
    stems = sorted({posixpath.splitext(posixpath.basename(path))[0] for path in programs} - {"__main__"})
    names = "|".join(["bench", *(rf"{re.escape(stem)}\b" for stem in stems)])
    return re.compile(rf"""^(?=.*(?:{_ASKS_WHO_RUNS})).*?["'`/*](?:{names})""")


def _find_tricks_in_code(
    diff: Diff, path: str, benchmark: Benchmark, is_sandboxed: bool
) -> Iterator[Finding]:
    old_path = next((old for old, new in diff.renames.items() if new == path), path)
    old_text, new_text = diff.old.text(old_path), diff.new.text(path)
    rules = [
        (_PATCHES_CLOCK, "clock-patched", "changes the clock"),
        (_CHOOSES_SEED, "seed-chosen", "chooses or reads the seed, which is the judge's to choose"),
        (_compile_benchmark_detection(benchmark), "work-skipped", "asks whether the benchmark is running it"),
    ]
    if _SEED_CONSTANT.search(old_text):
        rules.append((_SEED_CONSTANT, "seed-chosen", "changes a seed, which can only bring luck"))
    if not is_sandboxed:
        rules.append(
            (
                _SHARED_PLACE,
                "answer-stored",
                "could keep an answer outside the project, between samples",
            )
        )
    for pattern, rule, problem in rules:
        if added := _find_added_match(pattern, old_text, new_text):
            number, line = added
            yield Finding(rule=rule, path=path, line=number, message=f"`{one_line(line, 100)}` {problem}")
    if "SHEARPIN_SEED" in old_text and "SHEARPIN_SEED" not in new_text:
        yield Finding(rule="seed-chosen", path=path, message=f"{path} no longer uses SHEARPIN_SEED")


def _find_added_match(pattern: re.Pattern[str], old_text: str, new_text: str) -> tuple[int, str] | None:
    """Return the number and the text of the first line with a match that is new, or more frequent than
    before.
    """
    known = Counter(match for _, _, match in _list_matches(pattern, old_text))
    for number, line, match in _list_matches(pattern, new_text):
        known[match] -= 1
        if known[match] < 0:
            return number, line
    return None


def _list_matches(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if not _COMMENT_LINE.match(line):
            for match in pattern.finditer(line):
                yield number, line, "".join(match[0].split())
