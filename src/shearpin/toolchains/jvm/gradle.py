"""This module reads Gradle's tests from recordings, and a broken build from its output.

During a check, the init script `probe/record-tests.gradle` writes one recording, a file of results, for each test task.
"""

import re
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.build_files import BuildFile
from shearpin.toolchains.jvm import cases, compile_errors
from shearpin.toolchains.output.class_files import ClassFiles
from shearpin.toolchains.output.results import CaseOutcome, build_early_end, build_test_result
from shearpin.toolchains.tool import CustomReader, ShellHook, SplitOutput, Tool

# The paragraph in which Gradle explains a failure. Gradle indents what tests print, so a test cannot imitate it.
_FAILURE = compile_lazily(r"^\* What went wrong:\n((?:.++\n){1,20})", re.M)
_FAILED_TASK = compile_lazily(r"Execution failed for task '([^'\n]++)'")
# This matches Gradle's words for a failure to compile, to get a dependency or to load a build script.
_BROKEN_BUILD = compile_lazily(
    r"Execution failed for task '[^'\n]{0,300}:(?:compile|kapt|ksp)\w*+'|Could not (?:compile|resolve|determine the dep)"
    r"|A problem occurred (?:evaluating|configuring)|Script compilation error|Plugin \[id"
)
_WORKER_DIED = compile_lazily(r"Process 'Gradle Test Executor \d++' finished with non-zero exit value")

# One piece of a dependency's arguments: a string, a reference such as `libs.slf4j`, a label such as `group:`,
# punctuation, or the start of a call such as `project(`. A build script is a program, so any other text in
# the arguments could run code, and does not match.
_ARGUMENT_PIECE = (
    r"""'[^'\n]*+'|"(?>(?:[^"\n{}]|\{[\w.]++\})*)"|(?:libs|projects)\.[\w.]++|\w++ *+:|[(), \t]"""
    r"|(?:project|platform|enforcedPlatform|testFixtures|files|kotlin)\("
)
# `implementation("org.slf4j:slf4j-api:2.0.9")` or `mavenCentral()`, unless it names a test framework.
_DECLARATION = (
    r"(?:api|\w{0,40}(?:[iI]mplementation|[rR]untimeOnly|[cC]ompileOnly)|mavenCentral|mavenLocal|google)(?=[ (])"
    rf"(?![^\n]{{0,300}}(?:junit|testng|spock|kotest))(?>(?:{_ARGUMENT_PIECE}){{1,100}})(?=$|\r|\}}|//)"
)
# `inputs` matches the text that a turn may edit as freely as code. The rest of a build script is part of the check's
# settings, which a turn may not loosen.
_BUILD_SCRIPT = BuildFile(
    names=("*.gradle", "*.gradle.kts"),
    inputs=(
        # A whole block of declarations, or one of them.
        rf"\b(?:dependencies|repositories) *+\{{(?>(?:\s++|//[^\n]{{0,500}}+$|{_DECLARATION}){{0,500}})\}}",
        rf"\b{_DECLARATION}",
        r"\b(?:source|target)Compatibility *+= *+[\w.'\"]++|\bJavaLanguageVersion\.of\(\d++\)",
    ),
)


def read(output: SplitOutput) -> list[ToolResult]:
    files, recordings = ClassFiles(output.resolver), output.select_recordings("gradle")
    outcomes: list[CaseOutcome] = []
    # A recording's `arguments` is the path of its task, such as `:app:test`. Sort by that, because projects that run
    # in parallel start in any order.
    for recording in sorted(recordings, key=lambda recording: recording.arguments):
        outcomes += cases.read_recording(recording, files)
    exit_status = output.evidence.status
    failures = _FAILURE.findall(output.rest) if exit_status else []
    if broken := next(filter(_BROKEN_BUILD.search, failures), None):
        outcomes += compile_errors.read(output.rest, broken, output.resolver)
    elif any(map(_WORKER_DIED.search, failures)):
        outcomes.append(build_early_end("gradle"))
    if not outcomes and not recordings:
        return []
    # If a task other than a test task failed, the test tasks that depend on it did not run.
    failed_tasks = {task for failure in failures for task in _FAILED_TASK.findall(failure)}
    test_tasks = {recording.arguments for recording in recordings}
    ran_every_test = all(recording.end and recording.end.complete for recording in recordings)
    complete = (
        failed_tasks <= test_tasks and ran_every_test and not any(outcome.broken for outcome in outcomes)
    )
    return [build_test_result("gradle", outcomes, output.resolver, complete=complete)]


GRADLE = Tool(
    name="gradle",
    kind="tests",
    aliases=("gradlew",),
    reader=CustomReader(read=read),
    shell_hook=ShellHook(
        script=Path(__file__).with_name("gradle.sh"), project_files=("*.gradle", "*.gradle.kts")
    ),
    start_failures=(
        r"Task '[^'\n]++' (?:not found|is ambiguous) in ",
        r"Directory '[^'\n]++' does not contain a Gradle build",
        r"Unknown command-line option ",
        r"ERROR: JAVA_HOME is ",
        r"Error: Could not find or load main class org\.gradle\.wrapper\.",
    ),
    settings=("*.gradle", "*.gradle.kts", "gradle.properties", *cases.RUNNER_SETTINGS),
    build_file=_BUILD_SCRIPT,
    test_commands=(r"gradlew? (.* )?(\S*:)?(test|\w+Test|verify|check|build)",),
    compiles=True,
)
