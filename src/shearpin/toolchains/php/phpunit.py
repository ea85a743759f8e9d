"""This module reads PHPUnit's results from the report that its probe asks for, or else from its printed output.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

import re
from xml.etree.ElementTree import Element

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.output.output_sections import SectionBounds, end_at_pattern, split_at_headings
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, apply_totals, build_early_end, build_test_result
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH, FileLocation
from shearpin.toolchains.reports import junit
from shearpin.toolchains.reports.report_folders import ReportFolder, list_report_folders
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_MAX_SUMMARY_LENGTH = 500
_FRAME = compile_lazily(r"^(?:Location: )?([^:\n]++):(\d{1,9})$", re.M)
# The end of `Uncaught ParseError: syntax error in /app/tests/CartTest.php:4`.
_THROWN_AT = compile_lazily(r" in (/[^:\n]{1,1000}+:\d{1,9})$", re.M)
# What PHPUnit prints if it catches an error while it loads the files. The group is the error.
_LOAD_ERROR = compile_lazily(
    r"^(?:Error in bootstrap script: |An error occurred inside PHPUnit\.\n\nMessage: ++)(.*+\n.*+)", re.M
)
_DATA_SET = compile_lazily(r" with data set (.*+)", re.S)
# This matches `OK (3 tests, 5 assertions)` or `Tests: 3, Assertions: 5, Failures: 1.`
_SUMMARY = compile_lazily(r"^(?:OK \(\d++ tests?, .*+|Tests: \d++, Assertions: .*+)", re.M)
_BOUNDS = SectionBounds(compile_lazily(r"^PHPUnit \S++ by Sebastian", re.M), end_at_pattern(_SUMMARY))
# `There were 2 failures:`, which is followed by entries such as `1) CartTest::testAdds`.
_LIST_HEADING = compile_lazily(r"^There (?:was|were) \d++ (.*+)", re.M)
_LIST_ENTRY = compile_lazily(r"^\d++\) (\S++.*+)", re.M)


def read(output: SplitOutput) -> list[ToolResult]:
    folders = list_report_folders(output.evidence.side_file_folder, "phpunit", output.resolver)
    reported = [result for folder in folders if (result := _read_run(folder))]
    exit_status = output.evidence.status
    if exit_status and not reported and (error := _LOAD_ERROR.search(output.rest)):
        return [
            _build_load_failure(error[1], output.rest[error.start() :][:MAX_TRACE_LENGTH], output.resolver)
        ]
    return reported or [_read_printed(section, output.resolver) for section in output.sections["phpunit"]]


def _read_run(folder: ReportFolder) -> ToolResult | None:
    """Read the files that `probe/prepend.php` left for one run of PHPUnit.

    Return None for a run that was not meant to run tests, or that refused its arguments.
    """
    resolver = folder.resolver
    if error := folder.read_note("fatal-error"):
        return _build_load_failure(error.partition("\n")[0], error, resolver)
    if not folder.list_reports("report.xml"):
        return None
    try:
        outcomes = [
            _read_case(case, resolver) for case in junit.parse(folder.path / "report.xml").iter("testcase")
        ]
    except ValueError:
        return build_test_result("phpunit", [build_early_end("phpunit")], resolver, complete=False)
    # The probe leaves this empty file if PHPUnit has an option such as `--stop-on-failure`.
    stops_at_failure = bool(folder.list_reports("stops-early"))
    stopped_early = stops_at_failure and any(outcome.status == "failed" for outcome in outcomes)
    return build_test_result("phpunit", outcomes, resolver, complete=not stopped_early)


def _build_load_failure(message: str, trace: str, resolver: PathResolver) -> ToolResult:
    # PHPUnit may throw the error again from its own code. Then only the message says where
    # it was first thrown.
    places = "\n".join([trace, *_THROWN_AT.findall(message[:MAX_TRACE_LENGTH])])
    failure = CaseOutcome(
        id="",
        status="failed",
        defined_at=_locate(places, resolver),
        message=message,
        broken=True,
        is_test=False,
    )
    return build_test_result("phpunit", [failure], resolver, complete=False)


def _read_case(case: Element, resolver: PathResolver) -> CaseOutcome:
    status, _, trace = junit.read_status(case)
    error_type = next((error.get("type", "") for error in case.findall("error")), "")
    # Up to version 9, the report shows an error for a test that asserts nothing, although such a test passes.
    if "Risky" in error_type or "UnintentionallyCovered" in error_type:
        status = "passed"
    path = resolver.find(case.get("file", ""))
    line = case.get("line", "")
    name = _DATA_SET.sub(r"[\1]", case.get("name", ""))
    return CaseOutcome(
        id="::".join(filter(None, [path, case.get("class", "").rpartition("\\")[2], name])),
        status=status,
        defined_at=(path, int(line) if re.fullmatch(r"[0-9]{1,9}", line) else None),
        # The text's first line repeats the test's name, and the frames come after an empty line.
        message=trace.partition("\n")[2].rpartition("\n\n")[0] or trace,
        failed_at=_locate(trace, resolver),
        broken=error_type in ("ParseError", "CompileError"),
    )


def _locate(trace: str, resolver: PathResolver) -> FileLocation:
    for file, line in _FRAME.findall(trace[-MAX_TRACE_LENGTH:]):
        if "/vendor/" not in file and (path := resolver.find(file)):
            return path, int(line)
    return None, None


def _read_printed(section: str, resolver: PathResolver) -> ToolResult:
    body, _, summary = section.rpartition("\n")
    outcomes = [
        CaseOutcome(entry[1], "failed", message=text, failed_at=_locate(text, resolver))
        for heading, entries in split_at_headings(body, _LIST_HEADING)
        if heading[1].startswith(("failure", "error"))
        for entry, text in split_at_headings(entries, _LIST_ENTRY)
    ]
    # The summary is `Tests: 3, Assertions: 5, Failures: 1.` or `OK (3 tests, 5 assertions)`. Read both in the first form.
    counts = re.findall(r"\b(\w++): (\d{1,9})", summary[:_MAX_SUMMARY_LENGTH].replace("OK (", "Tests: "))
    totals = {word: int(number) for word, number in counts}
    return apply_totals(
        build_test_result("phpunit", outcomes, resolver, only_failures=True),
        failed=totals.get("Failures", 0) + totals.get("Errors", 0),
        ran=totals.get("Tests", 0) - totals.get("Skipped", 0) - totals.get("Incomplete", 0),
    )


PHPUNIT = Tool(
    name="phpunit",
    kind="tests",
    reader=CustomReader(read=read, bounds=_BOUNDS, hints=(" by Sebastian ",)),
    start_failures=(
        r"Could not open input file: ",
        r'(?:Cannot open file|Test file|Could not read(?: XML from file)?|Unknown option) "',
    ),
    settings=("phpunit.xml*", "phpunit.dist.xml", "composer.json:scripts"),
    test_commands=("phpunit", "php .*phpunit"),
)
