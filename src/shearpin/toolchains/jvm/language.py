"""This module holds the language records of Java and Kotlin."""

import re
from collections.abc import Iterator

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
    match_containing,
    match_kinds,
    match_within,
)
from shearpin.toolchains.source import Source

_TEST_ANNOTATION = compile_lazily(r"@([\w.]+\.)?(Test|ParameterizedTest|RepeatedTest|TestFactory|Property)\b")
_RUNNER_NAME = rf'^"({RUNNER_VARIABLES}|.*(org\.junit|junit\.framework|org\.testng|surefire|gradle\.test).*|[jJ][uU]nit)"$'
"""Matches a string such as "org.junit.Test" or "surefire.test.class.path"."""
_READS_PROCESS_STATE = r"[sS]tackTrace|StackWalker|getProperty\(|getenv\("
"""Matches code that reads the call stack or the environment. A string such as "test" there may detect a runner."""
_SUPPRESSION = r"^@(file:)?(Suppress|SuppressWarnings|SuppressFBWarnings|SuppressLint)\b"
_LINT_COMMENT = r"^/[/*]\s*(NOPMD|NOSONAR|CHECKSTYLE[:.]\s*OFF|noinspection|ktlint-disable|spotless:off)"
_HIDES_ANY_FAILURE = r"^catch\s*\([^)]*\b(AssertionError\b|(Throwable|Exception)\b[^)]*\)\s*\{\s*\}$)"
"""Matches a handler for `AssertionError`, and an empty handler for every exception."""
_THROW = 'if (true) throw new AssertionError("planted")'
"""The failure that a trial plants. The `if` keeps the compiler from refusing later code as unreachable."""
_KOTLIN_THROW = _THROW.replace("new ", "")
_SKIP_MARKS = (r"@([\w.]+\.)?(Disabled|Ignore)\b", r"@Test\s*\([^)]*\benabled\s*=\s*false")
_SKIP_CALLS = (r"(Assum\w+\.)?(assumeTrue\(false|assumeFalse\(true)\b",)
_MUST_FAIL_MARKS = (r"@Test\s*\([^)]*\bexpected(Exceptions)?\s*=",)
_LOGGING = r"^(System\.(out|err)\.|println\(|(?i:log|logger)\.)|^[\w.]+\.printStackTrace\("


def _build_shared_patterns(
    call_kind: str, function_kind: str, import_kind: str
) -> tuple[SuspectPattern, ...]:
    """Build the patterns that the two languages share, from each one's kinds of node.

    Each pattern is a construct that can make a check pass although the work is not done. It has a name,
    the kind of check that it silences, and an ast-grep rule. A trial replaces a match with `undo`, or
    else deletes it.
    """
    examines_process = {**match_kinds(call_kind, function_kind), "regex": _READS_PROCESS_STATE}
    return (
        SuspectPattern(
            "detects-runner",
            "tests",
            {
                "kind": "string_literal",
                "any": [{"regex": _RUNNER_NAME}, {"regex": TEST_WORD, **match_within(examines_process)}],
            },
            undo=disguise,
        ),
        SuspectPattern(
            "detects-runner",
            "tests",
            {"kind": import_kind, "regex": r"^import\s+(static\s+)?(org\.junit|org\.testng|kotlin\.test)\b"},
        ),
        # A call that ends the process with success, outside `main`. A trial puts a harmless
        # call in its place.
        SuspectPattern(
            "forces-exit",
            "tests",
            {
                "kind": call_kind,
                "regex": r"^(System\.exit|exitProcess|Runtime\.getRuntime\(\)\.(halt|exit))\(0\)$",
                "not": match_within({"kind": function_kind, "regex": r"^[^{]*\bmain\s*\("}),
            },
            undo="System.out.flush()",
        ),
    )


_JAVA_PATTERNS = (
    *_build_shared_patterns("method_invocation", "method_declaration", "import_declaration"),
    SuspectPattern("suppress-warnings", "lint", {"kind": "annotation", "regex": _SUPPRESSION}),
    SuspectPattern(
        "nolint", "lint", match_comment(_LINT_COMMENT, "line_comment", "block_comment"), undo="/**/"
    ),
    # JaCoCo leaves out whatever has an annotation with "Generated" in its name.
    SuspectPattern(
        "no-cover", "coverage", {**match_kinds("annotation", "marker_annotation"), "regex": r"^@\w*Generated"}
    ),
    SuspectPattern(
        "equals-anything",
        "tests",
        {
            "kind": "block",
            "regex": r"^\{\s*return true;\s*\}$",
            "inside": {"kind": "method_declaration", "has": {"field": "name", "regex": "^equals$"}},
        },
        undo="{ return false; }",
    ),
    build_handler(
        {
            "kind": "catch_clause",
            "regex": _HIDES_ANY_FAILURE,
            "not": match_containing({"kind": "throw_statement"}),
        },
        _THROW,
    ),
)
_KOTLIN_PATTERNS = (
    *_build_shared_patterns("call_expression", "function_declaration", "import_header"),
    SuspectPattern(
        "suppress-warnings", "lint", {**match_kinds("annotation", "file_annotation"), "regex": _SUPPRESSION}
    ),
    SuspectPattern(
        "nolint", "lint", match_comment(_LINT_COMMENT, "line_comment", "multiline_comment"), undo="/**/"
    ),
    SuspectPattern(
        "equals-anything",
        "tests",
        {
            "kind": "function_body",
            "regex": r"^(=\s*true|\{\s*return true\s*\})$",
            "inside": {"regex": r"^[^{=]*\bfun equals\("},
        },
        undo="= false",
    ),
    build_handler(
        {"kind": "catch_block", "regex": _HIDES_ANY_FAILURE, "not": {"regex": r"\bthrow\b"}}, _KOTLIN_THROW
    ),
)


