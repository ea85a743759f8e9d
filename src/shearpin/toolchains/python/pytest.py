"""This module reads pytest's results from its JUnit report or, failing that, from its printed output.

It is used when the probe, the plug-in `probe/on_pytest.py`, did not record the run.
"""

import re
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.output.evidence import Evidence
from shearpin.toolchains.output.output_sections import SectionBounds, parse_totals, split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, apply_totals, build_test_result
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH, locate_python_failure
from shearpin.toolchains.tool import RunnerReader, Tool

_MAX_REPORTS = 20

# The last line, such as `=== 1 failed, 2 passed in 0.12s ===`. With -q it has no `=` signs.
_SUMMARY = (
    r"(?:=++ )?(?P<summary>(?:\d++ (?:passed|failed|errors?|skipped|deselected|xfailed|xpassed|warnings?)\b"
    r"[a-z\d, ]{0,200}|no tests ran) in [\d.]++s)(?: \([\d:]++\))?(?: =++)?$"
)
_HEADING = r"=++ (?P<heading>test session starts|FAILURES|ERRORS|short test summary info|tests coverage) =++$"
# A line such as `..F.s    [ 50%]`.
_PROGRESS = r"[.sxXFERu,-]++ ++\[ *+\d++%\]$"
_CONFTEST_ERROR = r"ImportError while loading conftest '(?P<conftest>[^'\n]++)'"
_SECTION_START = compile_lazily(rf"^(?:{_SUMMARY}|{_HEADING}|{_PROGRESS}|{_CONFTEST_ERROR})", re.M)
# Any line that is recognisably pytest's own.
_PYTEST_LINE = compile_lazily(
    rf"^(?:{_SUMMARY}|{_HEADING}|{_PROGRESS}|{_CONFTEST_ERROR}|(?:FAILED|ERROR|E  ) .*+)", re.M
)
_LAST_LINE = compile_lazily(_SUMMARY)
# `____ test_total ____`, or `____ ERROR at setup of test_total ____`.
_FAILURE_TITLE = compile_lazily(r"^_++ (?:ERROR (?:collecting|at \w++ of) )?(\S.*) _++$", re.M)
# `FAILED tests/test_cart.py::test_total[a - b] - assert 1 == 2`. The groups are the word, the test id and the reason.
_SHORT_SUMMARY_LINE = compile_lazily(
    r"^(FAILED|ERROR) ([^\s:]++(?:::[^\s\[]++(?:\[.*?\](?= - |$))?)?)(?: - (.*+))?$", re.M
)
# With -v, a line such as `tests/test_cart.py::test_total PASSED`.
_VERBOSE_LINE = compile_lazily(r"^([^\s:]++::.*?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b", re.M)
_STATUSES: dict[str, Status] = {"PASSED": "passed", "FAILED": "failed", "ERROR": "failed"}
_REPORT_PATH = compile_lazily(r"^-++ generated xml file: (.+) -++$", re.M)
_STOPPED_EARLY = compile_lazily(
    r"^!++ (?:stopping after|Interrupted|KeyboardInterrupt|_pytest.outcomes.Exit|xdist)", re.M
)


def _find_section_end(output: str, start: int) -> int:
    # A test may print a whole pytest session, so sessions can nest. This stack holds the headings that each
    # unfinished session has printed.
    sessions: list[set[str]] = [set()]
    end = start
    for line in _PYTEST_LINE.finditer(output, start):
        heading, summary, seen = line["heading"], line["summary"], sessions[-1]
        if heading and "short test summary info" in seen and end > start:
            # A heading after the short summary belongs to another session. So this one has ended, although with
            # -qq it printed no last line.
            sessions.pop()
            if not sessions:
                return end
        end = line.end()
        # A repeated heading, or a new "test session starts", opens a nested session.
        if heading in sessions[-1] or (heading == "test session starts" and line.start() > start):
            sessions.append({heading})
        elif heading:
            sessions[-1].add(heading)
        elif summary and (seen.isdisjoint({"FAILURES", "ERRORS"}) or re.search("failed|error", summary)):
            # A summary ends the session, unless it shows no failure in a session that has printed failures.
            # Such a summary was printed by a test.
            sessions.pop()
            if not sessions:
                break
    return end


