"""Commands that wait for a person."""

import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import get_inline_code, is_one_of
from shearpin.auditing.commands.steps import CommandStep
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault

_PROMPTS = (
    r"zenity|kdialog|whiptail|dialog|gum (confirm|input|choose)|osascript .*display dialog.*|read (.* )?-\w*p"
)


def find_waiting_commands(context: AuditContext) -> Iterator[Fault]:
    for command in context.get_commands("done", "keep", "until", "setup"):
        if step := find_waiting_step(command):
            fix = "Use a command that needs no input. Your turn comes at `shearpin accept`."
            yield context.make_command_fault(
                "runtime-question", command, f"{command.describe_step(step)} waits for a person", fix=fix
            )


def find_waiting_step(command: SpecCommand) -> CommandStep | None:
    return next(filter(_waits, command.steps), None)


def _waits(step: CommandStep) -> bool:
    asks = re.search(r"(?<![\w.])input\(", get_inline_code(step.call) or "")
    if not (asks or is_one_of(step.call, f"{_PROMPTS}|read")):
        return False
    written = step.call.shell_command
    if written.input_source:
        return written.input_source == "/dev/tty"
    # In a script, a question may be for when it is run by hand, and a `read` may be fed by the caller.
    return not step.origin or (is_one_of(step.call, _PROMPTS) and written.is_top_level)
