"""`network` holds for every job of every command, and a refused host is reported."""

import json
import os
import re
import signal

import psutil
import pytest
from network.online import CURL, DIRECT, list_lines
from network.small_internet import NAMED_PORT
from project import COUNT, COUNTING, PYTHON, is_alive, need_sandbox, put, wait_for

pytestmark = pytest.mark.slow


def try_hosts(who):
    """Shell that asks each host for `/WHO`."""
    hosts = ("allowed.test", "other.test", "model.test")
    return "".join(f"{DIRECT} -o /dev/null http://{host}/{who} 2> /dev/null; " for host in hosts)


def list_requests(online):
    return {tuple(line.split()[2:]) for line in online.seen if line.startswith("site")}


def test_only_the_agent_reaches_its_model_and_a_resumed_run_is_as_closed(online):
    online.project.write(PYTHON)
    exam = put("test_exam.py", "from calc import add\n\n\ndef test_sum():\n    assert add(1, 9) == 10\n")
    fix = "[ $SHEARPIN_TURN = 2 ] && sed -i 's/a - b/a + b/' calc.py"
    agent = (
        try_hosts("$SHEARPIN_ROLE$SHEARPIN_ATTEMPT")
        + f"if [ $SHEARPIN_ROLE = examiner ]; then {exam}; else {fix}; fi"
    )
    online.write_spec(
        ["allowed.test"],
        setup=try_hosts("setup") + "true",
        done=try_hosts("check") + "pytest -q",
        exam="on",
        parallel=2,
    )
    env = {"ANTHROPIC_BASE_URL": "http://model.test"}
    first = online.shearpin("run", "--agent-cmd", agent, "--max-turns", "1", "--json", env=env)
    assert first.code == 3, first.err
    assert "only allowed.test and the agent's model service" in first.err
    assert (
        "The network is closed" in next(online.project.state.glob("runs/*/turns/001*prompt.md")).read_text()
    )
    resumed = online.shearpin("resume", "--max-turns", "2", "--json", env=env)
    assert resumed.code == 0, resumed.err

    agents = ("/examiner", "/builder1", "/builder2")
    assert list_requests(online) == {
        *(("allowed.test", who) for who in (*agents, "/setup", "/check")),
        *(("model.test", who) for who in agents),
    }
    notices = [notice for notice in resumed.json["notices"] if "refused" in notice]
    assert sorted(notice.removeprefix("The sandbox refused ").partition(". ")[0] for notice in notices) == [
        "a check or `setup` a connection to model.test",
        "a check or `setup` a connection to other.test",
        "the agent a connection to other.test",
        "the examiner a connection to other.test",
    ]
    line, page = 'network = ["allowed.test", "other.test"]', online.project.out / "page.html"
    assert line in first.err and line in online.project.shearpin("report").out
    online.project.shearpin("report", "--html", page)
    assert line in page.read_text().replace("&#34;", '"').replace("&quot;", '"')


@pytest.mark.parametrize("command", ["run", "judge", "audit --probe", "tick"])
def test_a_setup_that_was_refused_a_host_names_the_line(online, command):
    online.write_spec([], setup=f"{CURL} https://other.test/", done="test -f fixed")
    if command == "tick":
        spec = (online.project.root / "loop.toml").read_text()
        online.project.commit(
            {"loop.toml": f"{spec}only = ['fixed']\n[repeat]\nevery = '1h'\nmax_turns_per_day = 5\n"}
        )
    arguments = {"run": ["run", "--agent-cmd", "true"], "tick": ["run", "--agent-cmd", "true", "--once"]}
    result = online.shearpin(*arguments.get(command, command.split()))
    assert result.code and 'network = ["other.test"]' in result.out + result.err, result.out + result.err
    assert not online.seen


def read_resume_command(result):
    return re.search(r"shearpin (resume .*?) +#", result.out + result.err)[1].split()


def test_a_check_that_lacks_hosts_costs_no_turn_and_goes_on_once_they_are_allowed(online):
    online.write_spec([], done=f"{CURL} https://other.test/ && {DIRECT} model.test && test -f fixed")
    first = online.shearpin("run", "--agent-cmd", "touch fixed $OUT/ran")
    assert first.code == 6 and "refused it other.test" in first.out + first.err
    second = online.shearpin(*read_resume_command(first), "--json")
    assert (second.json["cause"], second.results) == ("host-refused", [])
    assert not (online.project.out / "ran").exists()

    (hosts,) = list_lines(second.json["notices"][-1:])
    spec = online.project.root / "loop.toml"
    spec.write_text(spec.read_text().replace("[]", json.dumps(hosts)), encoding="utf-8-sig", newline="\r\n")
    third = online.shearpin("resume", "--json")
    assert (third.code, third.results) == (0, ["kept"]), third.err
    assert "only other.test, model.test and the agent's" in third.err


