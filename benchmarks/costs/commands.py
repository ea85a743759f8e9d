"""The commands that must answer at once."""

import statistics
import subprocess
import sys

from costs.figures import SHEARPIN, row, timed
from costs.projects import repository


def status(scratch, count=1000, rounds=9):
    """One real run of three turns, copied."""
    root, runs = repository(scratch / "status"), scratch / "state/runs"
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
