"""This module sorts the ignored files that a checkout gets from the user into build outputs and environment.

An output left by the user's own earlier build would hide a turn that broke the build step. So the likely
outputs are removed from a fresh checkout: the files that the baseline's checks overwrote, and the files in
folders such as `dist`. If a check then fails, the baseline is run without those files too. From then on, only
the files that the baseline's checks recreated count as outputs.
"""

import filecmp
import os
from pathlib import Path

from shearpin.judging.verdict_store import VerdictStore
from shearpin.system.workspace.workspace import Workspace

OUTPUT_FOLDERS = {"dist", "build", "_build", "out", "target", "generated", "gen", ".next", ".svelte-kit"}
# A database is never treated as an output. A test would recreate it, but empty, and so without the user's data.
# The endings `-wal` and `-shm` belong to SQLite's companion files.
_DATABASES = (".db", ".sqlite", ".sqlite3", ".duckdb", "-wal", "-shm")


class UserOutputs:
    def __init__(self, workspace: Workspace, verdict_store: VerdictStore) -> None:
        self._workspace, self._verdict_store = workspace, verdict_store
        self.proven_outputs: set[str] | None = None
        """The removed files that the baseline's checks made again, or None until that has been tried."""

    def read_write_times(self) -> dict[str, int]:
        """Return when each of the checkout's ignored files was last written."""
        root = self._workspace.root
        return {path: (root / path).lstat().st_mtime_ns for path in self._workspace.checkout.list_outputs()}

    def note_rewritten(self, earlier_times: dict[str, int]) -> None:
        """Record which ignored files have been written since `read_write_times` gave `earlier_times`."""
        if not earlier_times:
            return
        times = self.read_write_times()
        self._verdict_store.save_rewritten(
            [path for path in earlier_times if times.get(path) != earlier_times[path]]
        )

    def remove(self) -> set[str]:
        """Remove the outputs from a new checkout, and return their paths.

        Until `record_recreated` has been called, the likely outputs are removed. After that, the proven outputs are.
        """
        paths = self._find_likely_outputs() if self.proven_outputs is None else self.proven_outputs
        self._workspace.checkout.discard(sorted(paths))
        return paths

    def record_recreated(self, removed: set[str], needs_same_content: bool) -> None:
        """Record which of the `removed` files were recreated. Call this after the baseline has run without them.

        With `needs_same_content`, a file counts only if it has the same content as the user's file.
        """
        remade = {path for path in removed if os.path.lexists(self._workspace.root / path)}
        self.proven_outputs = {
            path for path in remade if not needs_same_content or self._equals_user_file(path)
        }

    def _find_likely_outputs(self) -> set[str]:
        rewritten, likely = self._verdict_store.read_rewritten(), set()
        for path in self._workspace.checkout.list_outputs():
            # The user asks for a carried file to be copied, by naming it in the spec's `carry`.
            is_carried = any(map(Path(path).is_relative_to, self._workspace.carried))
            is_environment = (
                is_carried or path.endswith(_DATABASES) or os.path.basename(path).startswith(".env")
            )
            if not is_environment and (
                path in rewritten or OUTPUT_FOLDERS.intersection(path.split("/")[:-1])
            ):
                likely.add(path)
        return likely

    def _equals_user_file(self, path: str) -> bool:
        copy, original = self._workspace.root / path, self._workspace.origin / path
        return copy.is_file() and original.is_file() and filecmp.cmp(copy, original, shallow=False)
