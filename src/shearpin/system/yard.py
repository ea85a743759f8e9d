"""The one folder that holds all of a user's areas, so that a sandbox can hide those made after it starts."""

import os
from contextlib import suppress
from pathlib import Path

from shearpin.core.errors import MachineError, ShearpinError
from shearpin.system import areas


def within(base: Path) -> Path:
    return base / f"shearpin-{os.getuid()}"


def new_area(run_folder: Path, role: str, repo: Path) -> Path:
    made = areas.create(run_folder, role, repo)
    yard = within(made.parent)
    area = yard / made.name.removeprefix("shearpin-")
    while made.exists():
        # Another run may tidy the yard away at any step.
        with suppress(FileNotFoundError):
            with suppress(FileExistsError):
                yard.mkdir(mode=0o700)
            if yard.is_symlink() or yard.stat().st_uid != os.getuid():
                raise MachineError(f"{yard} is not your own folder; set SHEARPIN_WORK to one that is")
            made.rename(area)
    (run_folder / role).unlink()
    (run_folder / role).symlink_to(area)
    return area


def tidy(repo: Path) -> None:
    """Remove the yard, if it is empty."""
    with suppress(OSError, ShearpinError):
        within(areas.base(repo)).rmdir()
