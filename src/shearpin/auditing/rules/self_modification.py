"""Settings and commands by which a loop could rewrite its own rules, or mark its own work as done."""

import os
import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import inline_code, is_one_of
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


def own_rules(design: AuditContext) -> Iterator[Fault]:
    yield from _unlocked(design)
    spec = design.spec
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
        path = design.path(entry)
        if (what := _nature(design, path)) and what not in (_QUEUE, _CI_WORDS) and entry[0] != "!":
            yield design.fault(_RULE, place, entry, f"{doing} {path}, {what}")
    for command in design.commands:
        yield from _writing(design, command)
    yield from _writable(design)


def _nature(design: AuditContext, path: str) -> str | None:
    """What a file is to the loop, if it is one that governs it."""
    spec = design.spec
    if path == design.source:
        return "the loop's own spec"
    if path in (design.path(entry) for entry in spec.forbid if is_rule_file(entry)):
        return "which holds the loop's `forbid` rules"
    if path in _AGENT or f"{path}/" in _AGENT:
        return "which tells the agent how to behave"
    if spec.queue and path == design.path(spec.queue.file):
        return _QUEUE
    return _CI_WORDS if path in _CI or f"{path}/" in _CI else None


def _verdict(design: AuditContext, what: str) -> tuple[str, Severity]:
    # CI may be the very subject of one run. A standing loop is often started by it.
    return (
        "self-acceptance" if what == _QUEUE else _RULE,
        design.if_standing if what == _CI_WORDS else "error",
    )


def _unlocked(design: AuditContext) -> Iterator[Fault]:
    if not design.spec.unlock:
        return
    literal = {
        design.path(entry.rstrip("*") or "."): entry for entry in design.spec.unlock if entry[0] != "!"
    }
    found: dict[str, str] = {}
    governing = (path for path in design.files.blobs if path in _AGENT or path in _CI)
    # A pattern that covers every file also lets the agent create its own rules.
    everything = ["AGENTS.md"] if design.unlocking(design.path("any.file")) else []
    own = [
        design.path(entry)
        for entry in (*design.spec.forbid, *([design.spec.queue.file] if design.spec.queue else []))
    ]
    for path in (
        design.source or "",
        *own,
        *sorted(governing, key=lambda path: path in _CI),
        *map(design.path, everything),
    ):
        if path and _nature(design, path) and (entry := design.unlocking(path)):
            found.setdefault(entry, path)
    for path, entry in literal.items():
        if _nature(design, path) and path not in design.patterns(design.spec.protect):
            found.setdefault(entry, path)
    for entry, path in found.items():
        rule, severity = _verdict(design, what := _nature(design, path) or "")
        fix = f"Narrow `unlock` so that it leaves out {path}, and make such changes yourself."
        yield design.fault(rule, ("unlock",), entry, f"unlock covers {path}, {what}", severity, fix)


def _writing(design: AuditContext, command: SpecCommand) -> Iterator[Fault]:
    for step in command.steps:
        for path in (
            design.path(word, step.call.folder) for word in _written(step) if not re.match(r"[$~/]", word)
        ):
            if (what := _nature(design, path)) and not path.startswith("/"):
                rule, severity = _verdict(design, what)
                # The judge reverts an agent's turn that does so, and the person who started the run sees that.
                severity = design.if_standing if command.role == "agent" else severity
                yield design.about(rule, command, f"{command.doing(step)} writes {path}, {what}", severity)
                return


def _written(step: CommandStep) -> list[str]:
    call = step.call
    given = [word for word in call.words[1:] if not word.startswith("-")]
    found = [*call.written.outputs, *map("".join, _WRITTEN.findall(inline_code(call) or ""))]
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


def _writable(design: AuditContext) -> Iterator[Fault]:
    for entry in design.spec.writable:
        place = os.path.realpath(design.files.root / design.folder / os.path.expanduser(entry))
        if place == design.spec.source or f"{place}/".startswith(f"{os.path.realpath(home.home())}/"):
            what = (
                "the loop's own spec"
                if place == design.spec.source
                else "Shearpin's record of what was accepted"
            )
            yield design.fault(
                _RULE, ("writable",), entry, f"writable names {entry}, {what}", design.if_standing
            )
