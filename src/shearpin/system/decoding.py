"""Turn the bytes of a file into text, however an editor, a shell or a spreadsheet saved it.

charset_normalizer chooses the encoding. Left to itself, it scores how much each decoding looks like prose, and
valid UTF-8 can lose: a regular expression or a few control characters count as "mess". So the call below gives
it nothing to score. It then takes the encoding that a byte-order mark names, or else UTF-8, or else the first
other candidate that can decode every byte.

UTF-16 without a mark is no candidate, since only scoring could tell it from UTF-8 and Windows-1252. Such a
file still reads correctly if all its characters are in Latin-1, because zero bytes are dropped from all text.
"""

from pathlib import Path
from typing import BinaryIO

from shearpin.core.errors import UsageError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BYTE_ORDER_MARK = "\ufeff"
_CTRL_Z = "\x1a"
"""Some Windows programs end a text file with this character."""


def read_text(path: Path, limit: int) -> str:
    """Return the text of a file. Raise `UsageError` if it is unreadable, over `limit` bytes, or not text."""
    try:
        with open(path, "rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, limit: int) -> str:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise UsageError(f"{name} is larger than the limit of {limit // 1000:,} KB")
    text = _decode_as(data, _ENCODINGS)
    if text is None:
        raise UsageError(f"{name} is not UTF-8, UTF-16, UTF-32 or Windows-1252 text; save the file as UTF-8")
    return text


def decode(data: bytes) -> str:
    """Return the bytes as text. This never fails, because Latin-1 has a character for every byte."""
    return _decode_as(data, [*_ENCODINGS, "latin_1"]) or ""


def _decode_as(data: bytes, encodings: list[str]) -> str | None:
    """Return the text with Unix line endings, or None if none of the encodings can decode the bytes."""
    # Import the library only here, because the import is slow and `shearpin stop` must not wait for it.
    from charset_normalizer import from_bytes

    # Turn scoring off by asking for one sample of zero bytes. Turn `preemptive_behaviour` off too, or a text
    # that merely mentions "charset=cp1252" would be decoded as Windows-1252.
    match = from_bytes(data, cp_isolation=encodings, steps=1, chunk_size=0, preemptive_behaviour=False).best()
    if match is None:
        return None
    text = str(match).replace("\0", "").lstrip(_BYTE_ORDER_MARK)
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix(_CTRL_Z)
