"""`go test`: its JSON events, from the shim or from the user's own `-json`, and its prose."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.output.output_sections import Bounds, closed_by
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.recordings import side_files
from shearpin.toolchains.output.results import Diagnostic, Outcome, diagnosed, tested
from shearpin.toolchains.output.stack_traces import Place
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_PACKAGE = r"(?:(?P<word>ok)  |FAIL|\?   )(?:\t(?P<package>\S++))(?P<remark>.*+)"
_JSON = r'\{"(?:Time|ImportPath|Action)":.*+'
_OPENS = re.compile(rf"^(?:=== RUN   |--- FAIL: |{_PACKAGE}|{_JSON})", re.M)
_CLOSES = re.compile(rf"^(?:{_PACKAGE}|{_JSON}(?>(?:\n{_JSON})*))", re.M)
_TEST = re.compile(r" *+(?:--- (PASS|FAIL|SKIP):|=== (RUN|CONT|NAME|PAUSE)) ++(\S++)")
_PLACE = re.compile(r"^[ \t]++([^\s:]+\.go):(\d{1,9})", re.M)
_COMPILER = re.compile(r"^(?:vet: )?([^\s:]+\.go):(\d{1,9}):(\d{1,9}): (.*+)", re.M)
_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}

_BOUNDS = Bounds(_OPENS, closed_by(_CLOSES))


class _Event(Record):
    Action: str
    Package: str = ""
    Test: str = ""
    Output: str = ""


@dataclass
class _Test:
    """A package's own result and output are kept under the empty name."""

    status: Status | None = None
    output: list[str] = field(default_factory=list)


def read(output: SplitOutput) -> list[ToolResult]:
    """The compiler's errors are in `rest` for prose, and for JSON before Go 1.24."""
    passages, rest, tree = output.sections["go"], output.rest, output.tree
    runs = [_run(events, rest, tree.at(cwd), True) for _, cwd, events in _diverted(output.evidence.reports)]
    if lines := [line for passage in passages if passage[0] == "{" for line in passage.split("\n")]:
        runs.append(_run(_parse(lines), rest, tree, True))
    if prose := [passage for passage in passages if passage[0] != "{"]:
        verbose = any(passage.startswith("=== RUN") for passage in prose)
        runs.append(_run([event for passage in prose for event in _from_prose(passage)], rest, tree, verbose))
    return runs


def diverted_text(reports: Path) -> str:
    """What `go test` would have printed: without `-v`, nothing of the tests that pass."""
    parts = []
    for verbose, _, events in _diverted(reports):
        quiet = {(e.Package, e.Test) for e in events if e.Test and e.Action in ("pass", "skip")}
        parts += [
            event.Output
            for event in events
            if verbose
            or not ((event.Package, event.Test) in quiet or event.Output.startswith(("=== ", "PASS\n")))
        ]
    return "".join(parts)


def _diverted(reports: Path) -> Iterator[tuple[bool, str, list[_Event]]]:
    for _, (first, *lines) in side_files(reports, ".go"):
        mode, _, cwd = first.decode(errors="replace").partition(" ")
        yield mode == "verbose", cwd, _parse(line.decode(errors="replace") for line in lines)


def _parse(lines: Iterable[str]) -> list[_Event]:
    events = []
    for line in filter(None, lines):
        try:
            events.append(_Event.model_validate_json(line))
        except ValidationError:
            # Before Go 1.24, a package that did not build is told of in prose.
            events += _from_prose(line) or [_Event(Action="build-output", Output=f"{line}\n")]
    return events


def _from_prose(passage: str) -> list[_Event]:
    *lines, last = passage.split("\n")
    if not (end := re.match(_PACKAGE, last)):
        return []
    package, test, events = end["package"], "", []
    for line in lines:
        if found := _TEST.match(line):
            test = found[3]
            events.append(_Event(Action=(found[1] or found[2]).lower(), Package=package, Test=test))
        elif line not in ("FAIL", "PASS"):
            events.append(_Event(Action="output", Package=package, Test=test, Output=f"{line}\n"))
    action = "fail" if last.startswith("FAIL") else "pass"
    return [*events, _Event(Action=action, Package=package, Output=f"{last}\n")]


