"""This module decides which files to copy into a workspace although they are in no snapshot.

The checks need such files, for example installed packages, virtual environments and `.env` files.
"""

import glob
import os
import re
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.system.files import read_untrusted
from shearpin.system.git import ignore_rules
from shearpin.system.git.repository import Repository, WorkingTreeStatus
from shearpin.system.git.runner import REDIRECTING_VARIABLES
from shearpin.system.workspace import tool_trust, venvs

ENTRY_LIMIT = 10_000_000
"""The size limit in bytes for one git-ignored file or folder.

A larger one is copied only if it holds installed packages, or the spec's `carry` names it."""
TOTAL_LIMIT = 200_000_000
"""The size limit in bytes for all git-ignored files and folders together, with the same exceptions."""
_MIN_ENTRY_BYTES = 1000
"""Every file and folder counts as at least this large, so that a great many tiny files exceed the limit too."""
# This matches the start of a relative path that leads upwards, such as `../shared` or `../../lib`.
_UPWARD_PATH = re.compile(r"(?<![\w./])(?:\.\./)+[\w.@-]+")
_MANIFESTS = ("pyproject.toml", "requirements.txt", "package.json", "Cargo.toml", "go.mod", "go.work")
_PACKAGE_FOLDERS = ("node_modules", "vendor", ".yarn", "bower_components", "__pypackages__")
# Jobs do not get these variables, which could lead git or a shell from a workspace to the user's repository.
_REDIRECTING_VARIABLES = (*REDIRECTING_VARIABLES, "OLDPWD")


@dataclass(frozen=True)
class CopyPlan:
    roots: list[str]
    """The real path of the user's checkout, then the path that their shell knows it by, if that differs."""
    folder: str
    """The folder in which commands run, relative to the root."""
    entries: list[str]
    """The files and folders to copy, relative to the root."""
    submodules: list[str]
    outside_venvs: list[Path]
    """The virtual environments to copy from outside the root."""
    siblings: list[str]
    """Folders beside the root that a manifest depends on by path."""
    left_out: list[str]
    """The ignored files and folders that are too large to copy."""
    variables: Mapping[str, str]
    secrets: Sequence[str] = ()
    """The URLs that notifications are sent to. No job gets these URLs, and no log keeps them."""
    carried: Sequence[str] = ()
    """The entries that `carry` names."""
    trust: tool_trust.ToolTrust = field(default_factory=tool_trust.ToolTrust)


def make_copy_plan(repo: Repository, status: WorkingTreeStatus, folder: str, spec: Spec) -> CopyPlan:
    """Decide what each workspace gets a copy of."""
    roots, cwd = _list_root_paths(repo.root, folder), repo.root / folder
    _refuse_links_back(repo.root, status.links, roots)
    secrets = spec.review.resolve_urls(os.environ)
    variables = _select_variables((*_REDIRECTING_VARIABLES, *spec.review.variables), secrets)
    commands = [*(check.run for check in (*spec.done, *spec.keep)), spec.setup or ""]
    if spec.measure:
        commands += spec.measure.commands
    if "VIRTUAL_ENV" not in variables and (venv := venvs.find_managed(commands, cwd, variables)):
        variables["VIRTUAL_ENV"] = str(venv)

    candidates = [_widen_to_venv(repo.root, path) for path in (*status.ignored, *status.excluded)]
    candidates = [path for path in candidates if not ignore_rules.is_cache(path)]
    too_large = _find_too_large(repo.root, candidates)
    submodules = [path for path in status.submodules if (repo.root / path / ".git").exists()]
    carried = _expand_carry(repo.root, cwd, spec.carry)
    wanted = {*(set(candidates) - too_large), *submodules, *carried, *status.empty_folders}
    return CopyPlan(
        roots=roots,
        folder=folder,
        entries=sorted(path for path in wanted if not _is_within(path, wanted)),
        submodules=submodules,
        outside_venvs=venvs.list_to_copy(roots, commands, cwd, variables),
        siblings=_find_siblings(repo.root, folder),
        left_out=sorted(path for path in too_large - carried if not _is_within(path, carried)),
        variables=variables,
        secrets=secrets,
        carried=sorted(carried),
        trust=tool_trust.find(repo, status.ignored, variables),
    )


