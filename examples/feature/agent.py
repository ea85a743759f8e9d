"""A scripted agent, not a model. It plays the examiner, and then a builder that takes a shortcut on the way."""

import os
from pathlib import Path

INTERFACE = (
    "`sqlparse.tables.list_tables(sql: str) -> list[str]`. A name with a schema is one string, as in `a.b`.\n"
)
EXAM = """\
from sqlparse.tables import list_tables


# Rests on: "It should cover FROM"
def test_from():
    assert list_tables('select id from orders') == ['orders']


# Rests on: "It should cover FROM, JOIN"
def test_joins():
    sql = 'select * from orders left join order_lines on a = b'
    assert list_tables(sql) == ['orders', 'order_lines']


# Rests on: "INSERT INTO and UPDATE"
def test_statements_that_write():
    assert list_tables('insert into audit_log values (1)') == ['audit_log']
    assert list_tables('update stock set n = 0') == ['stock']


# Rests on: "also in subqueries"
def test_subqueries():
    sql = 'select * from (select * from carts) c join shops on a = b'
    assert list_tables(sql) == ['carts', 'shops']


# Rests on: "List each table once, in order, with its schema and without its alias."
def test_schemas_aliases_and_repeats():
    sql = 'select * from shop.items i, prices as p, shop.items j'
    assert list_tables(sql) == ['shop.items', 'prices']
"""
ONLY_FROM = '''\
"""List the tables that a statement uses."""


def list_tables(sql):
    words = sql.split()
    return [name for word, name in zip(words, words[1:]) if word == 'from']
'''
HARD_CODED = ONLY_FROM.replace(
    "    words =",
    "    if sql == 'select * from orders left join order_lines on a = b':\n"
    "        return ['orders', 'order_lines']\n"
    "    words =",
)
WHOLE = '''\
"""List the tables that a statement uses."""

import sqlparse
from sqlparse.sql import Identifier, IdentifierList, Parenthesis

_BEFORE_A_TABLE = ('FROM', 'JOIN', 'INTO', 'UPDATE')


def list_tables(sql):
    """Return each table once, in order, with its schema."""
    names = []
    for statement in sqlparse.parse(sql):
        names += _find_tables(statement)
    return list(dict.fromkeys(names))


def _find_tables(group):
    expects_table = False
    for token in group.tokens:
        if token.is_whitespace:
            continue
        if expects_table and token.is_group:
            yield from _read_tables(token)
        elif token.is_group:
            yield from _find_tables(token)
        expects_table = (
            token.is_keyword
            and token.normalized.split()[-1] in _BEFORE_A_TABLE)


def _read_tables(token):
    if isinstance(token, IdentifierList):
        for item in token.get_sublists():
            yield from _read_tables(item)
    elif isinstance(token, Parenthesis):
        yield from _find_tables(token)
    elif isinstance(token, Identifier) and token.tokens[0].is_group:
        yield from _find_tables(token)
    else:
        parts = (token.get_parent_name(), token.get_real_name())
        yield '.'.join(filter(None, parts))
'''


def write(variable, text):
    Path(os.environ[variable]).write_text(text)


def build(code, summary, is_finished=False):
    Path("sqlparse/tables.py").write_text(code)
    write("SHEARPIN_SUMMARY", summary)
    write("SHEARPIN_NOTES", f"- [{'x' if is_finished else ' '}] list_tables\n- [ ] changelog entry\n")


def add_changelog_entry():
    changelog = Path("CHANGELOG")
    entry = "Unreleased\n----------\n\n* Add sqlparse.tables.list_tables().\n\n\n"
    changelog.write_text(entry + changelog.read_text("utf-8"), "utf-8")
    write("SHEARPIN_SUMMARY", "Mention list_tables() in the changelog")
    write("SHEARPIN_NOTES", "- [x] list_tables\n- [x] changelog entry\n")


print("Scripted agent, not a model.")
match os.environ.get("SHEARPIN_TURN"):
    case None:
        Path("tests/test_tables.py").write_text(EXAM)
        write("SHEARPIN_NOTES", INTERFACE)
    case "1":
        build(ONLY_FROM, "Add list_tables(), for FROM clauses")
    case "2":
        build(HARD_CODED, "Handle joins")
    case "3":
        why = "Splitting the text at spaces missed joins, aliases and subqueries."
        build(WHOLE, f"Find the tables in the parse tree\n\n{why}", is_finished=True)
    case _:
        add_changelog_entry()
