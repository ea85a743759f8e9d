"""This module digests what a check's result depends on, apart from the spec's boundaries and the judged files.

A file outside the snapshots is not read. The digest takes its size, its inode and its time of change (ctime),
which no program can set back.
"""

import hashlib
import json
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from shearpin.core.events import Snapshot
from shearpin.core.spec import Spec
from shearpin.system.files import read_untrusted
from shearpin.system.git.snapshot_store import UNCOMMITTED_WORK
from shearpin.system.workspace.copy_plan import CopyPlan
from shearpin.system.workspace.workspace import Workspace

_PACKAGE = Path(__file__).parents[2]
_TERMINAL_VARIABLES = {"_", "SHLVL", "PWD", "TMUX_PANE", "WINDOWID", "TERM_SESSION_ID", "SSH_TTY", "GPG_TTY"}
"""These variables differ from one terminal to the next, and change no result."""
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "CLASSPATH", "RUBYLIB")
_INSTALLED_PACKAGES = ("conda-meta", "lib/node_modules", "lib/python*/*-packages", "pyvenv.cfg")
"""These paths lie beside a `bin` folder, and change when a package is installed there."""
_MACHINE_FILES = (
    *("/var/lib/dpkg/status", "/var/lib/rpm", "/lib/apk/db/installed", "/opt/homebrew/opt", "/etc/localtime"),
    *("~/.rustup/settings.toml", "~/.rustup/update-hashes", "~/.pyenv/version", "~/.tool-versions"),
)
# This matches a folder that an editable install names: a line of a `.pth` file, or a quoted path in setuptools' finder.
_INSTALLED_FOLDER = re.compile(r"^/.+$|(?<=['\"])/[^'\"\n]+(?=['\"])", re.MULTILINE)
_MAX_INSTALL_FILE_BYTES = 100_000
_MAX_OUTSIDE_FILES = 20_000
"""A check that names a larger folder outside the project is not worth the search, and its result is never kept."""


class _UnknownConditions(Exception):
    """Some file that a check may depend on could not be accounted for, so the result must not be kept."""


def digest_conditions(spec: Spec, workspace: Workspace, base: Snapshot) -> str | None:
    """Return the digest for the checks on `base`, or None if their results must not be kept."""
    checks, plan = (*spec.done, *spec.keep), workspace.copy_plan
    # The reference file of `matches` lies outside the snapshot, and no later command may see the log of a
    # held-out test.
    if any(check.matches or check.hidden for check in checks):
        return None
    settings = spec.model_dump(include={"done", "keep", "setup", "carry", "writable", "network", "plan"})
    variables = {name: value for name, value in plan.variables.items() if name not in _TERMINAL_VARIABLES}
    facts = [settings, spec.budget.check_timeout, variables, plan.roots, plan.folder, bool(workspace.sandbox)]
    facts += [base.tree, _describe_history(workspace, base), sys.version, tuple(os.uname())]
    # A test may depend on the date, here or in UTC.
    facts += [time.localtime()[:3], time.gmtime()[:3]]
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode())
    commands = " ".join([*(check.run for check in checks), spec.setup or ""])
    try:
        for path, status in _list_file_states(plan, commands, workspace.created_at):
            digest.update(os.fsencode(f"{path}\0{status}\0"))
    except _UnknownConditions:
        return None
    return digest.hexdigest()


def _describe_history(workspace: Workspace, base: Snapshot) -> list[str]:
    """Return what a check can learn from git: the commit, the refs and the rules that are in no snapshot."""
    store = workspace.checkout.store
    commit, parents, subject = store.git.text("log", "-1", "--format=%H%n%P%n%s", base.commit).split("\n", 2)
    if subject == UNCOMMITTED_WORK:
        # Each run makes its own commit of the uncommitted work, so use that commit's parent instead.
        commit = parents
    refs = os.fsdecode((store.path / "user-refs").read_bytes()).splitlines()
    rules = [os.fsdecode((store.path / "info" / name).read_bytes()) for name in ("exclude", "attributes")]
    return [commit, *rules, *(ref for ref in refs if " refs/heads/shearpin/" not in ref)]


