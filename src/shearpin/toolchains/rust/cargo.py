"""`cargo test`, whose JSON is not stable yet. A passage is one test binary's output."""

import os
import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.output.output_sections import Bounds, sections, totals
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Outcome, tested, with_totals
from shearpin.toolchains.output.stack_traces import Place
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_TARGET = (
    r" {3,5}(?:Running (?:unittests )?(?P<source>\S++) \((?P<binary>[^)\n]++)\)|Doc-tests (?P<crate>\S++))"
)
_OPENS = re.compile(rf"^(?:{_TARGET}$|running \d++ tests?$)", re.M)
_RESULT = r"^test result: (?:ok|FAILED)\. (?P<totals>.*+)"
_MARK = re.compile(
    rf"{_RESULT}|^running (?P<running>\d{{1,9}}) tests?$|^---- .* stdout ----$|^(?P<list>failures:)\n    "
    rf"|^(?P<next>{_TARGET}$|error: (?:doc)?test failed.*+(?:\n\nCaused by:\n.*+)?)",
    re.M,
)
_TEST = re.compile(r"^test (\S.*?)(?: - should panic| - compile(?: fail)?)? \.\.\. (\w*+)", re.M)
_CAPTURED = re.compile(r"^---- (.*) stdout ----$", re.M)
_PANIC = re.compile(r"panicked at ([^\s:]++):(\d{1,9}):\d++:\n")
_DOCTEST = re.compile(r"(\S++) - (.*)\(line (\d{1,9})\)")
_DOCTESTS = "   Doc-tests"
_FUNCTION = re.compile(r"\bfn (\w++)")


def _end(output: str, start: int) -> int:
    captured, announced = False, None
    for mark in _MARK.finditer(output, start):
        if mark["running"]:
            announced = int(mark["running"]) if announced is None else announced
        elif mark["next"] and not captured and mark.start() > start:
            return mark.end() if mark[0].startswith("error") else mark.start()
        elif mark["totals"] and not captured and _accounts_for(totals(mark["totals"]), announced):
            # Since the 2024 edition, doctests run in two batches under one heading.
            if not (output.startswith(_DOCTESTS, start) and output.startswith("\n\n\nrunning ", mark.end())):
                return mark.end()
            announced = None
        captured = mark[0].startswith("----") or (captured and not mark["list"])
    return len(output)


def _accounts_for(said: dict[str, int], announced: int | None) -> bool:
    return sum(said.get(word, 0) for word in ("passed", "failed", "ignored", "measured")) == announced


_BOUNDS = Bounds(_OPENS, _end)


def read(output: SplitOutput) -> list[ToolResult]:
    """One reading for each binary."""
    passages, rest, tree = output.sections["cargo"], output.rest, output.tree
    functions = cache(lambda path: _functions(tree.text(path)))
    # Only a cargo that went on after a failure sums the failures up.
    went_on = bool(passages and re.search(r"^error: \d++ targets? failed", rest, re.M))
    owners: dict[str, dict[str, int]] = {}
    readings = []
    for passage in passages:
        heading = re.match(_TARGET, passage)
        binary = os.path.basename(heading["binary"] or heading["crate"]) if heading else ""
        target = binary.partition("-")[0]
        roots = tree.everywhere(heading["source"]) if heading and heading["source"] else []
        roots.sort(key=lambda root: target not in root.replace("-", "_").split("/"))
        statuses, said = _statuses(passage)
        define = partial(_define, roots=roots, functions=functions)
        captured = {found[1]: text for found, text in sections(passage, _CAPTURED)}
        outcomes = []
        for name, status in statuses.items():
            outcome = _outcome(name, status, target, captured.get(name, ""), tree, define)
            # A library and its program, or two packages, may have a target and a test of the same name.
            binaries = owners.setdefault(outcome.id, {})
            ordinal = binaries.setdefault(binary, len(binaries) + 1)
            outcomes.append(outcome._replace(id=f"{outcome.id} #{ordinal}") if ordinal > 1 else outcome)
        outcomes.sort(key=lambda outcome: (outcome.id, outcome.defined[1] or 0))
        died = not said and "\nerror: " in passage
        if died and "failed" not in statuses.values():
            outcomes.append(Outcome(target, "failed", message=passage[-600:], listed=False))
        # A target with `harness = false` prints what it likes.
        finished = bool(said) or not (died or "\nrunning " in passage)
        complete = finished and (went_on or not said["failed"])
        reading = tested("cargo", outcomes, tree, complete=complete, only_failures=not target)
        if said:
            readings.append(with_totals(reading, failed=said["failed"], ran=said["failed"] + said["passed"]))
        elif target:
            readings.append(reading)
    return readings


def _statuses(passage: str) -> tuple[dict[str, Status], Counter[str]]:
    """Each test's result, and the binary's own totals if it got that far."""
    statuses: dict[str, Status] = {}
    said: Counter[str] = Counter()
    for batch in re.split(r"\n\n\n(?=running \d)", passage) if passage.startswith(_DOCTESTS) else [passage]:
        body, finished, summary = batch.rpartition("\ntest result: ")
        listing = (body if finished else batch).partition("\nfailures:\n")[0]
        for name, word in _TEST.findall(listing):
            # Uncaptured output can come between a name and its result, so the list of failures decides.
            passed = word == "ok" or (finished and word != "FAILED")
            statuses[name] = "skipped" if word == "ignored" else "passed" if passed else "failed"
        said.update(totals(summary) if finished else {})
        if finished and summary.startswith("FAILED"):
            failed = body.rpartition("\nfailures:\n")[2].split("\n")
            statuses.update({line[4:]: "failed" for line in failed if line.startswith("    ")})
    return statuses, said


def _outcome(
    name: str, status: Status, target: str, captured: str, tree: Tree, define: Callable[..., Place]
) -> Outcome:
    text = captured.partition("\nfailures:\n")[0][-20_000:]
    panic = _PANIC.search(text)
    message = re.split(r"\n(?:stack backtrace:|note: run with)", text[panic.end() :] if panic else text)[0]
    if doctest := _DOCTEST.fullmatch(name[:1000]):
        # The line of a doctest's panic counts lines that rustdoc added.
        key = f"{target}::{doctest[1]} - {doctest[2].strip() or 'crate'}"
        return Outcome(key, status, (tree.name(doctest[1]), int(doctest[3])), message)
    place = (tree.find(panic[1]), int(panic[2])) if panic else (None, None)
    return Outcome(f"{target}::{name}" if target else name, status, define(name), message, place)


def _define(test: str, roots: list[str], functions: Callable[[str], dict[str, int]]) -> Place:
    """Look in the file of the test's module, then in those of the modules around it."""
    *modules, function = test[:500].split("::")
    for root in roots[:20]:
        stems = [
            os.path.join(os.path.dirname(root), *modules[:n]) for n in range(min(len(modules), 8), 0, -1)
        ]
        for path in [*(stem + ending for stem in stems for ending in (".rs", "/mod.rs")), root]:
            if line := functions(path).get(function):
                return path, line
    return None, None


def _functions(source: str) -> dict[str, int]:
    """The last of a name wins: tests come after the code, and are often named after it."""
    return {name: n for n, line in enumerate(source.split("\n"), 1) for name in _FUNCTION.findall(line)}


CARGO = Tool(
    name="cargo",
    kind="tests",
    reader=CustomReader(read=read, bounds=_BOUNDS, hints=("running ", "  Running ")),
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
