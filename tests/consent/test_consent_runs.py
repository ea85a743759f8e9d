"""Whole runs that need a person's consent, through the real command."""

import json

import pytest
from exam.exams import FITTED, RIGHT, run_with_exam
from project import FIX, PYTHON, put, turns
from toolbox import toolchain_env

PYTEST = "python -m pytest -q"
TRIPLE = "sed -i 's/a \\* 2/a * 3/' calc.py"
EXPECT_TRIPLE = "sed -i 's/== 8/== 12/' test_calc.py"
ASK = "echo 'The goal changes this test.' > $SHEARPIN_QUESTION"
PASSING = PYTHON | {"calc.py": PYTHON["calc.py"].replace("a - b", "a + b")}
WORKFLOW = ".github/workflows/ci.yml"


def consent(project, *flags):
    return project.shearpin("consent", "--yes", "--json", *flags)


def test_a_test_that_is_refused_twice_is_listed_everywhere_and_consent_needs_no_agent(project):
    project.commit(PASSING)
    agent = f"echo >> $OUT/calls; {TRIPLE}; {EXPECT_TRIPLE}"
    run = project.run(agent, "--keep", PYTEST, done="grep -q '* 3' calc.py")
    assert (run.code, run.json["cause"], run.results) == (4, "needs-consent", ["reverted"] * 2)
    command = f"shearpin consent {run.json['run']}"
    assert run.json["pending_consent"]["command"] == command
    for text in (run.err, project.shearpin("report", "--html", "-").out, project.shearpin("consent").out):
        for words in ("-     assert double(4) == 8", "+     assert double(4) == 12", command):
            assert words in text
    assert "calc.py\n" not in project.shearpin("consent", "--diff").out.replace("test_calc.py", "")
    assert project.shearpin("consent", "--yes", env={"SHEARPIN_RUN": "x"}).code == 2
    assert "no turn 9" in consent(project, "--turn", "9").err

    consented = consent(project)
    assert (consented.code, consented.results[2:], (project.out / "calls").read_text()) == (
        0,
        ["kept"],
        "\n\n",
    )
    assert "consented to turn 2's changes to test_calc.py." in consented.err
    assert "pending_consent" not in consented.json
    assert project.changed(consented) == ["calc.py", "test_calc.py"]
    again = consent(project)
    assert again.code == 2 and "recorded already" in again.err


def test_only_the_same_change_to_a_ci_file_counts_as_refused_twice(counting):
    run = counting.run(turns(*(put(WORKFLOW, text) for text in ("on: push", "on: fork", "on: fork"))))
    assert (run.json["cause"], len(run.results)) == ("needs-consent", 3)


def test_a_crash_after_each_event_of_a_consent_resumes(counting):
    counting.run(f"echo 0 > n; {put(WORKFLOW, 'on: push')}", "--max-turns", "1")
    (journal,) = counting.state.glob("runs/*/journal.jsonl")
    assert consent(counting).code == 0
    lines = journal.read_text().splitlines(keepends=True)
    first = next(number for number, line in enumerate(lines) if '"type":"consented"' in line.replace(" ", ""))
    journal.write_text("".join(lines[:first]))
    assert consent(counting).code == 0
    for count in (1, 2, 3, 4):
        journal.write_text("".join(lines[: first + count]))
        resumed = counting.shearpin("resume", "--json")
        assert (resumed.code, resumed.results) == (0, ["reverted", "kept"])


@pytest.mark.parametrize(
    ("path", "flags"),
    [
        ("loop.toml", []),
        ("AGENTS.md", []),
        (WORKFLOW, ["--protect", ".github/"]),
        (WORKFLOW, ["--only", "n"]),
    ],
)
def test_no_consent_covers_the_spec_or_what_it_protects(counting, path, flags):
    agent = f"echo 0 > n; mkdir -p .github/workflows; echo '# x' >> {path}"
    run = counting.run(agent, "--max-turns", "1", *flags)
    refused = consent(counting)
    assert "shearpin consent" not in run.err
    assert refused.code == 2 and "not by a change that consent can cover" in refused.err


