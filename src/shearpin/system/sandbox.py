"""What a job may see and write, where bubblewrap works. It wraps jobs, and has no part in making checkouts."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.system import areas, caches, credentials, home, mounts, venvs
from shearpin.system.environment import Environment
from shearpin.system.mounts import Mount
from shearpin.system.repository import Repository

_OFF = 'set sandbox = "off" (--sandbox off)'
_READ_ONLY = re.compile(r"Read-only file system|read-only file system|EROFS")
_WITHHELD = re.compile(
    r"Cannot connect to the Docker daemon|docker\.sock|Permission denied \(publickey|Host key verification failed"
    r"|could not read Username|Failed to connect to bus|gh auth login|no new privileges"
)


@dataclass(frozen=True)
class Sandbox:
    """What is the same for every job of a run. Links are resolved once, before a job could change one."""

    program: str
    usual: tuple[Mount, ...]
    caches: tuple[Path, ...]
    installed: tuple[Path, ...]
    writable: tuple[Path, ...]
    guarded: tuple[Mount, ...]
    """The user's repository and Shearpin's state, which nothing opens."""

    def layout(self, area: Path, objects: Path, hidden: Sequence[Path], own_caches: bool) -> list[Mount]:
        """The mounts of one site. `objects` is the folder from which its `.git` borrows."""
        found = list(self.usual)
        for number, cache in enumerate(self.caches):
            if own_caches and not any(map(cache.is_relative_to, self.writable)):
                (own := area / "caches" / str(number)).mkdir(parents=True)
                found.append(Mount(cache, "write", own))
            else:
                found.append(Mount(cache, "write"))
        found += [Mount(path, "read") for path in self.installed if own_caches]
        found += [*(Mount(path, "write") for path in self.writable), *self.guarded]
        found += [Mount(area.parent, "scratch"), Mount(area, "write"), Mount(_real(objects), "read")]
        # As mount points, these two cannot be swapped for links, which the supervisor would follow.
        found += [Mount(area / "tree", "write"), Mount(area / "caches", "hide")]
        secret = [_real(path) for path in hidden]
        found = [mount for mount in found if not any(map(mount.path.is_relative_to, secret))]
        return found + [Mount(path, "hide") for path in secret]

    def wrap(self, argv: Sequence[str], layout: list[Mount], writable: Sequence[Path]) -> list[str]:
        closed = [m.path for m in self.guarded] + [m.path for m in layout if m.mode in ("hide", "scratch")]
        extra = [path for path in map(_real, writable) if not any(map(path.is_relative_to, closed))]
        _make(extra)
        # bubblewrap exits 1 when it cannot start a program; a shell exits 126 or 127.
        start = [] if argv[0] == "/bin/sh" else ["/bin/sh", "-c", 'exec "$@"', "sh"]
        options = mounts.arguments([*layout, *(Mount(path, "write") for path in extra)])
        return [self.program, *options, "--", *start, *argv]


def obstacle() -> str | None:
    """Why there can be no sandbox on this machine, or None if there can."""
    if sys.platform != "linux":
        return "it needs Linux"
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed"
    argv = [program, *mounts.arguments([Mount(Path("/tmp"), "hide")]), "--", "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(argv, cwd="/", input="", capture_output=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start ({one_line(str(error), 160)})"
    return f"bubblewrap does not work here ({one_line(tried.stderr, 160)})" if tried.returncode else None


def choose(spec: Spec, repo: Repository, plan: Environment) -> tuple[Sandbox | None, str | None]:
    """The sandbox that the spec asks for or, where `auto` finds none, a notice that says why."""
    if spec.sandbox == "off":
        return None, None
    if not (why := obstacle()):
        return _plan(spec, repo, plan), None
    if spec.sandbox == "on":
        raise MachineError(f'sandbox = "on", but {why}; mend that, or use --sandbox auto to run without one')
    return (
        None,
        f"No sandbox: {why}. Only the agent's own limits confine it, and nothing confines the checks.",
    )


def advice(output: str) -> str | None:
    """The setting to change, if the output of a job that failed shows the sandbox in its way."""
    if not (found := _READ_ONLY.search(output) or _WITHHELD.search(output)):
        return None
    start = max(output.rfind("\n", 0, found.start()) + 1, found.start() - 150)
    said = one_line(output[start : found.end() + 150].partition("\n")[0], 240)
    if found.re is _READ_ONLY:
        return f"The sandbox refused a write ({said}). Add that folder to `writable` (--writable), or {_OFF}."
    return (
        f"The sandbox hides credentials and services' sockets, and a command needed one ({said}). "
        f"Add its path to `writable` (--writable), or {_OFF}."
    )


def _plan(spec: Spec, repo: Repository, plan: Environment) -> Sandbox:
    env, user, state = plan.variables, _real(os.path.expanduser("~")), _real(home.home())
    temps = [_real(path) for path in ("/tmp", "/var/tmp", env.get("TMPDIR")) if path]
    git_dir = _real(repo.git_dir)
    theirs = [repo.root, git_dir.parent if git_dir.name == ".git" else git_dir, *_local_remotes(repo)]
    guarded = [Mount(path, "read") for path in (*theirs, *map(_real, plan.outside))]
    # A remote's address may hold a token.
    guarded += [Mount(git_dir / "config", "hide"), Mount(state, "seal"), Mount(state / "runs", "seal")]
    guarded += [Mount(areas.yard(temp), "scratch") for temp in temps]

    def is_open(path: Path) -> bool:
        return not any(path.is_relative_to(mount.path) for mount in guarded)

    writable = [_real(repo.root / plan.folder / os.path.expanduser(path)) for path in spec.writable]
    for written, path in zip(spec.writable, writable, strict=True):
        if not is_open(path):
            raise UsageError(
                f"writable: {written!r} is in your repository, its environment or Shearpin's state, which "
                "stay closed. A job can already write anywhere in its own copy of the project"
            )
    folders = [p for p in caches.folders(env, user) if is_open(p) and p not in (*temps, user, *user.parents)]
    _make([*folders, *writable])
    folders = [path for path in folders if path.is_dir()]

    entries = [Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if entry.startswith("/")]
    # The home folder, Shearpin's own code and the user's tools may all lie in a temporary folder.
    programs = [
        Path(sys.prefix),
        Path(__file__).parents[1],
        *(e.parent for e in entries if venvs.is_venv(e.parent)),
    ]
    usual = [Mount(_real(path), "read") for path in (user, *programs)]
    usual += [Mount(temp, "write") for temp in temps if is_open(temp)]
    for runtime in {_real(path) for path in (env.get("XDG_RUNTIME_DIR"), f"/run/user/{os.getuid()}") if path}:
        if runtime not in (*temps, user):
            usual.append(Mount(runtime, "scratch"))
            # Some version managers keep their links there.
            usual += [
                Mount(entry, "read", _real(entry)) for entry in entries if entry.is_relative_to(runtime)
            ]
    secrets = map(_real, credentials.places(env, user, repo.settings))
    usual += [Mount(path, "hide") for path in secrets if path not in (*temps, user, Path(os.devnull))]
    return Sandbox(
        program=os.path.abspath(shutil.which("bwrap") or "bwrap"),
        usual=tuple(usual),
        caches=tuple(folders),
        installed=tuple(caches.installed(env, user, folders)),
        writable=tuple(writable),
        guarded=tuple(guarded),
    )


def _local_remotes(repo: Repository) -> list[Path]:
    """Pushing to these takes no credentials."""
    urls = (url for key, url in repo.settings.items() if re.fullmatch(r"remote\..*\.(push)?url", key))
    paths = (_real(repo.root / os.path.expanduser(url.removeprefix("file://"))) for url in urls)
    return [path for path in paths if os.path.isdir(path)]


def _make(paths: Iterable[Path]) -> None:
    """Only what exists can be mounted, and a job cannot make it. A name like `x.json` is no folder."""
    for folder in (path for path in paths if not path.suffix[1:].isalpha()):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