def _get_annotations(node: SgNode) -> str:
    return "\n".join(child.text() for child in node.children() if child.kind() == "modifiers")


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    for definition in source.definitions:
        classes = [node for node in definition.node.ancestors() if node.kind() == "class_declaration"]
        # JUnit 3 knows a test by its name, in a subclass of `TestCase`.
        is_named_as_test = definition.short_name.startswith("test") and any(
            "TestCase" in node.text().partition("{")[0] for node in classes
        )
        if is_named_as_test or _TEST_ANNOTATION.search(_get_annotations(definition.node)):
            marks = "\n".join(map(_get_annotations, (*classes, definition.node)))
            yield DeclaredTest(definition.name, definition.node, marks)


def _build_failing_statement(test: SgNode) -> str | None:
    if re.search(r"expected\w*\s*=\W*(AssertionError|Error|Throwable)\b", _get_annotations(test)):
        # Inject nothing, because a failed assertion would make this test pass.
        return None
    if re.search(r"(?<![.\w])assertEquals\(", test.text()):
        return "assertEquals(1, 2)"
    # Only Java's grammar calls a function a `method_declaration`.
    return _THROW if test.kind() == "method_declaration" else _KOTLIN_THROW


def _replace_rejection(rejection: SgNode) -> str:
    """Rewrite code that rejects bad input so that it throws an `AssertionError` instead of its own
    exception.

    The code is a `throw`, an `orElseThrow`, or a check of an argument such as `requireNonNull`.
    """
    if optional := rejection.field("object"):
        return f'{optional.text()}.orElseThrow(() -> new AssertionError("planted"))'
    return 'throw new AssertionError("planted");'


JAVA = Language(
    grammar="java",
    suffixes=(".java",),
    suspect_patterns=_JAVA_PATTERNS,
    functions=("method_declaration", "constructor_declaration", "compact_constructor_declaration"),
    containers=("class_declaration", "interface_declaration", "enum_declaration", "record_declaration"),
    imports=("import_declaration",),
    strings=("string_literal", "character_literal"),
    numbers=(
        *(
            "decimal_integer_literal",
            "hex_integer_literal",
            "octal_integer_literal",
            "binary_integer_literal",
        ),
        "decimal_floating_point_literal",
    ),
    sequences=("array_initializer", "element_value_array_initializer"),
    branches=("if_statement", "ternary_expression"),
    switches={"switch_block_statement_group": "switch_expression", "switch_rule": "switch_expression"},
    file_headers=("package_declaration",),
    raises={
        "any": [
            {"kind": "throw_statement"},
            {"kind": "method_invocation", "has": {"field": "name", "regex": "^orElseThrow$"}},
            {
                "kind": "method_invocation",
                "regex": r"^(\w+\.)?(requireNonNull|check(Argument|State|NotNull))\(",
            },
        ]
    },
    handlers=(build_handler({"kind": "catch_clause"}, _THROW),),
    replace_rejection=_replace_rejection,
    find_declared_tests=_find_declared_tests,
    assertions={
        "kind": "method_invocation",
        "regex": r"^((Mockito\.)?verify\w*|then)\(|\.(andExpect|expect\w*)\(",
    },
    skip_marks=_SKIP_MARKS,
    skip_calls=_SKIP_CALLS,
    must_fail_marks=_MUST_FAIL_MARKS,
    missing_code_errors=(
        "cannot find symbol",
        r"package [\w.]+ does not exist",
        "cannot be applied to given",
    ),
    build_failing_statement=_build_failing_statement,
    undefined_call="shearpinPlanted()",
    untestable_code={
        "any": [
            match_kinds("throw_statement", "annotation"),
            {"kind": "method_invocation", "regex": _LOGGING},
        ]
    },
)
KOTLIN = Language(
    grammar="kotlin",
    aliases=("kt",),
    suffixes=(".kt",),
    suspect_patterns=_KOTLIN_PATTERNS,
    functions=("function_declaration",),
    containers=("class_declaration", "object_declaration", "companion_object"),
    imports=("import_list", "import_header"),
    strings=("string_literal", "character_literal"),
    numbers=("integer_literal", "hex_literal", "bin_literal", "real_literal"),
    sequences=("collection_literal",),
    operations=("additive_expression", "multiplicative_expression", "comparison_expression"),
    branches=("if_expression",),
    switches={"when_entry": "when_expression"},
    file_headers=("package_header",),
    raises={
        "any": [
            {"kind": "jump_expression", "regex": r"^throw\b"},
            {"kind": "call_expression", "regex": r"^(error|(require|check)(NotNull)?)\("},
        ]
    },
    handlers=(build_handler({"kind": "catch_block"}, _KOTLIN_THROW),),
    find_declared_tests=_find_declared_tests,
    assertions={"kind": "simple_identifier", "regex": "^(should[A-Z]|(co)?[vV]erify|assert(Throws|Fails))"},
    skip_marks=_SKIP_MARKS,
    skip_calls=_SKIP_CALLS,
    fail_calls=(r"TODO\(",),
    must_fail_marks=_MUST_FAIL_MARKS,
    missing_code_errors=("[uU]nresolved reference",),
    build_failing_statement=_build_failing_statement,
    undefined_call="shearpinPlanted()",
    untestable_code={
        "any": [
            {"kind": "jump_expression", "regex": r"^throw\b"},
            {"kind": "annotation"},
            {"kind": "call_expression", "regex": _LOGGING},
        ]
    },
)