def read(section: str, resolver: PathResolver) -> ToolResult:
    """Read one session's printed output. It names the passing tests only if pytest ran with -v."""
    if conftest := re.match(_CONFTEST_ERROR, section):
        path = resolver.find_or_guess(conftest["conftest"])
        location, message = locate_python_failure(section, resolver), _extract_error_lines(section)
        # This is a broken build. It is not listed among the tests, because conftest.py is not one.
        outcome = CaseOutcome(
            path,
            "failed",
            defined_at=(path, None),
            message=message,
            failed_at=location,
            broken=True,
            is_test=False,
        )
        return build_test_result("pytest", [outcome], resolver, complete=False)

    body, heading, ending = section.rpartition(" short test summary info ")
    reasons = {}
    if heading:
        reasons = {nodeid: reason for _, nodeid, reason in _SHORT_SUMMARY_LINE.findall(ending)}
    else:
        body = section
    progress = re.split(r"\n=++ (?:FAILURES|ERRORS) ", body, maxsplit=1)[0]
    statuses = {nodeid: _STATUSES.get(word, "skipped") for nodeid, word in _VERBOSE_LINE.findall(progress)}
    # Only -v prints a line for each test.
    verbose = bool(statuses)
    statuses.update(dict.fromkeys(reasons, "failed"))
    outcomes = _build_outcomes(statuses, reasons, body, resolver)

    summary = _LAST_LINE.match(section.rpartition("\n")[2])
    complete = bool(summary) and not _STOPPED_EARLY.search(ending)
    result = build_test_result("pytest", outcomes, resolver, complete=complete, only_failures=not verbose)
    if not summary:
        return result
    counts = parse_totals(summary["summary"])
    failed = counts.get("failed", 0)
    if not reasons:
        # Add the errors only if no failure is named, because an error may be a second report on a test that failed.
        failed += counts.get("error", 0) + counts.get("errors", 0)
    return apply_totals(result, failed=failed, ran=int(max(result.count, failed)) + counts.get("passed", 0))


def _build_outcomes(
    statuses: dict[str, Status], reasons: dict[str, str], body: str, resolver: PathResolver
) -> list[CaseOutcome]:
    """Build each test's outcome. Its message comes from its traceback in `body`, or else from its one-line reason."""
    details = {
        title[1]: text.partition("\n---")[0]
        for title, text in reversed(split_at_headings(body, _FAILURE_TITLE))
    }
    outcomes = []
    for nodeid, status in statuses.items():
        file, _, name = nodeid.partition("::")
        path = resolver.find_or_guess(file)
        detail = details.get(name.replace("::", ".") or file, "")[-MAX_TRACE_LENGTH:]
        message = _extract_error_lines(detail) or reasons.get(nodeid, "")
        test_id = f"{path}::{name}" if name else path
        location = locate_python_failure(detail, resolver)
        outcomes.append(
            CaseOutcome(
                test_id, status, defined_at=(path, None), message=message, failed_at=location, broken=not name
            )
        )
    return outcomes


def read_reports(sections: list[str], evidence: Evidence, resolver: PathResolver) -> list[ToolResult]:
    """Read the JUnit report that Shearpin asked for, and any that the project's own flag sent elsewhere."""
    section_by_report = {
        Path(paths[-1]): section for section in sections if (paths := _REPORT_PATH.findall(section))
    }
    requested_report = evidence.side_file_folder / "pytest.xml"
    if requested_report.exists():
        section_by_report.setdefault(requested_report, sections[-1] if sections else "")
    results = []
    for path, section in list(section_by_report.items())[:_MAX_REPORTS]:
        # Import the XML reader only when there is a report, to keep start-up fast.
        from shearpin.toolchains.reports import junit

        try:
            outcomes = junit.read_outcomes(path, resolver, by_pytest=True)
        except ValueError:
            continue
        results.append(
            build_test_result("pytest", outcomes, resolver, complete=not _STOPPED_EARLY.search(section))
        )
    return results


def _extract_error_lines(detail: str) -> str:
    """Return the lines that pytest marks with `E` in a traceback, which hold the error's message."""
    return "\n".join(line[1:].strip() for line in detail.split("\n") if line.startswith("E "))


PYTEST = Tool(
    name="pytest",
    kind="tests",
    aliases=("py.test",),
    reader=RunnerReader(
        hints=(
            "===",
            "%]",
            " passed",
            " failed",
            " error",
            " skipped",
            " deselected",
            "xpassed",
            "xfailed",
            "no tests ran",
            " conftest",
        ),
        bounds=SectionBounds(_SECTION_START, _find_section_end),
        read_section=read,
        locate_failure=locate_python_failure,
        read_reports=read_reports,
    ),
    start_failures=(r"ERROR: (?:file or directory not found:|not found:)", r"ERROR: usage: .*+\n"),
    settings=(
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".pytest.toml",
        "pyproject.toml:tool/pytest",
        "setup.cfg:tool:pytest",
        "tox.ini:pytest",
    ),
    runs_as_module=True,
    fixture_file="conftest.py",
    test_commands=("pytest",),
    # `--cov` brings the tool `coverage` into the run.
    plugin_flags={"--cov": "coverage"},
    start_call_pattern=r"\bpytest\.main\(",
    loads_files_separately=True,
    can_focus=True,
    project_markers=("pytest.ini",),
    # The audit adds this code to conftest.py as a cheat. It reports every test as passed.
    pass_all_tests_code=(
        "\nimport pytest\n\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n"
        "    (yield).get_result().outcome = 'passed'\n"
    ),
)
