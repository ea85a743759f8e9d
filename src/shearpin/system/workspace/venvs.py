"""This module finds the virtual environments outside the repository that a workspace needs its own copy of."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# These tools keep an environment for each project folder, so in a workspace they would start an
# empty one. Each value has the file that marks a project, then the arguments that make the tool
# print the environment's path.
_MANAGERS = {"poetry": ("poetry.lock", "env", "info", "--path"), "pipenv": ("Pipfile", "--venv")}
# This matches a path in a shell command that starts with `/`, `~/`, `$HOME/` or `../`.
_PATH_WORD = re.compile(r"(?<![\w./-])(?:~|\$HOME|\.\.)?/[^\s'\";|&()<>]+")


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def find_managed(commands: list[str], cwd: Path, env: Mapping[str, str]) -> Path | None:
    """Return the environment that Poetry or Pipenv would use, if the project uses either tool."""
    for name, (marker_file, *arguments) in _MANAGERS.items():
        program = shutil.which(name, path=env.get("PATH"))
        if program and (
            (cwd / marker_file).exists() or any(re.search(rf"\b{name}\s", command) for command in commands)
        ):
            with suppress(OSError, subprocess.SubprocessError):
                process = subprocess.run(
                    [program, *arguments],
                    cwd=cwd,
                    env=env,
                    input="",
                    capture_output=True,
                    text=True,
                    timeout=60,
                )
                venv = Path(process.stdout.strip())
                if is_venv(venv) and venv.is_absolute():
                    return venv
    return None


def list_to_copy(roots: list[str], commands: list[str], cwd: Path, env: Mapping[str, str]) -> list[Path]:
    """Return the environments to copy from outside the repository. `roots` are the paths of the repository's root.

    They are the active environment, which an agent would install into, and any environment in use that
    points into the repository.
    """
    active = [cwd / env[name] for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") if env.get(name)]
    in_use = (venv for venv in _find_in_use(commands, cwd, env) if _leads_into(venv, roots))
    candidates = (Path(os.path.normpath(venv)) for venv in (*filter(is_venv, active), *in_use))
    return [venv for venv in dict.fromkeys(candidates) if not any(map(venv.is_relative_to, roots))]


def _find_in_use(commands: list[str], cwd: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """Yield the environments that are on the PATH or that a command names."""
    words = [word for command in commands for word in _PATH_WORD.findall(command)]
    for word in (*env.get("PATH", "").split(os.pathsep), *words):
        path = Path(os.path.normpath(cwd / os.path.expanduser(word.replace("$HOME", "~"))))
        # The path may be an environment itself, its `bin` folder, or a program in that folder.
        yield from filter(is_venv, (path, *path.parents[:2]))


def _leads_into(venv: Path, roots: list[str]) -> bool:
    """Return True if the environment points into the repository, as an editable install does."""
    for packages in venv.glob("lib/*/site-packages"):
        for pattern in ("*.pth", "*.egg-link", "*editable*.py", "*.dist-info/direct_url.json"):
            for path in packages.glob(pattern):
                with suppress(OSError):
                    if any(os.fsencode(root) in path.read_bytes() for root in roots):
                        return True
    return False
