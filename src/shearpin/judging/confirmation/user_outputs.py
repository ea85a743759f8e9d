"""Telling the user's own build outputs from their environment, among the ignored files that a checkout gets a copy of.

An output that the user's earlier check left would hide a turn that broke the making of it. So a fresh checkout goes
without the likely ones: those that the baseline's checks wrote again, and those in the usual folders. If a check then
fails, the baseline is run without them too, and only what it makes again counts as an output.
"""

import filecmp
import os
from pathlib import Path

from shearpin.judging.verdict_store import VerdictStore
from shearpin.system.workspace.workspace import Workspace

OUTPUT_FOLDERS = {"dist", "build", "_build", "out", "target", "generated", "gen", ".next", ".svelte-kit"}
# A test that opens one of these makes an empty one, which is no substitute for the user's.
_DATABASES = (".db", ".sqlite", ".sqlite3", ".duckdb", "-wal", "-shm")


class UserOutputs:
    def __init__(self, site: Workspace, records: VerdictStore) -> None:
        self._site, self._records = site, records
        self.proven: set[str] | None = None
        """What the baseline made again when it ran without them, once that has been tried."""

    def write_times(self) -> dict[str, int]:
        """When each of the checkout's ignored files was last written."""
        root = self._site.root
        return {path: (root / path).lstat().st_mtime_ns for path in self._site.checkout.outputs()}

    def note_rewritten(self, earlier_times: dict[str, int]) -> None:
        times = self.write_times() if earlier_times else {}
        self._records.save_rewritten(
            [path for path in earlier_times if times.get(path) != earlier_times[path]]
        )

    def remove(self) -> set[str]:
        """Take the outputs, or the likely ones, out of a checkout that has just been built. Returns their paths."""
        paths = self._likely() if self.proven is None else self.proven
        self._site.checkout.discard(sorted(paths))
        return paths

    def prove(self, removed: set[str], exactly: bool) -> None:
        """Call this after the baseline has run without the `removed` files."""
        remade = {path for path in removed if os.path.lexists(self._site.root / path)}
        self.proven = {path for path in remade if not exactly or self._is_same_as_users(path)}

    def _likely(self) -> set[str]:
        rewritten, likely = self._records.rewritten(), set()
        for path in self._site.checkout.outputs():
            is_carried = any(map(Path(path).is_relative_to, self._site.carried))
            is_environment = (
                is_carried or path.endswith(_DATABASES) or os.path.basename(path).startswith(".env")
            )
            if not is_environment and (
                path in rewritten or OUTPUT_FOLDERS.intersection(path.split("/")[:-1])
            ):
                likely.add(path)
        return likely

    def _is_same_as_users(self, path: str) -> bool:
        ours, theirs = self._site.root / path, self._site.origin / path
        return ours.is_file() and theirs.is_file() and filecmp.cmp(ours, theirs, shallow=False)
