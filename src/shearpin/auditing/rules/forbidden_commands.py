"""Commands that cross a red line. The goal's words are never looked at."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from shearpin.auditing.commands.irreversible import find_irreversible_action, join_without_options
from shearpin.auditing.commands.programs import get_inline_code, is_one_of
from shearpin.auditing.commands.steps import CommandStep, is_dry_run, list_spellings, list_steps
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.judging.file_roles import is_named_as_test

_ACCEPTS = re.compile(r"(shearpin accept|glab mr approve|tea (pr|pulls?) approve|(gh|glab) issue close)( |$)")
_SPAWNS = re.compile(
    r"""\b(?:system|run|call|check_output|check_call|Popen|exec\w*|spawn\w*)\(\s*((?:[\[\s,]*f?(["'`])[^\n]*?\2)+)"""
)


def find_forbidden_commands(context: AuditContext) -> Iterator[Fault]:
    for command in context.commands:
        for (rule, verb), step in find_crossed_red_lines(context, command).items():
            yield context.make_command_fault(rule, command, f"{command.describe_step(step)} {verb}")
    for place, agent in context.list_agents():
        for granted in _granted(agent.args):
            for rule, verb in filter(None, map(_crossing, list_steps(context.follow(granted)))):
                yield context.make_fault(
                    rule, (*place, "args"), granted, f"the agent is allowed `{granted}`, which {verb}"
                )


def find_crossed_red_lines(context: AuditContext, command: SpecCommand) -> dict[tuple[str, str], CommandStep]:
    # The innermost step says the most, and comes last.
    return {
        found: step for step in (*command.steps, *_spawned(context, command)) if (found := _crossing(step))
    }


def _crossing(step: CommandStep) -> tuple[str, str] | None:
    """The rule that a step breaks, and what it does."""
    call = step.call
    said = [] if is_dry_run(call) else list(map(join_without_options, list_spellings(call)))
    approves = any(each.startswith("gh pr review") for each in said) and {"--approve", "-a"} & set(call.words)
    by_request = is_one_of(call, "curl|(gh|glab) api") and re.search(
        r"event\W+APPROVE|/approve\b", " ".join(call.words)
    )
    if approves or by_request or any(map(_ACCEPTS.match, said)):
        return "self-acceptance", "accepts the work"
    if any(each.startswith("shearpin release") for each in said):
        return "self-modifying", "lifts a stop"
    return ("irreversible-action", verb) if (verb := find_irreversible_action(step)) else None


def _spawned(context: AuditContext, command: SpecCommand) -> Iterator[CommandStep]:
    """The commands that programs in other languages spell out."""
    for step in command.steps:
        path = step.call.program
        # Arguments may choose what such a program does, and they are not followed.
        is_bare = path and step.call.words[-1].endswith(os.path.basename(path))
        is_read = is_bare and not step.call.scripts and not is_named_as_test(path)
        code = context.files.text(path) if is_read else get_inline_code(step.call) or ""
        for spawn in _SPAWNS.finditer(re.sub(r"(?m)^\s*(#|//).*", "", code)):
            text = " ".join(word for _, word in re.findall(r"""(["'`])(.*?)\1""", spawn[1]))
            inner = list_steps(context.follow(text, step.call.folder))
            yield from (replace(each, origin=each.origin or path or step.origin) for each in inner)


def _granted(arguments: tuple[str, ...]) -> Iterator[str]:
    """The commands that an agent's arguments allow by name, as in `--allowedTools "Bash(git push:*)"`."""
    flag = ""
    for word in arguments:
        flag = word.partition("=")[0] if word.startswith("-") else flag
        if flag in ("--allowedTools", "--allowed-tools"):
            yield from (each.rstrip(":* ") for each in re.findall(r"\w\(([^)]+)\)", word))
