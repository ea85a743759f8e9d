"""Which runs are live, and stopping them without asking. Standard library only, to start fast."""

import json
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from shearpin.core.causes import BY_COMMAND, BY_LATCH, BY_STOP, StopRequest
from shearpin.core.errors import StoppedError, UsageError
from shearpin.system.home import home, run_folder
from shearpin.system.process import process_tree
from shearpin.system.process.process_tree import Process


class LiveRun(NamedTuple):
    """What `stop` needs to know of a run. It is on disk from before the first job until after the last."""

    run: str
    repo: str
    supervisor: Process
    keepers: list[Process]
    marker: str
    proxy: Process | None = None
    """A guard's."""


@contextmanager
def on_record(
    run: str, repo: str, keepers: Sequence[Process] = (), marker: str = "", proxy: Process | None = None
) -> Iterator[LiveRun]:
    """This process supervises `run`. A record that it already has under the name is put back afterwards."""
    me, before = process_tree.identify(os.getpid()), registered(run)
    assert me
    try:
        _register(live := LiveRun(run, repo, me, list(keepers), marker, proxy))
        yield live
    finally:
        if before and before.supervisor == me:
            _register(before)
        else:
            _unregister(run)


def _register(live: LiveRun) -> None:
    os.makedirs(_path("live"), exist_ok=True)
    with open(partial := _path("live", f".{live.run}"), "w") as file:
        json.dump(live._asdict(), file)
    os.replace(partial, _path("live", live.run))


def _unregister(run: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_path("live", run))


def registered(run: str) -> LiveRun | None:
    """The run's record, whether or not its supervisor still lives."""
    try:
        with open(_path("live", run)) as file:
            found = json.load(file)
        keepers = [Process(*keeper) for keeper in found["keepers"]]
        proxy = Process(*found["proxy"]) if found.get("proxy") else None
        return LiveRun(run, found["repo"], Process(*found["supervisor"]), keepers, found["marker"], proxy)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def all_registered() -> list[LiveRun]:
    with suppress(FileNotFoundError, NotADirectoryError):
        names = sorted(name for name in os.listdir(_path("live")) if not name.startswith("."))
        return [live for name in names if (live := registered(name))]
    return []


def is_running(run: str) -> bool:
    live = registered(run)
    return live is not None and process_tree.is_alive(live.supervisor)


def stop(live: LiveRun) -> set[Process]:
    """Kill all that the run has started, and keep it from starting more. Returns what would not die."""
    if process_tree.is_alive(live.supervisor):
        # An empty file needs no free space. If even that fails, the keeper's SIGTERM still ends the run.
        with suppress(OSError):
            mark_stopped(live.run)
    if live.proxy:
        # Before the rest, since every request in flight dies with it.
        process_tree.send(live.proxy, signal.SIGKILL)
    for keeper in live.keepers:
        process_tree.send(keeper, signal.SIGTERM)
        process_tree.send(keeper, signal.SIGCONT)
    # The keeper does the same; doing it here too means that nothing depends on it.
    spare = [*live.keepers, *process_tree.ancestors(os.getpid())[:1]]
    survivors = process_tree.kill_family(live.keepers, live.marker, spare=spare)
    # A supervisor that was suspended can now record the stop, and deliver its branch.
    process_tree.send(live.supervisor, signal.SIGCONT)
    return survivors


def sweep(run: str) -> None:
    """Kill what a dead supervisor's keeper has not, as when both were killed at once."""
    if live := registered(run):
        process_tree.kill_family(live.keepers, live.marker)
        _unregister(run)


def mark_stopped(run: str, note: str = "") -> None:
    """Write the stop file, which for a guard is its latch. The first note stays.

    The note is the cause of a stop by command, or the words of a guard's watchdog. An empty note means `stop`.
    """
    with suppress(FileExistsError), open(_stop_file(run), "x", encoding="utf-8") as file:
        file.write(note)


def find_stop(run: str) -> StopRequest | None:
    if is_latched():
        return BY_LATCH
    return find_own_stop(run)


def find_own_stop(run: str) -> StopRequest | None:
    try:
        with open(_stop_file(run), encoding="utf-8", errors="replace") as file:
            note = file.read(1000)
    except OSError:
        return BY_STOP if was_stopped(run) else None
    if not note:
        return BY_STOP
    if note in BY_COMMAND:
        return BY_COMMAND[note]
    return StopRequest("watchdog", note)


def was_stopped(run: str) -> bool:
    return os.path.exists(_stop_file(run))


def forget_stop(run: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_stop_file(run))


def latch() -> None:
    os.makedirs(home(), mode=0o700, exist_ok=True)
    open(_path("latch"), "w").close()


def is_latched() -> bool:
    return os.path.exists(_path("latch"))


def release() -> bool:
    """Lift the latch, and say whether it was set."""
    try:
        os.unlink(_path("latch"))
    except FileNotFoundError:
        return False
    return True


def release_guard(guard: str) -> bool:
    """The same for one guard. The time is kept, so that an old stop word does not kill it again."""
    try:
        os.replace(_stop_file(guard), _released_file(guard))
    except FileNotFoundError:
        return False
    os.utime(_released_file(guard))
    return True


def released_at(guard: str) -> float:
    with suppress(OSError):
        return os.path.getmtime(_released_file(guard))
    return 0


def refuse_if_latched() -> None:
    if is_latched():
        raise StoppedError(
            "`shearpin stop --all` is in force, so nothing starts; lift it with `shearpin release`"
        )


def refuse_if_guard_latched(guard: str) -> None:
    if latched := find_own_stop(guard):
        raise StoppedError(
            f"{guard} is latched ({latched.reason}). `shearpin report {guard}` says what happened, "
            f"and `shearpin release {guard}` lets it start again"
        )


def refuse_inside_run(command: str) -> None:
    """Some decisions are a person's. An agent that clears its environment is known by its ancestors."""
    keepers = {keeper for live in all_registered() for keeper in live.keepers}
    if os.environ.get("SHEARPIN_RUN") or keepers.intersection(process_tree.ancestors(os.getpid())):
        raise UsageError(
            f"`shearpin {command}` is a person's decision, and is refused from inside a run or a guard"
        )


def _path(*parts: str) -> str:
    return os.path.join(home(), *parts)


def _stop_file(run: str) -> str:
    return os.path.join(run_folder(run), "stop")


def _released_file(guard: str) -> str:
    return os.path.join(run_folder(guard), "released")
