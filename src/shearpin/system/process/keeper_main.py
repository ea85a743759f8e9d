"""This module is the keeper: a small process that owns the agent and the checks, and outlives the supervisor.

The supervisor is the Shearpin process that started the keeper. The keeper runs one job at a time, on the
supervisor's orders from a socket. It kills the job and all of the job's descendants when the job exits, when
the supervisor orders it to, when it gets SIGTERM, when the socket closes because the supervisor died, and
when the supervisor has been silent for too long. That time is the "lease".

On Linux the keeper is a subreaper, so an orphan becomes its child whatever the orphan did to get away.
Elsewhere the keeper remembers the descendants that it has seen, and also finds them by their session and
by a marker in their environment.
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

# Each order is one byte. START is followed by the length of the job's JSON, in LENGTH_BYTES bytes, and then the JSON.
KILL, HEARTBEAT, START = b"k", b".", b"s"
LENGTH_BYTES = 8
_PR_SET_CHILD_SUBREAPER = 36  # This is the number in `<linux/prctl.h>`.
_POLL_SECONDS = 0.1
_MAX_COUNTED_GAP = _POLL_SECONDS * 5
"""A longer gap between two polls means that the keeper was asleep, so only this many seconds of it count."""


class KeeperLease:
    """This class times the supervisor's silence.

    Only time during which the keeper was awake counts, so that no job is killed because a laptop slept.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._silence, self._last_check = seconds, 0.0, time.monotonic()

    def renew(self) -> None:
        self._silence = 0

    def has_expired(self, now: float) -> bool:
        self._silence += min(now - self._last_check, _MAX_COUNTED_GAP)
        self._last_check = now
        return self._silence > self._seconds


class _KeeperProcess:
    def __init__(self, connection: socket.socket, marker: str, lease_seconds: float) -> None:
        self._socket, self._marker, self._lease_seconds = connection, marker, lease_seconds
        self._is_subreaper = _become_subreaper()
        self._stopped = False
        # Make every signal write to a socket, so that `_watch` wakes at once. SIGCHLD needs a handler to do that.
        self._signal_reader, signal_writer = socket.socketpair()
        signal_writer.setblocking(False)
        signal.set_wakeup_fd(signal_writer.detach(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._stop)

    def serve(self) -> None:
        self._reply({"keeper": _identify_self()})
        while True:
            order, descriptors, _, _ = socket.recv_fds(self._socket, bufsize=1, maxfds=3)
            if not order:
                return
            if order == START:
                job = json.loads(self._receive(int.from_bytes(self._receive(LENGTH_BYTES))))
                self._reply(self._run(job, descriptors))

    def _run(self, job: dict[str, Any], descriptors: list[int]) -> dict[str, Any]:
        """Run one job, kill what it leaves behind, and return the reply: a `status`, a `kill_reason` or an `error`."""
        try:
            if self._stopped:
                return {"kill_reason": "stopped"}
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
        known_processes = {_identify_self()}
        try:
            return self._watch(child, known_processes)
        finally:
            if not self._is_subreaper:
                process_tree.kill_family(known_processes, self._marker, child.pid, spare=[_identify_self()])
            elif _reap(child):
                # Some child is still alive. In a subreaper, `known_processes` holds only the keeper, so this
                # kills all of the keeper's descendants.
                process_tree.kill_family(known_processes, spare=known_processes)
            _reap(child)

    def _watch(
        self, child: subprocess.Popen[bytes], known_processes: set[process_tree.Process]
    ) -> dict[str, Any]:
        lease, last_scan = KeeperLease(self._lease_seconds), 0.0
        while not self._stopped:
            _reap(child)
            if child.returncode is not None:
                return {"status": child.returncode}
            if not self._is_subreaper and time.monotonic() - last_scan > _POLL_SECONDS:
                living, last_scan = process_tree.find_family(known_processes), time.monotonic()
                known_processes.clear()
                known_processes.update(living)
            ready = select.select([self._socket, self._signal_reader], [], [], _POLL_SECONDS)[0]
            if self._signal_reader in ready:
                self._signal_reader.recv(4096)
            if self._socket in ready:
                orders = self._socket.recv(4096)
                if not orders or KILL in orders:
                    return {"kill_reason": "killed"}
                lease.renew()
            if lease.has_expired(time.monotonic()):
                return {"kill_reason": "lost"}
        return {"kill_reason": "stopped"}

    def _stop(self, *_: object) -> None:
        self._stopped = True

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (chunk := self._socket.recv(size - len(data))):
                raise ConnectionError
            data += chunk
        return data

    def _reply(self, message: dict[str, Any]) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")


def _identify_self() -> process_tree.Process:
    process = process_tree.identify(os.getpid())
    assert process
    return process


def _become_subreaper() -> bool:
    if not process_tree.is_on_linux():
        return False
    import ctypes

    # The 1 turns the setting on. prctl ignores the other arguments, and returns 0 on success.
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _reap(child: subprocess.Popen[bytes]) -> bool:
    """Collect the children that have exited, and return whether any child is still alive."""
    try:
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return True
            if pid == child.pid:
                child.returncode = os.waitstatus_to_exitcode(status)
    except ChildProcessError:
        return False


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    marker, lease_seconds = sys.argv[2], float(sys.argv[3])
    _become_subreaper()
    # Fork, because a job can kill or suspend its parent. The inner process runs the jobs. The outer process
    # only resumes the inner one if it is suspended, and kills the remaining processes if it dies.
    if inner_pid := os.fork():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        while os.WIFSTOPPED(status := os.waitpid(inner_pid, os.WUNTRACED)[1]):
            os.kill(inner_pid, signal.SIGCONT)
        if status:
            process_tree.kill_family([_identify_self()], marker, spare=[_identify_self()])
    else:
        with suppress(ConnectionError):
            _KeeperProcess(connection, marker, lease_seconds).serve()
    os._exit(0)
