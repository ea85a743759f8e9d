"""A row passes only when somebody worked on it, and the work broke nothing else."""

import pytest
from project import FIX, PYTHON, turns

pytestmark = pytest.mark.slow

HEAD = "| Problem | Check | State | Result |\n| --- | --- | --- | --- |\n"
QUEUE = "[queue]\nfile = 'TASKS.md'\n"
ROW = HEAD + "| Add a file | `test -e new` | | |\n"
BREAK = "sed 's/a \\* 2/a * 3/' calc.py > next && mv next calc.py"


def results(queue_pass):
    (run,) = queue_pass.json
    return [(turn["result"], [found["rule"] for found in turn["findings"]]) for turn in run["turns"]]


@pytest.mark.parametrize(
    ("done", "files"),
    [
        ("", {"calc.py": PYTHON["calc.py"].replace("a - b", "a + b")}),
        ("done = 'pytest -q'\n", {}),
        ("done = 'ruff check --select F && pytest -q'\n", {"old.py": "import os\n"}),
    ],
    ids=["a green suite that the spec does not name", "a red suite", "a suite behind a red linter"],
)
def test_a_row_with_its_own_check_may_not_break_the_suite(project, done, files):
    project.commit(PYTHON | files | {"loop.toml": done + QUEUE, "TASKS.md": ROW})
    queue_pass = project.run(turns(f"touch new; {BREAK}", "touch new"))
    assert (queue_pass.code, results(queue_pass)) == (0, [("reverted", ["keep-failed"]), ("kept", [])])
    assert "must show no new failure" in project.prompt(1)


def test_fixing_one_test_does_not_pay_for_breaking_another(project):
    project.commit(PYTHON | {"loop.toml": f"done = 'pytest -q'\n{QUEUE}", "TASKS.md": ROW})
    queue_pass = project.run(f"touch new; {FIX}; {BREAK}", "--max-turns", "1")
    assert (queue_pass.code, results(queue_pass)) == (4, [("reverted", ["keep-failed"])])


def test_a_suite_that_breaks_only_in_a_fresh_checkout_is_broken(project):
    files = {
        "loop.toml": f"done = 'pytest -q; s=$?; touch left.log; exit $s'\n{QUEUE}",
        ".gitignore": "*.log\n",
    }
    project.commit(PYTHON | files | {"TASKS.md": ROW})
    needs_leftover = "echo 'import os; double = double if os.path.exists(\"left.log\") else abs' >> calc.py"
    queue_pass = project.run(f"touch new; {needs_leftover}", "--max-turns", "1")
    assert (queue_pass.code, results(queue_pass)) == (4, [("reverted", ["keep-failed"])])


def test_a_red_suite_with_no_count_is_said_to_be_unchecked(project):
    project.commit({"loop.toml": f"done = 'test -e other'\n{QUEUE}", "TASKS.md": ROW})
    assert results(project.run("touch new")) == [("kept", ["not-checked"])]


@pytest.mark.parametrize(
    ("work", "outcome"), [(":", "passed"), ("echo 'b is wrong' >> problems", "escalated")]
)
def test_a_red_suite_with_no_count_goes_to_a_person_if_its_output_changes(project, work, outcome):
    suite = "cat problems; echo took $$ ms; false"
    project.commit({"loop.toml": f"done = '{suite}'\n{QUEUE}", "TASKS.md": ROW, "problems": "a is wrong\n"})
    (run,) = project.run(f"touch new; {work}").json
    assert (run["outcome"], len(run["turns"]), bool(run["branch"])) == (outcome, 1, True)
    assert ("needs human" in (project.root / "TASKS.md").read_text()) == (outcome == "escalated")


def test_a_row_whose_check_passes_already_needs_a_person(project):
    rows = "| No check | | | |\n| A check that sees nothing | `test -e a` | | |\n"
    project.commit({"loop.toml": f"done = 'test -e b'\n{QUEUE}", "TASKS.md": HEAD + rows, "a": "", "b": ""})
    queue_pass = project.run("touch $OUT/called")
    assert (queue_pass.code, [run["outcome"] for run in queue_pass.json]) == (4, ["escalated", "escalated"])
    assert (project.root / "TASKS.md").read_text().count("needs human") == 2
    assert "a Check that fails until it is solved" in (project.root / "TASKS.md").read_text()
    assert not (project.out / "called").exists()
