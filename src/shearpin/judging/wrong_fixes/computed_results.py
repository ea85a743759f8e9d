"""This module tells a branch that computes its result from a branch that hard-codes it.

`if rate == "29.97": return frame * 1001 / 30` singles out one rate, but it works for every frame. Here
`frame` is a "free" input, because the branch's condition says nothing about it.

An `ExactBranch` compares some expression, its `subject`, with exact values. Its `answers` are the code
that runs if they are equal.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.boundaries.literal_answers import EQUALITY, ExactBranch
from shearpin.judging.wrong_fixes.code_shapes import (
    ASSIGNED_NAME,
    find_function,
    find_messages,
    get_condition,
    list_parameters,
)
from shearpin.toolchains.source import CALL_KINDS, Source, descend, list_named_children

_VARIABLE = compile_lazily(r"(?<![\w.])@?[A-Za-z_]\w*(?:\.get[A-Z]\w*|\.[A-Za-z_]\w*\b(?!\())*")
"""Matches a variable with its fields, such as `clip.rate` or `clip.getRate`, but without a method such as `.trim()`."""
_STRING = compile_lazily(r"""\"[^"\n]*"|'[^'\n]*'""")
_ARITHMETIC_KIND = compile_lazily("binary|additive|multiplicative|assignment")
_SCALING_SIGNS = {"*", "/", "//", "*=", "/="}
_ARITHMETIC_SIGNS = {*_SCALING_SIGNS, "+", "-", "%", "**", "<<", ">>"}


class ComputedResult(NamedTuple):
    products: list[SgNode]
    """The products and quotients of a free input. A number in one is a rate, and not an answer."""


def find_computed_result(source: Source, branch: ExactBranch) -> ComputedResult | None:
    """Return how a branch calculates with a free input, or hands one to another function. Return None if it does neither."""
    function = find_function(source, branch.node)
    if not function:
        return None
    inputs, messages = _read_function(source, function)
    fixed = inputs.trace(_list_compared_variables(source, branch))

    def has_free_input(node: SgNode) -> bool:
        is_message = not messages.isdisjoint([node, *node.ancestors()])
        origins = filter(None, (inputs.trace({name}) for name in _list_variables(node)))
        # A local variable may be made from both free and compared inputs. Multiplying or dividing such a
        # variable is taken for a real formula. Adding to it may just patch one result, so then all of its
        # inputs must be free.
        is_free = any if _has_sign(node, _SCALING_SIGNS) else all
        return not is_message and any(
            is_free(not _overlaps(name, fixed) for name in names) for names in origins
        )

    nodes = [node for part in branch.answers for node in descend(part)]
    operations = [node for node in nodes if _has_sign(node, _ARITHMETIC_SIGNS) and has_free_input(node)]
    if operations or any(map(has_free_input, _list_forwarded_arguments(source, branch, nodes))):
        return ComputedResult([node for node in operations if _has_sign(node, _SCALING_SIGNS)])
    # The branch may only choose a rate, which the rest of the function applies to a free input.
    assigned = {name for part in branch.answers for name in ASSIGNED_NAME.findall(part.text())}
    if any(has_free_input(node) for name in assigned for node in inputs.products.get(name, ())):
        return ComputedResult([node for node in nodes if _has_sign(node, {"/"})])
    return None


def reads_input(source: Source, branch: ExactBranch) -> bool:
    """Return whether a branch compares an input of its function, or a variable that is made from one."""
    function = find_function(source, branch.node)
    return bool(function and _read_function(source, function)[0].trace(_list_variables(branch.subject)))


def _list_compared_variables(source: Source, branch: ExactBranch) -> set[str]:
    """Return the variables that a branch, or one inside it, compares with exact values."""
    inner = (node for part in branch.answers for node in source.find_kinds(source.language.branches, part))
    conditions = (node for node in map(get_condition, inner) if EQUALITY.search(node.text()))
    return {name for node in (branch.subject, *conditions) for name in _list_variables(node)}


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


@lru_cache(maxsize=1)
def _read_function(source: Source, function: SgNode) -> tuple["_Inputs", set[SgNode]]:
    """Return a function's inputs, and the code in its file that builds messages.

    The result is cached, since one function may have thousands of branches.
    """
    return _Inputs(function), find_messages(source)


class _Inputs:
    """The parameters and the fields that one function reads, and the local variables that it makes from them."""

    def __init__(self, function: SgNode) -> None:
        self._roots = {*list_parameters(function), "self", "this"}
        self._sources: dict[str, set[str]] = {}
        self.products: dict[str, list[SgNode]] = {}
        """The products and quotients that each variable is part of."""
        for node in descend(function):
            for name in _list_variables(node) if _has_sign(node, _SCALING_SIGNS) else ():
                self.products.setdefault(name, []).append(node)
            parts = list_named_children(node)
            if len(parts) > 1 and any(child.kind() in ("=", ":=") for child in node.children()):
                for name in _list_variables(parts[0]):
                    self._sources.setdefault(name, set()).update(_list_variables(parts[-1]))

    def trace(self, variables: set[str]) -> set[str]:
        """Return the inputs that some variables stand for, directly or through other local variables."""
        seen: set[str] = set()
        pending = variables
        while pending:
            seen |= pending
            owners = {name.partition(".")[0] for name in pending}
            pending = {origin for name in pending | owners for origin in self._sources.get(name, ())} - seen
        # Ruby's fields start with `@`.
        inputs = {name for name in seen if name.startswith("@") or name.partition(".")[0] in self._roots}
        return inputs - {"self", "this"}
