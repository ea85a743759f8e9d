"""What an unruly agent costs: one that will not stop, and one that will not stop talking."""

import json
import statistics
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from costs.figures import SHEARPIN, row, timed
from costs.projects import repository


def stop(scratch, rounds=9):
    """From typing `stop` until it has returned, with none of 21 stubborn processes left."""
    root, pids = repository(scratch / "stop"), scratch / "pids"
    child = f"""sh -c 'trap "" TERM INT HUP; echo $$ >> {pids}; exec sleep 300'"""
    agent = f"for i in $(seq 20); do (env -i {child} &); done; {child}"
    ours, bare = [], []
    for _ in range(rounds):
        pids.write_text("")
        command = [SHEARPIN, "run", "Wait", "--done", "false", "--agent-cmd", agent]
        with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL) as run:
            while len(pids.read_text().split()) < 21:
                time.sleep(0.05)
            time.sleep(0.2)
            # Not by the pids that they wrote, which in a sandbox are its own.
            brood = [
                each for each in psutil.Process(run.pid).children(recursive=True) if each.name() == "sleep"
            ]
            bare.append(timed([sys.executable, "-c", "pass"], root))
            ours.append(timed([SHEARPIN, "stop"], root))
            assert len(brood) == 21
            assert not any(map(_alive, brood)), "a process outlived stop"
    ours, bare = (statistics.median(times) * 1000 for times in (ours, bare))
    return row(
        "stop until nothing is left", f"{ours:.0f} ms", f"python -c pass {bare:.0f} ms", ours / bare, 8
    )


def flood(scratch):
    """The peak memory of the supervisor and its keeper together, and the peak disk of the state and checkouts."""
    root = repository(scratch / "flood")
    agent = "yes 'a line of output from a very talkative agent' | head -c 300000000; sleep 0.3; echo 1 > n"
    command = [SHEARPIN, "run", "Talk", "--done", "grep 1 n", "--agent-cmd", agent, "--json"]
    memory = disk = 0
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        supervisor = psutil.Process(run.pid)
        while run.poll() is None:
            with suppress(psutil.Error, OSError):
                memory = max(memory, _family_memory(supervisor))
                kept = (path for name in ("state", "work") for path in (scratch / name).rglob("*"))
                disk = max(disk, sum(path.lstat().st_blocks * 512 for path in kept))
            time.sleep(0.01)
        assert json.load(run.stdout)["outcome"] == "passed"
    printed = "agent prints 300 MB"
    return row("memory", f"{memory / 1e6:.0f} MB", printed, memory / 1e6, 120) & row(
        "disk", f"{disk / 1e6:.1f} MB", printed, disk / 1e6, 50
    )


def _family_memory(supervisor):
    own, total = supervisor.cmdline(), supervisor.memory_info().rss
    for child in supervisor.children(recursive=True):
        with suppress(psutil.Error):
            # Until it has become another program, a child shows its parent's memory as its own.
            total += child.memory_info().rss if child.cmdline() != own else 0
    return total


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
