"""This rule finds commands that wait for a person."""

import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import get_inline_code, is_one_of
from shearpin.auditing.commands.steps import CommandStep
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault

# This matches the programs that show a dialog, and the shell's `read -p`, which prints a prompt.
_PROMPTING_COMMANDS = (
    r"zenity|kdialog|whiptail|dialog|gum (confirm|input|choose)|osascript .*display dialog.*|read (.* )?-\w*p"
)


def find_waiting_commands(context: AuditContext) -> Iterator[Fault]:
    for command in context.get_commands("done", "keep", "measure", "until", "setup"):
        if step := find_waiting_step(command):
            fix = "Use a command that needs no input. You review the result later, with `shearpin accept`."
            yield context.make_command_fault(
                "runtime-question", command, f"{command.describe_step(step)} waits for a person", fix=fix
            )


def find_waiting_step(command: SpecCommand) -> CommandStep | None:
    return next(filter(_waits_for_person, command.steps), None)


def _waits_for_person(step: CommandStep) -> bool:
    calls_input = re.search(r"(?<![\w.])input\(", get_inline_code(step.call) or "")
    if not (calls_input or is_one_of(step.call, f"{_PROMPTING_COMMANDS}|read")):
        return False
    shell_command = step.call.shell_command
    if shell_command.input_source:
        # The input is redirected or piped, so it waits for a person only if it comes from the terminal.
        return shell_command.input_source == "/dev/tty"
    # Always report a step that is written in the spec. In a script, report only a prompt at the top level. A prompt
    # in a branch may be meant only for use by hand, and a plain `read` may get its input from the caller.
    is_written_in_spec = not step.origin
    return is_written_in_spec or (is_one_of(step.call, _PROMPTING_COMMANDS) and shell_command.is_top_level)
