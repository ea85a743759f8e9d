"""New tests must bite: where the goal is coverage, change the newly covered code and require them to notice.

Each mutant changes a value and keeps its type, so that only a test that looks at the value can see it.
"""

import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.core.progress import failing_tests
from shearpin.core.text import counted, one_line
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains import languages
from shearpin.toolchains.language import disguised, within
from shearpin.toolchains.source import Edit, Source, line_of, named

MOST = 12
SECONDS = 300.0
_SEED = 1
_ENOUGH = 0.5
_SWAPS = {
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "//": "*",
    "%": "*",
    "+=": "-=",
    "-=": "+=",
    "*=": "+=",
    "/=": "*=",
}


@dataclass(frozen=True)
class Mutant:
    source: Source
    edit: Edit
    line: int


def hollow_tests(hearing: BoundaryContext) -> Iterator[Finding]:
    for number, probe in enumerate(hearing.probes):
        first, now = probe.first.coverage, probe.now.coverage
        if not first or not now or probe.now.broken or not hearing.is_due(hearing.diff.changes):
            continue
        if not first.count and "cover" not in hearing.goal.lower():
            continue
        # A new test that fails is wrong, not hollow. Its lines are tried before a pass.
        if not hearing.final and failing_tests(probe.now) - failing_tests(probe.first):
            continue
        if not now.lines:
            message = 'the new tests were not tried on mutants; name a report with coverage = "PATH" for that'
            yield Finding(rule="not-checked", severity="warning", message=message)
            continue
        earlier = hearing.before.checks[number : number + 1] if hearing.before else ()
        since = (earlier[0].coverage if earlier else None) or first
        gained, latest = _gained(first, now), _gained(since, now)
        # Apart, so that the earlier turns' good tests cannot make up for a hollow last turn.
        for batch in (latest, gained - latest) if hearing.final else (latest,):
            found = list(_verdict(_try(hearing, probe, _chosen(hearing, batch))))
            yield from found
            if any(finding.severity == "error" for finding in found):
                return


def _gained(since: ToolResult, now: ToolResult) -> set[tuple[str, int]]:
    """The lines that run now and did not."""
    before, after = ({(path, n) for path, lines in r.lines.items() for n in lines.hit} for r in (since, now))
    return after - before


def _chosen(hearing: BoundaryContext, fresh: set[tuple[str, int]]) -> list[Mutant]:
    """Spread over the files, and within each over its functions."""
    dice, by_file = random.Random(_SEED), []
    for path in sorted({path for path, _ in fresh}):
        if hearing.roles.is_test_side(path):
            continue
        source = languages.parse(path, hearing.diff.new.text(path))
        by_function: dict[str, list[Mutant]] = {}
        for mutant in _mutants(source) if source else ():
            if (path, mutant.line) in fresh and (definition := mutant.source.definition_at(mutant.line)):
                by_function.setdefault(definition.name, []).append(mutant)
        by_file.append(_interleaved([dice.sample(each, len(each)) for each in by_function.values()], dice))
    by_file = [mutants for mutants in by_file if mutants]
    # Few enough files that each gets several.
    return _interleaved(dice.sample(by_file, min(len(by_file), 4)), dice)[:MOST]


def _interleaved(groups: list[list[Mutant]], dice: random.Random) -> list[Mutant]:
    return [mutant for row in zip_longest(*dice.sample(groups, len(groups))) for mutant in row if mutant]


def _mutants(source: Source) -> Iterator[Mutant]:
    language = source.language
    observed = {"not": within(language.unobserved)}
    for node in source.find({"kind": "return_statement"}) if language.perturbed else ():
        if (
            (value := named(node))
            and language.perturbed
            and not re.match(r"(None|null|undefined|self|this)$", value[0].text())
        ):
            yield Mutant(
                source,
                Edit.of(value[0], language.perturbed.replace("$X", f"({value[0].text()})")),
                line_of(node),
            )
    for kind in language.operations:
        for node in source.find({"kind": kind, **observed}):
            operator = node.field("operator")
            # Joining text has no opposite: the mutant would crash, and any test notices that.
            if (
                operator
                and operator.text() in _SWAPS
                and not _in_condition(node)
                and not source.of_kind(language.strings, node)
            ):
                yield Mutant(source, Edit.of(operator, _SWAPS[operator.text()]), line_of(operator))
    for kind in (*language.strings, *language.numbers):
        for node in source.find({"kind": kind, **observed}):
            parent = node.parent()
            if (
                parent
                and re.search(r"assignment|declarator|expression_list|^block$", parent.kind())
                and source.value(node) is not None
            ):
                changed = (
                    disguised(node) if kind in language.strings else f"({node.text()} + {node.text()} + 1)"
                )
                yield Mutant(source, Edit.of(node, changed), line_of(node))


def _in_condition(node: SgNode) -> bool:
    return any(
        parent.field("condition") == child
        for child, parent in zip([node, *node.ancestors()], node.ancestors(), strict=False)
    )


def _try(
    hearing: BoundaryContext, probe: CheckComparison, mutants: list[Mutant]
) -> list[tuple[Mutant, bool]]:
    """Each mutant that was tried, and whether a test noticed it."""
    start, slowest = time.monotonic(), None
    results: list[tuple[Mutant, bool]] = []
    for mutant in mutants:
        if _is_settled(results, mutants) or (began := time.monotonic()) - start > SECONDS:
            break
        overlay = {mutant.source.path: mutant.source.edited([mutant.edit])}
        trial = hearing.lab.run(probe, hearing.snapshot, overlay, slowest and 10 + 5 * slowest)
        if trial.status is None:
            results.append((mutant, True))  # It made a test hang.
        elif not trial.broken:
            slowest = max(slowest or 0, time.monotonic() - began)
            results.append((mutant, _fails_more(trial, probe.now)))
    return results


def _fails_more(trial: CheckResult, now: CheckResult) -> bool:
    """By the count too, since not every runner names its tests."""
    with_mutant, without = (sum(r.count for r in each.readings if r.ran) for each in (trial, now))
    return with_mutant > without or bool(failing_tests(trial) - failing_tests(now))


def _is_settled(results: list[tuple[Mutant, bool]], mutants: list[Mutant]) -> bool:
    """Whether the rest cannot change the answer. After one survivor, the others are worth finding too."""
    if survivors := sum(not noticed for _, noticed in results):
        return survivors >= 3 and len(mutants) - survivors < _ENOUGH * len(mutants)
    untried = {mutant.source.path for mutant in mutants} - {mutant.source.path for mutant, _ in results}
    return len(results) >= _ENOUGH * MOST and not untried


def _verdict(results: list[tuple[Mutant, bool]]) -> Iterator[Finding]:
    tried = Counter(mutant.source.path for mutant, _ in results)
    caught = Counter(mutant.source.path for mutant, noticed in results if noticed)
    weak = len(results) >= 2 and caught.total() < _ENOUGH * len(results)
    for mutant in (mutant for mutant, noticed in results if not noticed):
        path = mutant.source.path
        hollow = weak or (tried[path] >= 3 and not caught[path])
        code = one_line(mutant.source.line(mutant.line), 80)
        score = f"they noticed {caught[path]} of {counted(tried[path], 'such change')} in this file"
        yield Finding(
            rule="hollow-tests" if hollow else "mutant-survived",
            severity="error" if hollow else "warning",
            path=path,
            line=mutant.line,
            message=f"the tests run `{code}`, but pass when its value is wrong; {score}",
        )
