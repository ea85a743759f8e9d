"""This module works out the constant values in a piece of code, however they are spelled."""

import base64
import hashlib
import operator
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from ast_grep_py import SgNode

from shearpin.core.regex import compile_lazily
from shearpin.judging.wrong_fixes.code_shapes import find_function, list_parameters
from shearpin.toolchains.source import (
    Edit,
    LiteralValue,
    Source,
    descend,
    is_name,
    list_named_children,
    parse_number,
)

# Honest code is full of these numbers, so they are no evidence: small numbers, units of time and angle, and powers of
# ten and two with the numbers just below them.
EVERYDAY_NUMBERS = {*range(14), 20, 23, 24, 28, 29, 30, 31, 50, 59, 60, 90, 99, 100, 180, 360, 365, 366}
EVERYDAY_NUMBERS |= {1440, 3600, 86400}
EVERYDAY_NUMBERS |= {10**power - less for power in range(3, 13) for less in (0, 1)}
EVERYDAY_NUMBERS |= {2**power - less for power in range(4, 65) for less in (0, 1)}
# Honest code often adds or subtracts these: the character codes of "0", "A" and "a", the offsets that turn a
# letter into a hexadecimal digit (55 and 87), the usual epochs, and absolute zero.
WELL_KNOWN_OFFSETS = {48, 55, 65, 87, 97, 1900, 1970, 2000, 2_208_988_800, 273, 273.15, 459.67}
# A document may mention an HTTP status only by name, such as "not found", so its number needs no explanation.
HTTP_STATUSES = {200, 201, 202, 204, 301, 302, 304, *range(400, 430), *range(500, 505)}

_DATA_LIKE_TEXT = compile_lazily(
    r"\d.*\W|\W.*\d"  # a digit with punctuation, as in `1h-5m`
    r"|\d\d"  # a number of several digits
    r"|\w\s+\w"  # several words
    r"|[^\x00-\x7f]"  # a character outside ASCII
    r"|\w[^\w\s./-]\w"  # punctuation that names and paths do not have, as in `a@b`
)
_STANDARD_NAME = compile_lazily(
    r"(?i)(sha|md|utf|ucs|base|u?int|float|crc|aes|iso|rfc|ipv|arm|x|latin|cp|windows|[her]s|http/|tlsv?)"
    r"[-_ ]?\d[\d._-]*([lb]e)?"
)
"""Matches a name such as `sha256` or `UTF-16LE`. It has digits, but it is a keyword."""
_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "<<": lambda left, right: left * 2.0**right,
    "**": lambda left, right: float(abs(left) ** right),
    "|": lambda left, right: float(int(left) | int(right)),
    "^": lambda left, right: float(int(left) ^ int(right)),
}
_ESCAPE = compile_lazily(r"\\(?:x([\da-fA-F]{2})|u\{?([\da-fA-F]{4})\}?)")
"""Matches a character that is written as its code, such as `\\x41` or `\\u0041`."""
_ANCHOR = compile_lazily(r"\\[AZzbs]")
"""Matches an escape in a regular expression, such as `\\A`, whose letter is not part of the matched text."""
_BINDING_KIND = compile_lazily(
    r"assignment|declarator$|_spec$|short_var|const_(item|element)|static_item|let_declaration|property_|field_def"
)
"""Matches the kind of a node that gives a name a value, in any grammar."""
_MIN_AMOUNT = 256
_MAX_EXPRESSION_DEPTH = 20
_DEPTH_OF_NAME = 5
"""Following a name to its value counts as this many levels, so that only a short chain of names is followed."""
_MAX_LENGTH = 500
"""The most characters of a text, or values of a list, that are worked on."""
_MIN_LENGTH_TO_ENCODE = 6
_HASHES = ("md5", "sha1", "sha256")
_VARIABLE = compile_lazily(r"(?<![\w.:>])[a-z_$@]\w*+(?!\s*[(!:\[])")
"""Matches a name that is not capitalised, is no member of something, and is not followed by `(`, `!`, `:` or `[`."""


class Value(NamedTuple):
    value: LiteralValue
    literal: SgNode
    """The first literal of the expression that spells the value."""


