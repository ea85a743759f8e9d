"""This module detects a .NET project, and suggests the command that tests it."""

import shlex
from pathlib import Path

from shearpin.toolchains.stack import Stack, SuggestedCheck, find_sources


def find(folder: Path) -> Stack | None:
    projects = [
        path.name for pattern in ("*.sln", "*.slnx", "*.csproj") for path in sorted(folder.glob(pattern))
    ]
    if not projects:
        return None
    command = "dotnet test"
    # dotnet refuses to choose among several projects or solutions.
    if len(projects) > 1:
        command += f" {shlex.quote(projects[0])}"
    return Stack(
        name="C#",
        tests=SuggestedCheck(command),
        has_tests=any(find_sources(folder, r"Tests?(/.*)?\.cs$")),
        manifests=tuple(projects),
    )
