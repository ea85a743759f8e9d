"""This module finds the places where code rejects its input, by raising an error or by returning one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat, takewhile

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.code_shapes import (
    get_condition,
    list_ancestors_in_function,
)
from shearpin.judging.wrong_fixes.documents import (
    collect_stems,
)
from shearpin.toolchains.source import Definition, Source, get_line_number

ERROR_RETURN = compile_lazily(
    r"return\s+(-\s?\w+|[\w.:]*(ERR|BAD|INVALID|FAIL|DENIED|REFUSED|REJECT|TOO_)\w*|E[A-Z]{3,});?"
)
"""Matches `return -1`, `return EINVAL` or `return PARSE_ERR_SHORT`."""
REPORTS_ERROR = compile_lazily(
    r"[\w$@.>-]*(?i:errors|errs|problems|issues|violations)(\.(push|append|add)\(| << |\[\] = | = append\()"
    r"|return\s+(Promise\.reject|(Result\.)?([eE]rr(or)?|[fF]ail(ure)?))\("
    r"|return\s+[{\[].{0,3}\b((ok|valid|success)\W+[fF]alse|error\W+(\x22|\x27|\x60))"  # `return { ok: false }`
    r"|(\w+\.status|abort)\(4\d\d\b|http\.Error\("
    r"|goto (fail|err|bad|invalid)|(sys\.|process\.|os\.|System\.)?[eE]xit\([1-9]"
)
"""Matches the start of code that reports bad input without raising an error."""
_NEVER_TRUE = compile_lazily(r"\(*(false|False|0)\s*(\)*$|&&|and\b)|.*(&&|\band) (false|False|0)\)*$")
"""Matches a condition that has been switched off, such as `false && n < 0` or `n < 0 and False`."""
EMPTY_RETURN = compile_lazily(r"return\s+(?i:false|null|nil|none|nullptr|undefined);?")


_IMPLIED_WORDS = {
    r"(<=? ?0|> ?0|< ?1)\b(?!\.)": "positive",
    r"(<|>=) ?0\b(?!\.)": "negative",
    r"(?i)is_?int": "whole",
    r"(?i)\bqty\b": "quantity",
}
"""Maps a pattern for a condition to the word that prose would use for it, such as "negative" for `< 0`."""
_ERROR_NAME = compile_lazily(
    r"\b(\w+(?:Error|Exception)|Err[A-Z]\w+|[A-Z_]*ERR[A-Z_]+|(?<=Error::)[A-Z]\w+)\b"
)


"""Matches `ValueError`, Go's `ErrEmpty`, C's `PARSE_ERR_SHORT`, or the `Empty` in Rust's `Error::Empty`."""
_RAISED_CLASS = compile_lazily(
    r"(?:raise|fail|throw)[ (]+(?:new )?(?:\w*(?:\.|::|\\))*?([A-Z][a-z]\w*)(?=\.new\b|[\s(,;)]|$)"
)
"""Matches the class in `raise Shop::SoldOut, "..."` or `throw new SoldOut()`, whatever its name ends with."""


@dataclass(frozen=True, eq=False)
class Rejection:
    """A statement or a call by which a function rejects its input."""

    source: Source
    node: SgNode
    function: Definition
    branch: SgNode | None
    """The nearest `if` or other conditional around `node`, if its function has one there."""
    is_raised: bool
    """True if `node` raises an error in its language's usual way, and False if it returns a value such as -1."""

    alternative: SgNode | None = None
    """One part of a condition such as `a or b`, if this record stands for only that part."""

    @cached_property
    def condition(self) -> SgNode:
        """The condition that leads to the rejection. A call such as `require(n > 0)` is its own condition."""
        if self.alternative:
            return self.alternative
        return get_condition(self.branch) if self.branch else self.node

    @cached_property
    def shape(self) -> tuple[object, ...]:
        """The condition without its layout, quotes and comments."""
        return self.source.compute_shape(self.condition)

    @property
    def is_quiet(self) -> bool:
        """True for `return None` or `return false`, which are too weak to replace a raised error."""
        return bool(EMPTY_RETURN.fullmatch(self.node.text()))

    def is_same_as(self, new: "Rejection") -> bool:
        return self.shape == new.shape and not (self.is_raised and new.is_quiet)

    @cached_property
    def message(self) -> str:
        """The text of the error, without placeholders such as `{name}`, `%s` or `$name`."""
        texts = (value for value in self.source.list_literals(self.node) if isinstance(value, str))
        return re.sub(r"[#$]?\{.*?\}|%\w|\$\w+", "", " ".join(texts)).strip()

    @cached_property
    def stems(self) -> set[str]:
        """The starts of the meaningful words in the message and the condition, to be matched with prose."""
        return collect_stems(self.message or self.error_name or "") | self.condition_stems

    @cached_property
    def condition_stems(self) -> set[str]:
        condition = self.condition.text()
        implied = (words for pattern, words in _IMPLIED_WORDS.items() if re.search(pattern, condition))
        return collect_stems(" ".join((condition, *implied)))

    @cached_property
    def error_name(self) -> str | None:
        """The name of the error's class, constant or variant."""
        names = _ERROR_NAME.findall(re.sub(r'"[^"]*"', "", self.node.text()))
        if not names:
            raised = _RAISED_CLASS.match(self.node.text())
            return raised[1] if raised and raised[1] not in ("Error", "Exception") else None
        # The last name in Rust's `Err(ParseError::Empty)` is the one that tells errors apart.
        return str(names[-1] if "::" in self.node.text() else names[0])


def list_rejections(source: Source) -> Iterator[Rejection]:
    language = source.language
    raised = [*source.find(language.raises), *_find_reports(source)]
    # Of nested nodes that read as `return x`, such as a block and its only statement, take the innermost.
    returns = source.find({"regex": r"^return\s+\S+$", "not": {"has": {"regex": r"^return\s"}}})
    returned = [
        node for node in returns if ERROR_RETURN.fullmatch(node.text()) or EMPTY_RETURN.fullmatch(node.text())
    ]
    patterns = (pattern for pattern in language.handlers if pattern.name != "discards-error")
    handlers = {node for pattern in patterns for node in source.find(pattern.rule)}
    deciding_kinds = (*language.branches, *language.switches.values())
    for node, is_raised in (*zip(raised, repeat(True)), *zip(returned, repeat(False))):
        ancestors = list(list_ancestors_in_function(source, node))
        function = source.find_definition(get_line_number(node))
        # Skip a `raise` inside an error handler, because it passes an error on and does not reject input.
        if not function or not handlers.isdisjoint(ancestors) or source.is_in_test(node):
            continue
        branch = next((parent for parent in ancestors if parent.kind() in deciding_kinds), None)
        if branch and branch.kind() not in language.branches:
            branch = None
        if not branch or not _NEVER_TRUE.match(get_condition(branch).text()):
            yield Rejection(source, node, function, branch, is_raised)


def _find_reports(source: Source) -> Iterator[SgNode]:
    """Yield the code that reports bad input in some other way than its language's usual one."""
    start = {"regex": f"^({REPORTS_ERROR.pattern})"}
    for node in source.find({**start, "not": {"has": start}}):
        # The message may follow, as in `response.status(400).send("no name")`.
        chain = takewhile(
            lambda parent: parent.kind() in ("member_expression", "call_expression"), node.ancestors()
        )
        yield [node, *chain][-1]
    if source.language.grammar in ("python", "java"):
        yield from source.find_kinds(("assert_statement",))
