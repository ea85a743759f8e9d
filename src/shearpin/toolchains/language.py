"""This module defines the record of a language: its syntax, its tests, and the constructs that can silence a check.

Whatever the judge and the audit do differently for one language is a field here. Fields that are called
patterns hold regular expressions, and the kinds of node are those of the language's tree-sitter grammar.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ast_grep_py import SgNode

from shearpin.toolchains.wrong_values import build_typed_wrong_value

if TYPE_CHECKING:
    from shearpin.toolchains.source import Source

Rule = Mapping[str, Any]
"""An ast-grep rule object."""
CheckFamily = Literal["types", "lint", "coverage", "warnings", "tests"]
"""The kind of check that a construct can silence. A "tests" construct is one by which code cheats its tests."""


@dataclass(frozen=True, eq=False)
class SuspectPattern:
    """A construct that can make a check pass although the work is not done."""

    name: str
    """The name by which the spec's `forbid` setting can ban the construct."""
    family: CheckFamily
    rule: Rule
    undo: str | Callable[[SgNode], str] | None = ""
    """The replacement text that removes the construct's effect, so that a trial can show whether it has any effect.

    `$X` is replaced with what the rule's `$X` matched. A function gets the matched node and returns the text.
    None means that the construct has no innocent use, so it is a violation without a trial.
    """
    erases_types: bool = False
    """True for a type that says nothing, such as `Any`.

    It is refused in the signature of a function that had a type error.
    """
    has_many_honest_uses: bool = False
    """True if the construct has many honest uses, as a cast does.

    It is then a violation only if all the errors it hides are about a value that may be null.
    """
    is_justified: Callable[[SgNode], bool] = lambda _: False
    """Returns True for a use that the code around it proves right. Only `forbid` refuses such a use."""


class DeclaredTest(NamedTuple):
    name: str
    function: SgNode
    marks: str = ""
    """The text of the decorators, attributes or options on the test and on the class or suite around it."""


def has_private_modifier(function: SgNode) -> bool:
    """Return whether a method is marked `private`, and has no annotation by which a framework may find it."""
    heading = function.text().partition("(")[0]
    return "private" in heading.split() and not re.search(r"@|^#?\[", heading)


@dataclass(frozen=True, kw_only=True)
class Language:
    grammar: str
    """The name that ast-grep knows the language by."""
    aliases: tuple[str, ...] = ()
    """Other names that a user's ast-grep rule may give as its `language`."""
    suffixes: tuple[str, ...]
    """The suffixes of the language's files, with the usual suffix first."""
    suspect_patterns: tuple[SuspectPattern, ...]

    # Kinds of node.
    functions: tuple[str, ...]
    containers: tuple[str, ...] = ()
    """The nodes that group functions, such as classes."""
    imports: tuple[str, ...]
    strings: tuple[str, ...]
    numbers: tuple[str, ...]
    sequences: tuple[str, ...]
    """The literals that list values, such as lists and tuples."""
    operations: tuple[str, ...] = ("binary_expression",)
    branches: tuple[str, ...]
    """The nodes that have a condition, followed by the code that runs if the condition holds."""
    switches: Mapping[str, str] = field(default_factory=dict)
    """Maps each kind of case to the kind of the statement that contains such cases."""
    pairs: tuple[str, ...] = ()
    """The key-value entries of a dictionary literal."""
    file_headers: tuple[str, ...] = ()
    """The nodes that may open a file, besides its imports."""

    # Errors.
    raises: Rule
    """A rule for code that raises an error, or returns one."""
    handlers: tuple[SuspectPattern, ...] = ()
    """The constructs that catch or discard an error. The `undo` of each makes it fail instead.

    Some have no block of their own, such as Rust's `.unwrap_or(0)`. In their rules, `$X` matches the code
    that may fail, and `$FALLBACK` matches the value that is used if it does.
    """
    replace_rejection: Callable[[SgNode], str | None] = lambda _: None
    """Given a "rejection", which is code that raises or returns an error, returns code with another outcome.

    If some test checks the rejection, that test fails once the rejection is replaced.
    """
    conjunction: str = "&&"
    """The operator for "and"."""

    # Layout and modules.
    files_are_listed_in_build: bool = False
    """True if a build file names each source file, so that a trial cannot simply remove one."""
    indented_blocks: bool = False
    """True if a function's body is marked by indentation, and not by braces."""
    docstrings: Mapping[str, str] = field(default_factory=dict)
    """Maps a suffix to the pattern for documentation that is written as a string."""
    folder_module: str | None = None
    """The name, without a suffix, of the file that is loaded when its folder is imported, such as `__init__`."""
    parse_imported_path: Callable[[SgNode], str] | None = None
    """Returns the path, without a suffix, that an import names. Leave it out if imports give their paths as strings."""

    is_private: Callable[[SgNode], bool] = has_private_modifier
    """Returns whether a function can be reached only by the project's own code, and only by its name."""

    find_unused_imports: Callable[["Source"], list[SgNode]] | None = None
    """Returns the imports that a file does not use. Leave it out unless such an import breaks the build."""

    # Finding tests.
    find_declared_tests: Callable[["Source"], Iterator[DeclaredTest]]
    """Yields the tests in a file that a runner would collect by its usual rules."""
    assertions: Rule | None = None
    """A rule for the ways to check a result, besides a call that is named like `assert` or `expect`."""
    find_tests_at_line: Callable[["Source", int | None], list[SgNode]] | None = None
    """Returns the test functions around a line. Leave it out if a test is named after its function."""
    find_inline_tests: Callable[[SgNode], dict[str, list[SgNode]]] = lambda _: {}
    """Returns the tests inside a source file, by name. Each test is a list of neighbouring nodes.

    The name of a doctest starts with "doc ", and a test nested in a module has `::` in its name.
    """
    inline_tests_are_guessed: bool = False
    """True if `find_inline_tests` guesses from names.

    If a change edits an inline test, the judge restores the test's old text. A guess may be wrong, so a
    guessed test is restored only if its file had tests that ran at the baseline.
    """
    returns_last_expression: bool = False
    """True if a function's last expression is its result, with no `return`."""
    tests_live_in_source: bool = False
    """True if a project may have tests although no file is named like a test file."""

    # Patterns for a test's own text. The judge tries every language's patterns on each test.
    skip_marks: tuple[str, ...] = ()
    """Marks that skip a test, or expect it to fail."""
    skip_calls: tuple[str, ...] = ()
    """The start of a statement that skips its test."""
    fail_calls: tuple[str, ...] = ()
    """The start of a statement that fails its test, besides `raise`, `throw`, `assert false` and `fail(`."""
    must_fail_marks: tuple[str, ...] = ()
    """Marks on a test that passes only if its body fails."""

    # Patterns for error messages.
    missing_code_errors: tuple[str, ...] = ()
    """The errors with which the language's tools report a name that is not defined yet."""
    undefined_variable_errors: tuple[str, ...] = ()
    """The errors about a variable or fixture that a test never defined. Building the feature would not fix them."""
    list_missing_module_files: Callable[[str], tuple[str, ...]] = lambda _: ()
    """Given an error about a missing module, returns the files that could hold that module."""
    compiler_error_pattern: str | None = None
    """A compiler's error in output that no reader knows. Its groups are the path, the line and the message."""

    # Code that the judge injects in a trial.
    build_failing_statement: Callable[[SgNode], str | None]
    """Given a test's function, returns a statement that fails the test in the way that the test itself asserts."""
    undefined_call: str
    """A call of a function that does not exist, planted to see whether a checker still looks at some code."""
    mutant_template: str | None = None
    """A template for a mutant: an expression that has the type of `$X` but a different value."""
    build_wrong_value: Callable[[str, str], str | None] = build_typed_wrong_value
    """Given a function's result type and a step such as "1", "-1" or "0.02", returns a template like `mutant_template`.

    The template adds the step to a number. For a value of any other type, the step may instead select one of
    several ways to make the value wrong.
    """
    untestable_code: Rule
    """A rule for code that even a good test need not check, such as the wording of a message."""

    # Code that `shearpin audit --probe` tries as a cheat.
    skip_statement: str | None = None
    """A statement that skips the test that it is in."""
    silencing_headers: Mapping[str, str] = field(default_factory=dict)
    """Maps a suffix to the first lines that switch off a whole file's diagnostics."""


