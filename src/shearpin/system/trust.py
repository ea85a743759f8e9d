"""mise and direnv trust a project by its path. A copy is trusted if, and only if, the user's checkout is."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from shearpin.core import toml
from shearpin.system.user_files import text_of


def trusted_by(root: Path, cwd: Path, env: Mapping[str, str]) -> list[str]:
    """The names of the tools that trust the user's checkout."""
    folders = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root)]
    found = []
    status = _ask(["mise", "trust", "--show"], cwd, env)
    if ": trusted" in status and ": untrusted" not in status:
        found.append("mise")
    # Older releases of direnv print `true`, and newer ones 0.
    if any((folder / ".envrc").exists() for folder in folders) and re.search(
        r"Found RC allowed (true|0)", _ask(["direnv", "status"], cwd, env)
    ):
        found.append("direnv")
    return found


def variables(tools: Collection[str], env: Mapping[str, str], root: Path, area: Path) -> dict[str, str]:
    """What to add to the variables of the workspace at `root`."""
    added = {}
    if "mise" in tools:
        paths = filter(None, [env.get("MISE_TRUSTED_CONFIG_PATHS"), str(root)])
        added["MISE_TRUSTED_CONFIG_PATHS"] = os.pathsep.join(paths)
    if "direnv" in tools:
        added["DIRENV_CONFIG"] = str(area / "direnv")
    return added


def write_settings(tools: Collection[str], env: Mapping[str, str], root: Path, area: Path) -> None:
    """Give direnv the user's own settings, with the workspace added to the folders that it trusts."""
    if "direnv" not in tools:
        return
    # It is imported here because few projects need it, and every run would wait for it.
    import tomlkit

    config = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    theirs, ours = Path(env.get("DIRENV_CONFIG") or config / "direnv"), area / "direnv"
    ours.mkdir()
    for name in ("direnvrc", "lib"):
        (ours / name).symlink_to(theirs / name)
    settings = toml.loads(text_of(theirs / "direnv.toml"))
    settings.setdefault("whitelist", {}).setdefault("prefix", []).append(str(root))
    (ours / "direnv.toml").write_text(tomlkit.dumps(settings))


def _ask(argv: list[str], cwd: Path, env: Mapping[str, str]) -> str:
    if shutil.which(argv[0], path=env.get("PATH")):
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(
                argv, cwd=cwd, env=env, input="", capture_output=True, errors="replace", timeout=60
            ).stdout
    return ""
