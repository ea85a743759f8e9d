"""This module reads the printed output of `cargo test`, because its JSON format is not stable yet.

One section of the output belongs to one test binary. Cargo builds such a binary for each target, such as
a library or a file in `tests/`. A target's root is its top source file, such as `src/lib.rs`.
"""

import os
import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.output.output_sections import SectionBounds, parse_totals, split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, apply_totals, build_test_result
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH, FileLocation
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_CRASH_TAIL_LENGTH = 600
"""If a test binary dies, this many final characters of its output become the failure's message."""
# These limits keep an absurd name in the output from making the reader slow.
_MAX_DOCTEST_NAME_LENGTH, _MAX_TEST_NAME_LENGTH = 1000, 500
_MAX_ROOTS, _MAX_MODULE_DEPTH = 20, 8

# `Running unittests src/lib.rs (target/debug/deps/cart-1a2b)` or `Doc-tests cart`.
_TARGET_HEADING = (
    r" {3,5}(?:Running (?:unittests )?(?P<source>\S++) \((?P<binary>[^)\n]++)\)|Doc-tests (?P<crate>\S++))"
)
_SECTION_START = compile_lazily(rf"^(?:{_TARGET_HEADING}$|running \d++ tests?$)", re.M)
_RESULT = r"^test result: (?:ok|FAILED)\. (?P<totals>.*+)"
_CARGO_LINE = compile_lazily(
    rf"{_RESULT}"  # a binary's totals
    r"|^running (?P<running>\d{1,9}) tests?$"
    r"|^---- .* stdout ----$"  # the start of a failed test's captured output
    r"|^(?P<list>failures:)\n    "  # the list of failed tests, which ends the captured output
    # The next binary, or cargo's error after this one.
    rf"|^(?P<next>{_TARGET_HEADING}$|error: (?:doc)?test failed.*+(?:\n\nCaused by:\n.*+)?)",
    re.M,
)
# `test cart::adds ... ok`. The groups are the name and the word after the dots.
_TEST_LINE = compile_lazily(r"^test (\S.*?)(?: - should panic| - compile(?: fail)?)? \.\.\. (\w*+)", re.M)
_CAPTURED_OUTPUT_HEADING = compile_lazily(r"^---- (.*) stdout ----$", re.M)
_PANIC = compile_lazily(r"panicked at ([^\s:]++):(\d{1,9}):\d++:\n")
# `src/lib.rs - Cart::add (line 12)`
_DOCTEST_NAME = compile_lazily(r"(\S++) - (.*)\(line (\d{1,9})\)")
_DOCTESTS_HEADING = "   Doc-tests"
_FUNCTION = compile_lazily(r"\bfn (\w++)")


def _find_section_end(output: str, start: int) -> int:
    # Ignore headings and totals inside a failed test's captured output, where a line may only look like cargo's.
    is_in_captured_output, announced_count = False, None
    for line in _CARGO_LINE.finditer(output, start):
        if line["running"]:
            if announced_count is None:
                announced_count = int(line["running"])
        elif line["next"] and not is_in_captured_output and line.start() > start:
            if line[0].startswith("error"):
                return line.end()
            return line.start()
        elif (
            line["totals"]
            and not is_in_captured_output
            and _accounts_for(parse_totals(line["totals"]), announced_count)
        ):
            # End the section here, unless a second batch of doctests follows. Since the 2024 edition, doctests run in
            # two batches under one heading.
            if not (
                output.startswith(_DOCTESTS_HEADING, start)
                and output.startswith("\n\n\nrunning ", line.end())
            ):
                return line.end()
            announced_count = None
        is_in_captured_output = line[0].startswith("----") or (is_in_captured_output and not line["list"])
    return len(output)


def _accounts_for(counts: dict[str, int], announced: int | None) -> bool:
    """Return whether some totals add up to the number in `running N tests`, and so are the binary's own."""
    return sum(counts.get(word, 0) for word in ("passed", "failed", "ignored", "measured")) == announced


_BOUNDS = SectionBounds(_SECTION_START, _find_section_end)


