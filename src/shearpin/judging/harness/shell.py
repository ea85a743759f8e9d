"""The simple commands in a shell script, in order."""

import re
from dataclasses import dataclass

from ast_grep_py import SgNode, SgRoot


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    """Without their quotes. Variables and substitutions stay as written."""
    piped: bool = False
    """Its output goes somewhere other than straight to the judge."""
    examined: bool = False
    """Another command looks at its output, so it is more likely the subject of a check than a check."""
    negated: bool = False
    at: int = 0
    """Where it starts in the script."""
    input: str = ""
    """The text of its here-document."""


def commands(script: str) -> list[Command]:
    return [_command(node) for node in SgRoot(script, "bash").root().find_all(kind="command")]


def _command(node: SgNode) -> Command:
    parts = (part for part in node.children() if part.kind() not in ("variable_assignment", "file_redirect"))
    destinations = _destinations(node)
    return Command(
        words=tuple(unquoted(part) for part in parts),
        piped=bool(destinations),
        examined=any(not re.match(r"/dev/|(tee|cat|head|tail)\b", place) for place in destinations),
        negated=any(parent.kind() == "negated_command" for parent in node.ancestors()),
        at=node.range().start.index,
        input=_here_document(node),
    )


def _here_document(node: SgNode) -> str:
    if (parent := node.parent()) is None or parent.kind() != "redirected_statement":
        return ""
    redirects = (each for each in parent.children() if each.kind() == "heredoc_redirect")
    return "".join(body.text() for each in redirects if (body := each.find(kind="heredoc_body")))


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


def _destinations(node: SgNode) -> list[str]:
    """The commands and files that this command's standard output goes to."""
    found, end = [], node.range().end.index
    for parent in node.ancestors():
        later = (
            (child for child in parent.children() if child.is_named() and child.range().start.index >= end)
            if parent.kind() in ("pipeline", "redirected_statement")
            else ()
        )
        if parent.kind() in ("command_substitution", "process_substitution"):
            found.append("$()")
        elif parent.kind() == "pipeline":
            found += (child.text() for child in later)
        elif parent.kind() == "redirected_statement":
            body = parent.children()[0]
            # The grammar hangs `a && b > file` on the whole list, though it belongs to `b`.
            if body.kind() != "list" or body.range().end.index == end:
                found += (m[1] for child in later if (m := re.match(r"[1&]?>[>|]?\s*([^&].*)", child.text())))
    return found


def spelt_out(command: Command, script: str) -> list[str]:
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


def in_a_row(node: SgNode) -> list[SgNode] | None:
    """Commands and operators in a row. The grammar groups them wrongly around `!` and redirections.

    None where they cannot be put in one.
    """
    parts, pending = [], [node]
    while pending:
        node = pending.pop()
        if node.kind() in ("list", "pipeline", "redirected_statement", "negated_command"):
            pending += reversed(node.children())
        elif node.kind() == "heredoc_redirect" and any(
            c.kind() in ("pipeline", "&&", "||") for c in node.children()
        ):
            return None
        elif not node.kind().endswith("_redirect") and node.kind() != "comment":
            parts.append(node)
    gaps = zip([None, *parts], [*parts, None], strict=True)
    # A redirection with no command leaves a gap.
    return None if any(_joins(a) and _joins(b) for a, b in gaps) else parts


def _joins(node: SgNode | None) -> bool:
    return node is None or node.kind() in ("&&", "||", "|", "|&")
