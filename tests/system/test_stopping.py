import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from project import COUNTING, need_sandbox, turns, wait_for

from shearpin.system.process import process_tree
from shearpin.system.process.keeper import Keeper
from shearpin.system.process.keeper_main import KeeperLease

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="its process trees need Linux's setsid command"
)

# Each child ignores signals and logs its pid. The last one also leaves its session, its parent and its
# environment.
STUBBORN = (
    """sh -c 'trap "" TERM INT HUP; echo $$ >> "$0/pids"; exec tail -f "$0/pids" > /dev/null' "$OUT" """
)
ESCAPES = [
    f"{STUBBORN} &",
    f"(setsid {STUBBORN} &);",
    f"(env -i {STUBBORN} &);",
    f"(setsid env -i {STUBBORN} &);",
]


def spawn_script(escapes=ESCAPES):
    wait = f'until [ "$(cat "$OUT/pids" | wc -l)" -ge {len(escapes)} ]; do sleep 0.01; done'
    return f'{" ".join(escapes)} {wait}; trap "" TERM INT HUP'


STUBBORN_AGENT = f'echo 0 > n; {spawn_script()}; touch "$OUT/ready"; {STUBBORN}'


def list_survivors(project):
    """Find the surviving processes by their arguments, since a pid from inside a sandbox means nothing
    outside it.
    """
    marks = {str(project.out), f"{project.out}/pids"}
    others = (
        process for process in psutil.process_iter(["cmdline", "name"]) if process.info["name"] != "bwrap"
    )
    return [process.pid for process in others if marks & {*(process.info["cmdline"] or ())}]


@pytest.fixture(params=["on", "off"])
def either_mode(counting, request):
    """The counting project, with the sandbox and without."""
    if request.param == "on":
        need_sandbox()
    spec = counting.root / "loop.toml"
    spec.write_text(f"sandbox = '{request.param}'\n{spec.read_text()}")
    return counting


def start_run(project, agent=STUBBORN_AGENT, *flags, **where):
    supervisor = project.start("run", "--agent-cmd", agent, "--json", *flags, **where)
    wait_for((project.out / "ready").exists)
    assert list_survivors(project)
    return supervisor


def list_keepers(supervisor):
    (outer,) = (
        child for child in psutil.Process(supervisor.pid).children() if child.name().startswith("python")
    )
    return [outer, *outer.children()]


def test_stop_kills_everything_and_resume_judges_the_cut_turn(either_mode):
    supervisor = start_run(either_mode)
    assert either_mode.shearpin("status", "--json").json[0]["outcome"] == "running"
    assert [either_mode.shearpin(command).code for command in ("resume", "accept")] == [2, 2]
    assert either_mode.shearpin("stop").code == 0
    assert list_survivors(either_mode) == []
    run = either_mode.finish(supervisor)
    assert (run.code, run.json["outcome"], run.json["unjudged_turn"]) == (5, "stopped", 1)
    assert list(either_mode.work.iterdir()) == []
    resumed = either_mode.shearpin("resume", "--json")
    assert (resumed.code, resumed.results) == (0, ["kept"])


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 5), (signal.SIGHUP, 5)])
def test_one_signal_leaves_nothing(counting, number, code):
    supervisor = start_run(counting, under=["env", "--default-signal"])
    os.killpg(supervisor.pid, number)
    run = counting.finish(supervisor)
    assert (run.code, run.json["outcome"], list_survivors(counting)) == (code, "stopped", [])


