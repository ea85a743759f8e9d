"""This module runs slow work in a child process, so that the hook answers in time whatever that work waits for."""

import os
import select
import signal
import time
import traceback
from collections.abc import Callable
from typing import BinaryIO, NoReturn

from shearpin.core.errors import ShearpinError
from shearpin.core.text import one_line

_MAX_SECONDS_TO_CLEAN_UP = 10
_MAX_MESSAGE_BYTES = 1000
_DONE = b"\0"


def run_until(deadline: float, work: Callable[[], None]) -> None:
    """Do the work. Raise `TimeoutError` if it is not done by `deadline`, and `ShearpinError` if it fails."""
    seconds = max(deadline - time.time(), 0)
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        _work_in_child(work, writer)
    os.close(writer)
    with open(reader, "rb", buffering=0) as pipe:
        is_late = not _wait_for_child(pipe, seconds)
        if is_late:
            # The judge ends its checks and removes its workspace on SIGTERM. After SIGKILL, the checks are
            # ended by the keeper, the separate process that started them.
            os.kill(child, signal.SIGTERM)
            if not _wait_for_child(pipe, min(seconds / 6, _MAX_SECONDS_TO_CLEAN_UP)):
                os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        if is_late:
            raise TimeoutError(
                f"the checks need more than {seconds:.0f} seconds. "
                "Give `shearpin hook install` a quicker --done, or a longer --timeout."
            )
        message = pipe.read(_MAX_MESSAGE_BYTES)
    if message != _DONE:
        raise ShearpinError(message.decode(errors="replace") or "the judge was killed")


def _wait_for_child(pipe: BinaryIO, seconds: float) -> bool:
    """Return True if the child writes its message or exits within that time."""
    readable, _, _ = select.select([pipe], [], [], seconds)
    return bool(readable)


def explain_error(error: BaseException) -> str:
    """Return the words that follow "because" in the message about work that was not judged."""
    if isinstance(error, ShearpinError | OSError):
        return one_line(str(error), _MAX_MESSAGE_BYTES)
    if os.environ.get("SHEARPIN_DEBUG"):
        return traceback.format_exc()[-_MAX_MESSAGE_BYTES:]
    return one_line(f"of a bug in Shearpin; SHEARPIN_DEBUG=1 shows where. {error!r}", _MAX_MESSAGE_BYTES)


def _work_in_child(work: Callable[[], None], pipe: int) -> NoReturn:
    try:
        # Detach the child from the hook's standard streams, because the agent's program waits until every
        # process has closed them.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        work()
        os.write(pipe, _DONE)
    except BaseException as error:
        os.write(pipe, explain_error(error).encode(errors="replace"))
    finally:
        os._exit(0)
