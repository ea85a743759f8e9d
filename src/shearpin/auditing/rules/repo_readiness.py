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


def lacks(design: AuditContext) -> Iterator[Fault]:
    if not design.spec.repeat or not design.has_agent:
        return
    for rule, has, what in (
        ("no-tests", _has_tests, "tests"),
        ("no-linter", _has_linter, "a linter or type checker"),
        ("no-reference", _has_reference, "a reference to reconcile with"),
    ):
        if not has(design):
            yield design.fault(rule, ("repeat",), None, f"the repository lacks {what}", "warning")


def advice(design: AuditContext) -> Iterator[str]:
    spec = design.spec
    if not design.has_agent:
        return
    if not _reconciles(design):
        yield (
            "Prefer reconciliation to assertion. An agent can fit code to tests that it can read, but not to an "
            "outside fact: add a check with `matches` or `hidden`."
        )
    if len(spec.done) + len(spec.keep) == 1:
        yield (
            "Layer the goal. With one check, nothing says what must stay true on the way: add what may not get "
            "worse as `keep`, and put the check that matters most first in `done`."
        )


def _reconciles(design: AuditContext) -> bool:
    return any(check.matches or check.hidden for check in (*design.spec.done, *design.spec.keep))


def _runs(design: AuditContext, programs: str) -> bool:
    return any(
        is_one_of(step.call, programs) for command in design.of("done", "keep") for step in command.steps
    )


def _has_tests(design: AuditContext) -> bool:
    paths = design.files.blobs
    return any(map(is_named_as_test, paths)) or (
        _runs(design, TEST_RUNNERS) and any(p.endswith(_MAY_HOLD_TESTS) for p in paths)
    )


def _has_linter(design: AuditContext) -> bool:
    files = design.files
    shallow = [
        path
        for path in files.blobs
        if path.count("/") <= design.folder.count("/") + 2 and not path.endswith("ignore")
    ]
    return _runs(design, "|".join((*_LINTERS, r"(\S+ )*\S*lint\S*"))) or any(
        posixpath.basename(path) in _BUILT_IN_LINTER
        or any(
            not keys or settings.part(path, files.text(path), keys) is not None
            for keys in settings.parts(path, _LINTERS)
        )
        for path in shallow
    )


def _has_reference(design: AuditContext) -> bool:
    return _reconciles(design) or any(
        _REFERENCE.search(p) and not p.endswith(".md") for p in design.files.blobs
    )
