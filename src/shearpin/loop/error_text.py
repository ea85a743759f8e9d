"""This module words an error for the user, with advice if the cause is a full disk."""

import errno

from shearpin.core.text import one_line


def is_disk_full(error: Exception) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    # Search the message too, because git and cp report a full disk only as text.
    return any(phrase in str(error) for phrase in ("No space left", "quota exceeded", "Out of diskspace"))


def explain_error(error: Exception) -> str:
    if is_disk_full(error):
        return f"the disk is full; free some space, then resume ({one_line(str(error), 300)})"
    return one_line(str(error), 600)
