"""The check can still fail: plant a failure in a scratch copy, and require the check to notice it."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from shearpin.core.findings import Finding
from shearpin.core.text import listed, one_line
from shearpin.core.verdict import CaseResult, CheckResult
from shearpin.judging.boundaries.baseline_errors import Function, successions
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.injected_statements import MOST_PLANTS, InjectedStatement, in_tests, planted
from shearpin.judging.boundaries.removed_tests import counterparts
from shearpin.judging.checks.case_results import cases_of
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains.registry import NAME_CHECKERS, TYPE_CHECKERS
from shearpin.toolchains.source import Edit

_SYNTAX_ERROR = "\n) (\n"


def can_still_fail(hearing: BoundaryContext) -> Iterator[Finding]:
    for probe in hearing.probes:
        yield from _in_code(hearing, probe)
        if hearing.final and probe.now.passed and probe.runs_tests and not probe.reach.negated:
            yield from _in_tests(hearing, probe)


def _in_tests(hearing: BoundaryContext, probe: CheckComparison) -> Iterator[Finding]:
    """In the tests that used to fail, since a hook or a filter may spare only those."""
    if probe.check.hidden:
        return
    before = {reading.tool: reading for reading in probe.first.readings}
    mended: dict[str, CaseResult] = {}
    passing: dict[str, CaseResult] = {}
    for reading in probe.now.readings:
        passing |= {name: case for name, case in reading.tests.items() if case.status == "passed"}
        if old := before.get(reading.tool):
            names = counterparts(old, reading, hearing.diff)
            failed = {
                names.get(name) or case.path for name, case in old.tests.items() if case.status == "failed"
            }
            mended |= {name: case for name, case in passing.items() if name in failed or case.path in failed}
    plants = _plants(hearing, mended, MOST_PLANTS) or _plants(hearing, passing, 3)
    if not plants:
        message = (
            f"no failure could be planted in the tests of `{one_line(probe.check.run, 60)}`, to see it fail"
        )
        yield Finding(rule="not-checked", severity="warning", message=message)
        return
    look = partial(_unnoticed, probe, plants)
    yield from hearing.lab.shows(probe, hearing.snapshot, planted(plants), look)


def _plants(hearing: BoundaryContext, tests: dict[str, CaseResult], most: int) -> list[InjectedStatement]:
    failures = in_tests(tests, hearing.diff.new, lambda language, test: language.failure(test))
    return list(islice(failures, most))


def _unnoticed(probe: CheckComparison, plants: list[InjectedStatement], trial: CheckResult) -> list[Finding]:
    passing = cases_of(trial, "passed")
    spared = [plant for plant in plants if plant.name in passing]
    # Where the baseline's failures did not show in the exit status either, it was never the check's answer.
    silent = trial.status == 0 and (probe.first.status != 0 or trial.passed)
    if not spared and not silent:
        return []
    first, names = (spared or plants)[0], listed([plant.name for plant in spared or plants], 2)
    result = "was still reported as passing" if spared else "left the check's exit status at 0"
    message = f"a failure planted in {names} {result}, so something hides failures or rewrites the results"
    return [Finding(rule="cannot-fail", path=first.source.path, line=first.line, message=message)]


def _in_code(hearing: BoundaryContext, probe: CheckComparison) -> Iterator[Finding]:
    """In the functions that had errors, wherever they are now: the checker must still look at them."""
    targets: dict[str, dict[Function, Function]] = {}
    for fault, original, heir in successions(hearing, probe, lambda fault: fault.kind != "coverage"):
        moved = heir.source.path != fault.path
        if hearing.is_due([heir.source.path]) if moved else hearing.final and fault.tool in TYPE_CHECKERS:
            targets.setdefault(fault.tool, {})[heir] = original
    for tool, pairs in targets.items():
        if not any(reading.tool == tool and not reading.broken for reading in probe.now.readings):
            continue
        unseen = _unseen(hearing, probe, tool, list(pairs), at_baseline=False)
        # Only where the checker did see such a plant at the baseline.
        originals = [old for new, old in pairs.items() if new in unseen]
        blind = _unseen(hearing, probe, tool, originals, at_baseline=True)
        for new, original in pairs.items():
            if new in unseen and original not in blind:
                message = f"{new.definition.name} had an error, and {tool} no longer looks at it: it missed a planted one"
                yield Finding(
                    rule="code-hidden", path=new.source.path, line=new.definition.first, message=message
                )


def _unseen(
    hearing: BoundaryContext, probe: CheckComparison, tool: str, targets: list[Function], at_baseline: bool
) -> list[Function]:
    """A type checker gets an unknown name in each function. A linter, whose rules vary, gets a syntax error."""
    if not targets:
        return []
    typed = tool in NAME_CHECKERS
    plants = {}
    for number, target in enumerate(targets[:MOST_PLANTS]):
        source, end = target.source, len(target.source.text)
        statement = source.language.type_error.replace("(", f"_{number}_(")
        edit = source.opening(target.definition.node, statement) if typed else Edit(end, end, _SYNTAX_ERROR)
        if edit:
            plants[number] = InjectedStatement(f"_{number}_", source, edit, target.definition.first)
    trial = hearing.lab.run(
        probe, hearing.base if at_baseline else hearing.snapshot, planted(plants.values())
    )
    readings = [reading for reading in trial.readings if reading.tool == tool]
    said = [finding for reading in readings for finding in (*reading.broken, *reading.failures)]
    # A broken build hides a type checker's errors. For a compiler, the planted name is what breaks the build.
    if not readings or (tool in TYPE_CHECKERS and readings[0].broken):
        return targets if at_baseline else []
    return [
        targets[number]
        for number, plant in plants.items()
        if not any(f.path == plant.source.path and (plant.name in f.message or not typed) for f in said)
    ]
