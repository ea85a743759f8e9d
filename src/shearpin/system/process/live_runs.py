"""This module records which runs are live, and stops them without their cooperation.

A run's supervisor is the Shearpin process that drives it, and its jobs are the commands that its keeper
runs, such as the agent. A guard is recorded here like a run.

`stop` must start fast, so the module imports nothing beyond the standard library.
"""

import json
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from shearpin.core.causes import BY_COMMAND, BY_LATCH, BY_STOP, StopRequest
from shearpin.core.errors import StoppedError, UsageError
from shearpin.system.home import locate_run_folder, locate_state_folder
from shearpin.system.process import process_tree
from shearpin.system.process.process_tree import Process


class LiveRun(NamedTuple):
    """What `stop` needs to know of a run. The record is on disk from before the first job until after the last."""

    run: str
    repo: str
    supervisor: Process
    keepers: list[Process]
    marker: str
    """The name of a variable that is set in every process of the run's jobs."""
    proxy: Process | None = None
    """The proxy process. Only a guard has one."""
    sandboxed: bool = False
    """True if the run's jobs are in the sandbox."""


@contextmanager
def register(
    run: str,
    repo: str,
    keepers: Sequence[Process] = (),
    marker: str = "",
    proxy: Process | None = None,
    sandboxed: bool = False,
) -> Iterator[LiveRun]:
    """Record this process as the supervisor of `run` for the length of the block.

    If this process already has a record under that name, the earlier record is put back afterwards.
    """
    supervisor, earlier_record = process_tree.identify(os.getpid()), find_live_run(run)
    assert supervisor
    try:
        live = LiveRun(run, repo, supervisor, list(keepers), marker, proxy, sandboxed)
        _register(live)
        yield live
    finally:
        if earlier_record and earlier_record.supervisor == supervisor:
            _register(earlier_record)
        else:
            _unregister(run)


def _register(live: LiveRun) -> None:
    os.makedirs(_locate_in_state_folder("live"), exist_ok=True)
    partial = _locate_in_state_folder("live", f".{live.run}")
    with open(partial, "w") as file:
        json.dump(live._asdict(), file)
    os.replace(partial, _locate_in_state_folder("live", live.run))


def _unregister(run: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_locate_in_state_folder("live", run))


def find_live_run(run: str) -> LiveRun | None:
    """Return a run's record, whether or not its supervisor is still alive."""
    try:
        with open(_locate_in_state_folder("live", run)) as file:
            fields = json.load(file)
        keepers = [Process(*keeper) for keeper in fields["keepers"]]
        proxy = Process(*fields["proxy"]) if fields.get("proxy") else None
        supervisor, sandboxed = Process(*fields["supervisor"]), fields.get("sandboxed") is True
        return LiveRun(run, fields["repo"], supervisor, keepers, fields["marker"], proxy, sandboxed)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def list_live_runs() -> list[LiveRun]:
    with suppress(FileNotFoundError, NotADirectoryError):
        names = sorted(
            name for name in os.listdir(_locate_in_state_folder("live")) if not name.startswith(".")
        )
        return [live for name in names if (live := find_live_run(name))]
    return []


def is_running(run: str) -> bool:
    live = find_live_run(run)
    return live is not None and process_tree.is_alive(live.supervisor)


def list_unconfined(with_leftovers: bool = False) -> list[str]:
    """Return the ids of the runs, standing loops and guards that may have a job outside the sandbox now.

    `with_leftovers` also searches all processes for a job that has outlived its keeper, which is too slow to poll.
    """
    names = []
    for live in list_live_runs():
        if live.sandboxed or not live.keepers:
            continue
        is_kept = any(map(process_tree.is_alive, live.keepers))
        if is_kept or (with_leftovers and process_tree.find_family(live.keepers, live.marker)):
            names.append(live.run)
    return names


def stop(live: LiveRun) -> set[Process]:
    """Kill everything that a run has started, and keep it from starting more. Return the processes that survived."""
    if process_tree.is_alive(live.supervisor):
        # The stop file is empty, so it can be written on a full disk. Ignore a failure, because the SIGTERM
        # that the keeper gets below also ends the run.
        with suppress(OSError):
            mark_stopped(live.run)
    if live.proxy:
        # The proxy is killed first, because that ends every request in flight.
        process_tree.send_signal(live.proxy, signal.SIGKILL)
    for keeper in live.keepers:
        process_tree.send_signal(keeper, signal.SIGTERM)
        process_tree.send_signal(keeper, signal.SIGCONT)
    # Kill the jobs here too, so that a stop does not depend on the keeper. Spare the keepers, and this
    # process, which may be running inside a job.
    this_process = process_tree.list_ancestors(os.getpid())[:1]  # The list starts with the process itself.
    spare = [*live.keepers, *this_process]
    survivors = process_tree.kill_family(live.keepers, live.marker, spare=spare)
    # Resume the supervisor in case it was suspended, so that it records the stop and delivers its branch.
    process_tree.send_signal(live.supervisor, signal.SIGCONT)
    return survivors


