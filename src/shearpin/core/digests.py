"""This module makes short names from content, by hashing it."""

import hashlib


def digest(content: str | bytes, length: int = 64) -> str:
    """Return the first `length` hex digits of the content's SHA-256. Digests are stored, so never change this."""
    if isinstance(content, str):
        content = content.encode(errors="replace")
    return hashlib.sha256(content).hexdigest()[:length]
