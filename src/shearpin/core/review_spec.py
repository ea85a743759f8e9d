"""The `[review]` table: how a person hears of a run."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainSerializer

from shearpin.core.digests import digest
from shearpin.core.spec_fields import SettingsTable, Switch, one_or_many

ENV = "env:"
WITHHELD = "withheld:"


def _destination(value: object) -> str:
    text = value.strip() if isinstance(value, str) else ""
    if named := re.fullmatch(r"(?i:env) ?: ?\$?([A-Za-z_]\w*)", text, re.ASCII):
        return ENV + named[1]
    if re.fullmatch(rf"{WITHHELD}[0-9a-f]+|[A-Za-z][\w+-]*://[^\0]*", text):
        return text
    # It may be a secret with a slip in it, so it is not quoted.
    raise ValueError('each must be "env:NAME", a variable that holds an Apprise URL, or such a URL itself')


def recorded(destination: str) -> str:
    """A URL is a secret, so a record holds only enough to find it in the spec's file again."""
    if destination.startswith((ENV, WITHHELD)):
        return destination
    return WITHHELD + digest(destination, 16)


Destination = Annotated[str, BeforeValidator(_destination), PlainSerializer(recorded, return_type=str)]


class Review(SettingsTable):
    pull_request: Switch = False
    notify: Annotated[tuple[Destination, ...], BeforeValidator(one_or_many)] = Field(default=(), repr=False)

    @property
    def variables(self) -> list[str]:
        return [each.removeprefix(ENV) for each in self.notify if each.startswith(ENV)]

    def urls(self, env: Mapping[str, str]) -> list[str]:
        """Those that are known here, for keeping out of logs and out of jobs."""
        written = (each for each in self.notify if not each.startswith((ENV, WITHHELD)))
        held = (env.get(name, "").strip() for name in self.variables)
        return [*written, *(value for value in held if "://" in value)]
