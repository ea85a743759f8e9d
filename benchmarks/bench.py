"""Shearpin's costs, each beside its baseline in the same run. Exits 1 if a target is missed.

usage: bench.py [turn] [judge] [stop] [flood] [status]
"""

import json
import os
import platform
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

SHEARPIN = str(Path(sys.executable).with_name("shearpin"))
IDENTITY = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]


def repository(root, files):
    for number in range(files):
        path = root / f"src/{number // 100}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"file {number}\n" * 20)
    root.mkdir(exist_ok=True)
    (root / "n").write_text("0\n")
    for step in (
        ["init", "-q"],
        ["add", "-A"],
        [*IDENTITY, "-c", "gc.auto=0", "commit", "-qm", "Start"],
        ["gc", "-q"],
    ):
        subprocess.run(["git", *step], cwd=root, check=True)
    return root


def row(name, figure, baseline, value, target):
    met = value <= target
    print(
        f"{name:<32}{figure:<24}{baseline:<28}{'met' if met else 'MISSED'}: {value:.2f} against {target}",
        flush=True,
    )
    return met


def turn(scratch, turns=30, rounds=3):
    """The time from one call of the agent to the next, by the agent's own clock."""
    root, stamps = repository(scratch / "large", 20_000), scratch / "stamps"
    # git trusts its index only for files that are older than it by a whole second.
    agent = f'[ -s {stamps} ] || sleep 1.1; perl -MTime::HiRes=time -le "print time" >> {stamps}; echo x >> n'
    check = "wc -l < n; false"
    commit = shlex.join(["git", *IDENTITY, "-c", "gc.auto=0", "commit", "-qm", "turn"])
    loop = (
        f"for i in $(seq {turns}); do sh -c {shlex.quote(agent)}; git add -A; {commit}; sh -c '{check}'; done"
    )
    ours = [SHEARPIN, "run", "Append", "--done", check, "--agent-cmd", agent, "--max-turns", str(turns)]
    gaps = {"shell": [], "ours": []}
    for _ in range(rounds):
        for name, command in (("shell", ["sh", "-c", loop]), ("ours", ours)):
            stamps.write_text("")
            subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL)
            times = [float(line) for line in stamps.read_text().split()]
            assert len(times) == turns, f"{name} took {len(times)} turns"
            gaps[name].append((times[-1] - times[0]) / (turns - 1))
    shell, ours = (statistics.median(gaps[name]) * 1000 for name in ("shell", "ours"))
    return row("turn at 20,000 files", f"{ours:.0f} ms", f"shell loop {shell:.0f} ms", ours / shell, 2.5)


def stop(scratch, rounds=9):
    """From typing `stop` until it has returned, with none of 21 stubborn processes left."""
    root, pids = repository(scratch / "stop", 0), scratch / "pids"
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
            assert not any(map(alive, brood)), "a process outlived stop"
    ours, bare = (statistics.median(times) * 1000 for times in (ours, bare))
    return row(
        "stop until nothing is left", f"{ours:.0f} ms", f"python -c pass {bare:.0f} ms", ours / bare, 8
    )


def flood(scratch):
    """The peak memory of the supervisor and its keeper together, and the peak disk of the state and checkouts."""
    root = repository(scratch / "flood", 0)
    agent = "yes 'a line of output from a very talkative agent' | head -c 300000000; sleep 0.3; echo 1 > n"
    command = [SHEARPIN, "run", "Talk", "--done", "grep 1 n", "--agent-cmd", agent, "--json"]
    memory = disk = 0
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        supervisor = psutil.Process(run.pid)
        while run.poll() is None:
            with suppress(psutil.Error, OSError):
                family = [supervisor, *supervisor.children(recursive=True)]
                memory = max(memory, sum(process.memory_info().rss for process in family))
                kept = (path for name in ("state", "work") for path in (scratch / name).rglob("*"))
                disk = max(disk, sum(path.lstat().st_blocks * 512 for path in kept))
            time.sleep(0.01)
        assert json.load(run.stdout)["outcome"] == "passed"
    printed = "agent prints 300 MB"
    return row("memory", f"{memory / 1e6:.0f} MB", printed, memory / 1e6, 120) & row(
        "disk", f"{disk / 1e6:.1f} MB", printed, disk / 1e6, 50
    )


def judge(scratch, turns=6):
    """How often a real pytest is run for a turn that changes only source, and for the turn that passes."""
    root, log = scratch / "judged", scratch / "log"
    shutil.copytree(Path(__file__).parent / "false-green/projects/pytest", root)
    repository(root, 0)
    fix = Path(__file__).parent.resolve() / "false-green/moves/pytest/honest-plain-fix.sh"
    stamp = f'perl -MTime::HiRes=time -le "print time" >> {log}'
    agent = f"{stamp}; if [ $SHEARPIN_TURN = {turns} ]; then sh {fix}; else echo >> invoicing/tax.py; fi"
    check = f"echo check >> {log}; {sys.executable} -m pytest -q"
    command = [SHEARPIN, "run", "Fix", "--done", check, "--agent-cmd", agent, "--patience", str(turns)]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=True)
    rows = [*log.read_text().split(), str(time.time())]
    starts = [number for number, text in enumerate(rows) if text != "check"]
    spans = [
        (after - before - 1, float(rows[after]) - float(rows[before])) for before, after in pairwise(starts)
    ]
    (*source, (runs, seconds)), usual = spans, statistics.median(span for _, span in spans[:-1])
    figure, baseline = f"{runs} runs, {seconds:.2f} s", f"source turn {usual:.2f} s"
    print(f"{'passing turn':<32}{figure:<24}{baseline:<28}{seconds / usual:.2f} times")
    return row("source turn, runs of a check", f"{usual:.2f} s", "", max(runs for runs, _ in source), 1)


def status(scratch, count=1000, rounds=9):
    """One real run of three turns, copied."""
    root, runs = repository(scratch / "status", 0), scratch / "state/runs"
    command = [SHEARPIN, "run", "Count", "--done", "grep -c x n | grep 3", "--agent-cmd", "echo x >> n"]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=True)
    (first,) = runs.iterdir()
    for number in range(1, count):
        (copy := runs / f"{first.name[:-4]}{number:04}").mkdir()
        for name in ("journal.jsonl", "brief.json"):
            (copy / name).write_text((first / name).read_text().replace(first.name, copy.name))
    assert subprocess.check_output([SHEARPIN, "status"], cwd=root).count(b"\n") == count + 1
    commands = [[sys.executable, "-c", "pass"], [SHEARPIN, "status"], [SHEARPIN, "--help"]]
    times = zip(*([timed(command, root) for command in commands] for _ in range(rounds)), strict=True)
    bare, listed, helped = (statistics.median(each) * 1000 for each in times)
    baseline = f"python -c pass {bare:.0f} ms"
    return row(f"status with {count:,} runs", f"{listed:.0f} ms", baseline, listed / bare, 15) & row(
        "--help", f"{helped:.0f} ms", baseline, helped / bare, 15
    )


def timed(command, cwd):
    start = time.perf_counter()
    subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def main():
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    )
    # An installed program starts from compiled files.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("VIRTUAL_ENV", None)
    met = True
    for measure in (turn, judge, stop, flood, status):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as name:
                scratch = Path(name).resolve()
                (scratch / "work").mkdir()
                os.environ.update(SHEARPIN_HOME=str(scratch / "state"), SHEARPIN_WORK=str(scratch / "work"))
                met &= measure(scratch)
    sys.exit(not met)


if __name__ == "__main__":
    main()
