"""This rule finds checks that cannot fail."""

from collections.abc import Iterator
from functools import partial

from shearpin.auditing.commands.exit_status import find_outcomes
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
_OUTPUT_FILTERS = r"e?grep (-v \S+|(-[Ei] )*(?i:(passed\|)?(failed|errors?)(\|passed)?))$|jq \.$"
"""The commands that only shorten a tool's output for a reader, such as `grep -v warning`, `grep FAILED` or `jq .`."""
_NON_CHECKING_ARGUMENTS = {"--fix", "--write", "format", "--version"}
_MAX_CHECKERS = 10
"""Each checker needs a simulation of the whole command, so only this many are examined."""


def find_checks_that_cannot_fail(context: AuditContext) -> Iterator[Fault]:
    for command in context.get_commands("done", "keep"):
        if reason := explain_cannot_fail(context, command):
            yield context.make_command_fault(
                "undecidable-goal", command, f"{command.label} cannot fail: {reason}", fix=_FIX
            )
        elif step := _find_ignored_checker(context, command):
            message = f"{command.describe_step(step)} can fail without failing the check"
            yield context.make_command_fault("undecidable-goal", command, message, "warning", _FIX)
    if context.spec.lacks_check:
        fix = 'Name a command that succeeds when the goal is met, as in done = "pytest -q" or --done "pytest -q".'
        if not context.spec.repeat:
            fix += ' For a new feature, have tests written from the goal: exam = "on" or --exam on.'
        yield context.make_fault(
            "undecidable-goal", ("goal",), value=None, message="there is no check", fix=fix
        )
    elif context.spec.done and not context.get_commands("done", "measure"):
        message = "`changed` is the only check, and it passes before any work is done"
        fix = "Add a command that fails until the goal is met."
        yield context.make_fault(
            "undecidable-goal", ("done", 0, "changed"), value=None, message=message, fix=fix
        )


def explain_cannot_fail(context: AuditContext, command: SpecCommand) -> str | None:
    """Return why a check cannot fail, or None if it can."""
    if _compares_reference_with_itself(context, command):
        return "it compares the reference with itself"
    if _is_judged_by_output(command):
        return None
    meaningful = [step for step in command.steps if _is_meaningful(context, command, step.call)]
    if meaningful:
        outcomes = find_outcomes(command.script, partial(_is_meaningful, context, command))
    else:
        # No step says anything about the goal, so consider every step that can fail. A `cd` or a `cp` may
        # then be the check.
        outcomes = find_outcomes(command.script, partial(_may_fail, context))
    # Each outcome is one way in which the command can end, and is `ok` if the exit status is 0.
    if not outcomes or not all(outcome.ok for outcome in outcomes):
        return None
    if not meaningful:
        return "it exits with status 0 whatever the files hold"
    step = next((step for step in meaningful if is_one_of(step.call, CHECKERS)), meaningful[-1])
    return f"the exit status of {step.quote(60)} is thrown away"


def _compares_reference_with_itself(context: AuditContext, command: SpecCommand) -> bool:
    """Return whether a check only prints the file, named by `matches`, that its output must equal."""
    if not command.check or not command.check.matches or len(command.steps) != 1:
        return False
    program, *files = command.steps[0].call.words
    reference = context.resolve_path(command.check.matches)
    return program == "cat" and list(map(context.resolve_path, files)) == [reference]


def _is_judged_by_output(command: SpecCommand) -> bool:
    """Return whether the judge reads a check's output or report, so that the check can fail despite exiting with 0."""
    check = command.check
    return bool(
        check and (check.count or check.junit or check.sarif or check.matches or check.at_least is not None)
    )


def _find_ignored_checker(context: AuditContext, command: SpecCommand) -> CommandStep | None:
    """Return a checker whose failure is lost if the other checkers pass. In `mypy; pytest`, that is `mypy`.

    A checker is a command that checks something, such as a test runner or a linter.
    """
    checkers = [
        step
        for step in command.steps
        if is_one_of(step.call, CHECKERS) and _NON_CHECKING_ARGUMENTS.isdisjoint(step.call.words)
    ]
    if not checkers or len(command.steps) < 2 or _is_judged_by_output(command):
        return None
    fallible_calls = {
        step.call
        for step in command.steps
        if not is_one_of(step.call, CHECKERS) and _is_meaningful(context, command, step.call)
    }

    def is_ignored(step: CommandStep) -> bool:
        outcomes = find_outcomes(command.script, lambda call: call in fallible_calls, watched=step.call)
        statuses = {outcome.ok for outcome in outcomes if outcome.ran_watched}
        return statuses == {True}

    ignored = [step for step in checkers[:_MAX_CHECKERS] if is_ignored(step)]
    # Do not report a program that runs again where its failure counts, as in `pytest || pytest --last-failed`.
    effective_programs = {step.call.words[0] for step in checkers if step not in ignored}
    return next((step for step in ignored if step.call.words[0] not in effective_programs), None)


def _may_fail(context: AuditContext, call: ScriptCall) -> bool:
    source = context.files.text(call.program) if call.program else get_inline_code(call)
    return not is_unable_to_fail(call, source)


def _is_meaningful(context: AuditContext, command: SpecCommand, call: ScriptCall) -> bool:
    """Return whether a call's exit status says something about the goal. Setting up, or showing a log, says nothing."""
    shows_log = is_one_of(call, "cat|tail|head") and call.words[-1] in command.outputs
    filters_output = is_one_of(call, _OUTPUT_FILTERS) and command.runs_checker
    # A call that runs shell scripts says nothing itself, because their commands are steps of their own.
    if shows_log or filters_output or call.scripts or is_one_of(call, f"{SETUP_COMMANDS}|exit|return"):
        return False
    return _may_fail(context, call)
