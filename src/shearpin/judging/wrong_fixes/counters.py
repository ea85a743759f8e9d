"""This module finds the variables that change on every call of a function, and keep their value between
calls.

The code that changes one is its "step", such as `calls += 1` or `flag = !flag`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.code_shapes import (
    LOOP_KIND,
    get_condition,
    list_ancestors_in_function,
    list_parameters,
)
from shearpin.toolchains.source import Definition, Edit, Source, descend

StepKind = Literal["count", "flip", "latch"]
"""A count goes up, a flip is a flag that alternates, and a latch is a flag that the first call sets for good."""

_TARGET = r"\*?(?P<target>(?:[\w$@]+(?:\.|->|::))*[$@]*(?P<name>\w+)(?:\[(?:0|[\"']\w+[\"']|:\w+|(?P<key>[^=\n]+))\])?)"
"""A pattern for a counter. The group `target` is all of `self.calls`, and `name` is its last part.

The group `key` is the index in `self.calls[user]`.
"""
_SWAP = compile_lazily(
    rf"{_TARGET}\s*=\s*([\w$\"']+ if )?\(?(?P<step>((?P=target)|[\w$@.]*\b(?P=name)\.get\([^=\n]+\)) [=!]==? [\w$\"']+)\)?"
    r" (\? [\w$\"']+ :|else) [\w$\"']+"
)
"""Matches a variable that takes two values in turn, as in `last = last == a ? b : a`."""
_STEPS: tuple[tuple[StepKind, str, str], ...] = (
    ("count", rf"{_TARGET}\s*(?P<step>\+\+)", ""),
    ("count", rf"(?P<step>\+\+){_TARGET}", ""),
    ("count", rf"{_TARGET}\s*\+=\s*(?P<step>1)", "0"),
    ("count", rf"{_TARGET}\s*=[^=\n]*\b(?P=name)\b[^\n]*\+\s*(?P<step>1)", "0"),  # `@n = (@n || 0) + 1`
    ("count", rf"{_TARGET}\.(?P<step>incrementAndGet|getAndIncrement)\(\)", "get"),
    ("count", rf"{_TARGET}\.(fetch_add|Add|addAndGet|getAndAdd)\((?P<step>1)(,[\w: ]+)?\)", "0"),
    ("count", rf"atomic\.Add\w+\(&{_TARGET}, (?P<step>1)\)", "0"),
    ("count", rf"{_TARGET}\.(set|replace)\([\w.()]+ \+ (?P<step>1)\)", "0"),
    ("count", rf"(?P<step>next\({_TARGET}\))", "0"),
    ("flip", rf"{_TARGET}\s*=\s*(?P<step>!|not |1 - )\s*(?P=target)", ""),
    ("flip", rf"{_TARGET}\s*\^=\s*(?P<step>1)", "0"),
    ("flip", rf"{_TARGET}\.set\((?P<step>!)(?P=target)\.get\(\)\)", ""),
    ("latch", rf"{_TARGET}\s*=\s*(?P<step>[tT]rue|[fF]alse)", "(1 > 2)"),
)
"""Each entry has a kind of step, its pattern, and a replacement for the group `step` that disables the step.

