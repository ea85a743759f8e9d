"""This module reads the results of `go test`.

It reads JSON events if the shim or the user's own `-json` asked for them, and the printed text otherwise.

The shim is go.sh, which wraps `go` during a check. It makes `go test` write JSON events to a file of
their own.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from shearpin.core.record import Record
from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.output.output_sections import SectionBounds, end_at_pattern
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.recordings import read_side_files
from shearpin.toolchains.output.results import (
    CaseOutcome,
    Diagnostic,
    build_diagnostic_result,
    build_test_result,
)
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH, FileLocation
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_MAX_MESSAGE_LENGTH = 1000
_MAX_SUBTEST_DEPTH = 20
_MAX_TEST_FILES = 500

# A package's last line, such as `ok  <tab>example.com/cart<tab>0.01s`, or the same with `FAIL` or `?`.
_PACKAGE_SUMMARY = r"(?:(?P<word>ok)  |FAIL|\?   )(?:\t(?P<package>\S++))(?P<remark>.*+)"
_JSON_EVENT = r'\{"(?:Time|ImportPath|Action)":.*+'
_SECTION_START = compile_lazily(rf"^(?:=== RUN   |--- FAIL: |{_PACKAGE_SUMMARY}|{_JSON_EVENT})", re.M)
_SECTION_END = compile_lazily(rf"^(?:{_PACKAGE_SUMMARY}|{_JSON_EVENT}(?>(?:\n{_JSON_EVENT})*))", re.M)
# A line such as `=== RUN   TestCart` or `--- FAIL: TestCart (0.00s)`.
_TEST_STATUS_LINE = compile_lazily(r" *+(?:--- (PASS|FAIL|SKIP):|=== (RUN|CONT|NAME|PAUSE)) ++(\S++)")
# The start of a test's message, such as `    cart_test.go:12: got 3`.
_MESSAGE_LOCATION = compile_lazily(r"^[ \t]++([^\s:]+\.go):(\d{1,9})", re.M)
# An error such as `./cart.go:3:12: undefined: total`.
_COMPILER_ERROR = compile_lazily(r"^(?:vet: )?([^\s:]+\.go):(\d{1,9}):(\d{1,9}): (.*+)", re.M)
_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}

_BOUNDS = SectionBounds(_SECTION_START, end_at_pattern(_SECTION_END))


class _GoTestEvent(Record):
    Action: str
    Package: str = ""
    Test: str = ""
    Output: str = ""


@dataclass
class _GoTestState:
    """The status and the output of one test. A package's own status and output are kept under the empty name."""

    status: Status | None = None
    output: list[str] = field(default_factory=list)


def read(output: SplitOutput) -> list[ToolResult]:
    """Return one result for each run of `go test`."""
    rest, resolver = output.rest, output.resolver
    runs = []
    for _, cwd, events in _read_shim_files(output.evidence.side_file_folder):
        runs.append(_build_result(events, rest, resolver.with_cwd(cwd), names_all_tests=True))
    json_sections = [section for section in output.sections["go"] if section.startswith("{")]
    text_sections = [section for section in output.sections["go"] if not section.startswith("{")]
    if json_sections:
        events = _parse_events("\n".join(json_sections).split("\n"))
        runs.append(_build_result(events, rest, resolver, names_all_tests=True))
    if text_sections:
        events = [event for section in text_sections for event in _convert_to_events(section)]
        verbose = any(section.startswith("=== RUN") for section in text_sections)
        runs.append(_build_result(events, rest, resolver, names_all_tests=verbose))
    return runs


def read_diverted_text(side_file_folder: Path) -> str:
    """Return what `go test` would have printed.

    Without `-v`, that leaves out progress lines and the tests that did not fail.
    """
    parts = []
    for verbose, _, events in _read_shim_files(side_file_folder):
        passed_or_skipped = {
            (event.Package, event.Test) for event in events if event.Test and event.Action in ("pass", "skip")
        }
        for event in events:
            is_progress = event.Output.startswith(("=== ", "PASS\n"))
            if verbose or not (is_progress or (event.Package, event.Test) in passed_or_skipped):
                parts.append(event.Output)
    return "".join(parts)


