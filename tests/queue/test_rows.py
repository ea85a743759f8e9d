"""These tests read and rewrite Markdown tables as people really type them."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from shearpin.core.errors import UsageError
from shearpin.queue.markdown_table import escape_cell
from shearpin.queue.rows import RowText, parse_queue

HEAD = "| Problem | Check | State | Result |\n| --- | --- | --- | --- |\n"


def rows(text):
    return [
        (row.wording.goal, row.wording.parse_commands(), row.state) for row in parse_queue(text, "T.md").rows
    ]


def marked(text):
    table = parse_queue(text, "T.md")
    return table.render_with([(row, "running", "R") for row in table.rows])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("| P | `c` | todo | |", "| P | `c` | running | R |"),
        ("| P | `c` | TODO       |      |  ", "| P | `c` | running    | R    |  "),
        ("|P|`c`|**To do**||", "|P|`c`|running| R |"),
        ("|\tP\t|\t`c`\t|\ttodo\t|\t|", "|\tP\t|\t`c`\t|\trunning\t| R |"),
        ("| P | `c` |", "| P | `c` | running | R |"),
        ("| P | `c`", "| P | `c` | running | R"),
        ("P | `c` | todo |", "P | `c` | running | R |"),
        ("P | c | - | old ", "P | c | running | R "),
        ("  | P | c | todo | | |", "  | P | c | running | R | |"),
    ],
)
def test_a_row_however_it_is_typed(before, after):
    assert rows(HEAD + before) == [("P", ["c"], "todo")]
    assert marked(HEAD + before) == HEAD + after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "| **STATE** | Owner | `problem` | _Result:_ | Check (optional) |\n|:-:|-|--:|-|-|\n| | me | P | | c |",
            "| running | me | P | R | c |",
        ),
        ("Tasks: | Problem | Check | State |\n|-|-|-|\n| P | c | |", "| P | c | running |"),
        ("State | Problem | Check\n--- | --- | ---\n     | P | c", "running | P | c"),
        ("\ufeffProblem | Check | State\r-|-|-\rP | c | todo", "P | c | running"),
        (
            "- A list\n\n    | Problem | Check | State |\n    |-|-|-|\n    | P | c | |",
            "    | P | c | running |",
        ),
    ],
)
def test_columns_however_they_are_headed(before, after):
    assert rows(before) == [("P", ["c"], "todo")]
    assert marked(before).splitlines() == [*before.splitlines()[:-1], after]


@pytest.mark.parametrize(
    ("cells", "goal", "commands"),
    [
        (r"a \| b | `x \| y`", "a | b", ["x | y"]),
        ("`a|b` is wrong | `x | y || z`", "`a|b` is wrong", ["x | y || z"]),
        ("a ` is lost | `./x`", "a ` is lost", ["./x"]),
        ("it won`t go |`x`", "it won`t go", ["x"]),
        ("one<br>two | `` test `cat n` = 0 ``", "one\ntwo", ["test `cat n` = 0"]),
        ("P | `x`<br>`y`, `z`", "P", ["x", "y", "z"]),
        ("P | n/a", "P", []),
        ("P | \u2014", "P", []),
    ],
)
def test_pipes_and_backticks(cells, goal, commands):
    assert rows(f"{HEAD}| {cells} | todo | |") == [(goal, commands, "todo")]


def test_words_around_a_command_are_never_given_to_the_shell():
    with pytest.raises(UsageError, match="just the command"):
        RowText("P", "`pytest` should pass").parse_commands()


def test_only_the_tables_that_a_reader_sees_as_the_queue_count():
    hidden = f"{HEAD}| no | | | |\n"
    text = (
        f"# T | U\n\n```md\n{hidden}```\n~~~~\n~~~\n{hidden}~~~~\n<!--\n{hidden}-->\n\n"
        + "".join(f"    {line}\n" for line in hidden.splitlines())
        + "\n| Name | State |\n|-|-|\n| no | todo |\n\nSome words.\n"
        + f"{HEAD}| one |\n<!-- | no | -->\n|---|---|\n| | | | |\n| two |\n## no | no\n{HEAD}| three |\nThe end.\n"
    )
    assert [goal for goal, _, _ in rows(text)] == ["one", "two", "three"]


def test_a_doubtful_row_is_never_open_and_is_remarked_on():
    table = parse_queue(
        f"{HEAD}| P | a || b | todo | |\n| Q | | blocked |\n| R | | \u2705 |\n\n| S | | todo | |", "T.md"
    )
    assert [row.state for row in table.rows] == ["blocked", "\u2705"]
    assert [remark[:6] for remark in table.remarks] == ["T.md:3", "T.md:4", "T.md:5", "T.md:7"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("", "T.md has no queue"), ("\n| Problem | Status |\n|-|-|", "T.md:2: this table has no State column")],
)
def test_a_document_without_a_queue(text, expected):
    with pytest.raises(UsageError, match=expected):
        parse_queue(text, "T.md")


_PIECES = [*"|\\`*_[]()<>&~$!#\n\r\x1b a", "http://x.y", "www.x.y", "<!--", "&amp;", "\u2028", "\u202e"]
nasty = st.lists(st.sampled_from(_PIECES), max_size=12).map("".join)


@settings(max_examples=100)
@given(nasty)
def test_a_result_renders_as_its_own_words_in_its_own_cell(words):
    table = parse_queue("| Result | Problem | State |\n|-|-|-|\n|x| a ` b |todo|\n", "T.md")
    text = table.render_with([(table.rows[0], "running", escape_cell(f"R {words}", 500))])
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    cells = [token.children for token in tokens if token.type == "inline"][3:]
    assert [[child.type for child in cell] for cell in cells] == [["text"]] * 3
    assert [cell[0].content for cell in cells[1:]] == ["a ` b", "running"]
    assert "://" not in text.replace("\\://", "")
    assert rows(text) == [("a ` b", [], "running")]
    if not set(words) & set("\x1b\u202e"):
        assert cells[0][0].content == " ".join(f"R {words}".replace("`", "'").split())


@st.composite
def documents(draw):
    """The text, with `{}` for each cell that may change, and what those cells hold."""
    order = draw(st.permutations(["Problem", "Check", "State", "Result", "Owner"]))
    end, pad = draw(st.sampled_from(["\n", "\r\n", "\r"])), st.sampled_from(["", " ", "   ", "\t"])
    words = st.sampled_from(["x", "é 漢", r"a \| b", "`a | b`", "**b**", "a\u2028b", "a\x0cb"])
    lines = ["Above | it", "", "|" + "|".join(order) + "|", "|-" * 5 + "|"]
    count = draw(st.integers(1, 3))
    for _ in range(count):
        cells = [
            "{}" if name in ("State", "Result") else draw(pad) + draw(words) + draw(pad) for name in order
        ]
        lines.append("|" + "|".join(cells) + "|" + draw(pad))
    old = [draw(pad) + draw(st.sampled_from(["", "todo"])) + draw(pad) for _ in range(2 * count)]
    return draw(st.sampled_from(["", "\ufeff"])) + end.join(lines) + draw(st.sampled_from(["", end])), old


@settings(max_examples=60)
@given(documents())
def test_nothing_changes_but_the_two_cells(document):
    frame, old = document
    text = marked(frame.format(*old))
    assert re.fullmatch(r"[ \t]*(running|R)[ \t]*".join(map(re.escape, frame.split("{}"))), text)
    assert {(row.state, row.result) for row in parse_queue(text, "T.md").rows} == {("running", "R")}
    assert marked(text) == text


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000"])
@pytest.mark.parametrize("check", ["`pytest -k tax`", "pytest -k tax"])
def test_special_spaces_read_like_plain_ones(space, check):
    clean = f"{HEAD}| Mend the tax | {check} | to do | |\n| Old one | | needs human | |\n| New | | | |\n"
    assert rows(clean.replace(" ", space)) == rows(clean)
    assert [state for *_, state in rows(marked(clean.replace(" ", space)))] == ["running"] * 3


@pytest.mark.parametrize("invisible", ["\u200b", "\x1b[32m", "\u2060 "])
def test_invisible_text_around_a_row_does_not_shift_its_cells(invisible):
    document = f"{HEAD}{invisible}| a | ls | todo | |{invisible}\n"
    assert rows(document) == [("a", ["ls"], "todo")]
    table = parse_queue(document, "TASKS.md")
    assert rows(table.render_with([(table.rows[0], "running", "")])) == [("a", ["ls"], "running")]


def test_spaces_that_are_invisible_or_written_as_html():
    assert rows(f"{HEAD}| a | \u200b`ls\u200b x` | \u200b | |") == [("a", ["ls x"], "todo")]
    assert rows(f"{HEAD}| a&nbsp;b | ls&nbsp;x | needs&nbsp;human | |") == [("a b", ["ls x"], "needs human")]
    assert rows(f"{HEAD}| &nbsp; | &nbsp; | &nbsp; | |") == []
