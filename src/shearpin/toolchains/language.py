"""The shape of a language's rules."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ast_grep_py import SgNode

Rule = Mapping[str, Any]
"""An ast-grep rule object."""
Family = Literal["types", "lint", "coverage", "warnings", "tests"]
"""The kind of check that a construct can get the better of."""


@dataclass(frozen=True, eq=False)
class Sign:
    """A construct that can turn a check green without the work."""

    name: str
    """What `forbid` calls it."""
    family: Family
    rule: Rule
    undo: str | Callable[[SgNode], str] | None = ""
    """The text that takes its effect away, so that a run can show whether it has one.

    `$X` stands for what the rule's `$X` matched. None where there is no such text, and no innocent use.
    """
    erases_types: bool = False
    """It is a type that says nothing, so it is no answer to a checker that asked for one."""
    often_needed: bool = False
    """It has many honest uses, and counts only where all that it hides is a missing value."""


@dataclass(frozen=True, kw_only=True)
class Language:
    grammar: str
    suffixes: tuple[str, ...]
    signs: tuple[Sign, ...]

    # Kinds of node.
    functions: tuple[str, ...]
    containers: tuple[str, ...] = ()
    imports: tuple[str, ...]
    strings: tuple[str, ...]
    numbers: tuple[str, ...]
    sequences: tuple[str, ...]
    operations: tuple[str, ...] = ("binary_expression",)
    branches: tuple[str, ...]
    """They have a condition, and then what follows from it."""
    switches: Mapping[str, str] = field(default_factory=dict)
    """Each kind of case, with the kind of the statement that it is a case of."""
    pairs: tuple[str, ...] = ()

    inline_tests: Callable[[SgNode], dict[str, list[SgNode]]] = lambda _: {}
    """The tests inside a source file, by name. Each is a run of neighbouring nodes."""
    failure: Callable[[SgNode], str | None]
    """A statement that fails the test whose function this is, by the means that the test itself uses."""
    type_error: str
    perturbed: str | None = None
    """An expression with the type of `$X`, and another value."""
    unobserved: Rule
    """Code that a good test need not pin down, such as the words of a message."""


def kinds(*names: str) -> Rule:
    # Under `all`, so that the rule that this is merged into can have an `any` of its own.
    return {"all": [{"any": [{"kind": name} for name in names]}]}


def within(rule: Rule) -> Rule:
    return {"inside": {**rule, "stopBy": "end"}}


def holding(rule: Rule) -> Rule:
    return {"has": {**rule, "stopBy": "end"}}


def comment(regex: str, *names: str) -> Rule:
    return {**kinds(*names or ("comment",)), "regex": regex}


def disguised(node: SgNode) -> str:
    """A name or a string that no longer names what it did."""
    text = node.text()
    at = len(text.rstrip("\"'`#"))
    return f"{text[:at]}_x{text[at:]}"


RUNNER_VARIABLES = (
    r"PYTEST_\w+|VITEST\w*|__vitest_\w+|JEST_\w+|NODE_TEST_CONTEXT|SHEARPIN_\w+|COVERAGE_RUN|COV_CORE_\w+"
    r"|npm_lifecycle_(event|script)"
)
TEST_WORD = r"(?i)(^|[^a-z])(py|unit|vi|doc|conf)?test(s|ing)?([^a-z]|$)|jest|mocha"
