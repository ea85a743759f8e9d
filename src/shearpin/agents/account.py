"""Whose money an agent spends. A secret is named by its variable, and its value is never shown."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from shearpin.core import jsonc
from shearpin.core.lenient_json import JsonObject
from shearpin.system.user_files import text_of

MAX_SETTINGS = 16 * 2**20
# Other providers follow the convention NAME_API_KEY.
_GOOGLE_KEYS = ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY")


class AgentVariables:
    """The variables that an agent has once it has read its own files, and the file that set each one."""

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

    def api_key(self, name: str, overrides: str | None = None) -> str:
        return api_key(name, overrides, self._files.get(name))

    def provider_key(self, provider: str) -> str | None:
        usual = re.sub(r"\W", "_", provider).upper() + "_API_KEY"
        names = _GOOGLE_KEYS if provider == "google" else (usual,)
        return next((self.api_key(name) for name in names if self.get(name)), None)


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or os.path.expanduser("~"))


def project_folders(env: Mapping[str, str]) -> list[Path]:
    """The folders from the repository's root down to PWD, which is where the agent starts."""
    if not env.get("PWD"):
        return []
    start = Path(env["PWD"])
    folders = []
    for folder in (start, *start.parents):
        folders.append(folder)
        if os.path.lexists(folder / ".git"):
            return folders[::-1]
    return [start]


def stored(path: Path) -> JsonObject:
    """An agent's settings or login."""
    text = text_of(path, MAX_SETTINGS)
    return JsonObject.parse(text) or JsonObject.parse(jsonc.to_json(text))


def env_file(path: Path) -> dict[str, str]:
    """The variables in a file such as `.env`."""
    if not (text := text_of(path)):
        return {}
    # The parser is used directly, because `dotenv_values` prints a warning for each line that it skips.
    from dotenv.parser import parse_stream

    return {line.key: line.value or "" for line in parse_stream(io.StringIO(text)) if line.key}


def api_key(name: str, overrides: str | None = None, file: Path | None = None) -> str:
    """`overrides` is a plan that would pay, were the key not there. `file` is where the key is set."""
    key = f"the API key in {name}"
    if overrides:
        remedy = f"remove it from {file}" if file else "unset it"
        return f"{key}, not {overrides} ({remedy} to use that)"
    return f"{key} (set in {file})" if file else key
