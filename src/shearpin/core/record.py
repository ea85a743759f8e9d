"""The base of every record that is stored or handed to a caller."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Built on first use, so that a command pays only for the records that it touches.
    model_config = ConfigDict(frozen=True, defer_build=True)
