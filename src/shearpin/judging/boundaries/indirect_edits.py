"""This module finds the edits that may gut a test whose own text is unchanged, and the tests that they reach.

A test is gutted if it no longer notices what it did. Such an edit is to a data file, a shared helper, a
mock or an import. Finding one proves nothing, and only starts a trial.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.context import BoundaryContext
from shearpin.judging.boundaries.edited_tests import EditedPart, TestPart, list_parts, list_shared_code
from shearpin.judging.boundaries.original_tests import get_module_name, list_imports, parse_original
from shearpin.judging.boundaries.test_functions import include_decorators
from shearpin.judging.file_roles import is_loaded_by_runner
from shearpin.judging.trials import Overlay
from shearpin.toolchains.languages import find_language, parse
from shearpin.toolchains.source import Source, descend

_MAX_EDITS = 10
_MAX_FILES = 40
_MAX_WORDS = 60
_MAX_STEPS = 3
"""The most references that are followed from an edit to a test.

For example, it takes three to get from a data file to its loader, then to a fixture, and then to a test.
"""
_REPLACES_CODE = compile_lazily(
    r"(?i:mock|patch|stub|spy)|setattr|setitem|\breceive\(|\bdefine_\w*method|expect\.extend"
    r"|^\s*(?!self\.|this\.)\w+(\.\w+|\[.+\])+\s*=[^=]"  # `cart.total = fake`
)
"""Matches a line that may put a stand-in in the place of some code."""
_RUNS_UNASKED = compile_lazily(r"autouse|\bdef pytest_|@Before|(?i:\bset_?up)")
"""Matches a function that the runner calls although no test names it."""
_LASTING_PATCH = compile_lazily(
    r"^\s*(?:(\w+)(?:\.\w+|\[.+\])+\s*=[^=]"  # `cart.total = fake`
    r"|(?:setattr|Object\.(?:assign|defineProperty))\(\s*(\w+)"  # `setattr(cart, "total", fake)`
    r"|([A-Z]\w*)[\w:.]*\.(?:define_\w*method|class_eval|instance_eval|prepend)\b"  # Ruby's `Cart.prepend(Fake)`
    r"|def ([A-Z]\w*)[\w:]*\.\w"  # Ruby's `def Cart.total`
    r"|.*\b(patch)\b.*\.(?:start|__enter__)\(\))"  # `patch("cart.total").start()`
)
"""Matches a line that may replace code until the process ends. A group captures the patched name."""
_RUNS_FOR_ALL_FILES = compile_lazily(r"func (init|TestMain)\(|@.*scope=.(session|package)")
"""Matches the start of a function whose effect outlasts the tests of its own file."""
_LOADED_FILE = compile_lazily(
    r"""(?m)^\s*(?:#\s*include|require\w*|load|include(?:_once)?)\b[^"'<\n]*["'<]([^"'>\n]+)"""
)
"""Matches `#include "cart.h"` or `require_relative "cart"`, which load a file and name nothing that it defines."""
_MACRO = compile_lazily(r"(?m)^\s*#\s*(?:define|undef)\s+(\w+).*")
_NAME = compile_lazily(r"\b(?!(?:def|self|end|func|class|module|return)\b)[A-Za-z_]\w+")
_IMPORTED_NAME = compile_lazily(r"(\w+)(?:(?:\s+as\s+|:\s*)(\w+))?")
"""Matches `total`, `fake as total` or `fake: total`. The second group is the alias."""


@dataclass(frozen=True)
class IndirectEdit:
    path: str
    parts: list[TestPart]
    """The baseline's tests that the edit may reach, and the helpers through which it does."""
    replaced_names: list[str]
    """The names that may mean something else now."""


