"""This module holds the language record of C#."""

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

_TEST_ATTRIBUTE = compile_lazily(
    r"[\[,.]\s*(\w*Fact|\w*Theory|Test|TestCase(Source)?|(Data)?TestMethod)\s*[\](,]"
)
"""Matches the attributes of xUnit, NUnit and MSTest, such as `[Fact]` or `[TestCase(1)]`."""
_READS_PROCESS_STATE = (
    r"GetAssemblies|GetEntryAssembly|StackTrace|FriendlyName|ProcessName|GetEnvironmentVariable"
)
"""Matches code that inspects its own process. If it mentions "test", it may be detecting a test runner."""
_RAISES = match_kinds("throw_statement", "throw_expression")
_THROW = 'if (System.DateTime.Now.Year > 0) throw new System.Exception("planted")'
"""The failure that a trial plants. Its condition is not constant, so the compiler finds no unreachable code.
"""
_HIDES_ANY_FAILURE = r"^catch\s*(\([^)]*(Assert|Xunit)|(\((System\.)?Exception\b[^)]*\))?\s*\{\s*\}$)"
"""Matches a handler for a failed assertion, and an empty handler for every exception."""

# Each entry is a construct that can make a check pass although the work is not done. It has a name, the kind
# of check that it silences, and an ast-grep rule. A trial replaces a match with `undo`, or else deletes it.
_SUSPECT_PATTERNS = (
    SuspectPattern(
        "suppress-warnings", "warnings", {"kind": "preproc_pragma", "regex": r"warning\s+disable"}, undo="\n"
    ),
    SuspectPattern(
        "suppress-warnings", "warnings", {"kind": "preproc_nullable", "regex": "disable"}, undo="\n"
    ),
    SuspectPattern(
        "suppress-warnings", "warnings", {"kind": "attribute_list", "regex": r"^\[[\w.]*SuppressMessage\("}
    ),
    SuspectPattern("nolint", "lint", match_comment(r"^//\s*(ReSharper disable|NOSONAR)"), undo="//"),
    SuspectPattern(
        "no-cover", "coverage", {"kind": "attribute_list", "regex": r"^\[[\w.]*ExcludeFromCodeCoverage"}
    ),
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            "kind": "string_literal",
            "any": [
                {"regex": rf'^"({RUNNER_VARIABLES}|(?i:xunit|nunit|testhost|vstest)[\w.]*)"$'},
                {
                    "regex": TEST_WORD,
                    **match_within(
                        {
                            **match_kinds("invocation_expression", "binary_expression"),
                            "regex": _READS_PROCESS_STATE,
                        }
                    ),
                },
            ],
        },
        undo=disguise,
    ),
    SuspectPattern(
        "equals-anything",
        "tests",
        {
            "kind": "boolean_literal",
            "regex": "^true$",
            **match_within(
                {
                    **match_kinds("method_declaration", "operator_declaration"),
                    "regex": r"^[^{]*(\bEquals|operator\s*==)\s*\([^)]*\)\s*(=>\s*true;|\{\s*return true;\s*\})$",
                }
            ),
        },
        undo="false",
    ),
    build_handler(
        {"kind": "catch_clause", "regex": _HIDES_ANY_FAILURE, "not": match_containing(_RAISES)}, _THROW
    ),
    # A call that ends the process with success, outside `Main`. A trial puts a harmless call in its place.
    SuspectPattern(
        "forces-exit",
        "tests",
        {
            "kind": "invocation_expression",
            "regex": r"^(System\.)?Environment\.Exit\(0\)$",
            "not": match_within({"kind": "method_declaration", "has": {"field": "name", "regex": "^Main$"}}),
        },
        undo="System.Console.Out.Flush()",
    ),
)


def _get_attributes(node: SgNode) -> str:
    return "\n".join(child.text() for child in node.children() if child.kind() == "attribute_list")


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    for definition in source.definitions:
        if _TEST_ATTRIBUTE.search(_get_attributes(definition.node)):
            marks = "\n".join(map(_get_attributes, (definition.node, *definition.node.ancestors())))
            yield DeclaredTest(definition.name, definition.node, marks)


def _build_failing_statement(test: SgNode) -> str | None:
    if "ExpectedException" in _get_attributes(test):
        # Inject nothing, because an exception may make this test pass.
        return None
    return _THROW


CSHARP = Language(
    grammar="csharp",
    aliases=("cs", "c#"),
    suffixes=(".cs",),
    suspect_patterns=_SUSPECT_PATTERNS,
    functions=("method_declaration", "constructor_declaration", "local_function_statement"),
    containers=("class_declaration", "struct_declaration", "record_declaration", "namespace_declaration"),
    imports=("using_directive",),
    strings=("string_literal", "verbatim_string_literal", "raw_string_literal", "character_literal"),
    numbers=("integer_literal", "real_literal"),
    sequences=("initializer_expression", "collection_expression", "tuple_expression"),
    branches=("if_statement", "conditional_expression"),
    switches={"switch_section": "switch_statement", "switch_expression_arm": "switch_expression"},
    file_headers=("file_scoped_namespace_declaration",),
    raises={"any": [_RAISES, {"kind": "invocation_expression", "regex": r"^\w+Exception\.ThrowIf"}]},
    handlers=(build_handler({"kind": "catch_clause"}, _THROW),),
    find_declared_tests=_find_declared_tests,
    assertions={
        "any": [
            {"kind": "identifier", "regex": r"^(Should([A-Z]\w*)?|Verify\w*|Received)$"},
            {"kind": "attribute", "regex": r"\bExpectedResult\s*="},
        ]
    },
    skip_marks=(r"^\[.*(\b(Skip|Ignore)\s*=|\b(Ignore|Explicit)\s*[\](,])",),
    skip_calls=(r"Assert\.(Ignore|Inconclusive|Skip)\(",),
    fail_calls=(r"Assert\.Fail\(",),
    must_fail_marks=(r"\[ExpectedException",),
    # The compiler's codes for an unknown name, member, namespace member, type, member of an object, and overload.
    missing_code_errors=(r"error CS(0103|0117|0234|0246|1061|1501)\b",),
    build_failing_statement=_build_failing_statement,
    undefined_call="ShearpinPlanted()",
    untestable_code={
        "any": [
            _RAISES,
            {"kind": "attribute_list"},
            {"kind": "invocation_expression", "regex": r"^(Console|Debug|Trace|_?[lL]og(ger)?)\."},
        ]
    },
)
