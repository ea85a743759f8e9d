"""Naming something by its content."""

import hashlib


def digest(content: str | bytes, length: int = 64) -> str:
    """The first `length` hex digits of its SHA-256. Some are stored, so this may never change."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:length]
