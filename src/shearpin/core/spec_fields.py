"""This module defines the types of the values in a settings file.

They are strict, and a value of the wrong type is an error, because a misread limit could let a loop run all night.
"""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer

from shearpin.core.durations import parse_duration
from shearpin.core.network_entries import limit_entries, validate_entry
from shearpin.core.record import Record


def _parse_seconds(value: object) -> float:
    if isinstance(value, str):
        return parse_duration(value)
    raise ValueError(f'{value!r} is not a duration; write it in quotes with a unit, as in "90s" or "20m"')


def _parse_share(value: object) -> float:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,2}(\.[0-9]+)? ?%", value.strip()):
        return float(value.strip()[:-1]) / 100
    raise ValueError(f'{value!r} is not a share; write a percentage below 100 in quotes, as in "30%"')


def wrap_single_value(value: object) -> object:
    """Let a key that takes a list be given a single value."""
    if isinstance(value, str | dict | Record):
        return (value,)
    return value


def validate_text(text: str) -> str:
    if not text.strip():
        raise ValueError("may not be empty")
    if "\0" in text:
        raise ValueError("may not hold a NUL character")
    return text


Text = Annotated[str, AfterValidator(validate_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(wrap_single_value)]
NetworkEntries = Annotated[
    tuple[Annotated[str, AfterValidator(validate_entry)], ...],
    BeforeValidator(wrap_single_value),
    AfterValidator(limit_entries),
]
Duration = Annotated[
    float, BeforeValidator(_parse_seconds), PlainSerializer(lambda s: f"{s:f}s", return_type=str)
]
"""A duration is written as `"20m"`, and held in seconds."""
Share = Annotated[
    float, BeforeValidator(_parse_share), PlainSerializer(lambda s: f"{s * 100:f}%", return_type=str)
]
"""A share is written as `"30%"`, and held as a fraction."""
Positive = Annotated[int, Field(strict=True, gt=0)]
Money = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]
"""An amount in USD."""
Switch = Annotated[bool, Field(strict=True)]


class SettingsTable(Record):
    model_config = ConfigDict(extra="forbid")
