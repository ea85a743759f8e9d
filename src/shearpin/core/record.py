"""This module defines the base class of every record that is stored or handed to a caller."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Record(BaseModel):
    # Each model is built on first use, so that a command pays only for the records that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True)


def omitted_by_default(default: object) -> Any:
    """Declare a field that is not stored while it holds its default. Use this for every new spec key.

    An older release refuses a key that it does not know. If the key is omitted, that release can still
    read every record that does not use the key.

    Never change the default of such a field, because stored records would change their meaning. The keys
    of the first release do not use this function, and are always stored. That leaves their defaults free to
    change, and keeps an explicit `max_cost = 20` distinct from the default of 20.
    """
    return Field(default=default, exclude_if=lambda value: value == default)