def read(output: SplitOutput) -> list[ToolResult]:
    """Return one result for each test binary."""
    sections, resolver = output.sections["cargo"], output.resolver
    get_functions = cache(lambda path: _index_functions(resolver.read_text(path)))
    # cargo prints this summary only if it went on to the other binaries after a failure.
    ran_all_binaries = bool(sections and re.search(r"^error: \d++ targets? failed", output.rest, re.M))
    ordinals: dict[str, dict[str, int]] = {}
    results = []
    for section in sections:
        binary, target, roots = _read_heading(section, resolver)
        statuses, counts = _read_statuses(section)
        locate = partial(_find_definition, roots=roots, get_functions=get_functions)
        captured = {match[1]: text for match, text in split_at_headings(section, _CAPTURED_OUTPUT_HEADING)}
        outcomes = []
        for name, status in statuses.items():
            outcome = _build_outcome(name, status, target, captured.get(name, ""), resolver, locate)
            outcomes.append(_make_id_unique(outcome, binary, ordinals))
        outcomes.sort(key=lambda outcome: (outcome.id, outcome.defined_at[1] or 0))
        if result := _build_result(section, target, outcomes, counts, ran_all_binaries, resolver):
            results.append(result)
    return results


def _read_heading(section: str, resolver: PathResolver) -> tuple[str, str, list[str]]:
    """Return the names of a section's binary and target, and the files that may be the target's root."""
    heading = re.match(_TARGET_HEADING, section)
    if not heading:
        return "", "", []
    binary = os.path.basename(heading["binary"] or heading["crate"])
    target = binary.partition("-")[0]
    roots = []
    if heading["source"]:
        roots = resolver.find_all(heading["source"])
    # Put first the roots in a folder that is named like the target, since those are the most likely.
    roots.sort(key=lambda root: target not in root.replace("-", "_").split("/"))
    return binary, target, roots


def _make_id_unique(outcome: CaseOutcome, binary: str, ordinals: dict[str, dict[str, int]]) -> CaseOutcome:
    """Add a number to a test's id if another binary has used that id. `ordinals` remembers the numbers.

    A library and its program, or two packages, may have a target and a test of the same name.
    """
    binaries = ordinals.setdefault(outcome.id, {})
    ordinal = binaries.setdefault(binary, len(binaries) + 1)
    if ordinal == 1:
        return outcome
    return outcome._replace(id=f"{outcome.id} #{ordinal}")


def _build_result(
    section: str,
    target: str,
    outcomes: list[CaseOutcome],
    counts: Counter[str],
    ran_all_binaries: bool,
    resolver: PathResolver,
) -> ToolResult | None:
    """Build the result of one test binary.

    `counts` is empty if the binary printed no totals. If the section also names no target, return None.
    """
    died = not counts and "\nerror: " in section
    if died and all(outcome.status != "failed" for outcome in outcomes):
        outcomes = [
            *outcomes,
            CaseOutcome(target, "failed", message=section[-_CRASH_TAIL_LENGTH:], is_test=False),
        ]
    # Count a target with no totals as finished if it neither died nor announced tests. One with
    # `harness = false` prints neither.
    finished = bool(counts) or not (died or "\nrunning " in section)
    complete = finished and (ran_all_binaries or not counts["failed"])
    result = build_test_result("cargo", outcomes, resolver, complete=complete, only_failures=not target)
    if counts:
        return apply_totals(result, failed=counts["failed"], ran=counts["failed"] + counts["passed"])
    if target:
        return result
    return None


