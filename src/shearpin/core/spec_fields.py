"""The kinds of value that a settings file holds. Loose types are errors: a misread limit runs all night."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer

from shearpin.core.durations import parse_duration
from shearpin.core.record import Record


def _seconds(value: object) -> float:
    if isinstance(value, str):
        return parse_duration(value)
    raise ValueError(f'{value!r} is not a duration; write it in quotes with a unit, as in "90s" or "20m"')


def _share(value: object) -> float:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,2}(\.[0-9]+)? ?%", value.strip()):
        return float(value.strip()[:-1]) / 100
    raise ValueError(f'{value!r} is not a share; write a percentage below 100 in quotes, as in "30%"')


def one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str | dict | Record) else value


def usable(text: str) -> str:
    if not text.strip():
        raise ValueError("may not be empty")
    if "\0" in text:
        raise ValueError("may not hold a NUL character")
    return text


Text = Annotated[str, AfterValidator(usable)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(one_or_many)]
Duration = Annotated[float, BeforeValidator(_seconds), PlainSerializer(lambda s: f"{s:f}s", return_type=str)]
"""Written as `"20m"`, held as seconds."""
Share = Annotated[float, BeforeValidator(_share), PlainSerializer(lambda s: f"{s * 100:f}%", return_type=str)]
"""Written as `"30%"`, held as a fraction."""
Positive = Annotated[int, Field(strict=True, gt=0)]
Money = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]
"""In USD."""
Switch = Annotated[bool, Field(strict=True)]


class SettingsTable(Record):
    model_config = ConfigDict(extra="forbid")
