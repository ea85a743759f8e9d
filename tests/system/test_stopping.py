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

# Each ignores signals and says its pid. The last leaves its session, its parent and its environment.
STUBBORN = (
    """sh -c 'trap "" TERM INT HUP; echo $$ >> "$0/pids"; exec tail -f "$0/pids" > /dev/null' "$OUT" """
)
ESCAPES = [
    f"{STUBBORN} &",
    f"(setsid {STUBBORN} &);",
    f"(env -i {STUBBORN} &);",
    f"(setsid env -i {STUBBORN} &);",
]


def brood(escapes=ESCAPES):
    wait = f'until [ "$(cat "$OUT/pids" | wc -l)" -ge {len(escapes)} ]; do sleep 0.01; done'
    return f'{" ".join(escapes)} {wait}; trap "" TERM INT HUP'


BROOD = f'echo 0 > n; {brood()}; touch "$OUT/ready"; {STUBBORN}'


def survivors(project):
    """By their arguments, since a pid from inside a sandbox means nothing here."""
    marks = {str(project.out), f"{project.out}/pids"}
    others = (found for found in psutil.process_iter(["cmdline", "name"]) if found.info["name"] != "bwrap")
    return [found.pid for found in others if marks & {*(found.info["cmdline"] or ())}]


@pytest.fixture(params=["on", "off"])
def either(counting, request):
    """The counting project, with the sandbox and without."""
    if request.param == "on":
        need_sandbox()
    spec = counting.root / "loop.toml"
    spec.write_text(f"sandbox = '{request.param}'\n{spec.read_text()}")
    return counting


def running(project, agent=BROOD, *flags, **where):
    supervisor = project.start("run", "--agent-cmd", agent, "--json", *flags, **where)
    wait_for((project.out / "ready").exists)
    assert survivors(project)
    return supervisor


def keepers(supervisor):
    (outer,) = (
        child for child in psutil.Process(supervisor.pid).children() if child.name().startswith("python")
    )
    return [outer, *outer.children()]


def test_stop_kills_everything_and_resume_judges_the_cut_turn(either):
    supervisor = running(either)
    assert either.shearpin("status", "--json").json[0]["outcome"] == "running"
    assert [either.shearpin(command).code for command in ("resume", "accept")] == [2, 2]
    assert either.shearpin("stop").code == 0
    assert survivors(either) == []
    run = either.finish(supervisor)
    assert (run.code, run.json["outcome"], run.json["unjudged_turn"]) == (5, "stopped", 1)
    assert list(either.work.iterdir()) == []
    resumed = either.shearpin("resume", "--json")
    assert (resumed.code, resumed.results) == (0, ["kept"])


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 5), (signal.SIGHUP, 5)])
def test_one_signal_leaves_nothing(counting, number, code):
    supervisor = running(counting, under=["env", "--default-signal"])
    os.killpg(supervisor.pid, number)
    run = counting.finish(supervisor)
    assert (run.code, run.json["outcome"], survivors(counting)) == (code, "stopped", [])


def test_kill_9_of_the_supervisor_leaves_nothing_and_loses_nothing(either):
    before = either.fingerprint()
    supervisor = running(either, "echo '{\"tokens\": 7}' > $SHEARPIN_USAGE; " + BROOD)
    left = keepers(supervisor)
    supervisor.kill()
    wait_for(lambda: not survivors(either))
    wait_for(lambda: not any(keeper.is_running() and keeper.status() != "zombie" for keeper in left))
    assert either.fingerprint() == before
    assert either.shearpin("status", "--json").json[0]["outcome"] == "interrupted"
    assert "its checkouts" in either.shearpin("clean").out
    assert either.areas() == []
    resumed = either.shearpin("resume", "--json")
    assert (resumed.code, resumed.results, resumed.json["usage"]["tokens"]) == (0, ["kept"], 7)


def test_stop_works_from_elsewhere_with_the_supervisor_and_the_keeper_frozen(either):
    supervisor = running(either)
    for process in (psutil.Process(supervisor.pid), *keepers(supervisor)):
        process.suspend()
    (either.out / ".git").mkdir()
    assert either.shearpin("stop", cwd=either.out).code == 0
    assert survivors(either) == []
    assert either.finish(supervisor).code == 5


@pytest.mark.parametrize("how", ["turn ends", "turn times out", "check ends", "agent kills its keeper"])
@pytest.mark.slow
def test_nothing_outlives_its_job(counting, how):
    alive = 'for pid in $(cat "$OUT/pids"); do kill -0 $pid && touch "$OUT/alive"; done'
    counting.write({"loop.toml": "sandbox = 'off'\n" + COUNTING["loop.toml"]})
    if how == "check ends":
        run = counting.run(alive, "--max-turns", "1", "--sandbox", "off", done=f"{brood()}; false")
    else:
        ending = {"turn ends": ":", "turn times out": "sleep 300"}.get(how, "kill -9 $PPID; sleep 300")
        run = counting.run(turns(f"{brood()}; {ending}", alive), "--max-turns", "2", "--turn-timeout", "3s")
    assert run.code == (6 if "keeper" in how else 3)
    assert (survivors(counting), (counting.out / "alive").exists()) == ([], False)


