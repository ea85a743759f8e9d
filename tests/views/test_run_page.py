import os
import re

import pytest
from click.testing import CliRunner
from views.histories import History, verdict

from shearpin.cli.report import command
from shearpin.core import events as ev
from shearpin.core.findings import Finding
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.system.process import live_runs

TESTS = "def test_a():\n    assert a()\n\n\ndef test_b():\n    assert b()\n"


def test_a_run_has_its_outcome_advice_checks_refusals_warnings_tasks_and_diffs(page):
    removed = Finding(rule="test-removed", path="test_it.py", line=5, message="test_b no longer runs")
    doubt = Finding(rule="suspect", severity="warning", path="it.py", line=1, message="names a test")
    history = History({"it.py": "n = 5\n", "test_it.py": TESTS}, waive={"stale-context": "it is frozen"})
    history.turn({"test_it.py": TESTS.split("\n\n")[0] + "\n"}, 0, "reverted", removed, cost=0.5)
    history.turn({"it.py": "n = 9\n"}, 9, "reverted", why="raised the distance", question="Up or down?")
    history.add(ev.Resumed(budget=history.spec.budget, answer="Down."), ev.Noticed(message="no sandbox"))
    history.turn({"it.py": "n = 2\n"}, 2, "kept", doubt, cost=0.25, question="Is two enough?")
    history.folder.notes.write_bytes("# Plan\r\n- [x] Look\r\n  * [ ] Leap\r\n".encode("utf-16"))
    made = page(run := history.end("escalated", "the agent has a question"))

    assert (made.text("h1"), made.text("reason")) == ("Escalated", "the agent has a question")
    assert f'shearpin resume {run} --answer "…"' in made.texts("command")
    assert made.texts("figure", "header") == ["5 → 2", "3 in 5m", "$0.75", "1 file"]
    assert "cost unknown for 1 turn" in made.text("header")
    assert made.texts("td", "checks") == ["./check.sh", "5 problems", "2 problems"]
    assert made.texts("cited", "refused") == ["def test_b():"]
    assert made.texts("cited", "warnings") == ["n = 2"]
    assert made.texts("words", "warnings") == ["names a test", "no sandbox", "it is frozen"]
    assert (made.texts("done"), made.texts("open"), made.text("asking")) == (
        ["Look"],
        ["Leap"],
        "Is two enough?",
    )
    assert made.texts("dd", "notes") == ["Up or down?", "Down."]
    diffs = [(made.texts("del", part), made.texts("ins", part)) for part in ("files", "turn-2")]
    assert diffs == [(["n = 5"], ["n = 2"]), (["n = 5"], ["n = 9"])]
    assert made.texts("n", "files") == ["5", "2"]
    marks = [mark["class"] for mark in made.find("mark", "a")]
    assert marks == ["mark baseline", "mark refused", "mark reverted", "mark kept"]
    assert ([bar["height"] for bar in made.find("bar")], len(made.find("unknown"))) == (
        ["100%", "50.0%"],
        1,
    )
    targets = {f"#{each['id']}" for each in made.elements if "id" in each}
    assert {link["href"] for link in made.find("a")} <= targets


@pytest.mark.parametrize("outcome", ["passed", "exhausted", "stopped", "error", "interrupted"])
def test_each_outcome_has_the_advice_of_the_walkthrough(page, outcome):
    history = History().turn({}, 5, "unchanged", last_words="May I?")
    made = page(run := history.save() if outcome == "interrupted" else history.end(outcome, "why"))
    assert made.text("h1") == outcome.capitalize()
    assert made.texts("command", "header") == ([] if outcome == "passed" else [f"shearpin resume {run}"])
    assert ("More budget is unlikely to help" in made.text()) == (outcome == "exhausted")
    assert ("open" in made.find("turn")[0], "May I?" in made.text("turn")) == (True, True)
    assert (made.texts("figure", "header")[2], made.find("bar")) == ("unknown", [])


def test_a_run_with_no_turns_has_no_chart(page):
    made = page(History(distance=0).end())
    assert (made.texts("h2"), made.find("svg")) == (["Checks, before and after"], [])
    assert "no agent was called" in made.text("figures")
    refused = page(History().turn({}, 5, ending="set back", cost=0.5).end("exhausted", "no quota"))
    assert refused.texts("figure", "header")[1:3] == ["0 in 2m30s", "$0.50"]


def test_a_running_run_shows_its_held_and_unfinished_turns(page, monkeypatch):
    history = History().turn({"a": "1\n"}, 8, "held").add(ev.TurnStarted(turn=2))
    run = history.save()
    with monkeypatch.context() as patch:
        patch.setattr(live_runs, "is_running", lambda run: True)
        running = page(run)
    assert running.texts("b", "turns") == ["Turn 1", "held", "Turn 2", "working"]
    assert f"shearpin stop {run}" in running.texts("command")
    assert page(run).texts("b", "turns") == ["Turn 1", "reverted", "Turn 2", "unjudged"]


def test_a_broken_build_is_not_drawn_as_a_distance_and_an_outlier_does_not_flatten_the_rest(page):
    history = History(distance=None).turn({}, 10, tokens=900).turn({}, 5000, "reverted", tokens=300)
    made = page(history.turn({}, None, "reverted").end("stopped", "by stop"))
    assert made.texts("figure", "header")[0] == "broken build → 10"
    assert made.texts("y") == ["none", "0", "2", "4", "6", "8", "10", "turn", "0", "500", "1k"]
    assert made.texts("title", "a")[:2] == [
        "Turn 0: baseline, broken build",
        "Turn 3: reverted, broken build; repeats the baseline",
    ]
    assert "off the scale" in made.text("figcaption")


