"""The keys and tokens that a job could come by, and records with those taken out."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

from shearpin.core import redaction
from shearpin.core.record import Record
from shearpin.system import env_files
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted
from shearpin.system.known_agents import KNOWN_AGENTS, UserPath

R = TypeVar("R", bound=Record)

_FILE_LIMIT = 2_000_000
_IN_HOME = (".env", ".git-credentials", ".npmrc", ".pypirc", ".aws/credentials")
_FILES = (
    *(path for agent in KNOWN_AGENTS.values() for path in (*agent.logins, *agent.key_files)),
    *(UserPath("HOME", "", name) for name in _IN_HOME),
    UserPath("XDG_CONFIG_HOME", ".config", "gh/hosts.yml"),
)


class Redactor:
    def __init__(self, env: Mapping[str, str], project: Path, more: Iterable[str] = ()) -> None:
        """`more` are secrets that neither a name nor a shape gives away."""
        self._secrets = dict.fromkeys(more, "") | dict(sorted(redaction.among(env.items())))
        self._learn(list(self._secrets))
        self._project = project
        self._logins = [path.locate(env) for path in _FILES]
        self._read_at: dict[Path, int] = {}

    def redact(self, text: str) -> str:
        self._refresh()
        return redaction.redact(redaction.without_cut_words(text), self._secrets)

    def find(self, text: str) -> set[str]:
        """The secrets that the text holds."""
        self._refresh()
        return redaction.find(text, self._secrets)

    def redact_bytes(self, data: bytes) -> bytes:
        return self.redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def scrub(self, record: R) -> R:
        """The record, with every text in it redacted."""
        self._refresh()
        return _rewritten(record, lambda text: redaction.redact(text, self._secrets))

    def restore(self, record: R) -> R:
        """Undo `scrub`, for the keys that are in the environment."""

        def reveal(text: str) -> str:
            for secret, variable in self._secrets.items():
                text = text.replace(redaction.label(variable), secret) if variable else text
            return text

        return _rewritten(record, reveal)

    @cached_property
    def _files(self) -> dict[Path, Callable[[str], list[str]]]:
        """Each file that may hold secrets, with the function that finds them in its text."""
        logins = dict.fromkeys(self._logins, redaction.in_file)
        return logins | dict.fromkeys(env_files.find(self._project), env_files.secrets_in)

    def _refresh(self) -> None:
        """An agent renews its tokens as it works. The old ones stay secret too."""
        for path, secrets_in in self._files.items():
            try:
                changed_at = path.stat().st_mtime_ns
            except OSError:
                continue
            if changed_at != self._read_at.get(path):
                self._read_at[path] = changed_at
                text = decode(read_untrusted(path.resolve(), _FILE_LIMIT) or b"")
                self._learn(secrets_in(text))

    def _learn(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            for text in (secret, *redaction.spellings(secret)):
                self._secrets.setdefault(text, "")


def _rewritten(record: R, change: Callable[[str], str]) -> R:
    # A large suite's record repeats the same few texts for each of its tests.
    change = lru_cache(maxsize=256)(change)

    def walk(value: object) -> object:
        if isinstance(value, dict):
            return {walk(key): walk(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return type(value)(map(walk, value))
        return change(value) if isinstance(value, str) else value

    before = record.model_dump()
    return record if (after := walk(before)) == before else record.model_validate(after)
