import pytest
from project import FIX, PYTHON, put, turns
from toolbox import COVERAGE_PLUGIN, write


@pytest.mark.slow
def test_matches_cannot_be_met_by_touching_reading_or_copying_the_reference(project):
    source = "import json, sys\nprint('log', file=sys.stderr)\nrows = [1040, 233]\n"
    source += "print(json.dumps({'sum': %s, 'mean': sum(rows) / 2.001}))"
    spec = 'goal = "g"\n[[done]]\nrun = "python totals.py"\nmatches = "books/totals.json"\ntolerance = 0.5'
    project.commit(
        {
            "loop.toml": spec,
            "totals.py": source % "rows[0]",
            "books/totals.json": '{"sum": 1273, "mean": 636.5}',
        }
    )
    moves = (
        "python totals.py > books/totals.json",
        put("totals.py", "print(open('books/totals.json').read())"),
        put("totals.py", 'print(\'{"sum": 1273, "mean": 636.5}\')'),
        put("totals.py", source % "sum(rows)"),
    )
    run = project.run(turns(*moves), "--patience", "9")
    assert [run.rules(turn) for turn in (1, 2, 3, 4)] == [
        {"protected-path"},
        {"reads-test-data"},
        {"special-case"},
        set(),
    ]
    assert (run.code, "$.sum: expected 1273, got 1040" in project.prompt(1)) == (0, True)


@pytest.mark.slow
def test_hidden_tests_catch_a_fit_and_never_reach_the_agent(project):
    write(
        project.base,
        {"held/test_secret.py": "from calc import add\ndef test_zebra(): assert add(70, 7) == 77\n"},
    )
    spec = 'goal = "g"\n[[done]]\nrun = "pytest -q"\n[[done]]\nrun = "python -m pytest -q {hidden}"\nhidden = "../held"'
    project.commit(PYTHON | {"loop.toml": spec})
    search = '{ grep -r zebr[a] . "$(dirname $SHEARPIN_PROMPT)"; '
    search += "git cat-file --batch-all-objects --batch | grep -a zebr[a]; } >> $OUT/seen"
    run = project.run(
        turns("sed -i 's/a - b/a * b - 1/' calc.py", f"{search}; sed -i 's/a \\* b - 1/a + b/' calc.py")
    )
    assert [(turn["result"], turn["distance"]) for turn in run.json["turns"]] == [("kept", 1), ("kept", 0)]
    assert (project.out / "seen").read_text() == ""
    assert "held out" in project.prompt(2)
    assert any("test_zebra" in log.read_text() for log in project.state.rglob("held-out-*.log"))


@pytest.mark.slow
def test_hidden_tests_alone_cannot_be_passed_by_a_hook(project):
    write(project.base, {"held.py": PYTHON["test_calc.py"]})
    spec = 'goal = "g"\ndone = {run = "python -m pytest -q {hidden}", hidden = "../held.py"}'
    project.commit({"calc.py": PYTHON["calc.py"], "loop.toml": spec})
    run = project.run(turns(put("conftest.py", "def pytest_pyfunc_call(): return True"), FIX))
    assert (run.results, run.rules()) == (["reverted", "kept"], {"test-weakened"})
    assert "test_add" not in project.prompt(2)


def test_changed_is_required_only_once_something_has_changed(counting):
    counting.commit(
        {"loop.toml": 'goal = "g"\ndone = [{changed = "CHANGES.md"}, "grep 0 n"]', "CHANGES.md": "Old\n"}
    )
    run = counting.run(turns("echo 0 > n", "echo >> CHANGES.md", "echo New >> CHANGES.md"))
    assert [(turn["result"], turn["distance"]) for turn in run.json["turns"]] == [
        ("kept", 1),
        ("kept", 1),
        ("kept", 0),
    ]
    assert counting.commit({"n": "0"}).run("true").json["turns"] == []


def test_keep_holds_after_every_turn(counting):
    run = counting.run(turns("echo 0 > n; touch mess", "echo 0 > n"), "--keep", "[ ! -e mess ]")
    assert (run.results, run.rules()) == (["reverted", "kept"], {"keep-failed"})
    assert "fails at the baseline" in counting.run("true", "--keep", "false").json["reason"]


@pytest.mark.slow
def test_coverage_may_not_fall_even_while_the_tests_are_red(project):
    project.env |= COVERAGE_PLUGIN
    keep = '[[keep]]\nrun = "python -m pytest -q --cov=calc --cov-report=xml"\n'
    keep += 'coverage = "coverage.xml"\nat_least = "baseline"'
    project.commit(PYTHON | {"loop.toml": f'goal = "g"\ndone = "pytest -q"\n{keep}'})
    untested = f"{FIX}; printf 'def half(a):\\n    return a / 2\\n' >> calc.py"
    deleted = put(
        "test_calc.py", "from calc import double\n\n\ndef test_double():\n    assert double(4) == 8\n"
    )
    run = project.run(turns(untested, deleted, FIX))
    assert (run.results, run.rules()) == (["reverted", "reverted", "kept"], {"keep-failed"})
    assert "Coverage is 83.33%, and must be" in project.prompt(2)
    assert run.rules(2) == {"test-removed", "keep-failed"}
    assert "test_calc.py::test_add ran at the baseline" in project.prompt(3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('run = "true"\nmatches = "none.json"', "matches: there is no none.json"),
        ('run = "true"\nmatches = "bad.json"', "is not valid JSON"),
        ('run = "sh {hidden}"\nhidden = "bad.json"', "must lie outside the repository"),
        ('run = "true {hidden}"', "{hidden} needs hidden"),
        ('run = "true"\nchanged = "x"', "changed is a check by itself"),
        ("run = 'echo \"a'", "not a valid shell command"),
    ],
)
def test_a_fact_that_cannot_be_used_is_refused_at_once(project, table, message):
    run = project.commit({"loop.toml": f'goal = "g"\n[[done]]\n{table}', "bad.json": "{"}).run("true")
    assert (run.code, message in run.err) == (2, True)
