"""This module starts the keeper process and sends it jobs. Every agent and every check is run through it.

`keeper_main` holds the keeper's own code, and explains what the keeper guarantees.
"""

import json
import os
import secrets
import select
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from shearpin.core.errors import MachineError
from shearpin.system.process import process_tree
from shearpin.system.process.keeper_main import HEARTBEAT, KILL, LENGTH_BYTES, START
from shearpin.system.process.process_tree import Process

LEASE_SECONDS = 30.0
"""The keeper kills a job if it hears nothing for this many seconds from the supervisor, which is this process."""
_POLL_SECONDS = 0.1
_EXIT_TIMEOUT_SECONDS = 10
_REPLY_TIMEOUT_SECONDS = 20
_MAX_FINAL_READS = 64
"""How many more times a job's output is read after the job has ended."""
_CANNOT_START_STATUS = 127  # A shell gives the same status for a command that it cannot find.
# Python runs this line to start the keeper. `sys.argv[1:4]` are the socket's descriptor, the marker and the
# lease. The remaining arguments are import paths.
_BOOT = "import sys; sys.path += sys.argv[4:]; from shearpin.system.process.keeper_main import main; main()"

KillReason = Literal["timed out", "stopped", "cancelled", "lost"]
"""Why a job was killed. A job is "lost" when the supervisor was silent for a whole lease, as when suspended."""
Sink = Callable[[bytes], None]
"""A function that receives a job's output, one chunk at a time."""


@dataclass(frozen=True)
class JobExit:
    status: int | None
    """The job's exit status, or None if the job was killed."""
    kill_reason: KillReason | None = None


def make_marker() -> str:
    return f"SHEARPIN_KEPT_{secrets.token_hex(8)}"


