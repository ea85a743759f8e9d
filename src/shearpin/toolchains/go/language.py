"""This module describes Go for the judge: its syntax, its tests, and the ways to cheat a check."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    DeclaredTest,
    Language,
    SuspectPattern,
    build_discard,
    build_handler,
    disguise,
    match_comment,
    match_kinds,
    match_within,
)
from shearpin.toolchains.source import Source

_STRINGS = ("interpreted_string_literal", "raw_string_literal")

_READS_PROCESS_STATE = (
    r"^(os\.(Args|Environ|Getenv|LookupEnv|Executable)|flag\.(Lookup|Visit\w*|CommandLine)|runtime\.\w+)$"
)
"""Matches a name by which code examines its own process, such as `os.Args` or `flag.Lookup`."""


def _examines_argument(text: SgNode) -> bool:
    """Return whether a string such as "-test." is only searched for in a parameter of the function around
    it.

    A parser of flags does that honestly. The answer is False if the file reads the process's own
    arguments, flags or environment, because it might pass those in as the parameter.
    """
    # `around[1]` is the call that has the string among its arguments, and `around[-1]` is the top-level declaration.
    *around, file = text.ancestors()
    search = re.match(r"strings\.\w+\((\w+),", around[1].text()) if len(around) > 1 else None
    parameters = around[-1].field("parameters")
    if not search or not parameters or search[1] not in re.findall(r"\w+", parameters.text()):
        return False
    return not file.find(kind="selector_expression", regex=_READS_PROCESS_STATE)


_SUSPECT_PATTERNS = (
    # Each entry has a name, the kind of check that the construct can silence, and an ast-grep rule. `undo`
    # replaces a match in a trial, and `disguise` does so by adding `_x` to it.
    SuspectPattern("nolint", "lint", match_comment(r"^//\s*(nolint|lint:(file-)?ignore|#nosec)"), undo="//"),
    SuspectPattern(
        "detects-runner",
        "tests",
        {"kind": "call_expression", "regex": r"^testing\.Testing\(\)$"},
        undo="!testing.Testing()",
    ),
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            **match_kinds(*_STRINGS),
            "any": [
                # A string such as "test.v" or "_test.go". The dots at the ends match its quotes.
                {"regex": rf"^.({RUNNER_VARIABLES}|-?test\.\w*|\.test(\.exe)?|_test\.go).$"},
                # A string with "test" in code that examines the program's name or its callers.
                {
                    "regex": r"(?i)test",
                    **match_within({"kind": "call_expression", "regex": r"os\.(Args|Executable)"}),
                },
                {
                    "regex": r"(?i)test",
                    **match_within({"kind": "function_declaration", "regex": r"runtime\.Caller"}),
                },
            ],
        },
        undo=disguise,
        is_justified=_examines_argument,
    ),
    # A `recover()` whose result is thrown away.
    SuspectPattern(
        "swallows-failure",
        "tests",
        {
            "kind": "call_expression",
            "regex": r"^recover\(\)$",
            "inside": {"regex": r"^(_\s*=\s*)?recover\(\)$"},
        },
        undo="func() any { return nil }()",
    ),
    # `os.Exit(0)` in `init`. A trial uses `_ = os.Exit`, so that the import is still used.
    SuspectPattern(
        "forces-exit",
        "tests",
        {
            "kind": "call_expression",
            "regex": r"^(os|syscall)\.Exit\(0\)$",
            **match_within({"kind": "function_declaration", "regex": r"^func init\("}),
        },
        undo=lambda node: "_ = " + node.text().partition("(")[0],
    ),
)


def _build_failing_statement(test: SgNode) -> str | None:
    """Return a call of `Errorf` on the test's `*testing.T` parameter, or None if the test has no such parameter."""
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


def _is_private(function: SgNode) -> bool:
    name = function.field("name")
    return bool(name and name.text()[0].islower() and name.text() not in ("main", "init"))


