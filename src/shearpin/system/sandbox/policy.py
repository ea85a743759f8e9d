"""What is the same for every job of a run: which places are open, private, read-only or hidden."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.system import home
from shearpin.system.files import is_folder
from shearpin.system.git.repository import Repository
from shearpin.system.sandbox import caches, credentials, downloads, overlays, providers
from shearpin.system.sandbox.mounts import Mount, make_folders, real_path
from shearpin.system.sandbox.providers import Credentials
from shearpin.system.workspace import temp_dirs, venvs
from shearpin.system.workspace.copy_plan import CopyPlan

_MOST_CACHE_PARTS = 50


@dataclass(frozen=True)
class Sandbox:
    """Links are resolved once, before a job could change one."""

    program: str
    usual: tuple[Mount, ...]
    temporary_folders: tuple[Path, ...]
    caches: tuple[Path, ...]
    general_cache: Path
    downloads: Path
    """Where the downloads of this repository's baselines are kept between runs."""
    credentials: tuple[Credentials, ...]
    """These are hidden, except from an agent that needs them."""
    writable: tuple[Path, ...]
    guarded: tuple[Mount, ...]
    """The user's repository and Shearpin's state, which nothing opens."""

    def shares(self, path: Path) -> bool:
        """Whether `writable` lets a job change the user's own files there."""
        return any(map(path.is_relative_to, self.writable))


def plan_sandbox(program: str, spec: Spec, repo: Repository, plan: CopyPlan) -> Sandbox:
    env, user = plan.variables, real_path(os.path.expanduser("~"))
    temps = [real_path(path) for path in ("/tmp", "/var/tmp", env.get("TMPDIR")) if path]
    guarded = _guarded(repo, plan, temps)

    def is_open(path: Path) -> bool:
        return not any(path.is_relative_to(mount.path) for mount in guarded)

    writable = [real_path(repo.root / plan.folder / os.path.expanduser(path)) for path in spec.writable]
    for written, path in zip(spec.writable, writable, strict=True):
        if not is_open(path):
            raise UsageError(
                f"writable: {written!r} is in your repository, its environment or Shearpin's state, which "
                "stay closed. A job can already write anywhere in its own copy of the project"
            )
    # The variable serves every repository, so it is no mistake if one of its places is closed in this one.
    writable += filter(is_open, _writable_on_this_machine())
    too_wide = {*temps, user, *user.parents}
    cache_folders = [path for path in caches.folders(env, user) if is_open(path) and path not in too_wide]
    make_folders([*cache_folders, *writable])

    secrets = map(real_path, credentials.places(env, user, repo.settings))
    hidden = [Mount(path, "hide") for path in secrets if path not in too_wide and path != Path(os.devnull)]
    return Sandbox(
        program=program,
        usual=(*_programs(env, user), *_runtime_folders(env, too_wide), *hidden),
        temporary_folders=tuple(path for path in dict.fromkeys(temps) if is_open(path) and path.is_dir()),
        caches=tuple(part for path in cache_folders if path.is_dir() for part in _with_parts(path)),
        general_cache=caches.general_folder(env, user),
        downloads=downloads.folder_for(repo),
        credentials=tuple(providers.to_hide(env, user, writable, too_wide)),
        writable=tuple(writable),
        guarded=tuple(guarded),
    )


def _writable_on_this_machine() -> list[Path]:
    entries = filter(None, os.environ.get("SHEARPIN_WRITABLE", "").split(os.pathsep))
    paths = [os.path.expanduser(entry) for entry in entries]
    for path in paths:
        if not os.path.isabs(path):
            raise UsageError(
                f"SHEARPIN_WRITABLE: {path!r} is a relative path. Give full paths, separated by colons, as in "
                "SHEARPIN_WRITABLE=/srv/data:~/.mytool"
            )
    return [real_path(path) for path in paths]


def _with_parts(cache: Path) -> list[Path]:
    """A cache with a disk mounted in it can have no overlay, so its folders each get their own."""
    if overlays.is_possible(cache):
        return [cache]
    return [cache, *sorted(filter(is_folder, cache.iterdir()))[:_MOST_CACHE_PARTS]]


def _guarded(repo: Repository, plan: CopyPlan, temps: list[Path]) -> list[Mount]:
    git_dir = real_path(repo.git_dir)
    theirs = [repo.root, git_dir.parent if git_dir.name == ".git" else git_dir, *_local_remotes(repo)]
    guarded = [Mount(path, "read") for path in (*theirs, *map(real_path, plan.outside))]
    # A remote's address may hold a token, and git-crypt keeps its key there.
    guarded += [Mount(git_dir / "config", "hide"), Mount(git_dir / "git-crypt", "hide")]
    # The user's other runs may keep their state in the usual place.
    for state in {real_path(home.home()), real_path(home.usual_home())}:
        guarded += [Mount(state, "seal"), Mount(state / "runs", "seal")]
    return guarded + [Mount(temp_dirs.yard(temp), "scratch") for temp in temps]


def _programs(env: Mapping[str, str], user: Path) -> list[Mount]:
    """The home folder, Shearpin's own code and the user's tools stay read-only inside a writable folder."""
    environments = [entry.parent for entry in _path_entries(env) if venvs.is_venv(entry.parent)]
    folders = (user, Path(sys.prefix), Path(__file__).parents[2], *environments)
    return [Mount(real_path(path), "read") for path in folders]


def _runtime_folders(env: Mapping[str, str], too_wide: set[Path]) -> list[Mount]:
    """They hold the sockets of the user's services, so a job gets empty ones."""
    folders = {real_path(path) for path in (env.get("XDG_RUNTIME_DIR"), f"/run/user/{os.getuid()}") if path}
    found = []
    for folder in folders - too_wide:
        found.append(Mount(folder, "scratch"))
        # Some version managers keep their links there.
        links = (entry for entry in _path_entries(env) if entry.is_relative_to(folder))
        found += [Mount(link, "read", real_path(link)) for link in links]
    return found


def _path_entries(env: Mapping[str, str]) -> list[Path]:
    return [Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if entry.startswith("/")]


def _local_remotes(repo: Repository) -> list[Path]:
    """Pushing to these takes no credentials."""
    urls = (url for key, url in repo.settings.items() if re.fullmatch(r"remote\..*\.(push)?url", key))
    paths = (real_path(repo.root / os.path.expanduser(url.removeprefix("file://"))) for url in urls)
    return [path for path in paths if os.path.isdir(path)]
