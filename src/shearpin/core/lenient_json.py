"""Reading JSON that another program wrote. A field that is missing, or of the wrong kind, is unknown."""

import json
from typing import Any

MAX_TOKENS = 10**12
MAX_COST = 10**7
"""USD. A figure beyond these is a mistake, not a bill."""
MAX_MOMENT = 10**10


class JsonObject:
    """A JSON object. Anything else reads as an empty one."""

    def __init__(self, value: object = None) -> None:
        self.raw: dict[str, Any] = value if isinstance(value, dict) else {}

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

    def each(self, key: str) -> list["JsonObject"]:
        value = self.raw.get(key)
        return [JsonObject(item) for item in value] if isinstance(value, list) else []

    def text(self, key: str) -> str:
        value = self.raw.get(key)
        return value if isinstance(value, str) else ""

    def id(self, key: str) -> str:
        """An id, which may be written as text or as a number."""
        value = self.raw.get(key)
        return str(value) if type(value) in (str, int) else ""

    def first(self, *keys: str) -> str:
        """The first of these texts that is there."""
        return next(filter(None, map(self.text, keys)), "")

    def flag(self, key: str) -> bool:
        return self.raw.get(key) is True

    def count(self, key: str) -> int | None:
        value = self._number(key, MAX_TOKENS)
        return None if value is None else round(value)

    def cost(self, key: str) -> float | None:
        return self._number(key, MAX_COST)

    def share(self, key: str, whole: int = 1) -> float | None:
        """From 0 to 1."""
        value = self._number(key, MAX_COST)
        return None if value is None else min(value / whole, 1.0)

    def moment(self, key: str, per_second: int = 1) -> float | None:
        """Seconds since the epoch."""
        value = self._number(key, MAX_MOMENT * per_second)
        return value / per_second if value else None

    def _number(self, key: str, most: int) -> float | None:
        value = self.raw.get(key)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        # NaN fails the comparison too.
        return float(value) if 0 <= value <= most else None
