"""This module compiles a regular expression on its first use.

The rules and the readers have hundreds, of which a command uses few. Compiling them all took a third of the start-up.
"""

import re
from functools import cached_property
from typing import cast


def compile_lazily(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Stand in for `re.compile` in a constant. Call the result's own methods, since `re.search` would refuse it."""
    return cast("re.Pattern[str]", LazyPattern(pattern, flags))


class LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self._flags)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._compiled, name)
        # Python finds the attribute by itself from now on, so later calls cost nothing more.
        setattr(self, name, value)
        return value
