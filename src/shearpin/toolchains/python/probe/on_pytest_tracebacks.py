"""This hook saves pytest from parsing a whole file again for each failure in it. The reports stay the same."""

from __future__ import annotations

from typing import Any

MAX_FILES = 10


def attach(code: Any, recording_class: Any) -> None:
    """Wrap `getstatementrange_ast` in the module `_pytest._code.code`, which finds the statement around a line."""
    original = code.getstatementrange_ast
    if original.__annotations__.get("return") != "tuple[ast.AST, int, int]":
        # This release of pytest has changed the function, so leave it alone.
        return
    # For the text of each file, this holds its syntax tree and the answer for each line that was asked about.
    files: dict[tuple[str, ...], tuple[Any, dict[int, Any]]] = {}

    def getstatementrange_ast(lineno: int, source: Any, **options: Any) -> Any:
        text = tuple(source.lines)
        tree, answers = files.pop(text, (None, {}))
        if lineno not in answers:
            answers[lineno] = original(lineno, source, **{**options, "astnode": tree})
        files[text] = answers[lineno][0], answers
        if len(files) > MAX_FILES:
            del files[next(iter(files))]
        return answers[lineno]

    code.getstatementrange_ast = getstatementrange_ast
