"""This module applies the sandbox to one workspace: its mounts, its private folders and its jobs' variables.

A private folder is a temporary folder, a cache or an agent's settings folder. A job sees the user's files
in it, but the job's writes go to the workspace's own storage. `overlays` makes such a folder where the
kernel allows, and `copies` makes it elsewhere. A job is one command in the sandbox, such as a check or the agent.
With `network`, a process called the gate makes the job's connections.

The mount modes `hide` and `scratch` both show an empty folder. The first is read-only, and the second is
writable and is discarded after the job.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.network_entries import NetworkEntry
from shearpin.system.files import remove
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.gate_command import BUBBLEWRAP_OPTIONS, build_gate_command
from shearpin.system.sandbox import closed_network, copies, credentials, downloads, mounts, overlays
from shearpin.system.sandbox.logins import SharedLogin
from shearpin.system.sandbox.mounts import Mount, resolve_path
from shearpin.system.sandbox.overlays import PrivateFolder
from shearpin.system.sandbox.policy import Sandbox

_MAX_SOCKETS = 100
_LISTENING_FLAG = "00010000"
"""The flags of a listening socket in `/proc/net/unix`."""


def locate_refusal_log(workspace_dir: Path) -> Path:
    """Return where the gate of each of a workspace's jobs logs what it refuses. No job can see this file."""
    return workspace_dir / "private/network/refused"


