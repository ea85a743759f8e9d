"""A standing loop's folder: its memory on the disk, and the lock that lets one process at a time tick."""

import fcntl
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import Spec
from shearpin.core.standing import Memory
from shearpin.system import home
from shearpin.system.files import write_durably

VERSION = 1


class Busy(UsageError):
    pass


@dataclass(frozen=True)
class Book:
    id: str

    @classmethod
    def of(cls, spec: Spec, root: Path) -> "Book":
        """A loop is its file in its repository, so that no edit and no flag gets it a fresh budget."""
        digest = hashlib.sha256(repr((str(root), spec.source or spec.goal)).encode()).hexdigest()[:6]
        stem = re.sub(r"[^a-z0-9]+", "-", Path(spec.source or "").stem.lower())[:20]
        return cls(
            "-".join(["loop", *(word for word in stem.split("-") if word not in ("", "loop")), digest])
        )

    @property
    def path(self) -> Path:
        return Path(home.run_folder(self.id))

    @property
    def file(self) -> Path:
        return self.path / "state.json"

    def read(self) -> Memory | None:
        try:
            found = json.loads(self.file.read_bytes())
            if (version := found["shearpin-loop"]) != VERSION:
                raise MachineError(
                    f"{self.file} has format {version}, and this reads {VERSION}; upgrade Shearpin"
                )
            return Memory.model_validate(found)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError):
            # Starting afresh in silence would forget the day's spend.
            raise MachineError(
                f"{self.file} is damaged; delete it, and the loop starts again from its first tick by hand"
            ) from None

    def write(self, memory: Memory) -> None:
        write_durably(self.file, json.dumps({"shearpin-loop": VERSION} | memory.model_dump()).encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock goes with the process, however that dies."""
        Path(home.home()).mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Busy(f"{self.id} is already running; `shearpin stop {self.id}` ends it") from None
            yield
        finally:
            os.close(descriptor)