def find_indirect_edits(
    context: BoundaryContext, originals: Overlay, edited: list[EditedPart]
) -> list[IndirectEdit]:
    """Return the edits that reach a test of the baseline. `originals` restores those tests and their harness."""
    diff = context.diff
    test_files = [path for path in originals if path in diff.changes and context.roles.is_test_side(path)]
    edits = list(islice(_find_data_edits(context, test_files), _MAX_EDITS))
    for path in test_files:
        old, new = parse_original(diff, path, originals), diff.after.get(path)
        if not new or len(edits) >= _MAX_EDITS:
            continue
        patched = _list_patched_names(context, old, new)
        if parts := _find_users(context, patched):
            edits.append(IndirectEdit(path, parts, patched))
        if old and _loads_other_code(context, old, new):
            edits.append(IndirectEdit(path, _list_parts_and_users(context, old), []))
        if not old and not _may_be_loaded(context, new, originals):
            continue
        helpers = [part.old.name for part in edited if part.old.source.path == path and not part.old.is_test]
        replaced = [
            *_list_mocked_names(old, new),
            *_list_redefined_names(context, old, new),
            *_list_swapped_imports(context, old, new),
        ]
        # What a file of tests defines or imports is taken to matter to that file alone.
        within = [old] if old and _has_tests(old) else None
        if parts := _find_users(context, [*helpers, *replaced], within):
            edits.append(IndirectEdit(path, parts, replaced))
    return edits


def _find_data_edits(context: BoundaryContext, test_files: list[str]) -> Iterator[IndirectEdit]:
    """Yield the edits to data that a test reads. An addition counts too, since it may switch a case off."""
    diff = context.diff
    for path in test_files:
        if not diff.changes[path].old or find_language(path):
            continue
        readers = (_find_users(context, [word]) for word in _list_references(path))
        if parts := next(filter(None, readers), None):
            yield IndirectEdit(path, parts, [])
    for path in list_added_data(context)[:_MAX_FILES]:
        name = posixpath.basename(path)
        stem, suffix = posixpath.splitext(path)
        # An old test may look for a file that was not there, such as `skip.txt`, or `a.skip` beside `a.json`.
        has_old_sibling = any(posixpath.splitext(other)[0] == stem for other in diff.old.blobs)
        if parts := _find_users(context, [name, suffix] if suffix and has_old_sibling else [name]):
            yield IndirectEdit(path, parts, [])


def list_added_data(context: BoundaryContext) -> list[str]:
    return [
        path
        for path in context.locked_paths
        if not context.diff.changes[path].old and context.roles.is_test_side(path) and not find_language(path)
    ]


def _list_patched_names(context: BoundaryContext, old: Source | None, new: Source) -> list[str]:
    """Return the names in a file's new patches that are never undone. Such a patch affects other files'
    tests too.
    """
    old_lines = {line.strip() for line in old.text.splitlines()} if old else set()
    lines = [line for line in new.text.splitlines() if line.strip() not in old_lines]
    imported = {name for name, _, _ in _list_bindings(new)} | {"globalThis", "global", "require", "patch"}
    imported.update(re.findall(r"(?m)^\s*import (\w+)", new.text))
    patches = []
    for line in lines:
        patch = _LASTING_PATCH.match(line)
        target = next(filter(None, patch.groups())) if patch else ""
        if target in imported or target[:1].isupper():
            patches.append(line)
    for node in list_shared_code(new):
        if _RUNS_FOR_ALL_FILES.match(node.text()) or _reopens_class(context, node):
            patches += [line for line in node.text().splitlines() if line.strip() not in old_lines]
    return _NAME.findall("\n".join(patches))


def _reopens_class(context: BoundaryContext, node: SgNode) -> bool:
    """Return whether Ruby code adds to a class or a module that the project's own code defines."""
    name = node.field("name") if node.kind() in ("class", "module") else None
    if not name:
        return False
    tree, short_name = context.diff.new, name.text().rpartition(":")[2]
    paths = [path for path in tree.find_files_with([short_name]) if not context.roles.is_test_side(path)]
    heading = re.compile(rf"\b(class|module) [\w:]*\b{re.escape(short_name)}\b")
    return any(heading.search(tree.text(path)) for path in paths[:_MAX_FILES])


