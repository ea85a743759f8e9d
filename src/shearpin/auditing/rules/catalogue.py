"""The rules' ids, reasons and examples, which are data in `rules.toml`."""

import difflib
import tomllib
from functools import cache
from pathlib import Path

from shearpin.core.record import Record
from shearpin.core.text import one_line

RED_LINES = "Red lines"


class AuditRule(Record):
    id: str
    group: str
    finds: str
    weight: str
    """When it is an error, and when a warning."""
    why: str
    fix: str
    failing: str
    passing: str = ""
    """Empty where it is the same spec, with other files."""
    files: dict[str, str] = {}
    """What the failing example's repository holds."""
    mended: dict[str, str] = {}
    """What the passing example's holds too, or instead."""


@cache
def rules() -> dict[str, AuditRule]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: AuditRule(id=name, **table) for name, table in tables.items()}


def no_such_rule(name: str) -> str:
    nearest = difflib.get_close_matches(name.lower().replace("_", "-"), rules(), n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"the rules are {', '.join(rules())}"
    return f"there is no audit rule {one_line(name, 60)!r}; {hint}"
