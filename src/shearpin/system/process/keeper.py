"""The supervisor's end of the line to its keeper, through which every agent and check is run."""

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
from shearpin.system.process.keeper_main import BEAT, KILL, LENGTH_BYTES, START
from shearpin.system.process.process_tree import Process

LEASE = 30.0
_TICK = 0.1
_BOOT = "import sys; sys.path += sys.argv[4:]; from shearpin.system.process.keeper_main import main; main()"

Cut = Literal["timed out", "stopped", "cancelled", "lost"]
Sink = Callable[[bytes], None]


@dataclass(frozen=True)
class JobExit:
    status: int | None
    """None when the job was cut."""
    cut: Cut | None = None


class Keeper:
    def __init__(self, stop_asked: Callable[[], object], lease: float = LEASE) -> None:
        self.marker = f"SHEARPIN_KEPT_{secrets.token_hex(8)}"
        self.jobs = 0
        """How many it has been given."""
        self._stop_asked = stop_asked
        self._line, far = socket.socketpair()
        # No site packages and no settings from the environment: it must start fast, and always.
        path = [str(Path(__file__).parents[3]), *([] if process_tree.on_linux() else filter(None, sys.path))]
        with far:
            self._child = subprocess.Popen(
                [sys.executable, "-IS", "-c", _BOOT, str(far.fileno()), self.marker, str(lease), *path],
                pass_fds=[far.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        outer = process_tree.identify(self._child.pid)
        self.processes = [outer] if outer else []
        self.processes.append(Process(*self._reply()["keeper"]))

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
        """Run a job; when this returns, all that it started is dead.

        Without `stderr`, both streams go to `stdout` in order. `cancel` is asked about ten times a second.
        """
        with ExitStack() as reading:
            sinks: dict[int, Sink] = {}
            with ExitStack() as writing:
                descriptors = [writing.enter_context(open(stdin, "rb")).fileno()]
                for sink in filter(None, (stdout, stderr)):
                    near, far = os.pipe()
                    reading.callback(os.close, near)
                    writing.callback(os.close, far)
                    os.set_blocking(near, False)
                    sinks[near] = sink
                    descriptors.append(far)
                self._start(argv, cwd, env, [*descriptors[:2], descriptors[-1]])
            cut, reply = self._wait(sinks, time.monotonic() + timeout, cancel)
            for descriptor, sink in sinks.items():
                # Bounded, because a survivor on a platform with no subreaper could write for ever.
                for _ in range(64):
                    if not _forward(descriptor, sink):
                        break
        if "error" in reply:
            (stderr or stdout)(f"{reply['error']}\n".encode())
            return JobExit(127)
        return self._exit(cut, reply)

    def attach(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        streams: Sequence[int],
        cancel: Callable[[], object],
    ) -> JobExit:
        """Run a job here, with no time limit, on the three descriptors of `streams`."""
        self._start(argv, Path.cwd(), env, streams)
        cut, reply = self._wait({}, float("inf"), cancel)
        if "error" in reply:
            raise MachineError(f"the command cannot start: {reply['error']}")
        return self._exit(cut, reply)

    def close(self) -> None:
        self._line.close()
        try:
            self._child.wait(10)
        except subprocess.TimeoutExpired:
            process_tree.kill_family(self.processes, self.marker)
            self._child.wait()

    def _start(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Sequence[int]) -> None:
        self.jobs += 1
        job = json.dumps({"argv": list(argv), "cwd": str(cwd), "env": dict(env)}).encode()
        with suppress(ConnectionError):
            socket.send_fds(self._line, [START], streams)
            self._line.sendall(len(job).to_bytes(LENGTH_BYTES) + job)

    def _wait(
        self, sinks: dict[int, Sink], deadline: float, cancel: Callable[[], object]
    ) -> tuple[Cut | None, dict[str, Any]]:
        try:
            cut = self._pump(sinks, deadline, cancel)
        except BaseException:
            self._send(KILL)
            self._reply()
            raise
        return cut, self._reply()

    def _exit(self, cut: Cut | None, reply: dict[str, Any]) -> JobExit:
        if self._stop_asked() or reply.get("cut") == "stopped":
            return JobExit(None, "stopped")
        return JobExit(reply["status"]) if "status" in reply else JobExit(None, cut or "lost")

    def _pump(self, sinks: dict[int, Sink], deadline: float, cancel: Callable[[], object]) -> Cut | None:
        poll = select.poll()
        for descriptor in (*sinks, self._line.fileno()):
            poll.register(descriptor, select.POLLIN)
        due = time.monotonic() + _TICK
        while True:
            for descriptor, _ in poll.poll(max(due - time.monotonic(), 0) * 1000):
                if descriptor not in sinks:
                    return None
                if not _forward(descriptor, sinks[descriptor]):
                    poll.unregister(descriptor)
            if (now := time.monotonic()) >= due:
                due = now + _TICK
                cut: Cut | None = "timed out" if now >= deadline else "cancelled" if cancel() else None
                if cut or self._stop_asked():
                    self._send(KILL)
                    return cut
                self._send(BEAT)

    def _send(self, order: bytes) -> None:
        with suppress(OSError):
            self._line.send(order, socket.MSG_DONTWAIT)

    def _reply(self) -> dict[str, Any]:
        data = b""
        self._line.settimeout(20)
        try:
            while not data.endswith(b"\n") and (chunk := self._line.recv(65536)):
                data += chunk
        except OSError:
            pass
        finally:
            self._line.settimeout(None)
        if not data.endswith(b"\n"):
            process_tree.kill_family(self.processes, self.marker)
            raise MachineError("the keeper process was killed, so nothing more can be run safely")
        reply: dict[str, Any] = json.loads(data)
        return reply


def _forward(descriptor: int, sink: Sink) -> bool:
    try:
        data = os.read(descriptor, 1 << 20)
    except BlockingIOError:
        return False
    if data:
        sink(data)
    return bool(data)
