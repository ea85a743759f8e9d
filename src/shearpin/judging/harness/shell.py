"""The simple commands in a shell script, in order.

The grammar nests a chain one level deeper at each link, and groups it wrongly around `!` and redirections. So a
script is read once from the top, and each chain is first put in a row.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ast_grep_py import SgNode, SgRoot

CHAINS = ("list", "pipeline", "redirected_statement", "negated_command")
"""The kinds of node that join or redirect commands."""

_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_ONLY_SHOWS = re.compile(r"(tee|cat|head|tail)\b")


@dataclass(frozen=True)
class ShellCommand:
    words: tuple[str, ...] = ()
    """Without their quotes. Variables and substitutions stay as written."""
    at: int = 0
    """Where it starts in the script."""
    piped: bool = False
    """Its output goes somewhere other than straight to the judge."""
    examined: bool = False
    """Another command looks at its output, so it is more likely the subject of a check than a check."""
    outputs: tuple[str, ...] = ()
    """The files that it is redirected to."""
    fed_by: str = ""
    """The file that is its input, or `|` or `<<`. Empty where that is the script's own."""
    here_document: str = ""
    negated: bool = False
    bare: bool = False
    """It is a statement of the script itself, in no chain, branch or function."""
    scope: tuple[int, ...] = ()
    """Where each subshell or function around it starts, the outermost first."""


@dataclass
class _Stage:
    """One part of a pipeline."""

    node: SgNode
    redirects: list[SgNode] = field(default_factory=list)


Placed = tuple[SgNode, ShellCommand]
"""A node, with what its surroundings make of any command in it."""


def commands(script: str) -> list[ShellCommand]:
    found = []
    statements = SgRoot(script, "bash").root().children()
    pending = [(node, ShellCommand(bare=node.kind() == "command")) for node in reversed(statements)]
    while pending:
        node, around = pending.pop()
        if node.kind() == "command":
            found.append(_command(node, around))
        pending += reversed(_chained(node, around) if node.kind() in CHAINS else _inside(node, around))
    return sorted(found, key=lambda command: command.at)


def _command(node: SgNode, around: ShellCommand) -> ShellCommand:
    parts = node.children()
    words = (unquoted(part) for part in parts if part.kind() not in ("variable_assignment", "file_redirect"))
    own = _redirected(around, [part for part in parts if part.kind().endswith("_redirect")])
    return replace(own, words=tuple(words), at=node.range().start.index)


def _inside(node: SgNode, around: ShellCommand) -> list[Placed]:
    if node.kind() in _SUBSTITUTIONS:
        around = replace(around, piped=True, examined=True, outputs=(), here_document="", bare=False)
    if node.kind() in (*_SUBSTITUTIONS, "subshell", "function_definition"):
        around = replace(around, scope=(*around.scope, node.range().start.index))
    return [(child, around) for child in node.children() if not child.is_leaf()]


def _chained(chain: SgNode, around: ShellCommand) -> list[Placed]:
    placed: list[Placed] = []
    stages: list[_Stage] = []
    here = around
    for part in _flattened(chain):
        if part.kind() in ("&&", "||"):
            placed += _pipeline(stages, here)
            stages, here = [], around
        elif part.kind() == "!":
            here = replace(here, negated=True)
        elif part.kind().endswith("_redirect"):
            if stages:
                stages[-1].redirects.append(part)
            # A substitution may stand in it.
            inner = _body(part) if part.kind() == "heredoc_redirect" else part
            placed += [(inner, around)] if inner else []
        elif part.is_named():
            stages.append(_Stage(part))
    return [*placed, *_pipeline(stages, here)]


def _pipeline(stages: list[_Stage], around: ShellCommand) -> Iterator[Placed]:
    """From its end, since what becomes of a stage's output depends on those after it."""
    examined = around.examined
    for stage in reversed(stages):
        own = replace(around, examined=examined)
        if stage is not stages[-1]:
            own = replace(own, piped=True, outputs=())
        if stage is not stages[0]:
            own = replace(own, fed_by="|", here_document="")
        own = _redirected(own, stage.redirects)
        yield stage.node, own
        examined = own.examined or not _ONLY_SHOWS.match(stage.node.text())


def _redirected(command: ShellCommand, redirects: list[SgNode]) -> ShellCommand:
    for redirect in redirects:
        text, target = redirect.text(), redirect.field("destination")
        if redirect.kind() != "file_redirect":
            body = _body(redirect)
            command = replace(command, fed_by="<<", here_document=body.text() if body else "")
        elif target and re.match(r"\d*<", text):
            command = replace(command, fed_by=unquoted(target))
        elif target and re.match(r"[12&]?>(?!&)", text):
            command = replace(command, outputs=(*command.outputs, file := unquoted(target)))
            if not text.startswith("2"):
                command = replace(
                    command, piped=True, examined=command.examined or not file.startswith("/dev/")
                )
    return command


def _body(redirect: SgNode) -> SgNode | None:
    return next((child for child in redirect.children() if child.kind() == "heredoc_body"), None)


def _flattened(chain: SgNode) -> Iterator[SgNode]:
    """Its commands, operators and redirections, as they are written."""
    pending = [chain]
    while pending:
        node = pending.pop()
        if node.kind() in CHAINS:
            pending += reversed(node.children())
        elif node.kind() != "comment":
            yield node
        if node.kind() == "heredoc_redirect":
            # The grammar puts the rest of the line inside it.
            rest = (
                child for child in reversed(node.children()) if child not in node.field_children("argument")
            )
            pending += (child for child in rest if not re.match(r"heredoc_|file_descriptor|<<", child.kind()))


def unquoted(node: SgNode) -> str:
    match node.kind():
        case "string" | "raw_string":
            return node.text()[1:-1]
        case "command_name" | "concatenation":
            return "".join(map(unquoted, node.children()))
        case "word":
            return re.sub(r"\\(.)", r"\1", node.text())
        case _:
            return node.text()


def spelt_out(command: ShellCommand, script: str) -> list[str]:
    """Its words, with the value of a variable that names its program, where the script gives just one."""
    first, *rest = command.words or ("",)
    if variable := re.fullmatch(r"\$\{?([A-Za-z_]\w*)(?::?-([\w./-]+))?\}?", first):
        given = re.findall(rf"(?<![\w-]){variable[1]}=(\"[^\"\n]*\"|[^\s;]*)", script) or [variable[2] or ""]
        value = re.fullmatch(r'"?(?:\$\{\w+:?-)?([\w./][\w./ -]*)\}?"?', given[0])
        if value and len(given) == 1:
            return [*value[1].split(), *rest]
    return list(command.words)


def unchained(script: str) -> str:
    """The script with `;` for each `&&` between its commands."""
    root = SgRoot(script, "bash").root()
    links = (part for chain in root.find_all(kind="list") for part in chain.children() if part.kind() == "&&")
    return root.commit_edits([link.replace(";") for link in links])


def in_a_row(chain: SgNode) -> list[SgNode] | None:
    """Its commands and operators, or None where they do not take turns."""
    parts = [part for part in _flattened(chain) if not part.kind().endswith("_redirect")]
    gaps = zip([None, *parts], [*parts, None], strict=True)
    # A redirection with no command leaves a gap.
    return None if any(_joins(a) and _joins(b) for a, b in gaps) else parts


def _joins(node: SgNode | None) -> bool:
    return node is None or node.kind() in ("&&", "||", "|", "|&")
