"""JUnit XML. The totals in its attributes are ignored: only the cases count."""

from pathlib import Path
from xml.etree.ElementTree import Element

from shearpin.core.verdict import Status
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import MOST_NAMED, Outcome
from shearpin.toolchains.output.stack_traces import python_place, script_place
from shearpin.toolchains.reports.report_files import load, parse_xml


def outcomes(path: Path, tree: Tree, *, by_pytest: bool = False) -> list[Outcome]:
    root = parse_xml(load(path), path.name)
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError(f"{path.name} is malformed: it is not a JUnit report")
    found: dict[object, Outcome] = {}
    failures = 0
    for suite in root.iter():
        is_pytest = by_pytest or suite.get("name") == "pytest"
        for case in suite.findall("testcase"):
            outcome = _outcome(case, suite, tree, is_pytest, locate=failures < MOST_NAMED)
            failures += outcome.status == "failed"
            # pytest writes a second case for a test that fails and then fails to tear down.
            key = outcome.id if is_pytest else case
            if key not in found or found[key].status != "failed":
                found[key] = outcome
    return list(found.values())


def _outcome(case: Element, suite: Element, tree: Tree, is_pytest: bool, locate: bool) -> Outcome:
    """Without `locate`, the trace is not searched for the place of the failure, which takes most of the time."""
    owner, name = case.get("classname", ""), case.get("name", "")
    problem = next((child for child in case if child.tag in ("failure", "error")), None)
    status: Status = (
        "failed" if problem is not None else "passed" if case.find("skipped") is None else "skipped"
    )
    said, trace = ("", "") if problem is None else (problem.get("message", ""), problem.text or "")
    file, number = case.get("file") or suite.get("file"), case.get("line", "")
    # pytest counts lines from 0.
    line = int(number) + is_pytest if number.isdecimal() and len(number) < 10 else None
    path = tree.name(file) if file else tree.find(owner) if "/" in owner or owner.count(".") < 3 else None
    key = "::".join(filter(None, [owner or suite.get("name"), name]))
    if is_pytest and (module := _module(owner or name, tree)):
        key, path = "::".join([*module, name] if owner else module), path or module[0]
    broken = said == "collection failure" or (
        not is_pytest and name == owner and bool(path) and status == "failed"
    )
    if broken:
        key, said = path or key, trace.strip().rpartition("\n")[2].removeprefix("E ") if is_pytest else said
    if not (locate and trace):
        return Outcome(key, status, (path, line), said or trace, broken=broken)
    place = python_place(trace, tree) if is_pytest else script_place(trace, tree)
    return Outcome(key, status, (path, line), said or trace, place, broken)


def _module(dotted: str, tree: Tree) -> list[str]:
    """`tests.test_a.Cart` as its file, then its classes."""
    parts = dotted[:1000].split(".")
    for length in range(len(parts), max(len(parts) - 5, 0), -1):
        if path := tree.find("/".join(parts[:length]) + ".py"):
            return [path, *parts[length:]]
    return []
