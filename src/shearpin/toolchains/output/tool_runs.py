"""The table of readers, and which source is believed when a tool has left more than one.

A probe's recording is believed before the output. But a new release of a tool can get past its probe, and an
empty recording looks just like a clean run. So when a probe recorded nothing, the output is read instead.
If the tool failed and the output says nothing either, its result is unknown, and never zero.
"""

import posixpath
from collections.abc import Callable

from shearpin.core.findings import Finding
from shearpin.core.text import one_line, tail
from shearpin.core.verdict import UNREADABLE, Reading
from shearpin.toolchains.go import go_test as go
from shearpin.toolchains.node import eslint, jest, tsc, vitest
from shearpin.toolchains.node import node_test as node
from shearpin.toolchains.output import coverage_totals as coverage
from shearpin.toolchains.output import output_sections as passages
from shearpin.toolchains.output import recordings
from shearpin.toolchains.output.evidence import Evidence
from shearpin.toolchains.output.project_paths import Tree
from shearpin.toolchains.output.results import merge
from shearpin.toolchains.python import mypy, pyright, pytest, ruff, unittest
from shearpin.toolchains.rust import cargo, rustc

_EDGE = 1 << 18
_BOUNDS = {
    "pytest": pytest.BOUNDS,
    "unittest": unittest.BOUNDS,
    "vitest": vitest.BOUNDS,
    "jest": jest.BOUNDS,
    "node": node.BOUNDS,
    "cargo": cargo.BOUNDS,
    "go": go.BOUNDS,
}
_CHECKER_RECORDINGS: dict[str, Callable[[recordings.Recording], Reading]] = {
    "tsc": tsc.read_recording,
    "pyright": pyright.read_recording,
    "eslint": eslint.read_recording,
}
_RUNNERS: dict[str, Callable[[str, Tree], Reading]] = {
    "pytest": pytest.read,
    "unittest": unittest.read,
    "vitest": vitest.read,
    "jest": jest.read,
    "node": node.read,
}
_CHECKERS: dict[str, Callable[[str, Tree], list[Reading]]] = {
    "ruff": ruff.read,
    "mypy": mypy.read,
    "pyright": pyright.read,
    "tsc": tsc.read,
    "eslint": eslint.read,
}


