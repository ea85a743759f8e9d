"""This program starts a job under `srt`. It runs twice: outside the sandbox before `srt`, and inside it.

`srt` itself is not confined, so it must get neither the job's variables nor its folder. The job's PATH and
NODE_OPTIONS lead to files that an agent can write. The program starts with no site packages, so it must import
nothing of Shearpin's.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

_JOB_VARIABLE = "SHEARPIN_SRT_JOB"


def start_srt(program: str, storage: str, search_path: str, *argv: str) -> None:
    file = Path(storage, "srt.json")
    settings = json.loads(file.read_text())
    settings["network"]["httpProxyPort"] = int(os.environ["HTTP_PROXY"].rpartition(":")[2])
    file.write_text(json.dumps(settings))
    # Keep the marker variables by which `stop` finds each process.
    env = {name: value for name, value in os.environ.items() if name.startswith("SHEARPIN_KEPT_")}
    env |= {"PATH": search_path, "HOME": storage, _JOB_VARIABLE: json.dumps([os.getcwd(), dict(os.environ)])}
    os.chdir(storage)
    inside = [sys.executable, "-IS", __file__, "inside", *argv]
    os.execve(program, [program, "--settings", str(file), "--", *inside], env)


def run_job(*argv: str) -> None:
    cwd, env = json.loads(os.environ[_JOB_VARIABLE])
    # On Linux, `srt` offers Shearpin's proxy, the gate, at another port.
    gate = env["HTTP_PROXY"]
    env = {name: os.environ["HTTP_PROXY"] if value == gate else value for name, value in env.items()}
    # Run the job as a child, so that its death by a signal can be reported as an exit status. Otherwise `srt`
    # would exit with 0 when SIGTERM ends the job. A process group of its own keeps the job's `kill 0` from
    # reaching this program.
    status = subprocess.call(argv, cwd=cwd, env=env, process_group=0)
    # Like a shell, report signal N as 128 + N.
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    if sys.argv[1] == "outside":
        start_srt(*sys.argv[2:])
    else:
        run_job(*sys.argv[2:])
