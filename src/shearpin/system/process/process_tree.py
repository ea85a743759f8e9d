"""This module finds and kills processes, without ever signalling a pid that has been reused.

`stop` and the keeper import this module, so on Linux it needs only the standard library.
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

NO_SUBREAPER_VARIABLE = "SHEARPIN_NO_SUBREAPER"
"""Setting this variable makes Linux use the code that macOS uses."""

# These are indexes among the fields of `/proc/PID/stat` that follow the program's name.
_STATE, _PARENT, _SESSION, _THREAD_COUNT, _START_TIME = 0, 1, 3, 17, 19
_MAX_FROZEN = 5000
"""A family that grows beyond this size, as a fork bomb does, is killed without waiting until all of it is frozen."""


class Process(NamedTuple):
    """A pid and its start time, which together are never reused."""

    pid: int
    start_time: str
    """The start time, in a form that is only compared for equality."""


class ProcessInfo(NamedTuple):
    process: Process
    parent: int
    session: int
    is_zombie: bool


def is_on_linux() -> bool:
    """Return True on Linux, unless `NO_SUBREAPER_VARIABLE` asks for the code that macOS uses."""
    return sys.platform == "linux" and not os.environ.get(NO_SUBREAPER_VARIABLE)


def look_up(pid: int) -> ProcessInfo | None:
    if sys.platform != "linux":
        return _look_up_by_psutil(pid)
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            # Split after the last `)`, because the program's name is in brackets and
            # may contain any character.
            fields = file.read(4096).rpartition(b")")[2].split()
        # Count the threads too, because a process whose first thread has exited shows as a zombie (Z) or as
        # dead (X) while its other threads run on.
        is_zombie = fields[_STATE] in b"ZX" and int(fields[_THREAD_COUNT]) <= 1
        process = Process(pid, f"{_read_boot_id()}:{int(fields[_START_TIME])}")
        return ProcessInfo(process, int(fields[_PARENT]), int(fields[_SESSION]), is_zombie)
    except (OSError, IndexError):
        return None


def identify(pid: int) -> Process | None:
    entry = look_up(pid)
    if entry is None:
        return None
    return entry.process


def is_alive(process: Process) -> bool:
    entry = look_up(process.pid)
    return entry is not None and entry.process == process and not entry.is_zombie


def send_signal(process: Process, signal_number: int) -> None:
    """Send a signal to a process, unless its pid now belongs to another process."""
    handle = None
    # Both tests of `sys.platform` are for the type checker, since the pidfd functions exist only on Linux.
    if sys.platform == "linux" and is_on_linux():
        # A pidfd always names the same process, so the pid cannot be reused between the check and the signal.
        with suppress(OSError, AttributeError):
            handle = os.pidfd_open(process.pid)
    try:
        if is_alive(process):
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "linux" and handle is not None:
                    signal.pidfd_send_signal(handle, signal_number)
                else:
                    os.kill(process.pid, signal_number)
    finally:
        if handle is not None:
            os.close(handle)


def list_ancestors(pid: int) -> list[Process]:
    """Return the process with this pid, then its parent, and so on."""
    chain: list[Process] = []
    while pid > 1 and (entry := look_up(pid)) and entry.process not in chain:
        chain.append(entry.process)
        pid = entry.parent
    return chain


def find_family(
    roots: Iterable[Process], marker: str | None = None, session: int | None = None
) -> set[Process]:
    """Return the living roots, the processes that have the marker or are in the session, and their descendants.

    `marker` is the name of an environment variable. Children inherit it, so it finds even those whose
    parent has died.
    """
    table = [entry for pid in _list_pids() if (entry := look_up(pid))]
    children: dict[int, list[ProcessInfo]] = {}
    for entry in table:
        children.setdefault(entry.parent, []).append(entry)
    root_set = set(roots)
    pending = [
        entry
        for entry in table
        if entry.process in root_set
        or (session is not None and entry.session == session)
        or (marker and _has_marker(entry.process.pid, marker))
    ]
    members: set[ProcessInfo] = set()
    while pending:
        entry = pending.pop()
        if entry not in members:
            members.add(entry)
            pending += children.get(entry.process.pid, [])
    return {entry.process for entry in members if not entry.is_zombie}


def kill_family(
    roots: Iterable[Process],
    marker: str | None = None,
    session: int | None = None,
    *,
    spare: Iterable[Process] = (),
    timeout: float = 5,
) -> set[Process]:
    """Kill the processes that `find_family` finds, except `spare`, until none is left or `timeout` seconds pass.

    Return the processes that survived, such as those that belong to the root user.
    """
    known, spared, deadline = set(roots), set(spare), time.monotonic() + timeout
    frozen: set[Process] = set()
    while (living := find_family(known, marker, session) - spared) and time.monotonic() < deadline:
        known |= living
        # Freeze every process first. A parent that was killed now could leave a new child that no search
        # would find.
        unfrozen = living - frozen
        for process in unfrozen:
            send_signal(process, signal.SIGSTOP)
        frozen |= unfrozen
        if not unfrozen or len(frozen) > _MAX_FROZEN:
            for process in living:
                send_signal(process, signal.SIGKILL)
            time.sleep(0.001)
    for process in living:
        send_signal(process, signal.SIGKILL)
    return living


@cache
def _read_boot_id() -> str:
    # This id is added to each start time, because start times count from boot and a record
    # can outlive a reboot.
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read(8)
    return ""


def _list_pids() -> list[int]:
    if is_on_linux():
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    import psutil

    return psutil.pids()


def _has_marker(pid: int, marker: str) -> bool:
    if is_on_linux():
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
        psutil_process = psutil.Process(pid)
        with psutil_process.oneshot():
            process = Process(pid, f"{_read_start_time(psutil_process):.3f}")
            return ProcessInfo(
                process,
                psutil_process.ppid(),
                os.getsid(pid),
                psutil_process.status() == psutil.STATUS_ZOMBIE,
            )
    except (psutil.Error, OSError, SystemError):
        return None


def _read_start_time(process: "psutil.Process") -> float:
    """Return the start time that the kernel recorded.

    On macOS, psutil's public `create_time` shifts that time whenever the clock has been set.
    """
    # psutil identifies a process by this value too, and has no public way to ask for it.
    return float(process._proc.create_time(monotonic=True))  # type: ignore[attr-defined]
