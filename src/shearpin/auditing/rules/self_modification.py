"""Settings and commands by which a loop could rewrite its own rules, or mark its own work as done."""

import os
import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import get_inline_code, is_one_of
from shearpin.auditing.commands.steps import CommandStep
from shearpin.auditing.context import AuditContext, Severity, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.judging.boundaries.paths import AGENT_RULES, CI_RULES
from shearpin.judging.boundaries.user_rules import is_rule_file
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.specfile.positions import Location
from shearpin.system import home

_RULE = "self-modifying"
_AGENT, _CI = PathPatterns(AGENT_RULES, "", ""), PathPatterns(CI_RULES, "", "")
_QUEUE = "the queue, where only a person marks work as done"
_CI_WORDS = "which tells CI what to check"
_WRITTEN = re.compile(
    r"""open\(["']([^"']+)["'], *["'][wa]|Path\(["']([^"']+)["']\)\.write|(?:write|append)File\w*\(["']([^"']+)"""
)


def find_self_modification(context: AuditContext) -> Iterator[Fault]:
    yield from _unlocked(context)
    spec = context.spec
    named: list[tuple[Location, str, str]] = [
        (("only",), entry, "only lets the agent change") for entry in spec.only
    ]
    for role, checks in (("done", spec.done), ("keep", spec.keep)):
        named += [
            ((role, n, "changed"), c.changed, "a check demands a change to")
            for n, c in enumerate(checks)
            if c.changed
        ]
    named += [
        (("plan", "writes"), entry, "the planner may write")
        for entry in (spec.plan.writes if spec.plan else ())
    ]
    named += [(("queue", "file"), spec.queue.file, "the loop writes its results in")] if spec.queue else []
    for place, entry, doing in named:
        path = context.resolve_path(entry)
        if (what := _nature(context, path)) and what not in (_QUEUE, _CI_WORDS) and entry[0] != "!":
            yield context.make_fault(_RULE, place, entry, f"{doing} {path}, {what}")
    for command in context.commands:
        yield from _writing(context, command)
    yield from _writable(context)


def _nature(context: AuditContext, path: str) -> str | None:
    """What a file is to the loop, if it is one that governs it."""
    spec = context.spec
    if path == context.source:
        return "the loop's own spec"
    if path in (context.resolve_path(entry) for entry in spec.forbid if is_rule_file(entry)):
        return "which holds the loop's `forbid` rules"
    if path in _AGENT or f"{path}/" in _AGENT:
        return "which tells the agent how to behave"
    if spec.queue and path == context.resolve_path(spec.queue.file):
        return _QUEUE
    return _CI_WORDS if path in _CI or f"{path}/" in _CI else None


def _verdict(context: AuditContext, what: str) -> tuple[str, Severity]:
    # CI may be the very subject of one run. A standing loop is often started by it.
    return (
        "self-acceptance" if what == _QUEUE else _RULE,
        context.unattended_severity if what == _CI_WORDS else "error",
    )


def _unlocked(context: AuditContext) -> Iterator[Fault]:
    if not context.spec.unlock:
        return
    literal = {
        context.resolve_path(entry.rstrip("*") or "."): entry
        for entry in context.spec.unlock
        if entry[0] != "!"
    }
    found: dict[str, str] = {}
    governing = (path for path in context.files.blobs if path in _AGENT or path in _CI)
    # A pattern that covers every file also lets the agent create its own rules.
    everything = ["AGENTS.md"] if context.find_unlock_entry(context.resolve_path("any.file")) else []
    own = [
        context.resolve_path(entry)
        for entry in (*context.spec.forbid, *([context.spec.queue.file] if context.spec.queue else []))
    ]
    for path in (
        context.source or "",
        *own,
        *sorted(governing, key=lambda path: path in _CI),
        *map(context.resolve_path, everything),
    ):
        if path and _nature(context, path) and (entry := context.find_unlock_entry(path)):
            found.setdefault(entry, path)
    for path, entry in literal.items():
        if _nature(context, path) and path not in context.compile_patterns(context.spec.protect):
            found.setdefault(entry, path)
    for entry, path in found.items():
        rule, severity = _verdict(context, what := _nature(context, path) or "")
        fix = f"Narrow `unlock` so that it leaves out {path}, and make such changes yourself."
        yield context.make_fault(rule, ("unlock",), entry, f"unlock covers {path}, {what}", severity, fix)


def _writing(context: AuditContext, command: SpecCommand) -> Iterator[Fault]:
    for step in command.steps:
        for path in (
            context.resolve_path(word, step.call.folder)
            for word in _written(step)
            if not re.match(r"[$~/]", word)
        ):
            if (what := _nature(context, path)) and not path.startswith("/"):
                rule, severity = _verdict(context, what)
                # The judge reverts an agent's turn that does so, and the person who started the run sees that.
                severity = context.unattended_severity if command.role == "agent" else severity
                yield context.make_command_fault(
                    rule, command, f"{command.describe_step(step)} writes {path}, {what}", severity
                )
                return


def _written(step: CommandStep) -> list[str]:
    call = step.call
    given = [word for word in call.words[1:] if not word.startswith("-")]
    found = [*call.shell_command.outputs, *map("".join, _WRITTEN.findall(get_inline_code(call) or ""))]
    if is_one_of(
        call,
        r"tee|rm|mv|truncate|sponge|git (rm|mv|restore|checkout)|(sed|perl|yq)( .*)? (-\w*i\S*|--in-?place\S*)",
    ):
        return found + given
    if is_one_of(call, "cp|ln|install"):
        return found + given[-1:]
    if is_one_of(call, "curl|wget"):
        return found + [
            word
            for flag, word in zip(call.words, call.words[1:], strict=False)
            if flag in ("-o", "-O", "--output")
        ]
    return found


def _writable(context: AuditContext) -> Iterator[Fault]:
    for entry in context.spec.writable:
        place = os.path.realpath(context.files.root / context.folder / os.path.expanduser(entry))
        if place == context.spec.source or f"{place}/".startswith(f"{os.path.realpath(home.home())}/"):
            what = (
                "the loop's own spec"
                if place == context.spec.source
                else "Shearpin's record of what was accepted"
            )
            yield context.make_fault(
                _RULE, ("writable",), entry, f"writable names {entry}, {what}", context.unattended_severity
            )
