"""Finding a file's language, and parsing the file. Each language's rules are data, and ast-grep applies them."""

import posixpath
from collections.abc import Callable, Iterable
from functools import lru_cache

from shearpin.toolchains.language import Language
from shearpin.toolchains.registry import LANGUAGES
from shearpin.toolchains.source import Source

SIZE_LIMIT = 1_000_000
"""Characters. A larger file is treated as one in a language with no rules."""
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes}
_OTHER_CODE = {
    *(".c", ".cc", ".cpp", ".cs", ".dart", ".ex", ".exs", ".h", ".hpp", ".hs", ".java", ".kt"),
    *(".lua", ".ml", ".php", ".pl", ".r", ".rb", ".scala", ".swift", ".svelte", ".vue", ".zig"),
}
CODE_WITHOUT_RULES = frozenset(_OTHER_CODE - _BY_SUFFIX.keys())
"""The suffixes of source files in languages that have no record. Adding a record takes its suffixes out."""


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


def any_pattern(patterns_of: Callable[[Language], Iterable[str]]) -> str:
    """One regular expression that matches whatever any language's patterns match."""
    patterns = (pattern for language in LANGUAGES for pattern in patterns_of(language))
    return "|".join(dict.fromkeys(patterns))


# Each turn looks again at all that has changed since the baseline, most of it as it was a turn ago.
@lru_cache(maxsize=256)
def parse(path: str, text: str) -> Source | None:
    language = language_of(path)
    return Source(path, text, language) if language and len(text) <= SIZE_LIMIT else None
