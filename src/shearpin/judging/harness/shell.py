"""This module lists the simple commands in a shell script, in order.

A chain is a series of commands joined by `&&`, `||` or `|`. The bash grammar nests a chain one level deeper at
each operator, and groups it wrongly around `!` and redirections. So each chain is first flattened into a list.
The tree is read once, from the top, with a stack in place of recursion.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ast_grep_py import SgNode, SgRoot

from shearpin.core.regex import compile_lazily

CHAINS = ("list", "pipeline", "redirected_statement", "negated_command")
"""The kinds of node that join or redirect commands."""

_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_DISPLAY_COMMAND = compile_lazily(r"(tee|cat|head|tail)\b")
"""Matches a command that only shows its input, so that piping into it does not count as examining the output."""


@dataclass(frozen=True)
class ShellCommand:
    words: tuple[str, ...] = ()
    """The words without their quotes. Variables and substitutions stay as written."""
    offset: int = 0
    """Where the command starts in the script."""
    is_piped: bool = False
    """True if the output goes somewhere other than straight to the judge."""
    is_output_consumed: bool = False
    """True if another command reads the output.

    This command is then probably the program under test, and not the check.
    """
    outputs: tuple[str, ...] = ()
    """The files that the output is redirected to."""
    input_source: str = ""
    """The file that the input comes from, `|` for a pipe, or `<<` for a here-document.

    Empty if input is not redirected.
    """
    here_document: str = ""
    is_negated: bool = False
    is_top_level: bool = False
    """True if the command is a statement of the script itself, outside any chain, branch or function."""
    scope: tuple[int, ...] = ()
    """The offset of each subshell or function around the command, the outermost first."""


@dataclass
class _Stage:
    """One part of a pipeline."""

    node: SgNode
    redirects: list[SgNode] = field(default_factory=list)


NodeInContext = tuple[SgNode, ShellCommand]
"""A node, with the pipes, redirections and scope that every command in it inherits."""


def list_commands(script: str) -> list[ShellCommand]:
    commands = []
    statements = SgRoot(script, "bash").root().children()
    pending = [(node, ShellCommand(is_top_level=node.kind() == "command")) for node in reversed(statements)]
    while pending:
        node, outer = pending.pop()
        if node.kind() == "command":
            commands.append(_parse_command(node, outer))
        if node.kind() in CHAINS:
            pending += reversed(_split_chain(node, outer))
        else:
            pending += reversed(_split_node(node, outer))
    return sorted(commands, key=lambda command: command.offset)


def _parse_command(node: SgNode, outer: ShellCommand) -> ShellCommand:
    parts = node.children()
    words = (unquote(part) for part in parts if part.kind() not in ("variable_assignment", "file_redirect"))
    inner = _apply_redirects(outer, [part for part in parts if part.kind().endswith("_redirect")])
    return replace(inner, words=tuple(words), offset=node.range().start.index)


def _split_node(node: SgNode, outer: ShellCommand) -> list[NodeInContext]:
    """Return a node's children, each with the context that it inherits. The output of `$(...)` counts as examined."""
    if node.kind() in _SUBSTITUTIONS:
        outer = replace(
            outer, is_piped=True, is_output_consumed=True, outputs=(), here_document="", is_top_level=False
        )
    if node.kind() in (*_SUBSTITUTIONS, "subshell", "function_definition"):
        outer = replace(outer, scope=(*outer.scope, node.range().start.index))
    return [(child, outer) for child in node.children() if not child.is_leaf()]


def _split_chain(chain: SgNode, outer: ShellCommand) -> list[NodeInContext]:
    nodes: list[NodeInContext] = []
    stages: list[_Stage] = []
    pipeline_context = outer
    for part in _walk_chain(chain):
        if part.kind() in ("&&", "||"):
            nodes += _split_pipeline(stages, pipeline_context)
            stages, pipeline_context = [], outer
        elif part.kind() == "!":
            pipeline_context = replace(pipeline_context, is_negated=True)
        elif part.kind().endswith("_redirect"):
            if stages:
                stages[-1].redirects.append(part)
            # Visit the redirection too, because it may contain a command substitution.
            if part.kind() != "heredoc_redirect":
                nodes.append((part, outer))
            elif body := _find_heredoc_body(part):
                nodes.append((body, outer))
        elif part.is_named():
            stages.append(_Stage(part))
    return [*nodes, *_split_pipeline(stages, pipeline_context)]


