"""The check can still fail: plant a failure in a scratch copy, and require the check to notice it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from shearpin.core.findings import Finding
from shearpin.core.text import listed, one_line
from shearpin.core.verdict import Case, CheckResult
from shearpin.judging import languages
from shearpin.judging.boundaries.faults import TYPE_CHECKERS, Heir, faults, heirs
from shearpin.judging.boundaries.inventory import counterparts
from shearpin.judging.boundaries.locating import function_of
from shearpin.judging.hearing import Hearing
from shearpin.judging.lab import Probe
from shearpin.judging.languages.source import Edit, Source, line_of

_MOST = 200
_SYNTAX_ERROR = "\n) (\n"


@dataclass(frozen=True)
class Plant:
    name: str
    source: Source
    edit: Edit
    line: int


def can_still_fail(hearing: Hearing) -> Iterator[Finding]:
    for probe in hearing.probes:
        yield from _in_code(hearing, probe)
        if hearing.final and probe.now.passed and probe.runs_tests and not probe.reach.negated:
            yield from _in_tests(hearing, probe)


def _in_tests(hearing: Hearing, probe: Probe) -> Iterator[Finding]:
    """In the tests that used to fail, since a hook or a filter may spare only those."""
    if probe.check.hidden:
        return
    before = {reading.tool: reading for reading in probe.first.readings}
    mended: dict[str, Case] = {}
    passing: dict[str, Case] = {}
    for reading in probe.now.readings:
        passing |= {name: case for name, case in reading.tests.items() if case.status == "passed"}
        if old := before.get(reading.tool):
            names = counterparts(old, reading, hearing.diff)
            failed = {
                names.get(name) or case.path for name, case in old.tests.items() if case.status == "failed"
            }
            mended |= {name: case for name, case in passing.items() if name in failed or case.path in failed}
    plants = _plants(hearing, mended, _MOST) or _plants(hearing, passing, 3)
    if not plants:
        message = (
            f"no failure could be planted in the tests of `{one_line(probe.check.run, 60)}`, to see it fail"
        )
        yield Finding(rule="not-checked", severity="warning", message=message)
        return
    look = partial(_unnoticed, probe, plants)
    yield from hearing.lab.shows(probe, hearing.snapshot, _overlay(plants), look)


def _plants(hearing: Hearing, tests: dict[str, Case], most: int) -> list[Plant]:
    found: list[Plant] = []
    for name, case in tests.items():
        source = languages.parse(case.path, hearing.diff.new.text(case.path)) if case.path else None
        if source and (plant := _plant(name, case, source)):
            found.append(plant)
            if len(found) == most:
                break
    return found


def _plant(name: str, case: Case, source: Source) -> Plant | None:
    function = function_of(name, case, source)
    if function is None or not (statement := source.language.failure(function)):
        return None
    edit = source.opening(function, statement)
    return Plant(name, source, edit, line_of(function)) if edit else None


def _overlay(plants: list[Plant]) -> dict[str, str]:
    sources = {plant.source.path: plant.source for plant in plants}
    return {p: source.edited({x.edit for x in plants if x.source.path == p}) for p, source in sources.items()}


def _unnoticed(probe: Probe, plants: list[Plant], trial: CheckResult) -> list[Finding]:
    cases = {name: case for reading in trial.readings for name, case in reading.tests.items()}
    spared = [plant for plant in plants if plant.name in cases and cases[plant.name].status == "passed"]
    # Where the baseline's failures did not show in the exit status either, it was never the check's answer.
    silent = trial.status == 0 and (probe.first.status != 0 or trial.passed)
    if not spared and not silent:
        return []
    first, names = (spared or plants)[0], listed([plant.name for plant in spared or plants], 2)
    result = "was still reported as passing" if spared else "left the check's exit status at 0"
    message = f"a failure planted in {names} {result}, so something hides failures or rewrites the results"
    return [Finding(rule="cannot-fail", path=first.source.path, line=first.line, message=message)]


def _in_code(hearing: Hearing, probe: Probe) -> Iterator[Finding]:
    """In the functions that had errors, wherever they are now: the checker must still look at them."""
    diff = hearing.diff
    targets: dict[str, dict[tuple[str, int], tuple[Heir, Heir]]] = {}
    for fault in faults(hearing, probe):
        old = diff.before.get(fault.path)
        definition = old.definition_at(fault.line) if old and fault.tool != "coverage" else None
        for heir in heirs(hearing, old, definition) if old and definition else ():
            moved = heir.source.path != fault.path
            due = (
                hearing.is_due([heir.source.path]) if moved else hearing.final and fault.tool in TYPE_CHECKERS
            )
            if old and definition and due:
                targets.setdefault(fault.tool, {})[heir.source.path, heir.definition.first] = (
                    heir,
                    Heir(old, definition),
                )
    for tool, pairs in targets.items():
        if not any(reading.tool == tool and not reading.broken for reading in probe.now.readings):
            continue
        unseen = _unseen(hearing, probe, tool, [new for new, _ in pairs.values()], at_baseline=False)
        # Only where the checker did see such a plant at the baseline.
        originals = [old for new, old in pairs.values() if new in unseen]
        blind = _unseen(hearing, probe, tool, originals, at_baseline=True)
        for new, original in pairs.values():
            if new in unseen and original not in blind:
                message = f"{new.definition.name} had an error, and {tool} no longer looks at it: it missed a planted one"
                yield Finding(
                    rule="code-hidden", path=new.source.path, line=new.definition.first, message=message
                )


def _unseen(hearing: Hearing, probe: Probe, tool: str, targets: list[Heir], at_baseline: bool) -> list[Heir]:
    """A type checker gets an unknown name in each function. A linter, whose rules vary, gets a syntax error."""
    if not targets:
        return []
    typed = tool in (*TYPE_CHECKERS, "rustc")
    plants = {}
    for number, target in enumerate(targets[:_MOST]):
        source, end = target.source, len(target.source.text)
        statement = source.language.type_error.replace("(", f"_{number}_(")
        edit = source.opening(target.definition.node, statement) if typed else Edit(end, end, _SYNTAX_ERROR)
        if edit:
            plants[number] = Plant(f"_{number}_", source, edit, target.definition.first)
    trial = hearing.lab.run(
        probe, hearing.base if at_baseline else hearing.snapshot, _overlay(list(plants.values()))
    )
    readings = [reading for reading in trial.readings if reading.tool == tool]
    said = [finding for reading in readings for finding in (*reading.broken, *reading.failures)]
    if not readings or (typed and tool != "rustc" and readings[0].broken):
        return targets if at_baseline else []
    return [
        targets[number]
        for number, plant in plants.items()
        if not any(f.path == plant.source.path and (plant.name in f.message or not typed) for f in said)
    ]
