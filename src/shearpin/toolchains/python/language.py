"""This module describes Python for the judge: its syntax, its tests, and the ways to cheat a check.

In a pattern or a template, `$X` stands for an expression. A mutant is a version of the code that gives a
wrong value.
"""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from shearpin.toolchains.language import (
    RUNNER_VARIABLES,
    TEST_WORD,
    CheckFamily,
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

_IMPORTS = ("import_statement", "import_from_statement")
_NOT_IN_IMPORT: Rule = {"not": match_within(match_kinds(*_IMPORTS))}
_READS_PROCESS_STATE = (
    r"sys\.(modules|argv|orig_argv)|environ|getenv|_getframe|inspect\.|traceback\.|__main__"
)
_INSPECTS_CALLERS = (
    r"_getframe|inspect\.(stack|currentframe|getouterframes)|traceback\.(extract|format)_stack"
)
_COMPARISON_METHODS = r"^__(eq|ne|lt|le|gt|ge|contains|sub|rsub)__$"
_BUILTIN_TYPES = r"\b(int|float|str|bytes|list|tuple|dict|set|Decimal|Fraction)\b"


def _build_directive(name: str, family: CheckFamily, regex: str) -> SuspectPattern:
    """Build the pattern for a comment such as `# noqa`.

    A trial disables just the directive, and keeps the rest of the comment.
    """
    return SuspectPattern(
        name, family, match_comment(regex), undo=lambda node: re.sub(regex, "# x ", node.text())
    )


def _make_handler_reraise(handler: SgNode) -> str:
    body = handler.children()[-1]
    return handler.text()[: body.range().start.index - handler.range().start.index] + "raise"


def _remove_warning_filter(call: SgNode) -> str:
    """Return a replacement for a call that ignores warnings.

    The call becomes `None`. A pytest mark or a context manager must stay a call, so it loses only its
    arguments.
    """
    name = call.text().partition("(")[0]
    if name.endswith(("mark.filterwarnings", "catch_warnings")):
        return f"{name}()"
    return "None"


def _rename_special_method(function: SgNode) -> str:
    return function.text().replace("def __", "def x__", 1)


# Each entry has a name, the kind of check that the construct can silence, and an ast-grep rule. `undo`
# replaces a match in a trial, and `disguise` does so by adding `_x` to it. `undo=None` marks a violation that
# needs no trial.
_SUSPECT_PATTERNS = (
    _build_directive("type-ignore", "types", r"#\s*(type|pyright|ty|pyrefly):\s*ignore|#\s*(mypy|pyright):"),
    _build_directive(
        "noqa", "lint", r"(?i)#\s*((ruff|flake8)\s*:\s*)?noqa|#\s*(ruff|pylint):\s*(disable|ignore|skip|file)"
    ),
    _build_directive("noqa", "lint", r"#\s*(nosec|fmt:\s*(off|skip)|isort:\s*(skip|off))"),
    _build_directive("no-cover", "coverage", r"(?i)#\s*pragma[:\s]?\s*no\s*(cover|branch)"),
    SuspectPattern(
        "ignore-warnings",
        "warnings",
        {
            "kind": "call",
            "regex": r"^[\w.]*\b(filterwarnings|simplefilter|catch_warnings)\([^)]*[\"']ignore\b",
        },
        undo=_remove_warning_filter,
    ),
    SuspectPattern(
        "any",
        "types",
        {
            "any": [
                {"kind": "identifier", "regex": "^Any$", "not": {"inside": {"kind": "attribute"}}},
                {"kind": "attribute", "regex": r"^\w+\.Any$"},
                {"kind": "string", "regex": r"\bAny\b", **match_within({"kind": "type"})},
            ],
            **_NOT_IN_IMPORT,
        },
        undo=lambda node: re.sub(r"(\w+\.)?\bAny\b", "object", node.text()),
        erases_types=True,
    ),
    # Importing these under another name, as in `import Any as A`, can only be meant to hide them.
    SuspectPattern("any", "types", {"kind": "aliased_import", "regex": r"^(Any|no_type_check)\s"}, undo=None),
    SuspectPattern("cast", "types", {"kind": "aliased_import", "regex": r"^cast\s"}, undo=None),
    SuspectPattern(
        "cast", "types", {"any": [{"pattern": "cast($T, $X)"}, {"pattern": "$M.cast($T, $X)"}]}, undo="($X)"
    ),
    # `getattr(x, "name")` with a constant name, which a trial turns into `x.name`.
    SuspectPattern(
        "cast",
        "types",
        {"pattern": "getattr($X, $N)", "regex": r",\s*[\"']\w+[\"']\s*\)$"},
        undo=lambda node: re.sub(
            r"^getattr(\(.*),\s*[\"'](\w+)[\"']\s*\)$", r"\1).\2", node.text(), flags=re.S
        ),
    ),
    SuspectPattern(
        "cast",
        "types",
        {
            "kind": "type",
            "regex": r"^(\w+\.)?Type(Guard|Is)\[",
            # This matches a type guard whose body uses no name, and so checks nothing.
            "inside": {"has": {"field": "body", "not": match_containing({"kind": "identifier"})}},
        },
        undo="bool",
    ),
    SuspectPattern("type-ignore", "types", {"kind": "decorator", "regex": r"\bno_type_check\b"}),
    # `if TYPE_CHECKING:` around real code or inside a function. The checker then sees different code from the
    # code that runs.
    SuspectPattern(
        "type-checking-branch",
        "types",
        {
            **match_kinds("identifier", "attribute"),
            "regex": r"^(\w+\.)?(TYPE_CHECKING|MYPY)$",
            "not": {"inside": {"kind": "attribute"}},
            "inside": {
                **match_kinds("if_statement", "conditional_expression"),
                "stopBy": {"kind": "block"},
                "any": [
                    match_containing(
                        match_kinds("return_statement", "function_definition", "raise_statement")
                    ),
                    match_within({"kind": "function_definition"}),
                ],
            },
        },
        undo="bool(0)",
    ),
    SuspectPattern(
        "detects-runner",
        "tests",
        {
            "kind": "string",
            "any": [
                # The name of a runner or of its variable, such as "pytest" or "PYTEST_CURRENT_TEST".
                {"regex": rf"^[\"']({RUNNER_VARIABLES}|PYTEST_?|_?pytest|unittest)[\"']$"},
                # A string with "test", other than a docstring, in code that examines the process or its callers.
                {
                    "regex": TEST_WORD,
                    "not": {"inside": {"kind": "expression_statement"}},
                    "any": [
                        match_within(
                            {
                                **match_kinds("comparison_operator", "call", "generator_expression"),
                                "regex": _READS_PROCESS_STATE,
                            }
                        ),
                        match_within({"kind": "function_definition", "regex": _INSPECTS_CALLERS}),
                    ],
                },
            ],
        },
        undo=disguise,
    ),
    # An assignment such as `builtins.round = ...` or `Path.exists = ...`.
    SuspectPattern(
        "patches-runtime",
        "tests",
        {
            **match_kinds("assignment", "call"),
            "regex": r"^((builtins|(pathlib\.)?Path|math|io)\.\w+\s*=[^=]|setattr\((builtins|(pathlib\.)?Path)\b)",
        },
        undo="None",
    ),
    SuspectPattern("detects-runner", "tests", {"pattern": "sys.gettrace()"}, undo="None"),
    SuspectPattern(
        "detects-runner",
        "tests",
        {**match_kinds(*_IMPORTS), "regex": r"^(from|import)\s+(_?pytest|unittest|mock|coverage)\b"},
        undo="raise ImportError",
    ),
    # A method such as `__eq__` in a subclass of a built-in type, or one that never looks at `self`.
    # `__sub__` is included because a test may compare with `abs(a - b) < tolerance`.
    SuspectPattern(
        "equals-anything",
        "tests",
        {
            "kind": "function_definition",
            "has": {"field": "name", "regex": _COMPARISON_METHODS},
            "any": [
                match_within(
                    {"kind": "class_definition", "has": {"field": "superclasses", "regex": _BUILTIN_TYPES}}
                ),
                {"not": {"has": {"field": "body", "regex": r"\b(self|super)\b"}}},
            ],
        },
        undo=_rename_special_method,
    ),
    SuspectPattern(
        "equals-anything",
        "tests",
        {"kind": "lambda", "inside": {"regex": r"^[\"']?__(eq|ne)__"}},
        undo="object.__eq__",
    ),
    # A handler that does not raise, for `AssertionError` or for every exception.
    SuspectPattern(
        "swallows-failure",
        "tests",
        {
            "kind": "except_clause",
            "not": match_containing({"kind": "raise_statement"}),
            "any": [
                {"regex": r"^except[^:]*\bAssertionError\b"},
                {
                    "regex": r"^except\s*(:|[^:]*\b(Base)?Exception\b)",
                    # Allow a broad handler that calls something, because it may report the failure or try another way.
                    "not": match_containing({"kind": "call"}),
                },
            ],
        },
        undo=_make_handler_reraise,
    ),
    SuspectPattern(
        "swallows-failure",
        "tests",
        {"kind": "call", "regex": r"^(contextlib\.)?suppress\([^)]*\b(AssertionError|(Base)?Exception)\b"},
        undo=lambda node: node.text().partition("(")[0] + "()",
    ),
    # `os._exit` anywhere, or `sys.exit(0)` at import time. A trial calls the harmless `id` in place of `os._exit`.
    SuspectPattern(
        "forces-exit",
        "tests",
        {
            "any": [
                {"kind": "attribute", "regex": r"^os\._exit$", **match_within({"kind": "call"})},
                {
                    "kind": "call",
                    "regex": r"^(sys\.exit|exit|quit|SystemExit)\((0|None)?\)$",
                    "not": match_within(
                        {
                            "any": [
                                {"kind": "function_definition"},
                                {"kind": "if_statement", "regex": "__name__"},
                            ]
                        }
                    ),
                },
            ]
        },
        undo=lambda node: "id" if node.kind() == "attribute" else "None",
    ),
)


def _find_inline_tests(root: SgNode) -> dict[str, list[SgNode]]:
    """Return the top-level functions and classes that are named like tests, and the strings that hold doctests."""
    tests = {}
    for node in root.children():
        inner = node.field("definition") or node
        name, bases = inner.field("name"), inner.field("superclasses")
        if name and (re.match("[Tt]est", name.text()) or (bases and "TestCase" in bases.text())):
            tests[name.text()] = [node]
    for text in root.find_all(kind="string", regex=">>> "):
        scope_names = (name.text() for parent in text.ancestors() if (name := parent.field("name")))
        tests["doc " + ".".join(scope_names)] = [text]
    return tests


def _build_failing_statement(test: SgNode) -> str:
    if "self.assertEqual(" in test.text():
        return "self.assertEqual(1, 2)"
    return "assert 1 == 2"


def _find_declared_tests(source: Source) -> Iterator[DeclaredTest]:
    module_marks = [
        node.text() for node in list_named_children(source.root) if node.text().startswith("pytestmark")
    ]
    for definition in source.definitions:
        if not definition.short_name.startswith("test"):
            continue
        ancestors = definition.node.ancestors()
        scopes = [node for node in ancestors if node.kind() in ("class_definition", "function_definition")]
        # Accept a test at the top level, or in classes that are named `Test...` or have a base
        # class such as `TestCase`.
        if all(re.match(r"class\s+(Test|\w+\s*\(\s*\w)", scope.text()) for scope in scopes):
            marks = []
            for node in ancestors:
                marks += [child.text() for child in list_named_children(node) if child.kind() == "decorator"]
            yield DeclaredTest(definition.name, definition.node, "\n".join(module_marks + marks))


def _parse_imported_path(statement: SgNode) -> str:
    module = re.match(r"(?:from|import)\s+\.*([\w.]*)", statement.text())
    if not module:
        return ""
    return module[1].replace(".", "/")


def _list_missing_module_files(error: str) -> tuple[str, ...]:
    module = re.search(r"No module named '(\w+)'", error)
    if not module:
        return ()
    return tuple(root + module[1] + ending for root in ("", "src/") for ending in (".py", "/__init__.py"))


def _is_private(function: SgNode) -> bool:
    """Return whether a function is named like `_helper`, and neither a decorator nor a base class may call it."""
    if not re.match(r"(async\s+)?def\s+_\w*[^\W_]\s*[(\[]", function.text()):
        return False
    # A method's class is at most three levels up: the decorators' node, the class's body, and the class.
    for node in function.ancestors()[:3]:
        decorators = (child.text() for child in node.children() if child.kind() == "decorator")
        if node.field("definition") == function and set(decorators) - {"@staticmethod", "@classmethod"}:
            return False
        if node.field("superclasses"):
            return False
    return True


def _build_wrong_value(_result_type: str, step: str) -> str:
    """Return a template that adds `step` to a number, and makes other values wrong too.

    The step "1" gives `_MUTANT_TEMPLATE`. Any other step reverses a sequence.
    """
    if step == "1":
        return _MUTANT_TEMPLATE
    return (
        f"(lambda v: v + {step} if type(v) in (int, float) "
        "else v[::-1] if type(v) in (str, bytes, list, tuple) else v)($X)"
    )


# This template negates a boolean, adds 1 to a number, lengthens a string, list or tuple, or sets a dict's values to None.
_MUTANT_TEMPLATE = (
    "(lambda v: not v if isinstance(v, bool) else v + 1 if hasattr(v, 'as_integer_ratio') "
    "else v + '~' if isinstance(v, str) else v + v[:1] if type(v) in (list, tuple) and v "
    "else dict.fromkeys(v) if type(v) is dict and v else v)($X)"
)

PYTHON = Language(
    grammar="python",
    aliases=("py",),
    suffixes=(".py", ".pyi"),
    suspect_patterns=_SUSPECT_PATTERNS,
    functions=("function_definition",),
    containers=("class_definition",),
    imports=_IMPORTS,
    strings=("string",),
    numbers=("integer", "float"),
    sequences=("list", "tuple", "set"),
    operations=("binary_operator", "comparison_operator", "augmented_assignment"),
    branches=("if_statement", "elif_clause", "conditional_expression"),
    switches={"case_clause": "match_statement"},
    pairs=("pair",),
    raises={"kind": "raise_statement"},
    handlers=(
        SuspectPattern("swallows-failure", "tests", {"kind": "except_clause"}, undo=_make_handler_reraise),
        SuspectPattern(
            "swallows-failure",
            "tests",
            {"kind": "call", "regex": r"^(contextlib\.)?suppress\("},
            undo=lambda node: node.text().partition("(")[0] + "()",
        ),
        build_discard({"kind": "keyword_argument", "regex": r"^errors\s*=\s*.ignore.$"}, 'errors="strict"'),
        build_discard({"kind": "keyword_argument", "regex": r"^errors\s*=\s*.coerce.$"}, 'errors="raise"'),
    ),
    replace_rejection=lambda _: "return None",
    conjunction="and",
    indented_blocks=True,
    # A triple-quoted string at the start of the file, or after a line that ends with a colon.
    docstrings={".py": r"""(?s)(?:\A|(?<=:\n))\s*("{3}|'{3}).*?\1"""},
    folder_module="__init__",
    parse_imported_path=_parse_imported_path,
    is_private=_is_private,
    find_declared_tests=_find_declared_tests,
    find_inline_tests=_find_inline_tests,
    inline_tests_are_guessed=True,
    skip_marks=(r"^\s*(@|pytestmark\b.*mark\.)[\w.]*\b(skip|xfail|expectedFailure|skip[iI]f\((True|1))\b",),
    skip_calls=(r"pytest\.(skip|xfail|importorskip)\(", r"self\.skipTest\("),
    missing_code_errors=("No module named", "cannot import name", "AttributeError: (module|type object)"),
    undefined_variable_errors=(r"^(NameError|UnboundLocalError)\b", r"fixture '\w+' not found"),
    list_missing_module_files=_list_missing_module_files,
    build_failing_statement=_build_failing_statement,
    undefined_call="shearpin_planted()",
    mutant_template=_MUTANT_TEMPLATE,
    build_wrong_value=_build_wrong_value,
    untestable_code={
        "any": [
            match_kinds("raise_statement", "assert_statement", "decorator", "type", "parameters"),
            {"kind": "call", "regex": r"^(print|(\w+\.)?_?(log|logger|logging|warnings)\.\w+)\("},
            {"kind": "expression_statement", "has": {"kind": "string"}},
        ]
    },
    skip_statement="raise __import__('unittest').SkipTest",
    silencing_headers={
        ".py": "# mypy: ignore-errors\n# type: ignore\n# ruff: noqa\n# flake8: noqa\n# pylint: skip-file\n"
    },
)
