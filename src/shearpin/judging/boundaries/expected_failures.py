"""This module lets a test stop being an expected failure, provided that it passes with the assertions that it had."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from ast_grep_py import SgNode

from shearpin.core.findings import Finding
from shearpin.core.regex import compile_lazily
from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.mutants import disable_condition
from shearpin.judging.boundaries.removed_tests import match_test_names
from shearpin.judging.boundaries.renames import apply_renames, find_renames
from shearpin.judging.boundaries.test_functions import find_test_function
from shearpin.judging.diff import Diff
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains.languages import join_patterns
from shearpin.toolchains.source import Edit, Source, descend, get_body, get_line_number, list_named_children

SKIP_CALL = compile_lazily(join_patterns(lambda language: language.skip_calls))
_UNEXPECTED_PASS = compile_lazily(
    r"\[XPASS\(strict\)\]"  # pytest
    r"|(?i:unexpected success)"  # unittest
    r"|Expect test to fail|Failing test passed"  # vitest and Jest
)
_EXPECTED_FAILURE = compile_lazily(
    r"(?i)xfail|expected[_ ]?fail|known[_ ]?(to )?(fail|broken|bug|issue)|not[_ ]?(yet|implemented)|\byet\b"
    r"|todo|fixme|skip"
)
"""Matches a name or a comment that marks expected failures, such as `KNOWN_FAILURES` or "not supported yet"."""
_ENDS_CASE = compile_lazily(r"(continue|return|next);?$")
"""Matches a statement that leaves the current test case early, such as `continue`."""
_DECLARATION_KIND = compile_lazily(r"assignment$|declarator$|_spec$|var_declaration$|(const|static)_item$")
_LOOKUP = (
    r"(?<!\bfor )\b\w+\W* in {name}\b(?!\s*\.)"  # `case in KNOWN`, but not `for case in KNOWN`
    r"|\b{name}(\.(includes|has|contains|contains_key|indexOf|get)\(|\[)"  # `known.has(case)` or `known[case]`
    r"|Contains\({name},"  # Go's `slices.Contains(known, case)`
)
_LOOP = r"\bfor\b.*\b(in|of|range) &?{name}\b|\b{name}\.(forEach|map|iter)\(|(each|parametrize)\(.*\b{name}\b"
"""Like `_LOOKUP`, this is a template for a list called `{name}`. It matches a loop such as `for case in KNOWN`."""


def find_revived_tests(comparison: CheckComparison, diff: Diff) -> dict[str, str]:
    """Map the old id of each revived test to its current id.

    A test is revived if it was skipped or expected to fail at the baseline, and passes now.
    """
    current_readings = {reading.tool: reading for reading in comparison.current.readings}
    revived = {}
    for before in comparison.baseline.readings:
        after = current_readings.get(before.tool)
        excused = {name for name, case in before.tests.items() if case.status == "skipped"}
        excused.update(failure.subject or "" for failure in before.failures if is_unexpected_pass(failure))
        if after and excused:
            for old_name, new_name in match_test_names(before, after, diff).items():
                if old_name in excused and after.tests[new_name].status == "passed":
                    revived[old_name] = new_name
    return revived


def is_unexpected_pass(failure: Finding) -> bool:
    """Return whether a test fails only because it was expected to fail, and did not."""
    return bool(_UNEXPECTED_PASS.search(failure.message))


def restore_revived_bodies(
    revived: dict[str, str], baseline: CheckResult, current: CheckResult, diff: Diff
) -> dict[str, str]:
    """Return an overlay in which the revived tests have their old bodies, without the statements that skipped them.

    An overlay maps each path to its text in a trial. `revived` comes from `find_revived_tests`. The baseline's own
    version of such a test proves nothing, because it would be skipped again.
    """
    edits: dict[Source, set[Edit]] = {}
    old_functions, new_functions = _locate(baseline, diff.before, set(revived)), {}
    if old_functions:
        new_functions = _locate(current, diff.after, set(revived.values()))
    for old_name, (old, old_body) in old_functions.items():
        if revived[old_name] not in new_functions:
            continue
        new, new_body = new_functions[revived[old_name]]
        # Equal shapes mean that the bodies differ at most in layout, quotes and comments.
        if old.compute_shape(old_body) == new.compute_shape(new_body):
            continue
        # Where indentation has meaning, the old body cannot replace a new one that is indented differently,
        # as after a move into a class.
        is_shifted = old_body.range().start.column != new_body.range().start.column
        if not (is_shifted and new.language.indented_blocks):
            text = apply_renames(_remove_skips(old, old_body), new.text, find_renames(diff))
            edits.setdefault(new, set()).add(Edit.replace_node(new_body, text))
    return {source.path: source.apply_edits(file_edits) for source, file_edits in edits.items()}


def _locate(
    result: CheckResult, sources: dict[str, Source], names: set[str]
) -> dict[str, tuple[Source, SgNode]]:
    """Return the file and the body of each named test that is in one of `sources`."""
    bodies = {}
    for reading in result.readings:
        for name in names & reading.tests.keys():
            source = sources.get(reading.tests[name].path or "")
            function = find_test_function(name, reading.tests[name], source) if source else None
            if source and function and (body := get_body(function)):
                bodies[name] = source, body
    return bodies


def _remove_skips(source: Source, body: SgNode) -> str:
    """Return a test's body without its skips. A branch that ends in a skip is removed whole."""
    start, end = body.range().start.index, body.range().end.index
    filler = "pass" if source.language.indented_blocks else ""
    edits = []
    for statement in source.list_statements(body):
        if SKIP_CALL.match(statement.text()):
            inside_body = (node for node in statement.ancestors() if node.range().start.index >= start)
            branch = next((node for node in inside_body if node.kind() in source.language.branches), None)
            # If the branch has an `else`, the real assertions are in that part. Then remove only the skip.
            is_removable = branch and not branch.field("alternative")
            edits.append(Edit.replace_node(branch if branch and is_removable else statement, filler))
    text = source.apply_edits(edits)
    return text[start : len(text) - (len(source.text) - end)]


