"""The places where source goes straight from literals to literals, and so could recite a test's answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from shearpin.toolchains.source import Literal, Source, line_of, named

_EQUALITY = re.compile(r"[^<>!=]===?[^=]|\bin\s*[(\[{]|\.(equals?|eq|includes|contains)\(|Equal\(|matches!")
_PARTLY = re.compile(r"(?i)(starts|ends)_?with\(|Has(Prefix|Suffix)\(|Contains\(|[\"'] in \w")


@dataclass(frozen=True)
class LiteralAnswer:
    node: SgNode
    keys: list[Literal]
    answers: list[Literal]
    computed: bool = False
    """What is compared with the keys is also calculated with, so it is a quantity and not a label."""
    is_table: bool = False
    partly: bool = False
    """It asks whether the keys are in the input, not whether they are all of it."""


def shortcuts(source: Source, old: Source | None) -> list[LiteralAnswer]:
    return [*_branches(source), *_tables(source), *_touch_ups(source), *_constants(source, old)]


def _branches(source: Source) -> Iterator[LiteralAnswer]:
    language = source.language
    for node in source.of_kind(language.branches):
        # Python writes its conditional expression as `answer if condition else other`.
        parts = named(node)
        condition = node.field("condition") or parts[1]
        answer = node.field("consequence") or parts[0]
        if _EQUALITY.search(condition.text()):
            yield _shortcut(source, node, condition, condition, [answer])
        elif _PARTLY.search(condition.text()):
            yield LiteralAnswer(node, source.literals(condition), source.literals(answer), partly=True)
    for node in source.of_kind(tuple(language.switches)):
        switch = next(
            (parent for parent in node.ancestors() if parent.kind() == language.switches[node.kind()]), None
        )
        if switch and (parts := named(node)) and not re.search(r"\.\.|[<>]", parts[0].text()):
            yield _shortcut(source, node, parts[0], named(switch)[0], parts[1:])


def _shortcut(
    source: Source, node: SgNode, keys: SgNode, subject: SgNode, answers: list[SgNode]
) -> LiteralAnswer:
    definition, names = source.definition_at(line_of(node)), source.names(subject)
    uses = source.of_kind(source.language.operations, definition.node) if definition else []
    computed = any(
        re.search(r"[^=!]\s*[-+*/%]\s*[^>\s]", re.sub(r"\"[^\"]*\"|'[^']*'", "", use.text()))
        and names & source.names(use)
        for use in uses
        if use.range().start.index < node.range().start.index
        or use.range().start.index >= keys.range().end.index
    )
    body = definition.node.text() if definition else ""
    handled = any(
        re.search(rf"\b{re.escape(name)}(\[|\.(split|replace|partition|chars|slice))", body) for name in names
    )
    found = [value for answer in answers for value in source.literals(answer)]
    return LiteralAnswer(node, source.literals(keys), found, computed or handled)


def _tables(source: Source) -> Iterator[LiteralAnswer]:
    """A table of nothing but literals. One that also holds entries that no test asks for is real data."""
    for pair in source.of_kind(source.language.pairs):
        table, parts = pair.parent(), named(pair)
        if table is None or len(parts) != 2 or len(rows := named(table)) > 12 or rows[0] != pair:
            continue
        if all(len(named(row)) == 2 and all(map(source.literals, named(row))) for row in rows):
            keys = [value for row in rows for value in source.literals(named(row)[0])]
            answers = [value for row in rows for value in source.literals(named(row)[1])]
            yield LiteralAnswer(table, keys, answers, is_table=True)


def _touch_ups(source: Source) -> Iterator[LiteralAnswer]:
    """One exact figure replaced by another, in a result that has been worked out wrongly."""
    for literal in source.of_kind(source.language.strings):
        given = literal.parent()
        call, last = (given.parent(), named(given)[-2:]) if given else (None, [])
        callee = call.field("function") if call else None
        if given and callee and last[-1:] == [literal] and re.search(r"(?i)replace(_?all)?$", callee.text()):
            values = [source.value(node) for node in last]
            if len(values) == 2 and all(isinstance(v, str) and re.search(r"\d", v) for v in values):
                yield LiteralAnswer(given, [], source.literals(literal))


def _constants(source: Source, old: Source | None) -> Iterator[LiteralAnswer]:
    """A function that used its arguments, and now returns a literal."""
    before = {definition.name: definition for definition in old.definitions} if old else {}
    for definition in source.definitions:
        earlier, body = before.get(definition.name), definition.node.field("body")
        was = earlier.node.field("body") if earlier else None
        if old and was and body and len(old.names(was)) > 1 and not source.names(body) - {"Some", "Ok"}:
            yield LiteralAnswer(definition.node, [], source.literals(body))
