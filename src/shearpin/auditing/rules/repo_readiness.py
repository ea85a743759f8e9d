"""These rules look for the tests, linter and reference that a standing loop relies on.

A reference is an outside fact to compare with: a file of expected output (a check's `matches`), tests that the
agent cannot see (a check's `hidden`), or a golden file in the repository. This module also gives general advice.
"""

import posixpath
import re
from collections.abc import Iterator

from shearpin.auditing.commands.programs import TEST_RUNNERS, is_one_of
from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Fault
from shearpin.core.regex import compile_lazily
from shearpin.judging.file_roles import is_named_as_test
from shearpin.toolchains import settings
from shearpin.toolchains.registry import LANGUAGES, TOOLCHAINS, select_tool_names

_LINTERS = sorted(select_tool_names(lambda tool: tool.kind in ("lint", "types")))
_MANIFESTS_WITH_LINTER = [name for toolchain in TOOLCHAINS for name in toolchain.linted_manifests]
_INLINE_TEST_LANGUAGES = [language for language in LANGUAGES if language.tests_live_in_source]
_INLINE_TEST_SUFFIXES = tuple(suffix for language in _INLINE_TEST_LANGUAGES for suffix in language.suffixes)
_REFERENCE_PATH = compile_lazily(
    r"(?<![a-z])(goldens?|expected|approved|snapshots?|snap|references?)(?![a-z])", re.IGNORECASE
)


def find_missing_safeguards(context: AuditContext) -> Iterator[Fault]:
    if not context.spec.repeat or not context.has_agent:
        return
    for rule, is_present, safeguard in (
        ("no-tests", _has_tests, "tests"),
        ("no-linter", _has_linter, "a linter or type checker"),
        ("no-reference", _has_reference, "a reference to reconcile with"),
    ):
        if not is_present(context):
            message = f"the repository lacks {safeguard}"
            yield context.make_fault(rule, ("repeat",), value=None, message=message, severity="warning")


def give_advice(context: AuditContext) -> Iterator[str]:
    spec = context.spec
    if not context.has_agent:
        return
    if spec.measure:
        if not spec.measure.held_out and not spec.measure.exact:
            yield (
                "An agent can fit code to a workload that it can read. Draw the inputs from SHEARPIN_SEED, and give "
                "`held_out` another workload for the final measurement."
            )
        return
    if not _has_matches_or_hidden_check(context):
        yield (
            "Prefer reconciliation to assertion. An agent can fit code to tests that it can read, but not to an "
            "outside fact: add a check with `matches` or `hidden`."
        )
    if len(spec.done) + len(spec.keep) == 1:
        yield (
            "Layer the goal. With one check, nothing says what must stay true on the way: add what may not get "
            "worse as `keep`, and put the check that matters most first in `done`."
        )


def _has_matches_or_hidden_check(context: AuditContext) -> bool:
    return any(check.matches or check.hidden for check in (*context.spec.done, *context.spec.keep))


def _runs_any_of(context: AuditContext, programs: str) -> bool:
    return any(
        is_one_of(step.call, programs)
        for command in context.get_commands("done", "keep")
        for step in command.steps
    )


def _has_tests(context: AuditContext) -> bool:
    paths = context.files.blobs
    return any(map(is_named_as_test, paths)) or (
        _runs_any_of(context, TEST_RUNNERS) and any(path.endswith(_INLINE_TEST_SUFFIXES) for path in paths)
    )


def _has_linter(context: AuditContext) -> bool:
    # Besides the known linters, accept any command with "lint" in one of its words, such as `npm run lint`.
    if _runs_any_of(context, "|".join((*_LINTERS, r"(\S+ )*\S*lint\S*"))):
        return True
    # Look for settings only near the top of the project. A file such as `.eslintignore` does not configure a linter.
    max_depth = context.folder.count("/") + 2
    paths = (
        path for path in context.files.blobs if path.count("/") <= max_depth and not path.endswith("ignore")
    )
    return any(_configures_linter(context, path) for path in paths)


def _configures_linter(context: AuditContext, path: str) -> bool:
    """Return whether a file holds a linter's settings, or is the manifest of a language that comes with a linter."""
    if posixpath.basename(path) in _MANIFESTS_WITH_LINTER:
        return True
    # `keys` is the path to a linter's table within the file, such as `("tool", "ruff")`. It is empty if the
    # whole file configures the linter.
    return any(
        not keys or settings.read_part(path, context.files.text(path), keys) is not None
        for keys in settings.find_parts(path, _LINTERS)
    )


def _has_reference(context: AuditContext) -> bool:
    return _has_matches_or_hidden_check(context) or any(
        _REFERENCE_PATH.search(path) and not path.endswith(".md") for path in context.files.blobs
    )
