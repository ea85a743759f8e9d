"""This module decides which paths are writable, private, read-only or hidden for every job of a run.

A job is one command in the sandbox, such as a check or the agent. A private folder shows the user's
files, but keeps a job's writes apart from them. Three mount modes show an empty folder: `hide` is
read-only, `seal` cannot even be listed, and `scratch` is writable and is discarded after the job.
"""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.network_entries import REGISTRIES, NetworkEntry, parse_entry
from shearpin.core.spec import Spec
from shearpin.system import home
from shearpin.system.files import is_folder
from shearpin.system.git.repository import Repository
from shearpin.system.network.registries import list_registry_entries
from shearpin.system.sandbox import caches, credentials, downloads, overlays, providers
from shearpin.system.sandbox.mounts import Mount, make_folders, resolve_path
from shearpin.system.sandbox.overlays import OverlaySupport
from shearpin.system.sandbox.programs import Kind, SandboxProgram
from shearpin.system.sandbox.providers import Credentials
from shearpin.system.workspace import temp_dirs, venvs
from shearpin.system.workspace.copy_plan import CopyPlan

_MAX_CACHE_PARTS = 50
"""The most subfolders of one cache that get an overlay each. `_split_cache` says when they do."""
# These are macOS's numbers for `confstr`, which Python has no names for.
_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR = 65537, 65538


@dataclass(frozen=True)
class Sandbox:
    """The sandbox policy of one run. Links in its paths are resolved once, before any job could change them."""

    program: str
    """The path of the program that confines the jobs."""
    kind: Kind
    base_mounts: tuple[Mount, ...]
    """The mounts that every job gets: read-only programs, empty runtime folders and hidden credentials."""
    temporary_folders: tuple[Path, ...]
    caches: tuple[Path, ...]
    general_cache: Path
    """The cache folder that all tools share, usually `~/.cache`."""
    downloads: Path
    """Where the downloads of this repository's baselines are kept between runs."""
    credentials: tuple[Credentials, ...]
    """These credentials are hidden, except from an agent that needs them."""
    writable: tuple[Path, ...]
    protected_mounts: tuple[Mount, ...]
    """The mounts that protect the user's repository and Shearpin's state. No setting makes these writable."""
    network: tuple[NetworkEntry, ...] | None
    """What every job may reach, or None if the network is open."""
    overlay_support: OverlaySupport = field(default_factory=OverlaySupport, compare=False)

    def is_shared(self, path: Path) -> bool:
        """Return True if `writable` lets a job change the user's own files at this path."""
        return any(map(path.is_relative_to, self.writable))

    def may_write(self, path: Path) -> bool:
        """Return True if a check or an agent can change one of the user's files, other than an agent's settings."""
        if any(path.is_relative_to(mount.path) for mount in self.protected_mounts):
            return False
        shares_temporary_folders = self.kind != "bubblewrap"
        is_temporary = any(map(path.is_relative_to, self.temporary_folders))
        return self.is_shared(path) or (shares_temporary_folders and is_temporary)


def plan_sandbox(program: SandboxProgram, spec: Spec, repo: Repository, copy_plan: CopyPlan) -> Sandbox:
    env, user_home = copy_plan.variables, resolve_path(os.path.expanduser("~"))
    temp_folders = [resolve_path(path) for path in ("/tmp", "/var/tmp", env.get("TMPDIR")) if path]
    temp_folders += _list_macos_temporary_folders()
    protected = _list_protected_mounts(repo, copy_plan, temp_folders)

    def is_unprotected(path: Path) -> bool:
        return not any(path.is_relative_to(mount.path) for mount in protected)

    writable = [
        resolve_path(repo.root / copy_plan.folder / os.path.expanduser(path)) for path in spec.writable
    ]
    for entry, path in zip(spec.writable, writable, strict=True):
        if not is_unprotected(path):
            raise UsageError(
                f"writable: {entry!r} is in your repository, its environment or Shearpin's state, which "
                "stay closed. A job can already write anywhere in its own copy of the project"
            )
    # SHEARPIN_WRITABLE applies to every repository, so a path of it that is protected here is skipped without
    # an error.
    writable += filter(is_unprotected, _read_writable_variable())
    # These folders are never hidden or treated as a cache, even if a variable names one of them.
    too_wide = {*temp_folders, user_home, *user_home.parents}
    cache_folders = [
        path for path in caches.list_folders(env, user_home) if is_unprotected(path) and path not in too_wide
    ]
    make_folders([*cache_folders, *writable])
    cache_folders = [path for path in cache_folders if path.is_dir()]
    if program.kind == "bubblewrap":
        cache_folders = [part for path in cache_folders for part in _split_cache(path)]

    secrets = map(resolve_path, credentials.list_secret_paths(env, user_home, repo.settings))
    hidden = [Mount(path, "hide") for path in secrets if path not in too_wide and path != Path(os.devnull)]
    return Sandbox(
        program=program.path,
        kind=program.kind,
        base_mounts=(*_list_program_mounts(env, user_home), *_list_runtime_mounts(env, too_wide), *hidden),
        temporary_folders=tuple(
            path for path in dict.fromkeys(temp_folders) if is_unprotected(path) and path.is_dir()
        ),
        caches=tuple(cache_folders),
        general_cache=caches.locate_general_folder(env, user_home),
        downloads=downloads.locate_folder(repo),
        credentials=tuple(providers.list_credentials_to_hide(env, user_home, writable, too_wide)),
        writable=tuple(writable),
        protected_mounts=tuple(protected),
        network=_read_network(spec, user_home),
    )


