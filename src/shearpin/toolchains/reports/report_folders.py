"""This module lists the folders in which a shim had its tool write reports. Each run of the tool has one.

A shim is a shell script that wraps a tool during a check.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shearpin.system.files import read_untrusted
from shearpin.toolchains.output.project_paths import PathResolver
from shearpin.toolchains.reports.report_files import MAX_REPORTS

_MAX_NOTE_BYTES = 16 << 20


@dataclass(frozen=True)
class ReportFolder:
    path: Path
    resolver: PathResolver
    """The resolver starts from the folder in which the tool ran."""

    def list_reports(self, pattern: str) -> list[Path]:
        return sorted(self.path.glob(pattern))[:MAX_REPORTS]

    def read_note(self, name: str) -> str:
        """Return a file that the shim wrote beside the reports, or an empty string if there is none."""
        return _read_text(self.path / name)


def list_report_folders(side_file_folder: Path, tool: str, resolver: PathResolver) -> Iterator[ReportFolder]:
    """Yield the folders of a tool's runs, oldest first. `make_report_folder` in shim_prelude.sh makes them."""
    for path in sorted(side_file_folder.glob(f"*.{tool}"))[:MAX_REPORTS]:
        if cwd := _read_text(path / "cwd").removesuffix("\n"):
            yield ReportFolder(path, resolver.with_cwd(cwd))


def _read_text(path: Path) -> str:
    return (read_untrusted(path, _MAX_NOTE_BYTES) or b"").decode(errors="replace")
