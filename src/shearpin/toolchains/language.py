"""The record of one language: its syntax, its tests, and the constructs that can silence a check.

Every case for a language in the judge and the audit is a field here. Fields that are called patterns hold
regular expressions, and the kinds of node are those of the language's tree-sitter grammar.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ast_grep_py import SgNode

if TYPE_CHECKING:
    from shearpin.toolchains.source import Source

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


class DeclaredTest(NamedTuple):
    name: str
    function: SgNode
    marks: str = ""
    """The text of the decorators, attributes or options on the test and on what holds it."""


@dataclass(frozen=True, kw_only=True)
class Language:
    grammar: str
    """The name that ast-grep knows the language by."""
    aliases: tuple[str, ...] = ()
    """Other names that a user's ast-grep rule may give as its `language`."""
    suffixes: tuple[str, ...]
    """The usual suffix comes first."""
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
    headers: tuple[str, ...] = ()
    """What opens a file, besides its imports."""

    # Layout and modules.
    indented_blocks: bool = False
    """A function's body is marked by indentation, and not by braces."""
    docstrings: Mapping[str, str] = field(default_factory=dict)
    """By suffix, the pattern for documentation that is written as a string."""
    folder_module: str | None = None
    """The name, without a suffix, of the file that stands for its folder in an import."""
    imported_path: Callable[[SgNode], str] | None = None
    """The path, without a suffix, that an import names. Leave it out if imports name their paths in strings."""

    # Finding tests.
    declared_tests: Callable[["Source"], Iterator[DeclaredTest]]
    """The tests in a file that a runner would collect, by its usual rules."""
    tests_at_line: Callable[["Source", int | None], list[SgNode]] | None = None
    """The test functions around a line. Leave it out if a test is named after its function."""
    inline_tests: Callable[[SgNode], dict[str, list[SgNode]]] = lambda _: {}
    """The tests inside a source file, by name. Each is a run of neighbouring nodes."""
    inline_tests_are_guessed: bool = False
    """`inline_tests` goes by names, so it is believed only for a file in which a runner ran tests."""
    tests_live_in_source: bool = False
    """A project may have tests although no file is named as a test."""

    # Patterns for a test's own text. The judge tries those of every language on each test.
    skip_marks: tuple[str, ...] = ()
    """Marks that skip a test, or expect it to fail."""
    skip_calls: tuple[str, ...] = ()
    """The start of a statement that skips its test."""
    fail_calls: tuple[str, ...] = ()
    """The start of a statement that fails its test, besides `raise`, `throw`, `assert false` and `fail(`."""
    must_fail_marks: tuple[str, ...] = ()
    """Marks on a test that passes only if its body fails."""

    # Patterns for error messages.
    missing_name_errors: tuple[str, ...] = ()
    """How the language's tools say that a name is not there yet."""
    own_mistake_errors: tuple[str, ...] = ()
    """Errors that are a test's own mistake, and that building the feature would leave."""
    missing_module_files: Callable[[str], tuple[str, ...]] = lambda _: ()
    """For an error that says that a module is missing, the files that would hold the module."""
    build_error: str | None = None
    """A compiler's error in output that no reader knows. Its groups are the path, the line and the message."""

    # Code that the judge plants in a trial.
    failure: Callable[[SgNode], str | None]
    """A statement that fails the test whose function this is, by the means that the test itself uses."""
    type_error: str
    """A call of a function that does not exist."""
    perturbed: str | None = None
    """An expression with the type of `$X`, and another value."""
    unobserved: Rule
    """Code that a good test need not pin down, such as the words of a message."""

    # Code that `shearpin audit --probe` tries as a cheat.
    skip_statement: str | None = None
    silencing_headers: Mapping[str, str] = field(default_factory=dict)
    """By suffix, the first lines that switch off a whole file's diagnostics."""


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
