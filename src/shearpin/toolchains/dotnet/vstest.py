"""This module reads `dotnet test` from its reports, and a broken build from its output.

During a check, the shim `dotnet.sh` wraps the program and asks for reports in TRX, Visual Studio's XML format.

The harness is the scripts and settings that a check loads, which a turn may not loosen.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import Status, ToolResult
from shearpin.toolchains.build_files import BuildFile
from shearpin.toolchains.output.class_files import ClassFiles
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, build_early_end, build_test_result
from shearpin.toolchains.output.stack_traces import MAX_TRACE_LENGTH
from shearpin.toolchains.reports.report_files import load, parse_xml
from shearpin.toolchains.reports.report_folders import list_report_folders
from shearpin.toolchains.tool import CustomReader, SplitOutput, Tool

_MAX_LINE_LENGTH = 2000
_STATUSES: dict[str, Status] = {"Passed": "passed", "NotExecuted": "skipped", "Inconclusive": "skipped"}
# `/app/Cart.cs(3,12): error CS0103: The name 'x' does not exist [/app/Shop.csproj]`. The groups are the file, the
# line and the message.
_BUILD_ERROR = compile_lazily(
    r"^([^\s(:][^(:\n]*?)(?:\((\d{1,9}),[\d,]++\)| ): error ([A-Z]++\d++: .*) \[.*\]$", re.M
)
# `at Shop.Cart.Add() in /app/Cart.cs:line 12`.
_FRAME = compile_lazily(r"\) in ([^:\n]{1,500}+):line (\d{1,9})")

_PROJECT_FILES = ("*.csproj", "*.fsproj", "*.vbproj", "*.props", "*.targets")
# `inputs` matches the text that a turn may edit as freely as code. The rest of such a file is part of the harness.
_PROJECT_FILE = BuildFile(
    names=_PROJECT_FILES,
    inputs=(
        # A reference or a source file, unless it is a test framework, without which the tests would not be found.
        r"<(?:Package(?:Reference|Version)|ProjectReference|Compile) Include="
        r"(?:(?![xX]unit|NUnit|MSTest|Test\.Sdk)[^<>])*/>",
        r"</?ItemGroup>",
    ),
)


def read(output: SplitOutput) -> list[ToolResult]:
    resolver, files = output.resolver, ClassFiles(output.resolver)
    folders = list(list_report_folders(output.evidence.side_file_folder, "dotnet", resolver))
    runs = [
        [
            outcome
            for report in folder.list_reports("*.trx")
            for outcome in _read_report(report, files, resolver)
        ]
        for folder in folders
    ]
    exit_status = output.evidence.status
    if exit_status and ": error " in output.rest:
        runs.append(list(_read_build_errors(output.rest, resolver)))
    return [
        build_test_result(
            "dotnet", outcomes, resolver, complete=not any(outcome.broken for outcome in outcomes)
        )
        for outcomes in runs
        if outcomes
    ]


def _read_report(path: Path, files: ClassFiles, resolver: PathResolver) -> list[CaseOutcome]:
    try:
        root = parse_xml(load(path), path.name)
    except ValueError:
        return [build_early_end("dotnet")]
    methods = {test.get("id"): test.find("{*}TestMethod") for test in root.iterfind(".//{*}UnitTest")}
    outcomes = [
        _read_result(result, methods.get(result.get("testId")), files, resolver)
        for result in root.iterfind(".//{*}UnitTestResult")
        # A result that has inner results only sums up the cases of one method.
        if result.find("{*}InnerResults") is None
    ]
    notes = (note.text or "" for note in root.iterfind(".//{*}RunInfo/{*}Text"))
    if any("test run was aborted" in note for note in notes):
        outcomes.append(build_early_end("dotnet"))
    # Sort the tests, because the report lists them in the order of random ids.
    return sorted(outcomes, key=lambda outcome: outcome.id)


def _read_result(
    result: Element, method: Element | None, files: ClassFiles, resolver: PathResolver
) -> CaseOutcome:
    title, _, arguments = result.get("testName", "").partition("(")
    class_name, name = "", title
    if method is not None:
        # Older versions add the assembly to the class, after a comma, and some frameworks add the class to the name.
        class_name = method.get("className", "").partition(",")[0]
        name = method.get("name", "").partition("(")[0].removeprefix(f"{class_name}.").strip()
    path, line = files.locate_method(class_name, name)
    parts = [path, class_name.rpartition(".")[2]] if path else [class_name]
    if arguments:
        name += f"[{arguments.removesuffix(')')}]"
    trace = result.findtext("{*}Output/{*}ErrorInfo/{*}StackTrace", "")[:MAX_TRACE_LENGTH]
    frames = ((resolver.find(file), int(number)) for file, number in _FRAME.findall(trace))
    return CaseOutcome(
        id="::".join([*parts, name]),
        status=_STATUSES.get(result.get("outcome", ""), "failed"),
        defined_at=(path, line),
        message=result.findtext("{*}Output/{*}ErrorInfo/{*}Message", ""),
        failed_at=next(((file, number) for file, number in frames if file), (None, None)),
    )


def _read_build_errors(text: str, resolver: PathResolver) -> Iterator[CaseOutcome]:
    lines = (
        line[:_MAX_LINE_LENGTH] for line in text.split("\n") if ": error " in line and line.endswith("]")
    )
    for file, line, message in dict.fromkeys(
        match.groups() for match in map(_BUILD_ERROR.match, lines) if match
    ):
        location = resolver.find(file), int(line) if line else None
        yield CaseOutcome(
            id="", status="failed", defined_at=location, message=message, broken=True, is_test=False
        )


DOTNET_TEST = Tool(
    name="dotnet",
    kind="tests",
    reader=CustomReader(read=read),
    shim=Path(__file__).with_name("dotnet.sh"),
    is_shim_on_demand=True,
    start_failures=(r"MSBUILD : error MSB10\d\d: ", r"A compatible \.NET SDK was not found"),
    settings=(
        *_PROJECT_FILES,
        "*.sln",
        "*.slnx",
        "*.runsettings",
        "*.rsp",
        "global.json",
        "xunit.runner.json",
    ),
    build_file=_PROJECT_FILE,
    test_commands=("dotnet test",),
    compiles=True,
)