def _run(events: list[_Event], rest: str, tree: Tree, names_all: bool) -> ToolResult:
    packages: dict[str, dict[str, _Test]] = {}
    for event in events:
        test = packages.setdefault(event.Package, {"": _Test()}).setdefault(event.Test, _Test())
        test.output.append(event.Output)
        # With -count, one failure among the repeats fails the test.
        if test.status != "failed":
            test.status = _STATUSES.get(event.Action, test.status)
    built = "".join(packages.pop("", {"": _Test()})[""].output)
    modules = _modules(tree)
    outcomes: list[Outcome] = []
    unbuilt, complete = [], bool(packages)
    for package, tests in packages.items():
        own = tests.pop("")
        said = "".join(own.output)
        if "[build failed]" in said or "[setup failed]" in said:
            unbuilt.append(package)
            continue
        found = list(_outcomes(package, tests, _folder(package, modules), tree))
        if own.status == "failed" and all(outcome.status != "failed" for outcome in found):
            # It died before its tests, as in `init`, or `TestMain` failed it after them.
            found.append(Outcome(package, "failed", message=said[:1000], broken=not found, listed=False))
        everything = said + "".join(text for test in tests.values() for text in test.output)
        died = own.status == "failed" and re.search(r"^(?:panic|fatal error): ", everything, re.M)
        complete &= not died and all(test.status for test in (own, *tests.values()))
        outcomes += found
    reading = tested("go", outcomes, tree, complete=complete and not unbuilt, only_failures=not names_all)
    errors = [
        Diagnostic(path, int(line), None, message, True, int(column))
        for path, line, column, message in dict.fromkeys(_COMPILER.findall(built or rest) if unbuilt else [])
    ] or [Diagnostic(None, None, name, built[:1000] or f"{name} does not build", True) for name in unbuilt]
    broken = (*diagnosed("go", errors, tree).broken, *reading.broken)
    return reading.model_copy(update={"broken": broken, "ran": reading.ran if names_all else None})


def _outcomes(package: str, tests: dict[str, _Test], folder: str | None, tree: Tree) -> Iterator[Outcome]:
    defined = _definitions(folder, tree) if folder and tests else {}
    # A test with no result was running when its process died.
    failing = [name for name, test in tests.items() if test.status in ("failed", None)]
    parents = {name.rsplit("/", up)[0] for name in failing for up in range(1, min(name.count("/"), 20) + 1)}
    inside = tree.at(folder or "")
    for name, test in tests.items():
        status = test.status or "failed"
        lines = "".join(test.output)[:20_000].split("\n") if status == "failed" else []
        text = "\n".join(line for line in lines if not _TEST.match(line))
        places = ((inside.own(file), int(line)) for file, line in _PLACE.findall(text))
        place = next((place for place in places if place[0]), (None, None))
        message = "\n".join(line.strip() for line in text.partition("\ngoroutine ")[0].split("\n"))
        where = defined.get(name.partition("/")[0], (None, None))
        yield Outcome(f"{package}::{name}", status, where, message, place, counted=name not in parents)


def _modules(tree: Tree) -> dict[str, str]:
    named = (
        (re.search(r'^module "?([^\s"]++)', tree.text(path), re.M), path)
        for path in tree.everywhere("go.mod")
    )
    return {found[1]: os.path.dirname(path) for found, path in named if found}


def _folder(package: str, modules: dict[str, str]) -> str | None:
    module = max((name for name in modules if f"{package}/".startswith(f"{name}/")), key=len, default=None)
    return module and os.path.normpath(os.path.join(modules[module], package[len(module) + 1 :]))


def _definitions(folder: str, tree: Tree) -> dict[str, Place]:
    try:
        names = [name for name in os.listdir(os.path.join(tree.root, folder)) if name.endswith("_test.go")]
    except (OSError, ValueError):
        return {}
    paths = filter(None, (tree.own(os.path.join(tree.root, folder, name)) for name in names[:500]))
    return {
        line[5:].partition("(")[0].strip(): (path, number)
        for path in paths
        for number, line in enumerate(tree.text(path).split("\n"), 1)
        if line.startswith("func ")
    }


GO_TEST = Tool(
    name="go",
    kind="tests",
    reader=CustomReader(
        read=read,
        bounds=_BOUNDS,
        hints=("ok  \t", "FAIL\t", "?   \t", '"Action":'),
        diverted_text=diverted_text,
    ),
    shim=Path(__file__).with_name("go.sh"),
    settings=("go.work",),
    test_commands=("go test", "gotestsum"),
    check_commands=("go (vet|build)",),
    compiles=True,
)
