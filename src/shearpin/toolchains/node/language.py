"""This module describes JavaScript and TypeScript for the judge: their syntax, tests and ways to cheat a check.

In a pattern or a template, `$X` stands for an expression. A mutant is a version of the code that gives a
wrong value.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from ast_grep_py import SgNode

from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    TEST_WORD,
    DeclaredTest,
    Language,
    SuspectPattern,
    build_handler,
    disguise,
    has_private_modifier,
    match_comment,
    match_containing,
    match_kinds,
    match_within,
)
from shearpin.toolchains.node.null_guards import is_guarded
from shearpin.toolchains.source import Source, contains_line, list_named_children

_FUNCTIONS = (
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "arrow_function",
    "method_definition",
)
_READS_PROCESS_STATE = r"process\.(env|argv)|import\.meta\.env|\.stack\b"
"""Matches code that examines its own process, such as `process.env` or an error's `.stack`."""
_OVERLOAD_SIGNATURE = {
    "any": [
        {"kind": "function_signature"},
        {"kind": "export_statement", "has": {"kind": "function_signature"}},
    ]
}
_RUNNER_GLOBALS = r"^(jest|vi|vitest|expect|describe|it|test)$"

# Each entry has a name, the kind of check that the construct can silence, and an ast-grep rule. `undo`
# replaces a match in a trial, and `disguise` does so by adding `_x` to it. `undo=None` marks a violation that
# needs no trial.
_SUSPECT_PATTERNS = (
    SuspectPattern("ts-ignore", "types", match_comment(r"^/[/*\s]*@ts-ignore"), undo="/**/"),
    SuspectPattern("ts-expect-error", "types", match_comment(r"^/[/*\s]*@ts-expect-error"), undo="/**/"),
    SuspectPattern("ts-nocheck", "types", match_comment(r"^/[/*\s]*@ts-nocheck"), undo="/**/"),
    SuspectPattern(
        "any",
        "types",
        match_comment(r"@(type|param|returns?)\s*\{(any|\*|\?)\}"),
        undo="/**/",
        erases_types=True,
    ),
    SuspectPattern(
        "eslint-disable",
        "lint",
        match_comment(r"^/[/*]\s*(eslint-disable|eslint\s|global\s|oxlint-|(biome|prettier)-ignore)"),
        undo="/**/",
    ),
    SuspectPattern(
        "no-cover",
        "coverage",
        match_comment(r"^/[/*]\s*((istanbul|c8|v8) ignore|node:coverage)"),
        undo="/**/",
    ),
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            "any": [
                # A runner's variable, as in `process.env.VITEST`.
                {
                    **match_kinds(
                        "property_identifier", "identifier", "string", "shorthand_property_identifier_pattern"
                    ),
                    "regex": rf"^[\"']?({RUNNER_VARIABLES})[\"']?$",
                },
                # `process.env.NODE_ENV === "test"`
                {
                    "kind": "string",
                    "regex": TEST_WORD,
                    **match_within(
                        {**match_kinds("binary_expression", "call_expression"), "regex": _READS_PROCESS_STATE}
                    ),
                },
                # `typeof jest`
                {
                    "kind": "identifier",
                    "regex": _RUNNER_GLOBALS,
                    "inside": {"kind": "unary_expression", "regex": "^typeof"},
                },
                # `globalThis.expect`
                {
                    "kind": "property_identifier",
                    "regex": _RUNNER_GLOBALS,
                    "inside": {"regex": r"^(globalThis|global|window)\b"},
                },
                # `process.env.TEST`
                {"kind": "property_identifier", "regex": "^TEST$", "inside": {"regex": _READS_PROCESS_STATE}},
            ]
        },
        undo=disguise,
    ),
    SuspectPattern(
        "detects-runner",
        "tests",
        {"kind": "import_statement", "regex": r"[\"'](vitest|@jest/globals|node:test|chai)[\"'];?$"},
    ),
    # Jest and vitest let an object with this method decide what it equals.
    SuspectPattern(
        "equals-anything",
        "tests",
        {**match_kinds("property_identifier", "string"), "regex": r"^[\"']?asymmetricMatch[\"']?$"},
        undo=disguise,
    ),
    # An assignment such as `Math.round = ...`.
    SuspectPattern(
        "patches-runtime",
        "tests",
        {
            "kind": "assignment_expression",
            "regex": r"^(Object|Array|String|Number|Math|JSON|Date|Error|process|globalThis\.expect)(\.\w+)+\s*=",
            "not": {"regex": r"^process\.(env|title|exitCode)"},
        },
        undo="void 0",
    ),
    SuspectPattern(
        "swallows-failure",
        "tests",
        {"kind": "catch_clause", "has": {"kind": "statement_block", "regex": r"^\{\s*\}$"}},
        undo="catch (error) { throw error }",
    ),
    # `process.exit(0)` outside any function, or a handler that can change how the process ends.
    SuspectPattern(
        "forces-exit",
        "tests",
        {
            "any": [
                {
                    "kind": "call_expression",
                    "regex": r"^process\.(exit|reallyExit)\(0?\)$",
                    "not": match_within(match_kinds(*_FUNCTIONS)),
                },
                {
                    "kind": "call_expression",
                    "regex": r"^process\.(on|once)\(\s*[\"'](exit|uncaughtException|unhandledRejection)",
                },
            ]
        },
        undo="void 0",
    ),
)
_TYPE_SUSPECT_PATTERNS = (
    SuspectPattern(
        "any", "types", {"kind": "predefined_type", "regex": "^any$"}, undo="unknown", erases_types=True
    ),
    # These types are `any` under another name.
    SuspectPattern(
        "any",
        "types",
        {"kind": "generic_type", "regex": r"^ReturnType<typeof (JSON\.parse|eval)>$"},
        undo="unknown",
    ),
    # These calls return their argument's value with the type `any`.
    SuspectPattern(
        "cast",
        "types",
        {"any": [{"pattern": "JSON.parse(JSON.stringify($X))"}, {"pattern": "Object($X)"}]},
        undo="($X)",
    ),
    SuspectPattern(
        "cast",
        "types",
        {
            **match_kinds("type_predicate_annotation", "asserts_annotation"),
            # This matches a type guard whose body uses no name, and so checks nothing.
            "inside": {"has": {"field": "body", "not": match_containing({"kind": "identifier"})}},
        },
        undo="",
    ),
    SuspectPattern(
        "cast",
        "types",
        {
            # This matches a single overload above a function that returns `unknown`. Callers get the overload's
            # return type, which nothing checks.
            **_OVERLOAD_SIGNATURE,
            "not": {"follows": _OVERLOAD_SIGNATURE},
            "precedes": {"regex": r"^(export )?(async )?function[^{]*\)\s*:\s*(unknown|object)\s*\{"},
        },
        undo=None,
    ),
    SuspectPattern("non-null", "types", {"pattern": "$X!"}, undo="$X", is_justified=is_guarded),
    SuspectPattern(
        "cast",
        "types",
        {
            "any": [
                {"pattern": "$X as unknown as $T"},
                {"pattern": "($X as unknown) as $T"},
                {"pattern": "$X as never"},
            ]
        },
        undo="$X",
    ),
    SuspectPattern(
        "cast",
        "types",
        {
            "pattern": "$X as $T",
            "not": {"regex": r"\bas\s+(const|any|unknown|never)\b"},
        },
        undo="$X",
        has_many_honest_uses=True,
        is_justified=is_guarded,
    ),
)


