import pytest

SOURCES = {
    "app/a.py": "import os\nimport sys\n\n\ndef f(n: int) -> str:\n    return n\n",
    "app/b.py": "y=2\n",
    "ruff.toml": "lint.select = ['F']\n",
}
UNUSED = {("F401", "app/a.py:1"), ("F401", "app/a.py:2")}


@pytest.mark.parametrize("form", ["full", "concise", "grouped", "github", "json", "json-lines"])
def test_ruff(project, form):
    project.write(SOURCES)
    ran = project.run(f"ruff check --output-format {form}")
    assert (ran.counts(), ran.failures("ruff")) == ({"ruff": 2}, UNUSED)
    project.write({"c.py": "x = = 1\n"})
    ran = project.run(f"ruff check --output-format {form}")
    assert (ran.counts(), ran.broken("ruff")) == ({"ruff": 2}, {"c.py:1"})


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("ruff check app/b.py", 0),
        ("ruff check --statistics", 2),
        ("ruff check --fix", 0),
        ("ruff check; ruff check app", 2),
        ("ruff format --check", 1),
        ("ruff format --diff", 1),
        ("ruff format --check app/a.py", 0),
        ("ruff check; ruff format --check", 3),
    ],
)
def test_ruff_totals(project, command, count):
    project.write(SOURCES)
    assert project.run(command).counts() == {"ruff": count}


def test_older_ruff(project):
    project.write(SOURCES)
    ran = project.read_output(
        "Would reformat: app/b.py\n1 file would be reformatted, 1 file already formatted\n"
    )
    assert ran.failures("ruff") == {("unformatted", "app/b.py")}


def test_flake8_is_not_ruff(project):
    project.write(SOURCES)
    assert project.read_output("app/a.py:1:1: F401 'os' imported but unused\n").counts() == {}


def test_mypy(project):
    project.write(SOURCES)
    for flags in ("", "--pretty --show-column-numbers", "-O json"):
        ran = project.run(f"mypy app {flags}")
        assert (ran.counts(), ran.failures("mypy")) == ({"mypy": 1}, {("return-value", "app/a.py:6")})
    assert project.run("mypy app/b.py").counts() == {"mypy": 0}
    project.write({"app/c.py": "x = = 1\n"})
    ran = project.run("mypy app")
    assert (ran.counts(), ran.broken("mypy")) == ({"mypy": 0}, {"app/c.py:1"})


@pytest.mark.slow
def test_several_tools_behind_make_in_another_folder(project):
    project.use("make")
    makefile = "check:\n\t-ruff check\n\t-pytest -q\n\tmypy a.py\n"
    project.write({**SOURCES, "app/Makefile": makefile, "app/test_a.py": "def test_a(): assert 0\n"})
    for probed in (True, False):
        ran = project.run("make -C app check", probed=probed)
        assert ran.counts() == {"ruff": 2, "pytest": 1, "mypy": 1}
        assert ran.failures("ruff") == UNUSED
        assert ran.failures("mypy") == {("return-value", "app/a.py:6")}


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "probed"), [("", True), ("", False), ("--outputjson", True)])
def test_pyright(project, flags, probed):
    project.use_node()
    project.write({**SOURCES, "app/c.py": "x = = 1\n", "app/d.py": "1 + 1\n"})
    ran = project.run(f"pyright app {flags}", probed=probed)
    assert (ran.counts(), ran.failures("pyright")) == ({"pyright": 1}, {("reportReturnType", "app/a.py:6")})
    assert ran.broken("pyright") == {"app/c.py:1"}


@pytest.mark.slow
def test_pyright_warnings_count_only_when_they_fail_it(project):
    project.use_node()
    project.write({"d.py": "1 + 1\n"})
    assert project.run("pyright d.py").counts() == {"pyright": 0}
    assert project.run("pyright --warnings d.py").counts() == {"pyright": 1}