def _read_network(spec: Spec, user_home: Path) -> tuple[NetworkEntry, ...] | None:
    if spec.network is None:
        return None
    entries = [parse_entry(text) for text in spec.network]
    if NetworkEntry(REGISTRIES) in entries:
        entries = [entry for entry in entries if entry.host != REGISTRIES]
        entries += list_registry_entries(os.environ, user_home)
    return tuple(entries)


def _list_macos_temporary_folders() -> list[Path]:
    """Return the user's folders for temporary files and caches, which Apple's tools use whatever TMPDIR says."""
    if sys.platform != "darwin":
        return []
    folders = []
    for name in (_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR):
        with suppress(OSError, ValueError):
            if folder := os.confstr(name):
                folders.append(resolve_path(folder))
    return folders


def _read_writable_variable() -> list[Path]:
    entries = filter(None, os.environ.get("SHEARPIN_WRITABLE", "").split(os.pathsep))
    paths = [os.path.expanduser(entry) for entry in entries]
    for path in paths:
        if not os.path.isabs(path):
            raise UsageError(
                f"SHEARPIN_WRITABLE: {path!r} is a relative path. Give full paths, separated by colons, as in "
                "SHEARPIN_WRITABLE=/srv/data:~/.mytool"
            )
    return [resolve_path(path) for path in paths]


def _split_cache(cache: Path) -> list[Path]:
    """Return the folders to make private for one cache. That is normally just the cache itself.

    If a disk is mounted within the cache, no single overlay can cover the cache. Its subfolders are then
    returned too, and each gets its own overlay.
    """
    if overlays.can_overlay(cache):
        return [cache]
    return [cache, *sorted(filter(is_folder, cache.iterdir()))[:_MAX_CACHE_PARTS]]


def _list_protected_mounts(repo: Repository, copy_plan: CopyPlan, temp_folders: list[Path]) -> list[Mount]:
    git_dir = resolve_path(repo.git_dir)
    repositories = [
        repo.root,
        git_dir.parent if git_dir.name == ".git" else git_dir,
        *_list_local_remotes(repo),
    ]
    protected = [Mount(path, "read") for path in (*repositories, *map(resolve_path, copy_plan.outside_venvs))]
    # Hide `config`, because a remote's address in it may hold a token, and hide git-crypt's key.
    protected += [Mount(git_dir / "config", "hide"), Mount(git_dir / "git-crypt", "hide")]
    # Seal the default state folder too, because the user's other runs may use it even
    # if SHEARPIN_HOME is set.
    for state in {resolve_path(home.locate_state_folder()), resolve_path(home.locate_default_folder())}:
        protected += [Mount(state, "seal"), Mount(state / "runs", "seal")]
    return protected + [Mount(temp_dirs.locate_workspaces_folder(temp), "scratch") for temp in temp_folders]


def _list_program_mounts(env: Mapping[str, str], user_home: Path) -> list[Mount]:
    """Keep the home folder, Shearpin's own code and the user's tools read-only, even inside a writable folder."""
    environments = [entry.parent for entry in _list_path_entries(env) if venvs.is_venv(entry.parent)]
    shearpin_package = Path(__file__).parents[2]
    folders = (user_home, Path(sys.prefix), shearpin_package, *environments)
    return [Mount(resolve_path(path), "read") for path in folders]


def _list_runtime_mounts(env: Mapping[str, str], too_wide: set[Path]) -> list[Mount]:
    """Give a job empty runtime folders, because the real ones hold the sockets of the user's services."""
    folders = {
        resolve_path(path) for path in (env.get("XDG_RUNTIME_DIR"), f"/run/user/{os.getuid()}") if path
    }
    layout = []
    for folder in folders - too_wide:
        layout.append(Mount(folder, "scratch"))
        # Keep the PATH entries that are in the folder, because some version managers put their links there.
        links = (entry for entry in _list_path_entries(env) if entry.is_relative_to(folder))
        layout += [Mount(link, "read", source=resolve_path(link)) for link in links]
    return layout


def _list_path_entries(env: Mapping[str, str]) -> list[Path]:
    return [Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if entry.startswith("/")]


def _list_local_remotes(repo: Repository) -> list[Path]:
    """Return the remotes that are folders on this machine. A job could push to them without credentials."""
    urls = (url for key, url in repo.settings.items() if re.fullmatch(r"remote\..*\.(push)?url", key))
    paths = (resolve_path(repo.root / os.path.expanduser(url.removeprefix("file://"))) for url in urls)
    return [path for path in paths if os.path.isdir(path)]
