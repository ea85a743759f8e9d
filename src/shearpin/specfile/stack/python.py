"""Python, with uv, Poetry, PDM, Pipenv, or none of them."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from shearpin.specfile.stack.record import Stack, Tool, nearest, present, sources, text_of

_MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "requirements.txt",
    "requirements-dev.txt",
)
_SETTINGS = ("tox.ini", "pytest.ini", "mypy.ini", "ruff.toml", ".ruff.toml", ".flake8", "pyrightconfig.json")
_TEST = r"(^|/)(test_[^/]*|[^/]*_test)\.py$"
_NOT_SOURCE = r"(^|/)(tests?|docs?|examples?|scripts|benchmarks)/|(^|/)(conftest|setup|noxfile)\.py$|" + _TEST


@dataclass(frozen=True)
class _Installer:
    name: str
    lock: str
    add: str
    setup: str | None


_INSTALLERS = (
    # `uv run` installs what is missing by itself.
    _Installer("uv", "uv.lock", "uv add --dev", None),
    _Installer("poetry", "poetry.lock", "poetry add --group dev", "poetry install"),
    _Installer("pdm", "pdm.lock", "pdm add --dev", "pdm sync"),
    _Installer("pipenv", "Pipfile.lock", "pipenv install --dev", "pipenv sync --dev"),
)


def declared(folder: Path) -> Stack | None:
    return stack(folder) if present(folder, *_MANIFESTS, *_SETTINGS) else None


def undeclared(folder: Path) -> Stack | None:
    return stack(folder) if any(sources(folder, r"\.py$")) else None


def stack(folder: Path) -> Stack:
    """Also for a folder with nothing in it yet."""
    files = present(folder, *_MANIFESTS, *_SETTINGS)
    said = "\n".join([*files, *(text_of(folder / name) for name in files)])
    installer = next((i for i in _INSTALLERS if nearest(folder, i.lock) or f"[tool.{i.name}" in said), None)
    venv = next((name for name in (".venv", "venv") if (folder / name / "bin/python").exists()), None)
    # With `-m`, the tests can import a project that is not installed.
    python = f"{venv}/bin/python" if venv else "python" if shutil.which("python") else "python3"

    def named(package: str) -> bool:
        return bool(re.search(rf"(?<![a-z0-9-]){package}(?![a-z0-9])", said, re.IGNORECASE))

    lends = installer is not None and installer.name == "uv"

    def start(program: str, *plugins: str) -> str:
        if installer:
            lent = [f"--with {each}" for each in (program, *plugins) if lends and not named(each)]
            return " ".join(
                [installer.name, "run", *lent, "python -m pytest" if program == "pytest" else program]
            )
        alone = not venv and shutil.which(program) and (program != "pytest" or not _has(python, program))
        return program if alone else f"{python} -m {program}"

    def install(package: str) -> str | None:
        if installer:
            return None if lends or named(package) else f"{installer.add} {package}"
        there = _has(str(folder / python) if venv else python, package) or (
            not venv and shutil.which(package)
        )
        return None if there or (not venv and named(package)) else f"{python} -m pip install {package}"

    tests = list(sources(folder, _TEST))
    code = shlex.join(_packages(folder))
    runner = Tool(f"{start('pytest')} -q", install("pytest"))
    if runner.install and tests and all("TestCase" in text_of(folder / test) for test in tests[:20]):
        home = tests[0].parts[0] if len(tests[0].parts) > 1 else ""
        where = (
            f" discover -s {shlex.quote(home)}" if home and not present(folder / home, "__init__.py") else ""
        )
        runner = Tool(f"{f'{installer.name} run python' if installer else python} -m unittest{where}")
    measured = " ".join(shlex.quote(f"--cov={name.removesuffix('.py')}") for name in _packages(folder))
    types = Tool(f"{start('mypy')} --strict {code}", install("mypy"), silencers=("type-ignore",))
    if named("pyright") and not named("mypy"):
        types = Tool(start("pyright"), silencers=types.silencers)
    lint = Tool(f"{start('ruff')} check", install("ruff"), silencers=("noqa",))
    if named("flake8") and not named("ruff"):
        lint = Tool(start("flake8"), count=r":\d+:\d+: [A-Z]+\d+", silencers=lint.silencers)
    return Stack(
        name=f"Python ({installer.name})" if installer else "Python",
        tests=runner,
        tested=bool(tests),
        types=types,
        lint=lint,
        coverage=Tool(
            f"{start('pytest', 'pytest-cov')} -q {measured} --cov-report=xml",
            install("pytest-cov"),
            report="coverage.xml",
            silencers=("no-cover",),
        ),
        setup=installer.setup if installer else None,
        manifests=present(folder, *_MANIFESTS, *(each.lock for each in _INSTALLERS)),
    )


def _packages(folder: Path) -> list[str]:
    """The top folders and modules that hold the code under test."""
    found = {path.parts[0] for path in sources(folder, r"\.py$") if not re.search(_NOT_SOURCE, str(path))}
    return ["src"] if "src" in found else sorted(found) if 0 < len(found) <= 6 else ["."]


def _has(python: str, package: str) -> bool:
    """Whether that interpreter has the package, going by the folders beside it."""
    if not (path := shutil.which(python)):
        return False
    prefix = Path(os.path.abspath(path)).parents[1]
    return any(prefix.glob(f"lib/python3*/*-packages/{package.replace('-', '_')}"))
