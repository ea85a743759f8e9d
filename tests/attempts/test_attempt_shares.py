"""Which of one file's failures stay together, and whole runs that share out one file."""

import json

import pytest
from attempts.attempt_projects import FIX_SHARE, MARKS, SAVE, attempt, attempts, events, meet, prompt, results

from shearpin.core.findings import Finding
from shearpin.core.verdict import CaseResult, CheckResult, ToolResult, Verdict
from shearpin.loop.attempts.clusters import ClusterFinder


class Files:
    """A tree whose files are in memory."""

    def __init__(self, texts):
        self.blobs, self.text = texts, texts.get

    def load(self, paths): ...


SOURCES = {
    "shop/tax.py": "def rate(x):\n    return x\n\n\ndef refund(x):\n    return x\n",
    "shop/ship.py": "def rate(x):\n    return x\n",
    "web/cart.js": "function add() {}\nfunction total() {}\n",
    "cart/cart.go": "package cart\n\nfunc Add() {}\n\nfunc Total() {}\n",
}


def cluster(files, failures, tests=None):
    reading = ToolResult(tool="t", count=len(failures), failures=failures, tests=tests or {})
    verdict = Verdict(checks=(CheckResult(command="check", passed=False, readings=(reading,)),))
    return ClusterFinder(verdict, Files(files), "").cluster_failures(failures)


def python_tests(header, *bodies):
    """Return a file with the tests `test_a`, `test_b` and `test_c`, one on each line after the header's."""
    lines = [f"def test_{name}(): {body}" for name, body in zip("abc", bodies, strict=True)]
    return "tests/test_all.py", "\n".join([header, *lines])


@pytest.mark.parametrize(
    ("path", "text"),
    [
        python_tests(
            "from shop import tax, ship", "assert tax.rate(1)", "assert ship.rate(1)", "assert tax.rate(2)"
        ),
        python_tests(
            "from shop.tax import *", "assert rate(1)", "assert refund(1)", "n = 2; assert len(rate(n))"
        ),
        python_tests(
            "import pytest; from shop.tax import rate as t; from shop.ship import rate as s",
            "assert t(1)",
            "assert s(1)",
            "assert t(2) == pytest.approx(3)",
        ),
        python_tests(
            "from helpers import load",
            "assert load('shop.tax')",
            "assert load('shop.ship')",
            "assert load('shop.tax')",
        ),
        (
            "web/cart.test.js",
            "const cart = require('./cart');\ntest('test_a', () => { ok(cart.add()) });\n"
            "test('test_b', () => { ok(cart.total()) });\ntest('test_c', () => { ok(cart.add(2)) });\n",
        ),
        (
            "cart/all_test.go",
            "package cart\nfunc test_a(t *T) { Add() }\nfunc test_b(t *T) { Total() }\nfunc test_c(t *T) { Add() }\n",
        ),
    ],
)
def test_tests_stay_together_if_they_use_the_same_code_of_the_project(path, text):
    tests = {
        f"{path}::test_{name}": CaseResult(status="failed", path=path, line=line)
        for line, name in enumerate("abc", 2)
    }
    failures = [Finding(rule="test-failed", subject=test, path=path, message="no") for test in tests]
    clusters = cluster(SOURCES | {path: text}, failures, tests)
    assert ["".join(failure.subject[-1] for failure in each) for each in clusters] == ["ac", "b"]


def test_the_cases_of_one_test_are_apart_only_if_they_name_other_modules():
    path, messages = "test_all.py", {"tax": "no", "ship": "no", "1": "no", "2": "no", "3": "<module 'tax'>"}
    failures = [
        Finding(rule="test-failed", subject=f"{path}::test_a[{case}]", path=path, message=message)
        for case, message in messages.items()
    ]
    clusters = cluster(SOURCES | {path: "def test_a(case):\n    assert load(case)\n"}, failures)
    assert list(map(len, clusters)) == [2, 1, 2]


@pytest.mark.parametrize(
    ("path", "expected"), [("a.py", [[1, 4], [7], [9, 10]]), ("a.txt", [[1], [4], [7], [9, 10]])]
)
def test_diagnostics_stay_together_in_one_function_and_on_adjacent_lines(path, expected):
    text = "def a():\n    x = 1\n    def inner():\n        return x\n\n\ndef b(): pass\n\nx = 1\ny = 2\n"
    failures = [Finding(rule="diagnostic", path=path, line=line, message="no") for line in (10, 1, 4, 7, 9)]
    assert [[failure.line for failure in each] for each in cluster({path: text}, failures)] == expected


