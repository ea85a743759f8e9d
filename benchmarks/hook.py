"""How long the hook keeps an agent waiting, beside its baselines in the same run. Exits 1 if a target is missed.

The hook's command is read from the settings that `hook install` wrote, and is started through a shell, as a host does.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHEARPIN = Path(sys.executable).with_name("shearpin")
CHECK = f"{shlex.quote(sys.executable)} -m pytest -q"
MODULES, TESTS = 1000, 50
MAX_STARTS = 5
CHECK_FACTOR, EXTRA_SECONDS = 1.5, 1


def time_command(command, root, stdin=""):
    started = time.perf_counter()
    done = subprocess.run(
        command, shell=True, cwd=root, input=stdin, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - started, done.stdout


def make_project(root, seconds_of_tests):
    """Make a repository with the hook, and return a function that times the answer to one stop."""
    (root / "shop").mkdir(parents=True)
    for number in range(MODULES):
        (root / f"shop/part{number}.py").write_text(f"def price(count):\n    return count * {number}\n")
    for number in range(TESTS):
        (root / f"test_part{number}.py").write_text(
            f"import time\n\nfrom shop.part{number} import price\n\n\n"
            f"def test_price():\n    time.sleep({seconds_of_tests / TESTS})\n    assert price(2) == {2 * number}\n"
        )
    time_command(
        "git init -q && git add -A && git -c user.name=B -c user.email=b@example.com commit -qm Start", root
    )
    time_command(shlex.join([str(SHEARPIN), "hook", "install", "claude", "--done", CHECK]), root)
    command = json.loads((root / ".claude/settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0][
        "command"
    ]
    event = json.dumps({"session_id": "bench", "hook_event_name": "Stop", "cwd": str(root)})

    def stop():
        seconds, answer = time_command(command, root, event)
        if json.loads(answer):
            sys.exit(f"The hook should have let this pass, but said {answer}")
        return seconds

    return stop


def measure_unchanged(root, stop):
    pairs = [(time_command(f"{shlex.quote(sys.executable)} -c pass", root)[0], stop()) for _ in range(21)]
    start, answer = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"Unchanged tree: {answer * 1000:.0f} ms, or {answer / start:.1f} interpreter starts (target {MAX_STARTS})"
    )
    return answer <= MAX_STARTS * start


def measure_changed(root, stop):
    pairs = []
    for number in range(3):
        with open(root / "shop/part1.py", "a") as source:
            source.write(f"\n\ndef discount{number}(count):\n    return price(count) // 2\n")
        pairs.append((time_command(CHECK, root)[0], stop()))
    check, answer = map(statistics.median, zip(*pairs, strict=True))
    target = CHECK_FACTOR * check + EXTRA_SECONDS
    print(f"Changed tree that passes: {answer:.2f} s, for a check of {check:.2f} s (target {target:.2f} s)")
    return answer <= target


def main():
    # An installed program starts from compiled files.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("VIRTUAL_ENV", None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHEARPIN_HOME"] = f"{folder}/state"
        quick, slow = Path(folder, "quick").resolve(), Path(folder, "slow").resolve()
        stop = make_project(quick, seconds_of_tests=0)
        met = [measure_unchanged(quick, stop), measure_changed(quick, stop)]
        met.append(measure_changed(slow, make_project(slow, seconds_of_tests=4)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
