"""This module works out which exit statuses a shell command can end with, from the command's structure alone.

Each simple command either may fail or cannot, and the rest follows from the shell's rules. Anything that is not
understood may fail, so a command is said to be unable to fail only when that is certain.

The simulator follows all paths through a script at once. Each `_run_` method takes the set of outcomes with
which a node can be reached, and returns the set with which the script can go on after that node. An empty set
means that no path gets there. The outcomes that leave by `exit`, `return` or `break` are collected in `_exits`,
`_returns` and `_breaks`.

The caller may name one command as `watched`. Each outcome then also says whether that command ran, which shows
whether its failure can reach the script's exit status.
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
from shearpin.toolchains.source import list_named_children


class ScriptOutcome(NamedTuple):
    """The state of one path through a script."""

    ok: bool
    """True if the last exit status is 0."""
    ran_watched: bool = False
    """True if the watched command has run on this path."""


Outcomes = set[ScriptOutcome]
_MAX_NODES, _MAX_DEPTH = 20_000, 60
_UNKNOWN_TRAP = "?"
"""Recorded in place of the code of a trap that fires on anything but the script's exit."""


def find_outcomes(
    script: Script, may_fail: Callable[[ScriptCall], bool], watched: ScriptCall | None = None
) -> Outcomes:
    """Return the ways in which a script can end. `may_fail` says whether one simple command can fail."""
    return _ShellSimulator(script, may_fail, watched, cache={}).run()


def _with_any_status(outcomes: Outcomes) -> Outcomes:
    return {ScriptOutcome(ok, outcome.ran_watched) for outcome in outcomes for ok in (True, False)}


def _with_status(outcomes: Outcomes, ok: bool) -> Outcomes:
    return {ScriptOutcome(ok, outcome.ran_watched) for outcome in outcomes}


def _split_by_status(outcomes: Outcomes) -> tuple[Outcomes, Outcomes]:
    """Return the outcomes that succeeded, and those that failed."""
    succeeded = {outcome for outcome in outcomes if outcome.ok}
    return succeeded, outcomes - succeeded


def _append_outcomes(earlier: Outcomes, later: Outcomes) -> Outcomes:
    """Return the outcomes of running one thing after another."""
    return {
        ScriptOutcome(second.ok, first.ran_watched or second.ran_watched)
        for first in earlier
        for second in later
    }


def _apply_status_argument(arguments: list[str], outcomes: Outcomes) -> Outcomes:
    """Return the outcomes of `exit` or `return` with these arguments."""
    if not arguments or arguments[0] == "$?":
        return outcomes
    if arguments[0].isdecimal():
        return _with_status(outcomes, arguments[0] == "0")
    return _with_any_status(outcomes)


