"""These tests compare pairs of verdicts, including those in which one failure hides others."""

import pytest

from shearpin.core.findings import Finding
from shearpin.core.progress import VerdictChange, compare_verdicts
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult, Verdict

PASS = CheckResult(command="c", passed=True)
HANG = CheckResult(command="c", passed=False, unusable="hung")
CRASH = CheckResult(command="c", passed=False, crash=Finding(rule="broken-build", message="SyntaxError"))
STATUSES = {"p": "passed", "f": "failed", "n": "not-run"}


def failing(*readings, signature=""):
    return CheckResult(command="c", passed=False, readings=readings, signature=signature)


def tool(name, count=0, broken=""):
    return ToolResult(
        tool=name, count=count, broken=[Finding(rule="broken-build", message=m) for m in broken]
    )


def suite(letters, broken=""):
    """One letter a test: passed, failed, not run, or `-` for one that is not known at all."""
    cases = {str(n): CaseResult(status=STATUSES[letter]) for n, letter in enumerate(letters) if letter != "-"}
    ran = letters.count("p") + letters.count("f")
    return tool("pytest", letters.count("f"), broken).model_copy(
        update={"tests": cases, "ran": ran, "complete": "n" not in letters}
    )


CASES = {
    "fewer errors": ([failing(tool("mypy", 5))], [failing(tool("mypy", 4))], "better"),
    "more errors": ([failing(tool("mypy", 5))], [failing(tool("mypy", 6))], "worse"),
    "as many, but others": (
        [failing(suite("fp"), signature="a")],
        [failing(suite("pf"), signature="b")],
        "same",
    ),
    "a broken build is worse than any count": (
        [failing(tool("tsc", 900))],
        [failing(tool("tsc", 0, "a"))],
        "worse",
    ),
    "any count is better than a broken build": (
        [failing(tool("tsc", 0, "a"))],
        [failing(tool("tsc", 900))],
        "better",
    ),
    "fewer files fail to load": ([failing(suite("p--", "ab"))], [failing(suite("pff", "a"))], "better"),
    "the compiler's next phase": (
        [failing(tool("cargo", 0, "a"))],
        [failing(tool("cargo", 0, "bcd"))],
        "different",
    ),
    "a module's next failure to load": (
        [failing(suite("-", "ab"))],
        [failing(suite("-", "cb"))],
        "different",
    ),
    "the same failures to load": ([failing(suite("-", "ab"))], [failing(suite("-", "ba"))], "same"),
    "a count reaches zero while tests still fail": (
        [failing(tool("pytest"), tool("count", 1))],
        [failing(tool("pytest", 5), tool("count"))],
        "better",
    ),
    "more compile errors": ([failing(tool("cargo", 0, "a"))], [failing(tool("cargo", 0, "ab"))], "worse"),
    "the runner is cut short": ([failing(suite("fff"))], [failing(suite("fnn"))], "same"),
    "-x stops sooner": ([failing(suite("ppf"))], [failing(suite("fnn"))], "worse"),
    "-x gets further": ([failing(suite("fnn"))], [failing(suite("pfn"))], "better"),
    "a fixed test uncovers more": ([failing(suite("f---"))], [failing(suite("pfff"))], "better"),
    "new failing tests, nothing fixed": ([failing(suite("f-"))], [failing(suite("ff"))], "worse"),
    "one fixed, two broken": ([failing(suite("fpp"))], [failing(suite("pff"))], "worse"),
    "lint && test: lint fixed": (
        [failing(tool("ruff", 1))],
        [failing(tool("ruff"), suite("fff"))],
        "better",
    ),
    "lint && test: lint broken": ([failing(tool("ruff"), suite("fff"))], [failing(tool("ruff", 1))], "worse"),
    "a silent linter fixed": ([failing(tool("tsc", 1))], [failing(suite("fff"))], "better"),
    "a silent linter broken": ([failing(suite("fff"))], [failing(tool("tsc", 1))], "worse"),
    "the runner dies": ([failing(suite("ff"))], [failing(signature="segfault")], "worse"),
    "tests pass, coverage shows": (
        [failing(suite("f"))],
        [failing(suite("p"), tool("coverage", 30))],
        "better",
    ),
    "coverage rises, a test fails": (
        [failing(suite("p"), tool("coverage", 30))],
        [failing(suite("f"), tool("coverage", 10))],
        "worse",
    ),
    "no count, another failure": ([failing(signature="a")], [failing(signature="b")], "different"),
    "no count, the same failure": ([failing(signature="a")], [failing(signature="a")], "same"),
    "no count, now a syntax error": ([failing(signature="a")], [CRASH], "worse"),
    "a hang": ([CRASH], [HANG], "worse"),
    "earlier checks rank first": (
        [failing(tool("mypy", 2)), PASS],
        [failing(tool("mypy", 1)), failing(suite("fff"))],
        "better",
    ),
    "but not above a broken build": ([failing(tool("mypy", 2)), PASS], [PASS, HANG], "worse"),
    "a count outranks a mere difference": (
        [failing(signature="a"), failing(tool("mypy", 1))],
        [failing(signature="b"), failing(tool("mypy", 2))],
        "worse",
    ),
}


@pytest.mark.parametrize(("old", "new", "expected"), CASES.values(), ids=CASES)
def test_compare(old, new, expected):
    assert compare_verdicts(Verdict(checks=old), Verdict(checks=new)) is VerdictChange(expected)
    assert compare_verdicts(Verdict(checks=new), Verdict(checks=new)) is VerdictChange.SAME
