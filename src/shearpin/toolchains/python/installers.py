"""This module works out how a Python project starts a tool, and whether the project has the tool installed.

A project starts its tools through uv, Poetry, PDM or Pipenv, or else directly.
"""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shearpin.core import toml
from shearpin.system.user_files import read_text_or_empty
from shearpin.toolchains.stack import find_nearest, select_existing
from shearpin.toolchains.tool import Tool

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt", "requirements-dev.txt")


@dataclass(frozen=True)
class PythonInstaller:
    name: str
    lock: str
    add: str | None = None
    """The command that adds a development dependency."""
    setup: str | None = None
    """The command that installs the project's dependencies."""


INSTALLERS = (
    # uv needs no `add` or `setup`, because `uv run` installs the project's dependencies, and any
    # package given by `--with`.
    PythonInstaller("uv", lock="uv.lock"),
    PythonInstaller("poetry", lock="poetry.lock", add="poetry add --group dev", setup="poetry install"),
    PythonInstaller("pdm", lock="pdm.lock", add="pdm add --dev", setup="pdm sync"),
    PythonInstaller("pipenv", lock="Pipfile.lock", add="pipenv install --dev", setup="pipenv sync --dev"),
)


@dataclass(frozen=True)
class PythonProject:
    """This class builds the commands that start and install tools in one Python project."""

    folder: Path
    settings_text: str
    """The names and the texts of the project's manifests and settings, joined so that they can
    be searched for a package.
    """
    installer: PythonInstaller | None
    venv: str | None

    @classmethod
    def read(cls, folder: Path, tools: Sequence[Tool]) -> "PythonProject":
        """Read a project's manifests and settings."""
        files = list_project_files(folder, tools)
        settings_text = "\n".join([*files, *(read_text_or_empty(folder / name) for name in files)])
        locked = (candidate for candidate in INSTALLERS if find_nearest(folder, candidate.lock))
        configured = (
            candidate
            for candidate in INSTALLERS
            if re.search(rf"\[tool\.{candidate.name}[.\]]", settings_text)
        )
        installer = next(locked, None) or next(configured, None)
        venv = next((name for name in (".venv", "venv") if (folder / name / "bin/python").exists()), None)
        return cls(folder, settings_text, installer, venv)

    @property
    def python(self) -> str:
        if self.installer:
            return f"{self.installer.name} run python"
        if self.venv:
            return f"{self.venv}/bin/python"
        if shutil.which("python"):
            return "python"
        return "python3"

    @property
    def lacks_its_installer(self) -> bool:
        return self.installer is not None and not shutil.which(self.installer.name)

    def can_start_directly(self, package: str) -> bool:
        """Return True if a tool is in the project's virtual environment or, without one, on this machine."""
        if self.venv:
            return _has_package(str(self.folder / self.python), package)
        return bool(shutil.which(package)) or _has_package(self.python, package)

    def mentions(self, package: str) -> bool:
        return _mentions_package(self.settings_text, package)

    def uses(self, package: str) -> bool:
        """Return True if the project's settings name a tool, and the tool can be started without a download."""
        if not self.mentions(package):
            return False
        if self.installer:
            return bool(self.installer.add) or self._is_required(package)
        return self.can_start_directly(package)

    def build_start_command(self, program: str, *plugins: str, as_module: bool = False) -> str:
        """Return the command that starts a program. Pass `as_module` if it must import from the project's folder."""
        if self.installer:
            words = [self.installer.name, "run"]
            # Only uv has no `add` command. Have it fetch any package that the project does not depend on.
            if not self.installer.add:
                words += [
                    f"--with {package}" for package in (program, *plugins) if not self._is_required(package)
                ]
            if as_module:
                words.append("python -m")
            return " ".join([*words, program])
        if self.venv or not shutil.which(program) or (as_module and _has_package(self.python, program)):
            return f"{self.python} -m {program}"
        return program

    def build_install_command(self, package: str) -> str | None:
        """Return the command that installs a package, or None if the package seems to be installed."""
        if self.installer:
            if self.installer.add and not self.mentions(package):
                return f"{self.installer.add} {package}"
            return None
        if self.venv:
            is_installed = _has_package(str(self.folder / self.python), package)
        else:
            # Also look in the Python that `pytest` belongs to, since it may differ from the default Python.
            is_available = (
                shutil.which(package) or _has_package(self.python, package) or _has_package("pytest", package)
            )
            is_installed = bool(is_available) or self.mentions(package)
        if is_installed:
            return None
        return f"{self.python} -m pip install {package}"

    def _is_required(self, package: str) -> bool:
        """Return True if the package is a dependency that uv installs by default.

        An extra or a tool's settings do not count.
        """
        try:
            data = toml.loads(read_text_or_empty(self.folder / "pyproject.toml"))
            required = [
                data.get("project", {}).get("dependencies"),
                data.get("dependency-groups", {}).get("dev"),
                data.get("tool", {}).get("uv", {}).get("dev-dependencies"),
            ]
        except (ValueError, AttributeError, RecursionError):
            return False
        return _mentions_package(str(required), package)


def list_project_files(folder: Path, tools: Sequence[Tool]) -> tuple[str, ...]:
    """Return the manifests and settings files in the folder that show it to be a Python project."""
    return select_existing(folder, *MANIFESTS, *(name for tool in tools for name in tool.project_markers))


def _mentions_package(text: str, package: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9-]){package}(?![a-z0-9])", text, re.IGNORECASE))


def _has_package(program: str, package: str) -> bool:
    """Return True if the package is installed for the Python that runs `program`.

    No process is started. The package is looked for in the `lib` folders near the program.
    """
    path = shutil.which(program)
    if not path:
        return False
    prefix = Path(os.path.abspath(path)).parents[1]
    # Also look under `versions`, where pyenv keeps the installations behind its shims.
    prefixes = [prefix, *prefix.glob("versions/*")]
    if not (prefix / "pyvenv.cfg").exists():
        # This is not a virtual environment, so also look where pip installs packages for a system's Python.
        prefixes += [prefix / "local", Path.home() / ".local"]
    return any(
        any(candidate.glob(f"lib/python3*/*-packages/{package.replace('-', '_')}")) for candidate in prefixes
    )
