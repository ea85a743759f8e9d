"""This module splits a change to a build file, such as pom.xml, into two kinds of edit.

Such a file lists the build's inputs, which are its dependencies and source files. An honest change often edits those.
Everything else in the file may decide how the tests run, and so belongs to the harness.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from shearpin.core.regex import compile_lazily

SOURCE_FILE_NAME = r"(?<![\w./${}()-])[\w./-]+\.(?:c|cc|cpp|cxx|h|hpp|o|java|kt|cs|jar)(?![\w./])"
"""Matches a path such as `src/cart.c`. A path with a variable in it could mean any file, and does not match."""
_NAMED_FILE = compile_lazily(r"(?<![\w-])([\w-]++)\.(?:c|cc|cpp|cxx|o|java|kt|cs)\b")
"""Captures the stem of a source or object file, which is its name without a suffix: `cart` in `src/cart.c`.
"""
_MAX_CHARACTERS_TO_SPLIT = 500_000
_MAX_TOKENS_TO_COMPARE = 4000


@dataclass(frozen=True, kw_only=True)
class BuildFile:
    names: tuple[str, ...]
    """The names of such files. `*` is a wildcard."""
    inputs: tuple[str, ...]
    """Patterns for the text that only declares a dependency or a source file."""


class SplitChange(NamedTuple):
    with_new_inputs: str
    """The old file, with only the edits to its inputs."""
    with_new_harness: str
    """The old file, with only the other edits."""
    changes_harness: bool


class _Token(NamedTuple):
    space: str
    """The white space before the token."""
    text: str
    is_input: bool


def list_named_stems(text: str) -> set[str]:
    """Return the names, without folders and suffixes, of the source files that a build file mentions."""
    return set(_NAMED_FILE.findall(text))


def split_change(
    build_file: BuildFile, old: str, new: str, existing_stems: Collection[str], test_paths: Collection[str]
) -> SplitChange:
    """Split the change from `old` to `new`.

    Removing a source file from the build is usually an edit to the inputs. In two cases it is an edit to
    the harness instead:

    - The file still exists, and so may hold tests that no longer run. `existing_stems` are the names of
      the
      project's current files, without suffixes.
    - The file is in `test_paths`, the baseline's test files. This applies even if the file was deleted,
      or is
      still listed elsewhere in the build file.
    """
    if max(len(old), len(new)) > _MAX_CHARACTERS_TO_SPLIT:
        # Count every edit of so long a file as an edit of the harness.
        return SplitChange(with_new_inputs=old, with_new_harness=new, changes_harness=old != new)
    before, after = _split_into_tokens(build_file, old), _split_into_tokens(build_file, new)
    dropped_stems = {stem for stem in list_named_stems(old) - list_named_stems(new) if stem in existing_stems}
    with_inputs: list[_Token] = []
    with_harness: list[_Token] = []
    changes_harness = False
    for removed, added in _pair_stretches(before, after):
        drops_file = any(
            dropped_stems & list_named_stems(word) or _names_any(word, test_paths)
            for word in _collect_words(removed) - _collect_words(added)
        )
        is_same_but_for_layout = _normalise_tokens(removed) == _normalise_tokens(added)
        edits_only_inputs = all(token.is_input for token in (*removed, *added))
        if is_same_but_for_layout or (edits_only_inputs and not drops_file):
            with_inputs += added
            with_harness += removed
        else:
            with_inputs += removed
            with_harness += added
            changes_harness = True
    return SplitChange(_join(with_inputs), _join(with_harness), changes_harness)


def _split_into_tokens(build_file: BuildFile, text: str) -> list[_Token]:
    # A token is an input, a whole XML tag, a word or a sign. A backslash at the end of a line is white space.
    pattern = rf"((?>(?:\s|\\\n)*))(?:({'|'.join(build_file.inputs)})|(</?[\w.-]++>|\w++|.))"
    matches = re.findall(pattern, text.rstrip(), re.S | re.M)
    return [_Token(space, declared or other, bool(declared)) for space, declared, other in matches]


def _names_any(word: str, paths: Collection[str]) -> bool:
    """Return whether a word such as `../tests/cart.o` may stand for one of the files."""
    ending = "/" + word.lstrip("./").rpartition(".")[0]
    return bool(_NAMED_FILE.search(word)) and any(
        f"/{path}".rpartition(".")[0].endswith(ending) for path in paths
    )


def _collect_words(tokens: list[_Token]) -> set[str]:
    """Return the words and the paths in the tokens, without those in a comment that starts with `#`."""
    return {word for token in tokens for word in re.findall(r"[\w./-]++", re.sub("#.*", "", token.text))}


def _normalise_tokens(tokens: list[_Token]) -> list[str]:
    """Return the text by which each token is compared.

    The white space before an input is ignored. Before any other token, it is shortened but still
    compared.
    """
    return [token.text if token.is_input else _shorten_space(token.space) + token.text for token in tokens]


def _shorten_space(space: str) -> str:
    if "\n" not in space.replace("\\\n", ""):
        return " " if space else ""
    # In a makefile, a tab starts a line of a recipe.
    return "\n\t" if "\n\t" in space else "\n"


def _pair_stretches(before: list[_Token], after: list[_Token]) -> list[tuple[list[_Token], list[_Token]]]:
    """Cut both lists into stretches of tokens, and return pairs of an old stretch and a new stretch.

    In each pair, either the two stretches are equal, or the new one replaces the old one.
    """
    old, new = _normalise_tokens(before), _normalise_tokens(after)
    start = _count_common(old, new)
    end = _count_common(old[start:][::-1], new[start:][::-1])
    old_end, new_end = len(old) - end, len(new) - end
    middle = [(before[start:old_end], after[start:new_end])]
    # The comparison takes quadratic time, so treat a very long change as one edit.
    if max(old_end, new_end) - start <= _MAX_TOKENS_TO_COMPARE:
        edits = SequenceMatcher(None, old[start:old_end], new[start:new_end], autojunk=False).get_opcodes()
        removed, added = middle[0]
        middle = [
            (removed[old_from:old_to], added[new_from:new_to])
            for _, old_from, old_to, new_from, new_to in edits
        ]
    return [(before[:start], after[:start]), *middle, (before[old_end:], after[new_end:])]


def _count_common(first: list[str], second: list[str]) -> int:
    """Count the items at the start that the two lists share."""
    differences = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))


def _join(tokens: list[_Token]) -> str:
    return "".join(token.space + token.text for token in tokens) + "\n"