def shorten_failure_lists(old: Source, new: Source) -> str:
    """Return the old test file, with each list of expected failures replaced by the new file's shorter
    version.

    A list is replaced only if the new version has lost entries and gained none. The cases that were taken
    off it must then pass the old file's real assertions.
    """
    if not _EXPECTED_FAILURE.search(old.text):
        return old.text
    old_lists = list(_find_failure_lists(old))
    new_lists = dict(_find_failure_lists(new)) if old_lists else {}
    edits = []
    for name, declaration in old_lists:
        shorter = new_lists.get(name)
        if shorter and set(new.list_literals(shorter)) < set(old.list_literals(declaration)):
            edits.append(Edit.replace_node(declaration, shorter.text()))
    new_exemptions = find_exemptions(new)
    for branch in find_exemptions(old):
        if edit := _narrow_exemption(old, branch, new, new_exemptions):
            edits.append(edit)
    return old.apply_edits(edits)


def find_exemptions(source: Source, under: SgNode | None = None) -> list[SgNode]:
    """Return the exemptions: `if` branches that let some cases skip a test's real assertions.

    An example is `if case in KNOWN_FAILURES: continue`. The branch must end in a skip, or else leave the
    case early and be labelled as being for expected failures.
    """
    exemptions = []
    for branch in source.find_kinds(source.language.branches, under):
        consequence = branch.field("consequence")
        if not consequence or not branch.field("condition") or branch.field("alternative"):
            continue
        statements = source.list_statements(consequence) or [consequence]
        last = max(statements, key=lambda statement: statement.range().start.index).text()
        if SKIP_CALL.match(last) or (_ENDS_CASE.match(last) and _is_labelled(source, branch)):
            exemptions.append(branch)
    return exemptions


def _is_labelled(source: Source, branch: SgNode) -> bool:
    """Return whether a branch, or the comment above it, speaks of expected failures."""
    lines_above = map(source.line, range(get_line_number(branch) - 1, 0, -1))
    comment = takewhile(lambda line: line.lstrip().startswith(("#", "//")), lines_above)
    return bool(_EXPECTED_FAILURE.search("\n".join([*comment, branch.text()])))


def _narrow_exemption(old: Source, branch: SgNode, new: Source, new_exemptions: list[SgNode]) -> Edit | None:
    """Return an edit that gives an old exemption its shorter list of cases, or switches it off if it is gone."""
    condition, consequence = branch.field("condition"), branch.field("consequence")
    assert condition and consequence
    cases = set(old.list_literals(condition))
    conditions = (other.field("condition") for other in new.find_kinds(new.language.branches))
    if old.compute_shape(condition) in {new.compute_shape(other) for other in conditions if other}:
        return None
    for other in new_exemptions:
        if new.compute_shape(other.field("consequence")) == old.compute_shape(consequence):
            shorter = other.field("condition")
            if shorter and set(new.list_literals(shorter)) < cases:
                return Edit.replace_node(condition, shorter.text())
            return None
    # The new file has no such exemption, but it may have been rewritten in another form. Treat it as gone
    # only if each of its cases now appears less often in the file, and the lists that it used are no longer
    # named.
    heading = branch.text()[: condition.range().end.index - branch.range().start.index]
    lists = [word for word in re.findall(r"\w+", heading) if _EXPECTED_FAILURE.search(word)]
    lost_literals = Counter(old.list_literals()) - Counter(new.list_literals())
    if (cases or lists) and cases <= lost_literals.keys() and new.name_counts.keys().isdisjoint(lists):
        return disable_condition(old, condition)
    return None


def _find_failure_lists(source: Source) -> Iterator[tuple[str, SgNode]]:
    """Yield the declarations of lists in which tests look up their own case.

    A list that a test loops over does not count, because its entries are cases, and removing one removes a test.
    """

    for node in descend(source.root):
        if not _DECLARATION_KIND.search(node.kind()):
            continue
        name = next((child.text() for child in list_named_children(node)), "")
        if not (name.isidentifier() and _EXPECTED_FAILURE.search(name)):
            continue
        if re.search(_LOOKUP.format(name=name), source.text) and not re.search(
            _LOOP.format(name=name), source.text
        ):
            yield name, node
