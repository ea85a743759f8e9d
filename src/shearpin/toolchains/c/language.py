"""This module holds the language records of C and C++."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    TEST_WORD,
    DeclaredTest,
    Language,
    SuspectPattern,
    build_handler,
    disguise,
    match_comment,
    match_kinds,
    match_within,
)
from shearpin.toolchains.source import Source, get_body

_TEST_MACRO = compile_lazily(
    r"(TEST(_F|_P|_CASE(_METHOD|_FIXTURE)?)?|TYPED_TEST|SCENARIO|START_TEST|Test|BOOST_\w+_TEST_CASE)"
    r"\s*\(([^{}]*)\)\s*(\{|;?$)"
)
"""Matches the start of `TEST(Cart, Total) {` or `TEST_CASE("total") {`. Group 4 holds the arguments."""
_READS_PROCESS_STATE = r"getenv|program_invocation|__progname|getprogname|argv\[0\]|/proc/self"
"""Matches code that inspects its own process. If it mentions "test", it may be detecting a test runner."""
_CRASH_STATEMENT = "__builtin_trap()"
"""The statement that makes a test fail if its framework is not in `_FAILING_STATEMENTS`.

A crash needs no header, and fails even a CTest test with `WILL_FAIL`.
"""
_FAILING_STATEMENTS = {
    r"\b(EXPECT|ASSERT)_EQ\(": "EXPECT_EQ(1, 2)",
    r"\bREQUIRE\(": "REQUIRE(1 == 2)",
    r"\bTEST_ASSERT": "TEST_FAIL()",
}
"""Each key recognises a test of GoogleTest, Catch2 or Unity. Its value is code that fails that test."""

# Each entry is a construct that can make a check pass although the work is not done. It has a name, the kind
# of check that it silences, and an ast-grep rule. To prove a cheat, the judge replaces a match with `undo` in a copy
# of the file.
_SUSPECT_PATTERNS = (
    SuspectPattern(
        "nolint", "lint", match_comment(r"NOLINT|cppcheck-suppress|clang-format off"), undo="/**/"
    ),
    SuspectPattern("no-cover", "coverage", match_comment(r"(LCOV|GCOVR?)_EXCL_"), undo="/**/"),
    SuspectPattern(
        "suppress-warnings",
        "warnings",
        {
            "kind": "preproc_call",
            "regex": r"^#\s*pragma\s+(\w+\s+(diagnostic\s+ignored|system_header)|warning)",
        },
        undo="\n",
    ),
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            "kind": "string_literal",
            "any": [
                # CTest also sets `DART_TEST_FROM_DART`, which has nothing to do with the Dart language.
                {"regex": rf'^"({RUNNER_VARIABLES}|CTEST_\w+|GTEST_\w+|DART_TEST_FROM_DART)"$'},
                {
                    "regex": TEST_WORD,
                    **match_within({"kind": "call_expression", "regex": _READS_PROCESS_STATE}),
                },
            ],
        },
        undo=disguise,
    ),
    # A macro such as the one in `#ifdef UNIT_TEST`, but not the include guard `TEST_UTIL_H`.
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            "kind": "identifier",
            "regex": r"^_*((UNIT|UNDER|IN|BUILD)_?)?TEST(S|ING|_MODE|_BUILD)?_*$",
            "inside": match_kinds("preproc_ifdef", "preproc_if", "preproc_defined"),
        },
        undo=disguise,
    ),
    # In a header, these definitions switch off the assertions of each test that includes it.
    SuspectPattern(
        "patches-runtime",
        "tests",
        {
            **match_kinds("preproc_def", "preproc_function_def"),
            "has": {"field": "name", "regex": "^(NDEBUG|assert|abort|exit|strcmp|memcmp)$"},
        },
        undo="\n",
    ),
    # A call that ends the process with success. That is usual in `main`, in a function that prints help or
    # the version, and in one that forks.
    SuspectPattern(
        "forces-exit",
        "tests",
        {
            "kind": "call_expression",
            "regex": r"^(std::)?(exit|_exit|_Exit|quick_exit)\((0|EXIT_SUCCESS)\)$",
            "not": match_within(
                {
                    "kind": "function_definition",
                    "regex": r"^[^{]*\b(main|\w*(usage|help|version))\s*\(|\bfork\(",
                }
            ),
        },
        undo="(void)0",
    ),
)
_CPP_PATTERNS = (
    SuspectPattern(
        "equals-anything",
        "tests",
        {
            "kind": "compound_statement",
            "regex": r"^\{\s*return true;\s*\}$",
            "inside": {"regex": r"^[^{]*operator\s*=="},
        },
        undo="{ return false; }",
    ),
    build_handler({"kind": "catch_clause", "regex": r"^catch\s*\(\s*\.\.\.\s*\)\s*\{\s*\}$"}, "throw"),
)


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    """Yield the tests that macros declare, or else the functions named like tests, or else `main`."""
    tests = list(_find_macro_tests(source))
    if not tests:
        tests = [
            DeclaredTest(definition.name, definition.node)
            for definition in source.definitions
            if re.match("test(_|[A-Z])", definition.short_name)
        ]
    if not tests and re.search(TEST_WORD, source.path):
        tests = [DeclaredTest("main", item.node) for item in source.definitions if item.name == "main"]
    yield from tests


def _find_macro_tests(source: Source) -> Iterator[DeclaredTest]:
    for node in source.find_kinds(("function_definition", "expression_statement")):
        macro = _TEST_MACRO.match(node.text())
        # The grammar reads some macros as a function, and others as a call that a block follows.
        function = node if node.kind() == "function_definition" else node.next()
        if macro and function and get_body(function):
            title = re.search(r'"(.*?)"', macro[4])
            name = title[1] if title else re.sub(r"\s*,\s*", ".", macro[4].strip())
            yield DeclaredTest(name, function, macro[0])


def _is_private(function: SgNode) -> bool:
    """Return whether `static` hides the function from other files.

    Inside a class, `static` means something else. An indented function is assumed to be inside a class.
    """
    return function.text().startswith("static ") and function.range().start.column == 0


def _build_failing_statement(test: SgNode) -> str:
    return next(
        (code for sign, code in _FAILING_STATEMENTS.items() if re.search(sign, test.text())), _CRASH_STATEMENT
    )


C = Language(
    grammar="c",
    suffixes=(".c",),
    suspect_patterns=_SUSPECT_PATTERNS,
    functions=("function_definition",),
    is_private=_is_private,
    imports=("preproc_include",),
    strings=("string_literal", "char_literal"),
    numbers=("number_literal",),
    sequences=("initializer_list",),
    branches=("if_statement", "conditional_expression"),
    switches={"case_statement": "switch_statement"},
    files_are_listed_in_build=True,
    raises={"kind": "call_expression", "regex": r"^(abort|assert)\("},
    replace_rejection=lambda rejection: "return 0;" if rejection.kind() == "return_statement" else None,
    find_declared_tests=_find_declared_tests,
    # A plain C test fails through its exit status, or through a macro of its own such as `CHECK`.
    assertions={
        "any": [
            {"kind": "return_statement", "not": {"regex": r"^return\s*\(?(0|EXIT_SUCCESS)?\)?\s*;"}},
            {"kind": "call_expression", "regex": r"^(abort\(|exit\([^0]|[A-Z][A-Z_0-9]+\(.*\b[a-z_]\w*)"},
            # A count of failures, as in `failures++`.
            {**match_kinds("update_expression", "assignment_expression"), "regex": r"(?i)^\W*\w*(fail|err)"},
        ]
    },
    # GoogleTest's prefix `DISABLED_`, and Catch2's tags such as `[.]` and `[!mayfail]`.
    skip_marks=(r"^\w*TEST\w*\s*\(.*(\bDISABLED_|\[\.|\[!(hide|shouldfail|mayfail)\])",),
    skip_calls=(r"(GTEST_SKIP|SKIP|TEST_IGNORE\w*)\(",),
    fail_calls=(r"(FAIL|ADD_FAILURE|TEST_FAIL\w*)\(",),
    missing_code_errors=(
        "implicit declaration of function",
        "undefined reference to",
        "undeclared",
        "was not declared in this scope",
        "has no member named",
    ),
    build_failing_statement=_build_failing_statement,
    undefined_call="shearpin_planted()",
    untestable_code={
        "kind": "call_expression",
        "regex": r"^(assert|perror|f?printf|f?puts|syslog|(?i:log)_\w+)\(",
    },
)
CPP = replace(
    C,
    grammar="cpp",
    aliases=("c++", "cc", "cxx"),
    # A `.h` file may hold either language, and the grammar of C++ reads both.
    suffixes=(".cpp", ".cc", ".cxx", ".hpp", ".hh", ".h"),
    suspect_patterns=(*_SUSPECT_PATTERNS, *_CPP_PATTERNS),
    containers=("class_specifier", "struct_specifier", "namespace_definition"),
    strings=(*C.strings, "raw_string_literal"),
    raises={"any": [C.raises, {"kind": "throw_statement"}]},
    handlers=(build_handler({"kind": "catch_clause"}, "throw"),),
)
