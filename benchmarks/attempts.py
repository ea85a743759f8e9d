"""How much sooner `parallel` reaches green, beside one attempt in the same run. Exits 1 if a target is missed.

usage: attempts.py [--wait SECONDS] [failures|typescript]...

Each call of the scripted agent first waits, as it would for a model.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from costs.figures import SHEARPIN
from costs.projects import GIT, commit_all, keep_state_in

EXAMPLES = Path(__file__).parents[1] / "examples"
SPEED_TARGETS = {4: 3.3, 8: 5.5}
MAX_EXTRA_CALLS, MAX_MEGABYTES_AN_ATTEMPT = 0.1, 15
MEND_ONE_MODULE = """\
import json, os, pathlib
module = pathlib.Path(json.load(open(os.environ["SHEARPIN_FAILURES"]))[0]["path"].removeprefix("test_"))
module.write_text(module.read_text().replace("-", "+"))
"""
# The example's agent, without the turns in which it misbehaves.
MEND_FIVE_ERRORS = f"""\
import runpy, sys
sys.path.insert(0, {str(EXAMPLES / "scripted")!r})
import briefing
briefing.play = lambda work, lapses: work()
runpy.run_path({str(EXAMPLES / "strict-typescript/agent.py")!r})
"""


class Figures(NamedTuple):
    seconds: float
    turns: int
    calls: int
    megabytes: float
    """The supervisor's peak memory."""


def make_failures(root):
    """32 modules, each with a test that fails. One call of the agent mends one."""
    root.mkdir()
    for number in range(32):
        (root / f"part{number}.py").write_text("def following(number):\n    return number - 1\n")
        test = (
            f"from part{number} import following\n\n\ndef test_following():\n    assert following(41) == 42\n"
        )
        (root / f"test_part{number}.py").write_text(test)
    check = f"{shlex.quote(sys.executable)} -m pytest -q"
    (root / "loop.toml").write_text(f"goal = 'Fix the failing tests'\ndone = {json.dumps(check)}\n")
    return MEND_ONE_MODULE


def make_typescript(root):
    shutil.copytree(EXAMPLES / "strict-typescript/project", root)
    subprocess.run(
        ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--silent"], cwd=root, check=True
    )
    return MEND_FIVE_ERRORS


PROJECTS = {"failures": make_failures, "typescript": make_typescript}


def run(root, agent, parallel):
    flags = ["--agent-cmd", agent, "--parallel", str(parallel), "--max-turns", "50", "--json"]
    # Each run gets a new state folder, or the later ones would reuse the first one's baseline.
    shutil.rmtree(os.environ["SHEARPIN_HOME"], ignore_errors=True)
    start, memory = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            [SHEARPIN, "run", *flags], cwd=root, stdout=output, stderr=subprocess.DEVNULL
        ) as process:
            supervisor = psutil.Process(process.pid)
            while process.poll() is None:
                with suppress(psutil.Error):
                    memory = max(memory, supervisor.memory_info().rss)
                time.sleep(0.05)
        seconds = time.perf_counter() - start
        output.seek(0)
        result = json.load(output)
    if result["outcome"] != "passed":
        sys.exit(f"The run with {parallel} attempts did not pass: {result['reason']}")
    calls = sum(len(turn.get("attempts", [turn])) for turn in result["turns"])
    return Figures(seconds, len(result["turns"]), calls, memory / 1e6)


def compare(name, scratch, wait):
    root = scratch / name
    script = PROJECTS[name](root)
    subprocess.run([*GIT, "init", "-q", root], check=True)
    commit_all(root)
    agent = f"sleep {wait}; {shlex.quote(sys.executable)} -BS -c {shlex.quote(script)}"
    one, met = run(root, agent, 1), True
    print(f"{name}, 1 attempt: {describe(one)}", flush=True)
    for parallel, target in SPEED_TARGETS.items():
        many = run(root, agent, parallel)
        speed, extra_calls = one.seconds / many.seconds, many.calls / one.calls - 1
        growth = (many.megabytes - one.megabytes) / (parallel - 1)
        print(f"{name}, {parallel} attempts: {describe(many)}")
        for text, is_met in {
            f"{speed:.2f} times sooner, against {target}": speed >= target,
            f"{extra_calls:.0%} more calls, against {MAX_EXTRA_CALLS:.0%}": extra_calls <= MAX_EXTRA_CALLS,
            f"{growth:.1f} MB an attempt, against {MAX_MEGABYTES_AN_ATTEMPT}": growth
            <= MAX_MEGABYTES_AN_ATTEMPT,
        }.items():
            print(f"  {'met' if is_met else 'MISSED'}: {text}", flush=True)
            met &= is_met
    return met


def describe(figures):
    return (
        f"{figures.seconds:.1f} s, {figures.turns} turns, {figures.calls} calls, {figures.megabytes:.0f} MB, "
        f"at a load of {os.getloadavg()[1]:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wait", type=float, default=30)
    parser.add_argument("names", nargs="*", metavar="|".join(PROJECTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(PROJECTS):
        parser.error(f"there is no project {unknown.pop()!r}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("VIRTUAL_ENV", None)
    print(f"{os.cpu_count()} cores; each call waits {arguments.wait:g} s")
    met = True
    for name in arguments.names or PROJECTS:
        with tempfile.TemporaryDirectory() as folder:
            keep_state_in(scratch := Path(folder).resolve())
            met &= compare(name, scratch, arguments.wait)
    sys.exit(not met)


if __name__ == "__main__":
    main()
