"""A standing loop's folder: its memory on the disk, and the lock that lets one process at a time tick."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.standing.state import LoopState
from shearpin.system import folders, home, versioned_records
from shearpin.system.files import write_durably

VERSION = 1


class LoopBusy(UsageError):
    pass


@dataclass(frozen=True)
class LoopStore:
    id: str

    @classmethod
    def of(cls, spec: Spec, root: Path) -> "LoopStore":
        """A loop is its file in its repository, so that no edit and no flag gets it a fresh budget."""
        mark = digest(repr((str(root), spec.source or spec.goal)), 6)
        stem = re.sub(r"[^a-z0-9]+", "-", Path(spec.source or "").stem.lower())[:20]
        return cls("-".join(["loop", *(word for word in stem.split("-") if word not in ("", "loop")), mark]))

    @property
    def path(self) -> Path:
        return Path(home.run_folder(self.id))

    @property
    def file(self) -> Path:
        return self.path / "state.json"

    def read(self) -> LoopState | None:
        try:
            data = self.file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        # Starting afresh in silence would forget the day's spend.
        remedy = "delete it, and the loop starts again from its first tick by hand"
        return versioned_records.load(LoopState, data, "loop", VERSION, self.file, remedy)

    def write(self, memory: LoopState) -> None:
        write_durably(self.file, versioned_records.dump(memory, "loop", VERSION))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with folders.lock(self.path, wait=False) as held:
            if not held:
                raise LoopBusy(f"{self.id} is already running; `shearpin stop {self.id}` ends it")
            yield
