"""Whose money an agent spends. Keys are named by their variable, and their values are never kept."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from shearpin.core.loose import Fields
from shearpin.system.user_files import text_of

MAX_SETTINGS = 16 * 2**20


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or os.path.expanduser("~"))


def stored(path: Path) -> Fields:
    """An agent's settings or login."""
    return Fields.parse(text_of(path, MAX_SETTINGS))


def api_key(variable: str, overrides: str | None = None) -> str:
    """`overrides` is a plan that would pay, were the key not there."""
    return f"the API key in {variable}" + (f", not {overrides} (unset it to use that)" if overrides else "")


def provider_key(provider: str, env: Mapping[str, str]) -> str | None:
    """A provider's key, by the convention that names its variable."""
    variable = re.sub(r"\W", "_", provider).upper() + "_API_KEY"
    return api_key(variable) if env.get(variable) else None
