"""The keeper: a small process that owns the agent and the checks, and outlives the supervisor.

It runs one job at a time, on orders from a socket. It kills the job's whole family when the job exits,
when it is told to, when it gets SIGTERM, when the socket closes because the supervisor died, and when the
supervisor has been silent for the length of a lease. On Linux it is a subreaper, so an orphan becomes its
child whatever the orphan did to get away. Elsewhere it remembers the descendants that it has seen, and
also goes by their session and by a marker in their environment.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from shearpin.system.process import process_tree

KILL, BEAT, START = b"k", b".", b"s"
LENGTH_BYTES = 8
_PR_SET_CHILD_SUBREAPER = 36
_TICK = 0.1


class KeeperLease:
    """Counts only the time that this process was awake to see, so a laptop that slept loses nothing."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._silence, self._last = seconds, 0.0, time.monotonic()

    def renew(self) -> None:
        self._silence = 0

    def expired(self, now: float) -> bool:
        self._silence += min(now - self._last, _TICK * 5)
        self._last = now
        return self._silence > self._seconds


class _KeeperProcess:
    def __init__(self, line: socket.socket, marker: str, lease: float) -> None:
        self._line, self._marker, self._lease = line, marker, lease
        self._reaper = _become_subreaper()
        self._stopped = False
        self._wake, wake = socket.socketpair()
        wake.setblocking(False)
        signal.set_wakeup_fd(wake.detach(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._stop)

    def serve(self) -> None:
        self._reply({"keeper": _me()})
        while True:
            order, descriptors, _, _ = socket.recv_fds(self._line, 1, 3)
            if not order:
                return
            if order == START:
                job = json.loads(self._receive(int.from_bytes(self._receive(LENGTH_BYTES))))
                self._reply(self._run(job, descriptors))

    def _run(self, job: dict[str, Any], descriptors: list[int]) -> dict[str, Any]:
        try:
            if self._stopped:
                return {"cut": "stopped"}
            stdin, stdout, stderr = descriptors
            child = subprocess.Popen(
                job["argv"],
                cwd=job["cwd"],
                env=job["env"] | {self._marker: "1"},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return {"error": str(error)}
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        seen = {_me()}
        try:
            return self._watch(child, seen)
        finally:
            if not self._reaper:
                process_tree.kill_family(seen, self._marker, child.pid, spare=[_me()])
            elif _reap(child):
                process_tree.kill_family(seen, spare=seen)
            _reap(child)

    def _watch(self, child: subprocess.Popen[bytes], seen: set[process_tree.Process]) -> dict[str, Any]:
        lease, looked = KeeperLease(self._lease), 0.0
        while not self._stopped:
            _reap(child)
            if child.returncode is not None:
                return {"status": child.returncode}
            if not self._reaper and time.monotonic() - looked > _TICK:
                living, looked = process_tree.family(seen), time.monotonic()
                seen.clear()
                seen.update(living)
            ready = select.select([self._line, self._wake], [], [], _TICK)[0]
            if self._wake in ready:
                self._wake.recv(4096)
            if self._line in ready:
                orders = self._line.recv(4096)
                if not orders or KILL in orders:
                    return {"cut": "killed"}
                lease.renew()
            if lease.expired(time.monotonic()):
                return {"cut": "lost"}
        return {"cut": "stopped"}

    def _stop(self, *_: object) -> None:
        self._stopped = True

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (chunk := self._line.recv(size - len(data))):
                raise ConnectionError
            data += chunk
        return data

    def _reply(self, message: dict[str, Any]) -> None:
        self._line.sendall(json.dumps(message).encode() + b"\n")


def _me() -> process_tree.Process:
    me = process_tree.identify(os.getpid())
    assert me
    return me


def _become_subreaper() -> bool:
    if not process_tree.on_linux():
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _reap(child: subprocess.Popen[bytes]) -> bool:
    """Collect the dead, and say whether any child still lives."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child.pid:
                child.returncode = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def main() -> None:
    line, marker, lease = socket.socket(fileno=int(sys.argv[1])), sys.argv[2], float(sys.argv[3])
    _become_subreaper()
    # A job can kill its parent, so the keeper has one more parent whose only work is to clear up after it.
    if inner := os.fork():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        while os.WIFSTOPPED(status := os.waitpid(inner, os.WUNTRACED)[1]):
            os.kill(inner, signal.SIGCONT)
        if status:
            process_tree.kill_family([_me()], marker, spare=[_me()])
    else:
        with suppress(ConnectionError):
            _KeeperProcess(line, marker, lease).serve()
    os._exit(0)