@pytest.mark.parametrize(
    "ending", [":", pytest.param("sleep 300", marks=pytest.mark.slow), "kill -9 $PPID 0"]
)
def test_nothing_outlives_its_job_in_a_sandbox(counting, ending):
    need_sandbox()
    wait = 'touch "$OUT/ready"; until [ -e "$OUT/go" ]; do sleep 0.05; done; echo 0 > n'
    first = f'[ $(readlink /proc/self/ns/pid) != "{os.readlink("/proc/self/ns/pid")}" ] || exit; {brood()}; {ending}'
    flags = ("--sandbox", "on", "--turn-timeout", "3s" if "sleep" in ending else "5m")
    supervisor = counting.start("run", "--agent-cmd", turns(first, wait), *flags)
    wait_for((counting.out / "ready").exists)
    assert ((counting.out / "pids").exists(), survivors(counting)) == (True, [])
    counting.shearpin("stop")
    assert counting.finish(supervisor).code == 5


@pytest.mark.parametrize("how", ["stop", "kill -9", "turn ends"])
@pytest.mark.slow
def test_without_a_subreaper_as_on_macos(counting, how):
    # One that sheds everything is caught too, if its parent stays long enough to be seen.
    seen_first = f"(setsid env -i {STUBBORN} & sleep 2);"
    wait = 'touch "$OUT/ready"; until [ -e "$OUT/go" ]; do sleep 0.05; done; echo 0 > n'
    counting.env[process_tree.NO_SUBREAPER_VARIABLE] = "1"
    supervisor = running(counting, f"{brood([*ESCAPES[:3], seen_first])}; {wait}", "--sandbox", "off")
    if how == "stop":
        counting.shearpin("stop")
    elif how == "kill -9":
        supervisor.kill()
    else:
        (counting.out / "go").touch()
    counting.finish(supervisor)
    wait_for(lambda: not survivors(counting))


def test_stop_all_holds_until_release(counting):
    supervisor = running(counting)
    assert counting.shearpin("stop", "--all", "--json").json["latched"]
    assert (survivors(counting), counting.finish(supervisor).code) == ([], 5)
    for refused in (counting.run("touch $OUT/called"), counting.shearpin("resume")):
        assert (refused.code, "shearpin release" in refused.err) == (5, True)
    assert counting.shearpin("release", "--json").json == {"released": True, "guards": []}
    assert counting.shearpin("resume").code == 0


def test_stop_and_clean_leave_other_repositories_runs_alone(counting):
    supervisor = running(counting)
    counting.git("init", "-q", counting.base / "other")
    assert "Nothing is running here" in counting.shearpin("stop", cwd=counting.base / "other").out
    assert "Nothing to clean" in counting.shearpin("clean", "--older-than", "0.001s").out
    wait_for(lambda: len(survivors(counting)) == 5)
    counting.shearpin("stop")
    counting.finish(supervisor)
    assert "its whole record" in counting.shearpin("clean", "--older-than", "0.001s").out
    assert counting.shearpin("status", "--json").json == []


@pytest.mark.slow
def test_a_frozen_supervisor_loses_its_agent(either):
    supervisor = running(either)
    supervisor.send_signal(signal.SIGSTOP)
    wait_for(lambda: not survivors(either), 90)
    supervisor.send_signal(signal.SIGCONT)
    assert either.finish(supervisor).results == ["kept"]


def test_a_silent_supervisor_loses_its_job(tmp_path):
    def hang(data):
        job = process_tree.identify(int(data))
        wait_for(lambda: not (job and process_tree.is_alive(job)))

    keeper = Keeper(lambda: False, lease=0.3)
    ended = keeper.run(
        ["sh", "-c", "echo $$; sleep 300"], cwd=tmp_path, env={"PATH": os.defpath}, timeout=300, stdout=hang
    )
    keeper.close()
    assert ended.cut == "lost"


def test_a_machine_that_slept_is_not_a_silent_supervisor():
    lease, morning = KeeperLease(30), 10**9
    assert not lease.expired(morning)
    assert [lease.expired(morning + tick / 10) for tick in range(1, 320)].index(True) > 280


def test_a_reused_pid_is_never_signalled():
    with subprocess.Popen(["sleep", "300"]) as bystander:
        earlier = process_tree.Process(bystander.pid, "another time")
        process_tree.send(earlier, signal.SIGKILL)
        process_tree.kill_family([earlier])
        process_tree.send(process_tree.identify(bystander.pid), signal.SIGTERM)
    assert bystander.returncode == -signal.SIGTERM


def test_the_machine_is_kept_awake_for_just_as_long_as_the_run(counting):
    counting.write({"../bin/caffeinate": '#!/bin/sh\ntouch "$OUT/pids"; shift; exec "$@" - "$OUT/pids"\n'})
    env = {"PATH": f"{counting.base}/bin:{counting.env['PATH']}"}
    supervisor = running(
        counting, 'until [ -e "$OUT/pids" ]; do :; done; touch "$OUT/ready"; sleep 300', env=env
    )
    supervisor.kill()
    wait_for(lambda: not survivors(counting))


def test_stop_imports_only_click():
    code = (
        "import sys, shearpin.cli.main, shearpin.cli.stop; print(*{m.partition('.')[0] for m in sys.modules})"
    )
    loaded = set(subprocess.check_output([Path(sys.executable), "-c", code], text=True).split())
    # Debian's Python has a sitecustomize of its own.
    loaded -= {*sys.stdlib_module_names, "sitecustomize"}
    assert {name for name in loaded if name[0] != "_"} == {"click", "shearpin"}
