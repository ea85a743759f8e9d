"""Whether anything says what must not be done."""

import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import PREPARES, READ, is_one_of
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.auditing.rules.cannot_fail import why_hollow
from shearpin.judging.file_roles import is_named_as_test
from shearpin.toolchains import settings
from shearpin.toolchains.registry import TOOLS

_LOOKS = rf"test|\[|e?grep|ls|echo|git (diff|status)|{PREPARES}"
_RUNS_TESTS = re.compile("|".join(tool.started_from_code for tool in TOOLS if tool.started_from_code))


def missing_boundary(design: AuditContext) -> Iterator[Fault]:
    spec = design.spec
    keeps = [command for command in design.of("keep") if not why_hollow(design, command)]
    narrowed = spec.only and not all(
        design.may_change(design.path(path)) for path in ("any.file", "any/file")
    )
    if not design.has_agent or spec.protect or narrowed or spec.forbid or keeps:
        return
    checks = [command for command in design.of("done") if not why_hollow(design, command)]
    unread = [command for command in checks if not _is_read(design, command)]
    if len(unread) < len(checks):
        # Beside a check that is read, a look at one file needs no boundary of its own.
        unread = [each for each in unread if not all(is_one_of(step.call, _LOOKS) for step in each.steps)]
    if unread:
        message = f"the judge cannot read the tests or diagnostics behind {unread[0].label}, and no boundary is declared"
        yield design.about("no-boundary", unread[0], message, design.if_standing)
    elif spec.unlock and (entry := _lifting(design, checks)):
        message = f"unlock lifts the built-in boundaries from {entry}, and no other is declared"
        yield design.fault("no-boundary", ("unlock",), entry, message, design.if_standing)


def _is_read(design: AuditContext, command: SpecCommand) -> bool:
    check = command.check
    if check and (check.junit or check.sarif or check.coverage or check.matches or check.hidden):
        return True
    calls = (step.call for step in command.steps)
    return any(
        is_one_of(c, READ) or (c.program and _RUNS_TESTS.search(design.files.text(c.program))) for c in calls
    )


def _lifting(design: AuditContext, checks: list[SpecCommand]) -> str | None:
    """The first entry of `unlock` that covers a test, or a script or setting of a check."""
    harnesses = list(map(design.harness, checks))
    tools = {tool for harness in harnesses for tool in harness.tools}
    parts = {path for harness in harnesses for path, _ in harness.parts}
    named = (design.path(entry) + ("/any" if entry.endswith("/") else "") for entry in design.spec.unlock)
    for path in (path for path in (*design.files.blobs, *named) if design.unlocking(path)):
        if is_named_as_test(path) or path in parts or list(settings.parts(path, tools)):
            return design.unlocking(path)
    return None
