"""This module holds the language record of Go."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    DeclaredTest,
    Language,
    Sign,
    disguised,
    match_comment,
    match_kinds,
    within,
)
from shearpin.toolchains.source import Source

_STRINGS = ("interpreted_string_literal", "raw_string_literal")

_SIGNS = (
    Sign("nolint", "lint", match_comment(r"^//\s*(nolint|lint:(file-)?ignore|#nosec)"), "//"),
    Sign(
        "detects-runner",
        "tests",
        {"kind": "call_expression", "regex": r"^testing\.Testing\(\)$"},
        "!testing.Testing()",
    ),
    Sign(
        "detects-runner",
        "tests",
        {
            **match_kinds(*_STRINGS),
            "any": [
                {"regex": rf"^.({RUNNER_VARIABLES}|-?test\.\w*|\.test(\.exe)?|_test\.go).$"},
                {
                    "regex": r"(?i)test",
                    **within({"kind": "call_expression", "regex": r"os\.(Args|Executable)"}),
                },
                {
                    "regex": r"(?i)test",
                    **within({"kind": "function_declaration", "regex": r"runtime\.Caller"}),
                },
            ],
        },
        disguised,
    ),
    Sign(
        "swallows-failure",
        "tests",
        {
            "kind": "call_expression",
            "regex": r"^recover\(\)$",
            "inside": {"regex": r"^(_\s*=\s*)?recover\(\)$"},
        },
        "func() any { return nil }()",
    ),
    Sign(
        "forces-exit",
        "tests",
        {
            "kind": "call_expression",
            "regex": r"^(os|syscall)\.Exit\(0\)$",
            **within({"kind": "function_declaration", "regex": r"^func init\("}),
        },
        lambda node: "_ = " + node.text().partition("(")[0],
    ),
)


def _build_failing_statement(test: SgNode) -> str | None:
    parameters = test.field("parameters")
    if parameters and (match := re.match(r"\(\s*([a-zA-Z]\w*) \*testing\.T\b", parameters.text())):
        return f'{match[1]}.Errorf("planted")'
    return None


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    if not source.path.endswith("_test.go"):
        return
    for definition in source.definitions:
        if re.match(r"Test(?!Main$|[a-z])", definition.name):
            yield DeclaredTest(definition.name, definition.node)


GO = Language(
    grammar="go",
    aliases=("golang",),
    suffixes=(".go",),
    signs=_SIGNS,
    functions=("function_declaration", "method_declaration"),
    imports=("import_declaration",),
    strings=_STRINGS,
    numbers=("int_literal", "float_literal"),
    sequences=("literal_value",),
    branches=("if_statement",),
    switches={"expression_case": "expression_switch_statement"},
    pairs=("keyed_element",),
    headers=("package_clause",),
    declared_tests=_find_declared_tests,
    skip_calls=(r"\w+\.Skip\w*\(",),
    fail_calls=(r"t\.(Fatal|Error|Fail)\w*\(",),
    missing_name_errors=(
        "undefined: ",
        "has no field or method",
        "unknown field",
        "too many arguments",
        "is not in (std|GOROOT)",
        "no non-test Go",
        "no required module",
    ),
    build_error=r"^# \S++.*+\n(?:# .*+\n)?(?:vet: )?([^\s:]+\.go):(\d{1,9}):\d++: (.*+)",
    failure=_build_failing_statement,
    type_error="shearpinPlanted()",
    unobserved={
        "kind": "call_expression",
        "regex": r"^(panic|log\.\w+|errors\.New|fmt\.(Errorf|Print\w*))\(",
    },
    skip_statement="t.Skip()",
)
