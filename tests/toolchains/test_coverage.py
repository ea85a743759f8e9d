import pytest

from shearpin.core.verdict import LineCoverage

PYTHON = {
    "calc.py": "def a():\n    return 1\ndef b():\n    return 2\n",
    "test_calc.py": "import calc\ndef test_a(): calc.a()\n",
}


@pytest.mark.parametrize("probed", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_pytest_cov(project, probed):
    project.write(PYTHON)
    ran = project.run("pytest -q -p pytest_cov --cov=calc --cov-fail-under=90", probed=probed)
    assert (ran.counts(), ran["coverage"].coverage) == ({"pytest": 0, "coverage": 15}, 75)


@pytest.mark.parametrize(
    ("probed", "total"), [(True, 83.33), pytest.param(False, 83, marks=pytest.mark.slow)]
)
def test_the_probes_are_not_in_the_total(project, probed, total):
    project.write(PYTHON)
    ran = project.run("coverage run -m pytest && coverage report --fail-under=90", probed=probed)
    assert (ran["coverage"].coverage, ran["coverage"].count) == (total, round(90 - total, 2))
    assert project.run("coverage report --fail-under=80", probed=probed).counts() == {"coverage": 0}


def test_c8_and_older_jest(project):
    ran = project.read_output(
        "All files |   70.5 |       50 |     100 |   70.25 |\n"
        "ERROR: Coverage for lines (70.25%) does not meet global threshold (80%)\n"
        'Jest: "global" coverage threshold for branches (60%) not met: 50%\n'
    )
    assert (ran.counts(), ran["coverage"].coverage) == ({"coverage": 19.75}, 70.25)


@pytest.mark.slow
def test_a_branch_that_was_never_taken(project):
    project.write(PYTHON | {"calc.py": "def a(n=0):\n    if n:\n        n += 1\n    return n\n"})
    ran = project.run("pytest -q -p pytest_cov --cov=calc --cov-branch", probed=True)
    assert ran["coverage"].lines == {"calc.py": LineCoverage(hit=(1, 2, 4), missed=(3,), partial=(2,))}
