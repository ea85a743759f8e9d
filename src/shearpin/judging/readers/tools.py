"""The table of readers, and which source is believed when a tool has left more than one."""

from collections.abc import Callable

from shearpin.core.verdict import Reading
from shearpin.judging.readers import (
    cargo,
    coverage,
    eslint,
    go,
    jest,
    mypy,
    node,
    passages,
    pyright,
    pytest,
    recordings,
    ruff,
    rustc,
    tsc,
    unittest,
    vitest,
)
from shearpin.judging.readers.evidence import Evidence
from shearpin.judging.readers.tally import merge
from shearpin.judging.readers.tree import Tree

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
_RECORDINGS: dict[str, Callable[[recordings.Recording], Reading]] = {
    "pytest": recordings.read_tests,
    "unittest": recordings.read_tests,
    "vitest": recordings.read_tests,
    "jest": recordings.read_tests,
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
    runs = [_RECORDINGS[each.tool](each) for each in recorded if each.tool in _RECORDINGS]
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
    runs += go.read(spoken["go"], evidence.reports, rest, tree)
    runs += cargo.read(spoken["cargo"], rest, tree)
    untested = (evidence.reports / "cargo-test").exists() and not spoken["cargo"]
    runs += rustc.read(rest, tree, instead_of_tests=untested)
    for tool, read_text in _CHECKERS.items():
        if tool not in probed and _hinted(tool, rest):
            runs += read_text(rest, tree)
    runs += coverage.read(recorded, spoken, rest)
    tools = dict.fromkeys(run.tool for run in runs)
    return tuple(merge([run for run in runs if run.tool == tool]) for tool in tools)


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