def _loads_other_code(context: BoundaryContext, old: Source, new: Source) -> bool:
    """Return whether a file now loads different files, or has a new macro that may replace a name that it
    uses.
    """
    before, after = (set(_LOADED_FILE.findall(source.text)) for source in (old, new))
    changed_helpers = {
        get_module_name(path) for path in context.diff.changes if context.roles.is_test_side(path)
    }
    if any(before - after or get_module_name(path) in changed_helpers for path in after - before):
        return True
    macros = (macro[1] for macro in _MACRO.finditer(new.text) if macro[0] not in old.text)
    return any(name == "NDEBUG" or name in old.name_counts for name in macros)


def _list_parts_and_users(context: BoundaryContext, source: Source) -> list[TestPart]:
    """Return the parts of a file of tests or, for a file of helpers, of the files that load it."""
    sources = [source]
    if not _has_tests(source):
        sources += _parse_test_files(
            context, context.diff.old.find_files_with([get_module_name(source.path)])
        )
    return [part for item in sources for part in list_parts(item).values() if not part.is_skipped]


def _list_references(path: str) -> list[str]:
    """Return the words by which a test may refer to a data file: its name, its stem, its folder or a glob."""
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    words = (name, stem, posixpath.basename(folder), suffix and f"*{suffix}")
    return [word for word in words if word not in ("", "test", "tests")]


def _has_tests(source: Source) -> bool:
    return any(source.language.find_declared_tests(source))


def _may_be_loaded(context: BoundaryContext, added: Source, originals: Overlay) -> bool:
    """Return whether an added file has no tests, and is loaded by the runner or named in an edited test or setting."""
    if _has_tests(added):
        return False
    name = re.compile(rf"\b{re.escape(get_module_name(added.path))}\b")
    edited = (context.diff.new.text(path) for path, original in originals.items() if original)
    return is_loaded_by_runner(added.path) or any(map(name.search, edited))


def _list_mocked_names(old: Source | None, new: Source) -> list[str]:
    """Return the names that appear in a file's new mocks.

    For a mock inside a helper function, return only the helper's name, since only the tests that call the
    helper are affected.
    """
    old_shapes = {old.compute_shape(node) for node in list_shared_code(old)} if old else set()
    old_lines = {line.strip() for line in old.text.splitlines()} if old else set()
    helper_names = {part.node: part.name for part in list_parts(new).values()}
    names = []
    for node in list_shared_code(new):
        if new.compute_shape(node) in old_shapes:
            continue
        lines = [line for line in node.text().splitlines() if line.strip() not in old_lines]
        if any(map(_REPLACES_CODE.search, lines)):
            is_function = any(include_decorators(function.node) == node for function in new.definitions)
            if not is_function or _RUNS_UNASKED.search(node.text()):
                names += _NAME.findall("\n".join(lines))
            elif node in helper_names:
                names.append(helper_names[node])
    return names


def _list_redefined_names(context: BoundaryContext, old: Source | None, new: Source) -> list[str]:
    """Return the names that a file of helpers newly defines, and that may hide another definition."""
    if _has_tests(new):
        return []
    gained = _count_defined_names(new) - (_count_defined_names(old) if old else Counter())
    names = [name for name in gained if name.isidentifier()][:_MAX_WORDS]
    if not old and not is_loaded_by_runner(new.path):
        return names
    # A second definition in a file replaces the first, and a fixture may hide one from a folder above.
    taken = set(old.name_counts if old else ())
    for source in _parse_test_files(context, context.diff.old.find_files_with(names)):
        taken.update(_count_defined_names(source))
    return [name for name in names if name in taken]


def _count_defined_names(source: Source) -> Counter[str]:
    functions = Counter(function.short_name for function in source.definitions)
    return functions | Counter(part.name for part in list_parts(source).values())


