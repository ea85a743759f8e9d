"""Nothing that a check prints or leaves behind may raise, or take time out of proportion to its size."""

import os

import pytest
import toolbox
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shearpin.toolchains import probes, readers

# The start of a line that each reader looks for.
LINES = [
    *("=== test session starts ===", "=== FAILURES ===", "=== short test summary info ===", "___ a ___"),
    *("FAILED a.py::b[", "a.py::b PASSED", "1 failed in 0.1s", "F. [100%]", "- generated xml file: \0 -"),
    *(
        "ImportError while loading conftest 'a'",
        "=" * 70,
        "FAIL: a (b.C.a)",
        "-" * 70,
        "Ran 1 test in 0s\n\nOK",
    ),
    *("FAIL a.js", "  ● a", "Test Suites: 1\nTests: 1 failed", " RUN  v3 /", "⎯ Failed ", " FAIL  a.js > b"),
    *(
        " Test Files  1\n Tests  1",
        "TAP version 13",
        "# Subtest: a",
        "not ok 1 - a",
        "# duration_ms 1",
        "▶ a",
    ),
    *("     Running a.rs (a-1)", "   Doc-tests a", "running 1 test", "test a ... ", "---- a stdout ----"),
    *(
        "failures:\n    a",
        "test result: ok. 1 failed",
        "error: a\n --> a.rs:1:1",
        "error: could not compile `",
    ),
    *("--- FAIL: a/b", "FAIL\ta [build failed]", "FAIL\ta", '{"Action":"fail","Test":"a"}', '{"file": 1}'),
    *(
        "a.py:1: error: a",
        "a.py:1:1: F401 a",
        "Found 1 error.",
        "a.py:",
        "a.ts(1,1): error TS1005: a",
        "--- a",
    ),
    *(
        "  a.py:1:1 - error: a",
        "1 error, 0 warnings, 0 informations",
        "/a.js\n  1:1  error  a",
        "  at a (b:1:1)",
    ),
    *("✖ 1 problem (1 error, 0 warnings)", "ERROR: Coverage for (1%) (2%)", "TOTAL 1 1 1%", "SyntaxError: a"),
    *("Run options: --seed 1", "Failure:\na#b [a:1]", "1 runs, 1 assertions, 1 failures, 0 errors, 0 skips"),
    *("Finished in 1 (files took 1)\n1 example, 1 failure", "\nFailed examples:\n", "rspec a:1 # b"),
    *(
        "JUnit version 4",
        "1) a(b)",
        "\tat a.b(c:1)",
        "Tests run: 1,  Failures: 1",
        "e: a:1:1 b",
        "a:1: error: b",
    ),
    *(
        "[ERROR] Failed to execute goal a:compile",
        "[ERROR] a:[1,1] b",
        "* What went wrong:\nCould not compile\n",
    ),
    *(
        "Test project a",
        "1/1 Test #1: a ...***Failed 0 sec",
        "Total Test time (real) = ",
        "CMake Error at a:1",
    ),
    *(
        "PHPUnit 9 by Sebastian ",
        "There was 1 failure:",
        "Tests: 1, Assertions: 1",
        "a(1,1): error CS1: b [c]",
    ),
    *('  File "a.py", line 1', "sh: 1: a: ", "make: *** ", "1 file would be reformatted", "", " "),
]


def read_everything(project, output, reports):
    (reports / "maven-start").touch()
    evidence = readers.Evidence(output, 127, reports, project.root, project.root)
    for function in (readers.read, readers.read_transcript, readers.find_crash, readers.find_start_failure):
        function(evidence)
    probes.read_leaks(reports)


@settings(max_examples=50, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(lines=st.lists(st.sampled_from(LINES) | st.text(max_size=5), min_size=10, max_size=60))
def test_any_mixture_of_lines(project, lines):
    project.write({"a.py": ""})
    read_everything(project, "\n".join(lines), project.origin)


@pytest.mark.slow
@pytest.mark.parametrize("gap", ["", "\n"])
def test_floods(project, gap):
    """A quadratic pattern would not finish."""
    for line in LINES:
        flood = (line + gap) * (60_000 // (len(line) + 1))
        read_everything(project, "\n".join([flood, *LINES]), project.origin)


def test_side_files(project):
    reports = project.reports()
    start = b'{"kind":"start","path":"\\u0000"}\n'
    junk = (
        b'\xff\n{"kind":"test","line":"x"}\n{"kind":"coverage","total":1e999}\n{"kind":"test","file":"/"}\n{'
    )
    for name in (
        "1.pytest.events",
        "2.eslint.events",
        "3.tsc.events",
        "4.other.events",
        "5.go",
        "pytest.xml",
    ):
        (reports / name).write_bytes(start + junk)
    for tool, names in (
        ("java", ["TEST-a.xml"]),
        ("ctest", ["report.xml", "tests.json"]),
        ("phpunit", ["report.xml"]),
        ("dotnet", ["a.trx"]),
    ):
        toolbox.write(reports / f"7.{tool}", dict.fromkeys(["cwd", *names], "<a\0"))
        (reports / f"8.{tool}.events").write_bytes(start + junk)
    os.mkfifo(reports / "6.jest.events")
    os.mkfifo(reports / "leaks")
    read_everything(project, "", reports)
