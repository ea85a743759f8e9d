"""One clear message, exit 2 or 6, and no agent call."""

import pytest

AGENT = 'touch "$OUT/called"'


def refused(project, result, code, *words):
    assert result.code == code, result.err
    assert all(word in result.out + result.err for word in words), result.out + result.err
    assert not (project.out / "called").exists()


def test_not_a_repository(project):
    refused(project, project.run(AGENT, done="false"), 2, "not in a git repository")


def test_no_commits(project):
    project.git("init", "-q")
    refused(project, project.run(AGENT, done="false"), 2, "no commits")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--max-turn", "3"], ["--max-turn", "--max-turns"]),
        (["--max-time", "5mm"], ["--max-time", "'5mm' is not a duration"]),
        (["--max-turns", "0"], ["--max-turns", "greater than 0"]),
        (["--max-cost", "nan"], ["--max-cost", "finite"]),
        (["max-turns", "3"], ["unexpected extra argument"]),
        (["--carry", "nothing.db"], ["carry", "nothing.db"]),
        (["--protect", "../x"], ["../x", "out of the repository"]),
        (["--agent", "claude"], ["--agent-cmd", "cannot go with"]),
        (["-f", "missing.toml"], ["missing.toml cannot be read"]),
    ],
)
def test_a_bad_flag_is_never_read_as_part_of_the_goal(counting, flags, words):
    refused(counting, counting.run(AGENT, *flags), 2, *words)
    assert counting.shearpin("status", "--json").json == []


def test_no_goal_and_no_check(python):
    refused(python, python.shearpin("run"), 2, "no GOAL", "loop.toml")
    refused(python, python.shearpin("run", "Fix it", "--agent-cmd", AGENT), 2, "--done")
    refused(python, python.shearpin("stauts"), 2, "Did you mean 'status'?")


def test_no_agent(counting):
    refused(counting, counting.shearpin("run"), 2, "shearpin demo", "--agent-cmd")
    refused(counting, counting.shearpin("run", "--agent", "cluade"), 2, '"claude"')
    refused(counting, counting.shearpin("run", "--agent", "claude"), 6, "not on PATH")
    refused(counting, counting.run("no-such-agent --go"), 6, "no-such-agent")


@pytest.mark.parametrize("check", ["no-such-check -q", "python -m no_such_check", "sh no-such-check.sh"])
def test_a_missing_check(counting, check):
    result = counting.run(AGENT, done=check)
    refused(counting, result, 6, "cannot start")
    assert (result.json["outcome"], result.json["turns"], result.json["branch"]) == ("error", [], None)


def test_a_baseline_that_hangs_is_tried_again_on_resume(counting):
    check = '[ -e "$OUT/quick" ] || sleep 60'
    refused(counting, counting.run(AGENT, "--check-timeout", "0.3s", done=check), 6, "check_timeout")
    (counting.out / "quick").touch()
    assert counting.shearpin("resume", "--check-timeout", "1m").code == 0


def test_a_setup_that_fails(counting):
    refused(counting, counting.run(AGENT, "--setup", "echo no network; exit 3"), 6, "`setup`", "no network")


def test_state_inside_the_checkout(counting):
    refused(counting, counting.run(AGENT, env={"SHEARPIN_HOME": "state"}), 2, "SHEARPIN_HOME")
    assert not (counting.root / "state").exists()


@pytest.mark.parametrize("command", ["resume", "report", "accept", "reject"])
def test_no_such_run(counting, command):
    refused(counting, counting.shearpin(command), 2, "no runs")
    refused(counting, counting.shearpin(command, "../x"), 2, "there is no run")
