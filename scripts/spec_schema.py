"""Prints the JSON Schema of loop.toml, from the `Spec` model and the manual's tables of keys."""

import json
import re
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from shearpin.core.durations import PATTERN
from shearpin.core.spec import Spec

DOCS = Path(__file__).parents[1] / "docs"
TABLES = {
    "Spec": ("spec.md", "## Keys"),
    "Check": ("spec.md", "## `[[done]]`"),
    "AgentSpec": ("spec.md", "## `[agent]`"),
    "Budget": ("spec.md", "## `[budget]`"),
    "Measure": ("spec.md", "## `[measure]`"),
    "Repeat": ("standing.md", "| `every`"),
}
TEXT = {"type": "string"}
# What a validator takes, given the schema of what it gives.
WRITTEN = {
    "wrap_single_value": lambda given: {"anyOf": [given["items"], given]},
    "_parse_seconds": lambda _: TEXT | {"pattern": f"^(?=[0-9]){PATTERN}$"},
    "_parse_share": lambda _: TEXT | {"pattern": r"^[0-9]{1,2}(\.[0-9]+)? ?%$"},
}
SHORTHANDS = ("Check", "AgentSpec")


class AsWritten(GenerateJsonSchema):
    def function_before_schema(self, schema):
        given = self.generate_inner(schema["schema"])
        return WRITTEN.get(schema["function"]["function"].__name__, lambda same: same)(given)

    def nullable_schema(self, schema):
        """TOML has no null."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema):
        inner, default = self.generate_inner(schema["schema"]), schema.get("default")
        shown = type(default) in (str, int, bool, float) and default != "" and "pattern" not in inner
        return inner | {"default": default} if shown else inner

    def field_title_should_be_set(self, schema):
        return False


def meanings(page, start):
    """The last cell of each row in the first table from `start` on, by the keys in its first cell."""
    text = (DOCS / page).read_text()
    table = re.search(r"(?:^\|.*\n)+", text[text.index(start) :], re.MULTILINE)[0]
    rows = (line.strip("|").split("|") for line in table.splitlines())
    return {
        key: re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", cells[-1].strip())
        for cells in rows
        for key in re.findall(r"`\[?(\w+)\]?`", cells[0])
        if cells[-1].strip()
    }


def schema():
    made = Spec.model_json_schema(schema_generator=AsWritten)
    del made["properties"]["source"], made["required"]
    for name, table in (made["$defs"] | {"Spec": made}).items():
        table.pop("title")
        for key, meaning in meanings(*TABLES[name]).items() if name in TABLES else ():
            table["properties"][key]["description"] = meaning
        if name in SHORTHANDS:
            made["$defs"][name] = {"anyOf": [TEXT, table]}
    needs = [
        {"required": keys} for keys in (["goal", "done"], ["goal", "measure"], ["goal", "plan"], ["queue"])
    ]
    return {"$schema": AsWritten.schema_dialect, "title": "loop.toml", **made, "anyOf": needs}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
