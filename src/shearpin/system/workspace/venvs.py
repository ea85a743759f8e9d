"""Virtual environments outside the tree that a checkout needs its own copy of."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# These keep an environment for each project folder, so in a checkout they would start an empty one.
_MANAGERS = {"poetry": ("poetry.lock", "env", "info", "--path"), "pipenv": ("Pipfile", "--venv")}
_PATH_WORD = re.compile(r"(?<![\w./-])(?:~|\$HOME|\.\.)?/[^\s'\";|&()<>]+")


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def managed(commands: list[str], cwd: Path, env: Mapping[str, str]) -> Path | None:
    """The environment that Poetry or Pipenv would use, in a project that uses one of them."""
    for name, (sign, *question) in _MANAGERS.items():
        program = shutil.which(name, path=env.get("PATH"))
        if program and ((cwd / sign).exists() or any(re.search(rf"\b{name}\s", each) for each in commands)):
            with suppress(OSError, subprocess.SubprocessError):
                answer = subprocess.run(
                    [program, *question],
                    cwd=cwd,
                    env=env,
                    input="",
                    capture_output=True,
                    text=True,
                    timeout=60,
                )
                if is_venv(found := Path(answer.stdout.strip())) and found.is_absolute():
                    return found
    return None


def to_copy(roots: list[str], commands: list[str], cwd: Path, env: Mapping[str, str]) -> list[Path]:
    """The active environment, which an agent would install into, and any in use that leads into the tree."""
    active = [cwd / env[name] for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") if env.get(name)]
    in_use = (venv for venv in _in_use(commands, cwd, env) if _leads_into(venv, roots))
    found = (Path(os.path.normpath(venv)) for venv in (*filter(is_venv, active), *in_use))
    return [venv for venv in dict.fromkeys(found) if not any(map(venv.is_relative_to, roots))]


def _in_use(commands: list[str], cwd: Path, env: Mapping[str, str]) -> Iterator[Path]:
    words = [word for command in commands for word in _PATH_WORD.findall(command)]
    for word in (*env.get("PATH", "").split(os.pathsep), *words):
        path = Path(os.path.normpath(cwd / os.path.expanduser(word.replace("$HOME", "~"))))
        yield from filter(is_venv, (path, *path.parents[:2]))


def _leads_into(venv: Path, roots: list[str]) -> bool:
    for packages in venv.glob("lib/*/site-packages"):
        for pattern in ("*.pth", "*.egg-link", "*editable*.py", "*.dist-info/direct_url.json"):
            for path in packages.glob(pattern):
                with suppress(OSError):
                    if any(os.fsencode(root) in path.read_bytes() for root in roots):
                        return True
    return False
