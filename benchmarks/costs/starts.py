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
_EARLIER = "9d7383d"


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


def start_up(scratch, rounds=7):
    """Beside the code of an earlier commit. Each round has a new state folder, so no verdict is reused."""
    archive = subprocess.check_output(["git", "archive", _EARLIER, "src"], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    versions = {"ours": [SHEARPIN], _EARLIER: ["env", f"PYTHONPATH={scratch}/src", SHEARPIN]}
    times = {name: [] for name in versions}
    with tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else scratch) as name:
        keep_state_in(place := Path(name).resolve(), logs=scratch)
        _age_index(root := repository(place / "project", 2000))
        for _ in range(1 + rounds):
            for version, command in versions.items():
                times[version].append(_time_first_turn(command, root, scratch / "stamps"))
    # The first round compiled the earlier code.
    ours, theirs = (statistics.median(each[1:]) for each in times.values())
    return row("first turn at 2,000 files", f"{ours:.2f} s", f"{_EARLIER} {theirs:.2f} s", ours / theirs, 0.5)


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
    _age_index(root)
    ours, theirs = [], []
    for _ in range(rounds):
        theirs.append(timed([*copier, root, copy := root.with_name("copy")], root))
        shutil.rmtree(copy)
        ours.append(_time_first_turn([SHEARPIN], root, log))
    return statistics.median(ours), statistics.median(theirs)


def _age_index(root):
    # As in a project that was not made a moment ago, git's index must be newer than the files.
    time.sleep(1.1)
    subprocess.run(["git", "update-index", "-q", "--refresh", "--force-write-index"], cwd=root, check=True)


def _time_first_turn(shearpin, root, log):
    shutil.rmtree(os.environ["SHEARPIN_HOME"], ignore_errors=True)
    typed = time.time()
    timed(
        [*shearpin, "run", "Set n", "--done", "grep 1 n", "--agent-cmd", f"{STAMP} > {log}; echo 1 > n"], root
    )
    return stamps(log)[0] - typed
