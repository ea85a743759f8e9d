"""What `forbid` names: built-in constructs, and the user's own ast-grep rules."""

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
_MOST_DEPTH = 100
NAMES = sorted({sign.name for language in LANGUAGES for sign in language.signs})
_GRAMMARS = {
    name: language.grammar for language in LANGUAGES for name in (language.grammar, *language.aliases)
}


@dataclass(frozen=True)
class UserRule:
    id: str
    grammar: str
    config: dict[str, Any]
    message: str


@dataclass(frozen=True)
class Forbidden:
    names: frozenset[str]
    rules: list[UserRule]


def is_rule_file(entry: str) -> bool:
    return entry.endswith((".yml", ".yaml"))


def load(entries: Collection[str], files: dict[str, Path]) -> Forbidden:
    """`files` says where each entry that is a file of rules can be read."""
    names = frozenset(_known(entry) for entry in entries if not is_rule_file(entry))
    return Forbidden(
        names, [rule for entry in entries if is_rule_file(entry) for rule in _rules(entry, files[entry])]
    )


def _known(entry: str) -> str:
    """People write the construct itself as often as its name: `Any`, `@ts-ignore`, `type: ignore`."""
    name = "-".join(entry.lower().replace(":", " ").strip("#@/ ").split()).removeprefix("pragma-")
    if name not in NAMES:
        guess = "".join(f" did you mean {near}?" for near in difflib.get_close_matches(name, NAMES, n=1))
        known = f"The names are {', '.join(NAMES)}; or give a .yml file of ast-grep rules"
        raise UsageError(f"forbid: there is no construct {one_line(entry, 60)!r};{guess} {known}")
    return name


def _rules(entry: str, path: Path) -> list[UserRule]:
    import yaml

    text = read_text(path, SIZE_LIMIT)
    try:
        documents = [each for each in yaml.safe_load_all(text) if each is not None]
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        # YAML often notices a slip only on the line after it.
        nearby = reversed(text.split("\n")[max(number - 1, 0) : number + 1])
        slip = next(filter(None, map(pasted_text.in_line, nearby)), None)
        problem = one_line(error.problem or str(error), 300) + (f"; {slip}" if slip else "")
        raise UsageError(f"{entry}:{number + 1}: this is not valid YAML: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{entry} is not valid YAML: {one_line(str(error), 300)}") from None
    if not documents:
        raise UsageError(f"{entry} holds no rule")
    _refuse_endless(entry, documents)
    return [_rule(entry, document) for document in documents]


def _refuse_endless(entry: str, documents: list[Any]) -> None:
    """YAML's aliases let a few lines stand for billions of values, or for a rule that holds itself."""
    size, pending = 0, [(0, document) for document in documents]
    while pending:
        depth, value = pending.pop()
        size += 1 + (len(value) if isinstance(value, str) else 0)
        if size > 4 * SIZE_LIMIT or depth > _MOST_DEPTH:
            raise UsageError(f"{entry} is too large or too deeply nested once its aliases are written out")
        if isinstance(value, dict | list | tuple):
            inner = value.values() if isinstance(value, dict) else value
            pending += [(depth + 1, each) for each in inner]


def _refuse_slips(entry: str, value: object) -> None:
    """A pattern with a special space or a curly quote in its code would load, and then match nothing."""
    if isinstance(value, dict):
        pattern = value.get("pattern")
        if isinstance(pattern, str) and (slip := pasted_text.in_code(pattern)):
            raise UsageError(f"{entry}: the pattern `{one_line(pattern, 80)}` {slip}")
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        _refuse_slips(entry, inner)


def _rule(entry: str, document: object) -> UserRule:
    if not isinstance(document, dict) or not isinstance(document.get("rule"), dict):
        raise UsageError(f"{entry}: each ast-grep rule needs `language` and a `rule` table")
    grammar = _GRAMMARS.get(str(document.get("language")).lower())
    if grammar is None:
        raise UsageError(f"{entry}: `language` must be one of {', '.join(sorted(set(_GRAMMARS.values())))}")
    config = {key: document[key] for key in ("rule", "constraints", "utils") if key in document}
    _refuse_slips(entry, config)
    try:
        # The rule goes to another process as JSON, which has no dates or sets.
        json.dumps(config)
        SgRoot("", grammar).root().find_all(cast(Any, config))
    except Exception as error:
        raise UsageError(f"{entry}: ast-grep cannot use this rule: {one_line(str(error), 300)}") from None
    return UserRule(
        str(document.get("id") or Path(entry).stem), grammar, config, str(document.get("message") or "")
    )