def _list_file_states(plan: CopyPlan, commands: str, copied_at: int) -> Iterator[tuple[str, object]]:
    root, linked = Path(plan.roots[0]), list[Path]()
    for path, status in _walk([*(root / entry for entry in plan.entries), *plan.outside_venvs]):
        if status.st_ctime_ns >= copied_at:
            # The file changed after the workspace was made, so the workspace may have an older copy.
            raise _UnknownConditions
        yield path, _summarise(status)
        linked += _list_linked_folders(path, status)
    named = _list_named_paths(plan, commands)
    outside = [path for path in (*named, *linked) if not path.is_relative_to(root)]
    outside += [root.parent / name for name in plan.siblings]
    for count, (path, status) in enumerate(_walk([_PACKAGE, *outside])):
        if count > _MAX_OUTSIDE_FILES:
            raise _UnknownConditions
        yield path, _summarise(status)
    for tool_path in _list_tool_paths(plan, commands, named):
        with suppress(OSError):
            yield str(tool_path), _summarise(tool_path.stat())


def _list_linked_folders(path: str, status: os.stat_result) -> list[Path]:
    """Return the folders that a copied file leads to, as after `npm link` or `pip install --editable`."""
    if stat.S_ISLNK(status.st_mode) and os.path.isdir(path):
        return [Path(path).resolve()]
    if path.endswith(".pth") or (path.endswith("_finder.py") and "/__editable__" in path):
        text = os.fsdecode(read_untrusted(Path(path), _MAX_INSTALL_FILE_BYTES) or b"")
        return [
            Path(os.path.realpath(folder))
            for folder in _INSTALLED_FOLDER.findall(text)
            if os.path.exists(folder)
        ]
    return []


def _list_named_paths(plan: CopyPlan, commands: str) -> list[Path]:
    """Return the paths that the commands name, and the folders in variables such as `PYTHONPATH`.

    The target of a redirection is left out.
    """
    cwd, variables = Path(plan.roots[0], plan.folder), plan.variables
    text = re.sub(r"\$\{?(\w+)\}?", lambda match: variables.get(match[1], ""), commands)
    text = re.sub(r"['\"]", "", text)
    # Split at the shell's operators, and drop the target of a redirection such as `> out/log`.
    words = [word for word in re.split(r">+\s*[^\s;|&]+|[\s;|&()<=:]", text) if "/" in word.strip("/")]
    words += [word for name in _SEARCH_PATHS for word in variables.get(name, "").split(os.pathsep) if word]
    paths = (Path(os.path.normpath(cwd / os.path.expanduser(word))) for word in words)
    return [path for path in paths if not path.is_relative_to("/dev")]


def _list_tool_paths(plan: CopyPlan, commands: str, named: list[Path]) -> Iterator[Path]:
    """Yield the programs that the commands name, and the places that change when a tool or a package is installed."""
    search_path, home = plan.variables.get("PATH", os.defpath), Path.home()
    programs = (
        shutil.which(word, path=search_path) for word in sorted(set(re.findall(r"[\w.+-]+", commands)))
    )
    found = [*named, *(Path(program) for program in programs if program)]
    yield from found
    folders = {Path(folder) for folder in search_path.split(os.pathsep) if os.path.isabs(folder)}
    folders |= {Path(path).parent for program in found for path in (program, os.path.realpath(program))}
    for folder in sorted(
        {folder for folder in folders if folder.name in ("bin", "sbin", "shims")} | {home / ".local/bin"}
    ):
        yield folder
        for pattern in _INSTALLED_PACKAGES:
            yield from sorted(folder.parent.glob(pattern))
    yield from (Path(name).expanduser() for name in _MACHINE_FILES)


def _walk(roots: Iterable[Path]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each file and link, and what a link leads to. Python's compiled files are left out, as any run adds some."""
    pending = [os.path.realpath(root) for root in roots]
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                names = sorted(set(os.listdir(path)) - {"__pycache__", ".git"})
                pending += (f"{path}/{name}" for name in names)
                continue
            yield path, status
            if stat.S_ISLNK(status.st_mode) and os.path.isfile(path):
                pending.append(os.path.realpath(path))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            raise _UnknownConditions from None


def _summarise(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mode, status.st_ctime_ns