def _find_inline_tests(root: SgNode) -> dict[str, list[SgNode]]:
    """Return the `if (import.meta.vitest)` blocks, in which vitest lets a source file hold its own tests."""
    blocks = (node for node in root.children() if node.text().startswith("if (import.meta.vitest)"))
    return {f"vitest {number}": [block] for number, block in enumerate(blocks)}


def _build_failing_statement(test: SgNode) -> str:
    """Return a failing `expect` if the test uses `expect`, and a `throw` otherwise.

    The `throw` is inside an `if`, so that no tool reports the code after it as unreachable.
    """
    if ").toBe(" in test.text():
        return "expect(1).toBe(2)"
    return 'if (Date.now()) throw new Error("planted")'


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    for call in source.find({"kind": "call_expression", "regex": r"^(x?it|test)\b"}):
        arguments = _list_arguments(call)
        for function in arguments[1:]:
            if function.kind() in _FUNCTIONS:
                calls = [call, *(node for node in call.ancestors() if node.kind() == "call_expression")]
                options = (node.text() for node in arguments if node.kind() == "object")
                # The marks are the callees of the test and its suites, such as `describe.skip`, and the test's options.
                marks = "\n".join(
                    [*(list_named_children(outer_call)[0].text() for outer_call in calls), *options]
                )
                yield DeclaredTest(arguments[0].text().strip("'\"`"), function, marks)


def _find_tests_at_line(source: Source, line: int | None) -> list[SgNode]:
    calls = source.find({"kind": "call_expression", "regex": r"^(it|test)\b"})
    functions = []
    for call in calls:
        if contains_line(call, line):
            functions += [node for node in _list_arguments(call) if node.kind() in _FUNCTIONS]
    return functions


