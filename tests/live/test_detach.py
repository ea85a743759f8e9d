"""A detached run outlives its caller, and one that cannot start fails in front of the caller."""

import json
import os
import pty
import signal
import subprocess

import pytest
from project import COUNTING, wait_for

pytestmark = pytest.mark.slow
WAIT = 'until [ -e "$OUT/go" ]; do sleep 0.05; done'
AGENT = f"{WAIT}; echo 0 > n"


@pytest.fixture
def counting(counting):
    yield counting
    if list(counting.state.glob("live/*")):
        counting.shearpin("stop")


def find_supervisor(project, name):
    return json.loads((project.state / "live" / name).read_text())["supervisor"][0]


def finish(project, name):
    (project.out / "go").touch()
    wait_for(lambda: not list(project.state.glob("live/*")))
    return project.shearpin("status", name, "--json").json


def test_a_run_outlives_its_terminal_and_holds_none_of_its_callers_pipes(counting):
    terminal, far_end = pty.openpty()
    extra_read, extra_write = os.pipe()
    # `setsid --ctty` makes the terminal the command's own, as a login does.
    command = ["setsid", "--wait", "--ctty", "shearpin", "run", "--agent-cmd", AGENT, "--detach", "--json"]
    streams = {"stdin": far_end, "stderr": far_end, "stdout": subprocess.PIPE, "pass_fds": [extra_write]}
    caller = subprocess.run(command, cwd=counting.root, env=counting.env, timeout=120, **streams)
    os.close(extra_write)
    assert os.read(extra_read, 1) == b""
    run = json.loads(caller.stdout)
    assert (caller.returncode, run["outcome"]) == (0, "running")
    for descriptor in (terminal, far_end, extra_read):
        os.close(descriptor)
    os.kill(find_supervisor(counting, run["run"]), signal.SIGHUP)
    assert finish(counting, run["run"])["outcome"] == "passed"
    log = counting.state / "runs" / run["run"] / "output.log"
    wait_for(lambda: "PASSED" in log.read_text())


@pytest.mark.parametrize("flags", [("--done", "true || true"), ("--agent", "aider"), ("--max-turns", "many")])
def test_what_cannot_start_fails_as_it_does_without_the_flag(counting, flags):
    plain, detached = (counting.shearpin("run", *flags, *more) for more in ((), ("--detach",)))
    assert (detached.code, detached.err) == (plain.code, plain.err)
    assert plain.code in (2, 6)


def test_a_setup_that_takes_a_while_to_fail_still_fails_in_the_foreground(counting):
    result = counting.run(AGENT, "--detach", "--setup", "sleep 4; exit 1")
    assert (result.code, result.json["outcome"]) == (6, "error")


def test_a_slow_baseline_does_not_hold_the_caller_and_a_stopped_run_resumes_detached(counting):
    counting.commit({"check.sh": COUNTING["check.sh"].replace("\n", f"\n{WAIT}\n", 1)})
    detached = counting.run(AGENT, "--detach")
    run = detached.json
    assert (run["outcome"], run["reason"]) == ("running", "baseline")
    assert "Its first checks have not finished" in detached.err
    assert run["run"] in counting.shearpin("stop").out
    resumed = counting.shearpin("resume", "--detach", "--json")
    assert (resumed.code, resumed.json["outcome"]) == (0, "running")
    assert finish(counting, run["run"])["outcome"] == "passed"


def test_a_standing_loop_detaches_only_once_it_is_accepted(counting):
    spec = f"only = ['n']\n{COUNTING['loop.toml']}[repeat]\nevery = '1h'\nmax_turns_per_day = 5\n"
    counting.commit({"loop.toml": spec, "n": "0\n"})
    refused = counting.run(AGENT, "--detach")
    assert (refused.code, "may not run unattended" in refused.err) == (2, True)
    counting.run(AGENT, "--once")
    counting.shearpin("accept")
    loop = counting.run(AGENT, "--detach").json
    assert (loop["outcome"], loop["run"].startswith("loop-")) == ("running", True)
    assert counting.shearpin("stop", "--json").json["stopped"] == [loop["run"]]


def test_a_queue_detaches_at_its_first_row(counting):
    table = "| Problem | Check | State | Result |\n| --- | --- | --- | --- |\n| Count down | | todo | |\n"
    counting.commit({"loop.toml": COUNTING["loop.toml"] + "[queue]\nfile = 'TASKS.md'\n", "TASKS.md": table})
    (run,) = counting.run(AGENT, "--detach").json
    assert (run["outcome"], finish(counting, run["run"])["outcome"]) == ("running", "passed")
    assert "awaiting verification" in (counting.root / "TASKS.md").read_text()
