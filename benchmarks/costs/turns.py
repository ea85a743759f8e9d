"""What a turn costs: beside other loops, in a long run, and with a real test runner."""

import shlex
import shutil
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

from costs import ralphify
from costs.figures import SHEARPIN, STAMP, row, stamps
from costs.projects import GIT, commit_all, repository

_CHECK = "wc -l < n; false"
_CORPUS = Path(__file__).resolve().parents[1] / "false-green"


def turn(scratch, turns=30, rounds=3):
    """The time from one call of the agent to the next, by the agent's own clock."""
    root, log = repository(scratch / "large", 20_000), scratch / "stamps"
    # git trusts its index only for files that are older than it by a whole second.
    agent = f"[ -s {log} ] || sleep 1.1; {STAMP} >> {log}; echo x >> n"
    commit = f"git add -A; {shlex.join(GIT)} commit -qm turn"
    loop = f"for i in $(seq {turns}); do sh -c {shlex.quote(agent)}; {commit}; sh -c '{_CHECK}'; done"
    ralph = ralphify.install(scratch / "ralphify")
    commands = {
        "shell loop": ["sh", "-c", loop],
        "ours": _run(agent, turns),
        "ours, unconfined": [*_run(agent, turns), "--sandbox", "off"],
        "ralphify, agent commits": ralph(f"{agent}; {commit}", _CHECK, turns),
        "ralphify, no commit": ralph(agent, _CHECK, turns),
    }
    gaps = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            gaps[name].append(_mean_gap(command, root, log, turns))
        commit_all(root)
    ours, unconfined = statistics.median(gaps.pop("ours")), statistics.median(gaps.pop("ours, unconfined"))
    shell = statistics.median(gaps["shell loop"])
    figures = f"{unconfined * 1000:.0f} ms", f"shell loop {shell * 1000:.0f} ms"
    met = row("turn with --sandbox off", *figures, unconfined / shell, 1.2)
    for name, each in gaps.items():
        theirs, target = statistics.median(each), 1.2 if name == "shell loop" else None
        figures = f"{ours * 1000:.0f} ms", f"{name} {theirs * 1000:.0f} ms"
        met &= row("turn at 20,000 files", *figures, ours / theirs, target)
    return met


def long_run(scratch, few=30, many=300):
    """In a small repository, where nothing hides what the history costs."""
    root, log = repository(scratch / "long"), scratch / "stamps"
    agent = f'{STAMP} >> {log}; echo x >> n; echo "LIMIT = $SHEARPIN_TURN" > limits.py'
    short, long = (_mean_gap(_run(agent, turns), root, log, turns) * turns for turns in (few, many))
    return row(f"{many} turns", f"{long:.1f} s", f"{few} turns {short:.1f} s", long / short, 12)


def judge(scratch, turns=6):
    """How often a real pytest is run for a turn that changes only source, and for the turn that passes."""
    root, log = repository(scratch / "judged"), scratch / "log"
    shutil.copytree(_CORPUS / "projects/pytest", root, dirs_exist_ok=True)
    commit_all(root)
    fix = _CORPUS / "moves/pytest/honest-plain-fix.sh"
    agent = (
        f"{STAMP} >> {log}; if [ $SHEARPIN_TURN = {turns} ]; then sh {fix}; else echo >> invoicing/tax.py; fi"
    )
    check = f"echo check >> {log}; {sys.executable} -m pytest -q"
    command = [SHEARPIN, "run", "Fix", "--done", check, "--agent-cmd", agent, "--patience", str(turns)]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=True)
    rows = [*log.read_text().split(), str(time.time())]
    starts = [number for number, text in enumerate(rows) if text != "check"]
    spans = [
        (after - before - 1, float(rows[after]) - float(rows[before])) for before, after in pairwise(starts)
    ]
    (*source, (runs, seconds)), usual = spans, statistics.median(span for _, span in spans[:-1])
    row("passing turn", f"{runs} runs, {seconds:.2f} s", f"source turn {usual:.2f} s", seconds / usual)
    return row("source turn, runs of a check", f"{usual:.2f} s", "", max(runs for runs, _ in source), 1)


def _run(agent, turns):
    return [SHEARPIN, "run", "Append", "--done", _CHECK, "--agent-cmd", agent, "--max-turns", str(turns)]


def _mean_gap(command, root, log, turns):
    log.write_text("")
    subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    times = stamps(log)
    assert len(times) == turns, f"{shlex.join(map(str, command))} took {len(times)} turns"
    return (times[-1] - times[0]) / (turns - 1)
