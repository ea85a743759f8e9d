"""This module lists the cache folders in which tools keep what they download and build."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

# Each row has a program, the variable that overrides the location of its folder, that folder's default
# location in the home folder, and the path of the cache within that folder.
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
    ("uv", "XDG_DATA_HOME", ".local/share", "uv"),
    ("uvx", "XDG_DATA_HOME", ".local/share", "uv"),
    ("pipx", "XDG_DATA_HOME", ".local/share", "pipx"),
    ("pipx", "XDG_STATE_HOME", ".local/state", "pipx"),
    ("hatch", "XDG_DATA_HOME", ".local/share", "hatch"),
    ("tox", "XDG_DATA_HOME", ".local/share", "virtualenv"),
    ("mise", "XDG_DATA_HOME", ".local/share", "mise"),
    ("mise", "XDG_STATE_HOME", ".local/state", "mise"),
)
# Each of these variables holds the path of a cache.
_CACHE_VARIABLES = (
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PRE_COMMIT_HOME", "PYTHONPYCACHEPREFIX"),
    *("MYPY_CACHE_DIR", "RUFF_CACHE_DIR", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "DENO_DIR"),
    *("GOCACHE", "GOMODCACHE", "CCACHE_DIR", "SCCACHE_DIR", "HF_HOME", "UV_TOOL_DIR"),
    *("UV_PYTHON_INSTALL_DIR", "MISE_DATA_DIR", "MISE_STATE_DIR", "MISE_CACHE_DIR"),
)


def locate_general_folder(env: Mapping[str, str], home: Path) -> Path:
    """Return the cache folder that all tools share, usually `~/.cache`."""
    return Path(os.path.realpath(env.get("XDG_CACHE_HOME") or home / ".cache"))


def list_folders(env: Mapping[str, str], home: Path) -> list[Path]:
    """Return the caches of the tools that are installed, except any cache that is inside another."""
    caches = [locate_general_folder(env, home)]
    caches += (Path(env[name]) for name in _CACHE_VARIABLES if env.get(name))
    for program, variable, default, subfolder in _TOOLS:
        # Take the first path, since a variable such as GOPATH may list several.
        folder = Path(env.get(variable, "").partition(os.pathsep)[0] or home / default, subfolder)
        if os.path.isdir(folder) or shutil.which(program, path=env.get("PATH")):
            caches.append(folder)
    real_paths = {Path(os.path.realpath(folder)) for folder in caches if folder.is_absolute()}
    return sorted(folder for folder in real_paths if not real_paths.intersection(folder.parents))
