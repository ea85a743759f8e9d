"""This module builds expressions that have the type of a function's result, and another value."""

import re

_NUMBER_TYPE = re.compile(
    r"(?i)(unsigned )?(u?int\d*(_t)?|integer|long|short|float\d*|double|decimal|size_t)"
)
_FRACTION_TYPE = re.compile(r"(?i)float|double")


def build_typed_wrong_value(result_type: str, step: str) -> str | None:
    """Return a template in `$X` for a language like Go or Java, or None for a type that cannot be changed so.

    A number is moved by `step`. Other types have one wrong value, which is given for the step "1".
    """
    # Take the first of Go's results, as in `(total int, err error)`.
    name = re.sub(r"^\((\w+ )?|[,)].*", "", result_type.lstrip(": "), flags=re.S)
    if _NUMBER_TYPE.fullmatch(name) and ("." not in step or _FRACTION_TYPE.match(name)):
        return f"($X) + ({step})"
    if step != "1":
        return None
    if name.lower() in ("bool", "boolean"):
        return "!($X)"
    if name.lower() in ("string", "std::string"):
        return '($X) + "~"'
    return None