class Confinement:
    has_private_folders = True

    def __init__(
        self,
        sandbox: Sandbox,
        workspace_dir: Path,
        objects: Path,
        hidden: Sequence[Path],
        providers: Collection[str],
    ) -> None:
        """Confine the workspace in `workspace_dir`, whose `.git` borrows the git objects in `objects`.

        The workspace's jobs see nothing of `hidden`. Of the credentials of clouds and agents, they see
        only those of `providers`.
        """
        self._sandbox, self._storage = sandbox, workspace_dir / "private"
        self._hidden_credentials = [entry for entry in sandbox.credentials if entry.provider not in providers]
        self._given_credentials = [entry for entry in sandbox.credentials if entry.provider in providers]
        self._fixed_mounts = self._build_fixed_mounts(
            workspace_dir, objects, [resolve_path(path) for path in hidden]
        )
        self._support = sandbox.overlay_support
        self._is_private = cache(self._decide_privacy)
        self._overlays: dict[Path, PrivateFolder] = {}
        self._private_mounts: dict[Path, list[Mount]] = {}
        """The mounts that make each private folder, by the user's path."""
        self.replaced_sockets: dict[Path, Path] = {}
        """For some of the user's sockets, the socket that jobs reach at that path instead."""
        self.refusal_log = locate_refusal_log(workspace_dir)
        self._network_storage = self.refusal_log.parent
        self._storage.mkdir()

    def filter_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables without the secrets that this workspace's jobs may not have."""
        secrets = {name for entry in self._hidden_credentials for name in entry.variables}
        kept = {name: value for name, value in env.items() if name not in secrets}
        given = {
            name: env[name] for entry in self._given_credentials for name in entry.variables if name in env
        }
        return credentials.remove_secret_variables(kept, self._sandbox.writable) | given

    def list_hidden_names(self) -> list[str]:
        """Return the paths and the variables that the user has and this workspace's jobs do not."""
        paths = {mount.path: mount.mode for mount in self._fixed_mounts}
        hidden = (path for path, mode in paths.items() if mode == "hide" and os.path.exists(path))
        names = ["/".join(path.parts[-2:]) for path in hidden]
        return names + [name for entry in self._hidden_credentials for name in entry.variables]

    @property
    def is_network_closed(self) -> bool:
        return self._sandbox.network is not None

    def wrap(
        self, argv: Sequence[str], settings: Sequence[Path], model_hosts: Sequence[NetworkEntry]
    ) -> list[str]:
        """Return the command line that runs a job in the sandbox. `settings` are the folders of the job's agent."""
        private = self.prepare_folders(settings)
        layout = [*(mount for path in private for mount in self._private_mounts[path]), *self._fixed_mounts]
        layout += [Mount(path, "write") for path in self._prepare_shared(settings)]
        entries = self.list_allowed_hosts(model_hosts)
        if entries is None:
            layout += self._build_socket_mounts(layout)
        else:
            self._network_storage.mkdir(exist_ok=True)
            layout += closed_network.build_mounts(layout, AllowList(entries), self._network_storage)
        layout += self._build_replacement_mounts(layout)
        overlaid = [self._overlays[path] for path in private if path in self._overlays]
        options = () if entries is None else BUBBLEWRAP_OPTIONS
        command = overlays.build_command(
            self._sandbox.program, self._support.method, overlaid, layout, options
        )
        command += mounts.start_through_shell(argv)
        if entries is None:
            return command
        return build_gate_command(entries, self.refusal_log, command, has_namespace=True)

    def list_allowed_hosts(self, model_hosts: Sequence[NetworkEntry]) -> list[NetworkEntry] | None:
        """Return all that a job may reach, or None if the network is open."""
        if self._sandbox.network is None:
            return None
        return [*self._sandbox.network, *model_hosts]

    def locate_writes(self, settings: Path) -> Path:
        """Return the folder that really receives the files that an agent writes in one of its settings folders."""
        private = self._make_private([settings])
        if not private:
            return settings
        return self._build_private_folder(private[0]).changes

    def prepare_folders(self, settings: Sequence[Path] = ()) -> list[Path]:
        """Set up a job's private folders, and return them. `settings` are the folders of the job's agent.

        If some folders are new to the run, the sandbox is started once to test whether they can be overlaid.
        """
        return self._make_private([*self._sandbox.temporary_folders, *self._sandbox.caches, *settings])

    def share_logins(self, logins: Sequence[Path], settings: Sequence[Path]) -> list[SharedLogin]:
        """Start to synchronise each login with its private copy. A login must lie directly in a settings folder."""
        self.prepare_folders([*settings, *(login.parent for login in logins)])
        private_paths = {login: self.locate_writes(login.parent) / login.name for login in logins}
        return [SharedLogin(login, private) for login, private in private_paths.items() if private != login]

    def has_downloads(self) -> bool:
        """Return True if a job has written anything in a cache."""
        return any(any(self._build_private_folder(path).changes.glob("*")) for path in self._sandbox.caches)

    def save_downloads(self) -> None:
        """Keep what jobs added to the caches, so that later runs need not download it again."""
        for folder in map(self._build_private_folder, self._sandbox.caches):
            saved = self._sandbox.downloads / folder.storage.name
            downloads.save(folder.changes, saved, is_shared_cache=folder.path == self._sandbox.general_cache)

    def forget_writes(self) -> None:
        """Drop all that jobs wrote in temporary folders, caches and settings."""
        remove(self._storage)
        self._storage.mkdir()
        self._overlays.clear()
        self._private_mounts.clear()

    def _build_fixed_mounts(self, workspace_dir: Path, objects: Path, hidden: list[Path]) -> list[Mount]:
        sandbox = self._sandbox
        layout = list(sandbox.base_mounts)
        layout += [Mount(path, "hide") for entry in self._hidden_credentials for path in entry.paths]
        layout += [
            Mount(path, "write")
            for path in self._prepare_shared([*sandbox.temporary_folders, *sandbox.caches])
        ]
        for cache_folder in (path for path in sandbox.caches if "gradle" in path.name):
            # Give Gradle empty folders for its daemons and its build cache. Otherwise it would hand the build
            # to the user's daemon, outside the sandbox, or reuse the user's results.
            layout += [Mount(cache_folder / name, "scratch") for name in ("daemon", "caches/build-cache-1")]
        layout += [*(Mount(path, "write") for path in sandbox.writable), *sandbox.protected_mounts]
        layout += [
            Mount(workspace_dir.parent, "scratch"),
            Mount(workspace_dir, "write"),
            Mount(resolve_path(objects), "read"),
        ]
        # Make mount points of `tree`, which holds the checkout, and of the storage. Otherwise a job could
        # replace either folder with a link, which Shearpin would then follow outside the sandbox.
        layout += [Mount(workspace_dir / "tree", "write"), Mount(self._storage, "hide")]
        layout = [mount for mount in layout if not any(map(mount.path.is_relative_to, hidden))]
        return layout + [Mount(path, "hide") for path in hidden]

    def _prepare_shared(self, paths: Iterable[Path]) -> list[Path]:
        """Return the paths that `writable` shares with the user, and make the folders that are missing."""
        shared = [
            path
            for path in map(resolve_path, paths)
            if self._sandbox.is_shared(path) and self._is_unprotected(path)
        ]
        mounts.make_folders(shared)
        return shared

    def _is_unprotected(self, path: Path) -> bool:
        return not any(path.is_relative_to(mount.path) for mount in self._sandbox.protected_mounts)

    def _make_private(self, paths: Iterable[Path]) -> list[Path]:
        """Return the paths that are private rather than shared or protected, and set up any that are new."""
        real_paths = dict.fromkeys(map(resolve_path, paths))
        private_paths = [path for path in real_paths if self._is_private(path) and path.exists()]
        if new_folders := [
            self._build_private_folder(path) for path in private_paths if path not in self._private_mounts
        ]:
            self._set_up(new_folders, {*private_paths, *(mount.path for mount in self._fixed_mounts)})
        return private_paths

    def _decide_privacy(self, path: Path) -> bool:
        """Return True unless the path is shared, protected or hidden. A missing private path is created."""
        enclosing = mounts.find_innermost(self._fixed_mounts, path)
        if (
            self._sandbox.is_shared(path)
            or not self._is_unprotected(path)
            or (enclosing and enclosing.mode == "hide")
        ):
            return False
        mounts.make_folders([path])
        return True

    def _set_up(self, folders: list[PrivateFolder], mount_points: set[Path]) -> None:
        """Make each folder private: with an overlay where that works, and otherwise with a copy."""
        candidates = [
            folder
            for folder in folders
            if not self._is_empty_cache(folder) and overlays.can_overlay(folder.path)
        ]
        for folder in candidates:
            overlays.prepare(folder)
        untried = [folder for folder in candidates if folder.path not in self._support.paths]
        self._support.method, usable = overlays.find_method(
            self._sandbox.program, untried, self._support.method
        )
        self._support.paths.update(folder.path for folder in usable)
        for folder in folders:
            if self._support.method and folder in candidates and folder.path in self._support.paths:
                self._overlays[folder.path] = folder
                self._private_mounts[folder.path] = [overlays.build_mount(self._support.method, folder)]
            else:
                self._private_mounts[folder.path] = copies.prepare(folder, mount_points - {folder.path})

    def _is_empty_cache(self, folder: PrivateFolder) -> bool:
        """Return True for a cache with no files and no saved downloads.

        Such a cache needs no overlay, and each overlay slows the start of every job.
        """
        if folder.path not in self._sandbox.caches or folder.saved:
            return False
        return os.access(folder.path, os.R_OK) and not os.listdir(folder.path)

    def _build_private_folder(self, path: Path) -> PrivateFolder:
        name = digest(str(path), 12)
        saved = self._sandbox.downloads / name
        return PrivateFolder(path, self._storage / name, saved if saved.is_dir() else None)

    def _build_socket_mounts(self, layout: list[Mount]) -> list[Mount]:
        """Mount the user's sockets that are in private temporary folders, so that jobs can still reach them.

        Databases keep their sockets in /tmp, and a socket cannot be reached through an overlay or a copy.
        """
        socket_mounts = []
        for path in _list_listening_sockets():
            if any(map(path.is_relative_to, self._sandbox.temporary_folders)):
                enclosing = mounts.find_innermost(layout, path)
                if enclosing and enclosing.mode == "private":
                    socket_mounts.append(Mount(path, "read"))
        return socket_mounts[:_MAX_SOCKETS]

    def _build_replacement_mounts(self, layout: list[Mount]) -> list[Mount]:
        """Mount each replacement in `replaced_sockets` over the user's socket. A socket that is hidden stays hidden."""
        replacements = []
        for path, replacement in self.replaced_sockets.items():
            enclosing = mounts.find_innermost(layout, path)
            if not enclosing or enclosing.shows_users_files:
                replacements.append(Mount(path, "read", source=replacement))
        return replacements


def _list_listening_sockets() -> list[Path]:
    """Return the paths of the Unix sockets that are listening.

    The kernel lists each socket on a line, with its flags in the fourth field and its path in the last.
    """
    rows = (line.split(maxsplit=7) for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines())
    paths = (row[7] for row in rows if len(row) == 8 and row[3] == _LISTENING_FLAG)
    return [resolve_path(path) for path in paths if path.startswith("/")]
