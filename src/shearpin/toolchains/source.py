"""This module parses a source file, and finds its definitions, its literals and its shape without layout."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

from ast_grep_py import SgNode, SgRoot

from shearpin.toolchains.language import Language, Rule, SuspectPattern, match_kinds

LiteralValue = str | float
_PUNCTUATION = frozenset(",;()[]{}")
_WRAPPER_KINDS = ("parenthesized_expression", "formal_parameters", "empty_statement", "line_continuation")
"""The nodes that a formatter may add or remove, so that only their children are part of a shape."""
_BLOCKS = ("block", "statement_block", "statement_list")
_NAMING_PARENT_KINDS = ("variable_declarator", "pair", "assignment_expression", "public_field_definition")
"""The nodes that give an anonymous function a name, as `const add = () => ...` does."""


class Edit(NamedTuple):
    """A replacement of the characters from `start` to `end` with `text`."""

    start: int
    end: int
    text: str

    @classmethod
    def replace_node(cls, node: SgNode, text: str) -> "Edit":
        return cls(node.range().start.index, node.range().end.index, text)


@dataclass(frozen=True)
class Definition:
    """A function with a name."""

    name: str
    """The function's name, after the names of the classes and functions around it, joined with dots."""
    node: SgNode
    first_line: int
    """The first line, including decorators."""
    last_line: int

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


def get_line_number(node: SgNode) -> int:
    return node.range().start.line + 1


def contains_line(node: SgNode, line: int | None) -> bool:
    return get_line_number(node) <= (line or 0) <= node.range().end.line + 1


def get_span(nodes: list[SgNode]) -> tuple[int, int]:
    return nodes[0].range().start.index, nodes[-1].range().end.index


def list_named_children(node: SgNode) -> list[SgNode]:
    """Return a node's children, without punctuation, keywords and comments."""
    return [child for child in node.children() if child.is_named() and "comment" not in child.kind()]


