"""Running `shearpin` to its end without paying for its imports each time, by way of `fork_server.py`."""

import atexit
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAM = str(Path(sys.executable).parent / "shearpin")
SERVER_ENV = {"LANG": "C.UTF-8", "PYDANTIC_DISABLE_PLUGINS": "1"}
# Python, the C library and pydantic read these as a process starts, so a fork would not see a change in them.
READ_AT_START = ("PYTHON", "PYDANTIC_", "LANG", "LC_", "TZ", "LD_")
# Each server has a hash seed of its own. They take turns, so that a command never has the seed of the one before it.
SERVERS = 2

_servers = deque()


class ForkServer:
    """The tests' end of one server, which runs one command at a time."""

    def __init__(self):
        self._requests, far = socket.socketpair()
        self._replies = self._requests.makefile("rb")
        with far:
            self._process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(far.fileno())],
                pass_fds=[far.fileno()],
                cwd="/",
                env=SERVER_ENV,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )

    def run(self, argv, cwd, env, timeout):
        stdout, stderr = os.pipe(), os.pipe()
        with tempfile.TemporaryFile("w+") as description:
            json.dump({"argv": argv, "cwd": str(cwd), "env": env}, description, default=os.fspath)
            description.seek(0)
            socket.send_fds(self._requests, [b"."], [description.fileno(), stdout[1], stderr[1]])
        os.close(stdout[1])
        os.close(stderr[1])
        pid = self._read_number()
        readers = ThreadPoolExecutor(2)
        try:
            out, err = readers.map(_read_to_end, (stdout[0], stderr[0]), timeout=timeout)
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        finally:
            readers.shutdown(wait=False)
            code = self._read_number()
        return subprocess.CompletedProcess(argv, code, out, err)

    def close(self):
        self._requests.shutdown(socket.SHUT_WR)
        self._process.communicate()

    def _read_number(self):
        try:
            return int(self._replies.readline())
        except (ValueError, ConnectionError):
            raise AssertionError(f"the fork server ended:\n{self._process.stderr.read().decode()}") from None


def can_fork(env):
    """Whether a fork would do just what a new `shearpin` process would do in this environment."""
    at_start = {name: value for name, value in env.items() if name.startswith(READ_AT_START)}
    return (
        # On macOS, the system's libraries are not safe to use after a fork.
        sys.platform == "linux"
        and threading.current_thread() is threading.main_thread()
        and at_start == SERVER_ENV
        and shutil.which("shearpin", path=env["PATH"]) == PROGRAM
    )


def run_forked(args, cwd, env, timeout):
    if len(_servers) < SERVERS:
        _servers.append(ForkServer())
        atexit.register(_servers[-1].close)
    _servers.rotate()
    return _servers[0].run([PROGRAM, *map(str, args)], cwd, env, timeout)


def _read_to_end(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()