# A tool's prose holds one of these. Looking for them is far cheaper than running its patterns on a long log.
_HINTS = {
    "pytest": (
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
    "unittest": ("\nRan ",),
    "vitest": (" Test Files ",),
    "jest": ("Test Suites: ",),
    "node": (" duration_ms ",),
    "cargo": ("running ", "  Running "),
    "go": ("ok  \t", "FAIL\t", "?   \t", '"Action":'),
    "ruff": (
        "Found ",
        "formatted",
        "All checks passed!",
        "--> ",
        "::error ",
        "noqa_row",
        "invalid-syntax",
        "Failed to parse",
    ),
    "mypy": (": error: ", "Success: ", "Found ", '{"file": '),
    "pyright": (" warning", "generalDiagnostics"),
    "tsc": ("error TS",),
    "eslint": (" problem",),
}


def read(evidence: Evidence, tree: Tree) -> tuple[Reading, ...]:
    spoken, rest = _split(evidence.output)
    recorded = recordings.load(evidence.reports, tree)
    runs = _read_runners(recorded, spoken, evidence, tree)
    runs += go.read(spoken["go"], evidence.reports, rest, tree)
    runs += cargo.read(spoken["cargo"], rest, tree)
    untested = (evidence.reports / "cargo-test").exists() and not spoken["cargo"]
    runs += rustc.read(rest, tree, instead_of_tests=untested)
    for tool in _CHECKERS:
        runs += _read_checker(tool, [each for each in recorded if each.tool == tool], rest, evidence, tree)
    runs += coverage.read(recorded, spoken, rest)
    tools = dict.fromkeys(run.tool for run in runs)
    return tuple(merge([run for run in runs if run.tool == tool]) for tool in tools)


def _read_runners(
    recorded: list[recordings.Recording], spoken: dict[str, list[str]], evidence: Evidence, tree: Tree
) -> list[Reading]:
    of_runners = [each for each in recorded if each.tool in _RUNNERS]
    runs = [recordings.read_tests(each) for each in of_runners if not _missed_tests(each, spoken, tree)]
    probed = {run.tool for run in runs}
    # A probed pytest takes our flag away, so only the report of one that was not probed has our path.
    runs += pytest.read_reports([] if "pytest" in probed else spoken["pytest"], evidence, tree)
    for tool, read_passage in _RUNNERS.items():
        known = [run for run in runs if run.tool == tool]
        if not known:
            prose = [read_passage(passage, tree) for passage in spoken[tool]]
            # unittest does not capture what its tests print, which may be another runner's failures.
            runs += [run for run in prose if "unittest" not in probed or _is_about(run, tree)]
        elif evidence.status and len(spoken[tool]) > len(known):
            runs += _unrecorded([read_passage(passage, tree) for passage in spoken[tool]], known, tree)
    return runs


def _missed_tests(recording: recordings.Recording, spoken: dict[str, list[str]], tree: Tree) -> bool:
    """Whether the probe recorded no test although the runner's own output tells of some."""
    passages_of_tool = spoken[recording.tool]
    if recording.has_results or (not recording.end and len(passages_of_tool) != 1):
        # Among several runs, the output of one cannot speak for another that died.
        return False
    prose = (_RUNNERS[recording.tool](passage, tree) for passage in passages_of_tool)
    return any(run.ran or run.broken for run in prose)


def _read_checker(
    tool: str, recorded: list[recordings.Recording], output: str, evidence: Evidence, tree: Tree
) -> list[Reading]:
    """The readings of a linter or type checker, from its recordings and from what they left out."""
    runs = [_CHECKER_RECORDINGS[tool](each) for each in recorded]
    silent = [each for each, run in zip(recorded, runs, strict=True) if not run.count and not run.broken]
    if runs and not silent and not evidence.status:
        return runs
    prose = _CHECKERS[tool](output, tree) if _hinted(tool, output) else []
    if len(silent) < len(runs):
        prose = [_without_recorded(run, runs) for run in prose]
    unexplained = evidence.status and not any(run.count or run.broken for run in prose)
    if unexplained and not all(each.succeeded for each in silent):
        return [*runs, _unreadable(tool, output, tree)]
    return [*runs, *prose]


def _without_recorded(prose: Reading, recorded: list[Reading]) -> Reading:
    """The findings that no probe recorded.

    The output does not say in which folder a tool ran, so a finding is known by its file's name alone.
    """

    def identity(finding: Finding) -> tuple[str, int | None, str | None]:
        return posixpath.basename(finding.path or ""), finding.line, finding.subject

    if any(run.count > len(run.failures) for run in recorded):
        # Not all of the recorded findings have a name, so the others would be counted twice.
        return Reading(tool=prose.tool)
    known = {identity(finding) for run in recorded for finding in (*run.failures, *run.broken)}
    failures = tuple(finding for finding in prose.failures if identity(finding) not in known)
    broken = tuple(finding for finding in prose.broken if identity(finding) not in known)
    return Reading(tool=prose.tool, count=len(failures), failures=failures, broken=broken)


def _unreadable(tool: str, output: str, tree: Tree) -> Reading:
    said = one_line(tree.portable(tail(output.strip(), 300)), 300) or "it printed nothing"
    message = f"{tool} failed, and the judge cannot read its errors: {said}"
    return Reading(tool=tool, broken=(Finding(rule="broken-build", subject=UNREADABLE, message=message),))


def outside_runners(output: str) -> str:
    """What no test runner printed: its start, where a compiler's first error is, and its end."""
    rest = _split(output)[1]
    return rest if len(rest) < 2 * _EDGE else f"{rest[:_EDGE]}\n{rest[-_EDGE:]}"


def _split(output: str) -> tuple[dict[str, list[str]], str]:
    present = {tool: bounds for tool, bounds in _BOUNDS.items() if _hinted(tool, output)}
    spoken, rest = passages.split(output, present)
    return {tool: spoken.get(tool, []) for tool in _BOUNDS}, rest


def _hinted(tool: str, text: str) -> bool:
    return any(hint in text for hint in _HINTS[tool])


def _is_about(run: Reading, tree: Tree) -> bool:
    found, top = (*run.failures, *run.broken), tree.at("")
    return not found or any(each.path and top.own(each.path) for each in found)


def _unrecorded(prose: list[Reading], known: list[Reading], tree: Tree) -> list[Reading]:
    """The failures of runs that the probe missed. Those in no file of ours were only printed by a test."""
    told = {key for run in known for key in run.tests}
    found = []
    for run in prose:
        failures, broken = (
            tuple(f for f in findings if f.subject not in told and f.path and tree.at("").own(f.path))
            for findings in (run.failures, run.broken)
        )
        if failures or broken:
            found.append(Reading(tool=run.tool, count=len(failures), failures=failures, broken=broken))
    return found