def _split_pipeline(stages: list[_Stage], outer: ShellCommand) -> Iterator[NodeInContext]:
    """Yield the stages from last to first, because what becomes of a stage's output depends on the stages after it."""
    is_output_consumed = outer.is_output_consumed
    for stage in reversed(stages):
        inner = replace(outer, is_output_consumed=is_output_consumed)
        if stage is not stages[-1]:
            inner = replace(inner, is_piped=True, outputs=())
        if stage is not stages[0]:
            inner = replace(inner, input_source="|", here_document="")
        inner = _apply_redirects(inner, stage.redirects)
        yield stage.node, inner
        is_output_consumed = inner.is_output_consumed or not _DISPLAY_COMMAND.match(stage.node.text())


def _apply_redirects(command: ShellCommand, redirects: list[SgNode]) -> ShellCommand:
    for redirect in redirects:
        text, target = redirect.text(), redirect.field("destination")
        if redirect.kind() != "file_redirect":
            body = _find_heredoc_body(redirect)
            command = replace(command, input_source="<<", here_document=body.text() if body else "")
        elif target and re.match(r"\d*<", text):
            command = replace(command, input_source=unquote(target))
        # This is `>`, `>>`, `2>` or `&>` to a file. `>&2` only copies a descriptor, so it is ignored.
        elif target and re.match(r"[12&]?>(?!&)", text):
            file = unquote(target)
            command = replace(command, outputs=(*command.outputs, file))
            if not text.startswith("2"):
                is_output_consumed = command.is_output_consumed or not file.startswith("/dev/")
                command = replace(command, is_piped=True, is_output_consumed=is_output_consumed)
    return command


def _find_heredoc_body(redirect: SgNode) -> SgNode | None:
    return next((child for child in redirect.children() if child.kind() == "heredoc_body"), None)


def _walk_chain(chain: SgNode) -> Iterator[SgNode]:
    """Yield a chain's commands, operators and redirections, in the order in which they are written."""
    pending = [chain]
    while pending:
        node = pending.pop()
        if node.kind() in CHAINS:
            pending += reversed(node.children())
        elif node.kind() != "comment":
            yield node
        if node.kind() == "heredoc_redirect":
            # The grammar puts the rest of the line, as in `cat <<EOF && next`, inside the here-document's node.
            # So walk those children too.
            rest = (
                child for child in reversed(node.children()) if child not in node.field_children("argument")
            )
            pending += (child for child in rest if not re.match(r"heredoc_|file_descriptor|<<", child.kind()))


def unquote(node: SgNode) -> str:
    match node.kind():
        case "string" | "raw_string":
            return node.text()[1:-1]
        case "command_name" | "concatenation":
            return "".join(map(unquote, node.children()))
        case "word":
            return re.sub(r"\\(.)", r"\1", node.text())
        case _:
            return node.text()


def expand_program_variable(command: ShellCommand, script: str) -> list[str]:
    """Return a command's words. If the first is a variable that the script gives only one value, substitute
    it.
    """
    first, *rest = command.words or ("",)
    # Match `$NAME`, `${NAME}` or `${NAME:-default}`. Use the default if the script never assigns the variable.
    if variable := re.fullmatch(r"\$\{?([A-Za-z_]\w*)(?::?-([\w./-]+))?\}?", first):
        assigned = re.findall(rf"(?<![\w-]){variable[1]}=(\"[^\"\n]*\"|[^\s;]*)", script) or [
            variable[2] or ""
        ]
        # Accept only a plain value, or the default in an assignment such as `NAME="${NAME:-python3}"`.
        value = re.fullmatch(r'"?(?:\$\{\w+:?-)?([\w./][\w./ -]*)\}?"?', assigned[0])
        if value and len(assigned) == 1:
            return [*value[1].split(), *rest]
    return list(command.words)


def unchain(script: str) -> str:
    """Return the script with `;` in place of each `&&` between its commands."""
    root = SgRoot(script, "bash").root()
    parts = (part for chain in root.find_all(kind="list") for part in chain.children())
    return root.commit_edits([part.replace(";") for part in parts if part.kind() == "&&"])


def flatten_chain(chain: SgNode) -> list[SgNode] | None:
    """Return a chain's commands and operators, or None if they do not alternate."""
    parts = [part for part in _walk_chain(chain) if not part.kind().endswith("_redirect")]
    # Give up if an operator has nothing on one side, as when a redirection has no command. None
    # marks the chain's two ends.
    for left, right in zip([None, *parts], [*parts, None], strict=True):
        if _is_operator_or_edge(left) and _is_operator_or_edge(right):
            return None
    return parts


def _is_operator_or_edge(node: SgNode | None) -> bool:
    return node is None or node.kind() in ("&&", "||", "|", "|&")
