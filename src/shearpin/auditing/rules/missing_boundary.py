"""Whether anything says what must not be done."""

import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import READABLE_CHECKERS, SETUP_COMMANDS, is_one_of
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.auditing.rules.cannot_fail import explain_cannot_fail
from shearpin.judging.file_roles import is_named_as_test
from shearpin.toolchains import settings
from shearpin.toolchains.registry import TOOLS

_LOOKS = rf"test|\[|e?grep|ls|echo|git (diff|status)|{SETUP_COMMANDS}"
_RUNS_TESTS = re.compile("|".join(tool.started_from_code for tool in TOOLS if tool.started_from_code))


def find_missing_boundary(context: AuditContext) -> Iterator[Fault]:
    spec = context.spec
    keeps = [command for command in context.get_commands("keep") if not explain_cannot_fail(context, command)]
    narrowed = spec.only and not all(
        context.may_change(context.resolve_path(path)) for path in ("any.file", "any/file")
    )
    if not context.has_agent or spec.protect or narrowed or spec.forbid or keeps:
        return
    checks = [
        command for command in context.get_commands("done") if not explain_cannot_fail(context, command)
    ]
    unread = [command for command in checks if not _is_read(context, command)]
    if len(unread) < len(checks):
        # Beside a check that is read, a look at one file needs no boundary of its own.
        unread = [each for each in unread if not all(is_one_of(step.call, _LOOKS) for step in each.steps)]
    if unread:
        message = f"the judge cannot read the tests or diagnostics behind {unread[0].label}, and no boundary is declared"
        yield context.make_command_fault("no-boundary", unread[0], message, context.unattended_severity)
    elif spec.unlock and (entry := _lifting(context, checks)):
        message = f"unlock lifts the built-in boundaries from {entry}, and no other is declared"
        yield context.make_fault("no-boundary", ("unlock",), entry, message, context.unattended_severity)


def _is_read(context: AuditContext, command: SpecCommand) -> bool:
    check = command.check
    if check and (check.junit or check.sarif or check.coverage or check.matches or check.hidden):
        return True
    calls = (step.call for step in command.steps)
    return any(
        is_one_of(c, READABLE_CHECKERS) or (c.program and _RUNS_TESTS.search(context.files.text(c.program)))
        for c in calls
    )


def _lifting(context: AuditContext, checks: list[SpecCommand]) -> str | None:
    """The first entry of `unlock` that covers a test, or a script or setting of a check."""
    harnesses = list(map(context.find_footprint, checks))
    tools = {tool for harness in harnesses for tool in harness.tools}
    parts = {path for harness in harnesses for path, _ in harness.file_parts}
    named = (
        context.resolve_path(entry) + ("/any" if entry.endswith("/") else "") for entry in context.spec.unlock
    )
    for path in (path for path in (*context.files.blobs, *named) if context.find_unlock_entry(path)):
        if is_named_as_test(path) or path in parts or list(settings.parts(path, tools)):
            return context.find_unlock_entry(path)
    return None
