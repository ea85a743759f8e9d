"""`cargo test`, whose JSON is not stable yet. A passage is one test binary's output."""

import os
import re
from collections.abc import Callable
from functools import cache

from shearpin.core.verdict import Reading, Status
from shearpin.judging.readers.passages import Bounds, sections, totals
from shearpin.judging.readers.tally import Outcome, tested, with_totals
from shearpin.judging.readers.traces import Place
from shearpin.judging.readers.tree import Tree

_TARGET = (
    r" {3,5}(?:Running (?:unittests )?(?P<source>\S++) \((?P<binary>[^)\n]++)\)|Doc-tests (?P<crate>\S++))"
)
_OPENS = re.compile(rf"^(?:{_TARGET}$|running \d++ tests?$)", re.M)
_RESULT = r"^test result: (?:ok|FAILED)\. (?P<totals>.*+)"
_MARK = re.compile(
    rf"{_RESULT}|^(?P<running>running \d++ tests?)$|^---- .* stdout ----$|^(?P<list>failures:)\n    "
    rf"|^(?P<next>{_TARGET}$|error: (?:doc)?test failed.*+(?:\n\nCaused by:\n.*+)?)",
    re.M,
)
_TEST = re.compile(r"^test (\S.*?)(?: - should panic| - compile(?: fail)?)? \.\.\. (\w*+)", re.M)
_CAPTURED = re.compile(r"^---- (.*) stdout ----$", re.M)
_PANIC = re.compile(r"panicked at ([^\s:]++):(\d{1,9}):\d++:\n")
_DOCTEST = re.compile(r"(\S++) - (.*)\(line (\d{1,9})\)")
_FUNCTION = re.compile(r"\bfn (\w++)")


def _end(output: str, start: int) -> int:
    captured = False
    for mark in _MARK.finditer(output, start):
        if mark.start() == start or mark["running"]:
            continue
        if mark["next"] and not captured:
            return mark.end() if mark[0].startswith("error") else mark.start()
        if mark["totals"] and not captured:
            # Since the 2024 edition, doctests run in two batches under one heading.
            more = output.startswith("\n\n\nrunning ", mark.end()) and output.startswith(
                "   Doc-tests", start
            )
            if not more:
                return mark.end()
        captured = mark[0].startswith("----") or (captured and not mark["list"])
    return len(output)


BOUNDS = Bounds(_OPENS, _end)


def read(passages: list[str], tree: Tree) -> list[Reading]:
    """One reading for each binary. Those of one name, as a library and its program are, get an ordinal."""
    binaries: dict[str, list[str]] = {}
    functions = cache(lambda path: _functions(tree.text(path)))
    readings = []
    for passage in passages:
        heading = re.match(_TARGET, passage)
        binary = os.path.basename(heading["binary"] or heading["crate"]) if heading else ""
        name = binary.partition("-")[0]
        same = binaries.setdefault(name, [])
        if heading and heading["binary"] and binary not in same:
            same.append(binary)
        target = f"{name}#{same.index(binary) + 1}" if binary in same[1:] else name
        roots = tree.everywhere(heading["source"]) if heading and heading["source"] else []
        roots.sort(key=lambda root: name not in root.replace("-", "_").split("/"))
        readings += _binary(passage, target, tree, lambda test, roots=roots: _define(test, roots, functions))
    return readings


def _binary(passage: str, target: str, tree: Tree, define: Callable[..., Place]) -> list[Reading]:
    statuses: dict[str, Status] = {}
    said: list[dict[str, int]] = []
    batches = re.split(r"\n\n\n(?=running \d)", passage) if passage.startswith("   Doc-tests") else [passage]
    for batch in batches:
        body, finished, summary = batch.rpartition("\ntest result: ")
        listing = (body if finished else batch).partition("\nfailures:\n")[0]
        for name, word in _TEST.findall(listing):
            # Uncaptured output can come between a name and its result, so the list of failures decides.
            passed = word == "ok" or (finished and word != "FAILED")
            statuses[name] = "skipped" if word == "ignored" else "passed" if passed else "failed"
        if finished:
            said.append(totals(summary))
            if said[-1].get("failed"):
                failed = body.rpartition("\nfailures:\n")[2].split("\n")
                statuses.update({line[4:]: "failed" for line in failed if line.startswith("    ")})
    captured = {found[1]: text.partition("\nfailures:\n")[0] for found, text in sections(passage, _CAPTURED)}
    outcomes = [_outcome(name, status, target, captured, tree, define) for name, status in statuses.items()]
    outcomes.sort(key=lambda outcome: (outcome.id, outcome.defined[1] or 0))
    if not said and "\nerror: " in passage and "failed" not in statuses.values():
        outcomes.append(Outcome(target, "failed", message=passage[-600:].partition("\n")[2], listed=False))
    # A target with `harness = false` prints what it likes.
    complete = bool(said) or not re.search(r"^running \d", passage, re.M)
    reading = tested("cargo", outcomes, tree, complete=complete, only_failures=not target)
    if not said:
        return [reading] if target else []
    failures = sum(batch.get("failed", 0) for batch in said)
    return [
        with_totals(reading, failed=failures, ran=failures + sum(batch.get("passed", 0) for batch in said))
    ]


def _outcome(
    name: str, status: Status, target: str, captured: dict[str, str], tree: Tree, define: Callable[..., Place]
) -> Outcome:
    text = captured.get(name, "")[-20_000:]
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
