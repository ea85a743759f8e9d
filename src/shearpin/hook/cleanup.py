"""This module removes the hook's records of checkouts that are gone, such as old worktrees."""

import os
from collections.abc import Iterator
from contextlib import suppress

from shearpin.core.errors import ShearpinError
from shearpin.hook.state import locate_hooks_folder, read_state
from shearpin.system.files import remove


def clean_hooks() -> Iterator[tuple[str, str]]:
    """Yield what was removed. An idle checkout keeps its record, since that may be all that still refuses a cheat."""
    for path in sorted(locate_hooks_folder().glob("*/state.json")):
        with suppress(ShearpinError):
            state = read_state(path)
            if state and not os.path.lexists(os.path.join(state.root, ".git")):
                remove(path.parent)
                yield "hook", f"its record of {state.root}, which is gone"
