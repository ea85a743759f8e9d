"""These helpers work out which account an agent bills, from its variables and its settings files.

A secret is described by the name of its variable. Its value is never shown.
"""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from shearpin.core import jsonc
from shearpin.core.lenient_json import JsonObject
from shearpin.system.user_files import read_text_or_empty

MAX_SETTINGS = 16 * 2**20
"""At most this many bytes of a settings file are read."""
# Google's key has several names. Other providers follow the convention NAME_API_KEY.
_GOOGLE_KEYS = ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY")


class AgentVariables:
    """The variables that an agent has after reading its settings files, and the file that set each variable."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._values = dict(env)
        self._files: dict[str, Path] = {}

    def get(self, name: str) -> str:
        return self._values.get(name, "")

    def override(self, file: Path, values: Mapping[str, str]) -> None:
        self._values.update(values)
        self._files.update(dict.fromkeys(values, file))

    def add_missing(self, file: Path, values: Mapping[str, str]) -> None:
        self.override(file, {name: value for name, value in values.items() if name not in self._values})

    def describe_key(self, name: str, overrides: str | None = None) -> str:
        return describe_api_key(name, overrides, self._files.get(name))

    def describe_provider_key(self, provider: str) -> str | None:
        """Describe the provider's API key, or return None if none of its usual variables is set."""
        usual = re.sub(r"\W", "_", provider).upper() + "_API_KEY"
        names = _GOOGLE_KEYS if provider == "google" else (usual,)
        return next((self.describe_key(name) for name in names if self.get(name)), None)


def find_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or os.path.expanduser("~"))


def list_project_folders(env: Mapping[str, str]) -> list[Path]:
    """Return the folders from the repository's root down to PWD, which is where the agent starts."""
    if not env.get("PWD"):
        return []
    start = Path(env["PWD"])
    folders = []
    for folder in (start, *start.parents):
        folders.append(folder)
        if os.path.lexists(folder / ".git"):
            return folders[::-1]
    return [start]


def read_json_file(path: Path) -> JsonObject:
    """Read an agent's settings or login. The JSON may have comments, and an unreadable file reads as empty."""
    text = read_text_or_empty(path, MAX_SETTINGS)
    return JsonObject.parse(text) or JsonObject.parse(jsonc.to_json(text))


def read_env_file(path: Path) -> dict[str, str]:
    """Return the variables in a file such as `.env`."""
    text = read_text_or_empty(path)
    if not text:
        return {}
    # The parser is used directly, because `dotenv_values` prints a warning for each line that it skips.
    from dotenv.parser import parse_stream

    return {line.key: line.value or "" for line in parse_stream(io.StringIO(text)) if line.key}


def describe_api_key(name: str, overrides: str | None = None, file: Path | None = None) -> str:
    """Describe the API key in the variable `name` for a person.

    `overrides` names a plan that would pay if the key were not set. `file` is the file that sets the key.
    """
    key = f"the API key in {name}"
    if overrides:
        remedy = f"remove it from {file}" if file else "unset it"
        return f"{key}, not {overrides} ({remedy} to use that)"
    if file:
        return f"{key} (set in {file})"
    return key
