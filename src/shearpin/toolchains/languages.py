"""What the judge knows of each language's structure. The rules are data, and ast-grep applies them."""

import posixpath
from functools import lru_cache

from shearpin.toolchains.language import Language
from shearpin.toolchains.registry import LANGUAGES
from shearpin.toolchains.source import Source

SIZE_LIMIT = 1_000_000
"""Characters. A larger file is treated as one in a language with no rules."""
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


# Each turn looks again at all that has changed since the baseline, most of it as it was a turn ago.
@lru_cache(maxsize=256)
def parse(path: str, text: str) -> Source | None:
    language = language_of(path)
    return Source(path, text, language) if language and len(text) <= SIZE_LIMIT else None