def _read_shim_files(side_file_folder: Path) -> Iterator[tuple[bool, str, list[_GoTestEvent]]]:
    """Yield, for each run through the shim, whether the user gave `-v`, the run's folder, and its events."""
    for _, (first, *lines) in read_side_files(side_file_folder, ".go"):
        # The shim's first line holds a mode, such as "verbose", and the folder.
        mode, _, cwd = first.decode(errors="replace").partition(" ")
        yield mode == "verbose", cwd, _parse_events(line.decode(errors="replace") for line in lines)


def _parse_events(lines: Iterable[str]) -> list[_GoTestEvent]:
    events = []
    for line in filter(None, lines):
        try:
            events.append(_GoTestEvent.model_validate_json(line))
        except ValidationError:
            # Read the line as plain text, which is how Go before 1.24 reports a package that did not build.
            events += _convert_to_events(line) or [_GoTestEvent(Action="build-output", Output=f"{line}\n")]
    return events


def _convert_to_events(section: str) -> list[_GoTestEvent]:
    """Turn the printed output of one package into the events that `-json` would have given."""
    *lines, last = section.split("\n")
    summary = re.match(_PACKAGE_SUMMARY, last)
    if not summary:
        return []
    package, test, events = summary["package"], "", []
    for line in lines:
        if match := _TEST_STATUS_LINE.match(line):
            result_word, progress_word, test = match.groups()
            events.append(
                _GoTestEvent(Action=(result_word or progress_word).lower(), Package=package, Test=test)
            )
        elif line not in ("FAIL", "PASS"):
            events.append(_GoTestEvent(Action="output", Package=package, Test=test, Output=f"{line}\n"))
    action = "fail" if last.startswith("FAIL") else "pass"
    return [*events, _GoTestEvent(Action=action, Package=package, Output=f"{last}\n")]


def _build_result(
    events: list[_GoTestEvent], rest: str, resolver: PathResolver, *, names_all_tests: bool
) -> ToolResult:
    """Build the result of one run. `rest` is the output outside all sections, which may hold the compiler's errors."""
    packages = _group_events(events)
    build_output = ""
    # The empty package name holds the compiler's output. The empty test name holds a package's own state.
    if "" in packages:
        build_output = "".join(packages.pop("")[""].output)
    modules = _find_modules(resolver)
    outcomes: list[CaseOutcome] = []
    unbuilt_packages, complete = [], bool(packages)
    for package, tests in packages.items():
        package_state = tests.pop("")
        package_output = "".join(package_state.output)
        if "[build failed]" in package_output or "[setup failed]" in package_output:
            unbuilt_packages.append(package)
            continue
        test_outcomes = list(_build_outcomes(package, tests, _locate_package(package, modules), resolver))
        outcomes += test_outcomes
        if package_state.status == "failed" and all(outcome.status != "failed" for outcome in test_outcomes):
            # Report a package that failed although no test did: it crashed in `init`, or
            # `TestMain` failed it afterwards.
            message = package_output[:_MAX_MESSAGE_LENGTH]
            outcomes.append(
                CaseOutcome(package, "failed", message=message, broken=not test_outcomes, is_test=False)
            )
        if not _has_finished(package_state, tests):
            complete = False

    result = build_test_result(
        "go",
        outcomes,
        resolver,
        complete=complete and not unbuilt_packages,
        only_failures=not names_all_tests,
    )
    broken = (
        *build_diagnostic_result(
            "go", _list_build_errors(unbuilt_packages, build_output, rest), resolver
        ).broken,
        *result.broken,
    )
    return result.model_copy(update={"broken": broken, "ran": result.ran if names_all_tests else None})


def _group_events(events: list[_GoTestEvent]) -> dict[str, dict[str, _GoTestState]]:
    """Return each test's state, by package and then by test. The compiler's output has an empty package name."""
    packages: dict[str, dict[str, _GoTestState]] = {}
    for event in events:
        test = packages.setdefault(event.Package, {"": _GoTestState()}).setdefault(event.Test, _GoTestState())
        test.output.append(event.Output)
        # Never overwrite a failure, so that with `-count` one failing repeat fails the test.
        if test.status != "failed":
            test.status = _STATUSES.get(event.Action, test.status)
    return packages


def _has_finished(package: _GoTestState, tests: dict[str, _GoTestState]) -> bool:
    """Return True if the package did not crash, and it and all of its tests have a status."""
    states = (package, *tests.values())
    if package.status == "failed":
        output = "".join(text for state in states for text in state.output)
        if re.search(r"^(?:panic|fatal error): ", output, re.M):
            return False
    return all(state.status for state in states)


