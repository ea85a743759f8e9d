"""The text of a file as people's editors, shells and spreadsheets really save it."""

import codecs
from pathlib import Path

from shearpin.core.errors import UsageError

# UTF-32 first, because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def read_text(path: Path, limit: int, fallback: str | None = None) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit // 1000:,} KB")
    try:
        return decode(data, fallback)
    except UnicodeDecodeError as error:
        line, name = data[: error.start].count(b"\n") + 1, error.encoding.upper()
        raise UsageError(f"{path}:{line}: this is not {name} text; save the file as UTF-8") from None


def decode(data: bytes, fallback: str | None = None) -> str:
    """`fallback` is the encoding of text that has no mark and is not UTF-8."""
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError:
        if fallback is None:
            raise
        text = data.decode(fallback, errors="replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def encoding_of(data: bytes) -> str:
    """One that leaves a byte-order mark in the text, so that encoding it again gives the same bytes."""
    unmarked = "utf-16-be" if data[:1] == b"\0" else "utf-16-le" if data[1:2] == b"\0" else "utf-8"
    return next((name for mark, name in _MARKS if data.startswith(mark)), unmarked)
