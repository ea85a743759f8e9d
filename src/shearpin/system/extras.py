"""The libraries that are installed only on request."""

import importlib.util
import sys

from shearpin.core.errors import MachineError


def require(library: str, extra: str, needed_by: str) -> None:
    if not importlib.util.find_spec(library):
        raise MachineError(
            f"{needed_by} needs the `{extra}` extra, shearpin[{extra}]. In your clone of Shearpin, run "
            f'`{sys.executable} -m pip install ".[{extra}]"`'
        )
