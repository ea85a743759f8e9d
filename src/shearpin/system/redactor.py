"""This module collects the secrets that a job could get hold of, and removes them from texts and records."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

from shearpin.core import redaction
from shearpin.core.record import Record
from shearpin.system import env_files
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import UserPath

R = TypeVar("R", bound=Record)

_MAX_FILE_BYTES = 2_000_000
_SECRET_FILES_IN_HOME = (".env", ".git-credentials", ".npmrc", ".pypirc", ".aws/credentials")
_SECRET_FILES = (
    *(path for agent in KNOWN_AGENTS.values() for path in (*agent.logins, *agent.key_files)),
    *(UserPath(variable="HOME", default="", name=name) for name in _SECRET_FILES_IN_HOME),
    UserPath(variable="XDG_CONFIG_HOME", default=".config", name="gh/hosts.yml"),
)


class Redactor:
    def __init__(self, env: Mapping[str, str], project: Path, extra_secrets: Iterable[str] = ()) -> None:
        """Collect the secrets in `env`. `extra_secrets` are secrets that would not be recognised by name or shape."""
        self._secrets = dict.fromkeys(extra_secrets, "") | dict(
            sorted(redaction.find_secrets_in_variables(env.items()))
        )
        """The variable that holds each secret, or an empty name if no variable does."""
        # Add the encoded forms of the secrets that were just collected.
        self._add_secrets(list(self._secrets))
        self._project = project
        self._secret_files = [path.locate(env) for path in _SECRET_FILES]
        self._modified_times: dict[Path, int] = {}

    def redact(self, text: str) -> str:
        """Return the text with its secrets replaced.

        Where the middle of some output was cut out, the words on each side of the gap are dropped too.
        Either could be part of a secret, which would no longer be recognised.
        """
        self._refresh()
        return redaction.redact(redaction.drop_cut_words(text), self._secrets)

    def freeze(self) -> Callable[[str], str]:
        """Return a quicker `redact`, for a web page with many short texts.

        It knows only the secrets that are known now, and does not check the files for new ones at each
        call.
        """
        self._refresh()
        secrets = dict(self._secrets)
        return lambda text: redaction.redact(redaction.drop_cut_words(text), secrets)

    def find(self, text: str) -> set[str]:
        """Return the secrets that the text contains."""
        self._refresh()
        return redaction.find(text, self._secrets)

    def redact_host(self, host: str) -> str:
        """Return a host name in lower case, with its secrets replaced.

        Secrets are matched in lower case too, because many clients convert a host name before they look
        it up.
        """
        self._refresh()
        secrets = {secret.lower(): variable for secret, variable in self._secrets.items()}
        # The known formats are removed first, because some are recognised only by their capitals.
        return redaction.redact(redaction.redact(host, {}).lower(), secrets)

    def redact_bytes(self, data: bytes) -> bytes:
        return self.redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def redact_record(self, record: R) -> R:
        """Return the record with every text in it redacted."""
        self._refresh()
        return _rewrite_texts(record, lambda text: redaction.redact(text, self._secrets))

    def restore(self, record: R) -> R:
        """Put back the redacted secrets of a record. Only secrets that are in the environment can be restored."""

        def reveal(text: str) -> str:
            for secret, variable in self._secrets.items():
                if variable:
                    text = text.replace(redaction.make_label(variable), secret)
            return text

        return _rewrite_texts(record, reveal)

    @cached_property
    def _secret_finders(self) -> dict[Path, Callable[[str], list[str]]]:
        """Each file that may hold secrets, with the function that finds them in its text."""
        logins = dict.fromkeys(self._secret_files, redaction.find_secrets_in_file)
        return logins | dict.fromkeys(env_files.find(self._project), env_files.find_secrets)

    def _refresh(self) -> None:
        """Read the files that have changed, since an agent renews its tokens as it works. Old tokens stay secret."""
        for path, find_secrets in self._secret_finders.items():
            try:
                changed_at = path.stat().st_mtime_ns
            except OSError:
                continue
            if changed_at != self._modified_times.get(path):
                self._modified_times[path] = changed_at
                text = decode(read_untrusted(path.resolve(), _MAX_FILE_BYTES) or b"")
                self._add_secrets(find_secrets(text))

    def _add_secrets(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            for text in (secret, *redaction.list_encodings(secret)):
                self._secrets.setdefault(text, "")


def _rewrite_texts(record: R, change: Callable[[str], str]) -> R:
    # Cache the results, because a large suite's record repeats the same few texts for each of its tests.
    change = lru_cache(maxsize=256)(change)

    def walk(value: object) -> object:
        if isinstance(value, dict):
            return {walk(key): walk(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return type(value)(map(walk, value))
        if isinstance(value, str):
            return change(value)
        return value

    before = record.model_dump()
    after = walk(before)
    if after == before:
        return record
    return record.model_validate(after)