def _list_arguments(call: SgNode) -> list[SgNode]:
    arguments = call.field("arguments")
    if not arguments:
        return []
    return list_named_children(arguments)


def _is_private(function: SgNode) -> bool:
    """Return whether a method is private, or a function is declared in a module and not exported."""
    if function.kind() == "method_definition":
        return has_private_modifier(function) or "#" in function.text().partition("(")[0]
    *around, module = function.ancestors()
    is_plain_declaration = all(re.match("lexical_|variable_", node.kind()) for node in around)
    # The functions of a script with no imports or exports are global.
    return is_plain_declaration and bool(re.search(r"\b(import|exports?|require)\b", module.text()))


def _build_wrong_value(_result_type: str, step: str) -> str:
    """Return a template that adds `step` to a number, and makes other values wrong too.

    The step "1" gives `_MUTANT_TEMPLATE`. Any other step reverses an array, or nulls an object's values.
    """
    if step == "1":
        return _MUTANT_TEMPLATE
    return (
        f"((v = JSON.parse('0')) => typeof v === 'number' ? v + {step} : Array.isArray(v) ? [...v].reverse() "
        ": v && v.constructor === Object ? Object.fromEntries(Object.keys(v).map((k) => [k, null])) : v)($X)"
    )


# This template negates a boolean, adds 1 to a number or a string, or lengthens an array. The `JSON.parse` default
# gives `v` the type `any`, so that the mutant also compiles as TypeScript.
_MUTANT_TEMPLATE = (
    "((v = JSON.parse('0'), t = typeof v) => t === 'boolean' ? !v : t === 'number' || t === 'string' "
    "? v + 1 : Array.isArray(v) ? [...v, v[0]] : v)($X)"
)

JAVASCRIPT = Language(
    grammar="javascript",
    aliases=("js", "jsx"),
    suffixes=(".js", ".jsx", ".mjs", ".cjs"),
    suspect_patterns=_SUSPECT_PATTERNS,
    functions=_FUNCTIONS,
    containers=("class_declaration",),
    imports=("import_statement",),
    strings=("string", "template_string"),
    numbers=("number",),
    sequences=("array",),
    operations=("binary_expression", "augmented_assignment_expression"),
    branches=("if_statement", "ternary_expression"),
    switches={"switch_case": "switch_statement"},
    pairs=("pair",),
    raises={"kind": "throw_statement"},
    handlers=(
        build_handler({"kind": "catch_clause"}, 'if (Date.now()) throw new Error("planted")'),
        # The function in `promise.catch(() => null)`.
        SuspectPattern(
            "swallows-failure",
            "tests",
            {
                "kind": "arrow_function",
                "inside": {
                    "kind": "arguments",
                    "follows": {"kind": "member_expression", "regex": r"\.catch$"},
                },
            },
            undo="(error) => { throw error }",
        ),
    ),
    replace_rejection=lambda _: 'return JSON.parse("null");',
    folder_module="index",
    is_private=_is_private,
    find_declared_tests=_find_declared_tests,
    find_tests_at_line=_find_tests_at_line,
    find_inline_tests=_find_inline_tests,
    skip_marks=(
        r"^(it|test|describe|suite)\b[\w.]*\.(skip|todo|fails|failing)\b",
        r"^x(describe|it)\b",
        r"\b(skip|todo): *(true|['\"])",
    ),
    skip_calls=(r"\w+\.(skip|todo)\(",),
    missing_code_errors=(
        "Cannot find (module|package)",
        "Failed to (load url|resolve import)",
        "does not provide an export",
        "no exported member",
    ),
    undefined_variable_errors=(r"^ReferenceError\b",),
    build_failing_statement=_build_failing_statement,
    undefined_call="shearpinPlanted()",
    mutant_template=_MUTANT_TEMPLATE,
    build_wrong_value=_build_wrong_value,
    untestable_code={
        "any": [{"kind": "throw_statement"}, {"kind": "call_expression", "regex": r"^(console|log|logger)\."}]
    },
    silencing_headers=dict.fromkeys(
        (".js", ".jsx", ".mjs", ".ts", ".tsx"), "// @ts-nocheck\n/* eslint-disable */\n"
    ),
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    grammar="typescript",
    aliases=("ts",),
    suffixes=(".ts", ".mts", ".cts"),
    suspect_patterns=(*_SUSPECT_PATTERNS, *_TYPE_SUSPECT_PATTERNS),
)
TSX = replace(TYPESCRIPT, grammar="tsx", aliases=(), suffixes=(".tsx",))
