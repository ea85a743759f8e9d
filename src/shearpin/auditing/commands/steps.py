"""The simple commands that a command can come to run, in whatever script they are."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ast_grep_py import SgNode, SgRoot

from shearpin.core.text import one_line
from shearpin.judging.harness.calls import Script, ScriptCall, Words
from shearpin.judging.harness.shell import unquote
from shearpin.toolchains.source import span

_REHEARSAL = re.compile(
    r"--dry-?run(?!=(none|false)).*|--dryRun|--help|--noop|--preview|--what-if|DRY_?RUN=.+"
)
_FIRST_ARGUMENT = r'"?\$(?:1|\{1(?::?-([\w-]*))?\})"?'


@dataclass(frozen=True)
class CommandStep:
    call: ScriptCall
    script: Script
    origin: str
    """The file that it is written in, unless that is the spec."""

    def quote(self, limit: int) -> str:
        return f"`{one_line(' '.join(self.call.words), limit)}`" + (
            f" in {self.origin}" if self.origin else ""
        )


def list_steps(script: Script) -> list[CommandStep]:
    return list(_steps(script, "", set()))


def list_spellings(call: ScriptCall) -> list[Words]:
    """The command as written and as what it comes down to, each with its program's bare name."""
    whole = (words for words in dict.fromkeys((call.words, call.tool)) if words)
    return [(re.sub(r"(?<=.)@.*", "", posixpath.basename(words[0])), *words[1:]) for words in whole]


def is_dry_run(call: ScriptCall) -> bool:
    return any(map(_REHEARSAL.fullmatch, call.words))


def parse_script(script: Script) -> tuple[SgNode, list[SgNode]]:
    """A script's syntax, and the parts of it that its arguments cannot lead to."""
    root = SgRoot(script.text, "bash").root()
    dead = list(_other_branches(root, script)) if script.is_file and not script.sourced_by else []
    functions = {
        name.text(): f for f in root.find_all(kind="function_definition") if (name := f.field("name"))
    }
    # `"task_$1"` may call any of them.
    if any("$" in call.words[0][1:] for call in script.calls.values() if call.words):
        return root, dead
    while functions:
        live = _outside(script.text, [*dead, *functions.values()]) + f" {script.sourced_by}"
        named = functions.keys() & {
            *re.findall(r"[\w:.-]+", live),
            *re.findall(r"\w+", live),
            *script.arguments,
        }
        if not named:
            break
        functions = {name: node for name, node in functions.items() if name not in named}
    return root, [*dead, *functions.values()]


def _steps(script: Script, origin: str, seen: set[tuple[int, Words]]) -> Iterator[CommandStep]:
    if (key := (id(script.calls), script.arguments)) in seen:
        return
    seen.add(key)
    dead = [span([node]) for node in parse_script(script)[1]]
    for at, call in script.calls.items():
        if call.words and not any(start <= at < end for start, end in dead):
            yield CommandStep(call, script, script.origin or origin)
            for inner in (each for each in call.scripts if not _is_rehearsed(call, each)):
                yield from _steps(inner, script.origin or origin, seen)


def _is_rehearsed(call: ScriptCall, script: Script) -> bool:
    """A script that is asked for a dry run, and knows the words, is taken at its word."""
    if call.words[0] in ("make", "gmake"):
        return bool({"-n", "--dry-run", "--just-print"} & set(call.words))
    return script.is_file and is_dry_run(call) and bool(re.search("dry|help", script.text, re.IGNORECASE))


def _other_branches(root: SgNode, script: Script) -> Iterator[SgNode]:
    """In a script that chooses by its first argument, as in `./ci.sh test`."""
    given = script.arguments[0] if script.arguments else ""
    if "$" in given or given.startswith("-") or re.search(r"\b(shift|set --)", script.text):
        return
    values = {"1": given}
    for name, default in re.findall(rf"^(\w+)={_FIRST_ARGUMENT}\s*$", script.text, re.MULTILINE):
        if len(re.findall(rf"\b{name}=", script.text)) == 1:
            values[name] = given or default

    def value(node: SgNode, text: str) -> str | None:
        variable = re.fullmatch(r'"?\$\{?(\w+)(?::?-([\w-]*))?\}?"?', text)
        if not variable or variable[1] not in values or _is_in_function(node):
            return None
        return values[variable[1]] or variable[2] or ""

    for case in root.find_all(kind="case_statement"):
        if (subject := case.field("value")) and (word := value(case, subject.text())) is not None:
            items = [item for item in case.children() if item.kind() == "case_item"]
            taken = (
                i for i in items if any(fnmatchcase(word, unquote(p)) for p in i.field_children("value"))
            )
            chosen = next(taken, None)
            yield from (item for item in items if item != chosen)
    for branch in (*root.find_all(kind="if_statement"), *root.find_all(kind="elif_clause")):
        test = re.match(r"""(?:el)?if \[\[? (\S+) ==? ["']?([\w-]+)["']? \]\]?\s*[;\n]""", branch.text())
        if test and value(branch, test[1]) not in (None, test[2]):
            yield from (child for child in branch.children()[2:] if not child.kind().endswith("_clause"))


def _is_in_function(node: SgNode) -> bool:
    return any(each.kind() == "function_definition" for each in node.ancestors())


def _outside(text: str, nodes: list[SgNode]) -> str:
    parts, at = [], 0
    for start, end in sorted(span([node]) for node in nodes):
        parts.append(text[at:start])
        at = max(at, end)
    return re.sub(r"(?m)^\s*#.*", "", " ".join([*parts, text[at:]]))
