"""A probe that recorded nothing must not make a failing tool look clean."""

import json

import pytest

ERRORS = "a.ts(1,1): error TS2322: wrong\na.ts(2,1): error TS2322: wrong\n"
VITEST = " RUN  v9 /\n⎯ Failed Tests\n FAIL  a.ts > bad\nError: no\n Test Files  1 failed (1)\n  Tests  1 failed (1)\n"
ENDED, FAILED = {"kind": "end"}, {"kind": "end", "exit": 2}


def read_with_recordings(project, tool, recordings, output, status=1):
    project.write({"a.ts": "", "a.py": "", "a.js": ""})
    reports = project.reports()
    for number, events in enumerate(recordings):
        lines = [json.dumps(event) for event in ({"kind": "start", "path": str(project.root)}, *events)]
        (reports / f"{number}.{tool}.events").write_text("\n".join(lines))
    return project.read_output(output.replace("ROOT", str(project.root)), status, reports)[tool]


@pytest.mark.parametrize("events", [[], [ENDED], [FAILED]])
@pytest.mark.parametrize(
    ("tool", "output", "count"),
    [
        ("tsc", ERRORS, 2),
        ("pyright", "  ROOT/a.py:1:1 - error: no (reportX)\n1 error, 0 warnings, 0 informations\n", 1),
        ("eslint", "ROOT/a.js\n  1:1  error  no  semi\n\n✖ 1 problem (1 error, 0 warnings)\n", 1),
        ("vitest", VITEST, 1),
        ("jest", "FAIL a.js\n  ● bad\n\nTest Suites: 1 failed, 1 total\nTests: 1 failed, 1 total\n", 1),
        ("pytest", "F [100%]\n=== short test summary info ===\nFAILED a.py::bad\n1 failed in 0.1s", 1),
    ],
)
def test_the_output_is_read_instead(project, events, tool, output, count):
    result = read_with_recordings(project, tool, [events], output)
    assert (result.count, len(result.failures), result.broken) == (count, count, ())


@pytest.mark.parametrize("events", [[], [FAILED], [{"kind": "output", "text": "2 faults"}, FAILED]])
@pytest.mark.parametrize("tool", ["tsc", "pyright"])
def test_a_failure_that_cannot_be_read_is_unknown(project, tool, events):
    result = read_with_recordings(project, tool, [events], "2 faults")
    assert result.is_unreadable
    assert "2 faults" in result.broken[0].message


def test_a_clean_run_before_another_failing_command_is_still_clean(project):
    result = read_with_recordings(project, "tsc", [[ENDED]], "the next step failed")
    assert (result.count, result.broken) == (0, ())


def test_a_run_that_the_probe_missed_is_added_and_nothing_counts_twice(project):
    recorded = [{"kind": "output", "text": ERRORS.splitlines()[0]}, FAILED]
    assert read_with_recordings(project, "tsc", [recorded, []], ERRORS).count == 2
    assert read_with_recordings(project, "tsc", [recorded], ERRORS).count == 2
