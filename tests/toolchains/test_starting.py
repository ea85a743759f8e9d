import pytest

from shearpin.toolchains import readers

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("command", "needs", "cause"),
    [
        ("absent", (), "absent: not found"),
        ("./plain.txt", (), "Permission denied"),
        ("sh absent.sh", (), "absent.sh"),
        ("python -m absent", (), "No module named absent"),
        ("python absent.py", (), "can't open file"),
        ("pytest --absent", (), "unrecognized arguments: --absent"),
        ("pytest absent.py", (), "not found: absent.py"),
        ("uv run --no-project --offline absent", (), "Failed to spawn"),
        pytest.param("make", ("make",), "absent", marks=slow),
        pytest.param("make other", ("make",), "No rule to make target", marks=slow),
        pytest.param("npm test", ("node", "npm"), "absent: not found", marks=slow),
        pytest.param("npm run other", ("node", "npm"), "Missing script", marks=slow),
        pytest.param("node absent.js", ("node",), "Cannot find module", marks=slow),
    ],
)
def test_cannot_start(project, command, needs, cause):
    if needs:
        project.use(*needs)
    project.write(
        {"plain.txt": "", "Makefile": "a:\n\tabsent\n", "package.json": '{"scripts":{"test":"absent"}}'}
    )
    assert cause in readers.find_start_failure(project.run(command).evidence)


def test_what_a_failing_test_prints_is_neither_a_start_failure_nor_a_crash(project):
    source = """\
import os
def test_a():
    os.system("python -m absent; python -c 'import absent'")
    assert False
"""
    project.write({"test_a.py": source})
    evidence = project.run("pytest").evidence
    assert (readers.find_start_failure(evidence), readers.find_crash(evidence)) == (None, None)


@pytest.mark.parametrize(
    ("program", "name", "source", "place"),
    [
        ("python", "a.py", "\ndef (\n", "a.py:2"),
        ("python", "a.py", "\nimport absent\n", "a.py:2"),
        ("python", "a.py", "assert 0\n", None),
        ("python", "a.py", "try: import absent\nexcept ImportError: assert 0\n", None),
        ("sh", "a.sh", "\nif then\n", "a.sh:2"),
        pytest.param("node", "a.js", "\nconst = ;\n", "a.js:2", marks=slow),
        pytest.param("node", "a.js", "\nrequire('./absent');\n", "a.js:2", marks=slow),
        pytest.param("node", "a.js", "JSON.parse('{');\n", None, marks=slow),
        pytest.param("cc", "a.c", "\nint main( {\n", "a.c:2", marks=slow),
    ],
)
def test_crash(project, program, name, source, place):
    if program in ("node", "cc"):
        project.use(program)
    project.write({name: source})
    ran = project.run(f"{program} {name}")
    finding = readers.find_crash(ran.evidence)
    assert (finding and finding.place, readers.find_start_failure(ran.evidence), ran.counts()) == (
        place,
        None,
        {},
    )
