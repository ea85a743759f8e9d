"""How a Python project starts a tool, and whether it has it: through uv, Poetry, PDM or Pipenv, or by itself."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.core import toml
from shearpin.system.user_files import text_of
from shearpin.toolchains.stack import nearest, present
from shearpin.toolchains.tool import Tool

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt", "requirements-dev.txt")


@dataclass(frozen=True)
class Installer:
    name: str
    lock: str
    add: str | None = None
    setup: str | None = None


INSTALLERS = (
    # `uv run` installs the project's dependencies by itself, and any other that `--with` names.
    Installer("uv", "uv.lock"),
    Installer("poetry", "poetry.lock", "poetry add --group dev", "poetry install"),
    Installer("pdm", "pdm.lock", "pdm add --dev", "pdm sync"),
    Installer("pipenv", "Pipfile.lock", "pipenv install --dev", "pipenv sync --dev"),
)


@dataclass(frozen=True)
class Toolbox:
    folder: Path
    said: str
    """The names and the texts of the project's manifests and settings."""
    installer: Installer | None
    venv: str | None

    @classmethod
    def of(cls, folder: Path, tools: Sequence[Tool]) -> "Toolbox":
        files = project_files(folder, tools)
        said = "\n".join([*files, *(text_of(folder / name) for name in files)])
        locked = (each for each in INSTALLERS if nearest(folder, each.lock))
        configured = (each for each in INSTALLERS if re.search(rf"\[tool\.{each.name}[.\]]", said))
        installer = next(locked, None) or next(configured, None)
        venv = next((name for name in (".venv", "venv") if (folder / name / "bin/python").exists()), None)
        return cls(folder, said, installer, venv)

    @property
    def python(self) -> str:
        if self.installer:
            return f"{self.installer.name} run python"
        return f"{self.venv}/bin/python" if self.venv else "python" if shutil.which("python") else "python3"

    def mentions(self, package: str) -> bool:
        return _names(self.said, package)

    def start(self, program: str, *plugins: str, as_module: bool = False) -> str:
        """`as_module` is for a program that must import from the project's folder."""
        if installer := self.installer:
            lent = [f"--with {p}" for p in (program, *plugins) if not installer.add and not self._requires(p)]
            return " ".join([installer.name, "run", *lent, *(["python -m"] * as_module), program])
        alone = not self.venv and shutil.which(program) and not (as_module and _has(self.python, program))
        return program if alone else f"{self.python} -m {program}"

    def install(self, package: str) -> str | None:
        """The command that installs it, unless it seems to be there."""
        if self.installer:
            add = self.installer.add
            return f"{add} {package}" if add and not self.mentions(package) else None
        if self.venv:
            there = _has(str(self.folder / self.python), package)
        else:
            on_path = shutil.which(package) or _has(self.python, package) or _has("pytest", package)
            there = bool(on_path) or self.mentions(package)
        return None if there else f"{self.python} -m pip install {package}"

    def _requires(self, package: str) -> bool:
        """Whether uv installs it unasked, which it does not for an extra or for a table of settings."""
        try:
            data = toml.loads(text_of(self.folder / "pyproject.toml"))
            required = [
                data.get("project", {}).get("dependencies"),
                data.get("dependency-groups", {}).get("dev"),
                data.get("tool", {}).get("uv", {}).get("dev-dependencies"),
            ]
        except (ValueError, AttributeError, RecursionError):
            return False
        return _names(str(required), package)


def project_files(folder: Path, tools: Sequence[Tool]) -> tuple[str, ...]:
    """The manifests and settings files in the folder that show it to be a Python project."""
    return present(folder, *MANIFESTS, *(name for tool in tools for name in tool.project_markers))


def _names(text: str, package: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9-]){package}(?![a-z0-9])", text, re.IGNORECASE))


def _has(program: str, package: str) -> bool:
    """Whether the Python behind a program has the package, going by the folders around it."""
    if not (path := shutil.which(program)):
        return False
    prefix = Path(os.path.abspath(path)).parents[1]
    # Also where pip installs for a system's Python, and behind pyenv's shims.
    places = [] if (prefix / "pyvenv.cfg").exists() else [prefix / "local", Path.home() / ".local"]
    places += [prefix, *prefix.glob("versions/*")]
    return any(any(place.glob(f"lib/python3*/*-packages/{package.replace('-', '_')}")) for place in places)
