"""This module builds an overlay that puts the baseline's version of the tests on the new code.

An overlay holds the edits for a trial. It maps a path to new text, to a stored file, or to None to remove
the file. A file is "test-side" if it is a test or something that tests load, and an inline test is one
inside a source file.
"""

import posixpath
import re

from ast_grep_py import SgNode

from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.expected_failures import shorten_failure_lists
from shearpin.judging.boundaries.renames import apply_renames, find_renames
from shearpin.judging.diff import Diff
from shearpin.judging.trials import Overlay
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.toolchains.languages import find_language, parse
from shearpin.toolchains.registry import LANGUAGES
from shearpin.toolchains.source import Edit, Source, get_span

_FOLDER_MODULES = {language.folder_module for language in LANGUAGES}
"""The names, without a suffix, of the files that are loaded when their folder is imported."""


def restore_original_tests(context: BoundaryContext) -> dict[str, str | TreeEntry | None]:
    """Return the overlay. It is empty if no test and nothing that the tests load has changed, apart from layout."""
    diff, roles = context.diff, context.roles
    overlay: dict[str, str | TreeEntry | None] = {}
    # If an unlocked test has changed, leave the added test files in place, because that test may need them.
    keep_added = any(roles.is_test_side(path) for path in diff.changes.keys() - set(context.locked_paths))
    # The locked paths are the changed files that the spec does not unlock.
    for path in context.locked_paths:
        old, new = diff.before.get(path), diff.after.get(diff.renames.get(path, path))
        if not roles.is_test_side(path):
            if old and new and (restored := _restore_inline_tests(old, new, path in roles.files_with_tests)):
                overlay[new.path] = apply_renames(restored, new.text, find_renames(diff))
        elif diff.describe_change(path) == "added":
            # A file cannot simply be removed if a build file names it.
            is_removable = (language := find_language(path)) and not language.files_are_listed_in_build
            if is_removable and not keep_added and diff.new.text(path).strip():
                overlay[path] = None
        elif not diff.is_reformatted(path):
            overlay[path] = diff.get_original(path)
            if old and new and (updated := _bring_up_to_date(old, new, diff)) != old.text:
                overlay[path] = updated
    return overlay


def parse_original(diff: Diff, path: str, overlay: Overlay) -> Source | None:
    """Return the version of a test file that the overlay restores, if it is code that the judge has rules for."""
    original = overlay[path]
    if isinstance(original, str):
        return parse(path, original)
    return diff.before.get(path)


def _bring_up_to_date(old: Source, new: Source, diff: Diff) -> str:
    """Return the old test file with those of the new file's edits that cannot weaken it.

    They are renamed identifiers, the imports of moved code, and shorter lists of expected failures.
    """
    text = apply_renames(shorten_failure_lists(old, new), new.text, find_renames(diff))
    return _update_moved_imports(parse(old.path, text) or old, new, diff) or text


def _restore_inline_tests(old: Source, new: Source, ran_tests: bool) -> str | None:
    """Return the new source with the old source's inline tests, or None if those tests are unchanged.

    `ran_tests` says whether a runner ran any test in this file at the baseline.
    """
    if not ran_tests and old.language.inline_tests_are_guessed:
        return None
    before, after = (source.language.find_inline_tests(source.root) for source in (old, new))
    if not before or _compute_shapes(old, before) == _compute_shapes(new, after):
        return None
    old_texts = {name: old.text[slice(*get_span(nodes))] for name, nodes in before.items()}
    # Put the old text in place of each inline test, which removes a new test. Leave a new doctest alone. The name of
    # a doctest starts with "doc ".
    edits = [
        Edit(*get_span(nodes), old_texts.get(name, ""))
        for name, nodes in after.items()
        if name in before or not name.startswith("doc ")
    ]
    # Append the deleted tests to the file. Leave out doctests and nested tests (`module::test`), which would
    # not be valid at the top level.
    missing = (name for name in before if name not in after and not re.match(r"doc |.*::", name))
    return new.apply_edits(edits) + "".join(f"\n{old_texts[name]}\n" for name in missing)


def _compute_shapes(source: Source, tests: dict[str, list[SgNode]]) -> dict[str, object]:
    """Return a value for each test that stays the same when only its layout or its comments change."""
    shapes: dict[str, object] = {}
    for name, nodes in tests.items():
        if name.startswith("doc "):
            shapes[name] = [_split_doctest(node.text()) for node in nodes]
        else:
            shapes[name] = [source.compute_shape(node) for node in nodes]
    return shapes


def _split_doctest(documentation: str) -> list[str]:
    """Return the words of a doctest, without the prose before it."""
    return documentation[max(documentation.find(">>> "), 0) :].split()


def _update_moved_imports(old: Source, new: Source, diff: Diff) -> str | None:
    """Return the old test file with the new file's imports, if something that it imported has moved. Otherwise None."""
    deleted_modules = {
        get_module_name(path): path
        for path in diff.before
        if diff.describe_change(path) == "deleted" and path != old.path
    }
    old_imports = list_imports(old)
    stale = _find_stale_imports(old_imports, set(deleted_modules), diff)
    if not stale:
        return None
    old_shapes = {old.compute_shape(node) for node in old_imports}
    new_imports = [node.text() for node in list_imports(new) if new.compute_shape(node) not in old_shapes]
    text = old.apply_edits(
        [
            Edit.replace_node(stale[0], "\n".join(new_imports)),
            *(Edit.replace_node(node, "") for node in stale[1:]),
        ]
    )
    # Rename a moved module in the rest of the file too, where it appears as
    # in `old.run()` or `patch("package.old.run")`.
    for name, path in deleted_modules.items():
        if path in diff.renames and not re.search(rf"\b{re.escape(name)}\.", new.text):
            text = re.sub(rf"\b{re.escape(name)}(?=\.\w)", get_module_name(diff.renames[path]), text)
    return text


def _find_stale_imports(imports: list[SgNode], deleted_modules: set[str], diff: Diff) -> list[SgNode]:
    """Return the imports that name a deleted module, or a function that its module no longer has."""
    edited_modules = {get_module_name(path): path for path in diff.before if path in diff.after}

    def has_lost_one_of(names: set[str], path: str) -> bool:
        functions = names & {definition.name for definition in diff.before[path].definitions}
        return any(name not in diff.after[path].name_counts for name in functions)

    stale = []
    for node in imports:
        words = set(re.findall(r"[\w-]+", node.text()))
        if deleted_modules & words or any(
            has_lost_one_of(words, edited_modules[module]) for module in edited_modules.keys() & words
        ):
            stale.append(node)
    return stale


def list_imports(source: Source) -> list[SgNode]:
    return [node for node in source.root.children() if _is_import(source, node)]


def _is_import(source: Source, node: SgNode) -> bool:
    return node.kind() in source.language.imports or (
        "require(" in node.text() and "declaration" in node.kind()
    )


def get_module_name(path: str) -> str:
    """Return the name by which a file is imported. A file such as `__init__.py` or `index.js` has its folder's name."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    if name in _FOLDER_MODULES:
        return posixpath.basename(folder)
    return name