def test_kill_9_of_the_supervisor_leaves_nothing_and_loses_nothing(either_mode):
    before = either_mode.fingerprint()
    supervisor = start_run(either_mode, "echo '{\"tokens\": 7}' > $SHEARPIN_USAGE; " + STUBBORN_AGENT)
    left = list_keepers(supervisor)
    supervisor.kill()
    wait_for(lambda: not list_survivors(either_mode))
    wait_for(lambda: not any(keeper.is_running() and keeper.status() != "zombie" for keeper in left))
    assert either_mode.fingerprint() == before
    assert either_mode.shearpin("status", "--json").json[0]["outcome"] == "interrupted"
    assert "its checkouts" in either_mode.shearpin("clean").out
    assert either_mode.areas() == []
    resumed = either_mode.shearpin("resume", "--json")
    assert (resumed.code, resumed.results, resumed.json["usage"]["tokens"]) == (0, ["kept"], 7)


def test_stop_works_from_elsewhere_with_the_supervisor_and_the_keeper_frozen(either_mode):
    supervisor = start_run(either_mode)
    for process in (psutil.Process(supervisor.pid), *list_keepers(supervisor)):
        process.suspend()
    (either_mode.out / ".git").mkdir()
    assert either_mode.shearpin("stop", cwd=either_mode.out).code == 0
    assert list_survivors(either_mode) == []
    assert either_mode.finish(supervisor).code == 5


@pytest.mark.parametrize("how", ["turn ends", "turn times out", "check ends", "agent kills its keeper"])
@pytest.mark.slow
def test_nothing_outlives_its_job(counting, how):
    alive = 'for pid in $(cat "$OUT/pids"); do kill -0 $pid && touch "$OUT/alive"; done'
    counting.write({"loop.toml": "sandbox = 'off'\n" + COUNTING["loop.toml"]})
    if how == "check ends":
        run = counting.run(alive, "--max-turns", "1", "--sandbox", "off", done=f"{spawn_script()}; false")
    else:
        ending = {"turn ends": ":", "turn times out": "sleep 300"}.get(how, "kill -9 $PPID; sleep 300")
        run = counting.run(
            turns(f"{spawn_script()}; {ending}", alive), "--max-turns", "2", "--turn-timeout", "3s"
        )
    assert run.code == (6 if "keeper" in how else 3)
    assert (list_survivors(counting), (counting.out / "alive").exists()) == ([], False)


@pytest.mark.parametrize(
    "ending", [":", pytest.param("sleep 300", marks=pytest.mark.slow), "kill -9 $PPID 0"]
)
def test_nothing_outlives_its_job_in_a_sandbox(counting, ending):
    need_sandbox()
    wait = 'touch "$OUT/ready"; until [ -e "$OUT/go" ]; do sleep 0.05; done; echo 0 > n'
    first = f'[ $(readlink /proc/self/ns/pid) != "{os.readlink("/proc/self/ns/pid")}" ] || exit; {spawn_script()}; {ending}'
    flags = ("--sandbox", "on", "--turn-timeout", "3s" if "sleep" in ending else "5m")
    supervisor = counting.start("run", "--agent-cmd", turns(first, wait), *flags)
    wait_for((counting.out / "ready").exists)
    assert ((counting.out / "pids").exists(), list_survivors(counting)) == (True, [])
    counting.shearpin("stop")
    assert counting.finish(supervisor).code == 5


@pytest.mark.parametrize("how", ["stop", "kill -9", "turn ends"])
@pytest.mark.slow
def test_without_a_subreaper_as_on_macos(counting, how):
    # A child that leaves its session and its environment is caught too, if its parent stays long enough to be
    # seen.
    seen_first = f"(setsid env -i {STUBBORN} & sleep 2);"
    wait = 'touch "$OUT/ready"; until [ -e "$OUT/go" ]; do sleep 0.05; done; echo 0 > n'
    counting.env[process_tree.NO_SUBREAPER_VARIABLE] = "1"
    supervisor = start_run(
        counting, f"{spawn_script([*ESCAPES[:3], seen_first])}; {wait}", "--sandbox", "off"
    )
    if how == "stop":
        counting.shearpin("stop")
    elif how == "kill -9":
        supervisor.kill()
    else:
        (counting.out / "go").touch()
    counting.finish(supervisor)
    wait_for(lambda: not list_survivors(counting))


