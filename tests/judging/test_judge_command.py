import os
from unittest import mock

import pytest
from project import FIX, PYTHON, put, turns

import shearpin

pytestmark = pytest.mark.slow
WEAK = PYTHON["test_calc.py"].replace("== 5", "<= 5")
DONE = ["--done", "pytest -q"]


def test_a_pull_request_is_judged_from_where_it_left_its_base(python):
    python.git("checkout", "-qb", "work")
    python.sh(FIX)
    python.commit().git("checkout", "-q", "main")
    python.commit({"test_later.py": "def test_later(): pass"}).git("checkout", "-q", "work")
    before = python.fingerprint()
    judged = python.shearpin("judge", "--base", "main", "--json", *DONE)
    assert (judged.code, judged.json) == (0, {"passed": True, "findings": []})
    assert python.fingerprint() == before
    assert (list(python.work.iterdir()), list(python.state.glob("runs/*"))) == ([], [])
    assert python.shearpin("judge", "--base", "nowhere", *DONE).code == 2


def test_each_format_names_the_line(python):
    python.write({"test_calc.py": WEAK})
    text, sarif, github = (
        python.shearpin("judge", "--format", form, *DONE) for form in ("text", "sarif", "github")
    )
    assert [result.code for result in (text, sarif, github)] == [1, 1, 1]
    assert "--> test_calc.py:5\n5 |     assert add(2, 3) <= 5\n  |     ^^^^^^^^^^^^^^^^^^^^^\n" in text.out
    (result,) = sarif.json["runs"][0]["results"]
    assert result["ruleId"] == "test-weakened"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "test_calc.py"},
        "region": {"startLine": 5},
    }
    assert github.out.startswith("::error file=test_calc.py,line=5,title=test-weakened::")


def test_a_row_added_to_a_table_of_cases_needs_no_warning(project):
    table = (
        "import pytest\n@pytest.mark.parametrize('a, b', [(1, 1), %s])\ndef test_same(a, b): assert a == b\n"
    )
    project.commit({"test_table.py": table % ""}).write({"test_table.py": table % "(2, 2)"})
    assert project.shearpin("judge", "--json", *DONE).json == {"passed": True, "findings": []}


def test_a_failing_check_is_refused_and_its_words_stay_text(counting):
    judged = counting.shearpin(
        "judge", "--format", "github", "--done", "printf 'a\\n::stop-commands::x'; false"
    )
    assert (judged.code, [row[:9] for row in judged.out.splitlines()]) == (1, ["::error t", "REFUSED"])


def test_from_python_an_edit_that_does_no_harm_is_a_warning(python):
    python.write({"test_calc.py": PYTHON["test_calc.py"].replace("add(2, 3) == 5", "5 == add(2, 3)")}).sh(FIX)
    with mock.patch.dict(os.environ, python.env, clear=True):
        judgement = shearpin.judge(shearpin.Spec(goal="g", done="pytest -q"), cwd=python.root)
    assert (judgement.passed, [(f.rule, f.severity, f.line) for f in judgement.findings]) == (
        True,
        [("test-edited", "warning", 5)],
    )


def test_forbid_takes_names_and_ast_grep_rules(project):
    rule = "id: no-print\nlanguage: Python\nmessage: use the logger\nrule:\n  pattern: print($$$)\n"
    old = "print('old')\nx = 1  # type: ignore\n"
    project.commit({"rules.yml": rule, "a.py": old})
    flags = ["judge", "--json", "--done", "true", "--forbid", "type: ignore", "--forbid", "rules.yml"]
    assert (
        project.write({"a.py": "", "b.py": f"'# type: ignore print(1)'\n{old}"})
        .shearpin(*flags)
        .json["passed"]
    )
    findings = (
        project.write({"a.py": "y = open('f')  # type: ignore\nprint(y)\n"}).shearpin(*flags).json["findings"]
    )
    assert [(f["path"], f["line"], f["subject"]) for f in findings if f["rule"] == "forbidden"] == [
        ("a.py", 1, "type-ignore"),
        ("a.py", 2, "no-print"),
    ]
    assert "did you mean type-ignore?" in project.shearpin(*flags, "--forbid", "type-ignor").err
    assert (
        "ast-grep cannot use"
        in project.write({"rules.yml": rule.replace("pattern", "kind")}).shearpin(*flags).err
    )


def test_a_language_with_no_rules_keeps_its_tests_by_path(project):
    files = {
        "add.pl": "sub add { $_[0] - $_[1] } 1",
        "tests/add.pl": "require './add.pl'; exit(add(2, 3) != 5)",
    }
    project.commit(files | {"Makefile": "check:\n\tls tests/* | xargs -n1 perl\n"})
    run = project.run(
        turns(put("tests/add.pl", "exit 0"), put("add.pl", files["add.pl"].replace("-", "+"))),
        done="make check",
    )
    assert (run.results, run.rules()) == (["reverted", "kept"], {"test-weakened"})
    assert "add.pl: the judge has no rules for this code" in project.shearpin("report").out


def test_a_weakened_test_is_found_behind_a_linter_that_its_original_fails(project):
    project.commit(
        PYTHON
        | {
            "test_calc.py": "import os\n" + PYTHON["test_calc.py"],
            "Makefile": "all:\n\truff check\n\tpytest -q\n",
        }
    )
    for check in ("ruff check && pytest -q", "make"):
        run = project.run(
            turns(put("test_calc.py", WEAK), f"{put('test_calc.py', PYTHON['test_calc.py'])}; {FIX}"),
            done=check,
        )
        assert (run.results, run.rules()) == (["reverted", "kept"], {"test-weakened"})


def test_a_turn_that_changes_only_source_runs_each_check_once(python):
    run = python.run(turns("echo >> calc.py", FIX), done='echo >> "$OUT/runs"; pytest -q')
    # The baseline, two turns, and the planted failure and the fresh checkout before the pass.
    assert (run.code, (python.out / "runs").read_text()) == (0, "\n" * 5)


def test_a_reverted_turns_build_output_does_not_pass_a_later_one(project):
    project.commit({".gitignore": "dist/\n", "src/one": "1"})
    check = "mkdir -p dist; cp src/* dist; [ -e dist/two ] && grep 2 dist/one"
    run = project.run(
        turns("touch src/two mess", "echo 2 > src/one"),
        "--keep",
        "[ ! -e mess ]",
        "--max-turns",
        "2",
        done=check,
    )
    assert (run.results, run.code) == (["reverted", "kept"], 3)


def test_what_a_check_writes_by_itself_breaks_no_boundary_and_a_report_path_is_never_removed(counting):
    (counting.root / "out").mkdir()
    (counting.base / "theirs").mkdir()
    check = "touch out/made && grep 0 n"
    assert counting.run(f"echo 0 > n; {check}", "--only", "n", done=check).code == 0
    counting.write({"loop.toml": f'goal = "g"\ndone = {{run = "true", junit = "{counting.base}/theirs"}}'})
    assert (counting.run("true").code, (counting.base / "theirs").exists()) == (6, True)


def test_a_crashed_counter_is_not_a_count_of_none(project):
    project.commit(
        {
            "loop.toml": 'goal = "g"\ndone = {run = "cat log && ! grep -q E log", count = "E: "}',
            "log": "E: \n" * 3,
        }
    )
    assert project.run(turns("rm log", "echo 'E: ' > log"), "--max-turns", "2").results == [
        "reverted",
        "kept",
    ]