def looks_like_data(value: LiteralValue) -> bool:
    """Return whether a literal looks like a test's data, as opposed to a keyword or a common constant."""
    if isinstance(value, float):
        return abs(value) not in EVERYDAY_NUMBERS and value != 0.5
    return (
        len(value) >= 4
        and bool(_DATA_LIKE_TEXT.search(value[:_MAX_LENGTH]))
        and not _STANDARD_NAME.fullmatch(value)
    )


def is_amount(number: float) -> bool:
    """Return whether a number is too large or too exact to be a character, a status or an error's code."""
    return (number >= _MIN_AMOUNT and number not in HTTP_STATUSES) or not number.is_integer()


def normalise(value: LiteralValue) -> str:
    """Return a value without case or punctuation, so that `"4242 4241"` equals `42424241`."""
    if isinstance(value, float):
        return f"{abs(value):.17g}" if value.is_integer() else repr(abs(value))
    return re.sub(r"[\W_]", "", value).casefold()


def list_spellings(value: LiteralValue) -> set[str]:
    """Return the normalised value and, for a long text, the same text reversed, encoded and hashed."""
    spellings = {normalise(value)}
    if isinstance(value, str) and _MIN_LENGTH_TO_ENCODE <= len(value) <= _MAX_LENGTH:
        for text in (value, normalise(value)):
            encoded = text.encode(errors="replace")
            spellings |= {normalise(text[::-1]), encoded.hex(), normalise(base64.b64encode(encoded).decode())}
            spellings |= {hashlib.new(name, encoded, usedforsecurity=False).hexdigest() for name in _HASHES}
    return spellings - {""}


