"""This module makes mise and direnv trust a workspace's folder if, and only if, they trust the user's folder.

Both tools trust a folder by its path, so they would not trust a copy.
"""

import os
import posixpath
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core import toml
from shearpin.system.git.repository import Repository
from shearpin.system.user_files import read_text_or_empty

_MAX_FOLDERS = 50
# This matches a settings file of mise, such as `mise.toml`, `app/.mise.local.toml` or `.config/mise/config.toml`.
# The first group is the folder that the file applies to.
_MISE_FILE = re.compile(r"(.*?/)??(\.config/)?\.?mise(\.[\w.]*toml|/.*\.toml)")


@dataclass(frozen=True)
class ToolTrust:
    """The folders that each tool trusts, relative to the root of the repository."""

    mise: Sequence[str] = ()
    direnv: Sequence[str] = ()


def find(repo: Repository, ignored: Sequence[str], env: Mapping[str, str]) -> ToolTrust:
    """Ask each tool which of the user's folders it trusts. `ignored` lists the git-ignored paths."""
    has_mise, has_direnv = (shutil.which(name, path=env.get("PATH")) for name in ("mise", "direnv"))
    if not has_mise and not has_direnv:
        return ToolTrust()
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*mise*.toml", "*.envrc")
    files = [*repo.git.read_fields(*listing), *ignored]
    mise_folders = {match[1] or "" for match in map(_MISE_FILE.fullmatch, files) if match and has_mise}
    direnv_folders = {
        posixpath.dirname(path) for path in files if posixpath.basename(path) == ".envrc" and has_direnv
    }
    return ToolTrust(
        mise=[
            folder
            for folder in sorted(mise_folders)[:_MAX_FOLDERS]
            if _is_trusted_by_mise(repo.root / folder, env)
        ],
        direnv=[
            folder
            for folder in sorted(direnv_folders)[:_MAX_FOLDERS]
            if _is_trusted_by_direnv(repo.root / folder, env)
        ],
    )


def build_variables(
    trust: ToolTrust, env: Mapping[str, str], root: Path, workspace_dir: Path
) -> dict[str, str]:
    """Return the variables to add for the workspace whose checkout is at `root`."""
    added = {}
    if trust.mise:
        paths = [env.get("MISE_TRUSTED_CONFIG_PATHS"), *(str(root / folder) for folder in trust.mise)]
        added["MISE_TRUSTED_CONFIG_PATHS"] = os.pathsep.join(filter(None, paths))
    if trust.direnv:
        added["DIRENV_CONFIG"] = str(workspace_dir / "direnv")
    return added


def write_settings(trust: ToolTrust, env: Mapping[str, str], root: Path, workspace_dir: Path) -> None:
    """Give direnv the user's own settings, with the workspace's files added to those that it trusts."""
    if not trust.direnv:
        return
    # tomlkit is imported here because few projects need it, and otherwise every run would wait for it.
    import tomlkit

    config = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    user_folder, workspace_folder = (
        Path(env.get("DIRENV_CONFIG") or config / "direnv"),
        workspace_dir / "direnv",
    )
    workspace_folder.mkdir()
    for name in ("direnvrc", "lib"):
        (workspace_folder / name).symlink_to(user_folder / name)
    settings = toml.loads(read_text_or_empty(user_folder / "direnv.toml"))
    exact = settings.setdefault("whitelist", {}).setdefault("exact", [])
    exact += (str(root / folder / ".envrc") for folder in trust.direnv)
    (workspace_folder / "direnv.toml").write_text(tomlkit.dumps(settings))


def _is_trusted_by_mise(folder: Path, env: Mapping[str, str]) -> bool:
    status = _run_tool(["mise", "trust", "--show"], folder, env)
    return ": trusted" in status and ": untrusted" not in status


def _is_trusted_by_direnv(folder: Path, env: Mapping[str, str]) -> bool:
    # Older releases of direnv print `true`, and newer ones 0.
    return bool(re.search(r"Found RC allowed (true|0)", _run_tool(["direnv", "status"], folder, env)))


def _run_tool(argv: list[str], cwd: Path, env: Mapping[str, str]) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        process = subprocess.run(
            argv, cwd=cwd, env=env, input="", capture_output=True, errors="replace", timeout=60
        )
        return process.stdout
    return ""
