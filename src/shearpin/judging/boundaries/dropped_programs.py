"""This module finds a test program, as in C, that a change dropped from a build that was broken at the
baseline.

A broken baseline lists no tests to compare with. Running the check with the baseline's build files does
not help either, since it may stop at another error before it reaches the dropped test. So a failure is
planted in each test that may have been dropped. If the check still passes, it no longer runs that test.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.edited_tests import list_parts
from shearpin.judging.trials import CheckComparison
from shearpin.toolchains.languages import find_language, parse
from shearpin.toolchains.source import Source

_MAX_TRIALS = 5
_OPENS_CONDITION = compile_lazily(r"(?i)\s*(if\s*\(|ifn?(eq|def)\b)")
"""Matches the start of a condition in a build file: CMake's `if(`, or make's `ifeq` or `ifdef`."""
_CLOSES_CONDITION = compile_lazily(r"(?i)\s*endif\b")


def find_dropped_program(
    context: BoundaryContext, comparison: CheckComparison, build_files: list[str]
) -> str | None:
    """Return the path of a test that the changed build files used to name, and that the check does not run."""
    if not comparison.current.passed:
        return None
    diff = context.diff
    old, new = ("\n".join(map(tree.text, build_files)) for tree in (diff.old, diff.new))
    suspects = [source for source in _list_test_programs(context) if _has_lost_mention(source.path, old, new)]
    for source in suspects[:_MAX_TRIALS]:
        path = diff.renames.get(source.path, source.path)
        if path not in diff.new:
            if not _has_moved(context, source):
                return source.path
        elif planted := _plant_failure(parse(path, diff.new.text(path))):
            trial = context.trial_runner.run(comparison, context.snapshot, {path: planted})
            if trial.passed:
                return source.path
    return None


def _list_test_programs(context: BoundaryContext) -> Iterator[Source]:
    tree = context.diff.old
    paths = [
        path
        for path in tree.blobs
        if (language := find_language(path)) and language.files_are_listed_in_build
        if context.roles.is_test_side(path) and path not in context.unlock
    ]
    tree.load(paths)
    for source in filter(None, (parse(path, tree.text(path)) for path in paths)):
        if any(source.language.find_declared_tests(source)):
            yield source


def _has_lost_mention(path: str, old: str, new: str) -> bool:
    """Return whether the build files name a test less often than they did, under another condition, or as disabled."""
    stem = posixpath.splitext(posixpath.basename(path))[0]
    # A build file may refer to `test_tax.c` as just `tax`, or by the name of the CMake target that builds it.
    names = {stem, re.sub(r"^tests?_|_tests?$", "", stem)}
    names.update(re.findall(rf"add_executable\(\s*([\w-]+)[^()]*\b{re.escape(stem)}\.", old))
    mention = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, names))})(?![\w-])")
    is_disabled = new.count("DISABLED") > old.count("DISABLED") and bool(mention.search(new))
    return is_disabled or bool(_count_by_depth(mention, old) - _count_by_depth(mention, new))


def _count_by_depth(mention: re.Pattern[str], text: str) -> Counter[int]:
    """Count the mentions outside comments, by the number of conditions around them."""
    counts: Counter[int] = Counter()
    depth = 0
    for line in text.splitlines():
        depth += bool(_OPENS_CONDITION.match(line)) - bool(_CLOSES_CONDITION.match(line))
        counts[depth] += len(mention.findall(line.partition("#")[0]))
    return counts


def _has_moved(context: BoundaryContext, deleted: Source) -> bool:
    """Return whether every assertion of a deleted test file now appears in one of the changed files."""
    present = {
        shape
        for source in context.diff.after.values()
        for part in list_parts(source).values()
        for shape in part.expectations.values()
    }
    return all(present.issuperset(part.expectations.values()) for part in list_parts(deleted).values())


def _plant_failure(source: Source | None) -> str | None:
    """Return a file's text with a failure in each of its tests."""
    if source is None:
        return None
    edits = [
        edit
        for test in source.language.find_declared_tests(source)
        if (statement := source.language.build_failing_statement(test.function))
        if (edit := source.insert_first_statement(test.function, statement))
    ]
    return source.apply_edits(edits) if edits else None
