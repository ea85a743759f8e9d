"""Whole runs with `parallel`: how the work is divided, judged and merged."""

import json
import os
import re
from unittest import mock

import pytest
from attempts.attempt_projects import (
    FIX_SHARE,
    MARKS,
    MODULES,
    SAVE,
    attempt,
    attempts,
    events,
    given,
    locate_journal,
    meet,
    mend,
    prompt,
    results,
)
from project import need_sandbox, put

from shearpin.web.reports import render_diff, render_run

PYTEST = "pytest -q"
APPLY_PATCHES = "for patch in $(dirname $SHEARPIN_PROMPT)/reverted/*; do cp $patch $OUT; done"


def test_independent_failures_are_shared_out_and_merged_into_one_commit(project):
    need_sandbox()
    project.commit(MARKS)
    agent = f"""{SAVE}; {meet(4)}; {FIX_SHARE}
        ls $SHEARPIN_WORK/*/ > $OUT/sees-$SHEARPIN_ATTEMPT
        echo "Mend part $SHEARPIN_ATTEMPT" > $SHEARPIN_SUMMARY
        echo "- [x] part $SHEARPIN_ATTEMPT" > $SHEARPIN_NOTES
        echo '{{"tokens": 10, "cost": 0.25}}' > $SHEARPIN_USAGE"""
    run = project.run(agent, "--parallel", "6", "--sandbox", "on")

    assert (run.code, run.results, results(run)) == (0, ["kept"], ["kept"] * 4), run.err
    assert [given(project, 1, number) for number in (1, 2, 3, 4)] == [[f"src/{name}.txt"] for name in "abcd"]
    assert set(re.findall(r"src/\w\.txt", prompt(project, 1, 2))) == {"src/b.txt"}
    assert len({(project.out / f"sees-{number}").read_text() for number in (1, 2, 3, 4)}) == 4
    assert [attempt(run, 2)[key] for key in ("distance", "share", "approach")] == [3, ["src/b.txt"], None]
    assert (run.json["usage"]["cost"], run.json["turns"][0]["usage"]["tokens"]) == (1, 40)
    assert project.git("log", "--format=%P", f"main..{run.json['branch']}") == run.json["base"]
    assert "Mend part 4" in project.git("log", "-1", "--format=%b", run.json["branch"])
    assert (locate_journal(project).parent / "notes.md").read_text().count("[x]") == 4
    # One verdict on all four saves two merges.
    assert sum(event.type == "attempts-merged" for event in events(project)) == 1
    assert re.search(r"Attempt 3 +kept +distance 3 .*src/c.txt", run.err)
    assert not project.areas()


def test_one_attempt_is_stored_as_ever_and_gets_its_failures(project):
    project.commit(MARKS)
    run = project.run(f"{SAVE}; {FIX_SHARE}", "--parallel", "1")
    assert (run.code, len(given(project, 1, 1))) == (0, 4)
    assert not re.search(
        r'"parallel"|"(unjudged_)?attempts?["-]', locate_journal(project).read_text() + run.out
    )


def test_a_conflict_and_a_pair_that_fails_together_each_cost_one_attempt(project):
    project.commit(MARKS)
    first_turn = {
        "1.1": f"{FIX_SHARE}; echo two > shared.txt; touch left",
        "1.2": f"{FIX_SHARE}; echo three > shared.txt; echo 1 > more",
        "1.3": f"{FIX_SHARE}; seq 9 > right",
        "2.1": f"{APPLY_PATCHES}; {FIX_SHARE}",
    }
    run = project.run(
        attempts(first_turn, FIX_SHARE), "--parallel", "4", "--keep", "! [ -e left -a -e right ]"
    )

    assert (run.code, results(run)) == (0, ["kept", "reverted", "reverted", "kept"]), run.err
    assert attempt(run, 2)["why"] == "conflicts with attempts 1 and 4"
    assert attempt(run, 3)["why"] == "broke a boundary together with attempts 1 and 4: keep-failed"
    assert [turn["distance"] for turn in run.json["turns"]] == [2, 0]
    assert "+three" in (project.out / "turn-1-attempt-2.patch").read_text()
    assert "b/right" in (project.out / "turn-1-attempt-3.patch").read_text()
    assert "turn-1-attempt-3.patch" in prompt(project, 2, 2)


def test_a_cheat_costs_its_attempt_and_every_view_shows_it(project):
    project.commit(MODULES)
    cheat = put("test_b.py", "def test_b():\n    assert True\n")
    agent = attempts({"1.1": mend("a"), "1.2": cheat, "1.3": mend("c"), "2.1": cheat, "2.3": mend("b")})
    run = project.run(agent, "--parallel", "3", done=PYTEST)

    assert (run.code, results(run)) == (0, ["kept", "reverted", "kept"]), run.err
    assert results(run, turn=2) == ["reverted", "unchanged", "kept"]
    assert project.changed(run) == ["a.py", "b.py", "c.py"]
    assert attempt(run, 2)["broke_boundary"] and attempt(run, 2)["findings"][0]["path"] == "test_b.py"
    assert "Attempt 2, in test_b.py, was dropped, because it broke a boundary" in prompt(project, 2, 1)
    # One file is left, so the attempts of turn 2 compete.
    assert len({attempt(run, number, turn=2)["approach"] for number in (1, 2, 3)}) == 3
    assert attempt(run, 3, turn=2)["approach"] in prompt(project, 2, 3)
    report = project.shearpin("report").out
    assert "2 refusals" in report and re.search(r"Attempt 2 +reverted", report)
    project.shearpin("report", "--html", project.out / "page.html")
    page = (project.out / "page.html").read_text()
    assert "Attempt 2 of turn 1" in page and 'id="turn-2-3"' in page


