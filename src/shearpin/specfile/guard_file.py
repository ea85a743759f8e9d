"""A guard's settings, from `guard.toml` and from flags."""

from pathlib import Path

from pydantic import ValidationError

from shearpin.core.errors import UsageError
from shearpin.core.guard_spec import GuardSpec
from shearpin.specfile.errors import explain, explain_in_file, keys_of
from shearpin.specfile.load import SIZE_LIMIT, Flags
from shearpin.specfile.positions import key_lines
from shearpin.specfile.syntax import parse
from shearpin.system.decoding import read_text

DEFAULT_FILE = Path("guard.toml")


def load_guard(path: Path | None, flags: Flags) -> GuardSpec:
    text = read_text(path, SIZE_LIMIT) if path else ""
    data = parse(text, path)
    for (*within, key), flag in flags.items():
        if isinstance(table := data.setdefault(within[0], {}) if within else data, dict):
            table[key] = flag.value
    try:
        return GuardSpec.model_validate(data)
    except ValidationError as error:
        said = []
        for problem in error.errors()[:5]:
            keys = keys_of(problem)
            if keys in flags:
                said.append(explain(problem, flags[keys].name, GuardSpec))
            else:
                said.append(explain_in_file(problem, path, key_lines(text), GuardSpec))
        raise UsageError("\n".join(said)) from None
