"""Work that no check measures: refactors, the agent's open tasks, and a person's request for changes."""

import pytest
from project import COUNTING, put, turns

from shearpin.core.goal.tasks import read_task_list

HOLDS = "grep -q good state"
SOLVE = "echo 0 > n"


def note(*marks):
    lines = "".join(f"- [{mark}] task {number}\n" for number, mark in enumerate(marks, 1))
    return put("$SHEARPIN_NOTES", lines)


def refactor(project, agent, *flags):
    project.commit({"state": "good\n"})
    return project.shearpin("run", "Split it", "--keep", HOLDS, "--agent-cmd", agent, "--json", *flags)


@pytest.mark.slow
def test_a_refactor_works_until_its_tasks_are_done_and_never_passes(project):
    steps = [f"touch part{number}; {note(' ', ' ')}" for number in range(3)]
    # The fourth turn ticks everything, but it is reverted, and so finishes nothing.
    steps += [f"echo bad > state; {note('x', 'x')}", "touch last", "touch more", "touch most"]
    run = refactor(project, turns(*steps), "--patience", "2")
    assert (run.code, run.json["cause"], run.json["distance"]) == (4, "agent-finished", None)
    assert run.results == ["kept"] * 3 + ["reverted", "kept"]
    assert "No machine has checked" in run.err and "unlikely to help" not in run.err
    assert "checks hold" in project.shearpin("report", "--html", "-").out
    assert project.shearpin("resume", "--json").results[5:] == ["kept"]
    assert project.shearpin("resume", "-m", "More", "--json").results[6:] == ["kept"]
    assert "Its checks hold, but" in project.shearpin("accept").out and (project.root / "most").exists()


def test_a_refactor_ends_when_a_turn_changes_nothing(project):
    run = refactor(project, turns("touch a"))
    assert (run.code, run.json["cause"], run.results) == (4, "agent-finished", ["kept", "unchanged"])


def test_a_refactor_that_keeps_breaking_its_check_runs_out_of_patience(project):
    run = refactor(project, "echo bad$SHEARPIN_TURN > state; touch file$SHEARPIN_TURN", "--patience", "2")
    assert (run.json["cause"], run.results) == ("no-progress", ["reverted"] * 2)


def test_a_standing_loop_and_a_fleet_refuse_a_goal_that_no_check_proves(project):
    spec = f"goal = 'Split it'\nkeep = '{HOLDS}'\nexam = 'on'\n"
    project.commit({"one.toml": spec, "loop.toml": f"{spec}[repeat]\nevery = '1h'\nmax_turns_per_day = 2\n"})
    standing = project.shearpin("run", "--once", "--agent-cmd", "true")
    assert standing.code == 2 and "there is no check" in standing.err
    fleet = project.shearpin("fleet", "submit", "-f", "one.toml", "--repo", project.root)
    assert fleet.code == 2 and "needs a check" in fleet.err


def test_open_tasks_get_turns_for_as_long_as_they_get_fewer(project):
    steps = [f"{SOLVE}; {note('x', ' ', ' ', ' ')}", f"touch a; {note('x', 'x', ' ', ' ')}"]
    steps += [f"touch b; {note('x', 'x', 'x', ' ')}", f"touch c; {note('x', 'x', 'x', 'x')}", "touch d"]
    run = project.commit(COUNTING).run(turns(*steps), "--patience", "1")
    assert (run.code, run.results, run.json.get("open_tasks")) == (0, ["kept"] * 4, None)
    assert "your notes have 3 open tasks" in project.prompt(2)


@pytest.mark.parametrize(
    ("later", "flags", "results"),
    [
        ("touch f$SHEARPIN_TURN", ["--patience", "2"], ["kept", "kept", "kept"]),
        ("touch f$SHEARPIN_TURN", ["--max-turns", "2"], ["kept", "kept"]),
        (f"echo 3 > n; {note('x', 'x')}", ["--patience", "1"], ["kept", "reverted"]),
    ],
)
def test_a_run_with_open_tasks_still_passes_and_they_head_its_report(project, later, flags, results):
    agent = f"if [ $SHEARPIN_TURN = 1 ]; then {SOLVE}; {note('x', ' ')}; else {later}; fi"
    run = project.commit(COUNTING).run(agent, *flags)
    assert (run.code, run.results, run.json["open_tasks"]) == (0, results, ["task 2"])
    report = project.shearpin("report").out
    assert report.index("task 2") < report.index("Checks, before and after")


def test_a_question_about_an_open_task_reaches_a_person(project):
    agent = turns(
        f"{SOLVE}; {note(' ')}", "echo 'Which page?' > $SHEARPIN_QUESTION", f"touch page; {note('x')}"
    )
    run = project.commit(COUNTING).run(agent)
    assert (run.code, run.json["cause"]) == (4, "question")
    assert project.shearpin("resume", "--answer", "The first", "--json").results == [
        "kept",
        "unchanged",
        "kept",
    ]


def test_task_lists_are_read_as_agents_write_them():
    notes = "1. [ ] a\r\n  * [X] b\r\n[] c\r\n- [~] d\r\n- [-] e\r\n- [x](a) f\r\n```\r\n- [ ] g\r\n```\r\n- [ ]\r\n"
    tasks = read_task_list(notes)
    assert (tasks.open, tasks.done_count) == (("a", "c", "d"), 2)
    assert read_task_list("Nothing to list, see a[ ] b") is None


def test_a_request_reopens_a_passed_run_which_passes_again_only_with_a_kept_turn(project):
    agent = turns(f"{SOLVE}; echo remember > $SHEARPIN_NOTES", "echo 2 > n", "true", "touch NEWS")
    first = project.commit(COUNTING).run(agent, "--max-turns", "1", "--patience", "2")
    for flags, message in [
        ([], "-m TEXT --max-turns 2` asks for changes"),
        (["-m", "…"], "placeholder"),
        (["--answer", "..."], "placeholder"),
        (["-m", " "], "-m is empty"),
        (["-m", "Add news"], "again with --max-turns 2"),
    ]:
        refused = project.shearpin("resume", *flags)
        assert refused.code == 2 and message in refused.err
    assert project.shearpin("report", "--json").json["outcome"] == "passed"

    project.write({"loop.toml": COUNTING["loop.toml"] + "# edited\n"})
    unmet = project.shearpin("resume", "-m", "Add news", "--max-turns", "9", "--json")
    assert (unmet.code, unmet.results, unmet.json["best"]) == (
        4,
        ["kept", "reverted", "unchanged"],
        first.json["best"],
    )
    assert "you can still accept it" in unmet.err and "loop.toml has changed" in unmet.err
    assert "Add news" in project.prompt(3) and "remember" in project.prompt(3)

    met = project.shearpin("resume", "--json")
    assert (met.code, met.json["branch"], met.json["requests"]) == (0, first.json["branch"], ["Add news"])
    assert project.changed(met) == ["NEWS", "n"] and "No check proves that your request" in met.err


def test_count_belongs_to_the_done_before_it(project):
    project.commit({"list": "TODO\nTODO\nTODO\n"})
    checks = ("--done", "test -f list", "--done", "! grep TODO list", "--count", "TODO")
    run = project.shearpin("run", "Empty the list", *checks, "--agent-cmd", "sed -i 1d list", "--json")
    assert [turn["distance"] for turn in run.json["turns"]] == [2, 1, 0]
