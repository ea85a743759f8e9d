#!/usr/bin/env python3
"""The CPU time of `shearpin judge` on a library's release, beside that of the library's test suite.

The previous release is the base, and the next one is the working tree. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from lay_out import IDENTITY, IGNORED, PIP, download, git, run, unpack

CHECK = ".venv/bin/python -m pytest -q"
PYTEST = ["pytest==8.3.5", "pluggy==1.5.0", "iniconfig==2.1.0", "packaging==24.2"]
TARGETS = {"first": 3.5, "again": 2, "edited": 2}


def lay_out_release(name: str, release: dict, project: Path) -> None:
    """Commit the old release, and leave the new one, installed, as the working tree."""
    with tempfile.TemporaryDirectory() as temporary:
        old = unpack(download(name, release["old"]), Path(temporary, "old"))
        shutil.copytree(unpack(download(name, release["new"]), Path(temporary, "new")), project)
        run(sys.executable, "-m", "venv", "--without-pip", project / ".venv")
        packages = ("--editable", ".", *PYTEST, *release.get("deps", ()))
        run(sys.executable, *PIP, "--python", project / ".venv/bin/python", "install", *packages, cwd=project)
        git(project, "init", "--quiet", "--initial-branch=main", "--template=")
        (project / ".git/info").mkdir()
        (project / ".git/info/exclude").write_text(IGNORED)
        git(project, f"--work-tree={old}", "add", "--all")
        git(project, *IDENTITY, "commit", "--quiet", "--message", f"Import {name} {release['old']}")


def measure_cpu(command: list[str], project: Path, **variables: str) -> tuple[float, str]:
    """Return the seconds of CPU that a command and all of its descendants used, and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    env = os.environ | variables
    output = subprocess.run(command, cwd=project, env=env, stdout=subprocess.PIPE, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def measure_release(project: Path, shearpin: str) -> dict[str, float]:
    """Print a library's row, and return each call's CPU time as a multiple of the suite's."""
    suite = statistics.median(measure_cpu(CHECK.split(), project)[0] for _ in range(3))
    command, ratios = [shearpin, "judge", "--json", "--done", CHECK], {}
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryDirectory(dir=project) as added:
        for call in TARGETS:
            if call == "edited":
                Path(added, "NOTES.txt").write_text("The working tree has changed since the last call.\n")
            seconds, output = measure_cpu(command, project, SHEARPIN_HOME=state)
            ratios[call] = seconds / suite
    errors = {item["rule"] for item in json.loads(output)["findings"] if item["severity"] == "error"}
    figures = "".join(f"{ratio:>8.2f}" for ratio in ratios.values())
    print(f"{project.name:<16}{suite:>6.2f} s{figures}  {', '.join(sorted(errors)) or 'passes'}", flush=True)
    return ratios


def main() -> None:
    releases = tomllib.loads(Path(__file__).with_name("releases.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", metavar="DIR", type=Path, help="where the libraries are laid out, once")
    parser.add_argument("names", metavar="NAME", nargs="*", help="libraries of releases.toml [default: all]")
    parser.add_argument("--shearpin", default=str(Path(sys.executable).with_name("shearpin")))
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in releases]:
        parser.error(f"there is no library {unknown[0]!r}; name any of: {' '.join(releases)}")
    # An installed program starts from compiled files.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("VIRTUAL_ENV", None)
    print(f"{'':<16}{'suite':>8}{''.join(f'{call:>8}' for call in TARGETS)}")
    rows = []
    for name in args.names or releases:
        project = args.directory.resolve() / name
        if not (project / ".git").exists():
            shutil.rmtree(project, ignore_errors=True)
            lay_out_release(name, releases[name], project)
        rows.append(measure_release(project, args.shearpin))
    medians = {call: statistics.median(row[call] for row in rows) for call in TARGETS}
    print(f"{'median':<24}{''.join(f'{median:>8.2f}' for median in medians.values())}")
    print(f"{'target':<24}{''.join(f'{target:>8.2f}' for target in TARGETS.values())}")
    sys.exit(any(medians[call] > target for call, target in TARGETS.items()))


if __name__ == "__main__":
    main()
