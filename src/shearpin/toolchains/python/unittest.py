"""This module reads unittest's printed output, which names only the tests that fail."""

import re

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import SectionBounds, end_at_pattern, split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, apply_totals, build_test_result
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH, locate_python_failure
from shearpin.toolchains.tool import RunnerReader, Tool

_MAX_REMARKS_LENGTH = 200

# A line of `=` signs, then `FAIL: test_total (tests.test_cart.Cart.test_total)` and any subtest's description.
_FAILURE = compile_lazily(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S++) \(([^\s)]++)\)(.*+)$", re.M)
# This matches the closing lines: a rule, `Ran 3 tests in 0.01s`, and then `OK` or `FAILED (failures=1)`.
_SUMMARY = compile_lazily(
    r"^-{70}\nRan (\d{1,9}) tests? in [\d.]++s\n\n(?:OK|FAILED|NO TESTS RAN)(.*+)", re.M
)
# The line that names the exception, such as `AssertionError: 1 != 2`.
_ERROR = compile_lazily(r"^[A-Za-z_][\w.]*+(?::|$)", re.M)

_BOUNDS = SectionBounds(
    compile_lazily(f"{_FAILURE.pattern}|{_SUMMARY.pattern}", re.M), end_at_pattern(_SUMMARY)
)


def read(section: str, resolver: PathResolver) -> ToolResult:
    body, _, _ = section.rpartition("-" * 70 + "\nRan ")
    outcomes = {
        heading[0]: _build_outcome(heading, text, resolver)
        for heading, text in split_at_headings(body, _FAILURE)
    }
    result = build_test_result("unittest", outcomes.values(), resolver, only_failures=True)
    ran, remarks = (_SUMMARY.findall(section) or [("0", "")])[-1]
    # The remarks look like ` (failures=1, skipped=2)`.
    counts = {
        name: int(number)
        for name, number in re.findall(r"[(,] ?([a-z ]++)=(\d{1,9})", remarks[:_MAX_REMARKS_LENGTH])
    }
    failed = sum(counts.get(name, 0) for name in ("failures", "errors", "unexpected successes"))
    not_run = counts.get("skipped", 0) + counts.get("expected failures", 0) + len(result.broken)
    # unittest counts a module that failed to import as a failed test, but here it is a broken build.
    return apply_totals(result, failed=failed - len(result.broken), ran=max(int(ran) - not_run, 0))


def _build_outcome(heading: re.Match[str], text: str, resolver: PathResolver) -> CaseOutcome:
    method, class_path, subtest = heading.groups()
    trace = text.partition("\nStdout:\n")[0][-MAX_TRACE_LENGTH:]
    error = _ERROR.search(trace, max(trace.rfind('\n  File "'), 0))
    message = trace[error.start() :] if error else ""
    if "UNEXPECTED SUCCESS: " in heading[0]:
        message = "unexpected success: the test passes, but is marked as an expected failure"
    location = locate_python_failure(trace, resolver)
    # unittest reports a module that failed to import as a test of this class.
    if class_path.startswith("unittest.loader._FailedTest"):
        module = class_path.removeprefix("unittest.loader._FailedTest").lstrip(".") or method
        path = resolver.find(module.replace(".", "/") + ".py")
        return CaseOutcome(
            path or module,
            "failed",
            defined_at=(path, None),
            message=message,
            failed_at=location,
            broken=True,
        )
    # From Python 3.11 on, the method's name is repeated after its class, so remove it there.
    module, _, name = class_path.removesuffix(f".{method}").rpartition(".")
    path = resolver.find(module.replace(".", "/") + ".py")
    return CaseOutcome(
        f"{path or module}::{name}::{method}{subtest}",
        "failed",
        defined_at=(path, None),
        message=message,
        failed_at=location,
    )


UNITTEST = Tool(
    name="unittest",
    kind="tests",
    reader=RunnerReader(
        hints=("\nRan ",),
        bounds=_BOUNDS,
        read_section=read,
        locate_failure=locate_python_failure,
        captures_test_output=False,
    ),
    runs_as_module=True,
    test_commands=("unittest", r"python\S* (\S*/)?manage\.py test"),
    start_call_pattern=r"\bunittest\.main\(",
    needs_test_class=True,
)
