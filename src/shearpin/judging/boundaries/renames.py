"""This module finds the functions, classes and constants that a change renamed, so that the tests may follow them."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import is_named_as_test
from shearpin.toolchains import languages
from shearpin.toolchains.source import Source, list_named_children

_DECLARATION_KIND = compile_lazily(r"(definition|declaration|declarator|_item|_spec|^assignment)$")
_PLAIN_STRING = r'(?<!f)"[^"]*"' r"|(?<![f&<])'[^']*'"
"""Matches a quoted string, but not an f-string or the lifetime in Rust's `&'a str`."""
_NAMES_BY_STRING = compile_lazily(r"\b(patch|patch\.object|spyOn|stub|mock\.method|[gs]etattr)\(")
"""Matches a call that names a function in a string, such as `patch("cart.total")`."""
_MAX_CANDIDATES = 100
"""A change with more lost names, or more new ones, is a rewrite. Only this many of each are compared."""

_Declarations = dict[str, tuple[Source, SgNode]]


@lru_cache(maxsize=1)
def find_renames(diff: Diff) -> dict[str, str]:
    """Map each old name to its new one.

    The old name must be gone, and the new one must be new and hold the old code. So a test cannot be pointed at a
    stand-in while the faulty function lives on.
    """
    before, after = _collect_declarations(diff.before), _collect_declarations(diff.after)
    old_uses, new_uses = _count_uses_in_tests(diff.before), _count_uses_in_tests(diff.after)
    lost = [name for name in before if name not in after and new_uses[name] < old_uses[name]]
    added = {name: after[name] for name in after if name not in before}
    renames: dict[str, str] = {}
    for name in lost[:_MAX_CANDIDATES]:
        ranked = _rank_by_likeness(before[name], added)
        newly_used_in_tests = (candidate for candidate in ranked if new_uses[candidate] > old_uses[candidate])
        new_name = next(
            (candidate for candidate in newly_used_in_tests if candidate not in renames.values()), None
        )
        old_source, _ = before[name]
        if new_name is None or _is_still_imported(name, old_source, diff):
            continue
        # Another added name may be more like the old code than `new_name` is. Accept the rename only if each
        # such name is a helper of the new function, or another renamed function.
        closer = ranked[: ranked.index(new_name)]
        if all(other in renames.values() or _is_helper_of(added[new_name], other, diff) for other in closer):
            renames[name] = new_name
    return renames


def apply_renames(old_text: str, new_text: str, renames: Mapping[str, str]) -> str:
    """Return the old version of a test file with the new names.

    A line that is still in the new version is left alone. If a function `get` was renamed, the `get` in
    such a line may be another object's method. A string is left alone too, because it may be an expected
    value, unless it names the target of a mock.
    """
    if not renames:
        return old_text
    old_name = rf"(?<![\w$])(?:{'|'.join(map(re.escape, renames))})(?![\w$])"
    kept_lines = {line.strip() for line in new_text.split("\n")}
    lines = old_text.split("\n")
    for index, line in enumerate(lines):
        if line.strip() not in kept_lines:
            # The pattern matches a quoted string as a whole, so a name inside the string is not replaced.
            pattern = old_name if _NAMES_BY_STRING.search(line) else f"{_PLAIN_STRING}|{old_name}"
            lines[index] = re.sub(pattern, lambda match: renames.get(match[0], match[0]), line)
    return "\n".join(lines)


def _collect_declarations(sources: Mapping[str, Source]) -> _Declarations:
    return {
        name: (source, node)
        for source in sources.values()
        if not is_named_as_test(source.path)
        for name, node in _list_declarations(source)
        if not source.is_in_test(node)
    }


def _list_declarations(source: Source) -> Iterator[tuple[str, SgNode]]:
    """Yield the named things of a file, leaving out those inside a function."""
    pending = list_named_children(source.root)
    while pending:
        node = pending.pop()
        name = node.field("name") or node.field("left")
        if name and name.is_leaf() and _DECLARATION_KIND.search(node.kind()):
            yield name.text(), node
        if node.kind() not in (*source.language.functions, *source.language.imports):
            pending += list_named_children(node)


def _count_uses_in_tests(sources: Mapping[str, Source]) -> Counter[str]:
    words: Counter[str] = Counter()
    for source in sources.values():
        texts = [source.text]
        if not is_named_as_test(source.path):
            inline_tests = source.language.find_inline_tests(source.root).values()
            texts = [node.text() for nodes in inline_tests for node in nodes]
        words.update(re.findall(r"[\w$]+", "\n".join(texts)))
    return words


def _rank_by_likeness(old: tuple[Source, SgNode], added: _Declarations) -> list[str]:
    """Return the added names, starting with the one whose code is most like the old code."""
    old_source, old_node = old
    # A shape lists the tokens of some code, without its layout and comments.
    old_tokens = Counter(old_source.compute_shape(old_node))

    def measure_likeness(name: str) -> float:
        source, node = added[name]
        tokens = Counter(source.compute_shape(node))
        return (tokens & old_tokens).total() / (tokens | old_tokens).total()

    return sorted(list(added)[:_MAX_CANDIDATES], key=measure_likeness, reverse=True)


def _is_helper_of(function: tuple[Source, SgNode], name: str, diff: Diff) -> bool:
    """Return whether a name is used by this function and, apart from its own declaration, nowhere else."""
    word = re.compile(rf"\b{re.escape(name)}\b")
    _, function_node = function
    uses = len(word.findall(function_node.text()))
    return uses > 0 and sum(source.name_counts[name] for source in diff.after.values()) <= uses + 1


def _is_still_imported(name: str, defining_file: Source, diff: Diff) -> bool:
    """Return whether code outside the tests still takes the old name from its module, and so is broken."""
    module = posixpath.splitext(posixpath.basename(defining_file.path))[0]
    for path in diff.new.find_files_with([name]):
        source = languages.parse(path, diff.new.text(path))
        if not source or is_named_as_test(path) or name not in source.name_counts:
            continue
        imports = (
            set(re.findall(r"\w+", node.text())) for node in source.find_kinds(source.language.imports)
        )
        is_qualified = re.search(rf"\b{re.escape(module)}\.{re.escape(name)}\(", source.text)
        if is_qualified or any({module, name} <= words for words in imports):
            return True
    return False
