"""Which exit statuses a shell command can end with, read from its structure.

Each simple command either may fail or cannot, and the rest follows from the shell's rules. Whatever is not
understood may fail, so a command is only ever said to be unable to fail when that is certain.
"""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from ast_grep_py import SgNode

from shearpin.auditing.commands.programs import is_always_true
from shearpin.auditing.commands.steps import parse_script
from shearpin.judging.harness.calls import Script, ScriptCall
from shearpin.judging.harness.shell import CHAINS, flatten_chain
from shearpin.toolchains.source import named


class ScriptOutcome(NamedTuple):
    """How one way through a script stands."""

    ok: bool
    marked: bool = False
    """The watched command has run."""


Outcomes = set[ScriptOutcome]
_MOST_NODES, _DEEPEST = 20_000, 60


def find_outcomes(
    script: Script, may_fail: Callable[[ScriptCall], bool], watched: ScriptCall | None = None
) -> Outcomes:
    return _Shell(script, may_fail, watched, {}).run()


def _either(ways: Outcomes) -> Outcomes:
    return {ScriptOutcome(ok, way.marked) for way in ways for ok in (True, False)}


def _all(ways: Outcomes, ok: bool) -> Outcomes:
    return {ScriptOutcome(ok, way.marked) for way in ways}


def _split(ways: Outcomes) -> tuple[Outcomes, Outcomes]:
    return {way for way in ways if way.ok}, {way for way in ways if not way.ok}


