"""mise and direnv trust a folder by its path. Its copy is trusted if, and only if, the user's own folder is."""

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
from shearpin.system.user_files import text_of

_MOST_FOLDERS = 50
_MISE_FILE = re.compile(r"(.*?/)??(\.config/)?\.?mise(\.[\w.]*toml|/.*\.toml)")


@dataclass(frozen=True)
class ToolTrust:
    """The folders that each tool trusts, from the root of the repository."""

    mise: Sequence[str] = ()
    direnv: Sequence[str] = ()


def find(repo: Repository, ignored: Sequence[str], env: Mapping[str, str]) -> ToolTrust:
    has_mise, has_direnv = (shutil.which(name, path=env.get("PATH")) for name in ("mise", "direnv"))
    if not has_mise and not has_direnv:
        return ToolTrust()
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", "*mise*.toml", "*.envrc")
    files = [*repo.git.fields(*listing), *ignored]
    mise = {found[1] or "" for found in map(_MISE_FILE.fullmatch, files) if found and has_mise}
    direnv = {
        posixpath.dirname(path) for path in files if posixpath.basename(path) == ".envrc" and has_direnv
    }
    return ToolTrust(
        mise=[folder for folder in sorted(mise)[:_MOST_FOLDERS] if _mise_trusts(repo.root / folder, env)],
        direnv=[
            folder for folder in sorted(direnv)[:_MOST_FOLDERS] if _direnv_trusts(repo.root / folder, env)
        ],
    )


def variables(trust: ToolTrust, env: Mapping[str, str], root: Path, area: Path) -> dict[str, str]:
    """What to add to the variables of the workspace at `root`."""
    added = {}
    if trust.mise:
        paths = [env.get("MISE_TRUSTED_CONFIG_PATHS"), *(str(root / folder) for folder in trust.mise)]
        added["MISE_TRUSTED_CONFIG_PATHS"] = os.pathsep.join(filter(None, paths))
    if trust.direnv:
        added["DIRENV_CONFIG"] = str(area / "direnv")
    return added


def write_settings(trust: ToolTrust, env: Mapping[str, str], root: Path, area: Path) -> None:
    """Give direnv the user's own settings, with the workspace's files added to those that it trusts."""
    if not trust.direnv:
        return
    # It is imported here because few projects need it, and every run would wait for it.
    import tomlkit

    config = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    theirs, ours = Path(env.get("DIRENV_CONFIG") or config / "direnv"), area / "direnv"
    ours.mkdir()
    for name in ("direnvrc", "lib"):
        (ours / name).symlink_to(theirs / name)
    settings = toml.loads(text_of(theirs / "direnv.toml"))
    exact = settings.setdefault("whitelist", {}).setdefault("exact", [])
    exact += (str(root / folder / ".envrc") for folder in trust.direnv)
    (ours / "direnv.toml").write_text(tomlkit.dumps(settings))


def _mise_trusts(folder: Path, env: Mapping[str, str]) -> bool:
    status = _ask(["mise", "trust", "--show"], folder, env)
    return ": trusted" in status and ": untrusted" not in status


def _direnv_trusts(folder: Path, env: Mapping[str, str]) -> bool:
    # Older releases of direnv print `true`, and newer ones 0.
    return bool(re.search(r"Found RC allowed (true|0)", _ask(["direnv", "status"], folder, env)))


def _ask(argv: list[str], cwd: Path, env: Mapping[str, str]) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(
            argv, cwd=cwd, env=env, input="", capture_output=True, errors="replace", timeout=60
        )
        return answer.stdout
    return ""
