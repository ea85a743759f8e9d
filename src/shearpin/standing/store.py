"""This module manages a standing loop's folder, with its saved state and the lock that lets only one process tick.

A tick is one round of a standing loop.
"""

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
    """Another process is already running this loop."""


@dataclass(frozen=True)
class LoopStore:
    id: str

    @classmethod
    def for_spec(cls, spec: Spec, root: Path) -> "LoopStore":
        """Return the store of a spec's loop. Its id looks like `loop-nightly-1a2b3c`.

        The id depends only on the repository and the path of the spec's file, so that no edit and no flag
        gives the loop a fresh daily budget.
        """
        suffix = digest(repr((str(root), spec.source or spec.goal)), length=6)
        stem = re.sub(r"[^a-z0-9]+", "-", Path(spec.source or "").stem.lower())[:20]
        words = [word for word in stem.split("-") if word not in ("", "loop")]
        return cls("-".join(["loop", *words, suffix]))

    @property
    def path(self) -> Path:
        return Path(home.locate_run_folder(self.id))

    @property
    def file(self) -> Path:
        return self.path / "state.json"

    def read(self) -> LoopState | None:
        try:
            data = self.file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        # A damaged file is an error, because silently starting afresh would forget the day's spend.
        remedy = "delete it, and the loop starts again from its first tick by hand"
        return versioned_records.load(LoopState, data, "loop", VERSION, self.file, remedy)

    def write(self, state: LoopState) -> None:
        write_durably(self.file, versioned_records.dump(state, "loop", VERSION))

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        with folders.lock(self.path, wait=False) as got_lock:
            if not got_lock:
                raise LoopBusy(f"{self.id} is already running; `shearpin stop {self.id}` ends it")
            yield
