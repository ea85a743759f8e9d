"""This module recognises a value that the code has just shown to exist, although TypeScript cannot follow the proof.

The usual case is `map.get(key)!` after `map.has(key)`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.source import list_named_children

_MAP_LOOKUP = compile_lazily(r"([\w$.#]+)\.get\((.+)\)")
_ARRAY_REMOVAL = compile_lazily(r"([\w$.#]+)\.(?:pop|shift)\(\)")
_EXITS = ("return_statement", "throw_statement", "continue_statement", "break_statement")


@dataclass(frozen=True)
class _Proof:
    """Patterns for the code that shows one value to exist. They match code without its white space."""

    present: str
    """A condition that holds only if the value exists."""
    absent: str
    """A condition that fails only if the value exists."""
    store: str
    """A statement that makes the value exist."""
    spoiler: str
    """Code that may take the value away again, or change what the expression refers to."""


def is_guarded(assertion: SgNode) -> bool:
    """Return whether the operand of `!` or `as` is a lookup that cannot fail where it stands."""
    value = list_named_children(assertion)[0]
    # The grammar reads `1 + map.get(key)!` as `(1 + map.get(key))!`, so find the operand that is meant.
    while assertion.kind() == "non_null_expression" and re.match("binary_|unary_|await_", value.kind()):
        value = list_named_children(value)[-1]
    proof = _describe_proof(_remove_white_space(value))
    if proof is None:
        return False
    ancestors = value.ancestors()
    code, start = ancestors[-1].text(), ancestors[-1].range().start.index
    for child, parent in zip([value, *ancestors], ancestors, strict=False):
        # A nested function may run long after the guard.
        if re.search("function|method", parent.kind()):
            return False
        for guard in _find_guards(parent, child, proof):
            between = code[guard.range().end.index - start : value.range().start.index - start]
            if not re.search(proof.spoiler, between):
                return True
        # A guard outside a loop holds only for the first round, if the loop can take the value away.
        if re.match("for_|while_|do_", parent.kind()) and re.search(proof.spoiler, parent.text()):
            return False
    return False


def _describe_proof(operand: str) -> _Proof | None:
    """Return the patterns for an operand such as `map.get(key)` or `items.pop()`, or None for any other."""
    if lookup := _MAP_LOOKUP.fullmatch(operand):
        owner, key = map(re.escape, lookup.groups())
        names = "|".join(map(re.escape, re.findall(r"[\w$.#]+", f"{lookup[1]} {lookup[2]}")))
        return _Proof(
            present=rf"{owner}\.has\({key}\)",
            absent=rf"!{owner}\.has\({key}\)",
            store=rf"{owner}\.set\({key},.*",
            spoiler=rf"{owner}\.(delete|clear)\(|(?<![\w.])({names})\s*([-+]?=(?![=>])|\+\+|--)",
        )
    if removal := _ARRAY_REMOVAL.fullmatch(operand):
        owner = re.escape(removal[1])
        return _Proof(
            present=rf"{owner}\.length(>\d+|>=[1-9]\d*|!==?0)?",
            absent=rf"!{owner}\.length|{owner}\.length(===?0|<[1-9]\d*)",
            store=rf"{owner}\.(push|unshift)\([^.)].*",
            spoiler=rf"{owner}\.(pop|shift|splice)\(|(?<![\w.]){owner}(\.length)?\s*=(?!=)",
        )
    return None


def _find_guards(parent: SgNode, child: SgNode, proof: _Proof) -> Iterator[SgNode]:
    """Yield the parts of `parent` which make sure that the value exists by the time that `child` runs."""
    condition = parent.field("condition")
    if condition and child != condition:
        if child == parent.field("alternative"):
            if _has_term(condition, "||", proof.absent):
                yield condition
        elif parent.kind() != "do_statement" and _has_term(condition, "&&", proof.present):
            yield condition
    left, operator = parent.field("left"), parent.field("operator")
    if left and operator and child == parent.field("right"):
        pattern = {"&&": proof.present, "||": proof.absent}.get(operator.text())
        if pattern and _has_term(left, operator.text(), pattern):
            yield left
    if parent.kind() == "for_in_statement" and left and (right := parent.field("right")):
        # A loop such as `for (const key of map.keys())` is as good as `map.has(key)`.
        as_condition = _remove_white_space(right).replace(".keys()", f".has({left.text()})")
        if re.fullmatch(proof.present, as_condition):
            yield right
    if parent.kind() in ("statement_block", "program", "switch_case"):
        yield from (statement for statement in child.prev_all() if _ensures_value(statement, proof))


def _ensures_value(statement: SgNode, proof: _Proof) -> bool:
    """Return whether the value is sure to exist after a statement.

    That is so if the statement stores the value. It is also so for an `if` that tests for a missing
    value, and then either stores it or exits with `return`, `throw`, `continue` or `break`.
    """
    if statement.kind() == "expression_statement":
        return bool(re.fullmatch(proof.store, _remove_white_space(statement)))
    condition, branch = statement.field("condition"), statement.field("consequence")
    if not condition or not branch or not _has_term(condition, "||", proof.absent):
        return False
    steps = list_named_children(branch) if branch.kind() == "statement_block" else [branch]
    return any(
        step.kind() in _EXITS or re.fullmatch(proof.store, _remove_white_space(step)) for step in steps
    )


def _has_term(condition: SgNode, joiner: str, pattern: str) -> bool:
    """Return whether the condition, or one of the terms that `joiner` joins in it, matches the pattern."""
    operator = condition.field("operator")
    if condition.kind() == "parenthesized_expression" or (operator and operator.text() == joiner):
        return any(_has_term(term, joiner, pattern) for term in list_named_children(condition))
    return bool(re.fullmatch(pattern, _remove_white_space(condition)))


def _remove_white_space(node: SgNode) -> str:
    return "".join(node.text().split())