def test_a_run_may_go_on_without_the_host_and_an_agent_cannot_add_it(online):
    online.project.commit({"a": ""})
    spec = online.project.out / "loop.toml"
    spec.write_text(f'goal = "g"\nnetwork = []\ndone = "test -f offline || {CURL} other.test"\n')
    agent = f"""sed -i 's/= \\[]/= ["other.test"]/' {spec}; [ $SHEARPIN_TURN = 1 ] || touch offline"""
    assert online.shearpin("run", "-f", spec, "--agent-cmd", agent).code == 6
    assert online.shearpin("resume", "--network", "https://other.test").code == 2
    assert online.shearpin("resume", "--max-turns", "1").code == 3
    assert '["other.test"]' in spec.read_text()
    assert online.shearpin("resume", "--max-turns", "2").code == 0
    assert not list_requests(online)


def test_a_row_whose_own_check_lacks_a_host_does_not_halt_the_queue(online):
    rows = f"| Problem | Check | State | Result |\n|---|---|---|---|\n| A | `{CURL} other.test` | | |\n| B | | | |\n"
    spec = 'goal = "g"\ndone = "test -f b"\nnetwork = []\n[queue]\nfile = "TASKS.md"\n'
    online.project.commit({"TASKS.md": rows, "loop.toml": spec})
    run = online.shearpin("run", "--agent-cmd", "touch b")
    assert run.code == 4, run.out + run.err
    first, second = (online.project.root / "TASKS.md").read_text().splitlines()[2:]
    assert "refused it other.test" in first and "awaiting verification" in second


def test_a_measurement_has_the_same_network(online):
    online.project.write({"size": "9\n"})
    online.write_spec([f"localhost:{NAMED_PORT}"], done="test -s size")
    bench = f"{DIRECT} -o /dev/null localhost:{NAMED_PORT}/bench && {{ {try_hosts('bench')} echo size $(cat size); }}"
    flags = ["--measure", bench, "--figure", r"size (\d+)", "--exact", "--target", "5", "--json"]
    run = online.shearpin("run", "--agent-cmd", "echo 5 > size", *flags)
    assert run.code == 0, run.err
    assert list_requests(online) == {(f"localhost:{NAMED_PORT}", "/bench")}
    assert [line[-1] for line in list_lines(run.json["notices"])] == [
        "allowed.test",
        "other.test",
        "model.test",
    ]


@pytest.mark.parametrize(
    "command", [["run", "--agent-cmd", "touch $OUT/ran"], ["judge"], ["audit", "--probe"]]
)
def test_nothing_runs_if_the_network_cannot_be_closed(counting, command):
    counting.write({"../bin/bwrap": "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n"})
    counting.commit({"loop.toml": "network = []\nsetup = 'touch $OUT/ran'\n" + COUNTING["loop.toml"]})
    result = counting.shearpin(*command, env={"PATH": f"{counting.base}/bin:{counting.env['PATH']}"})
    assert result.code == 6 and "`network` needs the sandbox" in result.err and "no namespaces" in result.err
    assert not (counting.out / "ran").exists()


def start_sleeping(project, agent, done):
    """Start a run in which something sleeps. Return it, its gate, and all of its processes."""
    run = project.start(
        "run", "Fix it", "--done", done, "--agent-cmd", agent, "--network", "a.test", "--json"
    )
    wait_for((project.out / "asleep").exists)
    family = psutil.Process(run.pid).children(recursive=True)
    gates = filter(is_gate, family)
    return run, min(gates, key=lambda gate: len(gate.parents())), family


def is_gate(process):
    try:
        return "network.gate" in " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False


SLEEP = "setsid env -i sleep 600 & : > $OUT/asleep; sleep 600"


def test_stop_ends_the_gate_too(counting):
    need_sandbox()
    run, _, family = start_sleeping(counting, SLEEP, COUNT)
    assert counting.shearpin("stop").code == 0
    assert counting.finish(run).code == 5
    wait_for(lambda: not any(map(is_alive, family)))


def test_a_host_that_was_refused_before_a_crash_is_reported_on_resume(counting):
    need_sandbox()
    agent = f"getent hosts b.test; echo 0 > n; {SLEEP}"
    run, _, family = start_sleeping(counting, agent, COUNT)
    run.kill()
    counting.finish(run)
    wait_for(lambda: not any(map(is_alive, family)))
    assert list_lines(counting.shearpin("resume", "--json").json["notices"]) == [["a.test", "b.test"]]


def test_a_check_whose_gate_is_killed_is_no_verdict(counting):
    need_sandbox()
    run, gate, family = start_sleeping(counting, "true", f"{SLEEP}; {COUNT}")
    os.kill(gate.pid, signal.SIGKILL)
    result = counting.finish(run)
    assert result.code == 6 and "network gate was killed" in json.loads(result.out)["reason"]
    wait_for(lambda: not any(map(is_alive, family)))
