"""This module checks for the optional libraries that are installed only through an extra."""

import importlib.util
import sys

from shearpin.core.errors import MachineError


def require(library: str, extra: str, needed_by: str) -> None:
    """Raise an error that says how to install `extra`, unless `library` can be imported."""
    if not importlib.util.find_spec(library):
        raise MachineError(
            f"{needed_by} needs the `{extra}` extra, shearpin[{extra}]. In your clone of Shearpin, run "
            f'`{sys.executable} -m pip install ".[{extra}]"`'
        )
