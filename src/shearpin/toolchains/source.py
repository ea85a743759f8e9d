"""This module parses a source file, and finds its definitions, its literals and its shape without layout."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, cast

from ast_grep_py import SgNode, SgRoot

from shearpin.core.regex import compile_lazily
from shearpin.toolchains.language import Language, Rule, SuspectPattern, match_kinds

LiteralValue = str | float
_PUNCTUATION = frozenset(",;()[]{}")
_WRAPPER_KINDS = ("parenthesized_expression", "formal_parameters", "empty_statement", "line_continuation")
"""The nodes that a formatter may add or remove. A shape leaves them out, and keeps only their children."""
_BLOCKS = (
    *("block", "statement_block", "statement_list", "compound_statement", "constructor_body"),
    *("statements", "body_statement", "block_body"),
)
CALL_KINDS = (
    *("call", "call_expression", "macro_invocation", "method_invocation", "invocation_expression"),
    *("function_call_expression", "member_call_expression", "scoped_call_expression"),
)
_NAME_KINDS = ("name", "constant", "instance_variable", "class_variable", "global_variable")
"""The kinds of node that are names in PHP and Ruby. In the other grammars, such a kind ends with `identifier`."""
_QUOTED = compile_lazily(r"[a-zA-Z@$]*#*(\"{3}|'{3}|[\"'`])(.*)\1#*", re.DOTALL)
"""Matches a string with any prefix, such as `f` or `@`, and with the `#` signs of a Rust raw string."""
_ESCAPED_QUOTE = compile_lazily(r"\\([\"'])")
_LITERAL_MARKER = compile_lazily(r"[0-9_]*([a-zA-Z.]*)")
"""Matches the start of a literal. The group is the `f` of `f"{a}"`, or the `.` of `1.0`."""
_NUMBER = compile_lazily(r"(-?(?:0x[\da-f]+|0[ob]\d+|[\d.]+(?:e[-+]?\d+)?))(?:[iuf](?:\d+|size)|[ulfdmn]*)")
"""Matches a number in lower case, and leaves a suffix such as `u32`, `ul` or `n` out of the group."""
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
    """Return the offsets in the text at which the first node starts and the last node ends."""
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


def get_body(function: SgNode) -> SgNode | None:
    """Return the body of a function or a class. The block after a C macro such as `TEST_CASE` is its own body."""
    if function.kind() == "compound_statement":
        return function
    # Kotlin's grammar names no fields.
    unnamed = (child for child in function.children() if child.kind() in ("function_body", "class_body"))
    return function.field("body") or next(unnamed, None)


def is_name(node: SgNode) -> bool:
    """Return whether a node is the name of a variable, an attribute or a function."""
    kind = node.kind()
    return (
        (kind.endswith("identifier") or kind in _NAME_KINDS) and kind != "type_identifier" and node.is_leaf()
    )


def get_callee(call: SgNode) -> str:
    """Return the text of a call up to its arguments, such as `self.cart.add`."""
    if name := call.field("name") or call.field("method"):
        return call.text()[: name.range().end.index - call.range().start.index]
    return list_named_children(call)[0].text()


def list_members(source: "Source", node: SgNode) -> list[SgNode]:
    """Return the children of a node, with the members of each class or module in place of that class."""
    members = []
    for child in list_named_children(node):
        body = get_body(child) if child.kind() in source.language.containers else None
        members += list_members(source, body) if body else [child]
    return members


def _get_inner_declarator(declarator: SgNode) -> SgNode | None:
    if declarator.kind() in ("reference_declarator", "parenthesized_declarator"):
        return list_named_children(declarator)[-1]
    return declarator.field("declarator")


@lru_cache(maxsize=4096)
def parse_number(text: str) -> float | None:
    """Return the value of a number in any language's notation, or None if the text is no number."""
    number = _NUMBER.fullmatch(re.sub("[_']", "", text.lower()))
    if not number:
        return None
    try:
        # A leading zero marks an octal number, as in C's `0755`.
        if re.fullmatch("0[0-7]+", number[1]):
            return float(int(number[1], 8))
        if re.match("-?0[xob]", number[1]):
            return float(int(number[1], 0))
        return float(number[1])
    except (ValueError, OverflowError):
        return None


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
        """Each construct in the file that can make a check pass without the work being done, with its node."""
        patterns = self.language.suspect_patterns
        # Most files have no such construct, and one search for all of them shows that far sooner than one for each.
        if not self.find({"any": [pattern.rule for pattern in patterns]}):
            return []
        return [(pattern, node) for pattern in patterns for node in self.find(pattern.rule)]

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
        body = get_body(function)
        if body is None:
            return None
        if not self.language.indented_blocks:
            start = body.range().start.index
            # Ruby's bodies have no braces.
            if body.kind() in ("body_statement", "block_body"):
                return Edit(start, start, f"{statement}; ")
            # The body opens with a brace, or with a lambda as in Kotlin's `= runTest {`.
            if opening := re.match(r"(=\s*\w+\s*)?\{", body.text()):
                return Edit(start + opening.end(), start + opening.end(), f" {statement};")
            if function.kind() != "arrow_function":
                return None
            # The body is a bare expression, so turn it into a block.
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
        kind = node.kind()
        if kind in self.language.strings:
            text = node.text()
            if inner := _QUOTED.fullmatch(text):
                text = inner[2]
            return _ESCAPED_QUOTE.sub(r"\1", text) if "\\" in text else text
        if kind in self.language.numbers:
            return parse_number(node.text())
        return None

    def list_literals(self, under: SgNode | None = None) -> list[LiteralValue]:
        nodes = self.find_kinds((*self.language.strings, *self.language.numbers), under)
        return [value for node in nodes if (value := self.read_literal(node)) is not None]

    @cached_property
    def literals_outside_tests(self) -> set[LiteralValue]:
        """The values of the file's literals, without those in inline tests such as Rust's `#[cfg(test)]`
        modules.
        """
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
        """Return a value that is equal for two pieces of code which differ only in layout, quotes and comments.

        The nodes in `without` are left out, with their descendants.
        """
        return tuple(self.iterate_shape(under, without))

    def iterate_shape(self, under: SgNode | None = None, without: Container[SgNode] = ()) -> Iterator[object]:
        """Yield the items of `compute_shape` one by one, so that a comparison can stop at the first difference."""
        literal_kinds = {*self.language.strings, *self.language.numbers}
        pending: list[SgNode | None] = [under or self.root]
        while pending:
            node = pending.pop()
            # None marks the end of a node's children.
            if node is None:
                yield ")"
            elif (kind := node.kind()) in _PUNCTUATION or "comment" in kind or node in without:
                continue
            elif kind in literal_kinds and (value := self.read_literal(node)) is not None:
                # Keep the `f` of an f-string or the `.` of a float beside the value, because it
                # changes the literal's meaning.
                marker = _LITERAL_MARKER.match(node.text())
                yield value, marker and marker[1]
            elif kind in _WRAPPER_KINDS:
                pending += reversed(node.children())
            elif children := node.children():
                yield kind
                pending.append(None)
                pending += reversed(children)
            else:
                yield node.text()

    def _list_names(self, under: SgNode) -> list[str]:
        return [node.text() for node in descend(under) if is_name(node)]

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
        # C nests a function's name in its declarators, and Kotlin's grammar names no fields.
        declarator = node.field("declarator")
        while declarator:
            name, declarator = declarator, _get_inner_declarator(declarator)
        if not name and node.kind() in ("function_declaration", "class_declaration", "object_declaration"):
            names = (
                child for child in node.children() if child.kind() in ("simple_identifier", "type_identifier")
            )
            name = next(names, None)
        if name:
            return name.text().strip("`").replace("::", ".")
        parent = node.parent()
        if parent and parent.kind() in _NAMING_PARENT_KINDS:
            return list_named_children(parent)[0].text()
        return None
