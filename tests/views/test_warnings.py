"""A reviewer gets from each warning to its lines, and to the turn that brought it."""

import pytest
from click.testing import CliRunner
from project import FIX
from views.histories import History, Page, verdict

from shearpin.cli.report import command
from shearpin.core import events as ev
from shearpin.core.findings import Finding
from shearpin.judging.edited_lines import find_edited_lines

TESTS = "from it import a\n" + "".join(f"\n\ndef test_{n}():\n    assert a({n}) == {n}\n" for n in range(12))


def warn(path, line=None, rule="suspect"):
    return Finding(rule=rule, severity="warning", path=path, line=line, message=f"see {path}")


def follow(made, number=1):
    """Returns the text that a warning's first link leads to."""
    return made.text(made.find("a", f"warning-{number}")[0]["href"][1:])


def test_an_edited_test_shows_each_changed_assertion_and_names_the_turns_that_changed_them(page):
    first = TESTS.replace("import a", "import a, b").replace("== 9", "> 0")
    second = "import os\n\n" + first
    third = second.replace("a(5) == 5", "a(5)")
    doubt = warn("test_it.py", 1, "test-edited")
    history = History({"test_it.py": TESTS}).turn({"test_it.py": first}, 4, "kept", doubt)
    history.turn({"test_it.py": second}, 3, "kept", doubt).turn({"test_it.py": ""}, 9, "reverted")
    history.turn({"test_it.py": third}, 2, "kept", doubt).turn({"it.py": "\n"}, 0, "kept", doubt)
    made = page(run := history.end())

    changed = ["assert a(5) == 5", "assert a(5)", "assert a(9) == 9", "assert a(9) > 0"]
    assert made.texts("cited", "warnings") == made.texts("cited", "files") == changed
    assert "import" not in made.text("warnings")
    assert (follow(made), made.texts("a", "warning-1")[1:]) == ("assert a(5)", ["turn 1", "turn 4"])
    assert made.text("tally") == "1 warning 0 refusals"
    terminal = CliRunner().invoke(command, [run]).output
    assert "PASSED  all checks pass  (1 warning, 0 refusals)" in terminal
    assert "[test-edited] from turn 1, turn 4" in terminal


@pytest.mark.parametrize(
    ("path", "old", "new", "lines"),
    [
        (
            "a.test.js",
            "it('a', () => {\n  f();\n  expect(g()).toBe(1);\n});\n",
            ("toBe(1)", "toBeDefined()"),
            [3],
        ),
        ("test_a.py", "def test_a():\n    assert f(\n        1,\n    ) == 2\n", ("== 2", "> 0"), [4]),
        ("test_a.py", "def test_a():\n    x = 1\n    assert f(x)\n", ("x = 1", "x = 0"), [2]),
    ],
)
def test_the_edited_line_is_the_one_that_differs(path, old, new, lines):
    (edit,) = find_edited_lines(path, old, old.replace(*new))
    assert (edit.old, edit.new) == (lines, lines)


def test_every_warning_has_its_own_excerpt_and_link_and_marks_its_file(page):
    text = "".join(f"line {n}\n" for n in range(1, 61))
    doubts = [warn("z.txt", n) for n in range(1, 61)]
    assert verdict(0, *doubts).abridge().findings == tuple(doubts)
    made = page(History().turn({"a.txt": "a\n", "z.txt": text}, 0, "kept", *doubts).end())
    assert made.texts("cited", "warnings") == [follow(made, n) for n in range(1, 61)] == text.splitlines()
    assert made.texts("li", "index") == ["a.txt +1", "z.txt 60 warnings +60"]
    assert made.texts("summary", "file-2") == ["z.txt added 60 warnings +60"]
    assert [each["id"] for each in made.find("warned")] == ["file-2"]


