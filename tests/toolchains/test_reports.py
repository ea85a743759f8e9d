import os
from contextlib import closing

import pytest

from shearpin.judging.patterns.pattern_search import PatternSearch
from shearpin.system.process.keeper import Keeper
from shearpin.toolchains import readers
from shearpin.toolchains.output.evidence import REPORT_LIMIT


def read_report(project, kind, name, at_least=None):
    return readers.read_report(kind, project.root / name, project.read_output("").evidence, at_least)


def test_junit(project):
    cases = """<testsuites><testsuite name="s" failures="0">
        <testcase classname="a.B" name="ok"/><testcase classname="a.B" name="ok"/>
        <testcase classname="a.B" name="bad" file="B.java" line="3"><failure message="1 != 2"/></testcase>
        <testcase classname="a.B" name="later"><skipped/></testcase></testsuite></testsuites>"""
    project.write({"r.xml": cases})
    result = read_report(project, "junit", "r.xml")
    assert {key: case.status for key, case in result.tests.items()} == {
        "a.B::ok": "passed",
        "a.B::ok #2": "passed",
        "a.B::bad": "failed",
        "a.B::later": "skipped",
    }
    assert [(finding.place, finding.message) for finding in result.failures] == [("B.java:3", "1 != 2")]


def test_sarif(project):
    project.write({"my app/a.py": "import os\n"})
    project.run("ruff check --select F --output-format sarif -o r.sarif")
    result = read_report(project, "sarif", "r.sarif")
    assert [(finding.subject, finding.place) for finding in result.failures] == [("F401", "my app/a.py:1")]


def test_cobertura_and_lcov_agree_with_the_tool(project):
    project.write({"a.py": "import sys\nif len(sys.argv) > 1:\n    print(1)\nprint(2)\n"})
    project.run("coverage run --branch a.py && coverage xml && coverage lcov")
    cobertura = project.root / "coverage.xml"
    doctype = '?><!DOCTYPE coverage SYSTEM "coverage-04.dtd">'
    cobertura.write_text(cobertura.read_text().replace("?>", doctype, 1))
    for name in ("coverage.xml", "coverage.lcov"):
        result = read_report(project, "coverage", name, 70)
        assert (result.coverage, result.count) == (66.67, 3.33)
        assert read_report(project, "coverage", name, 60).count == 0


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("junit", "<!DOCTYPE a><testsuite/>", "DOCTYPE"),
        ("junit", "<testsuite>", "malformed"),
        ("junit", "<html/>", "not a JUnit"),
        ("junit", '<?xml version="1.0" encoding="none"?><testsuite/>', "malformed"),
        ("sarif", '{"runs": [{}]}', "malformed"),
        ("sarif", "[" * 100_000, "malformed"),
        ("coverage", '<!DOCTYPE a [<!ENTITY b "c">]><coverage/>', "entities"),
        ("coverage", "", "no lines"),
        ("coverage", "SF:a\nDA:1,1\n", "cut short"),
        ("coverage", "SF:a\nDA:1,nan\nend_of_record\n", "not a number"),
    ],
    ids=lambda value: value[:12],
)
def test_refusals(project, kind, text, cause):
    project.write({"report": text})
    with pytest.raises(ValueError, match=cause):
        read_report(project, kind, "report")


def test_missing_and_too_large(project):
    os.mkfifo(project.root / "pipe")
    for name in ("absent", "pipe"):
        with pytest.raises(ValueError, match="missing"):
            read_report(project, "junit", name)
    with open(project.root / "large", "wb") as file:
        file.truncate(REPORT_LIMIT + 1)
    with pytest.raises(ValueError, match="too large"):
        read_report(project, "junit", "large")


@pytest.mark.parametrize(
    ("pattern", "count"),
    [(r"([\d,]+) left", 1204), (r"^TODO", 2), (r"FIXME", 0), (r"(\d+) gone", None), (r"(TODO)", None)],
)
def test_count(project, pattern, count):
    evidence = project.read_output("9 left\nTODO\nTODO\n1,204 left\n").evidence
    with closing(Keeper(lambda: None)) as keeper:
        result = readers.read_count(pattern, evidence, PatternSearch(keeper, project.folder, 60))
    assert (result and result.count) == count
