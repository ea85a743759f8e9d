"""This module defines the `[review]` table, which says how a person learns that a run has ended.

Notifications are sent with the Apprise library, which names each destination by a URL.
"""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainSerializer

from shearpin.core.digests import digest
from shearpin.core.spec_fields import SettingsTable, Switch, wrap_single_value

ENV_PREFIX = "env:"
"""The prefix of a destination that names a variable, as in `env:SLACK_URL`."""
WITHHELD = "withheld:"
"""The prefix of a stored destination whose URL was replaced with its digest."""


def _validate_destination(value: object) -> str:
    """Accept a URL, a withheld URL or a variable. Normalise a spelling such as `ENV: $NAME` to `env:NAME`."""
    text = ""
    if isinstance(value, str):
        text = value.strip()
    if match := re.fullmatch(r"(?i:env) ?: ?\$?([A-Za-z_]\w*)", text, re.ASCII):
        return ENV_PREFIX + match[1]
    if re.fullmatch(rf"{WITHHELD}[0-9a-f]+|[A-Za-z][\w+-]*://[^\0]*", text):
        return text
    # The message does not quote the value, because the value may be a mistyped secret.
    raise ValueError('each must be "env:NAME", a variable that holds an Apprise URL, or such a URL itself')


def withhold_url(destination: str) -> str:
    """Return the destination as it is stored.

    A URL is a secret, so store only its digest, which is enough to find the URL in the spec's file again.
    """
    if destination.startswith((ENV_PREFIX, WITHHELD)):
        return destination
    return WITHHELD + digest(destination, 16)


Destination = Annotated[
    str, BeforeValidator(_validate_destination), PlainSerializer(withhold_url, return_type=str)
]


class Review(SettingsTable):
    pull_request: Switch = False
    notify: Annotated[tuple[Destination, ...], BeforeValidator(wrap_single_value)] = Field(
        default=(), repr=False
    )

    @property
    def variables(self) -> list[str]:
        """The names of the environment variables that hold a destination."""
        return [
            destination.removeprefix(ENV_PREFIX)
            for destination in self.notify
            if destination.startswith(ENV_PREFIX)
        ]

    def resolve_urls(self, env: Mapping[str, str]) -> list[str]:
        """Return the URLs that the spec or `env` holds, so that they can be kept out of logs and jobs."""
        from_spec = [
            destination for destination in self.notify if not destination.startswith((ENV_PREFIX, WITHHELD))
        ]
        from_env = [env.get(name, "").strip() for name in self.variables]
        return from_spec + [value for value in from_env if "://" in value]
