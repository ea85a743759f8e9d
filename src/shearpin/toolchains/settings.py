"""Where each tool finds its settings, and reading one tool's part of a shared file."""

import configparser
import json
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from shearpin.core import jsonc, toml

Keys = tuple[str, ...]
"""The way to a table in a file. Empty for the whole file."""

# `NAME`, in any folder, or `NAME:KEY/KEY` for a part of it. A `*` in a key matches several.
_COVERAGE = (
    ".coveragerc .coveragerc.toml pyproject.toml:tool/coverage setup.cfg:coverage:* tox.ini:coverage:*"
)
_CARGO = (
    ".cargo/config .cargo/config.toml .config/nextest.toml clippy.toml .clippy.toml rustfmt.toml "
    ".rustfmt.toml Cargo.toml:test Cargo.toml:lints Cargo.toml:workspace/lints "
    "Cargo.toml:workspace/default-members "
    "Cargo.toml:workspace/exclude Cargo.toml:package/autotests Cargo.toml:lib/test Cargo.toml:lib/doctest "
    "Cargo.toml:lib/harness Cargo.toml:profile/test Cargo.toml:profile/dev"
)
_PLACES = {
    "pytest": "pytest.ini .pytest.ini pytest.toml .pytest.toml pyproject.toml:tool/pytest "
    "setup.cfg:tool:pytest tox.ini:pytest",
    "coverage": _COVERAGE,
    "mypy": "mypy.ini .mypy.ini pyproject.toml:tool/mypy setup.cfg:mypy*",
    "pyright": "pyrightconfig.json pyproject.toml:tool/pyright pyproject.toml:tool/basedpyright",
    "ruff": "ruff.toml .ruff.toml .ignore .gitignore pyproject.toml:tool/ruff",
    "flake8": ".flake8 setup.cfg:flake8 tox.ini:flake8",
    "pylint": ".pylintrc pylintrc pylintrc.toml pyproject.toml:tool/pylint setup.cfg:pylint*",
    "black": "pyproject.toml:tool/black",
    "isort": ".isort.cfg pyproject.toml:tool/isort setup.cfg:isort",
    "tox": "tox.ini tox.toml pyproject.toml:tool/tox setup.cfg:tox* setup.cfg:testenv*",
    "nox": "noxfile.py",
    "hatch": "hatch.toml pyproject.toml:tool/hatch/envs",
    "pdm": "pyproject.toml:tool/pdm/scripts",
    "poe": "pyproject.toml:tool/poe",
    "pre-commit": ".pre-commit-config.yaml",
    "just": "justfile Justfile .justfile",
    "task": "Taskfile.y*ml taskfile.y*ml",
    "npm": ".npmrc",
    "tsc": "tsconfig*.json jsconfig*.json",
    "eslint": "eslint.config.* .eslintrc* .eslintignore eslint-suppressions.json package.json:eslint*",
    "prettier": ".prettierrc* .prettierignore prettier.config.* package.json:prettier",
    "biome": "biome.json biome.jsonc",
    "vitest": "vitest.config.* vitest.workspace.* vite.config.*",
    "jest": "jest.config.* babel.config.* .babelrc* package.json:jest",
    "mocha": ".mocharc* package.json:mocha",
    "c8": ".c8rc* .nycrc* package.json:c8 package.json:nyc",
    "nyc": ".nycrc* nyc.config.* package.json:nyc",
    "playwright": "playwright.config.*",
    "cargo": _CARGO,
    "go": "go.work",
    "golangci-lint": ".golangci.*",
    "rspec": ".rspec",
    "rubocop": ".rubocop*.yml",
    "rake": "Rakefile",
    "phpunit": "phpunit.xml*",
    "shellcheck": ".shellcheckrc",
}
ALIASES = {"py.test": "pytest", "vue-tsc": "tsc", "tsgo": "tsc", "basedpyright": "pyright", "dmypy": "mypy"}
_MODULES = ("pytest", "unittest", "coverage", "mypy", "pyright", "ruff", "flake8", "pylint", "black")
"""`python -m NAME` runs a file of that name in the project, if there is one."""
TOOLS = frozenset({*_PLACES, "unittest"})


def parts(path: str, tools: Iterable[str]) -> Iterator[Keys]:
    """The parts of this file that the tools would load as settings, or run in their own place."""
    for tool in tools:
        if tool in _MODULES and re.search(rf"(^|^src/)(_?{tool}(\.py$|/)|(site|user)customize\.py$)", path):
            yield ()
        for place in _PLACES.get(tool, "").split():
            name, _, keys = place.partition(":")
            if fnmatchcase("/".join(path.split("/")[-1 - name.count("/") :]), name):
                yield tuple(keys.split("/")) if keys else ()


def part(path: str, text: str, keys: Keys) -> object:
    """The settings under `keys`, in a form that is equal when only layout or comments differ."""
    found: Any = parsed(path, text)
    if found is None:
        return text
    for key in keys:
        table = found if isinstance(found, dict) else {}
        found = (
            {k: v for k, v in table.items() if fnmatchcase(k, key)} or None if "*" in key else table.get(key)
        )
    return found


def spliced(path: str, text: str, donor: str, wanted: list[Keys]) -> str | None:
    """`text` with these parts as they are in `donor`. None where only the whole file can be taken."""
    tables, others = parsed(path, text), parsed(path, donor)
    if not tables or others is None or not all(wanted) or not path.endswith((".toml", ".json")):
        return None
    for *way, last in wanted:
        table, other = tables, others
        for key in way:
            table, other = table.setdefault(key, {}), other.get(key, {})
            if not isinstance(table, dict) or not isinstance(other, dict):
                return None
        for key in [key for key in table if fnmatchcase(key, last)]:
            del table[key]
        table.update({key: value for key, value in other.items() if fnmatchcase(key, last)})
    if path.endswith(".json"):
        return json.dumps(tables, indent=2)
    import tomlkit

    return tomlkit.dumps(_without_empty(tables))


def _without_empty(table: dict[str, Any]) -> dict[str, Any]:
    """An empty `[lib]` that only the splice made would mean something to cargo."""
    return {key: value for key, value in table.items() if value != {} or key == "workspace"}


def parsed(path: str, text: str) -> dict[str, Any] | None:
    """The file as tables, or None when it is code or cannot be read."""
    try:
        if path.endswith(".toml"):
            return toml.loads(text)
        if path.endswith((".json", ".jsonc")):
            found = json.loads(jsonc.to_json(text) or "{}")
            return found if isinstance(found, dict) else None
        if path.endswith((".ini", ".cfg", ".coveragerc", ".flake8")):
            ini = configparser.ConfigParser(interpolation=None, strict=False)
            ini.read_string(text)
            return {name: dict(ini[name]) for name in ini.sections()}
    except (ValueError, configparser.Error, RecursionError):
        pass
    return None