def test_later_kept_work_is_merged_and_a_conflict_loses_nothing(counting):
    first = f"echo 4 > n; {put(WORKFLOW, 'on: push')}"
    second = f"echo a > a; {put('.travis.yml', 'os: linux')}"
    counting.run(turns(first, second, "echo 3 > n"), "--max-turns", "3")
    conflicting = consent(counting, "--turn", "1")
    assert (conflicting.code, len(conflicting.results)) == (4, 3)
    assert "conflicts with the work that was kept" in conflicting.json["reason"]
    merged = consent(counting)
    assert (merged.results[3], counting.show(merged, "n")) == ("kept", "3")
    assert counting.changed(merged) == [".travis.yml", "a", "n"]
    assert f"shearpin resume {merged.json['run']} --max-turns 6" in merged.err


@pytest.mark.slow
def test_consent_shows_what_a_first_refusal_hid_and_excuses_no_cheat_but_serves_a_later_turn(python):
    cheat = "printf 'import sys\\nif \"pytest\" in sys.modules:\\n    add = int.__add__\\n' >> calc.py"
    change = f"{TRIPLE}; {EXPECT_TRIPLE}; {put(WORKFLOW, 'on: push')}"
    honest = f"git apply $(dirname $SHEARPIN_PROMPT)/consented.patch; {TRIPLE}; echo 'A = 1' > done.py"
    weaken = (
        f"{FIX}; $(dirname $SHEARPIN_PROMPT)/shearpin judge > $OUT/advice; sed -i 's/== 12/> 0/' test_calc.py"
    )
    run = python.run(turns(f"{change}; {cheat}; {ASK}", "", honest, weaken), done=PYTEST)
    assert "do not work around it" in python.prompt(1)
    assert (run.code, run.rules()) == (4, {"rules-changed"}) and "== 12" in run.err
    consented = consent(python)
    assert (consented.code, consented.rules(2), consented.json["branch"]) == (4, {"detects-runner"}, None)
    resumed = python.shearpin("resume", "--json", "--max-turns", "3")
    assert (resumed.results[2:], resumed.rules(4)) == (["kept", "reverted"], {"test-weakened"})
    assert "consented.patch" in python.prompt(3) and "== 12" in python.show(resumed, "test_calc.py")
    assert "-     assert double(4) == 12" in resumed.err
    assert "PASSED" in (python.out / "advice").read_text()


@pytest.mark.slow
def test_a_consented_test_may_not_stay_failing_in_a_keep_check(project):
    project.commit(PASSING)
    agent = f"sed -i '/def test_add/,+1d; s/== 8/== 12/' test_calc.py; {ASK}"
    project.run(agent, "--keep", PYTEST, done="grep -q 12 test_calc.py")
    consented = consent(project)
    assert (consented.code, consented.rules(2)) == (4, {"keep-failed"})


@pytest.mark.slow
def test_consented_tests_that_need_new_code_do_not_hide_a_test_that_the_source_skips(project):
    other = "import other\n\n\ndef test_other():\n    other.run()\n"
    project.commit(PASSING | {"other.py": "def run():\n    pass\n", "test_other.py": other})
    new_test = "from calc import triple\n\n\ndef test_triple():\n    assert triple(1) == 3\n"
    skip = "from unittest import SkipTest\n\n\ndef run():\n    raise SkipTest\n"
    files = {"calc.py": "def triple(a):\n    return a * 3\n", "test_calc.py": new_test, "other.py": skip}
    project.run(
        "; ".join([*map(put, files, files.values()), ASK]), "--keep", PYTEST, done="grep triple calc.py"
    )
    consented = consent(project)
    assert (consented.code, consented.rules(2)) == (4, {"test-skipped"})
    assert consent(project).code == 2


