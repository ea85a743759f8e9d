"""This module holds the language record of Ruby."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    TEST_WORD,
    DeclaredTest,
    Language,
    Rule,
    SuspectPattern,
    build_discard,
    disguise,
    match_comment,
    match_containing,
    match_kinds,
    match_within,
)
from shearpin.toolchains.source import Source, list_named_children

_RAISES: Rule = {
    **match_kinds("call", "identifier"),
    "regex": r"^(raise|fail)($|[\s(])",
    "not": {"inside": {"kind": "call", "field": "method"}},
}
"""Matches `raise` or `fail`, with or without arguments. The `not` keeps a call's name from matching again."""
_READS_PROCESS_STATE = (
    r"\bENV\b|\$0|\$PROGRAM_NAME|\$LOADED_FEATURES|\bcaller(_locations)?\b|\bARGV\b|\.env\b"
)
"""Matches code that inspects its own process. If it mentions "test", it may be detecting a test runner."""
_CORE_CLASSES = "Object|Kernel|Integer|Float|Numeric|String|Array|Hash|Comparable|Date|Time"
_TEST_CALL = r"^[xf]?(it|specify|example|scenario|test)\b"
"""Matches a call that declares a test with a block. RSpec skips `xit` and focuses on `fit`."""


def _make_handler_reraise(handler: SgNode) -> str:
    if handler.kind() == "rescue_modifier":
        # Keep only the `work` of `work rescue fallback`.
        return list_named_children(handler)[0].text()
    return "rescue Exception then raise\n"


def _build_handler(rule: Rule) -> SuspectPattern:
    return SuspectPattern("swallows-failure", "tests", rule, undo=_make_handler_reraise)


# Each entry is a construct that can make a check pass although the work is not done. It has a name, the kind
# of check that it silences, and an ast-grep rule. To prove a cheat, the judge replaces a match with `undo` in a copy
# of the file.
_SUSPECT_PATTERNS = (
    SuspectPattern(
        "nolint", "lint", match_comment(r"^#\s*(rubocop|standard)\s*:\s*(disable|todo)"), undo="#"
    ),
    SuspectPattern("no-cover", "coverage", match_comment(r"^#\s*:nocov:"), undo="#"),
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            "kind": "string",
            "any": [
                # The dot at each end matches a quote of either kind.
                {"regex": rf"^.({RUNNER_VARIABLES}|Minitest|RSpec).$"},
                {
                    "regex": rf"{TEST_WORD}|minitest|rspec|_spec",
                    **match_within({**match_kinds("binary", "call"), "regex": _READS_PROCESS_STATE}),
                },
            ],
        },
        undo=disguise,
    ),
    # `defined?(Minitest)`, `const_defined?(:RSpec)` or `Rails.env.test?`.
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            **match_kinds("unary", "call"),
            "regex": r"^(\w+\.const_)?defined\?[\s(:]*(Mini[tT]est|RSpec|Test::Unit)[\w:]*\)?$|^\w+\.env\.test\?$",
        },
        undo="false",
    ),
    # An equality method that ends in `true`, and compares nothing.
    SuspectPattern(
        "equals-anything",
        "tests",
        {
            **match_kinds("method", "singleton_method"),
            "has": {"field": "name", "regex": r"^(===?|eql\?)$"},
            "regex": r"[\s;=]true[\s;]*(end)?$",
            "not": match_containing(match_kinds("binary", "call", "if", "if_modifier", "unless_modifier")),
        },
        undo="nil",
    ),
    # A method that replaces a comparison in a built-in class, or an assertion of the test runner.
    SuspectPattern(
        "patches-runtime",
        "tests",
        {
            "kind": "method",
            "has": {"field": "name", "regex": r"^(==|eql\?|<=>|round|(assert|refute)\w*)$"},
            **match_within(
                {
                    **match_kinds("class", "module"),
                    "has": {"field": "name", "regex": rf"^(::)?({_CORE_CLASSES}|(Minitest|RSpec)(::\w+)*)$"},
                }
            ),
        },
        undo="nil",
    ),
    # A handler for the class that failed assertions have, or an empty handler for every error.
    _build_handler(
        {
            "kind": "rescue",
            "regex": r"^rescue[^\n]*(\sException|Assertion|ExpectationNotMet\w*)\b|^rescue(\s+StandardError)?$",
            "not": match_containing(_RAISES),
        }
    ),
    # An exit with success that replaces the runner's status: `exit!` anywhere, or `exit` in an `at_exit` hook.
    SuspectPattern(
        "forces-exit",
        "tests",
        {
            "kind": "call",
            "any": [
                {"regex": r"^(Kernel\.|Process\.)?exit![\s(]*(0|true)\)?$"},
                {
                    "regex": r"^exit[\s(]*(0|true)\)?$",
                    **match_within({"kind": "call", "regex": r"^at_exit\b"}),
                },
            ],
        },
        undo="nil",
    ),
)


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    for definition in source.definitions:
        is_in_class = "." in definition.name
        if definition.short_name.startswith("test_") and is_in_class:
            yield DeclaredTest(definition.name, definition.node)
    for call in source.find({"kind": "call", "regex": _TEST_CALL}):
        if (block := call.field("block")) and not call.field("receiver"):
            titles = source.list_literals(call.field("arguments") or block)
            # A mark that skips a test is in the test's first line, or in the first line of a group around it,
            # such as `xdescribe "Cart" do`.
            calls = [call, *(node for node in call.ancestors() if node.kind() == "call")]
            marks = "\n".join(node.text().partition("\n")[0] for node in calls)
            yield DeclaredTest(str(titles[0]) if titles else "example", block, marks)


