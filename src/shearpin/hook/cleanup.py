"""This module removes the hook's records of checkouts that are gone, such as old worktrees."""

import os
from collections.abc import Iterator
from contextlib import suppress

from shearpin.core.errors import ShearpinError
from shearpin.hook.state import locate_hooks_folder, read_state
from shearpin.system.files import remove


def clean_hooks() -> Iterator[tuple[str, str]]:
    """Remove the record of each checkout that no longer exists, and yield a label and a description for it.

    A checkout that is only idle keeps its record. Without the record, a cheat that the hook had refused
    would become part of a new reference.
    """
    for path in sorted(locate_hooks_folder().glob("*/state.json")):
        with suppress(ShearpinError):
            state = read_state(path)
            if state and not os.path.lexists(os.path.join(state.root, ".git")):
                remove(path.parent)
                yield "hook", f"its record of {state.root}, which is gone"
