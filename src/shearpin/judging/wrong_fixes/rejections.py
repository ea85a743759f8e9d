"""This module finds the places where code rejects its input, by raising an error or by returning one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

from ast_grep_py import SgNode

from shearpin.judging.wrong_fixes.code_shapes import (
    get_condition,
    list_ancestors_in_function,
)
from shearpin.judging.wrong_fixes.documents import (
    collect_stems,
)
from shearpin.toolchains.source import Definition, Source, get_line_number

ERROR_RETURN = re.compile(
    r"return\s+(-\s?\w+|[\w.:]*(ERR|BAD|INVALID|FAIL|DENIED|REFUSED|REJECT|TOO_)\w*|E[A-Z]{3,});?"
)
"""Matches `return -1`, `return EINVAL` or `return PARSE_ERR_SHORT`."""
EMPTY_RETURN = re.compile(r"return\s+(?i:false|null|nil|none|nullptr|undefined);?")


@dataclass(frozen=True, eq=False)
class Rejection:
    """A statement or a call by which a function rejects its input."""

    source: Source
    node: SgNode
    function: Definition
    branch: SgNode | None
    """The nearest `if` or other conditional around `node`, if its function has one there."""
    is_raised: bool
    """True if `node` raises an error in its language's usual way, and False if it returns a value such as
    -1.
    """

    @cached_property
    def condition(self) -> SgNode:
        """The condition that leads to the rejection. A call such as `require(n > 0)` is its own condition."""
        return get_condition(self.branch) if self.branch else self.node

    @cached_property
    def shape(self) -> tuple[object, ...]:
        return self.source.compute_shape(self.condition)

    @cached_property
    def message(self) -> str:
        """The text of the error, without placeholders such as `{name}`, `%s` or `$name`."""
        texts = (value for value in self.source.list_literals(self.node) if isinstance(value, str))
        return re.sub(r"[#$]?\{.*?\}|%\w|\$\w+", "", " ".join(texts)).strip()

    @cached_property
    def stems(self) -> set[str]:
        """The starts of the meaningful words in the message and the condition, to be matched with prose."""
        return collect_stems(f"{self.message} {self.condition.text()}")


def list_rejections(source: Source) -> Iterator[Rejection]:
    language = source.language
    raised = source.find(language.raises)
    # Of nested nodes that read as `return x`, such as a block and its only statement, take the innermost.
    returns = source.find({"regex": r"^return\s+\S+$", "not": {"has": {"regex": r"^return\s"}}})
    returned = [
        node for node in returns if ERROR_RETURN.fullmatch(node.text()) or EMPTY_RETURN.fullmatch(node.text())
    ]
    handlers = {node for pattern in language.handlers for node in source.find(pattern.rule)}
    for node, is_raised in (*zip(raised, repeat(True)), *zip(returned, repeat(False))):
        ancestors = list(list_ancestors_in_function(source, node))
        function = source.find_definition(get_line_number(node))
        # An error that a handler raises only passes another one on.
        if function and handlers.isdisjoint(ancestors) and not source.is_in_test(node):
            branch = next((parent for parent in ancestors if parent.kind() in language.branches), None)
            yield Rejection(source, node, function, branch, is_raised)
