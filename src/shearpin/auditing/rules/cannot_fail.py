"""Checks that cannot fail."""

from collections.abc import Iterator

from shearpin.auditing.commands.exit_status import ScriptOutcome, find_outcomes
from shearpin.auditing.commands.programs import (
    CHECKERS,
    SETUP_COMMANDS,
    get_inline_code,
    is_one_of,
    is_unable_to_fail,
)
from shearpin.auditing.commands.steps import CommandStep
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.judging.harness.calls import ScriptCall

_FIX = (
    "Let the check exit with its tool's status: no `|| true`, and no pipe or command after the tool. "
    "If the answer is in the output, read it with `count`."
)
_TRIMS = r"e?grep (-v \S+|(-[Ei] )*(?i:(passed\|)?(failed|errors?)(\|passed)?))$|jq \.$"
"""What only shortens a tool's output for reading."""
_FIXERS = {"--fix", "--write", "format", "--version"}


def find_checks_that_cannot_fail(context: AuditContext) -> Iterator[Fault]:
    for command in context.get_commands("done", "keep"):
        if why := explain_cannot_fail(context, command):
            yield context.make_command_fault(
                "undecidable-goal", command, f"{command.label} cannot fail: {why}", fix=_FIX
            )
        elif step := _unheard(context, command):
            message = f"{command.describe_step(step)} can fail without failing the check"
            yield context.make_command_fault("undecidable-goal", command, message, "warning", _FIX)
    if context.spec.lacks_check:
        fix = 'Name a command that succeeds when the goal is met, as in done = "pytest -q" or --done "pytest -q".'
        yield context.make_fault("undecidable-goal", ("goal",), None, "there is no check", fix=fix)
    elif context.spec.done and not context.get_commands("done"):
        message = "`changed` is the only check, and it passes before any work is done"
        fix = "Add a command that fails until the goal is met."
        yield context.make_fault("undecidable-goal", ("done", 0, "changed"), None, message, fix=fix)


def explain_cannot_fail(context: AuditContext, command: SpecCommand) -> str | None:
    check, calls = command.check, [step.call for step in command.steps]
    if check and check.matches and len(calls) == 1 and calls[0].words[0] == "cat":
        same = [context.resolve_path(word) for word in calls[0].words[1:]] == [
            context.resolve_path(check.matches)
        ]
        return "it compares the reference with itself" if same else None
    if _is_read_by_output(command):
        return None
    telling = [step for step in command.steps if _tells(context, command, step.call)]
    # With nothing else in it, a `cd` or a `cp` is the check.
    found = find_outcomes(
        command.script, lambda call: _tells(context, command, call) if telling else _may_fail(context, call)
    )
    if not found or not all(end.ok for end in found):
        return None
    if not telling:
        return "it exits with status 0 whatever the files hold"
    step = next((step for step in telling if is_one_of(step.call, CHECKERS)), telling[-1])
    return f"the exit status of {step.quote(60)} is thrown away"


def _is_read_by_output(command: SpecCommand) -> bool:
    check = command.check
    return bool(
        check and (check.count or check.junit or check.sarif or check.matches or check.at_least is not None)
    )


def _unheard(context: AuditContext, command: SpecCommand) -> CommandStep | None:
    """A tool whose failure is lost while the others pass, as in `mypy; pytest`."""
    tools = [s for s in command.steps if is_one_of(s.call, CHECKERS) and not _FIXERS & set(s.call.words)]
    if not tools or len(command.steps) < 2 or _is_read_by_output(command):
        return None

    others = {
        s.call for s in command.steps if not is_one_of(s.call, CHECKERS) and _tells(context, command, s.call)
    }

    def is_lost(step: CommandStep) -> bool:
        found = find_outcomes(command.script, others.__contains__, step.call)
        return ScriptOutcome(True, True) in found and ScriptOutcome(False, True) not in found

    lost = [step for step in tools[:10] if is_lost(step)]
    heard = {step.call.words[0] for step in tools if step not in lost}
    return next((step for step in lost if step.call.words[0] not in heard), None)


def _may_fail(context: AuditContext, call: ScriptCall) -> bool:
    return not is_unable_to_fail(
        call, context.files.text(call.program) if call.program else get_inline_code(call)
    )


def _tells(context: AuditContext, command: SpecCommand, call: ScriptCall) -> bool:
    """Whether its status says something about the goal. Preparing does not, nor does showing a log."""
    shows_log = is_one_of(call, "cat|tail|head") and call.words[-1] in command.outputs
    trims = is_one_of(call, _TRIMS) and command.runs_checker
    if shows_log or trims or call.scripts or is_one_of(call, f"{SETUP_COMMANDS}|exit|return"):
        return False
    return _may_fail(context, call)