def _read_statuses(section: str) -> tuple[dict[str, Status], Counter[str]]:
    """Return each test's status, and the binary's own totals if it got as far as printing them."""
    statuses: dict[str, Status] = {}
    counts: Counter[str] = Counter()
    batches = [section]
    if section.startswith(_DOCTESTS_HEADING):
        batches = re.split(r"\n\n\n(?=running \d)", section)
    for batch in batches:
        body, totals_label, summary = batch.rpartition("\ntest result: ")
        if not totals_label:
            body, summary = batch, ""
        for name, word in _TEST_LINE.findall(body.partition("\nfailures:\n")[0]):
            # Uncaptured output can take the place of the result. In a finished batch, assume that such a test passed,
            # and let the list of failures below correct that.
            if word == "ignored":
                statuses[name] = "skipped"
            elif word == "ok" or (totals_label and word != "FAILED"):
                statuses[name] = "passed"
            else:
                statuses[name] = "failed"
        counts.update(parse_totals(summary))
        if summary.startswith("FAILED"):
            failed = body.rpartition("\nfailures:\n")[2].split("\n")
            statuses.update({line[4:]: "failed" for line in failed if line.startswith("    ")})
    return statuses, counts


def _build_outcome(
    name: str,
    status: Status,
    target: str,
    captured: str,
    resolver: PathResolver,
    locate: Callable[[str], FileLocation],
) -> CaseOutcome:
    text = captured.partition("\nfailures:\n")[0][-MAX_TRACE_LENGTH:]
    panic = _PANIC.search(text)
    if panic:
        text = text[panic.end() :]
    message = re.split(r"\n(?:stack backtrace:|note: run with)", text)[0]
    if doctest := _DOCTEST_NAME.fullmatch(name[:_MAX_DOCTEST_NAME_LENGTH]):
        # Ignore the line of a doctest's panic, because it counts lines that rustdoc added.
        test_id = f"{target}::{doctest[1]} - {doctest[2].strip() or 'crate'}"
        return CaseOutcome(
            test_id, status, defined_at=(resolver.find_or_guess(doctest[1]), int(doctest[3])), message=message
        )
    location: FileLocation = (None, None)
    if panic:
        location = (resolver.find(panic[1]), int(panic[2]))
    test_id = f"{target}::{name}" if target else name
    return CaseOutcome(test_id, status, locate(name), message, location)


def _find_definition(
    test: str, roots: list[str], get_functions: Callable[[str], dict[str, int]]
) -> FileLocation:
    """Find a test's function in the file of its module, or else in the files of the modules around that."""
    *modules, function = test[:_MAX_TEST_NAME_LENGTH].split("::")
    for root in roots[:_MAX_ROOTS]:
        stems = [
            os.path.join(os.path.dirname(root), *modules[:depth])
            for depth in range(min(len(modules), _MAX_MODULE_DEPTH), 0, -1)
        ]
        for path in [*(stem + ending for stem in stems for ending in (".rs", "/mod.rs")), root]:
            if line := get_functions(path).get(function):
                return path, line
    return None, None


def _index_functions(source: str) -> dict[str, int]:
    """Map each function's name to its line.

    If two functions share a name, the last one is kept, because a test comes after the code
    and often has the same name.
    """
    return {
        name: number for number, line in enumerate(source.split("\n"), 1) for name in _FUNCTION.findall(line)
    }


CARGO = Tool(
    name="cargo",
    kind="tests",
    reader=CustomReader(read=read, bounds=_BOUNDS, hints=("running ", "  Running ")),
    # This script wraps cargo during a check. It makes `cargo test` go on after a failure, and name its tests.
    shim=Path(__file__).with_name("cargo.sh"),
    start_failures=(r"error: (?:no such (?:sub)?command|could not find `Cargo\.toml`)",),
    settings=(
        ".cargo/config",
        ".cargo/config.toml",
        ".config/nextest.toml",
        "clippy.toml",
        ".clippy.toml",
        "rustfmt.toml",
        ".rustfmt.toml",
        "Cargo.toml:test",
        "Cargo.toml:lints",
        "Cargo.toml:workspace/lints",
        "Cargo.toml:workspace/default-members",
        "Cargo.toml:workspace/exclude",
        "Cargo.toml:package/autotests",
        "Cargo.toml:lib/test",
        "Cargo.toml:lib/doctest",
        "Cargo.toml:lib/harness",
        "Cargo.toml:profile/test",
        "Cargo.toml:profile/dev",
    ),
    test_commands=(r"cargo (\+\S+ )?(test|t|nextest|llvm-cov)",),
    compiles=True,
    lints_break_build=True,
)
