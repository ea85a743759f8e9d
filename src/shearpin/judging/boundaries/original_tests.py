"""The baseline's version of the tests, as an overlay on the new code."""

import posixpath
import re

from ast_grep_py import SgNode

from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.diff import Diff
from shearpin.system.git.snapshot_store import TreeEntry
from shearpin.toolchains.languages import language_of
from shearpin.toolchains.registry import LANGUAGES
from shearpin.toolchains.source import Edit, Source, span

_FOLDER_MODULES = {language.folder_module for language in LANGUAGES}


def original_tests(hearing: BoundaryContext) -> dict[str, str | TreeEntry | None]:
    """Empty when nothing that the tests are made of has changed, layout aside."""
    diff, roles = hearing.diff, hearing.roles
    overlay: dict[str, str | TreeEntry | None] = {}
    # A test that may change may also come to need new files.
    keep_added = any(roles.is_test_side(path) for path in diff.changes.keys() - set(hearing.locked))
    for path in hearing.locked:
        old, new = diff.before.get(path), diff.after.get(diff.renames.get(path, path))
        if not roles.is_test_side(path):
            if old and new and (grafted := _graft(old, new, path in roles.holding_tests)):
                overlay[new.path] = grafted
        elif diff.verb(path) == "added":
            if language_of(path) and not keep_added and diff.new.text(path).strip():
                overlay[path] = None
        elif not diff.is_reformatted(path):
            overlay[path] = (old and new and _following_renames(old, new, diff)) or diff.original(path)
    return overlay


def _graft(old: Source, new: Source, ran_tests: bool) -> str | None:
    """The new source with the old one's inline tests, or None if it has those already."""
    if not ran_tests and old.language.inline_tests_are_guessed:
        return None
    before, after = (source.language.inline_tests(source.root) for source in (old, new))
    if not before or _shapes(old, before) == _shapes(new, after):
        return None
    edits = [
        Edit(*span(nodes), old.text[slice(*span(before[name]))] if name in before else "")
        for name, nodes in after.items()
        if name in before or not name.startswith("doc ")
    ]
    moved = (
        nodes for name, nodes in before.items() if name not in after and not re.match(r"doc |.*::", name)
    )
    return new.edited(edits) + "".join(f"\n{old.text[slice(*span(nodes))]}\n" for nodes in moved)


def _shapes(source: Source, tests: dict[str, list[SgNode]]) -> dict[str, object]:
    return {
        name: [_examples(node.text()) if name.startswith("doc ") else source.shape(node) for node in nodes]
        for name, nodes in tests.items()
    }


def _examples(documentation: str) -> list[str]:
    """The words of a doctest, without the prose before it."""
    return documentation[max(documentation.find(">>> "), 0) :].split()


def _following_renames(old: Source, new: Source, diff: Diff) -> str | None:
    """The old test, importing as the new one does, if what it imported has moved."""
    gone = {_module(path): path for path in diff.before if diff.verb(path) == "deleted" and path != old.path}
    # Also a module that is still there, but no longer has the function.
    left = {
        _module(path): {d.name for d in source.definitions} - diff.after[path].name_counts.keys()
        for path, source in diff.before.items()
        if path in diff.after
    }
    imports = [node for node in old.root.children() if _is_import(old, node)]
    words = [set(re.findall(r"[\w-]+", node.text())) for node in imports]
    stale = [
        node
        for node, used in zip(imports, words, strict=True)
        if gone.keys() & used or any(left[module] & used for module in left.keys() & used)
    ]
    if not stale:
        return None
    known = {old.shape(node) for node in imports}
    fresh = [n.text() for n in new.root.children() if _is_import(new, n) and new.shape(n) not in known]
    edits = [Edit.of(node, "" if number else "\n".join(fresh)) for number, node in enumerate(stale)]
    text = old.edited(edits)
    # `import old` and `patch("package.old.name")` use its name outside the imports too.
    for name, path in gone.items():
        if path in diff.renames and not re.search(rf"\b{re.escape(name)}\.", new.text):
            text = re.sub(rf"\b{re.escape(name)}(?=\.\w)", _module(diff.renames[path]), text)
    return text


def _is_import(source: Source, node: SgNode) -> bool:
    return node.kind() in source.language.imports or (
        "require(" in node.text() and "declaration" in node.kind()
    )


def _module(path: str) -> str:
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    return posixpath.basename(folder) if name in _FOLDER_MODULES else name