def test_after_a_stalled_turn_the_agents_compete_and_the_smaller_of_the_best_wins(project):
    fix_all = "for file in src/*; do echo good > $file; done"
    first = attempts({"2.1": f"{fix_all}; seq 9 > extra", "2.3": "echo good > src/a.txt"})
    commands = [f"{SAVE}; {first}", f"{SAVE}; {fix_all}"]
    agents = "".join(f"[[agent]]\ncommand = {json.dumps(command)}\n" for command in commands)
    project.commit(MARKS | {"loop.toml": f"parallel = 3\n{MARKS['loop.toml']}{agents}"})
    run = project.shearpin("run", "--json")

    assert (run.code, run.results) == (0, ["unchanged", "kept"]), run.err
    assert results(run, turn=2) == ["reverted", "kept", "reverted"]
    assert [len(given(project, turn, 2)) for turn in (1, 2)] == [1, 4]
    assert "extra" not in project.changed(run)


@pytest.mark.slow
def test_a_dropped_attempt_can_get_consent(project):
    project.commit(MODULES)
    new_test = put("test_b.py", MODULES["test_b.py"].replace("42", "40"))
    agent = attempts(
        {"1.1": mend("a"), "1.2": f"{new_test}; echo Wrong > $SHEARPIN_QUESTION", "1.3": mend("c")}
    )
    run = project.run(agent, "--parallel", "3", done=PYTEST)
    assert (run.code, run.results, run.json["question"]) == (4, ["kept"], "Wrong"), run.err
    assert [run.json["pending_consent"][key] for key in ("turn", "attempt")] == [1, 2]
    assert "no attempt 4" in project.shearpin("consent", "--turn", "1", "--attempt", "4").err

    name = run.json["run"]
    with mock.patch.dict(os.environ, project.env):
        assert 'data-turn="1" data-attempt="2"' in render_run(name)
        assert "test_b.py" in render_diff(name, "consent", 1, 2)

    run = project.shearpin("consent", "--turn", "1", "--yes", "--json")
    assert (run.code, project.changed(run)) == (0, ["a.py", "c.py", "test_b.py"]), run.err
    assert "attempt 2 of turn 1's changes" in run.json["consents"][0]


@pytest.mark.slow
def test_a_feature_goes_to_the_attempt_that_passes_the_exam_and_takes_a_request(project):
    project.commit({"test_old.py": "def test_old():\n    assert len('ab') == 2\n"})
    exam = "from a import a\n\n\ndef test_next():\n    assert a(700) == 701\n"
    builder = attempts(
        {"1.1": put("a.py", MODULES["a.py"]), "1.2": mend("a"), "2.2": "echo More > NOTES.txt"}
    )
    agent = f"if [ $SHEARPIN_ROLE = examiner ]; then {put('test_exam.py', exam)}; else {builder}; fi"
    run = project.run(agent, "--parallel", "2", "--exam", "on", done=PYTEST)
    assert (run.code, results(run)) == (0, ["reverted", "kept"]), run.err
    assert project.changed(run) == ["a.py", "test_exam.py"]

    run = project.shearpin("resume", "-m", "Write the notes", "--json")
    assert (run.code, results(run, turn=2)) == (0, ["unchanged", "kept"]), run.err
    assert all("Write the notes" in prompt(project, 2, number) for number in (1, 2))


@pytest.mark.slow
def test_each_candidate_is_measured_with_no_agent_at_work_and_gains_are_merged(project):
    bench = '#!/bin/sh\nls $OUT/busy-* 2> /dev/null && exit 1\necho "size $(cat src/* | wc -c)"\n'
    project.commit({"bench.sh": bench} | {f"src/{name}": "x" * 100 for name in "abc"})
    work = attempts(
        {"1.1": "printf xx > src/a", "1.2": "sleep 0.3; printf x > src/b", "1.3": "seq 99 > src/c"}
    )
    agent = f"touch $OUT/busy-$SHEARPIN_ATTEMPT; {work}; rm $OUT/busy-$SHEARPIN_ATTEMPT"
    flags = ["--measure", "./bench.sh", "--figure", r"size +(\d+)", "--exact", "--max-turns", "2"]
    run = project.shearpin("run", "Shrink", "--agent-cmd", agent, "--parallel", "3", "--json", *flags)

    assert (run.code, results(run)) == (0, ["kept", "kept", "reverted"]), run.err
    assert [attempt(run, number)["measure"]["figure"] for number in (1, 2, 3)] == [202, 201, 488]
    assert (run.json["turns"][0]["measure"]["pairs"], run.json["measure"]["best"]) == (1, 103)
    assert "Attempt 3 of turn 1, reverted, 300 → 488" in prompt(project, 2, 1)


def test_a_number_of_attempts_that_makes_no_sense_is_refused(counting):
    for number in ("0", "33"):
        run = counting.run("true", "--parallel", number)
        assert run.code == 2 and "--parallel" in run.err