class Keeper:
    def __init__(
        self,
        is_stop_requested: Callable[[], object],
        lease: float = LEASE_SECONDS,
        run_marker: str | None = None,
    ) -> None:
        self.marker = make_marker()
        """The name of a variable that every job inherits, by which the job's processes can be found."""
        self.run_marker = run_marker or self.marker
        """A second marker, shared by all keepers of a run. `marker` identifies only this keeper's job."""
        self.job_count = 0
        """The number of jobs started so far."""
        self._is_stop_requested = is_stop_requested
        self._socket, keeper_end = socket.socketpair()
        # The keeper must start fast and reliably, so `-IS` makes it load no site packages and no settings from
        # the environment. It gets the folder that holds the `shearpin` package. Outside Linux it needs psutil,
        # so there it gets this process's import paths too.
        import_paths = [str(Path(__file__).parents[3])]
        if not process_tree.is_on_linux():
            import_paths += filter(None, sys.path)
        with keeper_end:
            self._child = subprocess.Popen(
                [
                    sys.executable,
                    "-IS",
                    "-c",
                    _BOOT,
                    str(keeper_end.fileno()),
                    self.marker,
                    str(lease),
                    *import_paths,
                ],
                pass_fds=[keeper_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        # The keeper forks into two processes. The outer one is the child started above, and the inner one, which
        # runs the jobs, identifies itself in its first reply.
        outer_process = process_tree.identify(self._child.pid)
        self.processes: list[Process] = []
        if outer_process:
            self.processes.append(outer_process)
        self.processes.append(Process(*self._read_reply()["keeper"]))

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        stdout: Sink,
        stderr: Sink | None = None,
        stdin: Path = Path(os.devnull),
        cancel: Callable[[], object] = lambda: False,
    ) -> JobExit:
        """Run a job. When this method returns, every process that the job started is dead.

        Without `stderr`, both streams go to `stdout` in order. `cancel` is called about ten times a
        second, and ends the job by returning a true value.
        """
        with ExitStack() as read_ends:
            sinks: dict[int, Sink] = {}
            with ExitStack() as write_ends:
                descriptors = [write_ends.enter_context(open(stdin, "rb")).fileno()]
                for sink in filter(None, (stdout, stderr)):
                    read_end, write_end = os.pipe()
                    read_ends.callback(os.close, read_end)
                    write_ends.callback(os.close, write_end)
                    os.set_blocking(read_end, False)
                    sinks[read_end] = sink
                    descriptors.append(write_end)
                # Pass stdin, stdout and stderr. Without a `stderr` sink, the last descriptor is stdout's.
                self._start(argv, cwd, env, [*descriptors[:2], descriptors[-1]])
            kill_reason, reply = self._wait(sinks, time.monotonic() + timeout, cancel)
            for descriptor, sink in sinks.items():
                # Forward the output that is left in the pipe. Limit the reads, because on a platform with no
                # subreaper a process can survive and write for ever.
                for _ in range(_MAX_FINAL_READS):
                    if not _forward(descriptor, sink):
                        break
        if "error" in reply:
            (stderr or stdout)(f"{reply['error']}\n".encode())
            return JobExit(_CANNOT_START_STATUS)
        return self._build_exit(kill_reason, reply)

    def attach(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        streams: Sequence[int],
        cancel: Callable[[], object],
    ) -> JobExit:
        """Run a job in the current folder, with no time limit. `streams` are its stdin, stdout and stderr."""
        self._start(argv, Path.cwd(), env, streams)
        kill_reason, reply = self._wait({}, float("inf"), cancel)
        if "error" in reply:
            raise MachineError(f"the command cannot start: {reply['error']}")
        return self._build_exit(kill_reason, reply)

    def close(self) -> None:
        self._socket.close()
        try:
            self._child.wait(_EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            process_tree.kill_family(self.processes, self.marker)
            self._child.wait()

    def _start(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Sequence[int]) -> None:
        self.job_count += 1
        job = json.dumps({"argv": list(argv), "cwd": str(cwd), "env": {**env, self.run_marker: "1"}}).encode()
        with suppress(ConnectionError):
            socket.send_fds(self._socket, [START], streams)
            self._socket.sendall(len(job).to_bytes(LENGTH_BYTES) + job)

    def _wait(
        self, sinks: dict[int, Sink], deadline: float, cancel: Callable[[], object]
    ) -> tuple[KillReason | None, dict[str, Any]]:
        try:
            kill_reason = self._forward_until_done(sinks, deadline, cancel)
        except BaseException:
            self._send(KILL)
            self._read_reply()
            raise
        return kill_reason, self._read_reply()

    def _build_exit(self, kill_reason: KillReason | None, reply: dict[str, Any]) -> JobExit:
        if self._is_stop_requested() or reply.get("kill_reason") == "stopped":
            return JobExit(None, "stopped")
        if "status" in reply:
            return JobExit(reply["status"])
        return JobExit(None, kill_reason or "lost")

    def _forward_until_done(
        self, sinks: dict[int, Sink], deadline: float, cancel: Callable[[], object]
    ) -> KillReason | None:
        """Forward a job's output until the keeper replies or the job must be killed. Return why it was killed."""
        poll = select.poll()
        for descriptor in (*sinks, self._socket.fileno()):
            poll.register(descriptor, select.POLLIN)
        next_heartbeat = time.monotonic() + _POLL_SECONDS
        while True:
            for descriptor, _ in poll.poll(max(next_heartbeat - time.monotonic(), 0) * 1000):
                if descriptor not in sinks:
                    # This is the keeper's socket, so the keeper's reply is ready.
                    return None
                if not _forward(descriptor, sinks[descriptor]):
                    poll.unregister(descriptor)
            now = time.monotonic()
            if now >= next_heartbeat:
                next_heartbeat = now + _POLL_SECONDS
                kill_reason: KillReason | None = None
                if now >= deadline:
                    kill_reason = "timed out"
                elif cancel():
                    kill_reason = "cancelled"
                if kill_reason or self._is_stop_requested():
                    self._send(KILL)
                    return kill_reason
                self._send(HEARTBEAT)

    def _send(self, order: bytes) -> None:
        with suppress(OSError):
            self._socket.send(order, socket.MSG_DONTWAIT)

    def _read_reply(self) -> dict[str, Any]:
        data = b""
        self._socket.settimeout(_REPLY_TIMEOUT_SECONDS)
        try:
            while not data.endswith(b"\n") and (chunk := self._socket.recv(65536)):
                data += chunk
        except OSError:
            pass
        finally:
            self._socket.settimeout(None)
        if not data.endswith(b"\n"):
            process_tree.kill_family(self.processes, self.marker)
            raise MachineError("the keeper process was killed, so nothing more can be run safely")
        reply: dict[str, Any] = json.loads(data)
        return reply


def _forward(descriptor: int, sink: Sink) -> bool:
    """Pass the waiting output to `sink`, and return whether there was any."""
    try:
        data = os.read(descriptor, 1 << 20)
    except BlockingIOError:
        return False
    if data:
        sink(data)
    return bool(data)
