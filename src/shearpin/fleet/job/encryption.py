"""Encrypt a record, so that those who can read a repository's remote cannot read the record.

A record is a run's journal and snapshots, kept under a hidden ref on that remote so that any worker can
resume the run.
"""

import zlib

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_CHUNK_BYTES = 64 * 1024
_TAG_BYTES = 16


class RecordCipher:
    """Encrypts with AES-SIV, which gives the same output for the same input, so an unchanged chunk is pushed only once."""

    def __init__(self, secret: str, series: str) -> None:
        """`series` is the id that all submissions of one spec share, so each spec gets a key of its own."""
        # Derive 72 bytes from the secret: 64 for the key, and 8 for the fingerprint.
        derived = HKDF(hashes.SHA256(), 72, salt=None, info=f"shearpin record {series}".encode())
        material = derived.derive(secret.encode())
        self._cipher = AESSIV(material[:64])
        self.fingerprint = material[64:].hex()
        """Identifies the secret, so that a record made with another one is not taken to be damaged."""

    def encrypt(self, data: bytes, purpose: bytes) -> bytes:
        """Compress and encrypt the data. `purpose` is not stored, but `decrypt` fails unless it gets the
        same one.
        """
        return self._cipher.encrypt(zlib.compress(data), [purpose])

    def decrypt(self, encrypted: bytes, purpose: bytes) -> bytes:
        """Return the data. Raise `InvalidTag` unless `encrypt` made these very bytes, for this purpose."""
        return zlib.decompress(self._cipher.decrypt(encrypted, [purpose]))

    def encrypt_chunks(self, data: bytes) -> list[bytes]:
        """Encrypt data in chunks. A journal only grows, so all but its last chunk stay the same."""
        return [
            self.encrypt(data[start : start + _CHUNK_BYTES], b"chunk")
            for start in range(0, len(data), _CHUNK_BYTES)
        ]

    def decrypt_chunks(self, chunks: list[bytes]) -> bytes:
        return b"".join(self.decrypt(chunk, b"chunk") for chunk in chunks)


def name_chunk(chunk: bytes) -> str:
    """Name a chunk by its authentication tag, so that a chunk that was swapped for another no longer fits its name."""
    return chunk[:_TAG_BYTES].hex()
