"""This module carries out `--detach`, which leaves a run going in the background.

The command forks before it starts any work. The child is the run's supervisor, in a session of its own. It prints
to the caller's streams until the run is under way, and the parent waits until then. So whatever cannot start fails
with its usual message and exit code.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TextIO

import click

from shearpin.cli.plain_output import print_json, print_text
from shearpin.core import events as ev
from shearpin.core.errors import MachineError
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.loop.run_folder import RunFolder
from shearpin.system import home

detach_option = click.option(
    "--detach", is_flag=True, help="Return once the run has started, and leave it going in the background."
)

_FIRST_CHECKS_SECONDS = 10.0
"""The parent waits this long for the first checks, so that an unusable check fails in the foreground."""
_SETUP_SECONDS = 60.0
"""The wait is this long if `setup` must run before those checks."""
_RESTART_SECONDS = 3.0
"""The wait is this short for a run whose checks have run before."""
_SIGNS_OF_WORK_UNDER_WAY = (
    ev.TurnStarted,
    ev.ExaminerStarted,
    ev.WaitStarted,
    ev.Consented,
    ev.ExamTestDropped,
)
_LOG_NAME = "output.log"


class Detachment:
    """Forks on entry, and lets the parent exit once the work is under way. Without `is_wanted`, it does nothing."""

    def __init__(self, is_wanted: bool, as_json: bool, as_list: bool = False) -> None:
        """`as_list` prints the JSON as a list of one run, because a queue's JSON is a list."""
        self._is_wanted, self._as_json, self._as_list = is_wanted, as_json, as_list
        self._parent_pipe: int | None = None
        """The pipe that the parent waits on, or None if no parent is waiting."""
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> "Detachment":
        if not self._is_wanted:
            return self
        sys.stdout.flush()
        sys.stderr.flush()
        read_end, write_end = os.pipe()
        if child := os.fork():
            os.close(write_end)
            _wait_as_parent(child, read_end)
        os.close(read_end)
        os.setsid()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        _make_streams_private()
        self._parent_pipe = write_end
        return self

    def __exit__(self, *_: object) -> None:
        self._cancel_timer()

    def observe(self, event: ev.Event | ev.Activity, state: RunState) -> None:
        if isinstance(event, _SIGNS_OF_WORK_UNDER_WAY):
            self.leave(state.start.run)
        elif isinstance(event, ev.Started | ev.Resumed):
            self.leave_soon(state.start.run, _choose_wait(state))
        elif isinstance(event, ev.Ended):
            self._cancel_timer()

    def leave_soon(self, name: str, seconds: float = _FIRST_CHECKS_SECONDS) -> None:
        """Call `leave` after this many seconds, unless the work has ended by then."""
        self._cancel_timer()
        if self._parent_pipe is not None:
            self._timer = threading.Timer(seconds, self.leave, [name])
            self._timer.start()

    def leave(self, name: str) -> None:
        """Go into the background: say so, send all later output to a log, and let the parent exit.

        `name` is the id of the run or the standing loop.
        """
        with self._lock:
            if self._parent_pipe is None:
                return
            log = Path(home.locate_run_folder(name), _LOG_NAME)
            run, awaits_checks = _load_status(name)
            descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            # The caller may be gone already, and the work goes on all the same.
            with suppress(OSError):
                self._announce(run, log, awaits_checks)
            _move_streams_to(descriptor)
            with suppress(OSError):
                os.write(self._parent_pipe, b".")  # Any byte tells the parent that the work is under way.
            os.close(self._parent_pipe)
            self._parent_pipe = None

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()

    def _announce(self, run: Run, log: Path, awaits_checks: bool) -> None:
        lines = ["", f"{run.run} goes on in the background, and prints to {log}"]
        if awaits_checks:
            lines.append(
                "Its first checks have not finished. If they cannot run, it ends, and `status` says why."
            )
        lines += [f"  shearpin status {run.run}", f"  shearpin stop {run.run}", "  shearpin serve"]
        print_text("\n".join(lines), err=self._as_json)
        if self._as_json:
            print_json([run.model_dump()] if self._as_list else run.model_dump())


def _choose_wait(state: RunState) -> float:
    if state.steps[0].verdict:
        return _RESTART_SECONDS
    if state.spec.setup:
        return _SETUP_SECONDS
    return _FIRST_CHECKS_SECONDS


def _load_status(name: str) -> tuple[Run, bool]:
    """Return the summary of a run or a standing loop, and whether the baseline's checks are unfinished."""
    if home.classify_id(name) == "loop":
        from shearpin.standing.status import load_loop

        return load_loop(name), False
    state, run = RunFolder(name).load_status()
    return run, state.steps[0].verdict is None


def _wait_as_parent(child: int, pipe: int) -> NoReturn:
    """Exit with 0 once the child is under way, or with the child's own code if it ends first."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: os.kill(child, received))
    if os.read(pipe, 1):
        raise click.exceptions.Exit(0)
    _, wait_status = os.waitpid(child, 0)
    code = os.waitstatus_to_exitcode(wait_status)
    if code < 0:
        raise MachineError(f"the run was killed by {signal.Signals(-code).name} as it started")
    raise click.exceptions.Exit(code)


def _make_streams_private() -> None:
    """Stop the processes that the run starts from inheriting any of the caller's file descriptors.

    Python keeps private copies of the three standard streams, and every inherited descriptor is pointed
    at /dev/null. Otherwise a caller that reads this command's output through a pipe would wait until the
    last of those processes had exited.
    """
    sys.stdin, sys.stdout, sys.stderr = (
        _copy_stream(sys.stdin, "r"),
        _copy_stream(sys.stdout, "w"),
        _copy_stream(sys.stderr, "w"),
    )
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        # The listing includes the descriptor that was used to read /dev/fd, which is closed by now.
        # Descriptors that Python opened are never inheritable, so they are left alone.
        with suppress(OSError):
            if os.get_inheritable(descriptor):
                is_standard_stream = descriptor <= 2
                os.dup2(null, descriptor, inheritable=is_standard_stream)
    os.close(null)


def _copy_stream(stream: TextIO | None, mode: str) -> TextIO:
    if stream is None:  # The caller had closed it.
        return open(os.devnull, mode)  # type: ignore[return-value]
    return open(os.dup(stream.fileno()), mode, buffering=1, encoding=stream.encoding, errors="replace")  # type: ignore[return-value]


def _move_streams_to(log: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
        os.dup2(log, stream.fileno(), inheritable=False)
    with open(os.devnull) as null:
        os.dup2(null.fileno(), sys.stdin.fileno(), inheritable=False)
    os.close(log)
