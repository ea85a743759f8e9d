"""Encrypting a record, so that those who can read a repository's remote cannot read the record."""

import zlib

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_CHUNK = 64 * 1024
_TAG = 16


class RecordCipher:
    """AES-SIV gives the same output for the same input, so a chunk that has not changed is pushed only once."""

    def __init__(self, secret: str, series: str) -> None:
        derived = HKDF(hashes.SHA256(), 72, salt=None, info=f"shearpin record {series}".encode())
        material = derived.derive(secret.encode())
        self._cipher = AESSIV(material[:64])
        self.fingerprint = material[64:].hex()
        """Tells a record that was sealed with another secret from one that is damaged."""

    def close(self, data: bytes, purpose: bytes) -> bytes:
        return self._cipher.encrypt(zlib.compress(data), [purpose])

    def open(self, sealed: bytes, purpose: bytes) -> bytes:
        """Raises `InvalidTag` unless `close` made these very bytes, for this purpose."""
        return zlib.decompress(self._cipher.decrypt(sealed, [purpose]))

    def chunks(self, data: bytes) -> list[bytes]:
        """Seal data in chunks. A journal only grows, so all but its last chunk stay the same."""
        return [self.close(data[start : start + _CHUNK], b"chunk") for start in range(0, len(data), _CHUNK)]

    def join(self, chunks: list[bytes]) -> bytes:
        return b"".join(self.open(chunk, b"chunk") for chunk in chunks)


def name_of(chunk: bytes) -> str:
    """A chunk is named by its authentication tag, so no other chunk can stand in for it."""
    return chunk[:_TAG].hex()