def test_a_warning_about_unchanged_deleted_or_renamed_lines_leads_to_them_too(page):
    text = "".join(f"line {n}\n" for n in range(1, 401))
    history = History({"a": text, "b": "same\n", "gone": "lost\n", "ruff.toml": "x = 1\ny = 2\nz = 3\n"})
    history.turn({"a": text + "end\n", "gone": None, "c": text.upper()}, 3)
    history.turn(
        {"ruff.toml": "x = 1\nz = 3\n", "c": None, "d": "0\n" + text.upper()}, 2, "kept", warn("b", 1)
    )
    doubts = [warn("a", 350), warn("a", 2), warn("b", 1), warn("gone"), warn("d", 8)]
    made = page(history.turn({"e": "\n"}, 0, "kept", *doubts, warn("ruff.toml", 2, "harness-changed")).end())
    lines = ["line 350", "line 2", "same", "lost", "LINE 7", "y = 2"]
    assert made.texts("cited", "warnings") == lines
    assert all(line in follow(made, number) for number, line in enumerate(lines, 1))
    assert [made.texts("a", f"warning-{n}")[1] for n in range(1, 7)] == [
        f"turn {n}" for n in (3, 3, 2, 1, 1, 2)
    ]


def test_after_an_exam_is_adopted_a_warning_shows_what_changed_since(page):
    history = History().turn({"test_it.py": TESTS}, 0)
    history.turn(
        {"test_it.py": TESTS.replace("== 7", "> 0")}, 0, "kept", warn("test_it.py", 1, "test-edited")
    )
    history.save()
    snapshot = history.folder.load_state().snapshot(1)
    with history.folder.journal.open("a") as journal:
        journal.write(ev.ExamAdopted(turn=1, snapshot=snapshot, tests={}).model_dump_json() + "\n")
    made = page(history.folder.id)
    assert made.texts("cited", "warnings") == ["assert a(7) == 7", "assert a(7) > 0"]
    assert follow(made) == "assert a(7) > 0"


def test_tests_and_settings_lead_the_index_and_the_diff(page):
    files = dict.fromkeys(
        ("a.py", "pyproject.toml", "src/b.test.ts", "tests/x.json", ".github/workflows/ci.yml"), "1\n"
    )
    made = page(History().turn(files, 0).end())
    order = ["src/b.test.ts", "tests/x.json", ".github/workflows/ci.yml", "pyproject.toml", "a.py"]
    assert (made.texts("h3", "index"), made.texts("a", "index")) == (
        ["Tests", "Settings", "Other files"],
        order,
    )
    assert [made.texts("path", link["href"][1:])[0] for link in made.find("a", "index")] == order
    assert [row["data-file"] for row in made.find("ins", "files")] == order


def test_a_real_run_stores_the_audits_warnings_and_points_at_the_changed_assertion(python):
    tests = (python.root / "test_calc.py").read_text()
    spec = 'goal = "Fix it"\ndone = "pytest -q"\ncontext = ["notes.md"]\n'
    extra = "\n\ndef test_sum():\n    assert sum([1, 2]) == 3\n"
    python.commit(
        {"test_calc.py": tests + extra, "loop.toml": spec, "notes.md": "Read `src/lost.py` first.\n"}
    )
    edit = "sed -i -e '1i import os' -e 's/sum(.1, 2.) == 3/sum([2, 1]) == 3/' test_calc.py"
    run = python.shearpin("run", "--agent-cmd", f"{FIX}; {edit}", "--json")
    (finding,) = run.json["turns"][0]["findings"]
    assert (finding["rule"], finding["line"]) == ("test-edited", (tests + extra).count("\n") + 1)

    (python.root / "notes.md").unlink()
    made = Page(python.shearpin("report", "--html", "-").out)
    assert made.texts("rule", "warnings") == ["test-edited", "stale-context"]
    assert made.texts("cited", "warnings")[1:] == ["assert sum([2, 1]) == 3", "Read `src/lost.py` first."]
    assert "[stale-context] from the audit" in python.shearpin("report").out
    audit_warnings = python.shearpin("report", "--json").json["audit_warnings"]
    assert "stale-context" in [warning["rule"] for warning in audit_warnings]
