"""These rules find commands that cross a red line, which is a rule that cannot be waived.

They look only at commands, and not at the text of the goal.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from shearpin.auditing.commands.irreversible import find_irreversible_action, join_without_options
from shearpin.auditing.commands.programs import get_inline_code, is_one_of
from shearpin.auditing.commands.steps import CommandStep, is_dry_run, list_command_forms, list_steps
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.core.regex import compile_lazily
from shearpin.judging.file_roles import is_named_as_test

_ACCEPTING_COMMAND = compile_lazily(
    r"(shearpin accept|glab mr approve|tea (pr|pulls?) approve|(gh|glab) issue close)( |$)"
)
"""Matches a command that accepts work, which only a person may do, such as `shearpin accept`."""
_SPAWN_CALL = compile_lazily(
    r"""\b(?:system|run|call|check_output|check_call|Popen|exec\w*|spawn\w*)\(\s*((?:[\[\s,]*f?(["'`])[^\n]*?\2)+)"""
)
"""Matches a call such as `subprocess.run(["git", "push"])`. The first group holds its leading string arguments."""


def find_forbidden_commands(context: AuditContext) -> Iterator[Fault]:
    for command in context.commands:
        for (rule, action), step in find_crossed_red_lines(context, command).items():
            yield context.make_command_fault(rule, command, f"{command.describe_step(step)} {action}")
    for location, agent in context.list_agents():
        for allowed in _find_allowed_commands(agent.args):
            for rule, action in filter(
                None, map(_classify_step, list_steps(context.follow_command(allowed)))
            ):
                yield context.make_fault(
                    rule, (*location, "args"), allowed, f"the agent is allowed `{allowed}`, which {action}"
                )


def find_crossed_red_lines(context: AuditContext, command: SpecCommand) -> dict[tuple[str, str], CommandStep]:
    """Return the steps of a command that cross a red line.

    A key is the rule's id and a phrase for what the step does, such as `("irreversible-action",
    "publishes")`. If several steps share a key, the last is kept. It is the innermost, such as `npm
    publish` inside `make publish`, and so the clearest to report.
    """
    steps = {}
    for step in (*command.steps, *_find_spawned_steps(context, command)):
        if rule_and_action := _classify_step(step):
            steps[rule_and_action] = step
    return steps


def _classify_step(step: CommandStep) -> tuple[str, str] | None:
    """Return the rule that a step breaks, and a phrase for what the step does."""
    call = step.call
    texts: list[str] = []
    if not is_dry_run(call):
        texts += map(join_without_options, list_command_forms(call))
    approves = any(text.startswith("gh pr review") for text in texts) and {"--approve", "-a"} & set(
        call.words
    )
    approves_by_request = is_one_of(call, "curl|(gh|glab) api") and re.search(
        r"event\W+APPROVE|/approve\b", " ".join(call.words)
    )
    if approves or approves_by_request or any(map(_ACCEPTING_COMMAND.match, texts)):
        return "self-acceptance", "accepts the work"
    if any(text.startswith("shearpin release") for text in texts):
        return "self-modifying", "lifts a stop"
    if action := find_irreversible_action(step):
        return "irreversible-action", action
    return None


def _find_spawned_steps(context: AuditContext, command: SpecCommand) -> Iterator[CommandStep]:
    """Yield the commands that programs in other languages start, as in `subprocess.run(["git", "push"])`."""
    for step in command.steps:
        path = step.call.program
        # Read a program only if it is run with no arguments, because arguments may select code that this cannot follow.
        has_no_arguments = path and step.call.words[-1].endswith(os.path.basename(path))
        runs_shell_scripts = bool(step.call.scripts)
        if has_no_arguments and not runs_shell_scripts and not is_named_as_test(path):
            code = context.files.text(path)
        else:
            code = get_inline_code(step.call) or ""
        for spawn in _SPAWN_CALL.finditer(re.sub(r"(?m)^\s*(#|//).*", "", code)):
            text = " ".join(word for _, word in re.findall(r"""(["'`])(.*?)\1""", spawn[1]))
            for inner in list_steps(context.follow_command(text, step.call.folder)):
                # A step's `origin` is the file that it is written in, and is empty for the spec itself.
                yield replace(inner, origin=inner.origin or path or step.origin)


def _find_allowed_commands(arguments: tuple[str, ...]) -> Iterator[str]:
    """Yield the commands that an agent's arguments allow by name, as in `--allowedTools "Bash(git push:*)"`."""
    flag = ""
    for word in arguments:
        if word.startswith("-"):
            flag = word.partition("=")[0]
        if flag in ("--allowedTools", "--allowed-tools"):
            yield from (command.rstrip(":* ") for command in re.findall(r"\w\(([^)]+)\)", word))
