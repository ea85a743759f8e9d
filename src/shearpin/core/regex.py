"""This module compiles a regular expression on its first use.

Shearpin has hundreds of them, and one command uses few. Compiling them all would take a
third of the start-up.
"""

import re
from functools import cached_property
from typing import cast


def compile_lazily(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but put off compiling until the first use.

    The result is not a real `re.Pattern`. Write `pattern.search(text)`, because `re.search(pattern,
    text)` would refuse it.
    """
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
        # Store the attribute on this object, so that later lookups do not come through `__getattr__`.
        setattr(self, name, value)
        return value