`(1 > 2)` is a way to write "false" that every language takes.
"""
_STEP_THROUGH_COPY = compile_lazily(
    r"(?:let )?\$?(?P<copy>\w+)(?:: \w+)?\s*:?=\s*\(?"
    r"(?P<target>(?:[\w$@]+(?:\.|->|::))*?[$@#]*(?P<name>\w+))(?P<key>(?:\[|\.(?:get\w*|fetch)\()[^\n]+?)?"
    r"(?: (?:\?\?|\|\||or) 0\))?\s*\+\s*(?P<step>1);?"
)
"""Matches `n = self.calls + 1` or `n = (this.#seen.get(id) ?? 0) + 1`. It is a step if `n` is then stored back."""
_STEP_OF_ENTRY = compile_lazily(
    r"(?P<target>(?:\w+\.)*#?(?P<name>\w+))\.(?:set|put)\((?P<key>[^,\n]+), .*\b(?P=name)\.get.*\+\s*(?P<step>1)\)"
)
"""Matches `seen.set(id, (seen.get(id) ?? 0) + 1)`."""
_STEP_PATTERNS = [(kind, compile_lazily(pattern), stop) for kind, pattern, stop in _STEPS]
_STEP_PATTERNS += [
    ("flip", _SWAP, "(1 > 2)"),
    ("count", _STEP_OF_ENTRY, "0"),
    ("count", _STEP_THROUGH_COPY, "0"),
]
_STEP_NODE_KIND = compile_lazily(
    "update|assign|inc_statement|postfix|prefix|method_invocation|^call|variable_declarator|(var|let)_declaration"
)
"""Matches the kind of a node that may be a step, in any grammar."""
_MAX_STEP_LENGTH = 200


@dataclass(frozen=True)
class CallCounter:
    node: SgNode
    """The code that takes the step."""
    name: str
    kind: StepKind
    freezing_edit: Edit
    """The edit that keeps the variable at its first value."""
    may_be_data: bool
    """True if there is a counter per key, as in `seen[id]`, or if the variable alternates between two values.

    Tallies and games keep such state honestly.
    """


def find_counters(source: Source, function: Definition) -> Iterator[CallCounter]:
    for node in descend(function.node):
        if not _STEP_NODE_KIND.search(node.kind()) or len(node.text()) > _MAX_STEP_LENGTH:
            continue
        for kind, pattern, stop in _STEP_PATTERNS:
            if not (step := pattern.fullmatch(node.text())):
                continue
            copy = step.groupdict().get("copy")
            last_part = _find_store(function, step) if copy else node
            if (
                last_part
                and (kind == "latch" or _runs_on_every_call(source, last_part))
                and _lasts(source, function, last_part, step)
            ):
                may_be_data = bool(step["key"]) or pattern is _SWAP
                yield CallCounter(node, copy or step["name"], kind, _freeze(node, step, stop), may_be_data)
                break


def _find_store(function: Definition, step: re.Match[str]) -> SgNode | None:
    """Return the code that puts a counter's copy back, as in `self.calls = n` or `seen.set(id, n)`."""
    target, copy = re.escape(step["target"]), rf"\$?{step['copy']}"
    store = re.compile(rf"{target}((\[.+\])?\s*=\s*{copy}|\.(set|put|insert)\(.+, {copy}\))")
    candidates = (node for node in descend(function.node) if _STEP_NODE_KIND.search(node.kind()))
    return next((node for node in candidates if store.fullmatch(node.text())), None)


def _runs_on_every_call(source: Source, node: SgNode) -> bool:
    language, child = source.language, node
    for parent in list_ancestors_in_function(source, node):
        kind = parent.kind()
        # A step in a branch's own condition runs on every call.
        if kind in language.branches and child not in (get_condition(parent), parent.field("initializer")):
            return False
        if (
            kind in language.switches
            or LOOP_KIND.search(kind)
            or re.search("catch|except|rescue|lambda|do_block", kind)
        ):
            return False
        child = parent
    return True


def _lasts(source: Source, function: Definition, node: SgNode, step: re.Match[str]) -> bool:
    """Return whether a variable outlives the call, and is never lowered or reset."""
    name = step["name"]
    if step["target"].lstrip("$").partition("[")[0] in list_parameters(function.node):
        return False
    rest_of_file = source.text.replace(node.text(), "")
    # `next(ids)` counts only if `ids` comes from `count(` or `cycle(`.
    if step["step"].startswith("next") and not re.search(rf"\b{name}\b.*=.*\b(count|cycle)\(", rest_of_file):
        return False
    # Look for code that lowers or resets the variable, such as `calls--`, `calls -= 1` or `calls.set(0)`.
    if re.search(
        rf"\b{name}\s*(--|-=|\.(fetch_sub|decrement|[sS]tore\(|set\(|Add\(-))|--[\w$.>-]*\b{name}\b",
        rest_of_file,
    ):
        return False
    # The variable may be assigned only once, to give it its first value. If that assignment is in the
    # function itself, the variable is local, unless it is declared static.
    assignment = rf"\b{name}\b(\s*:[^=\n]+)?\s*:?=(?!=)"
    own_lines = function.node.text().replace(node.text(), "").split("\n")
    is_declared = rf"{assignment}|^\s*(var|let|int|bool(ean)?) {name}\b"
    is_local = any(re.search(is_declared, line) and "static" not in line for line in own_lines)
    # In Python and Ruby the step itself may be a local variable's first assignment.
    is_known = re.search(r"[.@>:]", step["target"]) or re.search(
        rf"\b{name}\b", source.text.replace(function.node.text(), "")
    )
    is_static = any("static" in line and name in line for line in own_lines)
    return not is_local and bool(is_known or is_static) and len(re.findall(assignment, rest_of_file)) <= 1


def _freeze(node: SgNode, step: re.Match[str], stop: str) -> Edit:
    text, parent = node.text(), node.parent()
    if step["step"] == "++":
        # Most languages do not accept a bare name as a statement, and some do not accept `+=` as an
        # expression.
        is_statement = parent and "statement" in parent.kind() and "return" not in parent.kind()
        return Edit.replace_node(node, f"{step['target']} += 0" if is_statement else step["target"])
    if step["step"].lower() == "false":
        stop = "(1 < 2)"
    return Edit.replace_node(node, text[: step.start("step")] + stop + text[step.end("step") :])
