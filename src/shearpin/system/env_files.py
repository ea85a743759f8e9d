"""Finding a project's `.env` files, and the secrets in them."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from dotenv.parser import parse_stream

from shearpin.core import redaction
from shearpin.system.git import ignore_rules
from shearpin.system.git.runner import Git

_NAME = re.compile(r"\.env.*|.*\.env|\.flaskenv|\.dev\.vars.*")
_TEMPLATE = re.compile(r"\b(example|sample|template|dist)\b")
_NOT_THE_PROJECTS = (".git", "node_modules")
_MARKS_OF_TOOLS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


def find(folder: Path) -> list[Path]:
    """The `.env` files in every folder of the repository that `folder` is in."""
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    # A home folder may be a repository of dotfiles, and is far too large to search.
    if root is None or root == Path.home():
        return [path for path in folder.glob("*") if _NAME.fullmatch(path.name)]
    found = list(_search(root))
    templates = [path for path in found if _TEMPLATE.search(path.name)]
    placeholders = _tracked(root, templates)
    return [path for path in found if path not in placeholders]


def secrets_in(text: str) -> list[str]:
    """The secrets in the text of a `.env` file, with those in lines that are overridden or commented out."""
    found = redaction.in_file(text)
    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            found += redaction.in_setting(binding.key, binding.value)
    return found


def _search(root: Path) -> Iterator[Path]:
    pending = [str(root)]
    while pending:
        folder = pending.pop()
        entries = _entries(folder)
        if folder != str(root) and any(entry.name in _MARKS_OF_TOOLS for entry in entries):
            continue
        # Some projects keep theirs in a folder, as in `.envs/.local/.django`.
        is_env_folder = "/.env" in folder.removeprefix(str(root))
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                if is_env_folder or _NAME.fullmatch(entry.name):
                    yield Path(entry.path)
            elif entry.name not in _NOT_THE_PROJECTS and not ignore_rules.is_cache(entry.name):
                pending.append(entry.path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """A folder that cannot be read is not copied to a checkout either."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _tracked(root: Path, paths: list[Path]) -> set[Path]:
    if not paths:
        return set()
    git = Git.of_user(root).using(GIT_LITERAL_PATHSPECS="1")
    return {root / name for name in git.fields("ls-files", "-z", "--", *paths, ok=(0, 128))}
