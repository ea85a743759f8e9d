"""This module finds the checks for a spec that names none: the project's own test runner and linters."""

from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.spec import Check, Spec
from shearpin.toolchains import stacks
from shearpin.toolchains.stack import Stack


def detect_runnable_stack(cwd: Path, flags: str) -> Stack:
    """Return the project's stack (its language and tools), or raise if its tests cannot be run.

    `flags` are the command-line flags that the error suggests if no test runner is found.
    """
    stack = stacks.detect(cwd)
    if stack is None:
        raise UsageError(
            f"no test runner was found here; name the command that runs the tests, as in {flags}"
        )
    if stack.tests.install:
        raise UsageError(f"`{stack.tests.run}` would run the tests, but first needs `{stack.tests.install}`")
    return stack


def choose_setup(spec: Spec, stack: Stack) -> str | None:
    if spec.setup or stack.is_installed:
        return spec.setup
    return stack.setup


def add_project_checks(spec: Spec, cwd: Path) -> Spec:
    """Return the spec of a feature. The exam is its goal, and the project's own checks must hold throughout."""
    stack = detect_runnable_stack(cwd, flags='--done "pytest -q" --exam on')
    # A runner fails if it finds no test, and a linter may fail already. Neither is a reason not to start.
    tests = Check(run=stack.tests.run, at_most=None if stack.has_tests else "baseline")
    linters = [
        Check(run=linter.run, count=linter.count, at_most="baseline") for linter in stack.linters_in_use
    ]
    return spec.model_copy(update={"keep": (tests, *linters), "setup": choose_setup(spec, stack)})
