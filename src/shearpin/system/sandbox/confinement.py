"""The sandbox around one workspace: its mounts, its private folders and the variables that its jobs get."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.system.files import remove
from shearpin.system.sandbox import copies, credentials, downloads, mounts, overlays
from shearpin.system.sandbox.logins import SharedLogin
from shearpin.system.sandbox.mounts import Mount, real_path
from shearpin.system.sandbox.overlays import Method, PrivateFolder
from shearpin.system.sandbox.policy import Sandbox

_MOST_SOCKETS = 100


class Confinement:
    def __init__(
        self, sandbox: Sandbox, area: Path, objects: Path, hidden: Sequence[Path], providers: Collection[str]
    ) -> None:
        """`objects` is the folder from which the workspace's `.git` borrows. Its jobs see nothing of `hidden`,
        and of the cloud and agent credentials only those of `providers`."""
        self._sandbox, self._storage = sandbox, area / "private"
        self._withheld = [each for each in sandbox.credentials if each.provider not in providers]
        self._fixed = self._fixed_mounts(area, objects, [real_path(path) for path in hidden])
        self._method: Method | None = None
        self._can_overlay: set[Path] = set()
        self._is_private = cache(self._decide_privacy)
        self._overlaid: dict[Path, PrivateFolder] = {}
        self._mounts: dict[Path, list[Mount]] = {}
        """The mounts that make each private folder, by the user's path."""
        self.replaced_sockets: dict[Path, Path] = {}
        """For some of the user's sockets, the socket that jobs reach at that path instead."""
        self._storage.mkdir()

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables, less the secrets that these jobs may not have."""
        secrets = {name for each in self._withheld for name in each.variables}
        kept = {name: value for name, value in env.items() if name not in secrets}
        return credentials.without(kept, self._sandbox.writable)

    def hidden_names(self) -> list[str]:
        """The paths and the variables that the user has, and that these jobs do not."""
        paths = {mount.path: mount.mode for mount in self._fixed}
        hidden = (path for path, mode in paths.items() if mode == "hide" and os.path.exists(path))
        names = ["/".join(path.parts[-2:]) for path in hidden]
        return names + [name for each in self._withheld for name in each.variables]

    def wrap(self, argv: Sequence[str], settings: Sequence[Path] = ()) -> list[str]:
        """The command line that runs a job in the sandbox. `settings` are the folders of the job's agent."""
        private = self._make_private([*self._sandbox.temporary_folders, *self._sandbox.caches, *settings])
        layout = [*(mount for path in private for mount in self._mounts[path]), *self._fixed]
        layout += [Mount(path, "write") for path in self._shared(settings)]
        layout += self._sockets(layout)
        layout += self._socket_replacements(layout)
        overlaid = [self._overlaid[path] for path in private if path in self._overlaid]
        # bubblewrap exits 1 when it cannot start a program; a shell exits 126 or 127.
        start = [] if argv[0] == "/bin/sh" else ["/bin/sh", "-c", 'exec "$@"', "sh"]
        return [*overlays.command(self._sandbox.program, self._method, overlaid, layout), *start, *argv]

    def written_at(self, settings: Path) -> Path:
        """Where the files are that an agent writes in one of its settings folders."""
        private = self._make_private([settings])
        return self._folder(private[0]).changes if private else settings

    def share_logins(self, logins: Iterable[Path]) -> list[SharedLogin]:
        """Each login is a file directly in one of the agent's settings folders."""
        places = {login: self.written_at(login.parent) / login.name for login in logins}
        return [SharedLogin(login, private) for login, private in places.items() if private != login]

    def has_downloads(self) -> bool:
        return any(any(self._folder(path).changes.glob("*")) for path in self._sandbox.caches)

    def save_downloads(self) -> None:
        for folder in map(self._folder, self._sandbox.caches):
            saved = self._sandbox.downloads / folder.storage.name
            downloads.save(folder.changes, saved, is_general=folder.path == self._sandbox.general_cache)

    def forget_writes(self) -> None:
        """Drop all that jobs wrote in temporary folders, caches and settings."""
        remove(self._storage)
        self._storage.mkdir()
        self._overlaid.clear()
        self._mounts.clear()

    def _fixed_mounts(self, area: Path, objects: Path, hidden: list[Path]) -> list[Mount]:
        sandbox = self._sandbox
        found = list(sandbox.usual)
        found += [Mount(path, "hide") for each in self._withheld for path in each.paths]
        found += [
            Mount(path, "write") for path in self._shared([*sandbox.temporary_folders, *sandbox.caches])
        ]
        for cache_folder in (path for path in sandbox.caches if "gradle" in path.name):
            # Gradle would hand the build to a daemon of the user's, outside the sandbox, or reuse their results.
            found += [Mount(cache_folder / name, "scratch") for name in ("daemon", "caches/build-cache-1")]
        found += [*(Mount(path, "write") for path in sandbox.writable), *sandbox.guarded]
        found += [Mount(area.parent, "scratch"), Mount(area, "write"), Mount(real_path(objects), "read")]
        # As mount points, these two cannot be swapped for links, which the supervisor would follow.
        found += [Mount(area / "tree", "write"), Mount(self._storage, "hide")]
        found = [mount for mount in found if not any(map(mount.path.is_relative_to, hidden))]
        return found + [Mount(path, "hide") for path in hidden]

    def _shared(self, paths: Iterable[Path]) -> list[Path]:
        shared = [
            path for path in map(real_path, paths) if self._sandbox.shares(path) and self._is_open(path)
        ]
        mounts.make_folders(shared)
        return shared

    def _is_open(self, path: Path) -> bool:
        return not any(path.is_relative_to(mount.path) for mount in self._sandbox.guarded)

    def _make_private(self, paths: Iterable[Path]) -> list[Path]:
        """Set up those that are not yet. Returns all that are private, rather than shared or closed."""
        real = dict.fromkeys(map(real_path, paths))
        wanted = [path for path in real if self._is_private(path) and path.exists()]
        if new := [self._folder(path) for path in wanted if path not in self._mounts]:
            self._set_up(new, {*wanted, *(mount.path for mount in self._fixed)})
        return wanted

    def _decide_privacy(self, path: Path) -> bool:
        around = mounts.innermost(self._fixed, path)
        if self._sandbox.shares(path) or not self._is_open(path) or (around and around.mode == "hide"):
            return False
        mounts.make_folders([path])
        return True

    def _set_up(self, folders: list[PrivateFolder], mount_points: set[Path]) -> None:
        candidates = [folder for folder in folders if overlays.is_possible(folder.path)]
        for folder in candidates:
            overlays.prepare(folder)
        untried = [folder for folder in candidates if folder.path not in self._can_overlay]
        self._method, usable = overlays.find_method(self._sandbox.program, untried, self._method)
        self._can_overlay.update(folder.path for folder in usable)
        for folder in folders:
            if self._method and folder in candidates and folder.path in self._can_overlay:
                self._overlaid[folder.path] = folder
                self._mounts[folder.path] = [overlays.mount_for(self._method, folder)]
            else:
                self._mounts[folder.path] = copies.prepare(folder, mount_points - {folder.path})

    def _folder(self, path: Path) -> PrivateFolder:
        name = digest(str(path), 12)
        saved = self._sandbox.downloads / name
        return PrivateFolder(path, self._storage / name, saved if saved.is_dir() else None)

    def _sockets(self, layout: list[Mount]) -> list[Mount]:
        """A socket does not work through a private folder, and databases keep theirs in /tmp."""
        found = []
        for path in _listening_sockets():
            if any(map(path.is_relative_to, self._sandbox.temporary_folders)):
                around = mounts.innermost(layout, path)
                if around and around.mode == "private":
                    found.append(Mount(path, "read"))
        return found[:_MOST_SOCKETS]

    def _socket_replacements(self, layout: list[Mount]) -> list[Mount]:
        """A socket that is hidden stays hidden."""
        found = []
        for path, replacement in self.replaced_sockets.items():
            around = mounts.innermost(layout, path)
            if not around or around.shows_users_files:
                found.append(Mount(path, "read", replacement))
        return found


def _listening_sockets() -> list[Path]:
    """The kernel lists each Unix socket on a line, with its flags in the fourth field and its path in the last."""
    rows = (line.split(maxsplit=7) for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines())
    paths = (row[7] for row in rows if len(row) == 8 and row[3] == "00010000")
    return [real_path(path) for path in paths if path.startswith("/")]
