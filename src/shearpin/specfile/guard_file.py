"""This module reads a guard's settings from `guard.toml` and from flags."""

from pathlib import Path

from pydantic import ValidationError

from shearpin.core.errors import UsageError
from shearpin.core.guard_spec import GuardSpec
from shearpin.specfile.errors import explain_error, explain_in_file, get_keys
from shearpin.specfile.load import SIZE_LIMIT, Flags
from shearpin.specfile.positions import find_key_lines
from shearpin.specfile.syntax import parse_toml
from shearpin.system.decoding import read_text

DEFAULT_FILE = Path("guard.toml")
_MAX_PROBLEMS_SHOWN = 5


def load_guard(path: Path | None, flags: Flags) -> GuardSpec:
    """Return the settings from the file, if there is one, with the flags overriding them."""
    text = read_text(path, SIZE_LIMIT) if path else ""
    data = parse_toml(text, path)
    # Write each flag's value over the file's. A flag's key is a path such as `("port",)` or `("chat",
    # "per_minute")`. If the file has something other than a table there, skip the flag, because validation
    # reports that mistake.
    for (*tables, key), flag in flags.items():
        table = data
        if tables:
            table = data.setdefault(tables[0], {})
        if isinstance(table, dict):
            table[key] = flag.value
    try:
        return GuardSpec.model_validate(data)
    except ValidationError as error:
        messages = []
        for problem in error.errors()[:_MAX_PROBLEMS_SHOWN]:
            keys = get_keys(problem)
            if keys in flags:
                messages.append(explain_error(problem, flags[keys].name, GuardSpec))
            else:
                messages.append(explain_in_file(problem, path, find_key_lines(text), GuardSpec))
        raise UsageError("\n".join(messages)) from None