def test_a_worse_turn_that_a_later_one_made_up_for_was_never_the_best(page):
    made = page(History().turn({}, 10, "held", worse=True).turn({}, 0).end())
    assert made.texts("b", "turns") == ["Turn 1", "kept", "Turn 2", "kept"]
    assert made.find("best")[0]["d"] == "M16.67 50.0H83.33V100.0H83.33"
    assert made.texts("why")[0] == "worse, within slack, and made up for later"
    assert (len(made.find("held", "a")), "can rise" in made.text()) == (1, False)
    assert "The best can rise" in page(History().turn({}, 8).end()).text("figcaption")


def test_keys_are_redacted_in_names_and_lines_even_where_a_change_is_inside_a_private_key(page):
    secret, shaped = "plain-Zq7Xw2Lm9Rt4Yb6N", "sk-ant-api03-" + "Ab3" * 12
    os.environ["SOME_API_KEY"] = secret
    body = [f"{n:02}" + "MIIEvQIBADANBgkq" * 3 + "\n" for n in range(25)]
    pem = ["-----BEGIN PRIVATE KEY-----\n", *body, "-----END PRIVATE KEY-----\n"]
    change = {"id.pem": "".join(pem).replace("12MII", "12XII"), f"{shaped}.txt": f"{'x ' * 495}{secret}\n"}
    history = History({"id.pem": "".join(pem)}).turn(change | {"a.py": f'key = "{secret}"\n'}, 0)
    history.folder.notes.write_text("".join(pem))
    made = page(history.end())
    assert re.findall("plain-Zq|Ab3Ab3|IIEvQ", made.source) == []
    assert made.texts("ins", "files")[:2] == ['key = "[redacted $SOME_API_KEY]"', "[redacted]"]


def test_lines_are_quoted_from_a_file_that_did_not_change_and_each_rule_is_unfolded_once(page):
    def hollow(path, line):
        return Finding(rule="hollow-tests", path=path, line=line, message="it is not looked at")

    places = [("it.py", 2), ("it.py", 1), ("it.py", 99), ("../it.py", 1), ("gone.py", 1)]
    history = History({"it.py": "a = 1\r\nb = 2\r\n"})
    skipped = Finding(rule="test-skipped", message="it is skipped")
    made = page(history.turn({"t.py": "\n"}, 0, "reverted", *(hollow(*at) for at in places), skipped).end())
    assert made.texts("cited", "refused") == ["b = 2", "a = 1"]
    assert made.texts("summary", "refused") == ["4 more of the same kind"]
    assert "skipped" not in made.text("others")


def test_a_long_file_starts_folded_beside_short_ones(page):
    def unfolded(files):
        return ["open" in each for each in page(History().turn(files, 0).end()).find("file", "files")]

    assert unfolded({"a.py": "a\n", "uv.lock": "b\n" * 500}) == [True, False]
    assert unfolded({"uv.lock": "b\n" * 500}) == [True]
    assert unfolded({name: name * 2 + "\n" * 140 for name in "abc"}) == [False] * 3


def test_keep_checks_have_their_rows_whether_or_not_the_journal_has_their_results(page):
    def covering(percent):
        readings = (ToolResult(tool="coverage", coverage=percent),)
        return (CheckResult(command="./cover.sh", passed=True, readings=readings),)

    bare = History(keep="./cover.sh").turn({}, 0)
    assert page(bare.end()).texts("td", "checks")[3:] == ["./cover.sh keep", "holds", "holds"]
    assert page(History(keep="./cover.sh").end()).texts("td", "checks")[3:] == []
    full = History(keep="./cover.sh").turn({}, 0)
    for turn, percent in enumerate((80, 91.5)):
        full.add(ev.Judged(turn=turn, verdict=verdict(0).model_copy(update={"keeps": covering(percent)})))
    made = page(run := full.end())
    assert made.texts("td", "checks")[4:] == [
        "passes, 80% covered",
        "passes, 91.5% covered",
    ]
    walkthrough = CliRunner().invoke(command, [run]).output
    assert "./cover.sh  passes, 80% covered → passes, 91.5% covered  (keep)" in walkthrough
    assert f"shearpin report {run} --html" in walkthrough


def test_the_branch_the_draft_and_the_review_are_named(page):
    history = History().turn({}, 0).add(ev.Delivered(branch="shearpin/x", commit="a" * 40, draft=""))
    made = page(history.add(ev.Reviewed(review="accepted", by="Ann", commit="a" * 40)).end())
    assert made.texts("dd", "footer")[:2] == ["shearpin/x at aaaaaaa", "opened"]
    assert "Review: accepted by Ann, at aaaaaaa" in made.text("header")


def test_backticks_become_code_and_long_texts_are_folded_whole(page):
    words = "Ran `make <it>`:\n```sh\nmake\n```\n" + "blah " * 400 + "end"
    history = History(goal="Mend `a`").turn({}, 5, "unchanged", why="`b` failed", last_words=words)
    history.folder.notes.write_text("".join(f"- [ ] task `{n}`\n" for n in range(199)) + "```sh\nmake\n```\n")
    made = page(
        history.add(ev.Noticed(message="try ``c`` next")).end("stopped", "stopped by `shearpin stop`")
    )
    assert "`" not in made.text()
    assert {"a", "b", "c", "make <it>", "make", "shearpin stop"} <= set(made.texts("code"))
    assert (made.texts("summary", "notes"), len(made.find("li", "notes"))) == (["185 more lines"], 200)
    assert made.texts("more", "turn-1")[0].endswith("blah end")
    assert made.text("turn-1").count("blah") == 400
