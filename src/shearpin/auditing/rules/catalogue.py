"""This module loads the rules' ids, reasons and examples from `catalogue.toml`."""

import difflib
import tomllib
from functools import cache
from pathlib import Path

from shearpin.core.record import Record
from shearpin.core.text import one_line

UNWAIVABLE_GROUP = "Red lines"
"""The group of the rules that no spec may waive."""


class AuditRule(Record):
    id: str
    group: str
    finds: str
    """A description of what the rule reports."""
    weight: str
    """A sentence that says when the rule gives an error, and when a warning."""
    why: str
    fix: str
    failing: str
    """An example of a spec that the rule reports."""
    passing: str = ""
    """The corrected spec. It is empty if the spec stays the same, and only the files change."""
    files: dict[str, str] = {}
    """The files in the failing example's repository."""
    mended: dict[str, str] = {}
    """The files that the passing example adds or replaces."""


@cache
def load_rules() -> dict[str, AuditRule]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: AuditRule(id=name, **table) for name, table in tables.items()}


def describe_unknown_rule(name: str) -> str:
    problem = f"there is no audit rule {one_line(name, 60)!r}"
    if nearest := difflib.get_close_matches(name.lower().replace("_", "-"), load_rules(), n=1):
        return f"{problem}; did you mean {nearest[0]}?"
    return f"{problem}; the rules are {', '.join(load_rules())}"
