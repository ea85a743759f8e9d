from click.testing import CliRunner
from views.histories import History

from shearpin.cli.report import command
from shearpin.core.findings import Finding
from shearpin.core.verdict import CheckResult, ToolResult, Verdict
from shearpin.judging.verdict_store import VerdictStore


def failing(numbers):
    failures = [Finding(rule="test-failed", subject=f"t.py::test_{n}", message=f"not {n}") for n in numbers]
    reading = ToolResult(tool="pytest", count=len(failures), ran=100, failures=failures)
    return Verdict(checks=(CheckResult(command="pytest", passed=False, readings=(reading,), log="0.log"),))


def test_all_failing_tests_are_named_or_counted_and_a_reverted_turn_names_the_one_that_it_broke(page):
    verdicts = [failing(range(79)), failing(range(80))]
    history = History(distance=verdicts[0].abridge())
    run = history.turn({"a": "\n"}, verdicts[1].abridge(), "reverted", worse=True).end("stopped", "by stop")

    journal_only = page(run)
    assert journal_only.texts("place", "checks") == [f"t.py::test_{n}" for n in range(50)]
    assert journal_only.texts("notice", "checks") == ["These are 50 of 79. The log has the other 29."]
    assert journal_only.texts("li", "turn-1") == ["pytest: 79 failing tests → 80 failing tests"]

    history.folder.verdicts.mkdir()
    for number, verdict in enumerate(verdicts):
        VerdictStore(history.folder.verdicts).save(
            history.folder.load_state().snapshot(number).tree, "0", verdict
        )
    made = page(run)
    assert (len(made.texts("place", "checks")), made.find("notice")) == (79, [])
    assert (made.texts("li", "turn-1"), made.text("broken")) == (["t.py::test_79"], "t.py::test_79 now fails")
    assert "not 60" not in made.source
    terminal = CliRunner().invoke(command, [run]).output
    for expected in ("t.py::test_79 [test-failed]", "t.py::test_4: not 4 [test-failed]\n  and 74 others"):
        assert expected in terminal


def test_a_turn_after_a_held_one_is_compared_with_the_best(page):
    history = History(distance=failing([1])).turn({"a": "1\n"}, failing([1, 2]), "held", worse=True)
    history.turn({"a": "2\n"}, failing([2, 3]), "reverted", worse=True)
    made = page(history.turn({"a": "3\n"}, None, "reverted", worse=True).end("stopped", "by stop"))
    assert made.texts("place", "turn-2") == ["t.py::test_2", "t.py::test_3"]
    assert made.texts("li", "turn-3") == ["invalid syntax"]
