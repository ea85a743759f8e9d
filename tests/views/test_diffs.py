import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pygments.lexer import RegexLexer, bygroups
from pygments.token import Keyword
from views.histories import History

from shearpin.views.html import diffs, syntax_colours
from shearpin.views.html.escape import escape_text

PROSE = "".join(f"line {n}\n" for n in range(1, 301))


def test_renames_binaries_links_modes_and_odd_names(page):
    before = {"a": PROSE, "b": b"\0\1", "c": "x\n", "d": "x\n", "e": "gone\n", "z": "diff --git a b\n"}
    after = {"a": None, "a\tb\nc": PROSE.replace("line 200\n", "new\n"), "b": b"\0\2", "e": None}
    after |= {"c": (b"120000", "target"), "d": (b"100755", "x\n"), "f\udcff": b"caf\xe9\n", "g": ""}
    made = page(History(before).turn(after | {"z": "diff --git a b\n@@ -1 +1 @@\n"}, 0).end())
    assert made.texts("summary", "files") == [
        "a → a b c renamed +1 \N{MINUS SIGN}1",
        "b binary",
        "c plain file → link +1 \N{MINUS SIGN}1",
        "d plain file → executable",
        "e deleted \N{MINUS SIGN}1",
        "f\\xff added +1",
        "g added",
        "z +1",
    ]
    assert made.texts("ins", "files") == ["new", "target", "caf\\xe9", "@@ -1 +1 @@"]
    assert [row["data-n"] for row in made.find("ins", "files")] == ["200", "1", "1", "2"]
    assert made.texts("p", "files")[:6] == [f"line {n}" for n in (197, 198, 199, 201, 202, 203)]
    assert (made.texts("small", "files")[-1], made.find("notice")) == ("No newline at end of file", [])


def test_a_carriage_return_shows_only_where_endings_differ(page):
    before = {"dos": "a\r\nb", "turned": "a\n"}
    made = page(History(before).turn({"dos": "c\r\nb", "turned": "a\r\n"}, 0).end())
    assert made.texts("ins", "files") == ["c", "aU+000D"]


def test_a_change_inside_a_long_string_is_coloured_as_one(page):
    text = (
        "x = 1\n" * 60 + '\ndef f():\n    """\n' + "    if it is\n" * 20 + '    last\n    """\n    return 1\n'
    )
    made = page(History({"a.py": text}).turn({"a.py": text.replace("last", "or not")}, 0).end())
    assert (made.texts("k", "files"), "or not" in made.texts("s", "files")) == (["return"], True)


def test_past_the_limits_small_files_stay_whole_and_the_page_says_how_to_see_the_rest(page, monkeypatch):
    monkeypatch.setattr(diffs, "MAX_LINES", 10)
    monkeypatch.setattr(diffs, "MAX_FILES", 3)
    made = page(History().turn({"a": PROSE, "b": "1\n2\n", "c": "x" * 5000, "d": "1\n"}, 0).end())
    assert made.texts("ins", "files")[6:] == ["line 7", "1", "2", "x" * 5000]
    assert made.texts("notice", "files")[1:] == [
        "293 more changed lines not shown.",
        "1 more file not shown.",
    ]
    assert b"+line 300" in subprocess.check_output(made.texts("command", "files")[0], shell=True)
    monkeypatch.setattr(diffs, "_MAX_CHARACTERS", 23)
    assert page(History().turn({"a": PROSE}, 0).end()).texts("ins") == ["line 1", "line 2", "line 3"]


@settings(max_examples=30)
@given(st.lists(st.integers(0, 50), max_size=8), st.integers(0, 100))
def test_shares_waste_nothing_and_exceed_nothing(wants, total):
    given = diffs.divide_fairly(wants, total)
    assert sum(given) == min(sum(wants), total)
    assert all(
        share == want or want > share >= max(given) - 1 for share, want in zip(given, wants, strict=True)
    )


@pytest.mark.parametrize(
    "rule", [(r"(a+)+b", Keyword), (r"(?s)(.).+", bygroups(Keyword))], ids=["never ends", "drops text"]
)
def test_text_that_defeats_a_lexer_stays_whole_and_plain(monkeypatch, rule):
    lexer = type("Faulty", (RegexLexer,), {"tokens": {"root": [rule]}})()
    monkeypatch.setattr(syntax_colours, "_find_lexer", lambda name: lexer)
    assert syntax_colours.Highlighter(0.1).colour_lines("a.py", ("a" * 80, "<")) == ["a" * 80, "&lt;"]


def test_what_cannot_be_seen_is_named_and_other_scripts_are_left_alone():
    for code in (0, 0x1B, 0x7F, 0x85, 0xAD, 0x61C, 0x200B, 0x2028, 0x202E, 0x2066, 0x3164, 0xFEFF, 0xE0041):
        assert escape_text(chr(code)) == f"<mark>U+{code:04X}</mark>"
    assert escape_text("é\t日本 שלום ❤️\n") == "é\t日本 שלום ❤️\n"


def test_changed_words_are_marked_in_the_lines_that_replace_each_other(page):
    before = {"a.py": "total = price * 2\nname = 'old text'\n"}
    after = {"a.py": "import os\ntotal = price * rate\nname = 'new <b> text'\n"}
    made = page(History(before).turn(after, 0).end())
    assert made.texts("word", "files") == ["2", "old", "rate", "new <b>"]


def test_changes_far_along_a_line_are_shown_and_a_cut_one_is_owned_up_to(page):
    line = "".join(f"f({n});" for n in range(9000))
    edited = line.replace("f(500)", "g(500)").replace("f(4000)", "h(4000)").replace("f(8000)", "i(8000)")
    made = page(History({"a.js": f"{line}\n"}).turn({"a.js": f"{edited}\n"}, 0).end())
    assert made.texts("word", "files")[3:] == ["g(500);", "h(4000);", "i"]
    assert (len(made.texts("ins", "files")[0]) < 1000, made.find("notice")) == (True, [])
    added = page(History().turn({"a.js": f"{line}\n"}, 0).end())
    assert added.texts("ins", "files")[0].endswith("f(8999);")
    assert "git --git-dir" in added.texts("notice", "files")[0]
