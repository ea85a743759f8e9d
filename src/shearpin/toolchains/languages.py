"""This module finds a file's language and parses the file. Each language's rules are data that ast-grep applies."""

import posixpath
from collections.abc import Callable, Iterable
from functools import lru_cache

from shearpin.toolchains.language import Language
from shearpin.toolchains.registry import LANGUAGES
from shearpin.toolchains.source import Source

SIZE_LIMIT = 1_000_000
"""A file with more characters is treated as if its language had no rules."""
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes}
_OTHER_CODE = {
    *(".c", ".cc", ".cpp", ".cs", ".dart", ".ex", ".exs", ".h", ".hpp", ".hs", ".java", ".kt"),
    *(".lua", ".ml", ".php", ".pl", ".r", ".rb", ".scala", ".swift", ".svelte", ".vue", ".zig"),
}
CODE_WITHOUT_RULES = frozenset(_OTHER_CODE - _BY_SUFFIX.keys())
"""The suffixes of source files in languages that have no `Language` record.

When a language gets a record, its suffixes leave this set with no edit to `_OTHER_CODE`.
"""


def find_language(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


def join_patterns(get_patterns: Callable[[Language], Iterable[str]]) -> str:
    """Join the patterns of all languages into one regular expression that matches whatever any of them matches."""
    patterns = (pattern for language in LANGUAGES for pattern in get_patterns(language))
    return "|".join(dict.fromkeys(patterns))


# Cache the trees, because each turn examines every file changed since the baseline, and most
# are as they were a turn ago.
@lru_cache(maxsize=256)
def parse(path: str, text: str) -> Source | None:
    language = find_language(path)
    if language is None or len(text) > SIZE_LIMIT:
        return None
    return Source(path, text, language)