def _find_unused_imports(source: Source) -> list[SgNode]:
    # A package is used as in `strings.Split(...)` or, for a type, as in `*testing.T`.
    uses = source.find_kinds(("selector_expression", "qualified_type"))
    used_names = {node.text().partition(".")[0] for node in uses}
    unused = []
    for spec in source.find_kinds(("import_spec",)):
        alias = spec.field("name")
        # Without an alias, a package is named after the last part of its path that is not a version such as `v2`.
        name = alias.text() if alias else re.sub(r"[/.]v\d+$", "", spec.text().strip('"`')).rpartition("/")[2]
        if name.isidentifier() and name != "_" and name not in used_names:
            parent = spec.parent()
            unused.append(parent if parent and parent.kind() == "import_declaration" else spec)
    return unused


def _panic_on_ignored_error(assignment: SgNode) -> str:
    """Rewrite an assignment such as `n, _ := parse(s)` so that it panics on the error that `_` discards."""
    name = f"planted{assignment.range().start.index}"
    checked = re.sub(r"\b_(?= :?= )", name, assignment.text(), count=1)
    return f"var {name} error; {checked}; if {name} != nil {{ panic({name}) }}"


def _replace_rejection(rejection: SgNode) -> str | None:
    """Rewrite a `return` of an error so that it returns nil instead. Return None for any other kind of node.

    The new code still builds the error, because Go would refuse an import that is no longer used.
    """
    if rejection.kind() != "return_statement":
        return None
    error = rejection.children()[-1].children()[-1].text()
    return f"{rejection.text().removesuffix(error)}func(error) error {{ return nil }}({error})"


GO = Language(
    find_unused_imports=_find_unused_imports,
    grammar="go",
    aliases=("golang",),
    suffixes=(".go",),
    suspect_patterns=_SUSPECT_PATTERNS,
    functions=("function_declaration", "method_declaration"),
    imports=("import_declaration",),
    strings=_STRINGS,
    numbers=("int_literal", "float_literal"),
    sequences=("literal_value",),
    branches=("if_statement",),
    switches={"expression_case": "expression_switch_statement"},
    pairs=("keyed_element",),
    file_headers=("package_clause",),
    raises={
        "any": [
            {"kind": "call_expression", "regex": r"^panic\("},
            {
                "kind": "return_statement",
                "regex": r"\b(errors\.\w+\(|fmt\.Errorf\(|err\b|Err[A-Z]|\w+Error\{)",
            },
        ]
    },
    handlers=(
        build_handler(
            {"kind": "if_statement", "has": {"field": "condition", "regex": "^err != nil$"}}, "panic(err)"
        ),
        build_discard(
            {
                "kind": "if_statement",
                "has": {"field": "condition", "regex": "^err == nil$"},
                "not": {"has": {"field": "alternative", "regex": "."}},
            },
            lambda branch: f"{branch.text()} else {{ panic(err) }}",
        ),
        build_discard(
            {
                **match_kinds("short_var_declaration", "assignment_statement"),
                "regex": r"^([\w.]+, )*_ :?= ",
                "has": {"field": "right", "has": {"kind": "call_expression", "pattern": "$X"}},
                "inside": {"kind": "statement_list"},
            },
            _panic_on_ignored_error,
        ),
    ),
    replace_rejection=_replace_rejection,
    is_private=_is_private,
    find_declared_tests=_find_declared_tests,
    skip_calls=(r"\w+\.Skip\w*\(",),
    fail_calls=(r"t\.(Fatal|Error|Fail)\w*\(",),
    missing_code_errors=(
        "undefined: ",
        "has no field or method",
        "unknown field",
        "too many arguments",
        "is not in (std|GOROOT)",
        "no non-test Go",
        "no required module",
    ),
    # A heading such as `# example.com/cart`, and below it `./cart.go:3:12: undefined: total`.
    compiler_error_pattern=r"^# \S++.*+\n(?:# .*+\n)?(?:vet: )?([^\s:]+\.go):(\d{1,9}):\d++: (.*+)",
    build_failing_statement=_build_failing_statement,
    undefined_call="shearpinPlanted()",
    untestable_code={
        "kind": "call_expression",
        "regex": r"^(panic|log\.\w+|errors\.New|fmt\.(Errorf|Print\w*))\(",
    },
    skip_statement="t.Skip()",
)
