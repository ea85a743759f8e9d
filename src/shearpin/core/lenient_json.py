"""This module reads JSON that another program wrote, and never raises.

A field that is missing, or that has the wrong type, reads as unknown: None, an empty string or an empty object.
"""

import json
from typing import Any

# A number above one of these limits must be a mistake, so it reads as unknown. The cost is in USD.
MAX_TOKENS = 10**12
MAX_COST = 10**7
MAX_TIMESTAMP = 10**10


class JsonObject:
    """A JSON object with typed accessors. Any other JSON value reads as an empty object."""

    def __init__(self, value: object = None) -> None:
        self.raw: dict[str, Any] = {}
        if isinstance(value, dict):
            self.raw = value

    @classmethod
    def parse(cls, data: bytes | bytearray | str | None) -> "JsonObject":
        try:
            return cls(json.loads(data or b"{}"))
        except (ValueError, RecursionError):
            return cls()

    def __bool__(self) -> bool:
        return bool(self.raw)

    def __getitem__(self, key: str) -> "JsonObject":
        return JsonObject(self.raw.get(key))

    def names(self) -> list[str]:
        return list(self.raw)

    def objects(self, key: str) -> list["JsonObject"]:
        """Return the objects in a list."""
        value = self.raw.get(key)
        if not isinstance(value, list):
            return []
        return [JsonObject(item) for item in value]

    def text(self, key: str) -> str:
        value = self.raw.get(key)
        if not isinstance(value, str):
            return ""
        return value

    def id(self, key: str) -> str:
        """Return an id as text. The JSON may hold it as text or as a number."""
        value = self.raw.get(key)
        if type(value) not in (str, int):
            return ""
        return str(value)

    def first_text(self, *keys: str) -> str:
        """Return the first text that is not empty among the values of these keys, or ""."""
        return next(filter(None, map(self.text, keys)), "")

    def flag(self, key: str) -> bool:
        return self.raw.get(key) is True

    def count(self, key: str) -> int | None:
        value = self._read_number(key, MAX_TOKENS)
        if value is None:
            return None
        return round(value)

    def cost(self, key: str) -> float | None:
        return self._read_number(key, MAX_COST)

    def fraction(self, key: str, whole: int = 1) -> float | None:
        """Return a fraction from 0 to 1. For a percentage, pass 100 as `whole`."""
        # Accept a value far above `whole`, and clamp it to 1. `MAX_COST` serves only as a generous upper limit.
        value = self._read_number(key, MAX_COST)
        if value is None:
            return None
        return min(value / whole, 1.0)

    def timestamp(self, key: str, per_second: int = 1) -> float | None:
        """Return a time in seconds since the epoch. For milliseconds, pass 1000 as `per_second`."""
        value = self._read_number(key, MAX_TIMESTAMP * per_second)
        if not value:
            return None
        return value / per_second

    def _read_number(self, key: str, limit: int) -> float | None:
        value = self.raw.get(key)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        # This also rejects NaN, for which every comparison is false.
        if 0 <= value <= limit:
            return float(value)
        return None
