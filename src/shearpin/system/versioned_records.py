"""This module reads and writes stored records.

A record in an older format can still be read. One in a newer format raises an error that asks the user to
upgrade Shearpin.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from pydantic import ValidationError

from shearpin.core.errors import MachineError, NewerFormatError
from shearpin.core.record import Record
from shearpin.core.text import one_line

R = TypeVar("R", bound=Record)


def dump(record: Record, kind: str, version: int) -> bytes:
    """Write a record as one JSON object that names its format."""
    return json.dumps({f"shearpin-{kind}": version} | record.model_dump()).encode()


def load(model: type[R], data: bytes, kind: str, version: int, source: object, remedy: str = "") -> R:
    """Read what `dump` wrote, in any format up to `version`.

    `source` says where the data came from, and `remedy` what to do if it is damaged. Only error messages
    use them.
    """
    damage_message = f"{source} is damaged"
    if remedy:
        damage_message += f"; {remedy}"
    with explain_errors(source, damage_message):
        fields = dict(json.loads(data))
        check_version(fields.pop(f"shearpin-{kind}"), version, source)
        return model.model_validate(fields, extra="forbid")


def check_version(version: object, newest: int, source: object) -> None:
    """Accept every format from 1 to `newest`."""
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"{version!r} is not a format")
    if version > newest:
        raise NewerFormatError(f"{source} has format {version}, and this reads {newest}; upgrade Shearpin")


@contextmanager
def explain_errors(source: object, damage_message: str) -> Iterator[None]:
    """Turn a failure to read a record into an error for the user.

    If the record holds something that this release does not know, the error advises an upgrade. Any other
    failure is reported with `damage_message`.

    Validate with `extra="forbid"` inside the block, because silently dropping a field could change a
    record's meaning.
    """
    try:
        yield
    except ValidationError as error:
        unknown = _name_unknown_part(error)
        if unknown is None:
            raise MachineError(damage_message) from None
        raise NewerFormatError(
            f"{source} holds {one_line(unknown, 100)}, which this release does not know; upgrade Shearpin"
        ) from None
    except (ValueError, KeyError, TypeError):
        raise MachineError(damage_message) from None


def _name_unknown_part(error: ValidationError) -> str | None:
    for problem in error.errors():
        if problem["type"] == "union_tag_invalid":
            return f"the event {problem['ctx']['tag']!r}"
        if problem["type"] == "extra_forbidden":
            return f"the key {problem['loc'][-1]!r}"
        if problem["type"] == "literal_error" and isinstance(problem["input"], str):
            return f"the value {problem['input']!r}"
    return None
