"""This module lists the steps of a command: the simple commands that it may run, in any of the scripts that it starts."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ast_grep_py import SgNode, SgRoot

from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line
from shearpin.judging.harness.calls import Script, ScriptCall, Words
from shearpin.judging.harness.shell import unquote
from shearpin.toolchains.source import get_span

_DRY_RUN_OPTION = compile_lazily(
    r"--dry-?run(?!=(none|false)).*|--dryRun|--help|--noop|--preview|--what-if|DRY_?RUN=.+"
)
_FIRST_ARGUMENT = r'"?\$(?:1|\{1(?::?-([\w-]*))?\})"?'
"""Matches `$1`, `${1}` or `${1:-default}`, with or without quotes. The group is the default."""


@dataclass(frozen=True)
class CommandStep:
    """One simple command that may run, with the script that contains it."""

    call: ScriptCall
    script: Script
    origin: str
    """The file that the step is written in. It is empty for a step that is written in the spec."""

    def quote(self, limit: int) -> str:
        text = f"`{one_line(' '.join(self.call.words), limit)}`"
        if self.origin:
            return f"{text} in {self.origin}"
        return text


def list_steps(script: Script) -> list[CommandStep]:
    return list(_walk_steps(script, origin="", seen=set()))


def list_command_forms(call: ScriptCall) -> list[Words]:
    """Return the forms of a command: as it is written, and as the tool that it runs in the end, if that differs.

    For example, `python -m twine upload` also has the form `twine upload`. In each form, the
    program's folder and any `@version` are removed.
    """
    forms = (words for words in dict.fromkeys((call.words, call.tool)) if words)
    return [(re.sub(r"(?<=.)@.*", "", posixpath.basename(words[0])), *words[1:]) for words in forms]


def is_dry_run(call: ScriptCall) -> bool:
    return any(map(_DRY_RUN_OPTION.fullmatch, call.words))


def parse_script(script: Script) -> tuple[SgNode, list[SgNode]]:
    """Return a script's syntax tree, and the nodes that cannot be reached with the script's arguments."""
    root = SgRoot(script.text, "bash").root()
    unreachable: list[SgNode] = []
    if script.is_file and not script.sourced_by:
        unreachable += _find_unchosen_branches(root, script)
    # A command such as `"task_$1"` may call any function, so then treat every function as reachable.
    if any("$" in call.words[0][1:] for call in script.calls.values() if call.words):
        return root, unreachable
    return root, [*unreachable, *_find_uncalled_functions(root, script, unreachable)]


def _find_uncalled_functions(root: SgNode, script: Script, unreachable: list[SgNode]) -> list[SgNode]:
    uncalled = {}
    for function in root.find_all(kind="function_definition"):
        if name := function.field("name"):
            uncalled[name.text()] = function
    # A function that is found to be called may name others, so repeat until no more turn up.
    while uncalled:
        reachable = _remove_nodes_and_comments(script.text, [*unreachable, *uncalled.values()])
        # `sourced_by` is the text of a script that includes this one, and so may call its functions.
        reachable += f" {script.sourced_by}"
        words = {*re.findall(r"[\w:.-]+", reachable), *re.findall(r"\w+", reachable), *script.arguments}
        if words.isdisjoint(uncalled):
            break
        uncalled = {name: node for name, node in uncalled.items() if name not in words}
    return list(uncalled.values())


def _walk_steps(script: Script, origin: str, seen: set[tuple[int, Words]]) -> Iterator[CommandStep]:
    # Scripts with the same text and folder share one `calls` dict, so its id identifies the script.
    key = (id(script.calls), script.arguments)
    if key in seen:
        return
    seen.add(key)
    _, unreachable_nodes = parse_script(script)
    unreachable = [get_span([node]) for node in unreachable_nodes]
    for offset, call in script.calls.items():
        if call.words and not any(start <= offset < end for start, end in unreachable):
            yield CommandStep(call, script, script.origin or origin)
            for inner in call.scripts:
                if not _is_skipped_by_dry_run(call, inner):
                    yield from _walk_steps(inner, script.origin or origin, seen)


def _is_skipped_by_dry_run(call: ScriptCall, script: Script) -> bool:
    """Return whether the call asks for a dry run that `script` honours.

    A script is assumed to honour the request if its text contains "dry" or "help".
    """
    if call.words[0] in ("make", "gmake"):
        return bool({"-n", "--dry-run", "--just-print"} & set(call.words))
    return script.is_file and is_dry_run(call) and bool(re.search("dry|help", script.text, re.IGNORECASE))


def _find_unchosen_branches(root: SgNode, script: Script) -> Iterator[SgNode]:
    """Yield the branches that are not taken in a script that chooses by its first argument, as in `./ci.sh test`."""
    argument = next(iter(script.arguments), "")
    # Give up if the argument is a variable or an option, or if the script changes its arguments.
    if "$" in argument or argument.startswith("-") or re.search(r"\b(shift|set --)", script.text):
        return
    variables = {"1": argument}
    # Also follow a variable that is set once, to the first argument, as in `task=${1:-test}`.
    for name, default in re.findall(rf"^(\w+)={_FIRST_ARGUMENT}\s*$", script.text, re.MULTILINE):
        if len(re.findall(rf"\b{name}=", script.text)) == 1:
            variables[name] = argument or default
    for statement in root.find_all(kind="case_statement"):
        yield from _find_unchosen_case_items(statement, variables)
    for branch in (*root.find_all(kind="if_statement"), *root.find_all(kind="elif_clause")):
        # Match `if [ "$1" = word ]`. If the variable is known and is not that word, the branch's body cannot run.
        test = re.match(r"""(?:el)?if \[\[? (\S+) ==? ["']?([\w-]+)["']? \]\]?\s*[;\n]""", branch.text())
        if test and _expand_variable(test[1], branch, variables) not in (None, test[2]):
            after_keyword_and_test = branch.children()[2:]
            yield from (child for child in after_keyword_and_test if not child.kind().endswith("_clause"))


def _find_unchosen_case_items(statement: SgNode, variables: dict[str, str]) -> list[SgNode]:
    subject = statement.field("value")
    if not subject:
        return []
    word = _expand_variable(subject.text(), statement, variables)
    if word is None:
        return []
    items = [item for item in statement.children() if item.kind() == "case_item"]
    for item in items:
        if any(fnmatchcase(word, unquote(pattern)) for pattern in item.field_children("value")):
            return [other for other in items if other != item]
    return items


def _expand_variable(text: str, node: SgNode, variables: dict[str, str]) -> str | None:
    """Return the value of a reference such as `"$1"` at a node, or None if it is not known."""
    # The groups are the variable's name and its default, as in `${task:-test}`.
    reference = re.fullmatch(r'"?\$\{?(\w+)(?::?-([\w-]*))?\}?"?', text)
    if not reference or reference[1] not in variables or _is_in_function(node):
        return None
    return variables[reference[1]] or reference[2] or ""


def _is_in_function(node: SgNode) -> bool:
    return any(ancestor.kind() == "function_definition" for ancestor in node.ancestors())


def _remove_nodes_and_comments(text: str, nodes: list[SgNode]) -> str:
    parts, offset = [], 0
    for start, end in sorted(get_span([node]) for node in nodes):
        parts.append(text[offset:start])
        offset = max(offset, end)
    return re.sub(r"(?m)^\s*#.*", "", " ".join([*parts, text[offset:]]))
