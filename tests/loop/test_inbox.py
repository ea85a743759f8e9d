"""A request to a run is journalled exactly once, and only a process outside the sandbox can send one."""

import json
import os
import subprocess
import sys
from unittest import mock

import pytest
from project import need_sandbox, wait_for

from shearpin.system import inbox

pytestmark = pytest.mark.slow
CRASH = """
import os, sys
from shearpin.cli.main import main
from shearpin.loop.recorder import RunRecorder

record = RunRecorder.record

def record_and_die(recorder, event):
    record(recorder, event)
    if event.type == os.environ["DIE_AFTER"]:
        os._exit(9)

RunRecorder.record = record_and_die
sys.argv = ["shearpin", "resume", "--max-turns", "2"]
main()
"""


@pytest.fixture
def counting(counting):
    with mock.patch.dict(os.environ, {"SHEARPIN_HOME": str(counting.state)}):
        yield counting


def refusals(project):
    (journal,) = project.state.glob("runs/*/journal.jsonl")
    events = map(json.loads, journal.read_text().splitlines())
    return [(event["id"], event["kind"]) for event in events if event.get("type") == "request-refused"]


def test_a_live_run_refuses_unknown_and_unreadable_requests_in_order_and_goes_on(counting):
    agent = 'touch "$OUT/began"; until [ -e "$OUT/sent" ]; do sleep 0.05; done; echo 0 > n'
    supervisor = counting.start("run", "--agent-cmd", agent, "--json")
    wait_for((counting.out / "began").exists)
    (folder,) = counting.state.glob("runs/*")
    sent = [(inbox.send(folder.name, kind, text="Go left"), kind) for kind in ("teleport", "levitate")]
    (folder / "inbox/torn.json").write_text('{"kind": ')
    (folder / "inbox/.unfinished.json").write_text('{"kind": ')
    (counting.out / "sent").touch()
    run = counting.finish(supervisor).json
    assert (run["outcome"], refusals(counting)) == ("passed", [*sent, ("torn", None)])
    assert sum("upgrade Shearpin" in notice for notice in run["notices"]) == 2
    assert os.listdir(folder / "inbox") == [".unfinished.json"]


@pytest.mark.parametrize("last_event", ["noticed", "request-refused"])
def test_a_crash_neither_loses_a_request_nor_journals_it_twice(counting, last_event):
    run = counting.run("echo $((2 - SHEARPIN_TURN)) > n", "--max-turns", "1").json["run"]
    request_id = inbox.send(run, "teleport")
    env = counting.env | {"DIE_AFTER": last_event}
    assert subprocess.run([sys.executable, "-c", CRASH], cwd=counting.root, env=env).returncode == 9
    assert [request.id for request in inbox.list_requests(run)] == [request_id]
    resumed = counting.shearpin("resume", "--json").json
    assert (resumed["outcome"], refusals(counting)) == ("passed", [(request_id, "teleport")])
    assert sum("upgrade Shearpin" in notice for notice in resumed["notices"]) == 1
    assert inbox.list_requests(run) == []


@pytest.mark.parametrize(("sandbox", "expected"), [("on", []), ("off", [("own", "teleport")])])
def test_a_sandboxed_job_cannot_send_a_request(counting, sandbox, expected):
    need_sandbox()
    agent = """folder="$SHEARPIN_HOME/runs/$SHEARPIN_RUN/inbox"; mkdir -p "$folder"
    echo '{"kind": "teleport", "fields": {}}' > "$folder/own.json"; echo 0 > n"""
    assert counting.run(agent, "--sandbox", sandbox).json["outcome"] == "passed"
    assert refusals(counting) == expected


def test_sending_imports_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); import shearpin.system.inbox;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["shearpin"]
