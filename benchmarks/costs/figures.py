"""Timing a command, and printing a figure beside its baseline."""

import subprocess
import sys
import time
from pathlib import Path

SHEARPIN = str(Path(sys.executable).with_name("shearpin"))
STAMP = 'perl -MTime::HiRes=time -le "print time"'
"""A command that prints the time, so that an agent can say when it was called."""


def row(name, figure, baseline, value, target=None):
    met = target is None or value <= target
    result = (
        f"{value:.2f} times"
        if target is None
        else f"{'met' if met else 'MISSED'}: {value:.2f} against {target}"
    )
    print(f"{name:<32}{figure:<24}{baseline:<36}{result}", flush=True)
    return met


def timed(command, cwd):
    start = time.perf_counter()
    subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def stamps(path):
    return [float(line) for line in path.read_text().split()]
