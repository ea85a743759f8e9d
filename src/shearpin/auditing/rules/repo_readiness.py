"""What the repository gives a loop to stand on, and advice on using it."""

import posixpath
import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import TEST_RUNNERS, is_one_of
from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Fault
from shearpin.judging.file_roles import is_named_as_test
from shearpin.toolchains import settings
from shearpin.toolchains.registry import LANGUAGES, TOOLCHAINS, tool_names

_LINTERS = sorted(tool_names(lambda tool: tool.kind in ("lint", "types")))
_BUILT_IN_LINTER = [name for toolchain in TOOLCHAINS for name in toolchain.linted_manifests]
_MAY_HOLD_TESTS = tuple(
    suffix for language in LANGUAGES if language.tests_live_in_source for suffix in language.suffixes
)
_REFERENCE = re.compile(
    r"(?<![a-z])(goldens?|expected|approved|snapshots?|snap|references?)(?![a-z])", re.IGNORECASE
)


def find_missing_safeguards(context: AuditContext) -> Iterator[Fault]:
    if not context.spec.repeat or not context.has_agent:
        return
    for rule, has, what in (
        ("no-tests", _has_tests, "tests"),
        ("no-linter", _has_linter, "a linter or type checker"),
        ("no-reference", _has_reference, "a reference to reconcile with"),
    ):
        if not has(context):
            yield context.make_fault(rule, ("repeat",), None, f"the repository lacks {what}", "warning")


def give_advice(context: AuditContext) -> Iterator[str]:
    spec = context.spec
    if not context.has_agent:
        return
    if not _reconciles(context):
        yield (
            "Prefer reconciliation to assertion. An agent can fit code to tests that it can read, but not to an "
            "outside fact: add a check with `matches` or `hidden`."
        )
    if len(spec.done) + len(spec.keep) == 1:
        yield (
            "Layer the goal. With one check, nothing says what must stay true on the way: add what may not get "
            "worse as `keep`, and put the check that matters most first in `done`."
        )


def _reconciles(context: AuditContext) -> bool:
    return any(check.matches or check.hidden for check in (*context.spec.done, *context.spec.keep))


def _runs(context: AuditContext, programs: str) -> bool:
    return any(
        is_one_of(step.call, programs)
        for command in context.get_commands("done", "keep")
        for step in command.steps
    )


def _has_tests(context: AuditContext) -> bool:
    paths = context.files.blobs
    return any(map(is_named_as_test, paths)) or (
        _runs(context, TEST_RUNNERS) and any(p.endswith(_MAY_HOLD_TESTS) for p in paths)
    )


def _has_linter(context: AuditContext) -> bool:
    files = context.files
    shallow = [
        path
        for path in files.blobs
        if path.count("/") <= context.folder.count("/") + 2 and not path.endswith("ignore")
    ]
    return _runs(context, "|".join((*_LINTERS, r"(\S+ )*\S*lint\S*"))) or any(
        posixpath.basename(path) in _BUILT_IN_LINTER
        or any(
            not keys or settings.part(path, files.text(path), keys) is not None
            for keys in settings.parts(path, _LINTERS)
        )
        for path in shallow
    )


def _has_reference(context: AuditContext) -> bool:
    return _reconciles(context) or any(
        _REFERENCE.search(p) and not p.endswith(".md") for p in context.files.blobs
    )
