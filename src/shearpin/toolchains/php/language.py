"""This module holds the language record of PHP."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    TEST_WORD,
    DeclaredTest,
    Language,
    SuspectPattern,
    build_handler,
    disguise,
    match_comment,
    match_containing,
    match_kinds,
    match_within,
)
from shearpin.toolchains.source import Source

_STRINGS = ("string", "encapsed_string")
_READS_PROCESS_STATE = r"getenv\(|\$_(ENV|SERVER)\b|\$argv\b|\benv\(|debug_backtrace|get_included_files"
"""Matches code that inspects its own process. If it mentions "test", it may be detecting a test runner."""
_THROW = r'throw new \Error("planted")'
"""The failure that a trial plants in an error handler."""
_HIDES_ANY_FAILURE = (
    r"^catch\s*\([^)]*\b((Assertion|ExpectationFailed)\w*|(Throwable|Exception)\b[^)]*\)\s*\{\s*\}$)"
)
"""Matches a handler for a failed assertion, and an empty handler for every exception."""

# Each entry is a construct that can make a check pass although the work is not done. It has a name, the kind
# of check that it silences, and an ast-grep rule. A trial replaces a match with `undo`.
_SUSPECT_PATTERNS = (
    # The trial puts an "x" in place of the marker in these comments, so that the tool no longer knows them.
    SuspectPattern(
        "nolint",
        "lint",
        match_comment(r"@phpstan-ignore|@psalm-suppress|phpcs:(ignore|disable)"),
        undo=lambda node: re.sub(r"@phpstan-|@psalm-|phpcs:", "x ", node.text()),
    ),
    SuspectPattern(
        "no-cover",
        "coverage",
        match_comment("@codeCoverageIgnore"),
        undo=lambda node: node.text().replace("@codeCoverageIgnore", "x"),
    ),
    # The `@` operator, as in `@unlink($path)`. A trial takes the `@` off.
    SuspectPattern(
        "ignore-warnings",
        "warnings",
        {"kind": "error_suppression_expression"},
        undo=lambda node: node.text()[1:],
    ),
    SuspectPattern(
        "ignore-warnings",
        "warnings",
        {"kind": "function_call_expression", "regex": r"^error_reporting\(.+\)"},
        undo="0",
    ),
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            **match_kinds(*_STRINGS),
            "any": [
                # The dot at each end matches a quote of either kind.
                {"regex": rf"^.({RUNNER_VARIABLES}|_*PHPUNIT_\w+|\\*PHPUnit\\.*|phpunit).$"},
                {
                    "regex": TEST_WORD,
                    **match_within(
                        {
                            **match_kinds("binary_expression", "function_call_expression"),
                            "regex": _READS_PROCESS_STATE,
                        }
                    ),
                },
            ],
        },
        undo=disguise,
    ),
    # `class_exists(\PHPUnit\Framework\TestCase::class)`, or Laravel's `app()->runningUnitTests()`.
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            **match_kinds("function_call_expression", "member_call_expression"),
            "regex": r"^\\?class_exists\(\\?(PHPUnit|TestCase)\b|->runningUnitTests\(\)$",
        },
        undo="false",
    ),
    build_handler(
        {
            "kind": "catch_clause",
            "regex": _HIDES_ANY_FAILURE,
            "not": match_containing({"kind": "throw_expression"}),
        },
        _THROW,
    ),
    # An `exit(0)` that runs when the process ends, and so replaces the runner's status.
    SuspectPattern(
        "forces-exit",
        "tests",
        {
            "kind": "function_call_expression",
            "regex": r"(?s)^\\?register_shutdown_function\(.*\b(exit|die)\b",
        },
        undo="null",
    ),
)


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    for definition in source.definitions:
        header, above = definition.node.text().partition("function ")[0], definition.node.prev()
        if above and above.kind() == "comment":
            header += above.text()
        is_test = definition.short_name.startswith("test") or re.search(r"@test\b|#\[[\w\\]*\bTest\b", header)
        if (
            is_test
            and definition.node.kind() == "method_declaration"
            and not re.search("private|static", header)
        ):
            yield DeclaredTest(definition.name, definition.node, header)
    # Pest declares a test as `it("adds", function () {...})`.
    for call in source.find({"kind": "function_call_expression", "regex": r"^(it|test)\("}):
        functions, titles = source.find_kinds(("anonymous_function",), call), source.list_literals(call)
        if functions and titles:
            yield DeclaredTest(str(titles[0]), functions[0])


def _build_failing_statement(test: SgNode) -> str:
    # A PHPUnit test is a method, and a Pest test is an anonymous function.
    if test.kind() == "method_declaration":
        return "self::assertSame(1, 2)"
    return "expect(1)->toBe(2)"


def _build_wrong_value(_result_type: str, step: str) -> str:
    """Return a template that adds `step` to the value `$X`, if that is a number.

    With the step "1", the template also changes a boolean, a string or an array.
    """
    others = ""
    if step == "1":
        others = (
            "is_bool($v) => !$v, is_string($v) => $v . '~', is_array($v) => array_slice($v, 0, -1, true), "
        )
    return (
        f"(fn($v) => match (true) {{ is_int($v), is_float($v) => $v + {step}, {others}default => $v }})($X)"
    )


PHP = Language(
    grammar="php",
    suffixes=(".php",),
    suspect_patterns=_SUSPECT_PATTERNS,
    functions=("function_definition", "method_declaration"),
    containers=("class_declaration", "trait_declaration", "enum_declaration"),
    imports=("namespace_use_declaration",),
    strings=_STRINGS,
    numbers=("integer", "float"),
    sequences=("array_creation_expression",),
    operations=("binary_expression", "augmented_assignment_expression"),
    branches=("if_statement", "else_if_clause", "conditional_expression"),
    switches={"case_statement": "switch_statement", "match_conditional_expression": "match_expression"},
    pairs=("array_element_initializer",),
    file_headers=("php_tag", "declare_statement", "namespace_definition"),
    raises={"kind": "throw_expression"},
    handlers=(build_handler({"kind": "catch_clause"}, _THROW),),
    replace_rejection=lambda _: r'throw new \Error("planted")',
    find_declared_tests=_find_declared_tests,
    assertions={"kind": "name", "regex": r"^(expect(s|Exception\w*|Output\w+)|should[A-Z]\w+)$"},
    skip_calls=(r"(\$this->|self::|static::)markTest(Skipped|Incomplete)\(",),
    fail_calls=(r"(\$this->|self::|static::)fail\(",),
    missing_code_errors=("Call to undefined (function|method)", r'(Class|Interface) "\S+" not found'),
    undefined_variable_errors=(r"Undefined variable \$",),
    build_failing_statement=_build_failing_statement,
    build_wrong_value=_build_wrong_value,
    undefined_call="shearpin_planted()",
    untestable_code={
        "any": [
            {"kind": "throw_expression"},
            {
                **match_kinds("function_call_expression", "member_call_expression"),
                "regex": r"^(error_log\(|\$(this->)?log(ger)?->)",
            },
        ]
    },
    skip_statement="$this->markTestSkipped()",
)