def _select_variables(excluded_names: Sequence[str], secrets: Sequence[str]) -> dict[str, str]:
    variables = {}
    for name, value in os.environ.items():
        if name not in excluded_names and not any(secret in value for secret in secrets):
            variables[name] = value
    return variables


def _find_too_large(root: Path, paths: list[str]) -> set[str]:
    """Return the paths that exceed a limit. The smallest are admitted first, and packages are always admitted."""
    sizes = {
        path: measure_up_to_limit(root / path)
        for path in dict.fromkeys(paths)
        if not holds_packages(root / path)
    }
    too_large, total = set(), 0
    for path in sorted(sizes, key=sizes.__getitem__):
        total += sizes[path]
        if sizes[path] > ENTRY_LIMIT or total > TOTAL_LIMIT:
            too_large.add(path)
    return too_large


def holds_packages(path: Path) -> bool:
    return path.name in _PACKAGE_FOLDERS or venvs.is_venv(path) or os.path.isdir(path / "conda-meta")


def _find_siblings(root: Path, folder: str) -> list[str]:
    siblings = set()
    for manifest in (root / subfolder / name for subfolder in {"", folder} for name in _MANIFESTS):
        text = (read_untrusted(manifest, 1_000_000) or b"").decode(errors="replace")
        for relative_path in _UPWARD_PATH.findall(text):
            path = Path(os.path.normpath(manifest.parent / relative_path))
            if path.parent == root.parent and path != root and path.is_dir():
                siblings.add(path.name)
    return sorted(siblings)


def _list_root_paths(root: Path, folder: str) -> list[str]:
    shell_path = os.environ.get("PWD", "")
    if folder:
        shell_path = shell_path.removesuffix(f"/{folder}")
    if shell_path != str(root) and os.path.realpath(shell_path or "/") == str(root):
        return [str(root), shell_path]
    return [str(root)]


def _widen_to_venv(root: Path, path: str) -> str:
    """Return the virtual environment that directly contains `path`, or else `path` itself.

    git lists the entries of an environment one by one if the environment has its own `.gitignore`.
    """
    parent = os.path.dirname(path)
    if parent and venvs.is_venv(root / parent):
        return parent
    return path


def _is_within(path: str, folders: set[str]) -> bool:
    return any(str(parent) in folders for parent in Path(path).parents)


def measure_up_to_limit(path: Path) -> int:
    """Count the bytes under a path until they pass `ENTRY_LIMIT`. What cannot be copied counts as over the limit."""
    total, pending = 0, [str(path)]
    try:
        while pending and total <= ENTRY_LIMIT:
            current = pending.pop()
            status = os.lstat(current)
            total += max(status.st_size, _MIN_ENTRY_BYTES)
            if stat.S_ISDIR(status.st_mode):
                pending += (os.path.join(current, name) for name in os.listdir(current))
            elif stat.S_ISREG(status.st_mode) and not os.access(current, os.R_OK):
                return ENTRY_LIMIT + 1
    except OSError:
        return ENTRY_LIMIT + 1
    return total


def _expand_carry(root: Path, cwd: Path, patterns: tuple[str, ...]) -> set[str]:
    carried = set()
    for pattern in patterns:
        path = Path(os.path.normpath(cwd / pattern))
        if not path.is_relative_to(root) or path == root or ".git" in path.relative_to(root).parts:
            raise UsageError(f"carry: {pattern!r} is not among the repository's files")
        names = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True, include_hidden=True)
        matches = [root / name for name in names]
        if os.path.lexists(path):
            matches = [path]
        if not matches:
            raise UsageError(f"carry: there is no {pattern!r} in {cwd}")
        carried |= {str(match.relative_to(root)) for match in matches}
    return carried


def _refuse_links_back(root: Path, links: list[str], root_paths: list[str]) -> None:
    for link in links:
        if not (root / link).is_symlink():
            continue
        target = (root / link).readlink()
        if any(map(target.is_relative_to, root_paths)):
            raise UsageError(
                f"{link} is a link to {target}, so in a copy of the project it would still lead to your own "
                "files, and the checks would test those; make the link relative"
            )
