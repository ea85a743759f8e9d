"""These tests check that TOML that would take too long to parse is refused."""

import pytest

from shearpin.core import toml

KEY = "a." * 100_000 + "a"


@pytest.mark.parametrize(
    "line",
    [f"{KEY} = 1", f"[{KEY}]", f"[[{KEY}]]", f"b = {{{KEY} = 1}}", "\"a\" . 'b' ." * 20_000 + "c = 1"],
    ids=["key", "table", "list of tables", "inline table", "quoted"],
)
def test_a_key_with_too_many_parts_is_refused(line):
    with pytest.raises(ValueError, match=r"more than 100 parts \(at line 2\)"):
        toml.loads(f"x = '''it's'''\n{line}")


def test_a_number_that_could_not_be_printed_is_refused():
    with pytest.raises(ValueError, match="1,000 digits"):
        toml.loads("a = 0x" + "f" * 10_000)


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_full_stops_in_text_and_comments_are_no_key(quote):
    assert toml.loads(f"# {KEY}\nb = {quote}{KEY}{quote}") == {"b": KEY}


@pytest.mark.parametrize(
    "value", ["[" * 100_000, '"\\' * 100_000, '"""\\' * 50_000], ids=["[", "quote", "long"]
)
def test_a_broken_value_is_refused(value):
    with pytest.raises(ValueError):
        toml.loads(f"a = {value}")
