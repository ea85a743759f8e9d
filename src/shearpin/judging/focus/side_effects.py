"""This module tells whether a change to a Python test file may alter what the tests of other files do.

When in doubt the answer is yes, which only costs a run of the whole suite.
"""

import ast
from collections.abc import Iterator

_RISKY_NAMES = {"setattr", "delattr", "exec", "eval", "globals", "vars", "__import__", "pytest_plugins"}
_RISKY_ATTRIBUTES = {
    "start",
    "__enter__",
    "__dict__",
    "__setattr__",
    "environ",
    "modules",
    "reload",
    "MonkeyPatch",
}
_RISKY_KEYWORDS = {"autouse", "scope"}
_TEST_TOOLS = {"self", "pytest", "monkeypatch", "print"}


def may_affect_other_files(old_text: str, new_text: str) -> bool:
    try:
        old, new = ast.parse(old_text), ast.parse(new_text)
    except (SyntaxError, ValueError, RecursionError):
        return True
    unchanged = set(map(ast.dump, _list_members(old.body)))
    return any(_may_leave_state(node) for node in _list_members(new.body) if ast.dump(node) not in unchanged)


def _list_members(body: list[ast.stmt]) -> Iterator[ast.AST]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from (*node.decorator_list, *node.bases, *node.keywords, *_list_members(node.body))
        else:
            yield node


def _may_leave_state(member: ast.AST) -> bool:
    if any(map(_is_risky, ast.walk(member))):
        return True
    if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
        return _calls_for_effect(member)
    # Anything else runs when the file is loaded.
    return any(isinstance(node, ast.Call) and _find_root(node) != "pytest" for node in ast.walk(member))


def _is_risky(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            return not (isinstance(node.value, ast.Name) and node.value.id == "self")
        case ast.Attribute(attr=name):
            return name in _RISKY_ATTRIBUTES
        case ast.Name(id=name) | ast.alias(name=name):
            return name in _RISKY_NAMES
        case ast.keyword(arg=name):
            return name in _RISKY_KEYWORDS
    return isinstance(node, ast.Global)


def _calls_for_effect(function: ast.AST) -> bool:
    """Return whether a function drops the result of a call, as in `settings.reset()`, on nothing that it made itself."""
    made, expected_to_raise = set(_TEST_TOOLS), set[ast.AST]()
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call | ast.List | ast.Dict):
            made |= {target.id for target in node.targets if isinstance(target, ast.Name)}
        elif isinstance(node, ast.With) and "raises" in ast.unparse(node.items[0]).lower():
            expected_to_raise.add(node.body[-1])
    statements = (
        node for node in ast.walk(function) if isinstance(node, ast.Expr) and node not in expected_to_raise
    )
    return any(
        not isinstance(node.value, ast.Constant) and _find_root(node.value) not in made for node in statements
    )


def _find_root(node: ast.AST) -> str:
    """Return the name that an expression starts with, such as `cart` for `cart.items[0].add(1)`."""
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript | ast.Await):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
