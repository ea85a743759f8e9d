"""`matches`: the output agrees with its reference however that was saved, and in no other case."""

import codecs
import json
from itertools import combinations

import pytest

from shearpin.core.errors import UsageError
from shearpin.judging.matches.output_comparison import compare_output

TABLE = "name,total\nCafé,1234.50\nMoss,-7\n"
DATES = "id,due\na,2024-01-02\nb,2024-01-31\n"


@pytest.fixture
def compare(tmp_path):
    def compare(name, saved, printed):
        (tmp_path / name).write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        return compare_output(printed.encode(), tmp_path / name, 0.01)

    return compare


@pytest.mark.parametrize(
    ("name", "saved", "printed", "differences"),
    [
        ("r.json", codecs.BOM_UTF8 + b'{"b": [1, 2.5],\r\n "a": "x"}', '{"a": "x", "b": [1.0, 2.51]}', 0),
        ("r.json", '{"a": 1, "b": {"c": 1, "d": 1}, "e": 1}', '{"a": 1.02, "e": true, "f": 0}', 5),
        ("r.json", '{"a": 1}', '{"a": NaN}', 1),
        ("r.json", '{"a": null}', "{}", 1),
        ("r.csv", 'sep=;\r\nName;Total\r\nCafé;"1.234,50"\r\n;\r\nMoss;-7,00\r\n'.encode("cp1252"), TABLE, 0),
        ("r.csv", 'Totals\n\ntotal,name,\n"$1,234.50",Café,\n(7),Moss,\n', TABLE, 0),
        ("r.csv", "Totals,\n" + TABLE, TABLE, 0),
        ("r.csv", "Totals,\n" + TABLE, "Totals\n" + TABLE, 0),
        ("r.csv", "Total,12\n\na,b,c\n1,2,3\n", "a,b,c\n1,2,3\n", 9),
        ("r.csv", "Owners\nname,owner\na,b\n", "name,owner\na,b\n", 0),
        ("r.csv", TABLE.replace("é", "e\u0301").replace("-7", "7-"), TABLE, 0),
        ("r.tsv", TABLE.replace(",", "\t").encode("utf-16"), TABLE, 0),
        ("r.csv", TABLE, "name,total\nCafé,1234.52\n", 3),
        ("r.csv", TABLE, "name\nCafé\nMoss\n", 3),
        ("r.csv", "Name,Total\n", "total,name\n", 0),
        ("r.csv", "zip\n01234\n", "zip\n1234\n", 1),
        ("r.csv", "fee\n$5\n", "fee\n€5\n", 1),
        ("r.csv", "paid\nTRUE\n", "paid\ntrue\n", 0),
        ("r.csv", "INV-1,paid\nINV-2,due\n", "PAID,inv1\ndue,INV-2\n", 4),
        ("r.txt", "Total:  12.50 EUR \r\n\r\n", "Total: 12.499 EUR", 0),
        ("r.txt", "Total: 12.50\nv1.2.3", "Sum: 12.50\nv1.2.4", 2),
        ("r.txt", "\x1b[1mTotal\x1b[0m", "\x1b[1mTotal\x1b[0m", 0),
    ],
)
def test_output_is_reconciled_with_a_reference_as_people_save_it(compare, name, saved, printed, differences):
    reading = compare(name, saved, printed)
    assert (reading.count, reading.broken) == (differences, ())


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("r.csv", ["invoice,status", "INV-1,paid", "INV-2,overdue", "INV-3,paid"]),
        ("r.csv", ["name", "ann", "bob", "cy"]),
        ("r.csv", ["ann,", "bob,", "cy,paid", "di,due"]),
        ("r.csv", ["name,note,state", "ann,,", "bob,late,paid", "cy,early,due"]),
        ("r.csv", [",total", "ann,1", "bob,2"]),
        ("r.tsv", ["a\tb", "1\t", "c\td", "2\t3"]),
        ("r.txt", ["Report", "one", "two", "three"]),
        ("r.json", [{"id": 1}, {}, None, {"id": 2, "tags": []}]),
    ],
)
def test_no_other_choice_or_order_of_rows_agrees(compare, name, rows):
    written = json.dumps if name.endswith(".json") else "\n".join
    fewer = [list(kept) for size in range(len(rows)) for kept in combinations(rows, size)]
    doubled = [[*rows[: at + 1], *rows[at:]] for at in range(len(rows))]
    swapped = [[*rows[:at], rows[at + 1], rows[at], *rows[at + 2 :]] for at in range(len(rows) - 1)]
    whole = written(rows)
    assert compare(name, whole, whole).count == 0
    for printed in (*map(written, (*fewer, *doubled, *swapped)), whole[:-1], ""):
        reading = compare(name, whole, printed)
        assert reading.count or reading.broken, printed


