"""The time from typing `run` until the agent is called, beside making one copy of the project."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from costs.figures import SHEARPIN, STAMP, row, stamps, timed
from costs.projects import commit_all, keep_state_in, repository

_MEMORY = Path("/dev/shm")
_ROOM = 6_000_000_000


def first_turn(scratch):
    # A disk takes minutes to write and remove so many files, and how many depends on what it did last.
    in_memory = _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > _ROOM
    print(f"The first turn is measured {'in memory' if in_memory else 'on the disk'}.")
    times = {}
    with tempfile.TemporaryDirectory(dir=_MEMORY if in_memory else scratch) as name:
        keep_state_in(place := Path(name).resolve(), logs=scratch)
        for files, rounds in ((2000, 5), (20_000, 3), (200_000, 1)):
            root = repository(place / "project", files)
            ours, clone = _medians(root, ["git", "clone", "-q"], scratch / "stamps", rounds)
            row(f"first turn at {files:,} files", f"{ours:.2f} s", f"git clone {clone:.2f} s", ours / clone)
            times[files] = ours
            shutil.rmtree(root)
    met = True
    for (few, short), (many, long) in pairwise(times.items()):
        met &= row(f"{many:,} files", f"{long:.2f} s", f"{few:,} files {short:.2f} s", long / short, 12)
    return met


def environment(scratch, packages=100):
    """An ignored virtual environment of 500 MB: each package has a library of 4 MB and 100 modules of 10 KB."""
    root = repository(scratch / "project", 2000)
    (root / ".gitignore").write_text(".venv\n")
    commit_all(root)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    (site,) = root.glob(".venv/lib/*/site-packages")
    for number in range(packages):
        (package := site / f"package{number}").mkdir()
        (package / "native.so").write_bytes(os.urandom(4_000_000))
        for module in range(100):
            (package / f"module{module}.py").write_text("value = 0\n" * 1000)
    ours, copy = _medians(root, ["cp", "-a"], scratch / "stamps", rounds=3)
    return row("first turn, 500 MB environment", f"{ours:.2f} s", f"cp -a {copy:.2f} s", ours / copy)


def _medians(root, copier, log, rounds):
    # As in a project that was not made a moment ago, git's index must be newer than the files.
    time.sleep(1.1)
    subprocess.run(["git", "update-index", "-q", "--refresh", "--force-write-index"], cwd=root, check=True)
    agent = f"{STAMP} > {log}; echo 1 > n"
    ours, theirs = [], []
    for _ in range(rounds):
        theirs.append(timed([*copier, root, copy := root.with_name("copy")], root))
        shutil.rmtree(copy)
        typed = time.time()
        timed([SHEARPIN, "run", "Set n", "--done", "grep 1 n", "--agent-cmd", agent], root)
        ours.append(stamps(log)[0] - typed)
    return statistics.median(ours), statistics.median(theirs)