class _Shell:
    """One script. `tested` says that a node's status is asked for, which suspends `set -e`."""

    def __init__(
        self,
        script: Script,
        may_fail: Callable[[ScriptCall], bool],
        watched: ScriptCall | None,
        known: dict[object, Outcomes],
    ) -> None:
        self._script, self._may_fail, self._watched, self._known = script, may_fail, watched, known
        self._root, self._dead = parse_script(script)
        self._functions: dict[str, SgNode] = {}
        self._exits: Outcomes = set()
        self._returns: Outcomes = set()
        self._breaks: Outcomes = set()
        self._errexit = self._pipefail = False
        self._trap = ""
        self._nodes = self._depth = 0
        self._set(script.options)

    def run(self) -> Outcomes:
        text, start = self._script.text, {ScriptOutcome(True)}
        # The grammar takes the braces of `! { a; }` for commands.
        misread = self._root.find(kind="ERROR") or self._root.find(
            kind="command_name", regex="^([{}]|fi|done|esac)$"
        )
        if not text.strip() or misread or re.search(r"\$\{\w+:?\?", text):
            return _either(start)
        found = self._node(self._root, start, False) | self._exits | self._returns
        if self._script.is_failure_ignored or (
            re.search(r"(^|;)\s*exit 0\s*$", self._trap) and self._trap.count("exit") == 1
        ):
            return _all(found, True)
        return _either(found) if self._trap else found

    def _node(self, node: SgNode, ways: Outcomes, tested: bool) -> Outcomes:
        self._nodes += 1
        if not ways or node in self._dead:
            return ways
        if self._nodes > _MOST_NODES or self._depth > _DEEPEST:
            return self._unknown(ways)
        self._depth += 1
        found = self._statement(node, ways, tested)
        self._depth -= 1
        return found

    def _statement(self, node: SgNode, ways: Outcomes, tested: bool) -> Outcomes:
        match node.kind():
            case "program" | "compound_statement" | "do_group" | "else_clause" if node.text()[:2] != "((":
                return self._sequence(node.children(), ways, tested)
            case "command":
                return self._checked(self._command(node, ways, tested), tested)
            case kind if kind in CHAINS:
                return self._chain(flatten_chain(node), ways, tested)
            case "subshell":
                return self._checked(self._apart(node.children(), ways, tested), tested)
            case "if_statement":
                return self._branches(node, ways, tested)
            case "case_statement":
                return self._cases(node, ways, tested)
            case "for_statement" | "c_style_for_statement" | "while_statement":
                return self._loop(node, ways, tested)
            case "function_definition" if (name := node.field("name")) and (body := node.field("body")):
                self._functions[name.text()] = body
                return _all(ways, True)
            case "variable_assignment" | "variable_assignments" if inner := node.find(
                kind="command_substitution"
            ):
                return self._checked(self._apart(inner.children(), ways, tested), tested)
            case "variable_assignment" | "variable_assignments" | "declaration_command" | "unset_command":
                return _all(ways, True)
            case "test_command" if is_always_true(node.text().strip("[]")):
                return _all(ways, True)
            case _:
                return self._checked(_either(ways), tested)

    def _sequence(self, nodes: list[SgNode], ways: Outcomes, tested: bool) -> Outcomes:
        for node, after in pairwise([*nodes, None]):
            if node and node.is_named() and node.kind() != "comment":
                ways = _all(ways, True) if after and after.kind() == "&" else self._node(node, ways, tested)
        return ways

    def _chain(self, parts: list[SgNode] | None, ways: Outcomes, tested: bool) -> Outcomes:
        """Pipelines, joined by `&&` and `||`."""
        if parts is None:
            return self._unknown(ways)
        links = [at for at, part in enumerate(parts) if part.kind() in ("&&", "||")]
        for start, end in zip([-1, *links], [*links, len(parts)], strict=True):
            good, bad = _split(ways)
            taking = ways if start < 0 else good if parts[start].kind() == "&&" else bad
            ways = (ways - taking) | self._pipeline(
                parts[start + 1 : end], taking, tested or end < len(parts)
            )
        return ways

    def _pipeline(self, parts: list[SgNode], ways: Outcomes, tested: bool) -> Outcomes:
        if parts[0].kind() == "!":
            return {ScriptOutcome(not way.ok, way.marked) for way in self._pipeline(parts[1:], ways, True)}
        if len(parts) == 1:
            return self._node(parts[0], ways, tested)
        ways = _all(ways, True)
        for stage in parts[::2]:
            good, bad = (self._apart([stage], each, tested) for each in _split(ways))
            ways = good | (_all(bad, False) if self._pipefail else bad)
        return self._checked(ways, tested)

    def _branches(self, node: SgNode, ways: Outcomes, tested: bool) -> Outcomes:
        found: Outcomes = set()
        for clause in (node, *(child for child in node.children() if child.kind().endswith("_clause"))):
            if clause.kind() == "else_clause":
                return found | self._node(clause, ways, tested)
            parts = [child for child in clause.children() if not child.kind().endswith("_clause")]
            then = [part.kind() for part in parts].index("then")
            good, ways = _split(self._sequence(parts[:then], ways, True))
            found |= self._sequence(parts[then:], good, tested)
        return found | _all(ways, True)

    def _cases(self, node: SgNode, ways: Outcomes, tested: bool) -> Outcomes:
        found = _all(ways, True)
        for item in (
            child for child in named(node) if child.kind() == "case_item" and child not in self._dead
        ):
            body = item.children()[[part.kind() for part in item.children()].index(")") :]
            # A bare `exit` there passes on the status from before the `case`.
            found |= self._sequence(body, ways, tested)
        return found

    def _loop(self, node: SgNode, ways: Outcomes, tested: bool) -> Outcomes:
        *head, body = node.children()
        outer, self._breaks = self._breaks, set()
        found: Outcomes = set()
        last = _all(ways, True)
        # A third round can show nothing new.
        for _ in range(2):
            going = leaving = ways
            if node.kind() == "while_statement":
                good, bad = _split(self._sequence(head, ways, True))
                going, leaving = (bad, good) if head[0].kind() == "until" else (good, bad)
            found |= {ScriptOutcome(way.ok, other.marked) for way in last for other in leaving}
            ways = last = self._node(body, going, tested)
        found |= last if leaving else set()
        found, self._breaks = found | self._breaks, outer
        # One that waits for something fails by running out of time.
        return _either(found) if head[0].kind() != "for" and "sleep" in node.text() else found

    def _command(self, node: SgNode, ways: Outcomes, tested: bool) -> Outcomes:
        call = self._script.calls.get(node.range().start.index)
        if call is None or not call.words:
            return _either(ways)
        name, *rest = call.words
        if name in ("exit", "return"):
            ending = _all(ways, rest[0] == "0") if rest and rest[0].isdigit() else ways
            (self._exits if name == "exit" else self._returns).update(
                _either(ways) if rest and not re.fullmatch(r"\d+|\$\?", rest[0]) else ending
            )
            return set()
        if name in ("break", "continue"):
            self._breaks |= _all(ways, True)
            return _all(ways, True) if name == "continue" else set()
        if name in self._functions:
            outer, self._returns = self._returns, set()
            found, self._returns = self._node(self._functions[name], ways, tested) | self._returns, outer
            return found
        if name == "set":
            self._set(" ".join(rest))
        elif name == "trap" and rest and ("exit" in rest[0] or rest[0] in self._functions):
            self._trap = rest[0] if rest[1:] in (["EXIT"], ["0"]) else "?"
        elif name in ("eval", "kill") or (
            name in ("source", ".") and not call.words[-1].endswith("activate")
        ):
            self._errexit = self._pipefail = True
            return self._unknown(ways)
        found = {ScriptOutcome(end.ok, way.marked or end.marked) for way in ways for end in self._call(call)}
        if node.text().startswith("exec "):
            self._exits |= found
            return set()
        return found

    def _call(self, call: ScriptCall) -> Outcomes:
        if call is self._watched:
            return _either({ScriptOutcome(True, True)})
        if not call.scripts:
            return _either({ScriptOutcome(True)}) if self._may_fail(call) else {ScriptOutcome(True)}
        ways = {ScriptOutcome(True)}
        for script in call.scripts:
            if script not in self._known:
                self._known[script] = _either({ScriptOutcome(True)})
                self._known[script] = _Shell(script, self._may_fail, self._watched, self._known).run()
            good, bad = _split(ways)
            ways = bad | {
                ScriptOutcome(end.ok, way.marked or end.marked) for way in good for end in self._known[script]
            }
        return ways

    def _set(self, options: str) -> None:
        for sign, letters, long in re.findall(r"(?<!\S)([-+])([a-zA-Z]+)(?: (errexit|pipefail))?", options):
            if "e" in letters or long == "errexit":
                self._errexit = sign == "-"
            if long == "pipefail":
                self._pipefail = sign == "-"

    def _checked(self, ways: Outcomes, tested: bool) -> Outcomes:
        if tested or not self._errexit:
            return ways
        good, bad = _split(ways)
        self._exits |= bad
        return good

    def _apart(self, nodes: list[SgNode], ways: Outcomes, tested: bool) -> Outcomes:
        """In a subshell, whose exit and options are its own."""
        outer = self._exits, self._errexit, self._pipefail
        self._exits = set()
        found = self._sequence(nodes, ways, tested) | self._exits
        self._exits, self._errexit, self._pipefail = outer
        return found

    def _unknown(self, ways: Outcomes) -> Outcomes:
        self._exits |= _either(ways)
        return _either(ways)
