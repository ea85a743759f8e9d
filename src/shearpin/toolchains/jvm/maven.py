"""This module reads Maven's tests from the reports that Surefire and Failsafe wrote during the check.

Those are Maven's plugins for unit tests and for integration tests.

The harness is the scripts and settings that a check loads, which a turn may not loosen.
"""

import posixpath
import re
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import ToolResult
from shearpin.toolchains.build_files import BuildFile
from shearpin.toolchains.jvm import cases, compile_errors
from shearpin.toolchains.output.class_files import ClassFiles
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import CaseOutcome, build_early_end, build_test_result
from shearpin.toolchains.reports.report_files import MAX_REPORTS
from shearpin.toolchains.tool import CustomReader, ShellHook, SplitOutput, Tool

# Maven's own account of why it stopped. The group is the plugin and its goal, if one of them failed.
_FAILURE = compile_lazily(
    r"^\[ERROR\] (?:Failed to execute goal (?:on project|(\S++))|The build could not read \d).*+(?:\n.*+){0,3}",
    re.M,
)
_TEST_GOAL = compile_lazily(r"surefire|failsafe")
_FORK_DIED = compile_lazily(
    r"^\[ERROR\] .{0,200}The forked VM terminated without properly saying goodbye", re.M
)
"""Matches Surefire's report that the Java process which ran the tests has died."""

# A tag that may stand inside `<dependency>`. Any other tag could end the element and start a setting.
_DEPENDENCY_TAG = r"</?(?:groupId|artifactId|version|scope|type|classifier|optional|exclusions?|systemPath)>"
# `inputs` matches the text that a turn may edit as freely as code. The rest of a pom.xml is part of the harness.
_POM = BuildFile(
    names=("pom.xml",),
    inputs=(
        # A dependency, unless it is a test framework, without which the tests would not be found.
        rf"<dependency>(?>(?:{_DEPENDENCY_TAG}|<!--[^<>]*+>|(?!junit|testng|spock|kotest)[^<>]){{0,3000}})</dependency>",
        r"</?(?:dependencies|dependencyManagement|properties)>",
        # A property that sets the version of Java, or a version such as `<guava.version>`, but not of the test tools.
        r"<(?:maven\.compiler\.(?:source|target|release)|(?![\w.-]*(?:junit|surefire))[\w.-]*\.version)>[^<]*+</[\w.-]++>",
    ),
)


def read(output: SplitOutput) -> list[ToolResult]:
    # `maven.sh` creates this file when the check starts. A report that is older comes from an earlier run.
    started = _get_change_time(output.evidence.side_file_folder / "maven-start")
    if not started:
        return []
    resolver, files = output.resolver, ClassFiles(output.resolver)
    modules = _list_modules(resolver)
    outcomes: list[CaseOutcome] = []
    for module in modules:
        folder = Path(resolver.root, module)
        reports = [
            *folder.glob("*/surefire-reports/TEST-*.xml"),
            *folder.glob("*/failsafe-reports/TEST-*.xml"),
        ]
        new_reports = [path for path in sorted(reports)[:MAX_REPORTS] if _get_change_time(path) > started]
        outcomes += cases.read_reports(new_reports, files, module)
    exit_status = output.evidence.status
    if exit_status:
        outcomes += _read_build_failure(output.rest, resolver)
    if not outcomes:
        return []
    # Maven stops at the first module that fails, and runs no integration test after a failed unit test.
    has_more_steps = len(modules) > 1 or "failsafe" in resolver.read_text(f"{modules[0]}/pom.xml")
    stopped_early = any(outcome.broken for outcome in outcomes) or (exit_status and has_more_steps)
    return [build_test_result("mvn", outcomes, resolver, complete=not stopped_early)]


def _list_modules(resolver: PathResolver) -> list[str]:
    """Return the folders that have a pom.xml, without the sample projects that tests keep among their resources."""
    poms = resolver.files_by_name.get("pom.xml", [])
    return [
        posixpath.dirname(pom) or "." for pom in poms if not re.search(r"(^|/)src/(test|it|main)/", pom)
    ] or ["."]


def _read_build_failure(text: str, resolver: PathResolver) -> list[CaseOutcome]:
    """Return what kept the tests from running. Only the last failure message counts, since a test can print anything."""
    failures = list(_FAILURE.finditer(text))
    if not failures:
        return []
    failure, goal = failures[-1], failures[-1][1] or ""
    if _TEST_GOAL.search(goal):
        return [build_early_end("mvn")] if _FORK_DIED.search(text, failure.start()) else []
    if goal and "compile" not in goal.lower():
        return []
    return compile_errors.read(text, failure[0].replace("[ERROR] ", ""), resolver)


def _get_change_time(path: Path) -> int:
    """Return when a file last changed (its ctime), or 0 if it is missing.

    The modification time is not used, because a program can set that to any value.
    """
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return 0


MAVEN = Tool(
    name="mvn",
    kind="tests",
    aliases=("mvnw",),
    reader=CustomReader(read=read),
    shell_hook=ShellHook(script=Path(__file__).with_name("maven.sh"), project_files=("*pom.xml",)),
    start_failures=(
        r"\[ERROR\] (?:The goal you specified requires a project|Unknown lifecycle phase|No plugin found for prefix)",
        r"\[ERROR\] Plugin \S++ or one of its dependencies could not be resolved",
        r"Unable to parse (?:command line options|maven\.config)",
        r"The JAVA_HOME environment variable is not defined correctly",
    ),
    settings=("pom.xml", ".mvn/*.config", ".mvn/*.xml", *cases.RUNNER_SETTINGS),
    build_file=_POM,
    test_commands=("mvnw? (.* )?(test|verify|package|install)",),
    compiles=True,
)
