"""The probe spares pytest some work, and pytest still runs and prints what it would have."""

import marshal
import re

import pytest

from shearpin.toolchains import probes

FAILING = "def test_a():\n    assert 1 == 2\n"


@pytest.fixture
def installed_probes(tmp_path):
    probes.install(tmp_path / "probes")
    return tmp_path / "probes"


@pytest.fixture(autouse=True)
def without_pytests_own_cache(project):
    project.use("pytest")
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"


def list_entries(project):
    return list((project.probes / "python/compiled").iterdir())


def test_a_compiled_file_serves_the_same_text_in_any_folder_and_no_other_text(project):
    project.write({"old/test_a.py": FAILING})
    project.run("pytest old")
    (entry,) = list_entries(project)
    stamp, _ = marshal.loads(entry.read_bytes())
    # The entry is altered, so that the result shows whether it was used.
    altered = compile("\ndef test_a():\n    raise KeyError", "elsewhere.py", "exec")
    entry.write_bytes(marshal.dumps((stamp, altered)))
    project.write({"new/test_a.py": FAILING, "new/test_b.py": FAILING.replace("2", "1")})
    assert project.run("pytest new").failures("pytest") == {("new/test_a.py::test_a", "new/test_a.py:3")}
    entry.write_bytes(entry.read_bytes()[:-9])
    assert project.run("pytest new").failures("pytest") == {("new/test_a.py::test_a", "new/test_a.py:2")}


def test_a_warning_of_the_compiler_can_still_become_an_error(project):
    project.write({"test_a.py": "def test_a():\n    assert '\\d'\n"})
    assert project.run("pytest").statuses("pytest") == {"test_a.py::test_a": "passed"}
    assert project.run("pytest -W error").broken("pytest") == {"test_a.py:2"}


def test_code_from_an_altered_rewriter_is_not_kept(project):
    neuter = (
        "from _pytest.assertion import rewrite\n\nrewrite.AssertionRewriter.visit_Assert = lambda *_: []\n"
    )
    project.write({"conftest.py": neuter, "test_a.py": FAILING + "    pass\n"})
    assert project.run("pytest").counts() == {"pytest": 0}
    assert project.run("pytest --noconftest").counts() == {"pytest": 1}


def test_only_the_entries_of_the_given_files_are_read(project):
    project.write({"test_a.py": FAILING, "conftest.py": "KEY = 'in an ignored file'\n"})
    blob = project.run("pytest > /dev/null; git hash-object test_a.py").evidence.output.strip()
    assert len(list_entries(project)) == 2
    (content,) = probes.read_compiled_tests(project.probes, {blob}).values()
    assert b"test_a" in content and b"ignored" not in content


def test_tracebacks_are_the_same_as_without_the_probe(project):
    cases = "import pytest\n\n\n@pytest.mark.parametrize('a', [1, 2, 3])\ndef test_a(a):\n"
    body = "    assert a != 1, (\n        'first'\n    )\n    assert not [\n        a,\n    ]\n"
    project.write({"test_a.py": cases + body, "test_b.py": "\n" * 4 + FAILING})
    probed, plain = (project.run("pytest -q", probed=flag).evidence.output for flag in (True, False))
    assert "4 failed" in plain
    assert re.sub(r"in [\d.]+s", "", probed) == re.sub(r"in [\d.]+s", "", plain)
