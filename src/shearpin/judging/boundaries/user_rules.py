"""This module loads what the spec's `forbid` names: built-in constructs such as `noqa`, and the user's ast-grep rules."""

import difflib
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ast_grep_py import SgRoot

from shearpin.core import pasted_text
from shearpin.core.errors import UsageError
from shearpin.core.text import one_line
from shearpin.system.decoding import read_text
from shearpin.toolchains.registry import LANGUAGES

SIZE_LIMIT = 256_000
"""A file of rules may have at most this many bytes."""
_MAX_DEPTH = 100
CONSTRUCT_NAMES = sorted({pattern.name for language in LANGUAGES for pattern in language.suspect_patterns})
_GRAMMARS = {
    name: language.grammar for language in LANGUAGES for name in (language.grammar, *language.aliases)
}


@dataclass(frozen=True)
class UserRule:
    """One ast-grep rule from a file that `forbid` names."""

    id: str
    grammar: str
    config: dict[str, Any]
    message: str


@dataclass(frozen=True)
class Forbidden:
    """What `forbid` lists: the names of built-in constructs, and the user's own rules."""

    names: frozenset[str]
    rules: list[UserRule]


def is_rule_file(entry: str) -> bool:
    return entry.endswith((".yml", ".yaml"))


def load(entries: Collection[str], files: dict[str, Path]) -> Forbidden:
    """Load the entries of `forbid`. `files` gives the path to read for each entry that is a file of rules."""
    names = frozenset(_resolve_name(entry) for entry in entries if not is_rule_file(entry))
    rules = []
    for entry in filter(is_rule_file, entries):
        rules += _read_rules(entry, files[entry])
    return Forbidden(names, rules)


def _resolve_name(entry: str) -> str:
    """Return a built-in construct's name.

    Also accept the construct as written, such as `@ts-ignore` or `type: ignore`.
    """
    name = "-".join(entry.lower().replace(":", " ").strip("#@/ ").split()).removeprefix("pragma-")
    if name not in CONSTRUCT_NAMES:
        guess = "".join(
            f" did you mean {near}?" for near in difflib.get_close_matches(name, CONSTRUCT_NAMES, n=1)
        )
        choices = f"The names are {', '.join(CONSTRUCT_NAMES)}; or give a .yml file of ast-grep rules"
        raise UsageError(f"forbid: there is no construct {one_line(entry, 60)!r};{guess} {choices}")
    return name


def _read_rules(entry: str, path: Path) -> list[UserRule]:
    import yaml

    text = read_text(path, SIZE_LIMIT)
    try:
        documents = [document for document in yaml.safe_load_all(text) if document is not None]
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        problem = one_line(error.problem or str(error), 300)
        # Look for a badly pasted character on this line and the line before, because YAML often
        # notices it one line late.
        nearby = reversed(text.split("\n")[max(index - 1, 0) : index + 1])
        if paste_problem := next(filter(None, map(pasted_text.find_mistake_in_line, nearby)), None):
            problem += f"; {paste_problem}"
        raise UsageError(f"{entry}:{index + 1}: this is not valid YAML: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{entry} is not valid YAML: {one_line(str(error), 300)}") from None
    if not documents:
        raise UsageError(f"{entry} holds no rule")
    _refuse_huge_aliases(entry, documents)
    return [_parse_rule(entry, document) for document in documents]


def _refuse_huge_aliases(entry: str, documents: list[Any]) -> None:
    """Refuse YAML whose aliases expand to a huge number of values, or to a rule that contains itself."""
    size, pending = 0, [(0, document) for document in documents]
    while pending:
        depth, value = pending.pop()
        size += 1
        if isinstance(value, str):
            size += len(value)
        # YAML's aliases can make a small file stand for a huge value. Allow it to grow fourfold.
        if size > 4 * SIZE_LIMIT or depth > _MAX_DEPTH:
            raise UsageError(f"{entry} is too large or too deeply nested once its aliases are written out")
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list | tuple):
            pending += [(depth + 1, item) for item in value]


def _refuse_pasted_characters(entry: str, value: object) -> None:
    """Refuse a pattern with a special space or a curly quote in its code, which would load and then match nothing."""
    if isinstance(value, dict):
        pattern = value.get("pattern")
        if isinstance(pattern, str) and (paste_problem := pasted_text.find_mistake_in_code(pattern)):
            raise UsageError(f"{entry}: the pattern `{one_line(pattern, 80)}` {paste_problem}")
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _refuse_pasted_characters(entry, item)


def _parse_rule(entry: str, document: object) -> UserRule:
    if not isinstance(document, dict) or not isinstance(document.get("rule"), dict):
        raise UsageError(f"{entry}: each ast-grep rule needs `language` and a `rule` table")
    grammar = _GRAMMARS.get(str(document.get("language")).lower())
    if grammar is None:
        raise UsageError(f"{entry}: `language` must be one of {', '.join(sorted(set(_GRAMMARS.values())))}")
    config = {key: document[key] for key in ("rule", "constraints", "utils") if key in document}
    _refuse_pasted_characters(entry, config)
    try:
        # Try the rule now, so that a bad one is refused before the run. It must also serialise, because it goes to
        # another process as JSON, which lacks YAML's dates and sets.
        json.dumps(config)
        SgRoot("", grammar).root().find_all(cast(Any, config))
    except Exception as error:
        raise UsageError(f"{entry}: ast-grep cannot use this rule: {one_line(str(error), 300)}") from None
    return UserRule(
        str(document.get("id") or Path(entry).stem), grammar, config, str(document.get("message") or "")
    )
