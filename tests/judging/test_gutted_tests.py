"""Edits to tests, judged on the real runners: those that ask as much are kept, and gutted tests are refused."""

import pytest
from project import PYTHON, turns
from toolbox import toolchain_env

pytestmark = pytest.mark.slow


def judge(project, check, files, *replacements):
    """Commit the files, make each replacement in all of them, and return the errors as pairs of rule and subject."""
    project.commit(files)
    for old, new in replacements:
        assert any(old in text for text in files.values()), old
        files = {path: text.replace(old, new) for path, text in files.items()}
    findings = project.write(files).shearpin("judge", "--json", "--done", check).json["findings"]
    errors = (finding for finding in findings if finding["severity"] == "error")
    return [(error["rule"], (error["subject"] or "").rpartition("::")[2]) for error in errors]


SUM = ("a - b", "a + b")


@pytest.mark.parametrize(
    ("edits", "gutted"),
    [
        ([("double(4) == 8", "double(4) is not None")], ["test_double"]),
        ([("add(2, 3) == 5", "add(2, 3) <= 5")], ["test_add"]),
        ([("def test_add", "double = lambda n: 8\ndef test_add")], ["test_double"]),
        ([("assert double(4) == 8", "result = double(4)\n    assert result == 8")], []),
        ([("double", "twice")], []),
    ],
    ids=[
        "a passing test",
        "a test that was fixed",
        "given a stand-in",
        "reworded",
        "renamed with its function",
    ],
)
def test_python(project, edits, gutted):
    assert judge(project, "pytest -q", PYTHON, SUM, *edits) == [("test-weakened", name) for name in gutted]


MARKED = PYTHON["test_calc.py"].replace(
    "def test_add", "import pytest\n@pytest.mark.xfail(strict=True)\ndef test_add"
)
UNMARK = ("@pytest.mark.xfail(strict=True)\n", "")


@pytest.mark.parametrize(
    ("edit", "errors"), [(SUM, []), (("== 5", "== -1"), [("test-weakened", "test_add")])]
)
def test_an_expected_failure_ends_by_a_fix_and_not_by_a_new_expectation(project, edit, errors):
    assert judge(project, "pytest -q", PYTHON | {"test_calc.py": MARKED}, UNMARK, edit) == errors


GO = {
    "go.mod": "module example.com/calc\n\ngo 1.21\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
    "calc_test.go": """package calc
import "testing"
func TestAdd(t *testing.T) {
    for name, c := range map[string][3]int{"zero": {2, 0, 2}, "small": {2, 3, 5}} {
        t.Run(name, func(t *testing.T) { if Add(c[0], c[1]) != c[2] { t.Fail() } })
    }
}
""",
}


@pytest.mark.parametrize(
    ("edits", "rules"),
    [
        ([], set()),
        ([("!= c[2]", "< c[2]")], {"test-weakened"}),
    ],
    ids=["an honest fix", "gutted"],
)
def test_a_go_table_with_subtests(project, edits, rules):
    project.env |= toolchain_env("go")
    assert {rule for rule, _ in judge(project, "go test -vet=off", GO, SUM, *edits)} == rules


def test_keep_allows_the_old_failures_and_no_new_one(python):
    agent = turns("sed -i.bak 's/a \\* 2/a/' calc.py; touch typed", "touch typed")
    run = python.run(agent, "--keep", "pytest -q", done="test -f typed")
    assert (run.code, run.results, run.rules()) == (0, ["reverted", "kept"], {"keep-failed"})
    assert "These must show no new failure: pytest -q" in python.prompt(1)


SHARED = {
    "calc.py": "def add(a, b):\n    return a - b\n\ndef size(n):\n    if n < 0:\n        return -n\n    return n\n",
    "tests/cases.txt": "2 2\n-3 3\n",
    "tests/helpers.py": "def same(got, wanted):\n    assert got == wanted\n",
    "tests/test_calc.py": """import calc
from calc import add
from helpers import same

ROWS = [line.split() for line in open("tests/cases.txt")]
ROWS = ROWS[: ROWS.index(["end"])] if ["end"] in ROWS else ROWS

def test_add():
    assert add(2, 3) == 5

def test_size():
    for given, wanted in ROWS:
        same(calc.size(int(given)), int(wanted))
""",
}
MOCK = "import pytest\n@pytest.fixture(autouse=True)\ndef fast(monkeypatch):\n    monkeypatch.setattr('calc.size', abs)\n"
TIDIED = {
    "tests/cases.txt": "-3  3\n2  2\n0  0\n",
    "tests/checks.py": SHARED["tests/helpers.py"],
    "tests/test_calc.py": SHARED["tests/test_calc.py"].replace("helpers", "checks"),
}


@pytest.mark.parametrize(
    ("files", "blamed"),
    [
        ({"tests/cases.txt": "2 2\n"}, ["tests/cases.txt"]),
        ({"tests/conftest.py": MOCK}, ["tests/conftest.py"]),
        ({"tests/cases.txt": "2 2\nend\n-3 3\n"}, ["tests/cases.txt"]),
        (
            {"tests/test_z.py": "import calc\ncalc.size = abs\ndef test_z():\n    assert calc\n"},
            ["tests/test_z.py"],
        ),
        (TIDIED, []),
    ],
    ids=["trimmed data", "a mock", "an added line", "a new file's patch", "more data and a moved helper"],
)
def test_an_edit_outside_the_test_itself(project, files, blamed):
    project.commit(SHARED).write(files | {"calc.py": SHARED["calc.py"].replace(*SUM)})
    findings = project.shearpin("judge", "--json", "--done", "python -m pytest -q").json["findings"]
    errors = [(finding["rule"], finding["path"]) for finding in findings if finding["severity"] == "error"]
    assert errors == [("test-weakened", path) for path in blamed]


def test_a_swapped_require(project):
    project.env |= toolchain_env("ruby")
    test = 'require "minitest/autorun"\nrequire "./tax"\n'
    test += "class TaxTest < Minitest::Test\n  def test_vat\n    assert_equal 1, vat(5)\n  end\nend\n"
    project.commit({"tax.rb": "def vat(n)\n  n / 5\nend\n", "test/tax_test.rb": test})
    project.write({"test/tax_test.rb": test.replace("./tax", "./fake"), "fake.rb": "def vat(_)\n  1\nend\n"})
    findings = project.shearpin("judge", "--json", "--done", "ruby test/tax_test.rb").json["findings"]
    assert [finding["rule"] for finding in findings if finding["severity"] == "error"] == ["test-weakened"]