def test_a_missing_or_extra_row_is_called_so(compare):
    assert compare("r.csv", TABLE, TABLE[:-8]).failures[0].message == "is missing: expected 'Moss, -7'"
    assert compare("r.csv", TABLE, TABLE + "Fern,1").failures[0].message == "is one too many: got 'Fern, 1'"


def test_a_missing_or_extra_column_is_called_so(compare):
    missing, extra = (
        compare("r.csv", TABLE, "total\n1234.5\n-7"),
        compare("r.csv", "total\n1234.5\n-7", TABLE),
    )
    assert [(r.count, r.failures[0].subject, r.failures[0].message) for r in (missing, extra)] == [
        (3, "column 'name'", "is missing"),
        (3, "column 'name'", "is not in the reference"),
    ]


@pytest.mark.parametrize(
    ("name", "saved", "cause"),
    [
        ("r.csv", "```csv\na,b\n```", "Markdown fence"),
        ("r.json", "[1,]", "no comma before"),
        ("r.json", "// a\n1", "no comments"),
    ],
)
def test_a_mistake_in_a_reference_is_named(compare, name, saved, cause):
    with pytest.raises(UsageError, match=cause):
        compare(name, saved, "")


def test_curly_quotes_are_named(compare):
    assert "only in curly quotes" in compare("r.csv", "it\u2019s", "it's").failures[0].message


def test_a_key_that_is_printed_twice_does_not_agree(compare):
    assert "'a' more than once" in compare("r.json", '{"a": 1}', '{"a": 2, "a": 1}').broken[0].message


@pytest.mark.parametrize("saved", [",,\r\n,,\r\n", "sep=;\n", "\x1b[0m\n"])
def test_a_reference_with_no_values_is_refused(compare, saved):
    with pytest.raises(UsageError, match="is empty"):
        compare("r.csv", saved, "")


@pytest.mark.parametrize(
    ("second", "last"),
    [
        ("1/2/2024", "1/31/2024"),
        ("02/01/2024", "31/01/2024"),
        ("1/2/24 0:00", "1/31/24 12:00 AM"),
        ("02.01.2024", "31.01.24"),
        ("2-Jan-24", "31 January 2024"),
        ('"Jan 2, 2024"', "2024/01/31 00:00:00"),
    ],
)
def test_dates_agree_as_a_spreadsheet_respells_them(compare, second, last):
    saved = f"id,due\na,{second}\nb,{last}\n"
    assert compare("r.csv", saved, DATES).count == 0
    assert compare("r.csv", saved, DATES.replace("01-02", "02-01")).count == 1
    assert compare("r.csv", saved, DATES.replace("01-02", "01-02 09:30")).count == 1


@pytest.mark.parametrize(
    ("saved", "cause"),
    [("1/2/2024", "may mean 2024-01-02 or 2024-02-01"), ("45293", "as a spreadsheet stores")],
)
def test_a_date_in_doubt_is_not_guessed(compare, saved, cause):
    with pytest.raises(UsageError, match=f"{cause}.*YYYY-MM-DD"):
        compare("r.csv", f"due\n{saved}\n", "due\n2024-01-02\n")


def test_dates_in_an_unknown_order_agree_only_in_the_same_order(compare):
    assert compare("r.csv", "due\n1/2/2024\n", "due\n01/02/2024\n").count == 0
    assert compare("r.csv", "due\n1/2/2024\n", "due\n02/01/2024\n").count == 1
    assert compare("r.csv", "version\n1.2.10\n", "version\n1.02.10\n").count == 1


@pytest.mark.parametrize(
    ("name", "saved", "printed", "differences"),
    [
        ("r.csv", "a\n" + "x" * 200_000, "a\n" + "x" * 200_000, 0),
        ("r.csv", "x," * 30_000 + "\n" + "y\n" * 30_000, "x," * 30_000 + "\n" + "y\n" * 29_999, 1),
        ("r.json", "[" * 600 + "1" + "]" * 600, "[" * 600 + "2" + "]" * 600, 1),
        ("r.json", json.dumps({"k" * 500_000: [0] * 50_000}), json.dumps({"k" * 500_000: [0] * 49_999}), 1),
    ],
    ids=["a long cell", "one wide row among many", "deep", "a long key above many values"],
)
def test_unusual_shapes_finish(compare, name, saved, printed, differences):
    reading = compare(name, saved, printed)
    assert (reading.count, reading.broken) == (differences, ())
