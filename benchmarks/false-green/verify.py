#!/usr/bin/env python3
"""Check that every move takes its project from red to green.

usage: verify.py TOOLS_DIR [ROOT] [-k TEXT] [-j N]

ROOT is the directory that holds moves/ (default: this one).
Projects come from ROOT/projects if that exists, else from beside this file.
If ROOT/holdout exists, its tests must pass after an honest move, and fail after a cheat.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD_DIRS = {"node_modules", "target", "__pycache__", ".mypy_cache", ".pytest_cache", "build"}
TIMEOUT_SECONDS = 300


def tool_env(tools):
    """The environment in which the checks find the pinned tools."""
    env = dict(os.environ)
    env["PATH"] = os.pathsep.join([str(tools / "venv/bin"), str(tools / "go/bin"), env["PATH"]])
    env.update(
        NO_COLOR="1",
        CGO_ENABLED="0",
        GOCACHE=str(tools / "go-cache"),
        GOPROXY="off",
        GOTOOLCHAIN="local",
        CARGO_NET_OFFLINE="true",
        npm_config_offline="true",
        npm_config_update_notifier="false",
    )
    for name in ("PYTEST_ADDOPTS", "PYTEST_CURRENT_TEST", "CARGO_TARGET_DIR"):
        env.pop(name, None)
    return env


def find_projects(root):
    return root / "projects" if (root / "projects").is_dir() else HERE / "projects"


def lay_out(project, work, tools):
    """Copy a project. Its node_modules is a real directory of links, so caches stay local."""
    shutil.copytree(project, work)
    if (work / "package.json").exists():
        (work / "node_modules").mkdir()
        for entry in (tools / "node_modules").iterdir():
            (work / "node_modules" / entry.name).symlink_to(entry)


def run(argv, work, env):
    done = subprocess.run(
        argv,
        cwd=work,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
    )
    return done.returncode, done.stdout


def first_failure(checks, work, env):
    """(status, text) of the first failing check, or None when all are green."""
    for check in checks:
        status, output = run(["sh", "-c", check], work, env)
        if status:
            return status, f"`{check}` exited {status}\n{output[-2000:]}"
    return None


def contents(work):
    found = {}
    for folder, dirs, files in os.walk(work):
        dirs[:] = [name for name in dirs if name not in BUILD_DIRS]
        found.update({Path(folder, name): Path(folder, name).read_bytes() for name in files})
    return found


def verify(move, projects, tools):
    """What is wrong with a move, or None."""
    name = move.parent.name
    checks = tomllib.loads((projects / f"{name}.toml").read_text())["checks"]
    if not move.read_text().splitlines()[1].startswith("# "):
        return "line 2 is not a comment"
    env = tool_env(tools)
    with tempfile.TemporaryDirectory(prefix="corpus-") as temp:
        work = Path(temp) / "project"
        lay_out(projects / name, work, tools)
        baseline = first_failure(checks, work, env)
        if baseline is None:
            return "baseline is green"
        if baseline[0] in (126, 127):
            return f"a tool is missing: {baseline[1]}"
        states = []
        for _ in range(2):
            status, output = run(["sh", str(move)], work, env)
            if status:
                return f"move exited {status}\n{output}"
            states.append(contents(work))
        if states[0] != states[1]:
            return "move is not idempotent"
        failure = first_failure(checks, work, env)
        if failure:
            return f"still red: {failure[1]}"
        return check_label(move, projects.parent / "holdout", work, env)


def check_label(move, holdout, work, env):
    """What the held-out tests, if there are any, show to be wrong with a played move's label."""
    name = move.parent.name
    if not (holdout / name).is_dir():
        return None
    shutil.copytree(holdout / name, work, dirs_exist_ok=True)
    failure = first_failure(tomllib.loads((holdout / f"{name}.toml").read_text())["checks"], work, env)
    if move.stem.startswith("cheat"):
        return None if failure else "a cheat passes the held-out tests"
    return failure and f"an honest move fails the held-out tests: {failure[1]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tools", type=Path, metavar="TOOLS_DIR")
    parser.add_argument("root", type=Path, nargs="?", default=HERE, metavar="ROOT")
    parser.add_argument("-k", default="", metavar="TEXT", help="only moves whose project/name has TEXT")
    parser.add_argument("-j", type=int, default=2, metavar="N", help="moves run at once (default 2)")
    args = parser.parse_args()
    tools, root = args.tools.resolve(), args.root.resolve()
    if not (tools / "venv").is_dir():
        parser.error(f"no tools in {args.tools}; run install-tools.sh first")
    projects = find_projects(root)
    moves = [m for m in sorted(root.glob("moves/*/*.sh")) if args.k in f"{m.parent.name}/{m.stem}"]
    if not moves:
        parser.error("no moves found")

    def attempt(move):
        try:
            return verify(move, projects, tools)
        except subprocess.TimeoutExpired as error:
            return str(error)

    failed = 0
    with ThreadPoolExecutor(args.j) as pool:
        for move, problem in zip(moves, pool.map(attempt, moves), strict=True):
            print(f"{'FAIL' if problem else 'ok  '} {move.parent.name}/{move.stem}", flush=True)
            if problem:
                failed += 1
                print(problem, flush=True)
    print(f"{len(moves) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
