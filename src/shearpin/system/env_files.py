"""Finding a project's `.env` files, and the secrets in them."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from dotenv.parser import parse_stream

from shearpin.core import redaction
from shearpin.system import ignoring
from shearpin.system.git import Git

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
    for folder, children, names in os.walk(root):
        if folder != str(root) and not _MARKS_OF_TOOLS.isdisjoint([*children, *names]):
            children.clear()
            continue
        children[:] = [
            name for name in children if name not in _NOT_THE_PROJECTS and not ignoring.is_cache(name)
        ]
        # Some projects keep theirs in a folder, as in `.envs/.local/.django`.
        is_env_folder = "/.env" in folder.removeprefix(str(root))
        yield from (Path(folder, name) for name in names if is_env_folder or _NAME.fullmatch(name))


def _tracked(root: Path, paths: list[Path]) -> set[Path]:
    if not paths:
        return set()
    git = Git.of_user(root).using(GIT_LITERAL_PATHSPECS="1")
    return {root / name for name in git.fields("ls-files", "-z", "--", *paths, ok=(0, 128))}
