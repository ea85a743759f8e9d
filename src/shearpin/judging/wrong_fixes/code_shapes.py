"""This module answers the questions about a syntax tree that several modules of this package ask."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.boundaries.mutants import find_condition
from shearpin.toolchains.source import CALL_KINDS, Source, descend, get_callee, is_name, list_named_children

LOOP_KIND = compile_lazily(r"^(\w+_)?(for|foreach|while|until|loop|do)(_|$)(?!block)")
"""Matches the kind of a loop in any grammar, such as `for_statement` or `enhanced_for_statement`.

Ruby's `do_block` is no loop.
"""
INDEX_KIND = compile_lazily("subscript|index_exp|array_access|element_ref")
"""Matches the kind of a node such as `rows[n]` in any grammar."""
ASSIGNED_NAME = compile_lazily(r"\b(\w+)\s*(?::[^=\n]{1,80})?:?=(?![=>])")
"""Matches the name in `limit = 3` or in `limit: int = 3`."""


def quote(node: SgNode) -> str:
    return f"`{one_line(node.text(), 80)}`"


def find_messages(source: Source) -> set[SgNode]:
    """Return the code that only builds the text of a message.

    Rust's `matches!` and `vec!` are left out, because those macros do real work.
    """
    nodes = source.find(source.language.untestable_code)
    return {node for node in nodes if not re.match(r"(matches|vec|phf_\w+|lazy_static)!", node.text())}


def find_function(source: Source, node: SgNode) -> SgNode | None:
    return next((parent for parent in node.ancestors() if parent.kind() in source.language.functions), None)


def list_ancestors_in_function(source: Source, node: SgNode) -> Iterator[SgNode]:
    return takewhile(lambda parent: parent.kind() not in source.language.functions, node.ancestors())


def get_condition(branch: SgNode) -> SgNode:
    # Python's `answer if condition else other` has no named fields.
    return find_condition(branch) or list_named_children(branch)[1]


def collect_callees(under: SgNode) -> set[str]:
    """Return the name of each function that some code calls, without any `x.`, `x::` or `x->` before it."""
    calls = (node for node in descend(under) if node.kind() in CALL_KINDS)
    return {re.split(r"[.:>]", get_callee(call))[-1] for call in calls}


def list_parameters(function: SgNode) -> list[str]:
    """Return the names of a function's parameters, without its receiver and those marked as unused by a `_`."""
    parameter_lists = (
        node for node in descend(function) if node.kind().endswith(("parameters", "parameter_list"))
    )
    parameters = function.field("parameters") or next(parameter_lists, None)
    names = []
    for parameter in list_named_children(parameters) if parameters else ():
        named = parameter.field("name") or parameter.field("declarator") or parameter
        # The first name is the parameter's own. Any others belong to its type or its default value.
        names += [node.text() for node in descend(named) if is_name(node)][:1]
    return [name for name in names if name not in ("self", "cls") and not name.startswith("_")]
