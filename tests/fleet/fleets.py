"""A real Temporal server, workers that share no folder, and bare repositories as the remotes."""

import json
import os
import shutil
import socket
import subprocess
import tempfile

import psutil
from project import COUNTING, Project, wait_for
from toolbox import TOOLS, need

STEP = """
echo "$(basename "$PWD") $WORKER $SHEARPIN_TURN" >> "$OUT/calls"
echo '{"tokens": 100, "cost": 0.25}' > "$SHEARPIN_USAGE"
if [ -e "$OUT/hang-at-$(cat n)" ]; then
    echo half > unjudged
    sh -c 'echo $$ >> "$OUT/hanging"; exec sleep 1000'
fi
echo "saw $(cat n)" >> "$SHEARPIN_NOTES"
echo $(($(cat n) - 1)) > n
"""
"""An agent that counts down by one a turn. It hangs at N while OUT has `hang-at-N`."""


def temporal_program():
    found = shutil.which("temporal", path=os.pathsep.join([str(TOOLS / "temporal/bin"), os.environ["PATH"]]))
    need(found, "Temporal's command line, `temporal`")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Fleet:
    def __init__(self, base):
        self.base, self.desk, self.port = base, Project(base / "desk"), free_port()
        self.out, self.address = self.desk.out, f"127.0.0.1:{self.port}"
        # In memory where it can be, so that other tests' writes do not hold up a heartbeat.
        self.database = tempfile.TemporaryDirectory(
            dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else base
        )
        self.program, self.server, self.machines = temporal_program(), None, {}

    def start_server(self):
        argv = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        argv += ["--db-filename", f"{self.database.name}/temporal.db", "--namespace", "platform"]
        with open(self.base / "server.log", "ab") as log:
            self.server = subprocess.Popen([self.program, *argv], env=self.desk.env, stdout=log, stderr=log)
        wait_for(lambda: self.server.poll() is not None or self._listens())
        assert self.server.poll() is None, (self.base / "server.log").read_text()
        wait_for(lambda: self.temporal("workflow", "list", check=False) is not None, every=0.2)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def temporal(self, *args, check=True):
        argv = [self.program, *args, "--address", self.address, "--output", "json"]
        done = subprocess.run(argv, env=self.desk.env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return None if done.returncode else json.loads(done.stdout or "[]")

    def worker(self, name, *flags, env=None):
        machine = self.machines[name] = self.machines.get(name) or Project(self.base / name)
        machine.env |= {
            "OUT": str(self.out),
            "SHEARPIN_WRITABLE": str(self.out),
            "WORKER": name,
            **(env or {}),
        }
        with open(machine.base / "log", "ab") as log:
            process = subprocess.Popen(
                ["shearpin", "fleet", "worker", "--address", self.address, *flags],
                cwd=machine.root,
                env=machine.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        machine.started.append(process)
        return process

    def log(self, name):
        return (self.machines[name].base / "log").read_text()

    def remote(self, name, start=2, files=None):
        source = Project(self.base / "sources", name).commit(COUNTING | {"n": f"{start}\n"} | (files or {}))
        source.git("clone", "-q", "--bare", source.root, bare := self.base / f"remotes/{name}.git")
        return str(bare)

    def spec(self, agent=STEP, more=""):
        text = COUNTING["loop.toml"].replace("[[done]]", "sandbox = 'off'\n[[done]]")
        self.desk.write({"loop.toml": f"{text}[agent]\ncommand = '''{agent}'''\n{more}"})

    def __call__(self, command, *args, **where):
        return self.desk.shearpin("fleet", command, "--address", self.address, *args, **where)

    def begin(self, command, *args, **where):
        return self.desk.start("fleet", command, "--address", self.address, *args, **where)

    def batches(self):
        return self.temporal("workflow", "list", "--query", "WorkflowType = 'shearpin.batch'")

    def status(self, *args):
        return self("status", "--json", *args).json

    def calls(self):
        """Each call of the agent, as `REPOSITORY WORKER TURN`."""
        return self._lines("calls")

    def hanging(self, count):
        wait_for(lambda: len(self._lines("hanging")) >= count)
        return [int(pid) for pid in self._lines("hanging")]

    def _lines(self, name):
        return (self.out / name).read_text().splitlines() if (self.out / name).exists() else []

    def git(self, bare, *args):
        return self.desk.git(*args, cwd=bare)

    def branches(self, bare):
        return self.git(bare, "for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def close(self):
        for machine in (self.desk, *self.machines.values()):
            machine.close()
        for name in self.machines:
            print(f"--- {name}\n{self.log(name)}")
        if self.server:
            self.kill_server()
        self.database.cleanup()