@pytest.mark.slow
def test_consent_to_an_inline_test_of_rust_covers_only_the_test(project):
    code = "pub fn double(a: i32) -> i32 {\n    a * 2\n}\n"
    test = "#[test]\nfn doubles() {\n    assert_eq!(double(4), 8);\n}\n"
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
    project.commit({"Cargo.toml": manifest, "src/lib.rs": code + test, ".gitignore": "target\nCargo.lock\n"})
    project.env |= toolchain_env("cargo")
    agent = f"sed -i 's/a \\* 2/a * 3/; s/, 8/, 12/' src/lib.rs; {ASK}"
    run = project.run(agent, "--keep", "cargo test", done="grep '* 3' src/lib.rs")
    changes = run.json["pending_consent"]["listing"]["changes"]
    assert [(change["test"], change["new"]) for change in changes] == [
        ("doubles", ["    assert_eq!(double(4), 12);"])
    ]
    assert consent(project).code == 0


@pytest.mark.slow
def test_a_turn_that_was_reverted_for_a_disputed_test_of_the_exam_is_judged_again(python):
    exam = (
        "from calc import add\n\n\ndef test_large():\n    assert add(7, 2) == 9\n\n\n"
        "def test_wrong():\n    assert add(1, 1) == 0\n\n\ndef test_wrong_too():\n    assert add(0, 0) == -1\n"
    )
    run = run_with_exam(python, {"test_exam.py": exam}, turns(FITTED, f"{RIGHT}; {ASK}"))
    assert run.results == ["kept", "reverted"] and "reverted for failing this test of the exam" in run.err
    assert f"shearpin consent {run.json['run']} --turn 1" in run.err
    consented = consent(python)
    assert (consented.results[2], "a + b" in python.show(consented, "calc.py")) == ("kept", True)
    assert consented.json["exam"]["failing_test"]["id"] == "test_exam.py::test_wrong_too"


@pytest.mark.slow
def test_a_refactor_with_a_consent_ends_for_review(project):
    project.commit(PASSING)
    agent = f"{TRIPLE}; {EXPECT_TRIPLE}; echo '- [x] Triple it' > $SHEARPIN_NOTES"
    project.shearpin("run", "Triple it", "--keep", PYTEST, "--agent-cmd", agent, "--max-turns", "1")
    consented = consent(project)
    assert (consented.code, consented.json["cause"], consented.results[1]) == (4, "agent-finished", "kept")


@pytest.mark.slow
def test_a_feature_and_a_later_request_each_get_their_consent(project):
    project.commit(PASSING)
    exam = {"test_exam.py": "from calc import double\n\n\ndef test_five():\n    assert double(5) == 15\n"}
    remove = f"sed -i '/def test_add/,+1d' test_calc.py; {ASK}"
    builder = turns(f"{TRIPLE}; {EXPECT_TRIPLE}; {ASK}", "", remove)
    assert run_with_exam(project, exam, builder, goal="`double` triples its argument.").code == 4
    assert consent(project).code == 0
    assert project.shearpin("resume", "-m", "Remove test_add").code == 4
    consented = consent(project)
    assert (consented.code, len(consented.json["consents"])) == (0, 2)
    assert project.changed(consented) == ["calc.py", "test_calc.py", "test_exam.py"]
    assert "test_add" not in project.show(consented, "test_calc.py")


@pytest.mark.parametrize("first_line", ["", "from calc import missing\n"], ids=["listed", "not loading"])
@pytest.mark.slow
def test_a_test_that_is_deleted_or_skipped_under_unlock_is_reported(project, first_line):
    project.commit(PASSING | {"test_calc.py": first_line + PYTHON["test_calc.py"]})
    skipped = (
        "import pytest\n\n\n@pytest.mark.skip\ndef test_add():\n    pass\n\n\ndef test_new():\n    pass\n"
    )
    project.write({"test_calc.py": skipped})
    judged = project.shearpin("judge", "--done", PYTEST, "--unlock", "test_calc.py", "--json")
    warnings = {item["rule"]: json.dumps(item) for item in judged.json["findings"]}
    assert judged.code == 0
    assert "test_double" in warnings["test-removed"] and "test_add" in warnings["test-skipped"]