def _list_build_errors(unbuilt_packages: list[str], build_output: str, rest: str) -> list[Diagnostic]:
    if not unbuilt_packages:
        return []
    # From Go 1.24 on, the compiler's errors are among the JSON events. Otherwise look in the rest of the output.
    errors = [
        Diagnostic(path=path, line=int(line), code=None, message=message, broken=True, column=int(column))
        for path, line, column, message in dict.fromkeys(_COMPILER_ERROR.findall(build_output or rest))
    ]
    if errors:
        return errors
    return [
        Diagnostic(
            path=None,
            line=None,
            code=name,
            message=build_output[:_MAX_MESSAGE_LENGTH] or f"{name} does not build",
            broken=True,
        )
        for name in unbuilt_packages
    ]


def _build_outcomes(
    package: str, tests: dict[str, _GoTestState], folder: str | None, resolver: PathResolver
) -> Iterator[CaseOutcome]:
    functions = {}
    if folder and tests:
        functions = _find_functions(folder, resolver)
    # Treat a test with no result as failed, because it was running when its process died.
    failing = [name for name, test in tests.items() if test.status in ("failed", None)]
    # `TestA` and `TestA/b` fail if `TestA/b/c` does, so collect such parents and do not count them again.
    parents = {
        name.rsplit("/", levels)[0]
        for name in failing
        for levels in range(1, min(name.count("/"), _MAX_SUBTEST_DEPTH) + 1)
    }
    from_package = resolver.with_cwd(folder or "")
    for name, test in tests.items():
        status = test.status or "failed"
        lines = []
        if status == "failed":
            lines = "".join(test.output)[:MAX_TRACE_LENGTH].split("\n")
        text = "\n".join(line for line in lines if not _TEST_STATUS_LINE.match(line))
        locations = (
            (from_package.resolve_project_file(file), int(line))
            for file, line in _MESSAGE_LOCATION.findall(text)
        )
        location = next((location for location in locations if location[0]), (None, None))
        message = "\n".join(line.strip() for line in text.partition("\ngoroutine ")[0].split("\n"))
        defined = functions.get(name.partition("/")[0], (None, None))
        yield CaseOutcome(
            f"{package}::{name}", status, defined, message, location, counts_as_failure=name not in parents
        )


def _find_modules(resolver: PathResolver) -> dict[str, str]:
    """Map the name of each Go module in the checkout to its folder."""
    modules = {}
    for path in resolver.find_all("go.mod"):
        if match := re.search(r'^module "?([^\s"]++)', resolver.read_text(path), re.M):
            modules[match[1]] = os.path.dirname(path)
    return modules


def _locate_package(package: str, modules: dict[str, str]) -> str | None:
    """Return a package's folder, using the module with the longest name that the package's name starts with."""
    module = max((name for name in modules if f"{package}/".startswith(f"{name}/")), key=len, default=None)
    if not module:
        return None
    return os.path.normpath(os.path.join(modules[module], package[len(module) + 1 :]))


def _find_functions(folder: str, resolver: PathResolver) -> dict[str, FileLocation]:
    """Map the name of each function in a folder's test files to its location."""
    try:
        names = [
            name for name in os.listdir(os.path.join(resolver.root, folder)) if name.endswith("_test.go")
        ]
    except (OSError, ValueError):
        return {}
    paths = filter(
        None,
        (
            resolver.resolve_project_file(os.path.join(resolver.root, folder, name))
            for name in names[:_MAX_TEST_FILES]
        ),
    )
    functions: dict[str, FileLocation] = {}
    for path in paths:
        for number, line in enumerate(resolver.read_text(path).split("\n"), 1):
            if line.startswith("func "):
                functions[line.removeprefix("func ").partition("(")[0].strip()] = (path, number)
    return functions


GO_TEST = Tool(
    name="go",
    kind="tests",
    reader=CustomReader(
        read=read,
        bounds=_BOUNDS,
        hints=("ok  \t", "FAIL\t", "?   \t", '"Action":'),
        read_diverted_text=read_diverted_text,
    ),
    shim=Path(__file__).with_name("go.sh"),
    settings=("go.work",),
    test_commands=("go test", "gotestsum"),
    check_commands=("go (vet|build)",),
    compiles=True,
)
