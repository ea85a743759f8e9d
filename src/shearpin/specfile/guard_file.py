"""A guard's settings, from `guard.toml` and from flags."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from shearpin.core.errors import UsageError
from shearpin.core.guard_spec import GuardSpec
from shearpin.specfile.errors import explain
from shearpin.specfile.load import SIZE_LIMIT, Flag, parse
from shearpin.specfile.positions import key_lines, line_of
from shearpin.system.decoding import read_text

DEFAULT_FILE = Path("guard.toml")


def load_guard(path: Path | None, flags: Mapping[tuple[str, ...], Flag]) -> GuardSpec:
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
            keys = tuple(part for part in problem["loc"] if isinstance(part, str) and part != "[key]")
            if keys in flags:
                said.append(explain(problem, flags[keys].name, GuardSpec))
            else:
                line = line_of(key_lines(text), problem["loc"])
                said.append(
                    f"{path}{f':{line}' if line else ''}: {explain(problem, '.'.join(keys), GuardSpec)}"
                )
        raise UsageError("\n".join(said)) from None