class _ShellSimulator:
    """Simulates one script.

    In the methods, `is_tested` says that a node's status is being tested, as by `if` or `&&`. That suspends `set -e`.
    """

    def __init__(
        self,
        script: Script,
        may_fail: Callable[[ScriptCall], bool],
        watched: ScriptCall | None,
        cache: dict[object, Outcomes],
    ) -> None:
        self._script, self._may_fail, self._watched, self._cache = script, may_fail, watched, cache
        self._root, self._unreachable = parse_script(script)
        self._functions: dict[str, SgNode] = {}
        self._exits: Outcomes = set()
        self._returns: Outcomes = set()
        self._breaks: Outcomes = set()
        # `_errexit` is `set -e`, which ends the script at a failure. With `_pipefail`, any stage can fail a pipeline.
        self._errexit = self._pipefail = False
        self._trap = ""
        """The code of a trap that may change the exit status, or an empty string if there is no such trap."""
        self._node_count = self._depth = 0
        self._set_options(script.options)

    def run(self) -> Outcomes:
        text, start = self._script.text, {ScriptOutcome(ok=True)}
        # Give up on a script that the grammar misreads. For example, it takes the braces of `! { a; }` for commands.
        is_misread = self._root.find(kind="ERROR") or self._root.find(
            kind="command_name", regex="^([{}]|fi|done|esac)$"
        )
        # `${NAME:?}` makes the shell exit if the variable is not set.
        may_exit_in_expansion = re.search(r"\$\{\w+:?\?", text)
        # An empty script means that its text is not known, as for a make target with no rule.
        if not text.strip() or is_misread or may_exit_in_expansion:
            return _with_any_status(start)
        results = self._run_node(self._root, start, is_tested=False) | self._exits | self._returns
        trap_forces_success = re.search(r"(^|;)\s*exit 0\s*$", self._trap) and self._trap.count("exit") == 1
        if self._script.is_failure_ignored or trap_forces_success:
            return _with_status(results, ok=True)
        if self._trap:
            return _with_any_status(results)
        return results

    def _run_node(self, node: SgNode, outcomes: Outcomes, is_tested: bool) -> Outcomes:
        self._node_count += 1
        if not outcomes or node in self._unreachable:
            return outcomes
        if self._node_count > _MAX_NODES or self._depth > _MAX_DEPTH:
            return self._assume_anything(outcomes)
        self._depth += 1
        results = self._run_statement(node, outcomes, is_tested)
        self._depth -= 1
        return results

    def _run_statement(self, node: SgNode, outcomes: Outcomes, is_tested: bool) -> Outcomes:
        match node.kind():
            # The grammar also calls the arithmetic `(( ... ))` a compound statement. Leave that to the last case.
            case "program" | "compound_statement" | "do_group" | "else_clause" if node.text()[:2] != "((":
                return self._run_sequence(node.children(), outcomes, is_tested)
            case "command":
                return self._apply_errexit(self._run_command(node, outcomes, is_tested), is_tested)
            case kind if kind in CHAINS:
                return self._run_chain(flatten_chain(node), outcomes, is_tested)
            case "subshell":
                return self._apply_errexit(
                    self._run_subshell(node.children(), outcomes, is_tested), is_tested
                )
            case "if_statement":
                return self._run_if(node, outcomes, is_tested)
            case "case_statement":
                return self._run_case(node, outcomes, is_tested)
            case "for_statement" | "c_style_for_statement" | "while_statement":
                return self._run_loop(node, outcomes, is_tested)
            case "function_definition" if (name := node.field("name")) and (body := node.field("body")):
                self._functions[name.text()] = body
                return _with_status(outcomes, ok=True)
            # `NAME=$(command)` has the status of its command.
            case "variable_assignment" | "variable_assignments" if inner := node.find(
                kind="command_substitution"
            ):
                return self._apply_errexit(
                    self._run_subshell(inner.children(), outcomes, is_tested), is_tested
                )
            case "variable_assignment" | "variable_assignments" | "declaration_command" | "unset_command":
                return _with_status(outcomes, ok=True)
            case "test_command" if is_always_true(node.text().strip("[]")):
                return _with_status(outcomes, ok=True)
            case _:
                return self._apply_errexit(_with_any_status(outcomes), is_tested)

    def _run_sequence(self, nodes: list[SgNode], outcomes: Outcomes, is_tested: bool) -> Outcomes:
        for node, next_node in pairwise([*nodes, None]):
            if not node or not node.is_named() or node.kind() == "comment":
                continue
            # Starting a command in the background always succeeds.
            if next_node and next_node.kind() == "&":
                outcomes = _with_status(outcomes, ok=True)
            else:
                outcomes = self._run_node(node, outcomes, is_tested)
        return outcomes

    def _run_chain(self, parts: list[SgNode] | None, outcomes: Outcomes, is_tested: bool) -> Outcomes:
        """Simulate pipelines that are joined by `&&` and `||`."""
        if parts is None:
            return self._assume_anything(outcomes)
        operators = [index for index, part in enumerate(parts) if part.kind() in ("&&", "||")]
        # `start` and `end` are the indexes of the operators around one pipeline. The first
        # pipeline has -1 as its start.
        for start, end in zip([-1, *operators], [*operators, len(parts)], strict=True):
            succeeded, failed = _split_by_status(outcomes)
            if start < 0:
                entering = outcomes
            elif parts[start].kind() == "&&":
                entering = succeeded
            else:
                entering = failed
            results = self._run_pipeline(parts[start + 1 : end], entering, is_tested or end < len(parts))
            outcomes = (outcomes - entering) | results
        return outcomes

    def _run_pipeline(self, parts: list[SgNode], outcomes: Outcomes, is_tested: bool) -> Outcomes:
        if parts[0].kind() == "!":
            results = self._run_pipeline(parts[1:], outcomes, is_tested=True)
            return {ScriptOutcome(not result.ok, result.ran_watched) for result in results}
        if len(parts) == 1:
            return self._run_node(parts[0], outcomes, is_tested)
        outcomes = _with_status(outcomes, ok=True)
        # Every second part is a `|`, so skip those.
        for stage in parts[::2]:
            after_success, after_failure = (
                self._run_subshell([stage], entering, is_tested) for entering in _split_by_status(outcomes)
            )
            if self._pipefail:
                after_failure = _with_status(after_failure, ok=False)
            outcomes = after_success | after_failure
        return self._apply_errexit(outcomes, is_tested)

    def _run_if(self, node: SgNode, outcomes: Outcomes, is_tested: bool) -> Outcomes:
        results: Outcomes = set()
        for clause in (node, *(child for child in node.children() if child.kind().endswith("_clause"))):
            if clause.kind() == "else_clause":
                return results | self._run_node(clause, outcomes, is_tested)
            parts = [child for child in clause.children() if not child.kind().endswith("_clause")]
            then = [part.kind() for part in parts].index("then")
            succeeded, outcomes = _split_by_status(self._run_sequence(parts[:then], outcomes, is_tested=True))
            results |= self._run_sequence(parts[then:], succeeded, is_tested)
        return results | _with_status(outcomes, ok=True)

    def _run_case(self, node: SgNode, outcomes: Outcomes, is_tested: bool) -> Outcomes:
        results = _with_status(outcomes, ok=True)
        for item in (
            child
            for child in list_named_children(node)
            if child.kind() == "case_item" and child not in self._unreachable
        ):
            end_of_pattern = [part.kind() for part in item.children()].index(")")
            body = item.children()[end_of_pattern:]
            # Enter the item with the status from before the `case`, because a bare `exit` in the
            # item passes that status on.
            results |= self._run_sequence(body, outcomes, is_tested)
        return results

    def _run_loop(self, node: SgNode, outcomes: Outcomes, is_tested: bool) -> Outcomes:
        *head, body = node.children()
        outer_breaks, self._breaks = self._breaks, set()
        results: Outcomes = set()
        # A loop's status is that of its last round. Start with 0, which is the status of a loop that runs no round.
        last_round = _with_status(outcomes, ok=True)
        # Simulate two rounds, because a third cannot give any new outcome.
        for _ in range(2):
            entering = leaving = outcomes
            if node.kind() == "while_statement":
                entering, leaving = _split_by_status(self._run_sequence(head, outcomes, is_tested=True))
                if head[0].kind() == "until":
                    entering, leaving = leaving, entering
            results |= {
                ScriptOutcome(last.ok, outcome.ran_watched) for last in last_round for outcome in leaving
            }
            outcomes = last_round = self._run_node(body, entering, is_tested)
        if leaving:
            results |= last_round
        results |= self._breaks
        self._breaks = outer_breaks
        if head[0].kind() != "for" and "sleep" in node.text():
            # Assume that a `while` or `until` loop that sleeps may fail, because it may wait until the check
            # times out.
            return _with_any_status(results)
        return results

    def _run_command(self, node: SgNode, outcomes: Outcomes, is_tested: bool) -> Outcomes:
        call = self._script.calls.get(node.range().start.index)
        if call is None or not call.words:
            return _with_any_status(outcomes)
        name, *arguments = call.words
        if name in ("exit", "return", "break", "continue"):
            return self._run_jump(name, arguments, outcomes)
        if name in self._functions:
            outer_returns, self._returns = self._returns, set()
            results = self._run_node(self._functions[name], outcomes, is_tested) | self._returns
            self._returns = outer_returns
            return results
        if name == "set":
            self._set_options(" ".join(arguments))
        elif name == "trap":
            self._set_trap(arguments)
        elif name in ("eval", "kill") or (
            name in ("source", ".") and not call.words[-1].endswith("activate")
        ):
            # Unknown code may exit, or turn these options on, so assume the worst. A virtual environment's
            # `activate` script does neither.
            self._errexit = self._pipefail = True
            return self._assume_anything(outcomes)
        results = _append_outcomes(outcomes, self._run_call(call))
        if node.text().startswith("exec "):
            self._exits |= results
            return set()
        return results

    def _run_jump(self, name: str, arguments: list[str], outcomes: Outcomes) -> Outcomes:
        if name == "exit":
            self._exits |= _apply_status_argument(arguments, outcomes)
        elif name == "return":
            self._returns |= _apply_status_argument(arguments, outcomes)
        else:
            self._breaks |= _with_status(outcomes, ok=True)
        if name == "continue":
            return _with_status(outcomes, ok=True)
        return set()

    def _set_trap(self, arguments: list[str]) -> None:
        """Record a trap that may change the exit status: one whose code contains `exit` or is a function's
        name.
        """
        if arguments and ("exit" in arguments[0] or arguments[0] in self._functions):
            self._trap = arguments[0] if arguments[1:] in (["EXIT"], ["0"]) else _UNKNOWN_TRAP

    def _run_call(self, call: ScriptCall) -> Outcomes:
        if call is self._watched:
            return _with_any_status({ScriptOutcome(ok=True, ran_watched=True)})
        outcomes = {ScriptOutcome(ok=True)}
        if not call.scripts and self._may_fail(call):
            return _with_any_status(outcomes)
        for script in call.scripts:
            if script not in self._cache:
                # Store "any status" first, so that a script which calls itself finds an answer and does not recurse.
                self._cache[script] = _with_any_status({ScriptOutcome(ok=True)})
                self._cache[script] = _ShellSimulator(
                    script, self._may_fail, self._watched, self._cache
                ).run()
            succeeded, failed = _split_by_status(outcomes)
            outcomes = failed | _append_outcomes(succeeded, self._cache[script])
        return outcomes

    def _set_options(self, options: str) -> None:
        """Apply the options that matter here: `-e`, `-o errexit` and `-o pipefail`. With `+` they are turned off."""
        # For `-euo pipefail`, the three groups are "-", "euo" and "pipefail".
        for sign, letters, long in re.findall(r"(?<!\S)([-+])([a-zA-Z]+)(?: (errexit|pipefail))?", options):
            if "e" in letters or long == "errexit":
                self._errexit = sign == "-"
            if long == "pipefail":
                self._pipefail = sign == "-"

    def _apply_errexit(self, outcomes: Outcomes, is_tested: bool) -> Outcomes:
        if is_tested or not self._errexit:
            return outcomes
        succeeded, failed = _split_by_status(outcomes)
        self._exits |= failed
        return succeeded

    def _run_subshell(self, nodes: list[SgNode], outcomes: Outcomes, is_tested: bool) -> Outcomes:
        """Simulate nodes in a subshell, whose `exit` and options do not affect the rest of the script."""
        outer = self._exits, self._errexit, self._pipefail
        self._exits = set()
        results = self._run_sequence(nodes, outcomes, is_tested) | self._exits
        self._exits, self._errexit, self._pipefail = outer
        return results

    def _assume_anything(self, outcomes: Outcomes) -> Outcomes:
        """Simulate code that is not understood: it may exit the script or go on, with any status."""
        self._exits |= _with_any_status(outcomes)
        return _with_any_status(outcomes)
