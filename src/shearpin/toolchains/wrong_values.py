"""This module builds expressions that have the same type as a function's result, but a different value.

In a copy of the code, the judge makes a function return such a wrong value, to see whether the tests notice.
"""

import re

from shearpin.core.regex import compile_lazily

_NUMBER_TYPE = compile_lazily(
    r"(?i)(unsigned )?(u?int\d*(_t)?|integer|long|short|float\d*|double|decimal|size_t)"
)
_FRACTION_TYPE = compile_lazily(r"(?i)float|double")


def build_typed_wrong_value(result_type: str, step: str) -> str | None:
    """Return a template for a language like Go or Java, or None if this step cannot change the type's value.

    In the template, `$X` stands for the expression that gives the right value. `step` is the amount to
    add to a number, such as "1", "-1" or "0.02". The caller tries several steps. A boolean or a string
    has only one wrong value, so it gets a template only for the step "1".
    """
    # Take the first of Go's results, as in `(total int, err error)`.
    type_name = re.sub(r"^\((\w+ )?|[,)].*", "", result_type.lstrip(": "), flags=re.S)
    can_hold_step = "." not in step or _FRACTION_TYPE.match(type_name)
    if _NUMBER_TYPE.fullmatch(type_name) and can_hold_step:
        return f"($X) + ({step})"
    if step != "1":
        return None
    if type_name.lower() in ("bool", "boolean"):
        return "!($X)"
    if type_name.lower() in ("string", "std::string"):
        return '($X) + "~"'
    return None
