"""This rule finds a spec that declares no boundary, although the built-in boundaries cannot protect its checks."""

from collections.abc import Iterator

from shearpin.auditing.commands.programs import READABLE_CHECKERS, SETUP_COMMANDS, is_one_of
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.auditing.rules.cannot_fail import explain_cannot_fail
from shearpin.core.regex import compile_lazily
from shearpin.judging.file_roles import is_named_as_test
from shearpin.toolchains import settings
from shearpin.toolchains.registry import TOOLS

_SIMPLE_COMMANDS = rf"test|\[|e?grep|ls|echo|git (diff|status)|{SETUP_COMMANDS}"
_RUNS_TESTS = compile_lazily("|".join(tool.start_call_pattern for tool in TOOLS if tool.start_call_pattern))
"""Matches source code that starts a test runner, such as `pytest.main(`."""


def find_missing_boundary(context: AuditContext) -> Iterator[Fault]:
    if _declares_boundary(context) or not context.has_agent:
        return
    checks = _list_fallible_checks(context, "done")
    unread = [command for command in checks if not _is_readable(context, command)]
    if len(unread) < len(checks):
        # If the judge can read some other check, excuse the checks that only use simple commands
        # such as `test -f` or `grep`.
        unread = [
            command
            for command in unread
            if not all(is_one_of(step.call, _SIMPLE_COMMANDS) for step in command.steps)
        ]
    if unread:
        message = f"the judge cannot read the tests or diagnostics behind {unread[0].label}, and no boundary is declared"
        yield context.make_command_fault("no-boundary", unread[0], message, context.unattended_severity)
    elif context.spec.unlock and (entry := _find_risky_unlock(context, checks)):
        message = f"unlock lifts the built-in boundaries from {entry}, and no other is declared"
        yield context.make_fault("no-boundary", ("unlock",), entry, message, context.unattended_severity)


def _declares_boundary(context: AuditContext) -> bool:
    spec = context.spec
    # Try two invented paths, to tell whether `only` really excludes anything.
    samples = ("any.file", "any/file")
    is_narrowed = spec.only and not all(context.may_change(context.resolve_path(path)) for path in samples)
    return bool(spec.protect or is_narrowed or spec.forbid or _list_fallible_checks(context, "keep"))


def _list_fallible_checks(context: AuditContext, role: str) -> list[SpecCommand]:
    """Return the checks that are able to fail, among those under the spec's key `role` ("done" or "keep")."""
    return [command for command in context.get_commands(role) if not explain_cannot_fail(context, command)]


def _is_readable(context: AuditContext, command: SpecCommand) -> bool:
    """Return True if the judge gets more from a check than its exit status, such as the names of its tests."""
    check = command.check
    if check and (check.junit or check.sarif or check.coverage or check.matches or check.hidden):
        return True
    calls = (step.call for step in command.steps)
    return any(
        is_one_of(call, READABLE_CHECKERS)
        or (call.program and _RUNS_TESTS.search(context.files.text(call.program)))
        for call in calls
    )


def _find_risky_unlock(context: AuditContext, checks: list[SpecCommand]) -> str | None:
    """Return the first entry of `unlock` that covers a test, or a script or setting of a check."""
    # A check's footprint lists the tools that it runs, and the scripts and settings that make up its harness.
    footprints = list(map(context.find_footprint, checks))
    tools = {tool for footprint in footprints for tool in footprint.tools}
    harness = {path for footprint in footprints for path, _ in footprint.file_parts}
    # Also try the paths that `unlock` itself names, which need not exist yet.
    paths = list(context.files.blobs)
    for pattern in context.spec.unlock:
        path = context.resolve_path(pattern)
        if pattern.endswith("/"):
            path += "/any"
        paths.append(path)
    for path in paths:
        entry = context.find_unlock_entry(path)
        if entry and (is_named_as_test(path) or path in harness or list(settings.find_parts(path, tools))):
            return entry
    return None