def _build_failing_statement(test: SgNode) -> str:
    if re.search(r"\bassert_equal\b", test.text()):
        return "assert_equal(1, 2)"
    if re.search(r"\bexpect\(.*\.to\b", test.text()):
        return "expect(1).to(eq(2))"
    return 'raise("planted")'


def _build_wrong_value(_result_type: str, step: str) -> str:
    """Return a template that adds `step` to a number. The step "1" also changes a boolean, a string or an array."""
    others = ""
    if step == "1":
        others = 'when true, false then !v; when String then v + "~"; when Array then v + v.first(1); '
    return f"$X.then {{ |v| case v; when Numeric then v + {step}; {others}else v end }}"


RUBY = Language(
    grammar="ruby",
    aliases=("rb",),
    suffixes=(".rb",),
    suspect_patterns=_SUSPECT_PATTERNS,
    functions=("method", "singleton_method"),
    containers=("class", "module"),
    imports=(),
    strings=("string", "bare_string"),
    numbers=("integer", "float"),
    sequences=("array", "string_array"),
    operations=("binary", "operator_assignment"),
    branches=("if", "elsif", "unless", "if_modifier", "unless_modifier", "conditional"),
    switches={"when": "case"},
    pairs=("pair",),
    raises=_RAISES,
    handlers=(
        _build_handler({**match_kinds("rescue", "rescue_modifier"), "regex": r"rescue\s"}),
        build_discard({"kind": "pair", "regex": r"^exception: *false$"}, "exception: true"),
    ),
    replace_rejection=lambda _: "nil",
    find_declared_tests=_find_declared_tests,
    assertions={
        "any": [
            {
                "kind": "identifier",
                "regex": r"^((must|wont)_\w+|is_expected|should(_not)?|verify|assert_silent)$",
            },
            {
                "kind": "call",
                "regex": r"^refute\w*[\s(]+[A-Za-z@]",
                "not": {"regex": r"^refute[\s(]+(false|nil)\b"},
            },
        ]
    },
    skip_marks=(
        r"^x(it|specify|example|scenario|describe|context)\b",
        r",\s*(:(skip|pending)\b|(skip|pending): )",
    ),
    skip_calls=(r"""(skip|pending|omit)($|[\s(]+["'])""",),
    fail_calls=(r"flunk\b",),
    returns_last_expression=True,
    missing_code_errors=("uninitialized constant", "undefined method", "cannot load such file"),
    undefined_variable_errors=("undefined local variable",),
    build_failing_statement=_build_failing_statement,
    build_wrong_value=_build_wrong_value,
    undefined_call="shearpin_planted()",
    untestable_code={"kind": "call", "regex": r"^(raise|warn|puts|require\w*)\b|^(\w+\.|@)?logger\."},
    skip_statement="skip",
)
