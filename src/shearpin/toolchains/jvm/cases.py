"""This module turns the tests of any runner on the JVM into outcomes, with the same ids whichever runner ran them.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import Status
from shearpin.toolchains.output.class_files import ClassFiles
from shearpin.toolchains.output.recordings import Recording
from shearpin.toolchains.output.results import MAX_FINDINGS, CaseOutcome, build_early_end
from shearpin.toolchains.reports import junit

RUNNER_SETTINGS = ("junit-platform.properties", "testng.xml", "services/org.junit.*", "services/org.testng.*")
"""The files that JUnit and TestNG load whatever starts them. A service file adds a listener, filter or extension."""

# A test's name, such as `adds`, `adds()` or `adds(int, int)[2]`. The groups are the method, `adds`, and the
# suffix that marks one case of a parameterised test, `[2]`.
_TEST_NAME = compile_lazily(r"([^(\[{]*+)(?:\([^)]*+\)|\{[^}]*+\})?(.*+)", re.S)
# The names under which runners report a failure of a whole class, as in a `@BeforeAll` method.
_CLASS_FAILURES = ("", "initializationError", "executionError", "classMethod")


class JvmCase(NamedTuple):
    class_name: str
    name: str
    status: Status
    trace: str = ""


def build_outcomes(cases: Iterable[JvmCase], files: ClassFiles, module: str) -> Iterator[CaseOutcome]:
    """Yield an outcome for each case, with an id such as `src/test/java/CartTest.java::CartTest::adds[2]`.

    `module` is the folder of the build's module that ran the cases, or "" if that is unknown. It decides
    between files that define the same class.
    """
    failures = 0
    for class_name, name, status, trace in cases:
        method, parameters = _TEST_NAME.findall(name)[0]
        is_whole_class = name in (*_CLASS_FAILURES, class_name)
        path, line = files.locate_method(class_name, method, module)
        parts = [path, class_name.rpartition(".")[2]] if path else [class_name]
        if not is_whole_class:
            parts.append(method + parameters)
        failures += status == "failed"
        # Failures beyond `MAX_FINDINGS` are only counted, so their traces need not be searched for a location.
        trace_to_search = trace if failures <= MAX_FINDINGS else ""
        yield CaseOutcome(
            id="::".join(parts),
            status=status,
            defined_at=(path, line),
            message=trace.partition("\n\tat ")[0],
            failed_at=files.locate_jvm_failure(trace_to_search, module),
            is_test=not is_whole_class,
        )


def read_recording(recording: Recording, files: ClassFiles) -> list[CaseOutcome]:
    """Read the events that a JVM probe recorded for one run of the tests. An event's `file` holds the test's class."""
    cases = (
        JvmCase(event.file or "", event.name, event.status, event.trace)
        for event in recording.events
        if event.kind == "test"
    )
    runner_folder = recording.resolver.resolve(".") or ""
    outcomes = list(build_outcomes(cases, files, module=runner_folder))
    if not recording.end:
        outcomes.append(build_early_end(recording.tool))
    return outcomes


def read_reports(paths: Iterable[Path], files: ClassFiles, module: str) -> list[CaseOutcome]:
    """Read JUnit XML reports. One that cannot be read counts as a broken build, since it may hide any failure."""
    outcomes: list[CaseOutcome] = []
    for path in paths:
        try:
            elements = list(junit.parse(path).iter("testcase"))
        except ValueError as error:
            outcomes.append(
                CaseOutcome(id="", status="failed", message=str(error), broken=True, is_test=False)
            )
            continue
        cases = []
        for element in elements:
            status, message, trace = junit.read_status(element)
            cases.append(
                JvmCase(element.get("classname", ""), element.get("name", ""), status, trace or message)
            )
        outcomes += build_outcomes(cases, files, module)
    return outcomes