def kill_leftovers(run: str) -> None:
    """Kill the processes that a dead supervisor's keeper has left, as when both were killed at once."""
    if live := find_live_run(run):
        process_tree.kill_family(live.keepers, live.marker)
        _unregister(run)


def mark_stopped(run: str, note: str = "") -> None:
    """Write a run's stop file, unless it exists already. For a guard, this file is its latch.

    `note` says what stopped the run. It is a key of `BY_COMMAND`, or a message from a guard's watchdog,
    or empty for a plain `shearpin stop`.
    """
    with suppress(FileExistsError), open(_locate_stop_file(run), "x", encoding="utf-8") as file:
        file.write(note)


def find_stop(run: str) -> StopRequest | None:
    """Return the request that stops a run, whether it was `stop --all` or a stop of this run alone."""
    if is_latched():
        return BY_LATCH
    return read_stop_file(run)


def read_stop_file(run: str) -> StopRequest | None:
    """Return the request in a run's stop file, ignoring `stop --all`."""
    try:
        with open(_locate_stop_file(run), encoding="utf-8", errors="replace") as file:
            note = file.read(1000)
    except OSError:
        if was_stopped(run):
            return BY_STOP
        return None
    if not note:
        return BY_STOP
    if note in BY_COMMAND:
        return BY_COMMAND[note]
    return StopRequest("watchdog", note)


def was_stopped(run: str) -> bool:
    return os.path.exists(_locate_stop_file(run))


def forget_stop(run: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_locate_stop_file(run))


def latch() -> None:
    """Set the latch of `stop --all`, which keeps every run from starting until `shearpin release`."""
    os.makedirs(locate_state_folder(), mode=0o700, exist_ok=True)
    open(_locate_in_state_folder("latch"), "w").close()


def is_latched() -> bool:
    return os.path.exists(_locate_in_state_folder("latch"))


def release() -> bool:
    """Lift the latch, and return whether it was set."""
    try:
        os.unlink(_locate_in_state_folder("latch"))
    except FileNotFoundError:
        return False
    return True


def release_guard(guard: str) -> bool:
    """Lift one guard's latch, and return whether it was set.

    The time of the release is saved. A guard can be stopped by a word that someone posts in the chat, and
    a message from before the release must not stop it again.
    """
    try:
        os.replace(_locate_stop_file(guard), _locate_released_file(guard))
    except FileNotFoundError:
        return False
    os.utime(_locate_released_file(guard))
    return True


def read_release_time(guard: str) -> float:
    with suppress(OSError):
        return os.path.getmtime(_locate_released_file(guard))
    return 0


def refuse_if_latched() -> None:
    if is_latched():
        raise StoppedError(
            "`shearpin stop --all` is in force, so nothing starts; lift it with `shearpin release`"
        )


def refuse_if_guard_latched(guard: str) -> None:
    if request := read_stop_file(guard):
        raise StoppedError(
            f"{guard} is latched ({request.reason}). `shearpin report {guard}` says what happened, "
            f"and `shearpin release {guard}` lets it start again"
        )


def refuse_inside_run(command: str) -> None:
    """Raise an error if an agent, and not a person, gave the command.

    An agent that clears its environment is still recognised, because a keeper is among its ancestors.
    """
    keepers = {keeper for live in list_live_runs() for keeper in live.keepers}
    if os.environ.get("SHEARPIN_RUN") or keepers.intersection(process_tree.list_ancestors(os.getpid())):
        raise UsageError(
            f"`shearpin {command}` is a person's decision, and is refused from inside a run or a guard"
        )


def _locate_in_state_folder(*parts: str) -> str:
    return os.path.join(locate_state_folder(), *parts)


def _locate_stop_file(run: str) -> str:
    return os.path.join(locate_run_folder(run), "stop")


def _locate_released_file(guard: str) -> str:
    return os.path.join(locate_run_folder(guard), "released")
