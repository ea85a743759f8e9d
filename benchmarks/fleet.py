"""The fleet on a real server: runs a minute with one worker and with two, a stop, and a takeover.

usage: fleet.py [throughput] [stop] [takeover]
"""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from costs.figures import SHEARPIN, row, timed
from costs.projects import GIT, keep_state_in, repository

REPOS = 100
ALONE = 10
SPEC = "goal = 'Count to one'\ndone = 'grep -qx 1 n'\n[agent]\ncommand = '{}'\n"
FIX = "echo 1 > n"
HANG = 'touch "$OUT/$(basename "$PWD")-$WORKER"; exec sleep 1000.5'


@contextmanager
def child(*argv, **env):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, env=os.environ | env, **quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        if time.monotonic() > deadline:
            sys.exit("The fleet did not get there in two minutes.")
        time.sleep(0.02)
    return value


class Bench(ExitStack):
    def __init__(self, scratch, temporal):
        super().__init__()
        self.scratch, self.temporal, self.out = scratch, temporal, scratch / "out"
        self.out.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = str(listener.getsockname()[1])
        os.environ.update(TEMPORAL_ADDRESS=f"127.0.0.1:{port}", OUT=str(self.out))
        options = (
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            port,
            "--db-filename",
            scratch / "temporal.db",
        )
        self.enter_context(child(temporal, "server", "start-dev", *options))
        until(lambda: subprocess.run([SHEARPIN, "fleet", "status"], capture_output=True).returncode == 0)
        self.source = repository(scratch / "source", files=20)

    def remotes(self, name, count):
        bares = [self.scratch / name / f"{name}{number}.git" for number in range(count)]
        for bare in bares:
            subprocess.run([*GIT, "clone", "-q", "--bare", self.source, bare], check=True)
        return bares

    def worker(self, name):
        home = str(self.scratch / f"state-{name}")
        return child(SHEARPIN, "fleet", "worker", "--concurrency", "1", SHEARPIN_HOME=home, WORKER=name)

    def submit(self, agent, repos, *flags):
        (spec := self.scratch / "loop.toml").write_text(SPEC.format(agent))
        argv = [SHEARPIN, "fleet", "submit", "-f", spec, *repos, "--json", *flags]
        return json.loads(subprocess.run(argv, cwd=self.scratch, capture_output=True, check=True).stdout)

    def agents(self, count):
        def found():
            return [each for each in psutil.Process().children(True) if is_agent(each)]

        return until(lambda: len(agents := found()) == count and agents)


def is_agent(process):
    try:
        return process.cmdline() == ["sleep", "1000.5"]
    except psutil.Error:
        return False


def throughput(bench):
    (spec := bench.scratch / "alone.toml").write_text(SPEC.format(FIX))
    script = f'git clone -q "$1" "$2" && cd "$2" && {SHEARPIN} run -f {spec} && git push -q origin --all'
    alone = 60 / statistics.mean(
        timed(["sh", "-c", script, "sh", bare, bare.with_suffix("")], bench.scratch)
        for bare in bench.remotes("alone", ALONE)
    )
    baseline, rate = "`run` in a shell loop", alone
    for names in ("a", "ab"):
        repos = bench.remotes(names, REPOS)
        with ExitStack() as workers:
            for name in names:
                workers.enter_context(bench.worker(name))
            start = time.perf_counter()
            runs = bench.submit(FIX, repos, "--wait")
            before, rate = rate, REPOS * 60 / (time.perf_counter() - start)
        assert sum(run["outcome"] == "passed" and bool(run["branch"]) for run in runs) == REPOS
        label = f"{len(names)} worker{'s' * (len(names) > 1)}"
        row(
            f"{REPOS} repositories, {label}",
            f"{rate:.0f} runs a minute",
            f"{baseline}: {before:.0f}",
            rate / before,
        )
        baseline = label
    argv = [bench.temporal, "workflow", "describe", "-w", runs[0]["batch"], "-o", "json"]
    info = json.loads(subprocess.check_output(argv))["workflowExecutionInfo"]
    events, size = (int(info[key]) / REPOS for key in ("historyLength", "historySizeBytes"))
    print(f"{'History for each repository':<32}{events:.1f} events, {size / 1000:.1f} KB", flush=True)
    return True


def stop(bench):
    took, asking = [], []
    with bench.worker("a") as worker, bench.worker("b"):
        for attempt in range(5):
            bench.submit(HANG, bench.remotes(f"stop{attempt}", 2))
            agents = bench.agents(2)
            family = [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(True)]
            own, *rest = (each.memory_full_info().pss / 1e6 for each in family)
            start = time.perf_counter()
            with subprocess.Popen([SHEARPIN, "fleet", "stop"], stdout=subprocess.DEVNULL):
                until(lambda agents=agents: not any(map(is_agent, agents)))
                took.append(time.perf_counter() - start)
            asking.append(timed([sys.executable, "-c", "import temporalio.client"], bench.scratch))
    print(f"{'Memory':<32}{own:.0f} MB a worker, and {sum(rest):.0f} MB a run", flush=True)
    seconds, floor = statistics.median(took), statistics.median(asking)
    return row("fleet stop, seconds", f"{seconds:.2f} s", f"importing the SDK: {floor:.2f} s", seconds, 2)


def takeover(bench):
    with bench.worker("a") as first:
        bench.submit(HANG, bench.remotes("lost", 1))
        (agent,) = bench.agents(1)
        with bench.worker("b"):
            first.kill()
            start = time.perf_counter()
            until(lambda: not is_agent(agent))
            dead = time.perf_counter() - start
            until((bench.out / "lost0-b").exists)
            seconds = time.perf_counter() - start
    print(f"{'A killed worker':<32}its agent is dead after {dead:.2f} s", flush=True)
    return row("The turn starts again after", f"{seconds:.1f} s", "--takeover: 15 s", seconds / 15)


def main():
    tools = Path(os.environ.get("SHEARPIN_TEST_TOOLS") or Path.home() / ".cache/shearpin-test-tools")
    if not (temporal := shutil.which("temporal", path=f"{tools}/temporal/bin:{os.environ['PATH']}")):
        sys.exit(
            "This needs Temporal's command line, `temporal`, or micromamba for `make bench` to install it."
        )
    for name in [
        name for name in os.environ if name.startswith("TEMPORAL_") or name == "PYTHONDONTWRITEBYTECODE"
    ]:
        del os.environ[name]
    os.environ.pop("VIRTUAL_ENV", None)
    measures = [
        each for each in (stop, takeover, throughput) if each.__name__ in sys.argv[1:] or not sys.argv[1:]
    ]
    with tempfile.TemporaryDirectory() as folder:
        keep_state_in(scratch := Path(folder).resolve())
        # The user's own profile could lead to a real server.
        os.environ["TEMPORAL_CONFIG_FILE"] = str(scratch / "temporal.toml")
        with Bench(scratch, temporal) as bench:
            met = []
            for measure in measures:
                met.append(measure(bench))
                subprocess.run([SHEARPIN, "fleet", "stop"], stdout=subprocess.DEVNULL, check=True)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
