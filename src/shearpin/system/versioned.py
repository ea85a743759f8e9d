"""Records that are stored as one JSON object, which names its format."""

import json
from typing import TypeVar

from shearpin.core.errors import MachineError
from shearpin.core.record import Record

R = TypeVar("R", bound=Record)


def dump(record: Record, kind: str, version: int) -> bytes:
    return json.dumps({f"shearpin-{kind}": version} | record.model_dump()).encode()


def load(model: type[R], data: bytes, kind: str, version: int, place: object, remedy: str = "") -> R:
    """`place` and `remedy` are for the error."""
    try:
        found = json.loads(data)
        if (written := found[f"shearpin-{kind}"]) != version:
            raise MachineError(f"{place} has format {written}, and this reads {version}; upgrade Shearpin")
        return model.model_validate(found)
    except (ValueError, KeyError, TypeError):
        raise MachineError("; ".join(filter(None, [f"{place} is damaged", remedy]))) from None
