"""This module defines the base class of every record that is stored or handed to a caller."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Record(BaseModel):
    # Each model is built on first use, so that a command pays only for the records that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True)


def omitted_by_default(default: object) -> Any:
    """Declare a field that is not stored while it holds its default. Use this for every new spec key.

    An older release refuses a key that it does not know. If the key is omitted, that release can still
    read every record that does not use it. Never change such a default, because stored records would
    change their meaning. The first release's keys are always stored for that reason, and so that an
    explicit `max_cost = 20` is not lost.
    """
    return Field(default=default, exclude_if=lambda value: value == default)
