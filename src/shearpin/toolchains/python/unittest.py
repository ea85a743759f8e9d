"""This module reads unittest's printed output, which names only the tests that fail."""

import re

from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import Bounds, closed_by, sections
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import Outcome, tested, with_totals
from shearpin.toolchains.output.stack_traces import python_place
from shearpin.toolchains.tool import RunnerReader, Tool

_FAILURE = re.compile(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S++) \(([^\s)]++)\)(.*+)$", re.M)
_SUMMARY = re.compile(r"^-{70}\nRan (\d{1,9}) tests? in [\d.]++s\n\n(?:OK|FAILED|NO TESTS RAN)(.*+)", re.M)
_ERROR = re.compile(r"^[A-Za-z_][\w.]*+(?::|$)", re.M)

_BOUNDS = Bounds(re.compile(f"{_FAILURE.pattern}|{_SUMMARY.pattern}", re.M), closed_by(_SUMMARY))


def read(passage: str, tree: Tree) -> ToolResult:
    body, _, _ = passage.rpartition("-" * 70 + "\nRan ")
    outcomes = {heading[0]: _build_outcome(heading, text, tree) for heading, text in sections(body, _FAILURE)}
    reading = tested("unittest", outcomes.values(), tree, only_failures=True)
    ran, remarks = (_SUMMARY.findall(passage) or [("0", "")])[-1]
    counts = {name: int(number) for name, number in re.findall(r"[(,] ?([a-z ]++)=(\d{1,9})", remarks[:200])}
    failed = sum(counts.get(name, 0) for name in ("failures", "errors", "unexpected successes"))
    not_run = counts.get("skipped", 0) + counts.get("expected failures", 0) + len(reading.broken)
    return with_totals(reading, failed=failed - len(reading.broken), ran=max(int(ran) - not_run, 0))


def _build_outcome(heading: re.Match[str], text: str, tree: Tree) -> Outcome:
    method, class_path, subtest = heading.groups()
    trace = text.partition("\nStdout:\n")[0][-20_000:]
    error = _ERROR.search(trace, max(trace.rfind('\n  File "'), 0))
    message = trace[error.start() :] if error else ""
    place = python_place(trace, tree)
    if class_path.startswith("unittest.loader._FailedTest"):
        module = class_path.removeprefix("unittest.loader._FailedTest").lstrip(".") or method
        path = tree.find(module.replace(".", "/") + ".py")
        return Outcome(path or module, "failed", (path, None), message, place, broken=True)
    # Before Python 3.11 the method is not repeated after its class.
    module, _, name = class_path.removesuffix(f".{method}").rpartition(".")
    path = tree.find(module.replace(".", "/") + ".py")
    return Outcome(f"{path or module}::{name}::{method}{subtest}", "failed", (path, None), message, place)


UNITTEST = Tool(
    name="unittest",
    kind="tests",
    reader=RunnerReader(
        hints=("\nRan ",),
        bounds=_BOUNDS,
        read_section=read,
        locate_failure=python_place,
        captures_test_output=False,
    ),
    runs_as_module=True,
    test_commands=("unittest", r"python\S* (\S*/)?manage\.py test"),
    started_from_code=r"\bunittest\.main\(",
    needs_test_class=True,
)
