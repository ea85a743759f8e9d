"""This module finds a project's `.env` files and the secrets in them, so that those can be redacted."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from shearpin.core import redaction
from shearpin.system.git import ignore_rules
from shearpin.system.git.runner import Git

_ENV_FILE_NAME = re.compile(r"\.env.*|.*\.env|\.flaskenv|\.dev\.vars.*")
"""This matches names such as `.env`, `.env.local`, `prod.env` and Cloudflare's `.dev.vars`."""
_TEMPLATE = re.compile(r"\b(example|sample|template|dist)\b")
_SKIPPED_FOLDERS = (".git", "node_modules")
_TOOL_FOLDER_MARKERS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
"""A folder with one of these entries is a virtual environment or a cache, and is not searched."""


def find(folder: Path) -> list[Path]:
    """Return the `.env` files in every folder of the repository that contains `folder`.

    A tracked template such as `.env.example` is left out, because it holds only placeholders.
    """
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    # Search only `folder` itself if there is no repository, or if the repository is the home folder (a
    # repository of dotfiles), which is far too large to search.
    if root is None or root == Path.home():
        return [path for path in folder.glob("*") if _ENV_FILE_NAME.fullmatch(path.name)]
    env_files = list(_search(root))
    templates = [path for path in env_files if _TEMPLATE.search(path.name)]
    tracked_templates = _select_tracked(root, templates)
    return [path for path in env_files if path not in tracked_templates]


def find_secrets(text: str) -> list[str]:
    """Return the secrets in the text of a `.env` file, including lines that are overridden or commented out."""
    secrets = redaction.find_secrets_in_file(text)
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            secrets += redaction.find_secrets_in_setting(binding.key, binding.value)
    return secrets


def _search(root: Path) -> Iterator[Path]:
    pending = [str(root)]
    while pending:
        folder = pending.pop()
        entries = _list_entries(folder)
        if folder != str(root) and any(entry.name in _TOOL_FOLDER_MARKERS for entry in entries):
            continue
        # Take every file under a folder whose name starts with `.env`, as in `.envs/.local/.django`.
        is_env_folder = "/.env" in folder.removeprefix(str(root))
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                if is_env_folder or _ENV_FILE_NAME.fullmatch(entry.name):
                    yield Path(entry.path)
            elif entry.name not in _SKIPPED_FOLDERS and not ignore_rules.is_cache(entry.name):
                pending.append(entry.path)


def _list_entries(folder: str) -> list[os.DirEntry[str]]:
    """List a folder. An unreadable folder counts as empty, because it is not copied to a checkout either."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _select_tracked(root: Path, paths: list[Path]) -> set[Path]:
    if not paths:
        return set()
    git = Git.for_user_repository(root).with_env(GIT_LITERAL_PATHSPECS="1")
    # Status 128 means that git failed. No template then counts as tracked, so all are searched for secrets.
    return {root / name for name in git.read_fields("ls-files", "-z", "--", *paths, ok=(0, 128))}