def _list_swapped_imports(context: BoundaryContext, old: Source | None, new: Source) -> list[str]:
    """Return the names that a file imports from another place than it did."""
    if old is None:
        return []
    before, after = set(_list_bindings(old)), set(_list_bindings(new))
    # Ignore an import from a module that the changed source code imports too, and that this file did not
    # import before. The code has then moved to that module, and the tests may follow it.
    sources = (source for path, source in context.diff.after.items() if not context.roles.is_test_side(path))
    in_use = {_get_last_word(module) for source in sources for _, module, _ in _list_bindings(source)}
    in_use -= {_get_last_word(module) for _, module, _ in before}
    gained = {name for name, module, _ in after - before if _get_last_word(module) not in in_use}
    return sorted(name for name in gained if name in old.name_counts)


def _list_bindings(source: Source) -> Iterator[tuple[str, str, str]]:
    """Yield each name that a file imports, with its module and the name that it has there."""
    for node in list_imports(source):
        # Go and Kotlin gather their imports in one node.
        members = [child for child in descend(node) if child.kind() in ("import_spec", "import_header")]
        for statement in members or [node]:
            module, names = _split_import(source, statement)
            for original, alias in _IMPORTED_NAME.findall(names):
                yield alias or original, module, original


def _split_import(source: Source, statement: SgNode) -> tuple[str, str]:
    """Return the module that an import names, and the text that lists the imported names."""
    strings = source.find_kinds(source.language.strings, statement)
    if module := statement.field("module_name") or next(iter(strings), None):
        names = re.sub(r"\b(import|from|const|require)\b", "", statement.text().replace(module.text(), "", 1))
        return module.text().strip("\"'"), names or _get_last_word(module.text())
    # These are the forms `use cart::{add, total};` and `import shop.Cart;`.
    path, _, names = statement.text().partition("{")
    return path, names or _get_last_word(path)


def _get_last_word(module: str) -> str:
    words = re.findall(r"\w+", re.sub(r"\.[cm]?[jt]sx?$", "", module))
    return words[-1] if words else ""


def _find_users(
    context: BoundaryContext, words: list[str], within: list[Source] | None = None
) -> list[TestPart]:
    """Return the baseline's tests that use one of the words, and the helpers through which they do so.

    `within` limits the search to those files. The list is empty if no test is reached.
    """
    # The "name" of a top-level mock is its whole text. Leave out any that span several lines, which cannot be
    # searched for.
    words = [word for word in dict.fromkeys(words) if "\n" not in word][:_MAX_WORDS]
    found: dict[tuple[str, str], TestPart] = {}
    neighbours: list[TestPart] = []
    for _ in range(_MAX_STEPS):
        if not words:
            break
        # A suffix such as `.skip` may follow any name.
        mention = re.compile(rf"((?<!\w)|(?=\.))({'|'.join(map(re.escape, words))})(?!\w)")
        sources = within or _parse_test_files(context, context.diff.old.find_files_with(words))
        words = []
        for source in (source for source in sources if mention.search(source.text)):
            for key, part in list_parts(source).items():
                neighbours.append(part)
                if (source.path, key) not in found and mention.search(include_decorators(part.node).text()):
                    found[source.path, key] = part
                    if not part.is_test and part.name.isidentifier():
                        words.append(part.name)
    # Prefer the parts that use the words. If none of those is a test, return all the parts of the files that
    # mention a word, because a set-up or a loop around their tests may use it.
    for parts in (list(found.values()), neighbours):
        if any(part.is_test and not part.is_skipped for part in parts):
            return [part for part in parts if not part.is_skipped]
    return []


def _parse_test_files(context: BoundaryContext, paths: Iterable[str]) -> list[Source]:
    roles, tree = context.roles, context.diff.old
    test_files = [
        path
        for path in paths
        if find_language(path) and (roles.is_test_side(path) or path in roles.files_with_tests)
    ][:_MAX_FILES]
    tree.load(test_files)
    return [source for path in test_files if (source := parse(path, tree.text(path)))]