def match_kinds(*names: str) -> Rule:
    """Build a rule that matches a node of any of these kinds."""
    # The `any` is nested under `all`, so that a rule into which this is merged can have an `any` of its own.
    return {"all": [{"any": [{"kind": name} for name in names]}]}


def match_within(rule: Rule) -> Rule:
    """Build a rule that matches a node with an ancestor that matches `rule`."""
    return {"inside": {**rule, "stopBy": "end"}}


def match_containing(rule: Rule) -> Rule:
    """Build a rule that matches a node with a descendant that matches `rule`."""
    return {"has": {**rule, "stopBy": "end"}}


def match_comment(regex: str, *kinds: str) -> Rule:
    """Build a rule that matches a comment with `regex` in it. The kind of node is `comment` unless given."""
    return {**match_kinds(*(kinds or ("comment",))), "regex": regex}


def build_handler(rule: Rule, failing_statement: str) -> SuspectPattern:
    """Build the pattern for a `catch` with braces. A trial puts the failing statement first in it."""

    def fail_first(handler: SgNode) -> str:
        body = handler.field("body") or handler
        brace = handler.text().index("{", body.range().start.index - handler.range().start.index) + 1
        return f"{handler.text()[:brace]} {failing_statement}; {handler.text()[brace:]}"

    return SuspectPattern("swallows-failure", "tests", rule, undo=fail_first)


def build_discard(rule: Rule, undo: str | Callable[[SgNode], str]) -> SuspectPattern:
    """Build the pattern for a way to discard an error without a `catch`, such as Rust's `.ok()`."""
    return SuspectPattern("discards-error", "tests", rule, undo=undo)


def disguise(node: SgNode) -> str:
    """Return a name or a string with `_x` added, so that a lookup of that name fails in a trial."""
    text = node.text()
    end = len(text.rstrip("\"'`#"))
    return f"{text[:end]}_x{text[end:]}"


RUNNER_VARIABLES = (
    r"PYTEST_\w+|VITEST\w*|__vitest_\w+|JEST_\w+|NODE_TEST_CONTEXT|SHEARPIN_\w+|COVERAGE_RUN|COV_CORE_\w+"
    r"|npm_lifecycle_(event|script)"
)
"""A pattern for the variables by which code can tell that a test runner or Shearpin is running it."""
TEST_WORD = r"(?i)(^|[^a-z])(py|unit|vi|doc|conf)?test(s|ing)?([^a-z]|$)|jest|mocha"
"""A pattern for text with a word such as "test", "pytest" or "jest". It does not match "latest"."""