def test_the_tests_of_one_file_are_shared_out_by_the_modules_that_they_use(project):
    modules = {f"{name}.py": "def following(x):\n    return x - 1\n" for name in "abcd"}
    tests = "".join(f"\n\ndef test_{name}():\n    assert {name}.following(41) == 42\n" for name in "abcd")
    project.commit(modules | {"test_all.py": f"import a, b, c, d\n{tests}"})
    own = """$(grep -o '::test_.' "$SHEARPIN_FAILURES" | cut -d_ -f2)"""
    agent = f"{SAVE}; for name in {own}; do sed s/-/+/ $name.py > new; mv new $name.py; done"
    run = project.run(agent, "--parallel", "2", done="pytest -q")

    assert (run.code, run.results, results(run)) == (0, ["kept"], ["kept", "kept"]), run.err
    given = json.loads((project.out / "failures-1-2").read_text())
    assert [failure["subject"] for failure in given] == ["test_all.py::test_c", "test_all.py::test_d"]
    assert "test_c" in prompt(project, 1, 2) and "::test_a" not in prompt(project, 1, 2)


def test_shares_of_one_file_merge_in_one_verdict_although_one_conflicts(project):
    project.commit({"loop.toml": MARKS["loop.toml"], "src/a.txt": "BAD\n\n" * 4, "shared": "0\n"})
    own = """$(grep -o '"line": [0-9]*' "$SHEARPIN_FAILURES" | cut -d' ' -f2)"""
    fix = f"for line in {own}; do sed ${{line}}s/BAD/good/ src/a.txt > new; mv new src/a.txt; done"
    agent = attempts({"1.1": f"{fix}; echo 1 > shared", "1.2": f"{fix}; seq 2 > shared"}, fix)
    run = project.run(agent, "--parallel", "4")

    assert (run.code, results(run)) == (0, ["kept", "reverted", "kept", "kept"]), run.err
    assert attempt(run, 2)["why"] == "conflicts with attempts 1, 3 and 4"
    assert sum(event.type == "attempts-merged" and bool(event.judged) for event in events(project)) == 1


def test_attempts_are_set_up_at_the_same_time_and_divide_even_the_default_cost(project):
    project.commit(MARKS)
    # The judge's workspace is the first, and each of the others waits for the last.
    setup = "echo >> $OUT/set-up; until [ $(wc -l < $OUT/set-up) != 2 ]; do sleep 0.02; done; touch made"
    flags = ["--parallel", "2", "--setup", setup, "--check-timeout", "30s"]
    run = project.run(f"test -e made && {FIX_SHARE}; echo $SHEARPIN_COST_LEFT > $OUT/left", *flags)
    assert float((project.out / "left").read_text()) == 10
    assert (run.code, results(run)) == (0, ["kept", "kept"]), run.err


def test_an_attempt_is_told_its_part_of_the_budget_and_is_cut_there_alone(project):
    project.commit(MARKS)
    tell = "echo $SHEARPIN_COST_LEFT $SHEARPIN_TOKENS_LEFT > $OUT/left-$SHEARPIN_ATTEMPT"
    spend = """echo '{{"tokens": 1, "cost": {}}}' > $SHEARPIN_USAGE""".format
    greedy = f"{spend(0.6)}; exec sleep 300"
    outlasting = f"{spend(0.1)}; until ! kill -0 $(cat $OUT/pid); do sleep 0.02; done"
    start = f"{tell}; {FIX_SHARE}; [ $SHEARPIN_ATTEMPT = 2 ] || echo $$ > $OUT/pid; {meet(2)}"
    flags = ["--parallel", "2", "--max-cost", "1", "--max-tokens", "100", "--sandbox", "off"]
    run = project.run(f"{start}; {attempts({'1.1': greedy}, outlasting)}", *flags)

    assert (run.code, results(run)) == (0, ["kept", "kept"]), run.err
    assert [attempt(run, number)["ending"] for number in (1, 2)] == ["over budget", "finished"]
    assert list(map(float, (project.out / "left-2").read_text().split())) == [0.5, 50]
    assert "$0.50 and 50 tokens" in prompt(project, 1, 1)
