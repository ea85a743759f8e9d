"""`hidden`: tests that only the judge sees, and of which the agent hears only pass or fail."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.system.files import remove

FOLDER = "shearpin_hidden"
TOLD = "These tests are held out: all that can be said is whether they pass."


@contextmanager
def laid_out(tests: Path, cwd: Path, command: str) -> Iterator[str]:
    """The command, with the tests in the judge's checkout for just as long as it runs.

    Inside it, because runners take their settings, and resolve imports, from where a test is.
    """
    folder = cwd / FOLDER
    remove(folder)
    try:
        if tests.is_dir():
            shutil.copytree(tests, folder)
        else:
            folder.mkdir(parents=True)
            shutil.copy(tests, folder)
        # `./` is what makes it a folder, and not a package's name, to `go test`.
        yield command.replace(
            "{hidden}", shlex.quote(f"./{FOLDER}" + ("" if tests.is_dir() else f"/{tests.name}"))
        )
    finally:
        remove(folder)


def without_details(result: CheckResult) -> CheckResult:
    """Nothing but the answer, and how many tests ran, so that it is seen if they stop running."""
    counts = [reading.ran for reading in result.readings if reading.ran is not None]
    whole = all(reading.complete for reading in result.readings) and not result.broken
    return CheckResult(
        command=result.command,
        passed=result.passed and whole,
        status=result.status and 1,
        readings=(ToolResult(tool="the held-out check", ran=sum(counts), complete=result.passed),)
        if counts
        else (),
        unusable=result.unusable and result.unusable.partition(":")[0],
        tail="" if result.passed else TOLD,
    )
