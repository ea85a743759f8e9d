"""This module tells a branch that computes its result from one that only knows it.

`if rate == "29.97": return frame * 1001 / 30` names one rate, but it holds for every frame. Here `frame` is a "free"
input: one that the branch's condition says nothing about.
"""

import re
from typing import NamedTuple

from ast_grep_py import SgNode

from shearpin.judging.boundaries.literal_answers import EQUALITY, ExactBranch
from shearpin.judging.wrong_fixes.code_shapes import (
    find_function,
    find_messages,
    get_condition,
    list_parameters,
)
from shearpin.toolchains.source import CALL_KINDS, Source, descend, list_named_children

_VARIABLE = re.compile(r"(?<![\w.])@?[A-Za-z_]\w*(?:\.get[A-Z]\w*|\.[A-Za-z_]\w*\b(?!\())*")
"""Matches a variable with its fields, such as `clip.rate` or `clip.getRate`, but without a method such as `.trim()`."""
_STRING = re.compile(r"""\"[^"\n]*"|'[^'\n]*'""")
_ARITHMETIC_KIND = re.compile("binary|additive|multiplicative")
_SCALING_SIGNS = {"*", "/", "//"}
_ARITHMETIC_SIGNS = {*_SCALING_SIGNS, "+", "-", "%", "**", "<<", ">>"}


class ComputedResult(NamedTuple):
    products: list[SgNode]
    """The products and quotients of a free input. A number in one is a rate, and not an answer."""


def find_computed_result(source: Source, branch: ExactBranch) -> ComputedResult | None:
    """Return how a branch calculates with a free input, or hands one to another function. Return None if it does neither."""
    function = find_function(source, branch.node)
    if not function:
        return None
    inputs, messages = _Inputs(function), find_messages(source)
    inner_branches = (
        node for part in branch.answers for node in source.find_kinds(source.language.branches, part)
    )
    inner_conditions = (node for node in map(get_condition, inner_branches) if EQUALITY.search(node.text()))
    fixed = {name for node in (branch.subject, *inner_conditions) for name in inputs.trace(node)}

    def has_free_input(node: SgNode) -> bool:
        is_message = not messages.isdisjoint([node, *node.ancestors()])
        return not is_message and any(not _overlaps(name, fixed) for name in inputs.trace(node))

    nodes = [node for part in branch.answers for node in descend(part)]
    operations = [node for node in nodes if _has_sign(node, _ARITHMETIC_SIGNS) and has_free_input(node)]
    if operations or any(map(has_free_input, _list_forwarded_arguments(source, branch, nodes))):
        return ComputedResult([node for node in operations if _has_sign(node, _SCALING_SIGNS)])
    return None


def _has_sign(node: SgNode, signs: set[str]) -> bool:
    return bool(_ARITHMETIC_KIND.search(node.kind())) and any(
        child.kind() in signs for child in node.children()
    )


def _list_forwarded_arguments(source: Source, branch: ExactBranch, nodes: list[SgNode]) -> list[SgNode]:
    """Return the arguments of a branch that is only one call without literals, such as `return read_old(data)`."""
    text = " ".join(part.text() for part in branch.answers)
    is_one_call = re.fullmatch(r"[\s{]*(return\s+)?[\w$.:>-]+\([^\n;]*\)[\s;,}]*", text)
    if not is_one_call or any(map(source.list_literals, branch.answers)):
        return []
    return [node.field("arguments") or node for node in nodes if node.kind() in CALL_KINDS]


def _overlaps(name: str, others: set[str]) -> bool:
    """Return whether a variable is one of the others, a field of one, or the owner of one."""
    return any(f"{name}.".startswith(f"{other}.") or other.startswith(f"{name}.") for other in others)


def _list_variables(node: SgNode) -> set[str]:
    return set(_VARIABLE.findall(_STRING.sub("", node.text()).replace("->", ".")))


class _Inputs:
    """The parameters and the fields that one function reads, and the local variables that it makes from them."""

    def __init__(self, function: SgNode) -> None:
        self._roots = {*list_parameters(function), "self", "this"}
        self._sources: dict[str, set[str]] = {}
        for node in descend(function):
            parts = list_named_children(node)
            if len(parts) > 1 and any(child.kind() in ("=", ":=") for child in node.children()):
                for name in _list_variables(parts[0]):
                    self._sources.setdefault(name, set()).update(_list_variables(parts[-1]))

    def trace(self, code: SgNode) -> set[str]:
        """Return the inputs that some code reads, directly or through local variables."""
        seen: set[str] = set()
        pending = _list_variables(code)
        while pending:
            seen |= pending
            owners = {name.partition(".")[0] for name in pending}
            pending = {origin for name in pending | owners for origin in self._sources.get(name, ())} - seen
        inputs = {name for name in seen if name.startswith("@") or name.partition(".")[0] in self._roots}
        return inputs - {"self", "this"}
