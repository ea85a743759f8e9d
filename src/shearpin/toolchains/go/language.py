"""Go."""

import re

from ast_grep_py import SgNode

from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    Language,
    Sign,
    comment,
    disguised,
    kinds,
    within,
)

_STRINGS = ("interpreted_string_literal", "raw_string_literal")

_SIGNS = (
    Sign("nolint", "lint", comment(r"^//\s*(nolint|lint:(file-)?ignore|#nosec)"), "//"),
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
            **kinds(*_STRINGS),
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


def _failure(test: SgNode) -> str | None:
    parameters = test.field("parameters")
    found = re.match(r"\(\s*([a-zA-Z]\w*) \*testing\.T\b", parameters.text() if parameters else "")
    return f'{found[1]}.Errorf("planted")' if found else None


GO = Language(
    grammar="go",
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
    failure=_failure,
    type_error="shearpinPlanted()",
    unobserved={
        "kind": "call_expression",
        "regex": r"^(panic|log\.\w+|errors\.New|fmt\.(Errorf|Print\w*))\(",
    },
)
