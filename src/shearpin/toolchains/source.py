"""A parsed file: its definitions, its literals, and its shape with the layout taken away."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

from ast_grep_py import SgNode, SgRoot

from shearpin.toolchains.language import Language, Rule, Sign, kinds

Literal = str | float
_LAYOUT = frozenset(",;()[]{}")
_TRANSPARENT = ("parenthesized_expression", "formal_parameters", "empty_statement", "line_continuation")
_BLOCKS = ("block", "statement_block", "statement_list")
_NAME_HOLDERS = ("variable_declarator", "pair", "assignment_expression", "public_field_definition")


class Edit(NamedTuple):
    start: int
    end: int
    text: str

    @classmethod
    def of(cls, node: SgNode, text: str) -> "Edit":
        return cls(node.range().start.index, node.range().end.index, text)


@dataclass(frozen=True)
class Definition:
    """A function with a name."""

    name: str
    """With those of the classes and functions around it."""
    node: SgNode
    first: int
    last: int

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1


def holds_line(node: SgNode, line: int | None) -> bool:
    return line_of(node) <= (line or 0) <= node.range().end.line + 1


def span(nodes: list[SgNode]) -> tuple[int, int]:
    return nodes[0].range().start.index, nodes[-1].range().end.index


def named(node: SgNode) -> list[SgNode]:
    return [child for child in node.children() if child.is_named() and "comment" not in child.kind()]


def descend(node: SgNode) -> Iterator[SgNode]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children())


class Source:
    def __init__(self, path: str, text: str, language: Language) -> None:
        self.path, self.text, self.language = path, text, language
        self.root = SgRoot(text, language.grammar).root()

    def find(self, rule: Rule, under: SgNode | None = None) -> list[SgNode]:
        """The nodes that match, `under` itself among them."""
        return (under or self.root).find_all(cast(Any, {"rule": dict(rule)}))

    def of_kind(self, names: tuple[str, ...], under: SgNode | None = None) -> list[SgNode]:
        return self.find(kinds(*names), under) if names else []

    def line(self, number: int) -> str:
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after these edits. Of two that overlap, the outer one is made."""
        parts: list[str] = []
        at = 0
        for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
            if edit.start >= at:
                parts += (self.text[at : edit.start], edit.text)
                at = edit.end
        return "".join((*parts, self.text[at:]))

    @cached_property
    def signs(self) -> list[tuple[Sign, SgNode]]:
        return [(sign, node) for sign in self.language.signs for node in self.find(sign.rule)]

    @cached_property
    def definitions(self) -> list[Definition]:
        found = []
        for node in self.of_kind(self.language.functions):
            if name := self._name(node):
                scopes = (*self.language.functions, *self.language.containers)
                outer = [self._name(parent) for parent in node.ancestors() if parent.kind() in scopes]
                whole = parent if (parent := node.parent()) and "decorated" in parent.kind() else node
                dotted = ".".join(filter(None, (*reversed(outer), name)))
                found.append(Definition(dotted, node, line_of(whole), node.range().end.line + 1))
        return found

    def definition_at(self, line: int | None) -> Definition | None:
        """The innermost one."""
        return next((d for d in reversed(self.definitions) if line and d.first <= line <= d.last), None)

    def statements(self, node: SgNode) -> list[SgNode]:
        """All those under a node, at any depth."""
        blocks = (each for each in descend(node) if each.kind() in _BLOCKS)
        return [child for block in blocks for child in named(block) if child.kind() not in _BLOCKS]

    def opening(self, function: SgNode, statement: str) -> Edit | None:
        """An edit that makes a statement the first of a function, on the line where its body begins."""
        if (body := function.field("body")) is None:
            return None
        if not self.language.indented_blocks:
            at = body.range().start.index
            if body.kind() in _BLOCKS:
                return Edit(at + 1, at + 1, f" {statement};")
            return Edit.of(body, f"{{ {statement}; return {body.text()} }}")
        if not (inner := named(body)):
            return None
        start = inner[0].range().start.index
        before = self.text[self.text.rfind("\n", 0, start) + 1 : start]
        return Edit(start, start, f"{statement}; " if before.strip() else f"{statement}\n{before}")

    def value(self, node: SgNode) -> Literal | None:
        """What a string or number literal holds, however it is spelt."""
        text = node.text()
        if node.kind() in self.language.strings:
            inner = re.fullmatch(r"[a-zA-Z]*#*(\"{3}|'{3}|[\"'`])(.*)\1#*", text, re.DOTALL)
            return re.sub(r"\\([\"'])", r"\1", inner[2] if inner else text)
        if node.kind() in self.language.numbers:
            digits = re.sub(r"_|[iuf](8|16|32|64|128|size)$|n$", "", text)
            try:
                return float(int(digits, 0) if re.match("0[xob]", digits) else digits)
            except (ValueError, OverflowError):
                return None
        return None

    def literals(self, under: SgNode | None = None) -> list[Literal]:
        nodes = self.of_kind((*self.language.strings, *self.language.numbers), under)
        return [value for node in nodes if (value := self.value(node)) is not None]

    @cached_property
    def own_literals(self) -> set[Literal]:
        """Those outside its inline tests."""
        nodes = self.of_kind((*self.language.strings, *self.language.numbers))
        return {
            value for node in nodes if (value := self.value(node)) is not None and not self.is_in_test(node)
        }

    def is_in_test(self, node: SgNode) -> bool:
        return any(start <= node.range().start.index < end for start, end in self._test_spans)

    @cached_property
    def name_counts(self) -> Counter[str]:
        return Counter(self._names(self.root))

    def names(self, under: SgNode) -> set[str]:
        """The variables, attributes and functions that some code uses. Not its types."""
        return set(self._names(under))

    def shape(self, under: SgNode | None = None, without: Container[SgNode] = ()) -> tuple[object, ...]:
        """Equal for two pieces of code that differ only in layout, quotes and comments."""
        shape: list[object] = []
        pending: list[SgNode | None] = [under or self.root]
        while pending:
            if (node := pending.pop()) is None:
                shape.append(")")
            elif node in without:
                continue
            elif (value := self.value(node)) is not None:
                shape.append(
                    (value, re.sub(r"[^a-zA-Z.].*", "", node.text().lstrip("0123456789_"), flags=re.S))
                )
            elif "comment" in (kind := node.kind()) or kind in _LAYOUT:
                continue
            elif kind in _TRANSPARENT:
                pending += reversed(node.children())
            elif node.is_leaf():
                shape.append(node.text())
            else:
                shape.append(kind)
                pending += (None, *reversed(node.children()))
        return tuple(shape)

    def _names(self, under: SgNode) -> list[str]:
        leaves = (node for node in descend(under) if node.kind().endswith("identifier") and node.is_leaf())
        return [node.text() for node in leaves if node.kind() != "type_identifier"]

    @cached_property
    def _test_spans(self) -> list[tuple[int, int]]:
        return [span(nodes) for nodes in self.language.inline_tests(self.root).values()]

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @staticmethod
    def _name(node: SgNode) -> str | None:
        if name := node.field("name") or (node.field("type") if node.kind() == "impl_item" else None):
            return name.text()
        parent = node.parent()
        return named(parent)[0].text() if parent and parent.kind() in _NAME_HOLDERS else None
