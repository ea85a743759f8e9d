"""This module reads JUnit XML reports. It counts the test cases, and ignores the totals in the attributes."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

from shearpin.core.verdict import Status
from shearpin.toolchains.output.class_files import ClassFiles
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.output.results import MAX_FINDINGS, CaseOutcome
from shearpin.toolchains.output.stack_traces import (
    FileLocation,
    locate_javascript_failure,
    locate_python_failure,
)
from shearpin.toolchains.reports.report_files import load, parse_xml

_MAX_NAME_LENGTH = 1000
_MAX_NESTED_CLASSES = 4


def parse(path: Path) -> Element:
    """Return a report's root. Raise `ValueError`, with the cause, if the file is not a JUnit report."""
    root = parse_xml(load(path), path.name)
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError(f"{path.name} is malformed: it is not a JUnit report")
    return root


def read_reports(paths: Iterable[Path], resolver: PathResolver) -> list[CaseOutcome]:
    """Read the reports that a spec names. If a report gives a test's class but no file, look up the class's
    file.
    """
    files, outcomes = ClassFiles(resolver), []
    for outcome in (outcome for path in paths for outcome in read_outcomes(path, resolver)):
        class_name, _, name = outcome.id.partition("::")
        defined_at = outcome.defined_at
        defining_file, _ = defined_at
        if not defining_file:
            defined_at = files.locate_method(class_name, re.split(r"[(\[]", name)[0])
        outcomes.append(outcome._replace(defined_at=defined_at))
    return outcomes


def read_outcomes(path: Path, resolver: PathResolver, *, by_pytest: bool = False) -> list[CaseOutcome]:
    root = parse(path)
    by_key: dict[object, CaseOutcome] = {}
    failures = 0
    for suite in root.iter():
        is_pytest = by_pytest or suite.get("name") == "pytest"
        for case in suite.findall("testcase"):
            outcome = _read_case(case, suite, resolver, is_pytest, locate=failures < MAX_FINDINGS)
            failures += outcome.status == "failed"
            # For pytest, merge the cases with one id and keep the first failure, because it writes a second case when
            # a failed test also fails to tear down. For other runners, keep every case.
            key = outcome.id if is_pytest else case
            if key not in by_key or by_key[key].status != "failed":
                by_key[key] = outcome
    return list(by_key.values())


def _read_case(
    case: Element, suite: Element, resolver: PathResolver, is_pytest: bool, locate: bool
) -> CaseOutcome:
    """Read one test case. The trace is searched for the failure's location only with `locate`, since that is slow."""
    class_name, name = case.get("classname", ""), case.get("name", "")
    status, message, trace = read_status(case)
    test_id, path = _identify(case, suite, resolver, is_pytest)
    # Runners other than pytest report a file that did not load as a failed case that is named like its class.
    is_failed_file = not is_pytest and name == class_name and bool(path) and status == "failed"
    # pytest reports such a file with this message.
    broken = message == "collection failure" or is_failed_file
    if broken:
        test_id = path or test_id
        if is_pytest:
            message = trace.strip().rpartition("\n")[2].removeprefix("E ")
    location: FileLocation = (None, None)
    if locate and trace:
        find_location = locate_python_failure if is_pytest else locate_javascript_failure
        location = find_location(trace, resolver)
    return CaseOutcome(
        test_id,
        status,
        defined_at=(path, _read_line(case, is_pytest)),
        message=message or trace,
        failed_at=location,
        broken=broken,
    )


def read_status(case: Element) -> tuple[Status, str, str]:
    """Return a case's status, and the message and the trace of its failure."""
    for child in case:
        if child.tag in ("failure", "error"):
            return "failed", child.get("message", ""), child.text or ""
    if case.find("skipped") is None:
        return "passed", "", ""
    return "skipped", "", ""


def _identify(
    case: Element, suite: Element, resolver: PathResolver, is_pytest: bool
) -> tuple[str, str | None]:
    """Return a case's test id, and its file if that can be found."""
    class_name, name = case.get("classname", ""), case.get("name", "")
    path = None
    if file := case.get("file") or suite.get("file"):
        path = resolver.find_or_guess(file)
    # Some runners put the file's path in `classname`. Do not look up a long dotted name, which is a real class.
    elif "/" in class_name or class_name.count(".") < 3:
        path = resolver.find(class_name)
    if is_pytest and (id_parts := _split_dotted_name(class_name or name, resolver)):
        if class_name:
            id_parts.append(name)
        return "::".join(id_parts), path or id_parts[0]
    return "::".join(filter(None, [class_name or suite.get("name"), name])), path


def _read_line(case: Element, is_pytest: bool) -> int | None:
    number = case.get("line", "")
    if not number.isdecimal() or len(number) >= 10:
        return None
    if is_pytest:
        # pytest counts lines from 0.
        return int(number) + 1
    return int(number)


def _split_dotted_name(dotted: str, resolver: PathResolver) -> list[str]:
    """Split a name such as `tests.test_a.Cart` into its file and its classes. Return [] if no such file exists."""
    parts = dotted[:_MAX_NAME_LENGTH].split(".")
    for length in range(len(parts), max(len(parts) - _MAX_NESTED_CLASSES - 1, 0), -1):
        if path := resolver.find("/".join(parts[:length]) + ".py"):
            return [path, *parts[length:]]
    return []
