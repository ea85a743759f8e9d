"""Where tools keep what they download and build."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

# A program, the variable that moves its folder, that folder's usual place, and the cache within it.
_TOOLS = (
    ("npm", "npm_config_cache", ".npm", ""),
    ("pnpm", "PNPM_HOME", ".local/share/pnpm", "store"),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", ""),
    ("bun", "BUN_INSTALL", ".bun", "install/cache"),
    ("cargo", "CARGO_HOME", ".cargo", "registry"),
    ("cargo", "CARGO_HOME", ".cargo", "git"),
    ("go", "GOPATH", "go", "pkg"),
    ("java", "", ".m2", "repository"),
    ("java", "", ".m2", "wrapper"),
    ("java", "GRADLE_USER_HOME", ".gradle", ""),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", ""),
)
_VARIABLES = (
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PRE_COMMIT_HOME", "PYTHONPYCACHEPREFIX"),
    *("MYPY_CACHE_DIR", "RUFF_CACHE_DIR", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "DENO_DIR"),
    *("GOCACHE", "GOMODCACHE", "CCACHE_DIR", "SCCACHE_DIR"),
)
# Kept among the caches, though nothing fetches them again unasked.
_INSTALLED = ("ms-playwright", "puppeteer", "Cypress", "huggingface")


def folders(env: Mapping[str, str], home: Path) -> list[Path]:
    """The caches of the tools that are installed. None is inside another."""
    found = [_general(env, home), *(Path(env[name]) for name in _VARIABLES if env.get(name))]
    for program, variable, usual, within in _TOOLS:
        folder = Path(env.get(variable, "").partition(os.pathsep)[0] or home / usual, within)
        if os.path.isdir(folder) or shutil.which(program, path=env.get("PATH")):
            found.append(folder)
    real = {Path(os.path.realpath(folder)) for folder in found if folder.is_absolute()}
    return sorted(folder for folder in real if not real.intersection(folder.parents))


def installed(env: Mapping[str, str], home: Path, caches: list[Path]) -> Iterator[Path]:
    """The parts of the caches that hold programs and data, which an empty cache would not bring back."""
    yield from (Path(os.path.realpath(_general(env, home)), name) for name in _INSTALLED)
    for entry in env.get("PATH", "").split(os.pathsep):
        path = Path(os.path.realpath(entry))
        yield from (part for part in (path, *path.parents) if part.parent in caches)


def _general(env: Mapping[str, str], home: Path) -> Path:
    return Path(env.get("XDG_CACHE_HOME") or home / ".cache")
