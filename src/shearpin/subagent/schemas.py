"""This module checks a sub-agent's result against a JSON Schema, without using the network."""

import json
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from shearpin.core.errors import UsageError
from shearpin.core.text import one_line
from shearpin.subagent.result_parser import SubagentResult
from shearpin.system.decoding import read_text

_MAX_SCHEMA_BYTES = 1_000_000
_MAX_ERRORS = 100


def find_violations(result: SubagentResult, given: Path | Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the dotted path and the reason for each way in which the result's last JSON value breaks the schema."""
    if isinstance(given, Path):
        name, schema = str(given), _load(given)
    else:
        name, schema = "the schema", dict(given)
    try:
        # Check the schema's outer shape first, because `validator_for` reads `$schema` without any check.
        Draft202012Validator(
            {"type": ["object", "boolean"], "properties": {"$schema": {"type": "string"}}}
        ).validate(schema)
        validator_class = validator_for(schema, default=Draft202012Validator)
        validator_class.check_schema(schema)
        if not result.documents:
            return [("JSON", "the result holds no valid JSON for the schema to check")]
        # Use an empty registry, because the default one fetches any address that a `$ref` names.
        validator = validator_class(
            schema, registry=Registry(), format_checker=validator_class.FORMAT_CHECKER
        )
        errors = list(islice(validator.iter_errors(result.documents[-1]), _MAX_ERRORS))
    except (SchemaError, ValidationError) as error:
        raise UsageError(
            f"{name} is not a JSON Schema: at {error.json_path}, {one_line(error.message)}"
        ) from None
    except Unresolvable as error:
        raise UsageError(
            f"{name} refers to {error.ref}, which is not in it; a $ref is never fetched"
        ) from None
    except RecursionError:
        raise UsageError(f"{name} refers to itself without end") from None
    return [(_format_path(error), one_line(error.message)) for error in errors]


def _load(path: Path) -> Any:
    try:
        return json.loads(read_text(path, _MAX_SCHEMA_BYTES))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}") from None


def _format_path(error: ValidationError) -> str:
    path = list(error.absolute_path)
    # For a missing key, the error's path ends at the parent. Add the key, which only the message names.
    if error.validator == "required" and isinstance(error.validator_value, list):
        path += [key for key in error.validator_value if error.message.startswith(repr(key))]
    return ".".join(map(str, path)) or "JSON"