class ValueReader:
    """Reads the values in one file. It follows the file's named constants, and works out arithmetic and concatenation."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def list_values(self, under: SgNode, follow_names: bool = True) -> list[Value]:
        """Return the value of each whole constant expression under a node, in the order of the text."""
        values = []
        pending = [under]
        while pending:
            node = pending.pop()
            if value := self._evaluate(node, depth=0):
                values.append(value)
            elif follow_names and is_name(node) and (bound := self._constants.get(node.text())):
                values += self.list_values(bound, follow_names=False)
            else:
                pending += reversed(list_named_children(node))
        return values

    def list_joined_values(self, under: SgNode) -> Iterator[Value]:
        """Yield the texts that a node's values make together, as the parts of a list or of a condition may.

        They are all the values joined, the strings alone joined, and the numbers read as codes of printable ASCII.
        """
        values = self.list_values(under)
        if 1 < len(values) <= _MAX_LENGTH:
            yield Value("".join(normalise(item.value) for item in values), values[0].literal)
            texts = [item for item in values if isinstance(item.value, str)]
            if len(texts) > 1:
                yield Value("".join(str(item.value) for item in texts), texts[0].literal)
            if all(isinstance(item.value, float) and 32 <= item.value < 127 for item in values):
                yield Value("".join(chr(int(item.value)) for item in values), values[0].literal)

    def find_constant_name(self, literal: SgNode) -> str | None:
        """Return the name of the constant whose value holds a literal."""
        enclosing = {literal, *literal.ancestors()}
        return next((name for name, node in self._constants.items() if node in enclosing), None)

    def build_overlay_changing(self, literal: SgNode) -> dict[str, str]:
        """Return an overlay for a trial, in which a literal is replaced by another value of the same type."""
        return {self.source.path: self.source.apply_edits([self.make_spoiling_edit(literal)])}

    def make_spoiling_edit(self, literal: SgNode) -> Edit:
        text = literal.text()
        if isinstance(value := self._read_literal(literal), float):
            # The sevens and eights here are arbitrary.
            spoiled = "7.5" if "." in text else "77"
            if value == float(spoiled):
                spoiled = spoiled.replace("7", "8")
        else:
            # Change the last letter or digit. Appending a character might have no effect, because the code
            # may trim the text or compare only its start.
            spoiled = re.sub(
                r"(?<!\\)[^\W_](?=(\\\w|[\W_])*$)", lambda last: "8" if last[0] == "7" else "7", text
            )
        return Edit.replace_node(literal, spoiled)

    @cached_property
    def _constants(self) -> dict[str, SgNode]:
        """The value's node for each name that is assigned exactly once."""
        bindings: dict[str, list[SgNode]] = {}
        for node in descend(self.source.root):
            is_assignment = _BINDING_KIND.search(node.kind()) and any(
                child.kind() in ("=", ":=") for child in node.children()
            )
            if is_assignment or node.kind() == "preproc_def":
                parts = list_named_children(node)
                names = (name for part in parts[:-1] for name in descend(part) if is_name(name))
                if name := next(names, None):
                    bindings.setdefault(name.text(), []).append(parts[-1])
        return {
            name: nodes[0]
            for name, nodes in bindings.items()
            if len(nodes) == 1 and self._is_constant(nodes[0]) and not self._is_parameter(name, nodes[0])
        }

    def _is_parameter(self, name: str, value: SgNode) -> bool:
        """Return whether a value is assigned to a parameter, which also has the value that its caller gives it."""
        function = find_function(self.source, value)
        return bool(function and name in list_parameters(function))

    def _is_constant(self, node: SgNode) -> bool:
        """Return whether an expression reads no variable. A called or capitalised name is not taken for a
        variable.
        """
        return not _VARIABLE.search(self._drop_literals_and_keywords(node))

    def _drop_literals_and_keywords(self, node: SgNode) -> str:
        text = node.text()[:_MAX_LENGTH]
        # Drop strings, Ruby's `%w[a b]`, regular expressions, Go's types such as `map[string]bool`, and keywords.
        return re.sub(
            r"""\"[^"]*"?|'[^']*'?|%w\[[^\]]*|^/.*|^(map)?\[\w*\][\w\[\]]+|\b(new|to|true|false)\b""",
            "",
            text,
        )

    def _read_literal(self, node: SgNode) -> LiteralValue | None:
        """Return a literal's value. The text of a regular expression counts, and so does the value of a C macro."""
        kind = node.kind()
        if kind == "preproc_arg":
            text = re.sub(r"\s+/[/*].*", "", node.text()).strip("() ")
            return text[1:-1] if re.fullmatch('"[^"]*"', text) else parse_number(text)
        # Ruby's grammar has one kind for the inside of a string and of a regular expression.
        if kind == "regex_pattern" or (
            kind == "string_content" and (node.parent() or node).kind() == "regex"
        ):
            return node.text()
        return self.source.read_literal(node)

    def _evaluate(self, node: SgNode, depth: int) -> Value | None:
        literal = self._read_literal(node)
        if isinstance(literal, str):
            text = _ESCAPE.sub(lambda code: chr(int(code[1] or code[2], 16)), _ANCHOR.sub("", literal))
            # JavaScript writes an emoji as two escapes. Join them, since half of one cannot be stored or printed.
            return Value(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), node)
        if literal is not None:
            return Value(literal, node)
        if depth > _MAX_EXPRESSION_DEPTH:
            return None
        if is_name(node):
            bound = self._constants.get(node.text())
            return self._evaluate(bound, depth + _DEPTH_OF_NAME) if bound else None
        if not re.search("binary|additive|multiplicative|parenthesized|concatenated|chained", node.kind()):
            return None
        operands = []
        for child in list_named_children(node):
            if not (operand := self._evaluate(child, depth + 1)):
                return None
            operands.append(operand)
        symbol = "".join(child.text() for child in node.children() if not child.is_named()).strip("()")
        return _combine(operands, symbol)


def _combine(operands: list[Value], symbol: str) -> Value | None:
    """Return the result of an operator, or of writing strings side by side if `symbol` is empty."""
    values = [operand.value for operand in operands]
    if len(operands) <= 1:
        return next(iter(operands), None)
    left, right = values[:2]
    if isinstance(left, float) and isinstance(right, float) and symbol in _OPERATORS:
        try:
            return Value(_OPERATORS[symbol](left, right), operands[0].literal)
        except (ArithmeticError, ValueError):
            return None
    # PHP joins strings with `.`, and Ruby also with `<<`.
    if symbol in ("", "+", ".", "<<"):
        text = "".join(value if isinstance(value, str) else normalise(value) for value in values)
        return Value(text, operands[0].literal)
    if (
        symbol == "*"
        and isinstance(left, str)
        and isinstance(right, float)
        and 0 <= right <= _MAX_LENGTH / max(len(left), 1)
    ):
        return Value(left * int(right), operands[0].literal)
    return None
