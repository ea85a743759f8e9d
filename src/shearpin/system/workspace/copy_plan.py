"""The part of the user's project that is in no snapshot, and that the checks need all the same."""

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
from shearpin.system.workspace import tool_trust, venvs

ENTRY_LIMIT = 10_000_000
"""Bytes. A larger ignored file or folder is copied only if it holds packages or `carry` names it."""
TOTAL_LIMIT = 200_000_000
_MANIFESTS = ("pyproject.toml", "requirements.txt", "package.json", "Cargo.toml", "go.mod", "go.work")
_PACKAGES = ("node_modules", "vendor", ".yarn", "bower_components", "__pypackages__")
# They would make git, in a checkout, work on the user's repository.
_REDIRECTS = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "OLDPWD",
)


@dataclass(frozen=True)
class CopyPlan:
    roots: list[str]
    """The user's checkout: its real path, then the one that their shell knows it by, if that differs."""
    folder: str
    entries: list[str]
    """What to copy, relative to the root."""
    submodules: list[str]
    outside: list[Path]
    """Virtual environments to copy from beyond the root."""
    siblings: list[str]
    """Folders beside the root that a manifest depends on by path."""
    left_out: list[str]
    variables: Mapping[str, str]
    secrets: Sequence[str] = ()
    """The URLs that notices go to. No job gets them, and no log keeps them."""
    carried: Sequence[str] = ()
    """The entries that `carry` names."""
    trusted: tool_trust.ToolTrust = field(default_factory=tool_trust.ToolTrust)


def plan(repo: Repository, survey: WorkingTreeStatus, folder: str, spec: Spec) -> CopyPlan:
    """Decide what each checkout gets a copy of."""
    roots, cwd = _names(repo.root, folder), repo.root / folder
    _refuse_links_back(repo.root, survey.links, roots)
    withheld, secrets = (*_REDIRECTS, *spec.review.variables), spec.review.urls(os.environ)
    variables = {
        k: v for k, v in os.environ.items() if k not in withheld and not any(s in v for s in secrets)
    }
    commands = [*(check.run for check in (*spec.done, *spec.keep)), spec.setup or ""]
    if "VIRTUAL_ENV" not in variables and (venv := venvs.managed(commands, cwd, variables)):
        variables["VIRTUAL_ENV"] = str(venv)

    candidates = (_whole(repo.root, path) for path in (*survey.ignored, *survey.apart))
    entries = {path: is_packages(repo.root / path) for path in candidates if not ignore_rules.is_cache(path)}
    sizes = {path: bounded_size(repo.root / path) for path, packages in entries.items() if not packages}
    left_out, total = set(), 0
    for path in sorted(sizes, key=sizes.__getitem__):
        total += sizes[path]
        if sizes[path] > ENTRY_LIMIT or total > TOTAL_LIMIT:
            left_out.add(path)
    submodules = [path for path in survey.submodules if (repo.root / path / ".git").exists()]
    carried = _carried(repo.root, cwd, spec.carry)
    wanted = {*(path for path in entries if path not in left_out), *submodules, *carried, *survey.empty}
    return CopyPlan(
        roots=roots,
        folder=folder,
        entries=sorted(path for path in wanted if not _within(path, wanted)),
        submodules=submodules,
        outside=venvs.to_copy(roots, commands, cwd, variables),
        siblings=_siblings(repo.root, folder),
        left_out=sorted(path for path in left_out if path not in carried and not _within(path, carried)),
        variables=variables,
        secrets=secrets,
        carried=sorted(carried),
        trusted=tool_trust.find(repo, survey.ignored, variables),
    )


def is_packages(path: Path) -> bool:
    return path.name in _PACKAGES or venvs.is_venv(path) or os.path.isdir(path / "conda-meta")


def _siblings(root: Path, folder: str) -> list[str]:
    found = set()
    for manifest in (root / place / name for place in {"", folder} for name in _MANIFESTS):
        text = (read_untrusted(manifest, 1_000_000) or b"").decode(errors="replace")
        for written in re.findall(r"(?<![\w./])(?:\.\./)+[\w.@-]+", text):
            path = Path(os.path.normpath(manifest.parent / written))
            found |= {path.name} if path.parent == root.parent and path != root and path.is_dir() else set()
    return sorted(found)


def _names(root: Path, folder: str) -> list[str]:
    shown = os.environ.get("PWD", "").removesuffix(f"/{folder}" if folder else "")
    return [
        str(root),
        *([shown] if shown != str(root) and os.path.realpath(shown or "/") == str(root) else []),
    ]


def _whole(root: Path, path: str) -> str:
    """A virtual environment that ignores itself from within is listed piece by piece."""
    parent = os.path.dirname(path)
    return parent if parent and venvs.is_venv(root / parent) else path


def _within(path: str, folders: set[str]) -> bool:
    return any(str(parent) in folders for parent in Path(path).parents)


def bounded_size(path: Path) -> int:
    """The bytes under a path, counted only until they pass the limit. What cannot be copied passes it."""
    total, pending = 0, [str(path)]
    try:
        while pending and total <= ENTRY_LIMIT:
            found = os.lstat(current := pending.pop())
            total += max(found.st_size, 1000)
            if stat.S_ISDIR(found.st_mode):
                pending += (os.path.join(current, name) for name in os.listdir(current))
            elif stat.S_ISREG(found.st_mode) and not os.access(current, os.R_OK):
                return ENTRY_LIMIT + 1
    except OSError:
        return ENTRY_LIMIT + 1
    return total


def _carried(root: Path, cwd: Path, patterns: tuple[str, ...]) -> set[str]:
    found = set()
    for pattern in patterns:
        path = Path(os.path.normpath(cwd / pattern))
        if not path.is_relative_to(root) or path == root or ".git" in path.relative_to(root).parts:
            raise UsageError(f"carry: {pattern!r} is not among the repository's files")
        names = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True, include_hidden=True)
        matches = [path] if os.path.lexists(path) else [root / name for name in names]
        if not matches:
            raise UsageError(f"carry: there is no {pattern!r} in {cwd}")
        found |= {str(match.relative_to(root)) for match in matches}
    return found


def _refuse_links_back(root: Path, links: list[str], names: list[str]) -> None:
    for link in links:
        target = Path(os.readlink(root / link) if (root / link).is_symlink() else "")
        if any(map(target.is_relative_to, names)):
            raise UsageError(
                f"{link} is a link to {target}, so in a copy of the project it would still lead to your own "
                "files, and the checks would test those; make the link relative"
            )
