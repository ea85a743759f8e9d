"""How long the hook keeps an agent waiting, beside its baselines in the same run. Exits 1 if a target is missed.

The hook's command is read from the settings that `hook install` wrote, and is started through a shell, as a host does.
"""

import importlib.metadata
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

SHEARPIN = Path(sys.executable).with_name("shearpin")
CHECK = f"{shlex.quote(sys.executable)} -m pytest -q"
VENV_CHECK = ".venv/bin/python -m pytest -q"
PYTEST_PACKAGES = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
MODULES, TESTS = 1000, 50
MAX_STARTS = 5
CHECK_FACTOR, EXTRA_SECONDS = 1.5, 1


def time_command(command, root, stdin=""):
    started = time.perf_counter()
    done = subprocess.run(
        command, shell=True, cwd=root, input=stdin, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - started, done.stdout


def make_environment(root):
    """Give the project a `.venv` of its own, with pip and pytest, which the hook must copy."""
    venv.create(root / ".venv", symlinks=True, with_pip=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    for name in PYTEST_PACKAGES:
        distribution = importlib.metadata.distribution(name)
        for file in distribution.files:
            if ".." not in file.parts and distribution.locate_file(file).exists():
                (packages / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(distribution.locate_file(file), packages / file)


def make_project(root, check, seconds_of_tests):
    """Make a repository with the hook, and return a function that times the answer to one stop."""
    (root / "shop").mkdir(parents=True)
    (root / ".gitignore").write_text(".venv\n__pycache__\n")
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
    time_command(shlex.join([str(SHEARPIN), "hook", "install", "claude", "--done", check]), root)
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


def measure_changed(root, command, stop):
    pairs = []
    for number in range(3):
        with open(root / "shop/part1.py", "a") as source:
            source.write(f"\n\ndef discount{number}(count):\n    return price(count) // 2\n")
        pairs.append((time_command(command, root)[0], stop()))
    check, answer = map(statistics.median, zip(*pairs, strict=True))
    target = CHECK_FACTOR * check + EXTRA_SECONDS
    print(f"Changed tree, {root.name}: {answer:.2f} s, for a check of {check:.2f} s (target {target:.2f} s)")
    return answer <= target


def main():
    # An installed program starts from compiled files.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("VIRTUAL_ENV", None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHEARPIN_HOME"] = f"{folder}/state"
        quick, slow, own = (Path(folder, name).resolve() for name in ("quick", "slow", "with-venv"))
        stop = make_project(quick, CHECK, seconds_of_tests=0)
        met = [measure_unchanged(quick, stop), measure_changed(quick, CHECK, stop)]
        met.append(measure_changed(slow, CHECK, make_project(slow, CHECK, seconds_of_tests=4)))
        make_environment(own)
        met.append(measure_changed(own, VENV_CHECK, make_project(own, VENV_CHECK, seconds_of_tests=0)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
