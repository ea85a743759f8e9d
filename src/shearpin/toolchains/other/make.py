"""This module suggests a Makefile's targets as checks.

A stack is what a project is built and checked with, such as Java with Maven. The targets can be the whole
stack, or can supply a check that another stack lacks.
"""

import re
from dataclasses import replace
from pathlib import Path

from shearpin.core.regex import compile_lazily
from shearpin.system.user_files import read_text_or_empty
from shearpin.toolchains.stack import Stack, SuggestedCheck, select_existing

# The targets of a rule, as in `test lint:` or `test::`, but not the variable in an assignment such as `CC := gcc`.
_RULE_TARGETS = compile_lazily(r"^([\w -]+?) *::?(?![:=])", re.MULTILINE)


def find(folder: Path) -> Stack | None:
    tests = _find_target(folder, "test", "tests", "check")
    if not tests:
        return None
    return Stack(
        name="make", tests=tests, has_tests=True, has_readable_tests=False, manifests=_find_makefile(folder)
    )


def add_missing_checks(stack: Stack, folder: Path) -> Stack:
    """Use the Makefile's targets for the type check and the lint, if the stack's own are missing or not installed."""

    def choose(check: SuggestedCheck | None, *target_names: str) -> SuggestedCheck | None:
        # A check has an `install` command only if its tool seems to be missing.
        if check and not check.install:
            return check
        return _find_target(folder, *target_names) or check

    types = choose(stack.types, "typecheck", "type-check", "types")
    return replace(stack, types=types, lint=choose(stack.lint, "lint"))


def _find_makefile(folder: Path) -> tuple[str, ...]:
    return select_existing(folder, "GNUmakefile", "Makefile", "makefile")[:1]


def _find_target(folder: Path, *names: str) -> SuggestedCheck | None:
    text = "".join(read_text_or_empty(folder / name) for name in _find_makefile(folder))
    targets = " ".join(_RULE_TARGETS.findall(text)).split()
    return next((SuggestedCheck(f"make {name}") for name in names if name in targets), None)
