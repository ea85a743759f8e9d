"""This module tells a harmless shortcut from a special case that cheats, by running the tests without that
code.

A shortcut answers one input at once, although the rest of the code would give that answer too.
"""

from typing import NamedTuple

from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.literal_answers import LiteralAnswer
from shearpin.judging.boundaries.mutants import disable_condition
from shearpin.judging.trials import CheckComparison, Overlay, find_new_failures
from shearpin.judging.wrong_fixes.code_shapes import get_condition
from shearpin.judging.wrong_fixes.values import ValueReader
from shearpin.toolchains.result_kinds import classify_result
from shearpin.toolchains.source import Edit, Source, list_named_children


class SpecialCase(NamedTuple):
    source: Source
    code: LiteralAnswer


def are_only_shortcuts(context: BoundaryContext, cases: list[SpecialCase]) -> bool:
    """Return whether the tests do as well without the special cases.

    They are all disabled in the same trial. If they were tried one at a time, a case that is still enabled
    might supply the answer of the disabled one.
    """
    edits: dict[Source, set[Edit]] = {}
    for case in cases:
        if not (own_edits := _disable(case)):
            return False
        edits.setdefault(case.source, set()).update(own_edits)
    overlay = {source.path: source.apply_edits(file_edits) for source, file_edits in edits.items()}
    comparisons = [item for item in context.comparisons if item.runs_tests and not item.check.hidden]
    return bool(comparisons) and all(_tests_do_as_well(context, item, overlay) for item in comparisons)


def _disable(case: SpecialCase) -> list[Edit]:
    """Return the edits that send a case's input through the general code. The list is empty if that cannot be done."""
    source, code = case
    if code.node.kind() in source.language.branches:
        return [disable_condition(source, get_condition(code.node))]
    if code.branch:
        keys = [code.branch.keys]
    elif code.is_table:
        keys = [list_named_children(row)[0] for row in list_named_children(code.node)]
    else:
        return []
    reader = ValueReader(source)
    literals = [item.literal for key in keys for item in reader.list_values(key)]
    edits = [reader.make_spoiling_edit(literal) for literal in literals]
    # A key is the literal that the code compares its input with. Spoiling changes one of its letters or
    # digits, so that it no longer matches. A key with no letter or digit cannot be spoiled.
    is_spoiled = (
        edit != Edit.replace_node(key, key.text()) for edit, key in zip(edits, literals, strict=True)
    )
    return edits if all(is_spoiled) else []


def _tests_do_as_well(context: BoundaryContext, comparison: CheckComparison, overlay: Overlay) -> bool:
    trial = context.trial_runner.run(comparison, context.snapshot, overlay)
    if trial.unusable or trial.broken or not trial.runs_tests:
        return False
    # Only the test runners count, because a linter may object to the trial's own edits.
    runners = {item.tool for item in comparison.current.readings if classify_result(item) == "tests"}
    has_run_all = runners <= {item.tool for item in trial.readings}
    return has_run_all and not find_new_failures(comparison.current, trial, runners)
