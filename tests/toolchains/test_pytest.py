import re

import pytest

from shearpin.toolchains import readers

SUITE = {
    "calc.py": "def half(n):\n    return 1 / n\n",
    "tests/test_calc.py": """\
import pytest
from calc import half

def test_ok(): pass

@pytest.mark.parametrize("n", [0, 1], ids=["a - b", "one"])
def test_half(n):
    half(n)

class TestSum:
    def test_bad(self):
        print("calc.py:1: error: made up  [misc]\\n3 passed in 0.01s")
        assert 1 + 1 == 3

@pytest.mark.skip
def test_skipped(): pass

@pytest.mark.xfail
def test_expected(): assert False
""",
    "pytest.ini": "[pytest]\n",
    "conftest.py": "",
}
FILE = "tests/test_calc.py"
STATUSES = {
    f"{FILE}::test_ok": "passed",
    f"{FILE}::test_half[a - b]": "failed",
    f"{FILE}::test_half[one]": "passed",
    f"{FILE}::TestSum::test_bad": "failed",
    f"{FILE}::test_skipped": "skipped",
    f"{FILE}::test_expected": "skipped",
}
FAILURES = {(f"{FILE}::test_half[a - b]", "calc.py:2"), (f"{FILE}::TestSum::test_bad", f"{FILE}:13")}


@pytest.mark.parametrize(
    "command",
    [
        "pytest",
        "true && cd tests && python -m pytest -qq --tb=no",
        pytest.param("uv run --no-project --offline pytest -q > /dev/null", marks=pytest.mark.slow),
        pytest.param("pytest -p xdist -n 2", marks=pytest.mark.slow),
        "PYTHONPATH=src pytest -q",
        pytest.param("python -I -m pytest --junitxml=own.xml", marks=pytest.mark.slow),
    ],
)
def test_names_every_test(project, command):
    project.write(SUITE)
    ran = project.run(command, reformat={"pytest"})
    assert ran.counts() == {"pytest": 2}
    assert ran.statuses("pytest") == STATUSES
    assert ran.failures("pytest") == FAILURES
    assert (ran["pytest"].ran, ran["pytest"].complete) == (4, True)
    case = ran["pytest"].tests[f"{FILE}::test_ok"]
    assert (case.path, case.line) == (FILE, 4)
    assert "(1 + 1) == 3" in ran.message("pytest", f"{FILE}::TestSum::test_bad")


@pytest.mark.parametrize(
    "flags",
    ["", pytest.param("-q", marks=pytest.mark.slow), pytest.param("-qq", marks=pytest.mark.slow), "-v"],
)
def test_the_output_is_read_without_the_probe(project, flags):
    project.write(SUITE)
    ran = project.run(f"pytest {flags}", probed=False)
    assert ran.counts() == {"pytest": 2}
    assert ran.failures("pytest") == FAILURES
    assert ran.statuses("pytest") == (STATUSES if flags == "-v" else {})


@pytest.mark.slow
def test_prints_what_it_would_have_and_keeps_the_projects_report(project):
    project.write({**SUITE, "pytest.ini": "[pytest]\naddopts = --junitxml=own.xml\n"})
    probed = project.run("pytest --tb=line", reformat={"pytest"}).evidence
    assert (project.root / "own.xml").exists()
    bare = project.run("pytest --tb=line", probed=False).evidence
    assert re.sub(r"in [\d.]+s", "", probed.output) == re.sub(r"in [\d.]+s", "", bare.output)


@pytest.mark.parametrize("prefix", ["", "PYTHONPATH=src", "PYTHONPATH=src PYTEST_ADDOPTS="])
def test_a_file_that_cannot_be_collected(project, prefix):
    project.write({**SUITE, "tests/test_more.py": "import bad\n", "bad.py": "x = 1\ndef (\n"})
    ran = project.run(f"{prefix} pytest", reformat={"pytest"})
    assert ran.broken("pytest") == {"bad.py:2"}
    assert "SyntaxError" in ran["pytest"].broken[0].message
    if "ADDOPTS" not in prefix:
        assert ran.statuses("pytest") == {**STATUSES, "tests/test_more.py": "failed"}
    assert ran.counts() == {"pytest": 0 if "ADDOPTS" in prefix else 2}
    assert ran.evidence.status == (1 if prefix == "PYTHONPATH=src" else 2)


def test_a_conftest_that_cannot_be_imported(project):
    project.write({**SUITE, "conftest.py": "\nimport absent\n"})
    ran = project.run("pytest")
    assert ran.broken("pytest") == {"conftest.py:2"}
    assert readers.find_start_failure(ran.evidence) is None


def test_stopping_early_and_deselecting(project):
    project.write(SUITE)
    ran = project.run("pytest -x -k 'half or bad'")
    assert list(ran.statuses("pytest").values()) == ["failed", "not-run", "not-run"]
    assert not ran["pytest"].complete


def test_dying_is_a_broken_build(project):
    project.write({"test_a.py": "import os\ndef test_a(): os._exit(1)\ndef test_b(): assert 0\n"})
    ran = project.run("pytest")
    assert ran["pytest"].broken and set(ran.statuses("pytest").values()) == {"not-run"}


def test_subtests_and_teardowns(project):
    source = """\
import pytest
def test_a(subtests):
    for n in (1, 2, 2):
        with subtests.test(n=n):
            assert n == 2
@pytest.fixture
def leaky():
    yield
    raise OSError
def test_b(leaky): pass
"""
    project.write({"test_a.py": source})
    ran = project.run("pytest")
    assert ran.statuses("pytest") == {
        "test_a.py::test_a": "failed",
        "test_a.py::test_a (n=1)": "failed",
        "test_a.py::test_a (n=2)": "passed",
        "test_a.py::test_a (n=2) #2": "passed",
        "test_a.py::test_b": "failed",
    }
    assert ran.counts() == {"pytest": 2}


def test_a_later_run_overrides_an_earlier_one(project):
    project.write({"test_a.py": "import os\ndef test_a(): assert os.getenv('AGAIN')\ndef test_b(): pass\n"})
    ran = project.run("pytest || AGAIN=1 pytest --lf")
    assert (ran.counts(), ran["pytest"].ran) == ({"pytest": 0}, 2)


@pytest.mark.slow
def test_a_run_that_the_probe_missed_still_counts(project):
    project.write({"test_a.py": "def test_a(): pass\n", "test_b.py": "def test_b(): assert 0\n"})
    ran = project.run("pytest test_a.py && python -I -m pytest test_b.py")
    assert ran.failures("pytest") == {("test_b.py::test_b", "test_b.py:1")}


@pytest.mark.parametrize("probed", [True, False])
@pytest.mark.slow
def test_a_pytest_inside_a_test_is_left_alone(project, probed):
    source = """\
import os, subprocess
def test_outer(tmp_path):
    (tmp_path / "test_in.py").write_text("import absent")
    status = subprocess.run(["pytest"], cwd=tmp_path).returncode
    assert (status, os.environ["PYTEST_ADDOPTS"]) == "shown"
"""
    project.write({"test_a.py": source})
    project.env["PYTEST_ADDOPTS"] = "-ra"
    ran = project.run("pytest", reformat={"pytest"}, probed=probed)
    assert ran.counts() == {"pytest": 1} and not ran["pytest"].broken
    assert "(2, '-ra')" in ran.message("pytest", "test_a.py::test_outer")


def test_ids_start_at_the_root_of_the_repository(project):
    project.write({f"api/{name}": text for name, text in SUITE.items()})
    assert set(project.run("pytest", cwd="api")["pytest"].tests) == {f"api/{key}" for key in STATUSES}
