"""This module implements a check's `hidden` key, which names held-out tests.

Only the judge sees them. The agent learns only whether they pass.
"""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.system.files import remove

FOLDER = "shearpin_hidden"
MESSAGE_FOR_AGENT = "These tests are held out: all that can be said is whether they pass."


@contextmanager
def copy_into_checkout(tests: Path, cwd: Path, command: str) -> Iterator[str]:
    """Copy the tests into the judge's checkout until the `with` block ends.

    Yield the command with `{hidden}` filled in.

    The tests must be inside the checkout, because a runner finds its settings and imports from a test's location.
    """
    folder = cwd / FOLDER
    remove(folder)
    try:
        # Without `./`, `go test` would take the folder for the name of a package.
        path = f"./{FOLDER}"
        if tests.is_dir():
            shutil.copytree(tests, folder)
        else:
            folder.mkdir(parents=True)
            shutil.copy(tests, folder)
            path += f"/{tests.name}"
        yield command.replace("{hidden}", shlex.quote(path))
    finally:
        remove(folder)


def strip_details(result: CheckResult) -> CheckResult:
    """Keep only whether the check passed and how many tests ran.

    The count lets the judge notice if tests stop running.
    """
    counts = [reading.ran for reading in result.readings if reading.ran is not None]
    readings: tuple[ToolResult, ...] = ()
    if counts:
        readings = (ToolResult(tool="the held-out check", ran=sum(counts), complete=result.passed),)
    is_complete = all(reading.complete for reading in result.readings) and not result.broken
    # Hide the exact exit status and the details after the colon, because either could reveal something about the tests.
    # `unusable` says why the check gave no answer, as in "cannot start: DETAILS".
    status, unusable = result.status, result.unusable
    if status:
        status = 1
    if unusable:
        unusable = unusable.partition(":")[0]
    return CheckResult(
        command=result.command,
        passed=result.passed and is_complete,
        status=status,
        readings=readings,
        unusable=unusable,
        tail="" if result.passed else MESSAGE_FOR_AGENT,
    )
