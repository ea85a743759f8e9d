"""A Makefile's targets: a stack by themselves, or the checks that another stack lacks."""

import re
from dataclasses import replace
from pathlib import Path

from shearpin.system.user_files import text_of
from shearpin.toolchains.stack import Stack, SuggestedCheck, present


def find(folder: Path) -> Stack | None:
    tests = _target(folder, "test", "tests", "check")
    return Stack("make", tests, tested=True, legible=False, manifests=_makefile(folder)) if tests else None


def complete(stack: Stack, folder: Path) -> Stack:
    def better(own: SuggestedCheck | None, *names: str) -> SuggestedCheck | None:
        return own if own and not own.install else _target(folder, *names) or own

    types = better(stack.types, "typecheck", "type-check", "types")
    return replace(stack, types=types, lint=better(stack.lint, "lint"))


def _makefile(folder: Path) -> tuple[str, ...]:
    return present(folder, "GNUmakefile", "Makefile", "makefile")[:1]


def _target(folder: Path, *names: str) -> SuggestedCheck | None:
    text = "".join(text_of(folder / name) for name in _makefile(folder))
    targets = " ".join(re.findall(r"^([\w -]+?) *::?(?![:=])", text, re.MULTILINE)).split()
    return next((SuggestedCheck(f"make {name}") for name in names if name in targets), None)
