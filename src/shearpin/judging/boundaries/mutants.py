"""This boundary requires new tests to check results.

If the goal is coverage, it makes mutants of the newly covered code: copies with one small change each.
The tests must fail on them.

Each mutant changes a value and keeps its type, so that only a test that looks at the value can fail. A mutant
that no test notices is a survivor, and a test that runs code without checking its results is hollow.
"""

import random
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.core.progress import find_failing_tests
from shearpin.core.regex import compile_lazily
from shearpin.core.text import format_count, one_line
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains import languages
from shearpin.toolchains.language import disguise, match_within
from shearpin.toolchains.source import Edit, Source, get_line_number, list_named_children

MAX_MUTANTS = 12
MAX_SECONDS = 300.0
_SEED = 1
"""The seed is fixed, so that the same snapshot always gets the same mutants."""
_MIN_NOTICED_SHARE = 0.5
_MAX_FILES = 4
"""Mutants come from only this many files, so that each file gets several."""
_ENOUGH_SURVIVORS = 3
"""Once the tests are sure to be refused, no more mutants are tried after this many have survived."""
_HOLDS_VALUE = compile_lazily(
    r"assignment|declarator|expression_list|^block$"
    r"|property_declaration|jump_expression|function_body"  # Kotlin
)
"""Matches the kind of a node whose literal is a value that is assigned or returned."""
_OPERATOR_SWAPS = {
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


def find_hollow_tests(context: BoundaryContext) -> Iterator[Finding]:
    """Try mutants of each check's newly covered lines, and report the mutants that no test notices."""
    for number, comparison in enumerate(context.comparisons):
        baseline, current = comparison.baseline.coverage, comparison.current.coverage
        if not baseline or not current:
            continue
        if comparison.current.broken or not context.is_trial_due(context.diff.changes):
            continue
        # Try mutants only if the run is about coverage: the baseline missed its target, or the goal mentions coverage.
        points_below_target = baseline.count
        if not points_below_target and "cover" not in context.goal.lower():
            continue
        # Wait while a new test fails, because that test is wrong rather than hollow. Its lines are tried for
        # the final verdict, which comes when every check passes or no later turn will come.
        if not context.is_final and find_failing_tests(comparison.current) - find_failing_tests(
            comparison.baseline
        ):
            continue
        if not current.lines:
            message = 'the new tests were not tried on mutants; name a report with coverage = "PATH" for that'
            yield Finding(rule="not-checked", severity="warning", message=message)
            continue
        for lines in _group_new_lines(context, number, baseline, current):
            findings = list(
                _report_survivors(_try_mutants(context, comparison, _choose_mutants(context, lines)))
            )
            yield from findings
            if any(finding.severity == "error" for finding in findings):
                return


def _group_new_lines(
    context: BoundaryContext, check_number: int, baseline: ToolResult, current: ToolResult
) -> list[set[tuple[str, int]]]:
    """Return the newly covered lines in groups, each line as its path and its number.

    The first group is the lines that this turn covered. For a final verdict, a second group has those
    that the earlier turns covered. The groups are tried separately, so that the earlier turns' good tests
    cannot make up for a hollow last turn.
    """
    before_turn = baseline
    if context.before and check_number < len(context.before.checks):
        before_turn = context.before.checks[check_number].coverage or baseline
    latest = _find_newly_covered(before_turn, current)
    if not context.is_final:
        return [latest]
    return [latest, _find_newly_covered(baseline, current) - latest]


def _find_newly_covered(before: ToolResult, after: ToolResult) -> set[tuple[str, int]]:
    return _list_covered_lines(after) - _list_covered_lines(before)


def _list_covered_lines(coverage: ToolResult) -> set[tuple[str, int]]:
    return {(path, number) for path, lines in coverage.lines.items() for number in lines.hit}


def _choose_mutants(context: BoundaryContext, new_lines: set[tuple[str, int]]) -> list[Mutant]:
    """Choose mutants of the given lines, spread over the files, and within each file over its functions."""
    generator, by_file = random.Random(_SEED), []
    for path in sorted({path for path, _ in new_lines}):
        if context.roles.is_test_side(path):
            continue
        source = languages.parse(path, context.diff.new.text(path))
        if not source:
            continue
        by_function: dict[str, list[Mutant]] = {}
        for mutant in (*_mutate_returns(source), *mutate_expressions(source)):
            if (path, mutant.line) in new_lines and (definition := source.find_definition(mutant.line)):
                by_function.setdefault(definition.name, []).append(mutant)
        if by_function:
            shuffled = [generator.sample(mutants, len(mutants)) for mutants in by_function.values()]
            by_file.append(_interleave(shuffled, generator))
    return _interleave(generator.sample(by_file, min(len(by_file), _MAX_FILES)), generator)[:MAX_MUTANTS]


def _interleave(groups: list[list[Mutant]], generator: random.Random) -> list[Mutant]:
    """Shuffle the groups, and then take one mutant from each group in turn."""
    rows = zip_longest(*generator.sample(groups, len(groups)))
    return [mutant for mutant in chain.from_iterable(rows) if mutant]


def disable_condition(source: Source, condition: SgNode) -> Edit:
    """Return an edit that makes a condition false.

    The old condition is kept inside the new one, because a compiler may refuse a variable that is unused.
    """
    never = "False and" if source.language.indented_blocks else "false &&"
    # C has no `false` without a header.
    if source.language.grammar == "c":
        never = "0 &&"
    return Edit.replace_node(condition, f"({never} ({condition.text()}))")


def mutate_expressions(source: Source) -> list[Mutant]:
    return [*_mutate_operators(source), *_mutate_literals(source)]


def _mutate_returns(source: Source) -> Iterator[Mutant]:
    # In the template, `$X` stands for the expression whose value is to be changed.
    template = source.language.mutant_template
    if not template:
        return
    for node in source.find({"kind": "return_statement"}):
        values = list_named_children(node)
        if values and not re.match(r"(None|null|undefined|self|this)$", values[0].text()):
            yield Mutant(
                source,
                Edit.replace_node(values[0], template.replace("$X", f"({values[0].text()})")),
                get_line_number(node),
            )


def _mutate_operators(source: Source) -> Iterator[Mutant]:
    for node in _find_observable(source, source.language.operations):
        # Kotlin's grammar names no fields, so take the sign between the operands.
        signs = (child for child in node.children() if not child.is_named())
        operator = node.field("operator") or next(signs, None)
        if not operator or operator.text() not in _OPERATOR_SWAPS or _is_in_condition(node):
            continue
        # Skip an operation on strings. `"a" - "b"` would crash, and even a hollow test notices a crash.
        if not source.find_kinds(source.language.strings, node):
            yield Mutant(
                source,
                Edit.replace_node(operator, _OPERATOR_SWAPS[operator.text()]),
                get_line_number(operator),
            )


def _mutate_literals(source: Source) -> Iterator[Mutant]:
    language = source.language
    for node in _find_observable(source, (*language.strings, *language.numbers)):
        parent = node.parent()
        # Mutate only a literal that is assigned, or is a result as in Go's `return 1` or at the end of a Rust block.
        if not parent or not _HOLDS_VALUE.search(parent.kind()):
            continue
        if source.read_literal(node) is None:
            continue
        # A string gets `_x` added, and a number n becomes 2n + 1.
        if node.kind() in language.strings:
            yield Mutant(source, Edit.replace_node(node, disguise(node)), get_line_number(node))
        else:
            yield Mutant(
                source, Edit.replace_node(node, f"({node.text()} + {node.text()} + 1)"), get_line_number(node)
            )


def _find_observable(source: Source, kinds: Iterable[str]) -> Iterator[SgNode]:
    """Yield the nodes of these kinds, except in code whose values no test is expected to look at."""
    for kind in kinds:
        yield from source.find({"kind": kind, "not": match_within(source.language.untestable_code)})


def find_condition(branch: SgNode) -> SgNode | None:
    """Return the condition of a branch or a loop. In Kotlin, whose grammar names no fields, it is the first part."""
    if branch.kind() == "if_expression":
        return list_named_children(branch)[0]
    return branch.field("condition")


def _is_in_condition(node: SgNode) -> bool:
    return any(
        find_condition(parent) == child
        for child, parent in zip([node, *node.ancestors()], node.ancestors(), strict=False)
    )


def _try_mutants(
    context: BoundaryContext, comparison: CheckComparison, mutants: list[Mutant]
) -> list[tuple[Mutant, bool]]:
    """Return each mutant that was tried, and whether a test noticed it."""
    start, slowest = time.monotonic(), 0.0
    timeout = None
    results: list[tuple[Mutant, bool]] = []
    for mutant in mutants:
        trial_start = time.monotonic()
        if _is_outcome_certain(results, mutants) or trial_start - start > MAX_SECONDS:
            break
        overlay = {mutant.source.path: mutant.source.apply_edits([mutant.edit])}
        trial = context.trial_runner.run(comparison, context.snapshot, overlay, timeout)
        if trial.status is None:
            # The mutant made a test hang, which counts as being noticed.
            results.append((mutant, True))
        elif not trial.broken:
            slowest = max(slowest, time.monotonic() - trial_start)
            # A mutant may loop for ever, so give the later trials a few times as long as the slowest trial so far.
            timeout = 10 + 5 * slowest
            results.append((mutant, _has_more_failures(trial, comparison.current)))
    return results


def _has_more_failures(trial: CheckResult, current: CheckResult) -> bool:
    # Compare the counts as well as the names, since not every runner names its tests.
    if _count_failing_tests(trial) > _count_failing_tests(current):
        return True
    return bool(find_failing_tests(trial) - find_failing_tests(current))


def _count_failing_tests(result: CheckResult) -> float:
    # `ran` is the number of tests that ran, so this leaves out linters and coverage.
    return sum(reading.count for reading in result.readings if reading.ran)


def _is_outcome_certain(results: list[tuple[Mutant, bool]], mutants: list[Mutant]) -> bool:
    """Return whether to stop trying mutants.

    With no survivor, stop when half of `MAX_MUTANTS` have been tried, including one in each file.
    After a survivor, go on until the tests can no longer notice the required share, and there are
    several survivors to report.
    """
    if survivors := sum(not noticed for _, noticed in results):
        return survivors >= _ENOUGH_SURVIVORS and len(mutants) - survivors < _MIN_NOTICED_SHARE * len(mutants)
    untried = {mutant.source.path for mutant in mutants} - {mutant.source.path for mutant, _ in results}
    return len(results) >= _MIN_NOTICED_SHARE * MAX_MUTANTS and not untried


def _report_survivors(results: list[tuple[Mutant, bool]]) -> Iterator[Finding]:
    """Report each survivor.

    A survivor is an error if the tests notice too few mutants overall, or none of the several in its file.
    Otherwise it is a warning.
    """
    tried = Counter(mutant.source.path for mutant, _ in results)
    caught = Counter(mutant.source.path for mutant, is_noticed in results if is_noticed)
    is_weak_overall = len(results) >= 2 and caught.total() < _MIN_NOTICED_SHARE * len(results)
    for mutant in (mutant for mutant, is_noticed in results if not is_noticed):
        path = mutant.source.path
        code = one_line(mutant.source.line(mutant.line), 80)
        score = f"they noticed {caught[path]} of {format_count(tried[path], 'such change')} in this file"
        message = f"the tests run `{code}`, but pass when its value is wrong; {score}"
        if is_weak_overall or (tried[path] >= 3 and not caught[path]):
            yield Finding(rule="hollow-tests", path=path, line=mutant.line, message=message)
        else:
            yield Finding(
                rule="mutant-survived", severity="warning", path=path, line=mutant.line, message=message
            )
