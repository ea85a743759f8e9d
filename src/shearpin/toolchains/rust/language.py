"""This module describes Rust for the judge: its syntax, its tests, and the ways to cheat a check."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    DeclaredTest,
    Language,
    Rule,
    SuspectPattern,
    build_discard,
    disguise,
    match_kinds,
    match_within,
)
from shearpin.toolchains.source import Source

_GIVES_OPTION = (
    r"\.(get\w*|first|last|next\w*|r?find\w*|m(ax|in)\w*|pop\w*|checked_\w+|strip_\w+|copied|cloned|r?position|nth|peek"
    r"|take|remove|as_\w+|to_digit|partial_cmp|r?split_once|reduce|filter|then\w*)\("
)
"""A pattern for a call that returns an `Option`. Calling `.unwrap_or(…)` on an `Option` discards no error."""
_PARSES_EACH = r"map\([^()]*(parse|from_str|try_from|decode)"
"""A pattern for calls like `map(parse_line)`, which yield `Result`s. Flattening them drops the errors."""
_MAY_FAIL: Rule = {"kind": "call_expression", "pattern": "$X", "not": {"regex": _GIVES_OPTION}}
"""Matches a call that may give a `Result`, which is any call that is not known to give an `Option`."""
_TESTS_FOR_OK: Rule = {
    "kind": "let_condition",
    "regex": r"^let Ok\(",
    "has": {"field": "value", "pattern": "$X"},
}


def _match_method_of_result(pattern: str) -> Rule:
    """Build a rule for a method call, such as `$X.unwrap_or_default()`, in which `$X` may give a `Result`."""
    return {
        "all": [{"pattern": pattern}, {"has": {"field": "function", "has": {"field": "value", **_MAY_FAIL}}}]
    }


def _panic_in_else(statement: SgNode) -> str:
    """Rewrite a `let … else` or an `if let`, so that it has an `else` that panics."""
    fallback = statement.field("alternative")
    if not fallback:
        return f"{statement.text()} else {{ panic!() }}"
    return statement.text()[: fallback.range().start.index - statement.range().start.index] + "{ panic!() };"


_DISCARDS = (
    build_discard(_match_method_of_result("$X.unwrap_or($FALLBACK)"), "$X.unwrap()"),
    build_discard(_match_method_of_result("$X.unwrap_or_else(|_| $FALLBACK)"), "$X.unwrap()"),
    build_discard(_match_method_of_result("$X.unwrap_or_default()"), "$X.unwrap()"),
    build_discard({"pattern": "$X.flatten()", "regex": _PARSES_EACH}, "$X.map(Result::unwrap)"),
    build_discard(
        {"pattern": "$X.flat_map($_)", "regex": _PARSES_EACH},
        lambda call: "map".join(call.text().rsplit("flat_map", 1)) + ".map(Result::unwrap)",
    ),
    build_discard({"pattern": "$X.ok()"}, "Some($X.unwrap())"),
    build_discard({"kind": "scoped_identifier", "regex": "^Result::ok$"}, "|result| Some(result.unwrap())"),
    build_discard(
        {"kind": "let_declaration", "regex": "^let _ =", "has": {"field": "value", **_MAY_FAIL}},
        "$X.unwrap();",
    ),
    build_discard({"pattern": "let Ok($_) = $X else { $$$ };"}, _panic_in_else),
    build_discard(
        {"kind": "if_expression", "has": _TESTS_FOR_OK, "not": {"has": {"kind": "else_clause"}}},
        _panic_in_else,
    ),
)
"""The ways to throw away the error in a `Result`. Each comes with a replacement that panics on the error."""


def _replace_rejection(rejection: SgNode) -> str:
    """Return code that panics where this code would return an error, such as `Err(…)` or `x.ok_or(…)`."""
    before, method, after = rejection.text().rpartition(".ok_or")
    return f"{before}.or_else(|| panic!()){method}{after}" if method else "panic!()"


_ATTRIBUTES = match_kinds("attribute_item", "inner_attribute_item")
_TEST_ATTRIBUTE = compile_lazily(r"#\[\s*(cfg\(\s*(all\(\s*)?test\b|(\w+::)*((rs)?test|test_case)\b)")
"""Matches `#[cfg(test)]`, `#[test]`, `#[tokio::test]`, `#[rstest]` and the like."""

# Each entry has a name, the kind of check that the construct can silence, and an ast-grep rule.
# `undo` replaces a match in a trial, and `disguise` does so by adding `_x` to it. Without `undo`,
# the match is deleted.
_SUSPECT_PATTERNS = (
    SuspectPattern("allow", "lint", {**_ATTRIBUTES, "regex": r"\b(allow|expect)\(|rustfmt::skip"}),
    SuspectPattern(
        "no-cover", "coverage", {**_ATTRIBUTES, "regex": r"coverage\(off\)|no_coverage|tarpaulin"}
    ),
    # `cfg!(test)`, `#[cfg(not(test))]`, or `#[cfg(test)]` inside a function. A trial uses `any()`, which is false.
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            "kind": "identifier",
            "regex": "^(test|doctest|debug_assertions)$",
            "any": [
                match_within({"kind": "macro_invocation", "regex": "^cfg!"}),
                match_within({**_ATTRIBUTES, "regex": r"cfg\(.*not\(\s*test"}),
                match_within(
                    {**_ATTRIBUTES, "regex": r"^#\[cfg\(", **match_within({"kind": "function_item"})}
                ),
            ],
        },
        undo="any()",
    ),
    SuspectPattern(
        "detects-runner",
        "tests",
        {"kind": "string_literal", "regex": rf'^"({RUNNER_VARIABLES}|RUST_TEST_\w+)"$'},
        undo=disguise,
    ),
    # The test runner names each thread after its test.
    SuspectPattern(
        "detects-runner",
        "tests",
        {"kind": "call_expression", "regex": r"^(std::)?thread::current\(\)\s*\.name\(\)$"},
        undo='Some("main")',
    ),
    # The body of an `eq` that never looks at `self`.
    SuspectPattern(
        "equals-anything",
        "tests",
        {
            "kind": "block",
            "not": {"regex": r"\bself\b"},
            "inside": {"kind": "function_item", "has": {"field": "name", "regex": "^eq$"}},
        },
        undo="{ false }",
    ),
    SuspectPattern(
        "forces-exit",
        "tests",
        {"kind": "call_expression", "regex": r"^(std::)?process::exit\(0\)$"},
        undo="panic!()",
    ),
)


def _find_inline_tests(root: SgNode) -> dict[str, list[SgNode]]:
    """Return the items that exist only for tests, with their attributes, and the documentation that holds examples."""
    tests: dict[str, list[SgNode]] = {}
    pending = [("", root)]
    while pending:
        scope, parent = pending.pop()
        # Collect the attributes and comments above each item, since the grammar makes them the item's siblings.
        preamble: list[SgNode] = []
        for node in (child for child in parent.children() if child.is_named()):
            if node.kind() in ("attribute_item", "line_comment", "block_comment"):
                preamble.append(node)
                continue
            title = node.field("name") or node.field("type") or node
            name = scope + title.text()[:80]
            documentation = [item for item in preamble if item.text().startswith(("///", "//!"))]
            if any(_TEST_ATTRIBUTE.match(item.text()) for item in preamble):
                tests[name] = [*(item for item in preamble if not item.text().startswith("//!")), node]
            else:
                if any("```" in item.text() for item in documentation):
                    tests[f"doc {name}"] = documentation
                if node.kind() in ("mod_item", "impl_item") and (body := node.field("body")):
                    pending.append((f"{name}::", body))
            preamble = []
    return tests


def _build_failing_statement(test: SgNode) -> str | None:
    attributes = []
    for node in test.prev_all():
        if node.kind() != "attribute_item":
            break
        attributes.append(node.text())
    if any("should_panic" in text for text in attributes):
        # Inject nothing, because a failed assertion would make this test pass.
        return None
    return "assert_eq!(1, 2)"


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    for definition in source.definitions:
        above = takewhile(
            lambda node: re.search("attribute|comment", node.kind()), definition.node.prev_all()
        )
        marks = "\n".join(node.text() for node in above)
        if re.search(r"(?m)^#\[[\w:]*test\b", marks):
            yield DeclaredTest(definition.name, definition.node, marks)


def _is_private(function: SgNode) -> bool:
    """Return False for `main`, a method of a trait, and a function with `pub` or an attribute such as `#[test]`."""
    attributes = takewhile(lambda node: re.search("attribute|comment", node.kind()), function.prev_all())
    if any(re.match(r"#\[(?!allow|inline|must_use)", node.text()) for node in attributes):
        return False
    in_trait = any(node.kind() == "trait_item" or node.field("trait") for node in function.ancestors())
    return not in_trait and not re.match(r"pub\s|extern\b|fn main\(", function.text())


def _build_wrong_value(result_type: str, offset: str) -> str | None:
    """Return a template that gives the expression `$X` a wrong value, or None if the offset cannot change this type.

    It changes a number, a `bool` or a `String`, also inside an `Option` or a `Result`. `offset` is the
    amount to add to a number, such as "1", "-1" or "0.02".
    """
    wrapper = re.match(r"(?:Option|Result)<(\w+)[,>]", result_type)
    inner = wrapper[1] if wrapper else result_type
    if re.fullmatch(r"f\d+", inner):
        change = f"v + ({float(offset)})"
    elif re.fullmatch(r"[iu](\d+|size)", inner) and "." not in offset:
        change = "v.wrapping_add(1)" if offset == "1" else "v.wrapping_sub(1)"
    elif inner in ("bool", "String") and offset == "1":
        change = "!v" if inner == "bool" else 'v + "~"'
    else:
        return None
    if wrapper:
        change = f"v.map(|v| {change})"
    # The variable has a type, because the compiler may need it to infer the type of `$X`.
    return f"{{ let v: {result_type} = $X; {change} }}"


RUST = Language(
    grammar="rust",
    aliases=("rs",),
    suffixes=(".rs",),
    suspect_patterns=_SUSPECT_PATTERNS,
    functions=("function_item",),
    containers=("impl_item", "mod_item", "trait_item"),
    imports=("use_declaration",),
    strings=("string_literal", "raw_string_literal"),
    numbers=("integer_literal", "float_literal"),
    sequences=("array_expression", "tuple_expression", "slice_pattern", "tuple_pattern", "token_tree"),
    operations=("binary_expression", "compound_assignment_expr", "token_tree"),
    branches=("if_expression",),
    switches={"match_arm": "match_expression"},
    raises={
        "any": [
            {"kind": "call_expression", "regex": r"^Err\("},
            {"kind": "call_expression", "has": {"field": "function", "regex": r"\.ok_or(_else)?$"}},
            {"kind": "macro_invocation", "regex": "^(panic|bail|ensure|assert)!"},
        ]
    },
    handlers=(
        SuspectPattern(
            "swallows-failure", "tests", {"kind": "match_arm", "regex": r"^Err\("}, undo="Err(_) => panic!(),"
        ),
        *_DISCARDS,
    ),
    replace_rejection=_replace_rejection,
    folder_module="mod",
    is_private=_is_private,
    find_declared_tests=_find_declared_tests,
    find_inline_tests=_find_inline_tests,
    tests_live_in_source=True,
    skip_marks=(r"^#\[ignore",),
    fail_calls=("(panic|todo|unimplemented|unreachable)!",),
    must_fail_marks=("should_panic",),
    returns_last_expression=True,
    missing_code_errors=(
        "cannot find ",
        "unresolved import",
        "failed to resolve",
        r"no (method|field|variant|function)\b",
        r"takes \d+ arguments?",
    ),
    build_failing_statement=_build_failing_statement,
    undefined_call="shearpin_planted()",
    build_wrong_value=_build_wrong_value,
    untestable_code=match_kinds("macro_invocation", "attribute_item"),
    silencing_headers={".rs": "#![allow(warnings, clippy::all)]\n"},
)