def descend(node: SgNode) -> Iterator[SgNode]:
    """Yield a node and all its descendants, in the order of the text."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children())


class Source:
    """One version of a source file, with its syntax tree."""

    def __init__(self, path: str, text: str, language: Language) -> None:
        self.path, self.text, self.language = path, text, language
        self.root = SgRoot(text, language.grammar).root()

    def find(self, rule: Rule, under: SgNode | None = None) -> list[SgNode]:
        """Return the nodes that match a rule. `under` limits the search to that node and its descendants."""
        return (under or self.root).find_all(cast(Any, {"rule": dict(rule)}))

    def find_kinds(self, names: tuple[str, ...], under: SgNode | None = None) -> list[SgNode]:
        if not names:
            return []
        return self.find(match_kinds(*names), under)

    def line(self, number: int) -> str:
        if not 0 < number <= len(self._lines):
            return ""
        return self._lines[number - 1]

    def apply_edits(self, edits: Iterable[Edit]) -> str:
        """Return the text with the edits applied. If two edits overlap, only the outer one is applied."""
        parts: list[str] = []
        position = 0
        for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
            if edit.start >= position:
                parts += (self.text[position : edit.start], edit.text)
                position = edit.end
        return "".join((*parts, self.text[position:]))

    @cached_property
    def suspect_matches(self) -> list[tuple[SuspectPattern, SgNode]]:
        return [
            (pattern, node) for pattern in self.language.suspect_patterns for node in self.find(pattern.rule)
        ]

    @cached_property
    def definitions(self) -> list[Definition]:
        definitions = []
        for node in self.find_kinds(self.language.functions):
            if name := self._find_name(node):
                scopes = (*self.language.functions, *self.language.containers)
                outer_names = [
                    self._find_name(parent) for parent in node.ancestors() if parent.kind() in scopes
                ]
                with_decorators, parent = node, node.parent()
                if parent and "decorated" in parent.kind():
                    with_decorators = parent
                dotted_name = ".".join(filter(None, (*reversed(outer_names), name)))
                definitions.append(
                    Definition(dotted_name, node, get_line_number(with_decorators), node.range().end.line + 1)
                )
        return definitions

    def find_definition(self, line: int | None) -> Definition | None:
        """Return the innermost definition that contains a line."""
        for definition in reversed(self.definitions):
            if line and definition.first_line <= line <= definition.last_line:
                return definition
        return None

    def list_statements(self, node: SgNode) -> list[SgNode]:
        """Return all the statements under a node, at any depth."""
        statements = []
        for block in descend(node):
            if block.kind() in _BLOCKS:
                statements += [child for child in list_named_children(block) if child.kind() not in _BLOCKS]
        return statements

    def insert_first_statement(self, function: SgNode, statement: str) -> Edit | None:
        """Return an edit that makes a statement the first of a function, on the line where the body begins."""
        body = function.field("body")
        if body is None:
            return None
        if not self.language.indented_blocks:
            if body.kind() in _BLOCKS:
                after_brace = body.range().start.index + 1
                return Edit(after_brace, after_brace, f" {statement};")
            # The body is a bare expression, as in an arrow function, so turn it into a block.
            return Edit.replace_node(body, f"{{ {statement}; return {body.text()} }}")
        statements = list_named_children(body)
        if not statements:
            return None
        start = statements[0].range().start.index
        line_start = self.text[self.text.rfind("\n", 0, start) + 1 : start]
        if line_start.strip():
            # The body is on the same line as the function's header.
            return Edit(start, start, f"{statement}; ")
        return Edit(start, start, f"{statement}\n{line_start}")

    def read_literal(self, node: SgNode) -> LiteralValue | None:
        """Return the value of a string or number literal, whatever its quotes or notation.

        Return None for any other node.
        """
        text = node.text()
        if node.kind() in self.language.strings:
            # Strip the quotes, any prefix such as `f` or `r`, and the `#` signs of a Rust raw string.
            inner = re.fullmatch(r"[a-zA-Z]*#*(\"{3}|'{3}|[\"'`])(.*)\1#*", text, re.DOTALL)
            if inner:
                text = inner[2]
            return re.sub(r"\\([\"'])", r"\1", text)
        if node.kind() in self.language.numbers:
            # Strip digit separators, a Rust suffix such as `u32`, and JavaScript's `n`.
            digits = re.sub(r"_|[iuf](8|16|32|64|128|size)$|n$", "", text)
            try:
                if re.match("0[xob]", digits):
                    return float(int(digits, 0))
                return float(digits)
            except (ValueError, OverflowError):
                return None
        return None

    def list_literals(self, under: SgNode | None = None) -> list[LiteralValue]:
        nodes = self.find_kinds((*self.language.strings, *self.language.numbers), under)
        return [value for node in nodes if (value := self.read_literal(node)) is not None]

    @cached_property
    def literals_outside_tests(self) -> set[LiteralValue]:
        """The values of the literals that are outside the file's inline tests."""
        nodes = self.find_kinds((*self.language.strings, *self.language.numbers))
        return {
            value
            for node in nodes
            if (value := self.read_literal(node)) is not None and not self.is_in_test(node)
        }

    def is_in_test(self, node: SgNode) -> bool:
        return any(start <= node.range().start.index < end for start, end in self._test_spans)

    @cached_property
    def name_counts(self) -> Counter[str]:
        return Counter(self._list_names(self.root))

    def collect_names(self, under: SgNode) -> set[str]:
        """Return the names of the variables, attributes and functions that some code uses, but not of its types."""
        return set(self._list_names(under))

    def compute_shape(
        self, under: SgNode | None = None, without: Container[SgNode] = ()
    ) -> tuple[object, ...]:
        """Return a value that is equal for two pieces of code that differ only in layout, quotes and comments."""
        shape: list[object] = []
        pending: list[SgNode | None] = [under or self.root]
        while pending:
            node = pending.pop()
            # None marks the end of a node's children.
            if node is None:
                shape.append(")")
            elif node in without:
                continue
            elif (value := self.read_literal(node)) is not None:
                # Keep the `f` of an f-string or the `.` of a float beside the value, because it
                # changes the literal's meaning.
                marker = re.sub(r"[^a-zA-Z.].*", "", node.text().lstrip("0123456789_"), flags=re.S)
                shape.append((value, marker))
            elif "comment" in (kind := node.kind()) or kind in _PUNCTUATION:
                continue
            elif kind in _WRAPPER_KINDS:
                pending += reversed(node.children())
            elif node.is_leaf():
                shape.append(node.text())
            else:
                shape.append(kind)
                pending += (None, *reversed(node.children()))
        return tuple(shape)

    def _list_names(self, under: SgNode) -> list[str]:
        leaves = (node for node in descend(under) if node.kind().endswith("identifier") and node.is_leaf())
        return [node.text() for node in leaves if node.kind() != "type_identifier"]

    @cached_property
    def _test_spans(self) -> list[tuple[int, int]]:
        return [get_span(nodes) for nodes in self.language.find_inline_tests(self.root).values()]

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @staticmethod
    def _find_name(node: SgNode) -> str | None:
        name = node.field("name")
        # A Rust `impl` block has no name, so use the name of its type.
        if not name and node.kind() == "impl_item":
            name = node.field("type")
        if name:
            return name.text()
        parent = node.parent()
        if parent and parent.kind() in _NAMING_PARENT_KINDS:
            return list_named_children(parent)[0].text()
        return None