def test_stop_all_holds_until_release(counting):
    supervisor = start_run(counting)
    assert counting.shearpin("stop", "--all", "--json").json["latched"]
    assert (list_survivors(counting), counting.finish(supervisor).code) == ([], 5)
    for refused in (counting.run("touch $OUT/called"), counting.shearpin("resume")):
        assert (refused.code, "shearpin release" in refused.err) == (5, True)
    assert counting.shearpin("release", "--json").json == {"released": True, "guards": []}
    assert counting.shearpin("resume").code == 0


def test_stop_and_clean_leave_other_repositories_runs_alone(counting):
    supervisor = start_run(counting)
    counting.git("init", "-q", counting.base / "other")
    assert "Nothing is running here" in counting.shearpin("stop", cwd=counting.base / "other").out
    assert "Nothing to clean" in counting.shearpin("clean", "--older-than", "0.001s").out
    wait_for(lambda: len(list_survivors(counting)) == 5)
    counting.shearpin("stop")
    counting.finish(supervisor)
    assert "its whole record" in counting.shearpin("clean", "--older-than", "0.001s").out
    assert counting.shearpin("status", "--json").json == []


@pytest.mark.slow
def test_a_frozen_supervisor_loses_its_agent(either_mode):
    supervisor = start_run(either_mode)
    supervisor.send_signal(signal.SIGSTOP)
    wait_for(lambda: not list_survivors(either_mode), 90, every=0.5)
    supervisor.send_signal(signal.SIGCONT)
    assert either_mode.finish(supervisor).results == ["kept"]


def test_a_silent_supervisor_loses_its_job(tmp_path):
    def hang(data):
        job = process_tree.identify(int(data))
        wait_for(lambda: not (job and process_tree.is_alive(job)))

    keeper = Keeper(lambda: False, lease=0.3)
    ended = keeper.run(
        ["sh", "-c", "echo $$; sleep 300"], cwd=tmp_path, env={"PATH": os.defpath}, timeout=300, stdout=hang
    )
    keeper.close()
    assert ended.kill_reason == "lost"


def test_a_machine_that_slept_is_not_a_silent_supervisor():
    lease, morning = KeeperLease(30), 10**9
    assert not lease.has_expired(morning)
    assert [lease.has_expired(morning + tick / 10) for tick in range(1, 320)].index(True) > 280


def test_a_reused_pid_is_never_signalled():
    with subprocess.Popen(["sleep", "300"]) as bystander:
        earlier = process_tree.Process(bystander.pid, "another time")
        process_tree.send_signal(earlier, signal.SIGKILL)
        process_tree.kill_family([earlier])
        process_tree.send_signal(process_tree.identify(bystander.pid), signal.SIGTERM)
    assert bystander.returncode == -signal.SIGTERM


def test_the_machine_is_kept_awake_for_just_as_long_as_the_run(counting):
    counting.write({"../bin/caffeinate": '#!/bin/sh\ntouch "$OUT/pids"; shift; exec "$@" - "$OUT/pids"\n'})
    env = {"PATH": f"{counting.base}/bin:{counting.env['PATH']}"}
    supervisor = start_run(
        counting, 'until [ -e "$OUT/pids" ]; do :; done; touch "$OUT/ready"; sleep 300', env=env
    )
    supervisor.kill()
    wait_for(lambda: not list_survivors(counting))


def test_stop_imports_only_click():
    code = (
        "import sys, shearpin.cli.root, shearpin.cli.stop; print(*{m.partition('.')[0] for m in sys.modules})"
    )
    loaded = set(subprocess.check_output([Path(sys.executable), "-c", code], text=True).split())
    # Debian's Python has a sitecustomize of its own.
    loaded -= {*sys.stdlib_module_names, "sitecustomize"}
    assert {name for name in loaded if name[0] != "_"} == {"click", "shearpin"}
