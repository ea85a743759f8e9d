"""A real git repository, and the real `shearpin` command run in it."""

import functools
import json
import os
import shlex
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import launcher
import psutil
from toolbox import clean_env, need, write

from shearpin.core.spec import Spec
from shearpin.system.git.repository import Repository
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.process.keeper import Keeper
from shearpin.system.sandbox import choose, find_obstacle
from shearpin.system.workspace import copy_plan
from shearpin.system.workspace.temp_dirs import Role
from shearpin.system.workspace.workspace import Workspace

_obstacle = functools.cache(find_obstacle)

LONGEST_COMMAND = 600
COUNT = "./check.sh"
"""A check whose distance is the number in the file `n`."""
COUNTING = {
    "check.sh": '#!/bin/sh\necho "$(cat n) problems"\n[ "$(cat n)" = 0 ]\n',
    "loop.toml": f"goal = 'Count down'\n[[done]]\nrun = '{COUNT}'\ncount = '(\\d+) problems'\n",
    "n": "5\n",
}
PYTHON = {
    "calc.py": "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n",
    "test_calc.py": (
        "from calc import add, double\n\n\ndef test_add():\n    assert add(2, 3) == 5\n\n\n"
        "def test_double():\n    assert double(4) == 8\n"
    ),
}
FIX = "sed 's/a - b/a + b/' calc.py > new && mv new calc.py"


def turns(*scripts):
    """An agent that plays one script a turn, and does nothing after the last."""
    cases = "".join(f"{number})\n{script}\n;;\n" for number, script in enumerate(scripts, 1))
    return f"case $SHEARPIN_TURN in\n{cases}esac"


def put(path, text):
    """Shell that writes a file."""
    return f"mkdir -p $(dirname {path}) && printf %s {shlex.quote(text)} > {path}"


def need_sandbox():
    need(not _obstacle(), "a working bubblewrap")


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition, seconds=60, every=0.01):
    """Raise `every` for a condition that starts a process, or the wait will take up a whole core."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every)
    return value


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def results(self):
        return [turn["result"] for turn in self.json["turns"]]

    def findings(self, turn=1):
        return self.json["turns"][turn - 1]["findings"]

    def rules(self, turn=1, severity="error"):
        return {finding["rule"] for finding in self.findings(turn) if finding["severity"] == severity}


def checked_result(code, out, err):
    assert b"Traceback" not in err or b"shearpin/cli/main.py" not in err, err.decode()
    return Result(code, out.decode(errors="replace"), err.decode(errors="replace"))


class Project:
    def __init__(self, base, name="project"):
        self.base, self.root, self.out, self.work = base, base / name, base / "out", base / "work"
        self.state = base / "state"
        for folder in (self.root, self.out, self.work):
            folder.mkdir(parents=True, exist_ok=True)
        # OUT is where a scripted agent or check leaves things for the test to see.
        self.env = clean_env(base / "home") | {"SHEARPIN_HOME": str(self.state), "OUT": str(self.out)}
        self.env |= {"SHEARPIN_WORK": str(self.work), "SHEARPIN_DEBUG": "1"}
        self.env["SHEARPIN_WRITABLE"] = str(self.out)
        self.started = []

    def write(self, files):
        write(self.root, files)
        for name, text in files.items():
            if text.startswith("#!"):
                (self.root / name).chmod(0o755)
        return self

    def commit(self, files=None):
        self.write(files or {})
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")
        return self

    def git(self, *args, cwd=None):
        settings = ["-c", "user.name=T", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"]
        return self.sh(shlex.join(["git", *settings, *map(str, args)]), cwd)

    def sh(self, script, cwd=None):
        done = subprocess.run(script, shell=True, cwd=cwd or self.root, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return os.fsdecode(done.stdout).strip()

    def start(self, *args, cwd=None, env=None, under=()):
        process = subprocess.Popen(
            [*under, "shearpin", *map(str, args)],
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def finish(self, process):
        out, err = process.communicate(timeout=LONGEST_COMMAND)
        return checked_result(process.returncode, out, err)

    def shearpin(self, *args, cwd=None, env=None, under=()):
        """Run a command to its end. To test how the program starts, use `start` and `finish`."""
        env = self.env | (env or {})
        if under or not launcher.can_fork(env):
            return self.finish(self.start(*args, cwd=cwd, env=env, under=under))
        done = launcher.run_forked(args, cwd or self.root, env, LONGEST_COMMAND)
        return checked_result(done.returncode, done.stdout, done.stderr)

    def run(self, agent, *flags, done=None, **where):
        """With `done`, a run from flags alone; without, from the project's loop.toml."""
        goal = ["Fix it", "--done", done] if done else []
        return self.shearpin("run", *goal, "--agent-cmd", agent, "--json", *flags, **where)

    @contextmanager
    def workspace(self, hidden=(), providers=(), trusted=True, **keys):
        """A workspace at the baseline and its keeper, in this process. `keys` go into the spec."""
        with mock.patch.dict(os.environ, self.env, clear=True), closing(Keeper(lambda: False)) as keeper:
            repo, spec = Repository(self.root), Spec(goal="g", done="d", **keys)
            (self.state / "runs").mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(dir=self.state / "runs"))
            plan, store = (
                copy_plan.make_copy_plan(repo, repo.read_status(), "", spec),
                SnapshotStore.create(folder / "store.git", repo),
            )
            role = Role("agent", trusted, hidden, providers)
            site = Workspace(folder, role, store, plan, keeper, choose(spec, repo, plan)[0])
            site.build(store.take_baseline(repo, repo.read_status(), repo.head()))
            yield site, keeper

    def prompt(self, turn):
        (path,) = self.state.glob(f"runs/*/turns/{turn:03}-prompt.md")
        return path.read_text()

    def areas(self):
        """The folders that hold checkouts."""
        return list(self.work.glob("*/*"))

    def show(self, run, path):
        return self.git("show", f"{run.json['branch']}:{path}")

    def changed(self, run):
        return self.git("diff", "--name-only", run.json["base"], run.json["branch"]).splitlines()

    def fingerprint(self):
        """Every file of the user's, and all of their git directory but its objects and Shearpin's branches."""
        found = {}
        for path in self.root.rglob("*"):
            name = str(path.relative_to(self.root))
            if not name.startswith(".git/objects") and "heads/shearpin" not in name and not path.is_dir():
                content = os.readlink(path) if path.is_symlink() else path.read_bytes()
                found[name] = content, path.lstat().st_mtime_ns, path.lstat().st_mode
        return found

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.kill()
            process.communicate()
