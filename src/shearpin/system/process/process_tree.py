"""Finding and killing processes, without ever signalling a pid that has been reused.

`stop` and the keeper import this, so on Linux it needs only the standard library.
"""

import os
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import psutil

PORTABLE = "SHEARPIN_NO_SUBREAPER"
"""Set this to take, on Linux, the path that macOS takes."""


class Process(NamedTuple):
    """A pid and its start time, which together are never reused."""

    pid: int
    born: str


class ProcessInfo(NamedTuple):
    process: Process
    parent: int
    session: int
    zombie: bool


def on_linux() -> bool:
    return sys.platform == "linux" and not os.environ.get(PORTABLE)


def look_up(pid: int) -> ProcessInfo | None:
    if sys.platform != "linux":
        return _look_up_by_psutil(pid)
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            # The name comes second, in brackets, and may hold anything.
            fields = file.read(4096).rpartition(b")")[2].split()
        # A process whose first thread has exited shows as a zombie while its other threads run on.
        zombie = fields[0] in b"ZX" and int(fields[17]) <= 1
        return ProcessInfo(
            Process(pid, f"{_boot()}:{int(fields[19])}"), int(fields[1]), int(fields[3]), zombie
        )
    except (OSError, IndexError):
        return None


def identify(pid: int) -> Process | None:
    entry = look_up(pid)
    return entry.process if entry else None


def is_alive(process: Process) -> bool:
    entry = look_up(process.pid)
    return entry is not None and entry.process == process and not entry.zombie


def send(process: Process, number: int) -> None:
    """Signal the process if it is still that process."""
    try:
        # A pidfd names one process for good, which closes the gap between looking and signalling.
        handle = os.pidfd_open(process.pid) if sys.platform == "linux" and on_linux() else None
    except (OSError, AttributeError):
        handle = None
    try:
        if is_alive(process):
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "linux" and handle is not None:
                    signal.pidfd_send_signal(handle, number)
                else:
                    os.kill(process.pid, number)
    finally:
        if handle is not None:
            os.close(handle)


def ancestors(pid: int) -> list[Process]:
    found: list[Process] = []
    while pid > 1 and (entry := look_up(pid)) and entry.process not in found:
        found.append(entry.process)
        pid = entry.parent
    return found


def family(roots: Iterable[Process], marker: str | None = None, session: int | None = None) -> set[Process]:
    """The living roots, those that carry the marker or are in the session, and all that they started."""
    table = [entry for pid in _pids() if (entry := look_up(pid))]
    children: dict[int, list[ProcessInfo]] = {}
    for entry in table:
        children.setdefault(entry.parent, []).append(entry)
    wanted = set(roots)
    pending = [
        entry
        for entry in table
        if entry.process in wanted
        or (session is not None and entry.session == session)
        or (marker and _carries(entry.process.pid, marker))
    ]
    found: set[ProcessInfo] = set()
    while pending:
        if (entry := pending.pop()) not in found:
            found.add(entry)
            pending += children.get(entry.process.pid, [])
    return {entry.process for entry in found if not entry.zombie}


def kill_family(
    roots: Iterable[Process],
    marker: str | None = None,
    session: int | None = None,
    *,
    spare: Iterable[Process] = (),
    patience: float = 5,
) -> set[Process]:
    """Kill a family until none of it is left. Returns those that would not die, such as root's."""
    known, spared, deadline = set(roots), set(spare), time.monotonic() + patience
    frozen: set[Process] = set()
    while (living := family(known, marker, session) - spared) and time.monotonic() < deadline:
        known |= living
        # Freeze all first: a parent that died now could leave a newborn child that nothing leads to.
        fresh = living - frozen
        for process in fresh:
            send(process, signal.SIGSTOP)
        frozen |= fresh
        if not fresh or len(frozen) > 5000:
            for process in living:
                send(process, signal.SIGKILL)
            time.sleep(0.001)
    for process in living:
        send(process, signal.SIGKILL)
    return living


@cache
def _boot() -> str:
    # Start times count from boot, and a record of a process can outlive one.
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read(8)
    return ""


def _pids() -> list[int]:
    if on_linux():
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    import psutil

    return psutil.pids()


def _carries(pid: int, marker: str) -> bool:
    if on_linux():
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            return f"{marker}=".encode() in file.read()
        return False
    import psutil

    # On macOS, psutil 7 raises SystemError for some processes whose environment cannot be read.
    with suppress(psutil.Error, OSError, SystemError):
        return marker in psutil.Process(pid).environ()
    return False


def _look_up_by_psutil(pid: int) -> ProcessInfo | None:
    import psutil

    try:
        found = psutil.Process(pid)
        with found.oneshot():
            process = Process(pid, f"{_start_time(found):.3f}")
            return ProcessInfo(process, found.ppid(), os.getsid(pid), found.status() == psutil.STATUS_ZOMBIE)
    except (psutil.Error, OSError, SystemError):
        return None


def _start_time(process: "psutil.Process") -> float:
    """The time that the kernel recorded. On macOS, `create_time` shifts it whenever the clock has been set."""
    # psutil identifies a process by this value too, and has no public way to ask for it.
    return float(process._proc.create_time(monotonic=True))  # type: ignore[attr-defined]
